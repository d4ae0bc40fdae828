"""A model with its own form for calls decides between them and the content in one pass."""

import json

import pytest
from starlette.testclient import TestClient

from structgen.serve import create_app
from tests.generation.scripted import MARKER, saying
from tests.generation.test_tool_calls import template, with_template
from tests.serve.conftest import events_of
from tests.serve.test_limits import TOOL, chat, post, with_schema

TEMPLATE = template(MARKER + '{"name": "{{ c.name }}", "arguments": {{ c.arguments | tojson }}}')
CALL = MARKER + '{"name": "now", "arguments": {}}'


@pytest.fixture(scope="module")
def ask(llama_model):
    model = with_template(saying(llama_model), llama_model, TEMPLATE)
    with TestClient(create_app(model)) as client:

        def asking(*texts, **members):
            model.backend.script = saying(llama_model, *texts).backend.script
            model.prompts.clear()
            reply = post(client, chat("What time is it?", tools=[TOOL], **members))
            assert ["<tool>" in llama_model.detokenize(prompt) for prompt in model.prompts] == [True]
            return events_of(reply) if members.get("stream") else reply.json()

        yield asking


def said(reply):
    message = reply["choices"][0]["message"]
    return message["content"], [call["function"]["name"] for call in message.get("tool_calls", ())]


@pytest.mark.parametrize(
    ("texts", "members", "wanted"),
    [
        ([(CALL, 0.9), ("Noon.", 0.1)], {}, (None, ["now"])),
        ([(CALL, 0.7), ("Noon.", 0.3)], {}, ("Noon.", [])),
        ([(CALL, 0.7), ("Noon.", 0.3)], {"tool_choice": "required"}, (None, ["now"])),
        ([(CALL, 0.9), ("Noon.", 0.1)], {"tool_choice": "none"}, ("Noon.", [])),
        ([f"Let me see.{CALL}"], {}, ("Let me see.", ["now"])),
        (["Noon. Or so."], {"stop": " Or"}, ("Noon.", [])),
        (["12"], with_schema({"type": "integer"}), ("12", [])),
        (
            [("[1, 1]", 0.7), ("[1, 2]", 0.3)],
            with_schema({"items": {"type": "integer"}, "type": "array", "minItems": 2, "uniqueItems": True}),
            ("[1, 2]", []),
        ),
    ],
    ids=["sure", "unsure", "required", "none", "preface", "stop", "json", "repaired json"],
)
def test_text_or_calls_come_from_one_prompt_with_the_tools(ask, texts, members, wanted):
    assert said(ask(*texts, **members)) == wanted


def test_a_text_says_how_sure_the_model_was_to_make_no_call(ask):
    unsure, sure = (ask(("Noon.", each), (CALL, 1 - each))["structgen"] for each in (0.6, 0.9))
    assert 0.5 < unsure["no_call_confidence"] < sure["no_call_confidence"] < 1


def test_a_call_that_has_no_room_is_cut_and_not_replaced_by_a_text(ask):
    [choice] = ask(CALL, max_tokens=3, stream=True)[-1]["choices"]
    assert choice["finish_reason"] == "length"


def test_a_preface_streams_before_its_call(ask):
    deltas = [event["choices"][0]["delta"] for event in ask(f"Let me see.{CALL}", stream=True)]
    _, *texts, named, arguments, _ = deltas
    assert (len(texts) > 1, "".join(each["content"] for each in texts)) == (True, "Let me see.")
    assert named["tool_calls"][0]["function"]["name"] == "now"
    assert json.loads(arguments["tool_calls"][0]["function"]["arguments"]) == {}
