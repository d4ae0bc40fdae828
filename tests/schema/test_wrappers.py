"""Schemas as APIs and tools emit them."""

import json
import warnings

import pytest

import structgen
from structgen import SchemaError, SchemaWarning
from structgen.schema.json_schema.wrappers import read_tool_definition

TEXT = {"type": "string"}
SCHEMA = {
    "type": "object",
    "properties": {"q": {"$ref": "#/$defs/q"}},
    "required": ["q"],
    "$defs": {"q": TEXT},
}
NAMED = {"name": "find", "description": "Finds a book."}
TOOLS = {
    "OpenAI chat": {"type": "function", "function": {**NAMED, "parameters": SCHEMA, "strict": True}},
    "OpenAI responses": {"type": "function", **NAMED, "parameters": SCHEMA},
    "Anthropic": {"type": "custom", **NAMED, "input_schema": SCHEMA},
    "MCP": {**NAMED, "title": "Find", "outputSchema": TEXT, "inputSchema": SCHEMA},
    "Bedrock": {"toolSpec": {**NAMED, "inputSchema": {"json": SCHEMA}}},
    "Bedrock, as text": {**NAMED, "inputSchema": {"json": json.dumps(SCHEMA)}},
    "Gemini": {"functionDeclarations": [{**NAMED, "parametersJsonSchema": SCHEMA}]},
}
OTHERS = {
    "MCP's reply": {"jsonrpc": "2.0", "id": 1, "result": {"tools": [TOOLS["MCP"]]}},
    "Bedrock's request": {"modelId": "m", "toolConfig": {"tools": [TOOLS["Bedrock"]]}},
    "OpenAI's responses": {"model": "m", "text": {"format": {"type": "json_schema", "schema": SCHEMA}}},
    "Anthropic's output": {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
    "Ollama's request": {"model": "m", "format": SCHEMA},
    "Gemini's request": {"generationConfig": {"responseJsonSchema": SCHEMA}},
    "OpenAPI's media type": {"schema": SCHEMA, "example": {"q": "a"}},
}


@pytest.mark.parametrize("name", TOOLS | OTHERS)
def test_the_schema_inside_is_read(name):
    with warnings.catch_warnings(action="error"):
        grammar = structgen.compile((TOOLS | OTHERS)[name])
    assert grammar.target.json_schema == SCHEMA
    assert grammar.target.validate('{"q": "a"}') == {"q": "a"}
    assert [grammar.matches(text) for text in ('{"q": "a"}', '{"q": 3}', "3")] == [True, False, False]


@pytest.mark.parametrize("name", TOOLS)
def test_a_definition_has_a_name_a_description_and_parameters(name):
    tool = read_tool_definition(TOOLS[name])
    assert (tool.name, tool.description, tool.parameters) == ("find", "Finds a book.", SCHEMA)
    assert structgen.compile(TOOLS[name]).fields.root.description == "Finds a book."


@pytest.mark.parametrize("definition", [NAMED, {"toolSpec": NAMED}, {**NAMED, "parameters": None}])
def test_a_definition_without_parameters_takes_none(definition):
    grammar = structgen.compile(read_tool_definition(definition).parameters)
    assert (grammar.matches("{}"), grammar.matches('{"a": 1}')) == (True, False)


@pytest.mark.parametrize("definition", [SCHEMA, {"parameters": SCHEMA}, {"type": "web_search"}, {}])
def test_a_definition_needs_a_name(definition):
    with pytest.raises(SchemaError, match="with a name"):
        read_tool_definition(definition)


@pytest.mark.parametrize(
    ("document", "pointer", "message"),
    [
        ({"tools": [TOOLS["MCP"], TOOLS["Anthropic"]]}, "/tools", "2 tools"),
        ({"result": {"tools": []}}, "/result/tools", "0 tools"),
        ({"openapi": "3.0.3", "components": {"schemas": {"Pet": {}}}}, "", '"#/components/schemas/Pet"'),
        ({"swagger": 2.0, "definitions": {"Pet": {}, "Tag": {}}}, "", "Pet, Tag"),
        ({"toolSpec": {**NAMED, "inputSchema": {"json": "{"}}}, "/toolSpec/inputSchema/json", "not JSON"),
        (
            {"type": "function", **NAMED, "parameters": [{"name": "q"}]},
            "/parameters",
            "must be a JSON Schema",
        ),
    ],
)
def test_what_is_not_one_schema_is_refused_with_the_remedy(document, pointer, message):
    with pytest.raises(SchemaError) as raised:
        structgen.compile(document)
    assert (raised.value.pointer, message in raised.value.message) == (pointer, True)


def test_an_api_description_with_a_reference_is_that_schema():
    document = {"openapi": "3.1.0", "components": {"schemas": {"Name": TEXT}}}
    grammar = structgen.compile({**document, "$ref": "#/components/schemas/Name"})
    assert (grammar.matches('"a"'), grammar.matches("3")) == (True, False)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"city": TEXT, "zip": TEXT}, "at /city: 'city' looks like a field"),
        ({"text": TEXT, "result": TEXT}, "looks like a field"),
        ({"name": TEXT, "schema": TEXT, "owner": TEXT}, "looks like a field"),
        ({"type": "object", "city": TEXT, "required": ["city"]}, "looks like a field"),
        ({"properties": {"home": {"city": TEXT}}}, "at /properties/home/city"),
        ({**NAMED, "parameters": {"city": TEXT}}, "at /parameters/city"),
        ({"city": "string", "zip": 1234}, "takes any JSON"),
        ({"title": TEXT, "description": TEXT}, "takes any JSON"),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {"a": TEXT}},
            '"#/definitions/a"',
        ),
    ],
)
def test_what_restricts_nothing_is_warned_about(document, message):
    with pytest.warns(SchemaWarning) as seen:
        structgen.compile(document)
    assert any(message in str(warning.message) for warning in seen)


@pytest.mark.parametrize("schema", [{}, True, {"properties": {"any": {"description": "Anything."}}}])
def test_any_json_can_be_asked_for(schema):
    with warnings.catch_warnings(action="error"):
        assert structgen.compile(schema).matches("3")
