"""Mocks of other servers, each with the rule of the real one that matters."""

import json
from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel

import structgen
from structgen import BudgetError, OptionError, Tools, ValidationError, complete
from structgen.errors import ServerError
from structgen.generation.backends.remote import schemas
from structgen.testing import Answer, FakeModel
from tests.generation.servers.mock_server import MockServer, status
from tests.generation.servers.test_chat_api import ask, chunks
from tests.generation.test_tools import ALL


class Town(BaseModel):
    name: str
    size: Literal["small", "large"] | None = None


class Tree(BaseModel):
    children: list["Tree"]


OSLO = '{"name": "Oslo"}'


@pytest.fixture
def server():
    with MockServer() as started:
        yield started


@pytest.mark.parametrize(
    ("reply", "reasoning"),
    [
        (chunks("``", "`json\n", OSLO, "\n```\n"), None),
        (chunks(f"Here it is:\n```\n{OSLO}\n```\nAnything else?"), None),
        (chunks("<th", "ink>\nA port.\n</think>\n\n", OSLO), "A port."),
        (chunks("A port.</think>", OSLO), None),
        (chunks("", reasoning_content=OSLO), None),
        (
            chunks(
                [{"type": "thinking", "thinking": [{"text": "A port."}]}, {"type": "text", "text": OSLO[:2]}],
                OSLO[2:],
            ),
            "A port.",
        ),
    ],
    ids=["fence", "prose", "think", "opened by the template", "filed as reasoning", "parts"],
)
def test_a_wrapped_answer_is_read(server, reply, reasoning):
    result = ask(server, reply, target=Town, max_retries=0)
    assert (result.text, result.reasoning) == (OSLO, reasoning)


@pytest.mark.parametrize(
    "reply",
    [
        chunks("", reasoning_content=f"Perhaps\n```\n{OSLO}\n```\nor not"),
        chunks(f"```\n{OSLO}\n```\n```\n{{}}\n```"),
    ],
    ids=["a draft in the reasoning", "two fences"],
)
def test_no_answer_is_guessed(server, reply):
    with pytest.raises(ValidationError):
        ask(server, reply, target=Town, max_retries=0)


def test_tags_and_fences_within_a_value_stay(server):
    name = "</think> ```1```"
    assert ask(server, chunks(json.dumps({"name": name})), target=Town).value.name == name


def test_refused_members_are_left_out_from_then_on(server):
    def reply(body):
        if "max_tokens" in body:
            return status(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in body:
            return 400, [json.dumps([{"error": {"message": "No 'temperature' here."}}]).encode()], {}
        if "stream_options" in body:
            return 422, {"detail": [{"loc": ["body", "stream_options"], "msg": "Not allowed"}]}, {}
        return chunks(OSLO)

    server.properties += [(200, {"data": [{"id": "m"}]}, {}), status(404)]
    server.replies += [reply] * 6
    with structgen.load(f"{server.url}#m") as model:
        for _ in range(2):
            assert complete(Town, "Oslo", model=model, max_tokens=50).text == OSLO
        assert (len(server.bodies), server.bodies[-1]["max_completion_tokens"]) == (5, 50)
        with pytest.raises(ServerError, match="temperature"):
            complete(Town, "Oslo", model=model, temperature=0.5)


def test_a_model_that_may_give_no_logprobs_and_no_stream_answers_whole(server):
    def reply(body):
        if "logprobs" in body:
            return status(403, "You are not allowed to request logprobs from this model")
        if "stream" in body:
            return 400, {"error": {"message": "Verify your organization first.", "param": "stream"}}, {}
        if "stream_options" in body:
            return status(400, "'stream_options' is only allowed when 'stream' is enabled.")
        whole = {"choices": [{"message": {"content": OSLO}, "finish_reason": "stop"}]}
        return 200, [json.dumps(whole, indent=2).encode()], {}

    assert ask(server, *[reply] * 4, target=Town).text == OSLO


def test_a_value_that_is_no_object_is_asked_for_inside_one(server):
    texts = ['{"val', 'ue":', " [4", ", 5]", "}"]
    result = ask(server, chunks(*texts, logprobs=[-9, -9, 0, 0, -9]), target=list[int])
    assert (result.value, result.fields["/1"].confidence) == ([4, 5], 1)
    sent = server.bodies[0]["response_format"]["json_schema"]
    assert (sent["schema"]["type"], sent["strict"]) == ("object", True)


@pytest.mark.parametrize(
    ("target", "right", "wrong"),
    [
        (list[Tree], [{"children": [{"children": []}]}], [{"children": [1]}]),
        ({"type": "array", "items": {"$ref": "#"}}, [[[]]], [{"value": []}]),
        (Tools(ALL), [], [{"name": "track", "arguments": {"parcel": 1}}]),
    ],
)
def test_references_hold_inside_the_wrapper(target, right, wrong):
    validator = jsonschema.Draft202012Validator(schemas.wrapped(structgen.compile(target).target.json_schema))
    assert (validator.is_valid({"value": right}), validator.is_valid({"value": wrong})) == (True, False)


def test_a_schema_is_strict_unless_that_changes_it_or_is_refused(server):
    ask(server, status(400, "Invalid schema for response_format"), chunks(OSLO), target=Town)
    first, second = (body["response_format"]["json_schema"] for body in server.bodies)
    assert (first["strict"], first["schema"]["required"], "strict" in second) == (
        True,
        ["name", "size"],
        False,
    )
    assert schemas.strict({"type": "object", "properties": {"count": {"type": "integer"}}}) is None
    assert schemas.strict({"type": "object", "additionalProperties": {"type": "integer"}}) is None


@pytest.mark.parametrize("owner", ["vllm", "sglang"])
def test_the_models_own_settings_do_not_fill_in(server, owner):
    ask(server, chunks("4"), card={"owned_by": owner}, temperature=0.8, min_p=0.1)
    wanted = {"repetition_penalty": 1, "top_p": 1, "top_k": -1, "min_p": 0.1}
    assert wanted.items() <= server.bodies[0].items()


def test_the_answer_gets_what_the_context_has_left(server):
    card = {"owned_by": "sglang", "max_model_len": 4096}
    ask(server, chunks("4"), card=card, max_tokens=4096)
    ask(server, status(400, "exceeds the model's maximum context length"), chunks("4"), card=card)
    assert ["max_tokens" in body for body in server.bodies] == [False, True, False]


def test_gpt_oss_on_ollama_thinks_a_little_and_is_loaded_once(server):
    def answering(*replies):
        return [(200, each, {}) for each in replies]

    server.properties += answering({"data": [{"id": "m"}]}, {"version": "1"}, {"models": []})
    server.replies += answering({"details": {"family": "gptoss"}}, {"done": True})
    inner = json.dumps({"error": {"message": "request (9000 tokens) exceeds the available context size"}})
    server.replies.append((400, {"error": inner}, {}))
    with structgen.load(f"{server.url}#m") as model, pytest.raises(BudgetError):
        complete(Town, "Oslo", model=model)
    _, loading, asking = server.bodies
    assert (asking["think"], loading["shift"]) == ("low", asking["shift"])


@pytest.mark.parametrize("finish", ["abort", "error"])
def test_an_aborted_reply_is_no_answer(server, finish):
    assert ask(server, chunks("12", finish=finish), chunks("1234")).value == 1234


def test_a_key_goes_only_to_the_server_that_it_is_for(server, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_API_KEY", "first")
    monkeypatch.setenv("STRUCTGEN_SERVER_KEYS", f"http://127.0.0.1:1=other {server.url}/own/v1=own==")
    for path in ("", "/own"):
        server.replies.append(status(400))
        with pytest.raises(ServerError):
            complete(int, "Hi", model=FakeModel([Answer(1, confidence=0)]), escalate=server.url + path)
        assert set(server.keys) == {"Bearer own==" if path else None}
        server.keys.clear()
    monkeypatch.setenv("STRUCTGEN_SERVER_KEYS", "secret")
    with pytest.raises(OptionError, match="entries such as") as raised:
        structgen.load(server.url)
    assert "secret" not in str(raised.value)
