"""Functions' signatures as types. Only the signature goes to Pydantic, which would call a function."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from functools import partial, reduce
from types import SimpleNamespace
from typing import Annotated, Any, Literal, NotRequired, get_type_hints

from pydantic import BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from structgen.errors import OptionError, SchemaError
from structgen.limits import Limits
from structgen.schema.pydantic.annotations import Description
from structgen.schema.pydantic.target import TypeTarget
from structgen.schema.tools import ToolCall, read_docstring


class ToolTarget(TypeTarget):
    def __init__(self, functions: list[Callable[..., Any]], limits: Limits) -> None:
        self._functions: dict[str, Callable[..., Any]] = {}
        for function in functions:
            if (name := _name(function)) in self._functions:
                raise OptionError(f"two tools are called {name!r}; rename one of them")
            self._functions[name] = function
        if not functions:
            raise OptionError("the list of tools is empty; pass at least one function")
        calls = reduce(
            operator.or_, [_call_type(name, function) for name, function in self._functions.items()]
        )
        super().__init__(
            Annotated[calls, Field(discriminator="name")] if len(functions) > 1 else calls, limits
        )
        self._source = functions

    def convert(self, text: str, data: Any, context: Any) -> ToolCall:
        call = super().convert(text, data, context)
        return ToolCall(self._functions[call["name"]], call["name"], call["arguments"])

    def dump(self, value: Any) -> Any:
        return super().dump(
            {"name": value.name, "arguments": value.arguments} if isinstance(value, ToolCall) else value
        )


def _original(function: Any) -> Any:
    """What holds the name, the docstring and the globals of a partial or decorated function."""
    function = inspect.unwrap(function)
    return _original(function.func) if isinstance(function, partial) else function


def _name(function: Any) -> str:
    if not callable(function):
        raise OptionError(
            f"a tool has to be a function, a Pydantic model or a definition, not {type(function).__name__}"
        )
    name: str = getattr(function, "__name__", None) or getattr(
        _original(function), "__name__", type(function).__name__
    )
    if name == "<lambda>":
        raise OptionError("a lambda has no name for the model to call it by; define the tool with def")
    return name


def read_callable(function: Any, limits: Limits) -> tuple[str, str, TypeTarget]:
    """The name, the description and the arguments of a function or a Pydantic model."""
    name = _name(function)
    if inspect.isclass(function) and issubclass(function, BaseModel):
        if function.__pydantic_root_model__:
            raise OptionError(f"{name} is a RootModel, whose value has no names; use a model with fields")
        return name, read_docstring(inspect.cleandoc(function.__doc__ or ""))[0], TypeTarget(function, limits)
    summary, arguments = _signature(name, function)
    return name, summary, TypeTarget(arguments, limits)


def model_keywords(value: BaseModel) -> dict[str, Any]:
    """The fields that were given, by the names that the model's class takes."""
    aliases = {name: field.validation_alias for name, field in type(value).model_fields.items()}
    given = ((name, member) for name, member in value if name in value.model_fields_set)
    return {alias if isinstance(alias := aliases.get(name), str) else name: member for name, member in given}


def _call_type(name: str, function: Callable[..., Any]) -> Any:
    summary, arguments = _signature(name, function)
    return _closed(name, {"name": Literal[name], "arguments": arguments}, summary)


def _signature(name: str, function: Callable[..., Any]) -> tuple[str, Any]:
    """What a function does, and the type of its arguments."""
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        raise OptionError(
            f"the signature of {name} cannot be read; wrap it in a function of your own"
        ) from None
    summary, descriptions = read_docstring(inspect.getdoc(_original(function)) or "")
    bound = function.keywords if isinstance(function, partial) else {}
    fields = {
        key: _field(parameter, descriptions.get(key), name, function)
        for key, parameter in parameters.items()
        if key not in bound and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    return summary, _closed(f"{name}_arguments", fields, "")


def _field(parameter: inspect.Parameter, description: str | None, name: str, function: Any) -> Any:
    annotation, default = parameter.annotation, parameter.default
    if annotation is parameter.empty:
        annotation = type(default) if type(default) in (str, int, float, bool) else Any
    original = _original(function)
    namespace = getattr(original, "__globals__", None) or getattr(inspect.getmodule(original), "__dict__", {})
    try:
        holder = SimpleNamespace(__annotations__={"hint": annotation})
        annotation = get_type_hints(holder, namespace, include_extras=True)["hint"]
    except (NameError, SyntaxError, TypeError, AttributeError) as error:
        raise SchemaError(
            f"the type of {name}'s parameter {parameter.name!r} cannot be resolved ({error}); "
            "define or import it at the top of the module"
        ) from error
    own = [*getattr(annotation, "__metadata__", ()), default]
    texts = (getattr(each, "documentation", each) for each in own[:-1])  # A string, or PEP 727's `Doc`.
    if annotated := " ".join(text for text in texts if isinstance(text, str)):
        annotation = Annotated[annotation, Description(annotated)]
    if description and not any(isinstance(each, FieldInfo) and each.description for each in own):
        annotation = Annotated[annotation, Field(description=description)]
    if isinstance(default, FieldInfo):
        return Annotated[annotation, default]
    return annotation if default is parameter.empty else NotRequired[annotation]


def _closed(name: str, fields: dict[str, Any], description: str) -> Any:
    define: Any = TypedDict
    record = define(name, fields)
    record.__doc__ = description or None
    record.__pydantic_config__ = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    return record
