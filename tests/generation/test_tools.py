"""`Tools`: what it takes, the calls that it allows, and what the model is shown."""

import json
import pickle
from datetime import date

import jsonschema
import pytest
from pydantic import BaseModel, Field

import structgen
from structgen import OptionError, SchemaError, ToolCall, Tools, ValidationError
from structgen.testing import FakeModel


def forecast(city: str, days: int = 1):
    """Get the weather forecast for a city.

    Args:
        city: The city's name.
    """


class Reminder(BaseModel):
    """Set a reminder."""

    day: date = Field(alias="on")
    note: str = ""


PARAMETERS = {
    "type": "object",
    "properties": {"parcel": {"$ref": "#/$defs/code"}},
    "required": ["parcel"],
    "$defs": {"code": {"type": "string", "pattern": "^[A-Z][0-9]$"}},
}
TRACK = {"name": "track", "description": "Track a parcel by its code."}
DEFINITIONS = {
    "OpenAI": {"type": "function", "function": {**TRACK, "parameters": PARAMETERS}},
    "OpenAI Responses": {"type": "function", **TRACK, "parameters": PARAMETERS},
    "Anthropic": {**TRACK, "input_schema": PARAMETERS},
    "MCP": {**TRACK, "inputSchema": PARAMETERS},
    "Bedrock": {"toolSpec": {**TRACK, "inputSchema": {"json": PARAMETERS}}},
}
ALL = [forecast, Reminder, DEFINITIONS["OpenAI"]]
CALLS = [
    {"name": "forecast", "arguments": {"city": "Oslo"}},
    {"name": "Reminder", "arguments": {"on": "2030-01-02"}},
    {"name": "track", "arguments": {"parcel": "K7"}},
]


def test_each_kind_of_tool_gives_validated_arguments():
    target = pickle.loads(pickle.dumps(structgen.compile(Tools(ALL)))).target
    calls = target.validate(json.dumps(CALLS))
    assert calls == [
        ToolCall(forecast, "forecast", {"city": "Oslo"}),
        ToolCall(Reminder, "Reminder", {"on": date(2030, 1, 2)}),
        ToolCall(None, "track", {"parcel": "K7"}),
    ]
    assert calls[1].function(**calls[1].arguments).day == date(2030, 1, 2)
    assert target.dump(calls) == CALLS


@pytest.mark.parametrize("provider", DEFINITIONS)
def test_a_definition_is_enforced_and_shown(provider):
    grammar = structgen.compile(Tools([DEFINITIONS[provider]]))
    assert grammar.matches(json.dumps(CALLS[2:]))
    assert not grammar.matches(json.dumps(CALLS[2:]).replace("K7", "KK"))
    prompt = structgen.render_prompt(grammar, "Where is K7?", model=FakeModel())
    assert "track: Track a parcel by its code.\n- parcel (string" in prompt


@pytest.mark.parametrize("required", [False, True])
@pytest.mark.parametrize("parallel", [False, True])
def test_the_grammar_the_check_and_the_schema_agree_on_how_many_calls(required, parallel):
    grammar = structgen.compile(Tools(ALL, required=required, parallel=parallel))
    schema = jsonschema.Draft202012Validator(grammar.target.json_schema)
    for calls, is_allowed in (([], not required), (CALLS[2:], True), (CALLS, parallel)):
        assert grammar.matches(json.dumps(calls)) == schema.is_valid(calls) == is_allowed
        if not is_allowed:
            with pytest.raises(ValidationError, match="one call"):
                grammar.target.validate(json.dumps(calls))


def test_a_tool_may_take_no_arguments():
    grammar = structgen.compile(Tools([{"name": "now"}]))
    assert grammar.target.validate('[{"name": "now", "arguments": {}}]') == [ToolCall(None, "now", {})]
    assert not grammar.matches('[{"name": "now", "arguments": {"name": 1}}]')


def test_a_problem_points_into_its_call():
    calls = [CALLS[0], {"name": "track", "arguments": {"parcel": 7}}, {"name": "other", "arguments": {}}]
    with pytest.raises(ValidationError) as caught:
        structgen.compile(Tools(ALL)).target.validate(json.dumps(calls))
    assert [problem.pointer for problem in caught.value.problems] == ["/1/arguments/parcel", "/2"]


@pytest.mark.parametrize(
    ("tools", "error", "complaint"),
    [
        ([], OptionError, "empty"),
        (forecast, OptionError, "takes a list"),
        ([forecast, forecast], OptionError, "two tools are called 'forecast'"),
        ([forecast, {"type": "object"}], SchemaError, "tool 1: .*with a name"),
        ([forecast, "track"], OptionError, "tool 1: .*not str"),
        ([{**TRACK, "parameters": {"type": "text"}}], SchemaError, "tool 0"),
    ],
)
def test_a_mistake_names_its_tool(tools, error, complaint):
    with pytest.raises(error, match=complaint):
        structgen.compile(Tools(tools))


def test_the_users_examples_replace_the_made_up_ones():
    examples = [("Rain in Oslo?", [ToolCall(forecast, "forecast", {"city": "Oslo"})]), ("Hello.", [])]
    prompt = structgen.render_prompt(Tools(ALL), "And Lima?", model=FakeModel(), examples=examples)
    assert prompt.count("Tools:") == 1
    parts = ["The city's name.", "Rain in Oslo?", json.dumps(CALLS[:1]), "Hello.", "And Lima?"]
    assert sorted(parts, key=prompt.index) == parts


def test_a_model_with_no_form_of_its_own_calls_and_says_how_surely(model):
    result = structgen.complete(Tools(ALL, required=True), "What is the weather in Oslo?", model=model)
    assert (result.value[0].function, result.value[0].arguments["city"]) == (forecast, "Oslo")
    choice = result.fields["/0/name"]
    assert {name for name, _ in choice.alternatives} == {"forecast", "Reminder", "track"}
    assert 1 / 3 < choice.confidence <= 1
