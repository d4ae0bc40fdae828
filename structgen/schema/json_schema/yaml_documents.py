"""YAML as JSON data, by the core schema of YAML 1.2.

A date stays a string and a key is always one. Where YAML 1.1, which many tools still read, would give
another value (`no`, `010`), the file is refused rather than guessed at. The data is built from the
parser's events, without recursion, and an alias is charged at the size of what it stands for.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from structgen.errors import SchemaError, StructgenError
from structgen.limits import Limits
from structgen.schema.json_schema.json_documents import NO_BREAK_SPACE, deepest
from structgen.schema.shapes import child_pointer

_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_OLD_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,4000})|0x[0-9a-fA-F]+|0o[0-7]+")
_OLD_NUMBER = re.compile(r"[-+]?(0[0-9]+|[0-9]+(_[0-9]+)+)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF|nan|NaN|NAN)")
_STANDARD = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_STANDARD + name for name in ("str", "int", "float", "bool", "null", "map", "seq"))}
_MERGE = "<<"


@dataclass(slots=True)
class _Value:
    data: Any
    size: int = 1
    depth: int = 0


@dataclass(slots=True)
class _Open:
    """A mapping or a sequence whose end is still to come."""

    value: _Value
    pointer: str
    anchor: str | None
    key: str | None = None
    merges: bool = False
    own_keys: set[str] = field(default_factory=set)


class YamlDocument:
    def __init__(self, limits: Limits) -> None:
        self.data: Any = None
        self.lines: dict[str, int] = {}
        """The line of each value, or of its key, by JSON pointer."""
        self._limits = limits
        self._open: list[_Open] = []
        self._anchors: dict[str | None, _Value] = {}
        self._size = 0

    def feed(self, event: Any) -> None:
        if isinstance(event, yaml.CollectionEndEvent):
            closed = self._open.pop()
            self._add(closed.value, closed.anchor)
        elif not isinstance(event, yaml.NodeEvent):
            return
        elif getattr(event, "tag", None) not in _TAGS:
            raise SchemaError(f"the tag {event.tag} has no meaning in JSON; remove it")  # type: ignore[attr-defined]
        elif self._open and isinstance(self._open[-1].value.data, dict) and self._open[-1].key is None:
            self._key(event, self._open[-1])
        else:
            self._value(event)

    def _key(self, event: Any, holder: _Open) -> None:
        if not isinstance(event, yaml.ScalarEvent):
            raise SchemaError("a key has to be a string; put quotes around it")
        if not event.style and event.value.startswith("\xa0"):
            raise SchemaError(NO_BREAK_SPACE)
        pointer = child_pointer(holder.pointer, event.value)
        if event.value in holder.own_keys:
            raise SchemaError(
                f"the key {event.value!r} is repeated from line {self.lines[pointer]}; keep one of them"
            )
        holder.key, holder.merges = event.value, event.value == _MERGE and not event.style
        holder.own_keys.add(event.value)
        holder.value.size += len(event.value)
        self.lines[pointer] = _start(event)[0]

    def _value(self, event: Any) -> None:
        if self._open:
            holder = self._open[-1]
            pointer = child_pointer(
                holder.pointer, len(holder.value.data) if holder.key is None else holder.key
            )
        elif self.lines:
            if isinstance(event, yaml.ScalarEvent) and not event.value:
                return
            raise SchemaError("a second YAML document starts here; a file holds one schema")
        else:
            pointer = ""
        self.lines.setdefault(pointer, _start(event)[0])
        if isinstance(event, yaml.CollectionStartEvent):
            self._anchors.pop(event.anchor, None)
            data = {} if isinstance(event, yaml.MappingStartEvent) else list[Any]()
            self._open.append(_Open(_Value(data, depth=1), pointer, event.anchor))
            self._charge(0, 0)
        elif isinstance(event, yaml.ScalarEvent):
            self._add(_Value(_scalar(event), len(event.value) + 1), event.anchor)
        elif event.anchor in self._anchors:
            value = self._anchors[event.anchor]
            self._charge(value.size, value.depth)
            self._add(value, None)
        else:
            raise SchemaError(f"*{event.anchor} is not an anchor that ends above it; for recursion, use $ref")

    def _charge(self, size: int, depth: int) -> None:
        self._size += size
        if self._size > self._limits.schema_bytes:
            raise self._limits.exceeded("schema_bytes", "the size of the schema with its aliases expanded")
        if len(self._open) + depth > deepest(self._limits):
            raise self._limits.exceeded("nesting", "the depth of the schema")

    def _add(self, value: _Value, anchor: str | None) -> None:
        if anchor:
            self._anchors[anchor] = value
        if not self._open:
            self.data = value.data
            return
        holder = self._open[-1]
        holder.value.size += value.size
        holder.value.depth = max(holder.value.depth, value.depth + 1)
        if holder.key is None:
            holder.value.data.append(value.data)
        elif not holder.merges:
            holder.value.data[holder.key] = value.data
        else:
            for merged in value.data if isinstance(value.data, list) else [value.data]:
                if not isinstance(merged, dict):
                    raise SchemaError(f"{_MERGE} merges mappings, and this is not one")
                for key, item in merged.items():
                    holder.value.data.setdefault(key, item)
        holder.key = None


def parse_yaml(text: str, limits: Limits) -> YamlDocument:
    document = YamlDocument(limits)
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            try:
                document.feed(event)
            except StructgenError as error:
                error.line, error.column = _start(event)
                raise
    except yaml.MarkedYAMLError as error:
        if pasted := re.search(r"^ *(?:[\w$]+:|-)?\xa0", text, re.MULTILINE):
            raise SchemaError(NO_BREAK_SPACE, line=text.count("\n", 0, pasted.start()) + 1) from None
        mark = error.problem_mark or error.context_mark
        line, column = (mark.line + 1, mark.column + 1) if mark else (None, None)
        row = "".join(text.split("\n")[(line or 1) - 1 :][:1])
        cause = "indent with spaces, not tabs" if row.lstrip(" ").startswith("\t") else error.problem
        if "unknown escape" in str(cause):
            cause = "a backslash starts an escape within double quotes; use single quotes"
        raise SchemaError(f"this is not valid YAML: {cause}", line=line, column=column) from None
    except (yaml.YAMLError, UnicodeError):
        control = re.search(r"[^\t\n\r -~\x85\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", text)
        line = text.count("\n", 0, control.start()) + 1 if control else None
        raise SchemaError("YAML allows no control characters; remove this one", line=line) from None
    if not document.lines:
        raise SchemaError("there are only comments in it; a schema that allows anything is {}")
    return document


def _start(event: Any) -> tuple[int, int]:
    return event.start_mark.line + 1, event.start_mark.column + 1


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.tag in ("!", _STANDARD + "str") or (event.style and event.tag is None):
        return text
    if re.match(r"[\w$]+:\xa0", text):
        raise SchemaError(NO_BREAK_SPACE)
    if text in _WORDS:
        return _WORDS[text]
    if text in (text.lower(), text.upper(), text.title()) and text.lower() in _OLD_BOOLEANS:
        meaning = _OLD_BOOLEANS[text.lower()]
        raise SchemaError(f'some YAML readers take {text} for {meaning}; write "{text}" or {meaning}')
    if _OLD_NUMBER.fullmatch(text):
        raise SchemaError(f'YAML readers disagree on {text}; write "{text}", or the number in plain digits')
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _NOT_FINITE.fullmatch(text) or (_FLOAT.fullmatch(text) and not math.isfinite(float(text))):
        raise SchemaError(f"{text[:30]} is not a number that JSON has; use a finite one")
    return float(text) if _FLOAT.fullmatch(text) else text
