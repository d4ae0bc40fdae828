"""`Tools` as a target: a list of calls, each with one tool's name and its arguments.

    [{"name": "forecast", "arguments": {"city": "Oslo"}}]

Each tool keeps a target of its own, so a function is checked by Pydantic and a definition by `jsonschema`.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from structgen.errors import OptionError, Problem, SchemaError, StructgenError, ValidationError
from structgen.limits import Limits
from structgen.schema.annotations import Described, annotations_of
from structgen.schema.json_schema.target import SchemaTarget
from structgen.schema.json_schema.wrappers import read_tool_definition
from structgen.schema.shapes import NOTHING, OBJECT, Array, Ref, Shape, constant, intersection, record, union
from structgen.schema.target import Target, invalid
from structgen.schema.tools import ToolCall


class Tools:
    """A target that lets the model call tools. Its value is a list of `ToolCall`, empty if no tool fits.

    A tool is a function, a Pydantic model, or a definition in the form of OpenAI, Anthropic, MCP, Bedrock or
    Gemini. With `required=True` there is at least one call, and with `parallel=False` at most one.
    """

    def __init__(self, tools: Iterable[Any], *, required: bool = False, parallel: bool = True) -> None:
        if isinstance(tools, str | bytes | Mapping) or not isinstance(tools, Iterable):
            raise OptionError(f"Tools takes a list, not {type(tools).__name__}; put a single tool in [ ]")
        if not isinstance(required, bool) or not isinstance(parallel, bool):
            raise OptionError("required and parallel must each be True or False")
        self.tools, self.required, self.parallel = tuple(tools), required, parallel
        if not self.tools:
            raise OptionError("the list of tools is empty; pass at least one")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tools) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((len(self.tools), self.required, self.parallel))

    def __repr__(self) -> str:
        return f"Tools({list(self.tools)!r}, required={self.required}, parallel={self.parallel})"


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    arguments: Target
    function: Callable[..., Any] | None = None

    def definition(self) -> dict[str, Any]:
        """In OpenAI's form, with the members that chat templates take for granted."""
        schema = self.arguments.json_schema
        parameters = {"type": "object", "properties": {}, **(schema if isinstance(schema, dict) else {})}
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}


class ToolsTarget(Target):
    def __init__(self, given: Tools, limits: Limits, registry: Any = None) -> None:
        self._given, self._registry = given, registry
        self.required, self.parallel = given.required, given.parallel
        self.tools: dict[str, Tool] = {}
        for index, each in enumerate(given.tools):
            try:
                tool = _read_tool(each, limits, registry)
            except StructgenError as error:
                error.message = f"tool {index}: {error.message}"
                raise
            if self.tools.setdefault(tool.name, tool) is not tool:
                raise OptionError(f"two tools are called {tool.name!r}; rename one of them")
        super().__init__(self._calls(describes=False), limits)
        self.warnings = tuple(warning for tool in self.tools.values() for warning in tool.arguments.warnings)

    def __reduce__(self) -> tuple[Any, ...]:
        return ToolsTarget, (self._given, self.limits, self._registry)

    def described_shape(self) -> Shape:
        return self._calls(describes=True)

    def _calls(self, *, describes: bool) -> Shape:
        calls: list[Shape] = []
        for name, tool in self.tools.items():
            arguments = tool.arguments.described_shape() if describes else tool.arguments.shape
            members = {"name": constant(name), "arguments": intersection([arguments, OBJECT])}
            call = record(members, members, NOTHING)
            annotations = annotations_of({"title": name, "description": tool.description})
            calls.append(Described(name, call, annotations=annotations) if describes else Ref(name, call))
        return Array(union(calls), min_items=int(self.required), max_items=None if self.parallel else 1)

    @cached_property
    def json_schema(self) -> dict[str, Any]:
        calls = []
        for index, tool in enumerate(self.tools.values()):
            place = f"#/items/anyOf/{index}/properties/arguments"
            parameters = moved(tool.definition()["function"]["parameters"], place)
            calls.append(
                {
                    "type": "object",
                    "description": tool.description,
                    "properties": {"name": {"const": tool.name}, "arguments": parameters},
                    "required": ["name", "arguments"],
                    "additionalProperties": False,
                }
            )
        counts = ({"minItems": 1} if self.required else {}) | ({} if self.parallel else {"maxItems": 1})
        return {"type": "array", "items": {"anyOf": calls}, **counts}

    def convert(self, text: str, data: Any, context: Any) -> list[ToolCall]:
        if not isinstance(data, list):
            raise invalid(text, Problem("", "expected a list of calls"))
        if len(data) < self.required or (len(data) > 1 and not self.parallel):
            raise invalid(text, Problem("", f"expected at {'most' if data else 'least'} one call"))
        calls: list[ToolCall] = []
        problems: list[Problem] = []
        for index, call in enumerate(data):
            match call:
                case {"name": str(name), "arguments": dict(given), **rest} if name in self.tools and not rest:
                    try:
                        calls.append(self._call(self.tools[name], given, context))
                    except ValidationError as error:
                        place = f"/{index}/arguments"
                        problems += (each.under(place) for each in error.problems)
                case _:
                    names = ", ".join(self.tools)
                    problems.append(Problem(f"/{index}", f"expected a name ({names}) and its arguments"))
        if problems:
            raise invalid(text, *problems)
        return calls

    def _call(self, tool: Tool, given: dict[str, Any], context: Any) -> ToolCall:
        value = tool.arguments.convert(json.dumps(given), given, context)
        if not isinstance(value, dict):
            from structgen.schema.pydantic.functions import model_keywords

            value = model_keywords(value)
        return ToolCall(tool.function, tool.name, value)

    def dump(self, value: Any) -> Any:
        if not isinstance(value, list | tuple):
            raise OptionError(f"the value of Tools is a list of calls, not {type(value).__name__}")
        return list(map(self._dump_call, value))

    def _dump_call(self, call: Any) -> dict[str, Any]:
        match call:
            case ToolCall(_, name, arguments) | {"name": str(name), "arguments": arguments} if (
                name in self.tools
            ):
                return {"name": name, "arguments": self.tools[name].arguments.dump(arguments)}
        raise OptionError(f"{call!r:.80} is no call of {', '.join(self.tools)}")


def _read_tool(given: Any, limits: Limits, registry: Any) -> Tool:
    if hasattr(given, "model_dump") and not inspect.isclass(given):  # A definition as an SDK's object.
        given = given.model_dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(given, Mapping):
        definition = read_tool_definition(given)
        parameters = definition.parameters if isinstance(definition.parameters, dict) else {}
        parameters = {"type": "object", **(parameters or {"properties": {}})}
        if parameters["type"] != "object":
            raise SchemaError("the parameters must be of the type 'object'", pointer=definition.pointer)
        return Tool(definition.name, definition.description, SchemaTarget(parameters, limits, registry))
    from structgen.schema.pydantic.functions import read_callable

    return Tool(*read_callable(given, limits), given)


def moved(schema: Any, place: str, kept: tuple[str, ...] = ()) -> Any:
    """A schema whose references into itself still hold once it stands at `place` in another.

    Those that start with one of `kept` stay as they are.
    """
    if isinstance(schema, list):
        return [moved(each, place, kept) for each in schema]
    if not isinstance(schema, dict):
        return schema
    members = {key: moved(value, place, kept) for key, value in schema.items()}
    if isinstance(link := schema.get("$ref"), str) and link.startswith("#") and not link.startswith(kept):
        members["$ref"] = place + link[1:]
    return members
