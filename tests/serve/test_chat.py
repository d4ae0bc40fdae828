"""The members of a chat completion, on scripted answers."""

import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from starlette.testclient import TestClient

from structgen.serve import create_app
from structgen.testing import Answer
from tests.generation.scripted import saying
from tests.serve.conftest import events_of, faked
from tests.serve.test_limits import TOOL, chat, content, post


@pytest.fixture(scope="module")
def client():
    with faked() as opened:
        yield opened


@pytest.mark.parametrize(
    ("members", "allowed"),
    [
        ({"guided_json": '{"type": "boolean"}'}, ("true", "false")),
        ({"json_schema": {"type": "boolean"}}, ("true", "false")),
        ({"structured_outputs": {"json": {"type": "boolean"}, "regex": None}}, ("true", "false")),
        ({"structured_outputs": {"choice": ["a.(b", "[c]|\\"]}}, ("a.(b", "[c]|\\")),
        ({"regex": "x[01]"}, ("x0", "x1")),
        ({"ebnf": 'root ::= "x"'}, ("x",)),
    ],
)
def test_the_constraints_of_other_servers_hold(client, members, allowed):
    assert content(post(client, chat(**members))) in allowed


def test_members_at_values_that_change_nothing_are_passed_over(client):
    members = {"modalities": ["text"], "best_of": 1, "top_k": -1, "functions": [], "store": True, "user": "a"}
    assert post(client, chat(**members)).status_code == 200


@pytest.mark.parametrize(
    ("path", "members", "param"),
    [
        ("chat/completions", {"response_schema": {"type": "boolean"}}, "response_schema"),
        ("chat/completions", {"lark_grammar": 'start: "a"'}, "lark_grammar"),
        ("chat/completions", {"text": {"format": {"type": "json_object"}}}, "text"),
        ("chat/completions", {"think": True}, "think"),
        ("chat/completions", {"tools": [TOOL], "tool_choice": "any"}, "tool_choice"),
        ("chat/completions", {"tools": [TOOL], "tool_choice": {"type": "function"}}, "tool_choice.function"),
        ("responses", {"text": {"format": {"type": "json_schema", "json_schema": {}}}}, "text.format"),
        (
            "responses",
            {"tools": [{"type": "function", "name": "f", "parameters": {"type": "null"}}]},
            "tools",
        ),
    ],
)
def test_a_member_that_would_change_the_answer_is_refused_by_name(client, path, members, param):
    reply = client.post(f"/v1/{path}", json=({"input": "Hi"} if path == "responses" else chat()) | members)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)


def test_allowed_tools_narrow_the_choice(client):
    other = {"type": "function", "function": {"name": "other"}}
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [other]}}
    reply = post(client, chat(tools=[TOOL, other], tool_choice=choice, n=4, seed=1)).json()
    calls = [call for each in reply["choices"] for call in each["message"]["tool_calls"]]
    assert {call["function"]["name"] for call in calls} == {"other"}


def test_several_answers_differ_and_repeat_with_their_seed(client):
    body = chat(regex="[0-9]{12}", n=3, seed=7, temperature=1)
    whole = ChatCompletion.model_validate(post(client, body).json())
    streamed = ["", "", ""]
    for event in events_of(post(client, body | {"stream": True})):
        [choice] = ChatCompletionChunk.model_validate(event).choices
        streamed[choice.index] += choice.delta.content or ""
    assert [choice.message.content for choice in whole.choices] == streamed
    assert len(set(streamed)) == 3


def test_a_text_that_its_max_length_has_cut_is_not_called_finished():
    schema = {"type": "string", "maxLength": 9}
    with faked([Answer("Once upon", truncated=[""])] * 2) as client:
        reply = post(client, chat(json_schema=schema)).json()
        response = client.post("/v1/responses", json={"input": "A tale?", "json_schema": schema}).json()
    assert (reply["choices"][0]["finish_reason"], response["status"]) == ("length", "incomplete")


def test_reasoning_comes_before_the_answer():
    with faked([Answer("Hello there", reasoning="A greeting.")]) as client:
        events = events_of(post(client, chat(stream=True, reasoning_effort="xhigh")))
    assert [list(event["choices"][0]["delta"]) for event in events] == [
        ["role"],
        ["reasoning_content"],
        ["content"],
        [],
    ]


def test_a_local_models_reasoning_streams_as_it_is_written(llama_model):
    thought = "First this, then that, and at last the other."
    with TestClient(create_app(saying(llama_model, f"{thought}\nAnswer:\n\nDone."))) as client:
        events = events_of(post(client, chat(stream=True, reasoning_effort="minimal")))
    thoughts = [event["choices"][0]["delta"].get("reasoning_content", "") for event in events]
    assert ("".join(thoughts), sum(map(bool, thoughts)) > 2) == (thought, True)
