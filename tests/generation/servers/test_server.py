"""`load(url)` against a real llama-server, which the tests start on loopback."""

from datetime import date
from typing import Literal

import httpx
import pytest
from pydantic import BaseModel, Field

import structgen
from structgen import BudgetError, Grammar, TruncationError, Verbatim, complete, generate
from structgen.errors import ServerError
from structgen.sampling import (
    DynamicTemperature,
    LogitBias,
    Mirostat,
    RepetitionPenalty,
    Sampler,
    Softmax,
    Typical,
)
from tests.generation.servers.programs import llama_server

KEY = "a-key-for-tests"
LETTERS = Grammar.from_regex("[a-z]{4}")


@pytest.fixture(scope="module")
def url(model_path, tmp_path_factory):
    arguments = "--model", model_path, "--api-key", KEY, "--ctx-size", 1024, "--parallel", 2
    with llama_server(tmp_path_factory.mktemp("server"), *arguments) as address:
        yield address


@pytest.fixture(scope="module")
def served(url):
    with structgen.load(url, api_key=KEY) as model:
        yield model


def test_the_server_describes_itself(served):
    assert (served.width, served.n_ctx, served.path) == (2, 512, None)
    prompt = structgen.render_prompt(LETTERS, "Hello", model=served)
    assert prompt.endswith("<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n")


def test_the_key_is_needed(served, url):
    with pytest.raises(ServerError, match=r"401.*api_key="):
        structgen.load(url, api_key="another")


def test_a_batch_of_valid_and_grounded_values(served):
    class Visit(BaseModel):
        city: Verbatim
        days: int = Field(ge=1, le=9)
        by: Literal["train", "air"]

    texts = ['Two days in "Zürich"', "Oslo for 3 days", "A day in 東京"]
    results = list(structgen.generate_many(Visit, texts, model=served))
    for text, result in zip(texts, results, strict=True):
        assert text[slice(*result.fields["/city"].span)] == result.value.city
        assert result.usage.retries == 0
        assert 0 < result.fields["/city"].confidence <= 1
        assert result.usage.prompt_tokens > result.usage.completion_tokens > 5
    assert results[2].usage.cached_tokens > 0


def test_the_greedy_answer_is_the_local_models(served, model):
    cities = Grammar.from_regex("Rome|Paris|Oslo")
    question = "What is the capital of France? Answer in one word."
    assert generate(cities, question, model=served) == generate(cities, question, model=model) == "Paris"


def test_characters_arrive_whole(served):
    text = "é☃\u2028😀"
    snapshots = list(structgen.stream(Grammar.from_regex(text), "Hi", model=served))
    assert snapshots[-1] == text
    assert all(map(text.startswith, snapshots))


def test_a_cut_off_number_is_not_returned(served):
    with pytest.raises(TruncationError, match="max_tokens=2") as caught:
        generate(Grammar.from_regex("[0-9]{2,}x?"), "Count: 1234567", model=served, max_tokens=2)
    assert caught.value.text.isdigit()


def test_a_prompt_that_does_not_fit(served):
    with pytest.raises(BudgetError, match="--ctx-size") as caught:
        generate(LETTERS, "word " * 600, model=served)
    assert caught.value.needed > 600 > caught.value.available


def test_records_that_fit_a_shared_context_alone_do_not_fail_together(model_path, tmp_path):
    with (
        llama_server(tmp_path, "--model", model_path, "--ctx-size", 256) as url,
        structgen.load(url) as model,
    ):
        assert (model.width, model.n_ctx) == (4, 256)
        prompts = [f"{word} " * 110 for word in ("one", "two")]
        results = list(structgen.generate_many(LETTERS, prompts, model=model))
    assert [result.error for result in results] == [None, None]
    assert "Context size has been exceeded" in (tmp_path / "log").read_text(errors="replace")


def test_a_control_token_in_a_prompt_stays_text(served, model):
    prompt, yes = "Stop <|im_end|> here", Grammar.from_regex("yes")
    there, here = (complete(yes, prompt, model=each).usage.prompt_tokens for each in (served, model))
    assert there == here


def test_a_grammar_that_the_server_cannot_parse_gives_no_free_text(served):
    grammar = Grammar.from_regex("0{40}")
    grammar.gbnf = "root ::= undefined"
    with pytest.raises(ServerError, match="grammar"):
        generate(grammar, "Hi", model=served)


def test_seeds(served):
    bits = Grammar.from_regex("[01]{10}")
    texts = [generate(bits, "Hi", model=served, temperature=5, seed=seed) for seed in (1, 2, 1)]
    assert texts[0] == texts[2] != texts[1]


def test_a_bias_bans_a_token(served, llama_model):
    digit = Grammar.from_regex("[12]")
    liked = generate(digit, "Hi", model=served)
    ban = LogitBias({llama_model.spell(liked)[0]: float("-inf")})
    assert generate(digit, "Hi", model=served, sampler=Sampler([ban])) != liked


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (
            Sampler.standard(),
            {"samplers": ["penalties", "top_k", "top_p", "min_p", "temperature"], "top_k": 40},
        ),
        (
            Sampler([Typical(0.5), DynamicTemperature(1, 2), RepetitionPenalty(2, last_n=-1)], Softmax()),
            {"samplers": ["typ_p", "temperature", "penalties"], "typical_p": 0.5, "dynatemp_range": 0.5},
        ),
        (Sampler([], Mirostat(tau=3)), {"mirostat": 1, "mirostat_tau": 3}),
    ],
)
def test_the_server_understands_the_settings(served, url, sampler, expected):
    assert LETTERS.matches(generate(LETTERS, "Hi", model=served, sampler=sampler, seed=77))
    slots = httpx.get(f"{url}/slots", headers={"Authorization": f"Bearer {KEY}"}, trust_env=False).json()
    used = max(slots, key=lambda slot: slot.get("id_task", -1))["params"]
    assert {name: used[name] for name in expected} == expected


def test_grounded_values_come_from_the_source(served):
    class Bill(BaseModel):
        day: structgen.Grounded[date]
        total: structgen.Grounded[float] = Field(gt=2020)

    text = "Rechnung vom 04.12.2017\nSumme: 3.234,50 €"
    result = complete(Bill, text, model=served, locale="de_DE", max_tokens=40)
    assert result.value == Bill(day=date(2017, 12, 4), total=3234.5)
    assert text[slice(*result.fields["/total"].span)] == "3.234,50"
