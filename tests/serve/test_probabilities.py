"""`logprobs`, and /v1/systemone."""

import json
import math

import httpx
import pytest
from starlette.testclient import TestClient

from structgen.generation.result import Alternative, Field, Reply
from structgen.serve import create_app
from tests.generation.scripted import saying
from tests.serve.conftest import KEY, events_of, faked
from tests.serve.test_limits import chat, post

STATE = "I was charged twice for my order last week, and I want my money back."


def test_logprobs_are_the_models_own_even_where_the_grammar_overrules_it(llama_model):
    with TestClient(
        create_app(saying(llama_model, ("yes sir", 0.7), ("no sir", 0.2), ("maybe", 0.1)))
    ) as client:
        body = chat(logprobs=True, top_logprobs=2, regex="(no|maybe) sir")
        tokens = post(client, body).json()["choices"][0]["logprobs"]["content"]
        chunks = [
            event["choices"][0]["logprobs"] for event in events_of(post(client, body | {"stream": True}))
        ]
        asked = {"input": "Hello", "top_logprobs": 2, "regex": body["regex"]}
        [message] = client.post("/v1/responses", json=asked).json()["output"]
    assert [(each["token"], math.exp(each["logprob"])) for each in (*tokens, *tokens[0]["top_logprobs"])] == [
        (token, pytest.approx(probability, abs=1e-3))
        for token, probability in [("no", 0.2), (" sir", 1), ("yes", 0.7), ("no", 0.2)]
    ]
    assert [token for each in chunks if each for token in each["content"]] == tokens
    assert message["content"][0]["logprobs"] == tokens


def test_a_real_model_answers_questions_with_any_number_of_options(url):
    teams = {"billing": "Payments and refunds", **dict.fromkeys(f"depot {number}" for number in range(120))}
    questions = {
        "team": {"type": "choice", "instructions": "Which team should handle this?", "criteria": teams},
        "angry": {"type": "noul", "instructions": "Is the customer angry?"},
    }
    body, key = {"state": {"message": STATE}, "questions": questions}, {"Authorization": f"Bearer {KEY}"}
    reply = httpx.post(f"{url}/systemone", json=body, headers=key, timeout=300, trust_env=False).json()
    shares = reply["answers"]["team"]["probabilities"]
    assert (list(shares), sum(shares.values()), min(shares.values()) > 0) == (
        list(teams),
        pytest.approx(1),
        True,
    )
    assert 0 < reply["answers"]["angry"]["noul"] < 1
    assert reply["usage"]["input_tokens"] > 0


def answered(shares, question):
    best = max(shares, key=shares.get)
    field = Field(shares[best], tuple(Alternative(*each) for each in shares.items()))
    text = json.dumps({"answer": best})
    with faked([Reply(text, fields={"/answer": field})]) as client:
        body = {"state": STATE, "questions": {"q": {"instructions": "?", **question}}}
        return client.post("/v1/systemone", json=body).json()["answers"]["q"]


def test_the_figures_are_those_of_llama_servers_example():
    levels = {"can wait": 0.0023, "this week": 0.116, "today": 0.6753, "right now": 0.2064}
    score = answered(levels, {"type": "score", "criteria": list(levels)})
    assert (score["score"], score["confidence"]) == pytest.approx((2.0858, 0.673), abs=1e-3)
    assert (score["legend"]["2"], score["probabilities"]["2"]) == ("today", pytest.approx(0.6753))
    teams = {"shipping": 0.0001, "billing": 0.9998, "technical": 0.0001}
    choice = answered(teams, {"type": "choice", "criteria": dict.fromkeys(teams)})
    assert (choice["choice"], choice["confidence"]) == ("billing", pytest.approx(0.9997))


@pytest.mark.parametrize(
    ("question", "status"),
    [
        ({"type": "choice", "criteria": {}}, 400),
        ({"type": "score", "criteria": ["low"]}, 400),
        ({"type": "essay"}, 400),
        ({"type": "noul"}, 501),  # The fake model weighs no options.
    ],
)
def test_what_cannot_be_answered_is_refused(question, status):
    with faked() as client:
        body = {"state": STATE, "questions": {"q": {"instructions": "?", **question}}}
        assert client.post("/v1/systemone", json=body).status_code == status
