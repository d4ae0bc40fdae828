"""The public calls on the real model."""

import asyncio
import json
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest
from pydantic import BaseModel, field_validator

import structgen
from structgen import Grammar, ModelError, OptionError, Prompt, ToolCall, Verbatim
from structgen.errors import ClosedError, ImageError
from structgen.sampling import Sampler
from tests.generation.scripted import saying
from tests.llama import tiny


class Trip(BaseModel):
    city: str


CITIES = ["Paris", "Tokyo", "Madrid", "Berlin", "Oslo", "Lima", "Cairo", "Dublin"]
ENDLESS = Grammar.from_regex("[a-z ]{900}")


def about(city):
    return f"Next week I fly to the city of {city}."


@pytest.mark.parametrize("masks", ["compiled", "llama"])
def test_generate_gives_a_validated_object(model, masks):
    assert structgen.generate(Trip, about("Paris"), model=model, masks=masks) == Trip(city="Paris")


def test_each_kind_of_target_gives_its_kind_of_value(model):
    prompt = about("Paris")
    assert structgen.generate(Trip.model_json_schema(), prompt, model=model) == {"city": "Paris"}
    assert (
        structgen.generate(structgen.compile(Trip, whitespace="spaced"), prompt, model=model).city == "Paris"
    )
    assert structgen.generate(Grammar.from_regex("Paris|Quito"), prompt, model=model) == "Paris"
    assert structgen.complete(Trip, prompt, model=model, whitespace="compact").text == '{"city":"Paris"}'


def test_a_function_is_described_but_never_called(model):
    def book_flight(city: str):
        """Book a flight."""
        raise AssertionError("called")

    call = structgen.generate(book_flight, about("Paris"), model=model)
    assert call == ToolCall(book_flight, "book_flight", {"city": "Paris"})


def test_forced_text_costs_no_decode_calls_of_its_own(model):
    result = structgen.complete(Trip, about("Oslo"), model=model)
    usage = result.usage
    assert usage.completion_tokens == len(model.llama.spell(result.text))
    assert usage.decode_calls <= usage.completion_tokens - usage.forced_tokens
    assert 0 < usage.decode_seconds < usage.total_seconds
    assert structgen.complete(Literal["only"], "x", model=model, calibrate=False).usage.decode_calls == 0


@pytest.mark.parametrize("kind", [str, Verbatim])
def test_a_copy_of_the_source_is_guessed_ahead_and_a_wrong_guess_changes_nothing(llama_model, kind):
    quote = 'the "old" lighthouse keeper rowed across the bay every morning to fetch fresh bread'
    model = saying(llama_model, json.dumps(quote))
    result = structgen.complete(kind, f"They say that {quote} and milk for his cat.", model=model)
    assert result.value == quote
    assert len(model.needs) < result.usage.completion_tokens / 2


def test_nulls_that_the_examples_make_likely_are_drafted_together(model):
    empty = dict.fromkeys("abcd")
    fields = {key: {"type": ["boolean", "null"]} for key in empty}
    target = {"type": "object", "properties": fields, "required": [*empty], "additionalProperties": False}
    examples = [(f"text {number}", empty) for number in range(20)]
    structgen.generate(target, "text 20", model=model, examples=examples)
    result = structgen.complete(target, "text 21", model=model, examples=examples)
    assert result.value == empty
    assert result.usage.decode_calls < len(empty)


def test_drafts_grow_with_the_length_of_a_copy(llama_model):
    words = random.Random(0).choices(
        ["red", "fox", "ran", "over", "the", "old", "bridge", "at", "dawn"], k=150
    )
    model = saying(llama_model, json.dumps(quote := " ".join(words)))
    assert structgen.generate(str, f"{quote} Then it slept.", model=model, calibrate=False) == quote
    assert len(model.needs) < 20


@pytest.mark.filterwarnings("ignore::structgen.errors.TruncationWarning")
def test_a_recurrent_model_answers_alike_alone_and_in_a_batch(tmp_path):
    target = {"type": "array", "minItems": 3, "items": {"enum": ["a", "bb", None]}, "maxItems": 40}
    prompts = ["hello", "hello world", "world"]
    with structgen.load(tiny.write_recurrent_model(tmp_path / "mamba.gguf")) as model:
        options = {"model": model, "max_tokens": 24}
        single = [structgen.complete(target, prompt, **options).text for prompt in prompts]
        assert [result.text for result in structgen.generate_many(target, prompts, **options)] == single
        assert structgen.complete(Grammar.from_regex("(he|ll)+!{9}"), "hello", **options).text.endswith("!")


def test_alternating_schemas_keep_their_prefixes(model):
    systems = [f"{word} " * 50 for word in ("north", "south")]
    for system in systems:
        structgen.complete(Trip, about("Lima"), model=model, system=system)
    for system in systems:
        usage = structgen.complete(Trip, about("Oslo"), model=model, system=system).usage
        assert 0 < usage.prompt_tokens - usage.cached_tokens < 12


def test_several_targets_read_a_text_once(model):
    text = f"{'It rained. ' * 20}{about('Oslo')}"
    structgen.complete(bool, text, model=model, text_first=True)
    result = structgen.complete(Trip, text, model=model, text_first=True)
    assert result.value.city == "Oslo"
    assert result.usage.cached_tokens > len(model.llama.spell(text))
    shown = structgen.render_prompt(
        Trip, text, model=model, text_first=True, examples=[("Go.", Trip(city="X"))]
    )
    assert shown.index(text) < shown.index("city") < shown.index('{"city": "X"}')


def test_a_cache_that_the_user_changed_is_not_trusted(model):
    structgen.complete(Trip, about("Lima"), model=model)
    model.context.cache.clear()
    result = structgen.complete(Trip, about("Lima"), model=model)
    assert (result.value.city, result.usage.cached_tokens) == ("Lima", 0)


def test_a_seed_repeats_a_sampled_answer(model):
    words = Grammar.from_regex("[a-z]{12}")
    texts = [structgen.generate(words, "Write.", model=model, temperature=2, seed=seed) for seed in (1, 2, 1)]
    assert texts[0] == texts[2] != texts[1]


def test_a_batch_shares_its_prefix_and_keeps_a_failure_with_its_item(model):
    prompts = [*map(about, CITIES), " word" * 3000, 7]
    results = list(structgen.generate_many(Trip, prompts, model=model, system="Be brief. " * 20))
    assert [result.value.city for result in results[:-2]] == CITIES
    assert all(result.usage.cached_tokens > 80 for result in results[1:-2])
    assert [type(result.error) for result in results[-2:]] == [structgen.BudgetError, OptionError]
    with pytest.raises(OptionError):
        _ = results[-1].value


def test_a_batch_reads_lazily_and_can_be_abandoned(llama_model):
    read = []
    prompts = (read.append(number) or about("Paris") for number in range(10**6))
    with structgen.load(llama_model, n_ctx=512, n_seq_max=2) as model:
        results = structgen.generate_many(Trip, prompts, model=model)
        assert not read
        assert next(results).value.city == "Paris"
        assert len(read) <= 8
        del results
        assert structgen.generate(Trip, about("Lima"), model=model).city == "Lima"


def test_a_full_cache_means_waiting_and_a_small_batch_means_chunks(llama_model):
    prompts = [f"Note {n}. {'It rained. ' * 22}{about(city)}" for n, city in enumerate(CITIES[:4])]
    with structgen.load(llama_model, n_ctx=256, n_batch=32) as model:
        assert [r.value.city for r in structgen.generate_many(Trip, prompts, model=model)] == CITIES[:4]


def test_eight_threads_share_one_model(model):
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda city: structgen.generate(Trip, about(city), model=model).city, CITIES)
    assert list(found) == CITIES


def test_a_validator_may_generate_even_on_the_only_sequence(llama_model):
    class Checked(Trip):
        @field_validator("city")
        @classmethod
        def ask_again(cls, city):
            return structgen.generate(Trip, about(city), model=model).city.upper()

    with structgen.load(llama_model, n_ctx=256, n_seq_max=1) as model:
        assert structgen.generate(Checked, about("Paris"), model=model).city == "PARIS"


class Stop(Trip):
    by: Literal["train", "plane"] | None


def test_the_empty_text_is_answered_once_and_again_for_other_instructions(model):
    def decodes(system):
        before = model.context.version
        calls = structgen.complete(Stop, about("Oslo"), model=model, system=system).usage.decode_calls
        return model.context.version - before - calls

    first, again, other = decodes("Be brief."), decodes("Be brief."), decodes("Be exact.")
    assert again < min(first, other)


def test_ctrl_c_stops_a_generation_and_leaves_the_model_usable(model, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        structgen.generate(ENDLESS, "Write.", model=model)
    timer.join()
    assert structgen.generate(Trip, about("Oslo"), model=model).city == "Oslo"


def test_snapshots_only_grow_and_hold_whole_characters(llama_model):
    value = {"a": "🦉 naïve 𝄞", "b": [1.25, -3e20], "c": None}
    stream = structgen.stream(dict, "x", model=saying(llama_model, json.dumps(value, ensure_ascii=False)))
    snapshots = list(stream)
    assert len(snapshots) > 8
    assert snapshots[-1] == stream.result.value == value
    assert all(value["a"].startswith(snapshot.get("a", "")) for snapshot in snapshots)
    sizes = [len(snapshot.get("b", ())) for snapshot in snapshots]
    assert sizes == sorted(sizes)


@pytest.mark.filterwarnings("ignore::structgen.errors.TruncationWarning")
def test_a_stream_shows_nothing_that_the_budget_takes_back(llama_model):
    class Note(BaseModel):
        text: str
        author_of_the_note: str

    model = saying(llama_model, '{"text": "' + " ".join(CITIES * 2))
    stream = structgen.stream(Note, "x", model=model, max_tokens=22)
    texts = [snapshot.get("text", "") for snapshot in stream]
    assert stream.result.truncated
    assert all(stream.result.value.text.startswith(text) for text in texts)


def test_async_calls_share_batches_and_leave_the_event_loop_free(model, monkeypatch):
    async def main():
        calls = asyncio.gather(*(structgen.acomplete(Trip, about(city), model=model) for city in CITIES))
        ticks = 0
        while not calls.done():
            await asyncio.sleep(0.001)
            ticks += 1
        return calls.result(), ticks

    sizes, decode = [], model.context.decode
    monkeypatch.setattr(model.context, "decode", lambda batch: sizes.append(len(batch)) or decode(batch))
    results, ticks = asyncio.run(main())
    assert [result.value.city for result in results] == CITIES
    assert ticks > 10
    assert len(sizes) < sum(result.usage.decode_calls for result in results) / 2


def test_an_async_call_can_be_cancelled(model):
    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(structgen.agenerate(ENDLESS, "Write.", model=model), 0.2)
        stream = structgen.astream(Trip, about("Cairo"), model=model)
        return [snapshot async for snapshot in stream], stream.result

    snapshots, result = asyncio.run(main())
    assert snapshots[-1] == {"city": "Cairo"} == result.value.model_dump()
    assert not model.backend._scheduler._tasks


def test_thinking_comes_first_and_is_bounded(model):
    result = structgen.complete(Trip, about("Paris"), model=model, think=6)
    assert result.reasoning
    assert 0 < result.usage.reasoning_tokens <= 6
    assert isinstance(result.value, Trip)


@pytest.mark.filterwarnings("ignore::structgen.errors.TruncationWarning")
def test_a_long_source_is_split_and_its_spans_stay_right(llama_model):
    source = "".join(f"{city} is cold in week {week}.\n" for week in (1, 2, 3) for city in CITIES)
    target = {"type": "array", "items": {"type": "string", "x-verbatim": True, "pattern": "^[A-Z][a-z]+$"}}
    with structgen.load(llama_model, n_ctx=150) as model:
        with pytest.raises(structgen.BudgetError, match="split=True"):
            structgen.generate(target, source, model=model)
        result = structgen.complete(target | {"minItems": 1}, source, model=model, split=True, max_tokens=8)
    spans = [result.fields[f"/{index}"].span for index in range(len(result.value))]
    assert [source[start:end] for start, end in spans] == result.value
    assert result.usage.prompt_tokens > len(llama_model.spell(source)) > 150


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("Ada is 36.", Trip), {}, "swap"),
        ((Trip, "x"), {"max_token": 5}, "did you mean 'max_tokens'"),
        ((Trip, "x"), {"max_tokens": 0}, "max_tokens must be"),
        ((Trip, "x"), {"examples": ["x"]}, "example 0 must be a pair"),
        ((Trip, "x"), {"images": "a.png"}, "must be a list"),
        ((Trip, "x"), {"top_k": 3, "sampler": Sampler()}, "not both"),
        ((Trip, ["a", "b"]), {}, "generate_many"),
        ((Trip, [{"role": "user"}]), {}, "message 0"),
        ((Trip, "x"), {"model": 3}, "a model is a path"),
    ],
)
def test_a_bad_argument_is_named_before_any_model_loads(arguments, options, message):
    with pytest.raises(OptionError, match=message):
        structgen.generate(*arguments, **{"model": "missing.gguf", **options})


def test_a_missing_closed_or_blind_model_is_an_error(llama_model, model):
    from PIL import Image

    with pytest.raises(ModelError, match=r"missing\.gguf"):
        structgen.generate(Trip, "x", model="missing.gguf")
    with pytest.raises(ImageError, match="cannot see"):
        structgen.generate(Trip, Prompt("x", images=[Image.new("RGB", (8, 8))]), model=model)
    with structgen.load(llama_model, n_ctx=256) as closing:
        stream = structgen.stream(Verbatim, "one two", model=closing)
    with pytest.raises(ClosedError):
        list(stream)
    with pytest.raises(ClosedError):
        structgen.generate(Trip, "x", model=closing)


def test_the_model_can_come_from_the_environment_or_from_llama_cpp(model_path, monkeypatch):
    import llama_cpp

    monkeypatch.setenv("STRUCTGEN_MODEL", str(model_path))
    with structgen.load(n_ctx=256) as model:
        assert model.path == model_path
    theirs = llama_cpp.Llama(str(model_path), n_ctx=64, verbose=False)
    with structgen.load(theirs, n_ctx=256) as model:
        assert structgen.generate(Trip, about("Paris"), model=model).city == "Paris"
    first, second = (structgen.complete(Trip, about(city), model=theirs).usage for city in CITIES[:2])
    assert first.cached_tokens == 0 < second.cached_tokens


def test_importing_is_light():
    code = "import structgen, sys; structgen.generate; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"llama_cpp", "huggingface_hub"}.isdisjoint(modules)
