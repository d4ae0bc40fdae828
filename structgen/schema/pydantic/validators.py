"""Which of a type's validators check one field alone, and which may look at other fields too.

A model validator sees all fields. A field validator sees others only through `info.data`, so its code shows
whether it can. Where that cannot be told, the validator is taken to look.
"""

from __future__ import annotations

import dis
import inspect
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from structgen.schema.pydantic.place import Node, nodes_of

_FIELD_LISTS = {"dataclass-args": "fields", "arguments": "arguments_schema"}
_NOT_DATA = ("context", "config", "field_name", "mode")


class Validators:
    def __init__(self, schema: Node) -> None:
        nodes = list(nodes_of(schema))
        self._definitions = {node["ref"]: node for node in nodes if "ref" in node}
        self._has_own: set[str] = set()
        self._reading_others: set[str] = set()
        self._names: set[str] = set()
        for name, field in (each for node in nodes for each in _fields(node)):
            names = {name, *_keys(field.get("validation_alias") or field.get("alias"))}
            functions = list(self._functions(field))
            self._names |= names
            self._has_own |= names if functions else set()
            self._reading_others |= names if any(map(_may_read_others, functions)) else set()

    def is_alone(self, location: Sequence[int | str]) -> bool:
        """Whether an objection to the scalar at this location of an error can only be about that scalar."""
        name = next((step for step in reversed(location) if step in self._names), None)
        # A field with no validator was blamed by one around it.
        return name is None or (name in self._has_own and name not in self._reading_others)

    def _functions(self, field: Node) -> Iterator[Node]:
        pending, followed = [field], set()
        for node in (node for schema in pending for node in nodes_of(schema)):
            if isinstance(function := node.get("function"), dict):
                yield function
            if (name := node.get("schema_ref")) in self._definitions and name not in followed:
                followed.add(name)
                pending.append(self._definitions[name])


def _fields(node: Node) -> list[tuple[str, Node]]:
    if node["type"] in _FIELD_LISTS:
        return [(field["name"], field) for field in node[_FIELD_LISTS[node["type"]]]]
    return list(node["fields"].items()) if node["type"] in ("model-fields", "typed-dict") else []


def _keys(alias: Any) -> Iterator[str]:
    if isinstance(alias, str):
        yield alias
    elif isinstance(alias, list):
        yield from (key for each in alias for key in _keys(each))


def _may_read_others(function: Node) -> bool:
    return function["type"] == "with-info" and not _leaves_data_unread(function["function"])


def _leaves_data_unread(function: Callable[..., Any]) -> bool:
    """Whether all that it does with `info`, its last required parameter, is to read another attribute."""
    code = getattr(getattr(function, "__func__", function), "__code__", None)
    if code is None:
        return False
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    required = [each for each in parameters if each.default is each.empty and each.kind < each.KEYWORD_ONLY]
    if len(required) < 2 or required[-1].kind is required[-1].VAR_POSITIONAL:
        return False
    info = required[-1].name
    # By place in the source, since pytest rewrites an `assert` to load its variables again for the message.
    uses, harmless = set(), set()
    for load, following in pairwise(dis.get_instructions(code)):
        # Since Python 3.13, one instruction may load two variables.
        names = load.argval if isinstance(load.argval, tuple) else (load.argval,)
        if load.opcode in (*dis.haslocal, *dis.hasfree) and info in names:
            uses.add(load.positions)
            if info not in names[:-1] and following.argval in _NOT_DATA:
                harmless.add(load.positions)
    return uses == harmless
