"""/v1/responses, on scripted answers.

Each reply is checked against the types of OpenAI's client, which are generated from its OpenAPI document.
With STRUCTGEN_TEST_OPENAPI=openapi.yml it is checked against that document too.
"""

import json
import os
from functools import cache
from pathlib import Path

import jsonschema
import pytest
import yaml
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter
from starlette.testclient import TestClient

from structgen.generation.backends.base import Backend, ThreadAttempt
from structgen.generation.driver.model import DrivenModel
from structgen.generation.result import Reply
from structgen.serve import create_app
from structgen.testing import Answer
from tests.serve.conftest import events_of, faked
from tests.serve.test_limits import data_url

PATH = "/v1/responses"
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"type": "function", "name": "weather", "parameters": CITY, "strict": True}
CALLS = [{"name": "weather", "arguments": {"city": city}} for city in ("Oslo", "Lima")]
EVENT = TypeAdapter(ResponseStreamEvent)


@cache
def published(name):
    path = os.environ.get("STRUCTGEN_TEST_OPENAPI")
    document = yaml.load(Path(path).read_bytes(), yaml.CSafeLoader) if path else None
    schema = {"$ref": f"#/components/schemas/{name}", "components": document["components"]} if path else True
    return jsonschema.Draft202012Validator(schema)


def checked_events(reply):
    events = events_of(reply)
    assert [line[7:] for line in reply.iter_lines() if line.startswith("event: ")] == [
        e["type"] for e in events
    ]
    for number, event in enumerate(events):
        assert EVENT.validate_python(event).sequence_number == number
        published("ResponseStreamEvent").validate(event)
    return events


def without_ids(items):
    return [{key: value for key, value in item.items() if not key.endswith("id")} for item in items]


@pytest.fixture(scope="module")
def script():
    return {}


@pytest.fixture(scope="module")
def client(script):
    with faked(lambda _: script["answer"]) as opened:
        yield opened


@pytest.mark.parametrize(
    ("members", "answer", "said"),
    [
        ({"instructions": "Greet.", "metadata": {"a": "b"}}, "Hello there", ["Hello there"]),
        ({}, "", [""]),
        (
            {"reasoning": {"effort": "low"}},
            Answer("Hello", reasoning="A greeting."),
            ["A greeting.", "Hello"],
        ),
        (
            {"text": {"format": {"type": "json_schema", "name": "place", "schema": CITY}}},
            {"city": "Oslo"},
            ['{"city": "Oslo"}'],
        ),
        ({"tools": [WEATHER]}, CALLS, ['{"city": "Oslo"}', '{"city": "Lima"}']),
        (
            {"tools": [WEATHER], "tool_choice": {"type": "function", "name": "weather"}},
            {"city": "Oslo"},
            ['{"city": "Oslo"}'],
        ),
        ({"max_output_tokens": 16}, Answer("Hello", truncated=[""]), ["Hello"]),
    ],
    ids=["text", "empty", "reasoning", "format", "calls", "forced call", "cut"],
)
def test_the_events_add_up_to_the_whole_response(client, script, members, answer, said):
    script["answer"] = answer
    whole = client.post(PATH, json={"input": "Hi", **members}).json()
    Response.model_validate(whole)
    published("Response").validate(whole)
    assert [item.get("arguments") or item["content"][0]["text"] for item in whole["output"]] == said
    assert whole["status"] == ("incomplete" if "max_output_tokens" in members else "completed")

    first, *events, last = checked_events(client.post(PATH, json={"input": "Hi", "stream": True, **members}))
    assert (first["type"], last["type"]) == ("response.created", f"response.{whole['status']}")
    assert without_ids(last["response"]["output"]) == without_ids(whole["output"])
    for index, item in enumerate(last["response"]["output"]):
        added, *own, done = (event for event in events if event.get("output_index") == index)
        assert (added["type"], done["item"]) == ("response.output_item.added", item)
        assert "".join(event.get("delta", "") for event in own) == said[index]


class Transcriber(Backend):
    """Answers with the messages that it is given, or fails after its first word."""

    name = "transcriber"

    def attempt(self, plan):
        def work(attempt):
            if plan.prompt.messages[-1].content == "fail":
                attempt.received = "So"
                attempt.cancelled.wait(0.3)
                raise RuntimeError
            return Reply(json.dumps([(each.role, each.text, each.images) for each in plan.prompt.messages]))

        return ThreadAttempt(work)


def test_input_items_become_a_conversation():
    picture = {"type": "input_image", "image_url": data_url((2, 2))}
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Rain?"}, picture]},
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Let me see."}]},
        {"type": "function_call", "call_id": "a", "name": "weather", "arguments": "{}"},
        {"type": "function_call", "call_id": "b", "name": "weather", "arguments": '{"ci'},
        {"type": "function_call_output", "call_id": "b", "output": "Not JSON."},
        {"type": "function_call_output", "call_id": "a", "output": [picture]},
    ]
    with TestClient(create_app(DrivenModel(Transcriber()))) as client:
        [message] = client.post(PATH, json={"instructions": "Help.", "input": items}).json()["output"]
    calls = [{"name": "weather", "arguments": each} for each in ({}, {"invalid_arguments": '{"ci'})]
    assert json.loads(message["content"][0]["text"]) == [
        ["system", "Help.", 0],
        ["user", "Rain?", 1],
        ["assistant", f"Let me see.\n\n{json.dumps(calls)}", 0],
        ["tool", "", 1],
        ["tool", "Not JSON.", 0],
    ]


def test_a_failure_within_a_stream_ends_it_as_failed():
    with TestClient(create_app(DrivenModel(Transcriber()))) as client:
        *_, error, last = checked_events(client.post(PATH, json={"input": "fail", "stream": True}))
    assert (error["type"], last["response"]["status"]) == ("error", "failed")


@pytest.mark.parametrize(
    ("members", "param", "remedy"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id", "in `input`"),
        ({"conversation": {"id": "conv_1"}}, "conversation", "in `input`"),
        ({"background": True}, "background", "`stream`"),
        ({"prompt": {"id": "pmpt_1"}}, "prompt", "`instructions`"),
        ({"input": [{"id": "msg_1"}]}, "input.0", "in `input`"),
        ({"input": [{"type": "web_search_call", "id": "ws_1"}]}, "input.0", "`function_call`"),
        ({"input": [{"type": "function_call", "name": "weather"}]}, "input.0", "`call_id`"),
        (
            {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "file_1"}]}]},
            "input.0.content.0",
            "`input_text`",
        ),
        ({"input": []}, "input", "at least one"),
        ({"tools": [{"type": "web_search"}]}, "tools", "the type `function`"),
        ({"tools": [WEATHER], "tool_choice": {"type": "file_search"}}, "tools", "the type `function`"),
        ({"response_format": {"type": "json_object"}}, "response_format", "`text.format`"),
    ],
)
def test_what_needs_state_or_a_hosted_tool_is_refused_with_a_remedy(client, members, param, remedy):
    reply = client.post(PATH, json={"input": "Hi", **members})
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)
    assert remedy in reply.json()["error"]["message"]


def test_a_response_cannot_be_fetched_later(client):
    assert "no state" in client.get(f"{PATH}/resp_1").json()["error"]["message"]
