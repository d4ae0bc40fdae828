import asyncio
import json
import uuid
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from typing import Annotated, Literal

import PIL.Image
import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, create_model, field_validator

import structgen
from structgen import Grammar, complete, generate
from structgen.errors import BudgetError, ModelError, TruncationError, ValidationError
from structgen.generation.loading import intercept
from structgen.generation.result import Alternative, Field, Reply, Usage
from structgen.sampling import LogitBias, Sampler, Softmax, TopK
from structgen.testing import FakeModel, keys, recorder, recordings
from structgen.testing.recordings import RecordingError
from tests.testing.targets import ADA, TEXT, Person

MODEL = "org/model"


class Bench:
    """A folder of recordings, with a scripted model where the real one would be."""

    def __init__(self, root, monkeypatch):
        self.root, self.folder, self._monkeypatch = root, root / "recordings", monkeypatch
        monkeypatch.setenv("STRUCTGEN_MODEL", MODEL)

    @contextmanager
    def run(self, mode, answers=None):
        def load(name, parameters):
            assert mode != "none", "replaying loads no model"
            return FakeModel(answers)

        self._monkeypatch.setattr(recorder, "load_directly", load)
        with intercept(recorder.Recorder(self.folder, mode, self.root).load):
            yield

    def record_ada(self, **options):
        with self.run("once", [ADA]):
            generate(Person, TEXT, **options)
        (path,) = self.folder.iterdir()
        return path


@pytest.fixture
def bench(tmp_path, monkeypatch):
    return Bench(tmp_path, monkeypatch)


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")


def test_the_format_and_its_names(bench):
    with bench.run("once", [7]):
        generate({"type": "integer"}, "Zoë is 7.\nHow old?", max_tokens=9, masks="llama")
    (path,) = bench.folder.iterdir()
    assert path.name == "zoe-is-7-how-old-d763f6565dc8.json"
    assert json.loads(path.read_text("utf-8")) == {
        "format": "structgen-recording",
        "version": 2,
        "reply": {"value": 7, "fields": {"": {"confidence": 1.0, "span": [7, 8]}}},
        "call": {
            "model": MODEL,
            "prompt": ["Zoë is 7.", "How old?"],
            "options": {"max_tokens": 9},
            "schema": {"type": "integer"},
        },
    }


async def _last_async_snapshot():
    return [snapshot async for snapshot in structgen.astream(Person, TEXT)][-1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: generate(Person, TEXT),
        lambda: generate(Person, [{"role": "user", "content": TEXT}], model=MODEL, max_tokens=1024),
        lambda: complete(Person, structgen.Prompt(TEXT), model=structgen.load(MODEL, n_threads=3)).value,
        lambda: next(structgen.generate_many(Person, [TEXT])).value,
        lambda: structgen.stream(Person, TEXT).result.value,
        lambda: asyncio.run(structgen.agenerate(Person, TEXT)),
        lambda: asyncio.run(structgen.acomplete(Person, TEXT)).value,
        lambda: Person(**asyncio.run(_last_async_snapshot())),
    ],
)
def test_every_call_replays_one_recording(bench, call):
    bench.record_ada()
    with bench.run("none"):
        assert call() == Person(**ADA)


def test_a_result_is_the_same_when_recorded_and_when_replayed(bench):
    fields = {
        "/name": Field(0.123456, span=(5, 8)),
        "/role": Field(0.7, (Alternative("guest", 0.7), Alternative("admin", 0.3))),
    }
    usage = Usage(prompt_tokens=30, completion_tokens=9, decode_seconds=1.5)
    reply = Reply(json.dumps(ADA | {"name": "Ada"}, indent=1), usage, ("/age",), fields, "Let me\nsee.")
    results = []
    for mode in ("once", "none"):
        with bench.run(mode, [reply]), pytest.warns(structgen.TruncationWarning):
            results.append(complete(Person, "Ada, Ada", whitespace="flexible"))
    assert results[0] == results[1]
    assert (results[1].text, results[1].reasoning) == (reply.text, reply.reasoning)
    assert results[1].fields == fields | {
        "/name": Field(0.1235, span=(5, 8), needs_review=True),
        "/age": Field(needs_review=True),
    }
    assert results[1].usage == replace(usage, decode_seconds=0)


@pytest.mark.parametrize(
    ("target", "answer"),
    [(Grammar.from_regex("a\nb"), "a\nb"), (float, "1.50"), (None | int, None), (str, "\u2028é\n")],
)
def test_texts_survive(bench, target, answer):
    with bench.run("once", [answer]):
        text = complete(target, "half a character: \ud83d").text
    with bench.run("none"):
        assert complete(target, "half a character: \ud83d").text == text
    assert text in (answer, json.dumps(answer, ensure_ascii=False))


def test_once_keeps_a_recording_and_all_replaces_it(bench):
    def twice(mode, answers):
        with bench.run(mode, answers):
            return [generate(int, "n"), generate(int, "n")]

    runs = [twice("once", [1, 2]), twice("once", [3]), twice("all", [4, 5]), twice("none", [])]
    assert runs == [[1, 1], [1, 1], [4, 4], [4, 4]]


def test_sampling_with_no_seed_records_each_draw(bench):
    for mode in ("once", "none"):
        with bench.run(mode, [1, 2, 3]):
            assert [generate(int, "n", temperature=1) for _ in range(2)] == [1, 2]
            assert [generate(int, "n", temperature=1, seed=0) for _ in range(2)] == [3, 3]


@pytest.mark.parametrize(
    ("change", "lines"),
    [
        ({"prompt": TEXT.replace("36", "37")}, ["/prompt", "Lovelace, 36", "Lovelace, 37"]),
        ({"model": "org/other"}, ["/model", '"org/model"', '"org/other"']),
        ({"system": "Be brief."}, ["/options/system", "(absent)", '"Be brief."']),
        ({"examples": [(TEXT, ADA)]}, ["/options/examples", "(absent)", '"age": 36']),
        ({"source": "Ada Lovelace"}, ["/source", "(absent)", '"Ada Lovelace"']),
        ({"key_order": "any"}, ["/options/key_order", "(absent)", '"any"']),
        ({"whitespace": "compact"}, ["/options/whitespace", "(absent)", '"compact"']),
        ({"images": [PIL.Image.new("RGB", (3, 2))]}, ["/images", "(absent)", "3x2"]),
        ({"sampler": Sampler([TopK(2)], Softmax()), "seed": 1}, ["/options/sampler", "(absent)", '{"k": 2}']),
        (
            {"target": create_model("Person", __base__=Person, age=(float, ...))},
            ["/schema/properties/age/type", '"integer"', '"number"'],
        ),
    ],
)
def test_a_miss_says_what_differs_from_the_nearest_recording(bench, change, lines):
    nearest = bench.record_ada()
    with bench.run("once"):
        generate(Person, "Grace Hopper, 85, lives in Arlington.")
        generate(list[int], TEXT, seed=4)
    with bench.run("none"), pytest.raises(RecordingError, match="--structgen-record=once") as caught:
        generate(**{"target": Person, "prompt": TEXT} | change)
    _, heading, *shown = str(caught.value).splitlines()
    assert nearest.name in heading
    assert all(part in line for part, line in zip(lines, shown[:3], strict=True)), shown


def test_a_miss_finds_a_change_deep_in_a_long_prompt_and_in_the_order_of_keys(bench):
    def call(names, word):
        generate({"properties": {name: {"const": 1} for name in names}}, f"one\n{'x ' * 500}{word} y\nthree")

    with bench.run("once"):
        call("ab", "old")
    with bench.run("none"), pytest.raises(RecordingError) as caught:
        call("ba", "new")
    assert '/prompt/1\n    recorded: …x x x x x x x x x x old y"' in str(caught.value)
    assert "the order of /schema/properties" in str(caught.value)


def test_the_order_of_keywords_does_not_matter(bench):
    with bench.run("once", [3]):
        generate({"type": "integer", "minimum": 1}, "n")
    with bench.run("none"):
        assert generate({"minimum": 1, "type": "integer"}, "n") == 3


def stamped(day, colours):
    """A class as one import of a module makes it, and another import makes it otherwise."""
    fields = {"day": (int, day), "colour": Literal[tuple(colours)], "default": (bool, True)}
    return create_model("Note", id=(uuid.UUID, pydantic.Field(default_factory=uuid.uuid4)), **fields)


def test_defaults_and_the_order_of_sets_do_not_matter(bench):
    def call(target, colour="r"):
        return generate(target, "n", examples=[("a", target(colour=colour))])

    with bench.run("once", [{"colour": "g"}]):
        call(stamped(1, "rgb"))
    with bench.run("none"):
        assert call(stamped(2, "bgr")).day == 2
        for changed in (lambda: call(stamped(1, "rg")), lambda: call(stamped(1, "rgb"), "b")):
            with pytest.raises(RecordingError):
                changed()


def test_tools_and_past_calls_matter_but_the_ids_of_calls_do_not(bench):
    def track(parcel: str): ...

    def call(id="c1", parcel="K7", **settings):
        function = {"name": "track", "arguments": json.dumps({"parcel": parcel})}
        messages = [
            {"role": "user", "content": "Where is it?"},
            {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": id, "content": "In Leeds."},
        ]
        return generate(structgen.Tools([track], **settings), messages)

    with bench.run("once", ["[]"]):
        call()
    with bench.run("none"):
        assert call(id="c2") == []
        for change in ({"parcel": "K8"}, {"required": True}, {"parallel": False}):
            with pytest.raises(RecordingError):
                call(**change)


def test_a_property_called_default_matters(bench):
    with bench.run("once"):
        generate({"properties": {"default": {"type": "integer"}}}, "n")
    with bench.run("none"), pytest.raises(RecordingError, match="/schema/properties/default/type"):
        generate({"properties": {"default": {"type": "string"}}}, "n")


@pytest.mark.parametrize("default", [1, 2])
def test_a_recording_that_holds_a_default_is_found_and_replaced_in_place(bench, default):
    call = {"model": MODEL, "prompt": "n", "options": {}, "schema": {"type": "integer", "default": 1}}
    stored = {"format": "structgen-recording", "version": 1, "reply": {"value": 7}, "call": call}
    recordings.write(path := bench.folder / keys.file_name(call), stored)
    for mode, answer in (("none", 7), ("all", 8), ("none", 8)):
        with bench.run(mode, [8]):
            assert generate({"type": "integer", "default": default}, "n") == answer
    assert list(bench.folder.iterdir()) == [path]


def test_the_context_matters_only_where_it_rejects_an_answer(bench):
    def allowed(number, info):
        assert number >= info.context["least"]
        return number

    def call(least, day):
        context = {"least": least, "today": date(2020, 1, day)}
        return generate(Annotated[int, AfterValidator(allowed)], "n", validation_context=context)

    with bench.run("once", [3, 3, 9]):
        assert [call(1, day=1), call(5, day=1)] == [3, 9]
    with bench.run("none"):
        assert [call(2, day=2), call(5, day=1)] == [3, 9]
        with pytest.raises(RecordingError, match="validation_context/least"):
            call(6, day=1)


def test_raw_probabilities_are_kept(bench):
    field = Field(
        0.9, (Alternative(True, 0.9, 0.0009123), Alternative(False, 0.1)), raw_probability=0.0009123
    )
    for mode in ("once", "none"):
        with bench.run(mode, [Reply("true", fields={"": field})]):
            replayed = complete(bool, "n").fields[""]
        assert [each.raw_probability for each in (replayed, *replayed.alternatives)] == [
            0.0009123,
            0.0009123,
            None,
        ]


def test_keys_hold_no_address_secret_or_place_of_the_checkout(bench):
    def stage(ids, logits, tokens):
        return logits

    sampler = Sampler([LogitBias({3: float("-inf")}), stage])
    never = Annotated[int, AfterValidator(lambda _: 1 / 0)]
    context = {"client": object(), "kinds": set("abcdef"), "ada": Person(**ADA)}
    options = {"sampler": sampler, "validation_context": context}
    with bench.run("once", lambda _: 1):
        with pytest.raises(ValidationError):
            generate(never, "a", model=bench.root / "models" / "m.gguf", **options)
        generate(int, "b", model=structgen.load("http://me:s3same@127.0.0.1:1", api_key="s3same"))
        generate(int, "c", model=structgen.load(MODEL, adapters={bench.root / "lora.gguf": 0.5}))
    texts = [path.read_text() for path in sorted(bench.folder.iterdir())]
    assert not any(word in "".join(texts) for word in ("0x", "s3same", str(bench.root)))
    local, server, adapted = (json.loads(text)["call"] for text in texts)
    assert (local["model"], server["model"]) == ("models/m.gguf", "http://127.0.0.1:1")
    assert local["options"]["validation_context"] == {
        "ada": ADA,
        "client": "<object>",
        "kinds": list("abcdef"),
    }
    assert adapted["adapters"] == {"lora.gguf": 0.5}


def test_an_edited_value_is_replayed_and_validated(bench):
    path = bench.record_ada()
    edit(path, '"Ada Lovelace"', '"London"')
    with bench.run("none"):
        result = complete(Person, TEXT)
        assert TEXT[slice(*result.fields["/name"].span)] == result.value.name == "London"
        edit(path, '"London"', '"Paris"')
        with pytest.raises(ValidationError, match="'Paris' is not in the source") as caught:
            generate(Person, TEXT)
    assert path.name in caught.value.__notes__[0]


def test_validators_of_today_run_on_recordings_of_yesterday(bench):
    def adult(least):
        class Adult(BaseModel):
            age: int

            @field_validator("age")
            @classmethod
            def check(cls, age):
                assert age >= least
                return age

        return Adult

    with bench.run("once", lambda _: {"age": 19}):
        generate(adult(18), "passed")
        with pytest.raises(ValidationError):
            generate(adult(21), "failed")
    with bench.run("none"):
        assert generate(adult(18), "failed").age == 19
        for prompt, attempts in (("passed", 1), ("failed", 3)):
            with pytest.raises(ValidationError, match="at /age") as caught:
                generate(adult(21), prompt)
            assert len(caught.value.attempts) == attempts


@pytest.mark.parametrize(
    "error", [BudgetError("too long", needed=9, available=3), TruncationError("cut", text="[1", pointer="/0")]
)
def test_failures_of_a_call_are_replayed(bench, error):
    for mode in ("once", "none"):
        with bench.run(mode, [error]), pytest.raises(type(error)) as caught:
            generate(int, "n")
        assert vars(caught.value) == vars(error)


def test_an_outage_is_not_recorded(bench):
    with bench.run("once", [ModelError("down")]), pytest.raises(ModelError, match="down"):
        generate(int, "n")
    assert not bench.folder.exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recording_may_be_saved_by_any_editor(bench, encoding):
    path = bench.record_ada()
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    with bench.run("none"):
        assert generate(Person, TEXT).age == 36


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 2', '"version": 3', "version 3 of the format"),
        ('"reply"', '<<<<<<< HEAD\n"reply"', "line 4, column 3: the recording is not valid JSON"),
        ("structgen-recording", "other", "not a recording"),
        ('"value"', '"valeu"', "damaged"),
        ('"confidence": 1.0', '"confidence": NaN', "a confidence must be"),
        ('"span": [', '"span": ["0", ', "damaged"),
        ('"age": 36', '"age": 37, "age": 36', "'age' is repeated"),
    ],
)
@pytest.mark.parametrize("mode", ["once", "none"])
def test_a_damaged_recording_is_named_and_kept(bench, mode, old, new, message):
    path = bench.record_ada()
    edit(path, old, new)
    before = path.read_bytes()
    with bench.run(mode), pytest.raises(RecordingError, match=message) as caught:
        generate(Person, TEXT)
    assert (caught.value.path, path.read_bytes()) == (str(path), before)


def test_a_folder_that_cannot_be_written_is_named(bench):
    bench.folder.write_text("a file")
    with bench.run("once"), pytest.raises(RecordingError, match="cannot write the recording"):
        generate(int, "n")


def test_a_fake_stands_in_for_a_model_that_was_loaded_before(bench):
    with bench.run("none"):
        model = structgen.load(MODEL)
        with FakeModel([5]).standing_in():
            assert generate(int, "n", model=model) == 5
        with pytest.raises(RecordingError, match="no recordings yet"):
            generate(int, "n", model=model)
        with pytest.raises(RecordingError, match="only its answers are replayed"):
            model.llama.tokenize("n")


def test_grounded_and_wrapped_values_replay_with_their_spans_and_readings(bench):
    target = tuple[structgen.Grounded[date], structgen.Grounded[int], structgen.Verbatim]
    text = "7 days from 04.12.2017, 7 cars of Northern\nRail"
    with bench.run("once", [["2017-12-04", 7, "Northern Rail"]]):
        recorded = complete(target, text)
    with bench.run("none"):
        assert complete(target, text).fields == recorded.fields
        with pytest.raises(RecordingError, match="locale"):
            complete(target, text, locale="de")
    assert [field.span for field in recorded.fields.values()] == [(12, 22), (24, 25), (34, 47)]


def test_a_recording_is_not_replayed_for_other_files_under_the_same_name(bench):
    (folder := bench.root / "tuned").mkdir()
    (folder / "examples.jsonl").write_bytes(b"{}\n")
    bench.record_ada(model=folder)
    (folder / "examples.jsonl").write_bytes(b"{}\r\n")
    with bench.run("none"):
        assert generate(Person, TEXT, model=folder).age == 36
    (folder / "examples.jsonl").write_bytes(b"[]\n")
    with bench.run("none"), pytest.raises(RecordingError, match=r"changed, in examples\.jsonl"):
        generate(Person, TEXT, model=folder)
    with bench.run("once", [ADA | {"age": 37}]):
        assert generate(Person, TEXT, model=folder).age == 37
    assert len(list(bench.folder.iterdir())) == 1


def test_repairs_are_kept(bench):
    for mode in ("once", "none"):
        with bench.run(mode, [ADA | {"age": "old"}, ADA]):
            assert [repair[:3] for repair in complete(Person, TEXT).repairs] == [("/age", "old", 36)]
