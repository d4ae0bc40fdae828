"""JSON text as data. A fault is refused with its line and its likely cause."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from structgen.errors import SchemaError
from structgen.limits import Limits
from structgen.schema.shapes import child_pointer

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{},:]|[^\s"\[\]{},:]+', re.DOTALL)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
NO_BREAK_SPACE = "there is a no-break space here, as in text copied from a web page; type a plain one"


def deepest(limits: Limits) -> int:
    """How deep a document may be. A level of a schema takes two, as in `properties` and a name."""
    return 2 * limits.nesting + 2


def parse_json(text: str, limits: Limits) -> Any:
    def to_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            raise ValueError("a key is repeated")
        return members

    def finite(number: str) -> float:
        if not math.isfinite(value := float(number)):
            raise ValueError("a number is not finite")
        return value

    try:
        data = json.loads(text, object_pairs_hook=to_object, parse_float=finite, parse_constant=finite)
    except json.JSONDecodeError as error:
        raise error_at(text, *_cause(text, error)) from None
    except (ValueError, RecursionError):
        _find_fault(text, limits)
        raise SchemaError("it is nested too deeply to read; move inner parts into $defs") from None
    if _is_deeper(data, deepest(limits)):
        _find_fault(text, limits)
    return data


def _is_deeper(data: Any, depth: int) -> bool:
    level = [data]
    for _ in range(depth + 1):
        level = [each for each in level if isinstance(each, dict | list)]
        if not level:
            return False
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
    return True


def _find_fault(text: str, limits: Limits) -> None:
    """Raise for what the `json` module notices without saying where."""
    offsets: dict[str, int] = {}
    for pointer, offset, token in json_values(text, limits):
        if pointer in offsets:
            key = _TOKEN.match(text, offset)
            first = text.count("\n", 0, offsets[pointer]) + 1
            raise error_at(
                text, offset, f"the key {key and key[0]} is repeated from line {first}; keep one of them"
            )
        offsets[pointer] = offset
        if token[0] in "-0123456789NI" and not _is_readable_number(token):
            raise error_at(
                text, offset, f"{token[:30]} is not a number that can be read; use a smaller, finite one"
            )


def _is_readable_number(token: str) -> bool:
    try:
        return isinstance(value := json.loads(token), int) or math.isfinite(value)
    except ValueError:
        return False


def json_values(text: str, limits: Limits) -> Iterator[tuple[str, int, str]]:
    """Each value's pointer, the offset of its key (or its own, without one), and its first token."""
    holders: list[tuple[str, int | None]] = []  # Each open container's pointer; an array's next index.
    key: re.Match[str] | None = None
    for token in _TOKEN.finditer(text):
        if token[0] in "]}":
            del holders[-1:]
        elif token[0] in ",:":
            continue
        elif holders and holders[-1][1] is None and key is None:
            key = token
        else:
            pointer, index = holders[-1] if holders else ("", None)
            if index is not None:
                holders[-1] = pointer, index + 1
                pointer = child_pointer(pointer, index)
            elif key:
                with suppress(ValueError):
                    pointer = child_pointer(pointer, json.loads(key[0]))
            yield pointer, (key or token).start(), token[0]
            key = None
            if token[0] in "[{":
                holders.append((pointer, 0 if token[0] == "[" else None))
            if len(holders) > deepest(limits):
                error = limits.exceeded("nesting", "the depth of the schema")
                error.line = text.count("\n", 0, token.start()) + 1
                raise error


def _cause(text: str, error: json.JSONDecodeError) -> tuple[int, str]:
    """The offset of a syntax error, and its likely cause in plain words."""
    offset, rest, before = error.pos, text[error.pos : error.pos + 40], text[: error.pos].rstrip()
    word = re.match(r"[\w$]*", rest)
    if "trailing comma" in error.msg or (rest[:1] in ("]", "}") and before.endswith(",")):
        return text.rindex(",", 0, offset + 1), "JSON allows no comma before a closing bracket; remove it"
    if error.msg.startswith("Unterminated") or (error.msg.startswith("Invalid control") and rest[0] == "\n"):
        return offset, r"a string is not closed on its line; add the quote, or write a line break as \n"
    if error.msg.startswith("Invalid \\"):
        return offset, r"this is no JSON escape; write a backslash as \\, as in \\d"
    if not rest:
        return len(before), "the text ends too soon; a closing bracket is missing"
    if rest[0] == "\xa0":
        return offset, NO_BREAK_SPACE
    if rest.startswith(("//", "/*", "#")):
        return offset, "JSON has no comments; use $comment, or save the file as YAML"
    if rest[0] in "'“”‘’":
        return offset, 'JSON needs plain double quotes (") around keys and strings'
    if word and word[0] in _PYTHON_WORDS:
        return offset, f"JSON writes {word[0]} as {_PYTHON_WORDS[word[0]]}"
    if error.msg.startswith("Expecting ','") and rest[0] not in "]}:":
        return len(before), "a comma is missing here"
    if error.msg.startswith("Extra data"):
        return offset, "more text follows the schema; a file holds one JSON value"
    if word and word[0] and error.msg.startswith("Expecting"):
        return offset, f"{word[0]} needs double quotes around it"
    return offset, f"this is not valid JSON: {error.msg.removesuffix(' at').lower()}"


def error_at(text: str, offset: int, message: str) -> SchemaError:
    return SchemaError(
        message, line=text.count("\n", 0, offset) + 1, column=offset - text.rfind("\n", 0, offset)
    )
