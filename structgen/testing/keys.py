"""A call as JSON data, by which its recording is found.

It holds what the user gave and nothing that structgen derives, such as the wording of the prompt or the
grammar of a schema. Options at their defaults are left out, so a new option breaks no recording.

`exact_key` is the key of the first release, under which its recordings are still found. `essential_key`
leaves out what varies between two runs of the same test.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import math
import os
import re
import unicodedata
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any, TypeAlias

from pydantic_core import to_jsonable_python

from structgen.compiler import CompiledGrammar
from structgen.generation.conversation import Message, default_source
from structgen.generation.loading import is_url
from structgen.generation.request import Options, Request
from structgen.pipeline.fingerprints import as_given, changed_fields, essential_schema

Key: TypeAlias = dict[str, Any]

_DEFAULTS = Options()
_SAME_ANSWER = {"masks", "example_values", "defaults"}
_OTHER_ANSWER = ("adapters", "max_image_tokens", "mmproj")
"""The parameters of `load` that make another model. The rest may differ between machines, or be secret."""
_LONGEST_SLUG = 48


def model_key(name: str, parameters: Mapping[str, Any], root: Path) -> Key:
    """A path inside the project is made relative, as every checkout has another place."""
    name = re.sub("://[^/]*@", "://", name, count=1) if is_url(name) else _portable(name, root)
    given = {each: _data(parameters[each], root) for each in _OTHER_ANSWER if parameters.get(each)}
    return {"model": name, **given}


def exact_key(request: Request, root: Path) -> Key:
    key: Key = {}
    match request.messages:
        case [Message("user", text)]:
            key["prompt"] = to_lines(text)
        case messages:
            key["messages"] = [{message.role: to_lines(message.text)} for message in messages]
    if request.source != default_source(request.messages):
        key["source"] = to_lines(request.source)
    if request.images:
        key["images"] = [f"{image.width}x{image.height} {image.digest[:16]}" for image in request.images]
    key["options"] = _options(request, root)
    if request.target is None:
        key["grammar"] = {name: to_lines(text) for name, text in request.grammar.written.items()}
    else:
        key["schema"] = request.target.json_schema
    return key


def essential_key(key: Key, request: Request | None, root: Path) -> Key:
    """Of an exact key. Without its request, as for a stored one, the examples stay as they are."""
    options = dict(key.get("options", {}))
    if request is not None and request.options.example_values and request.target is not None:
        pairs = zip(options["examples"], request.options.example_values, strict=True)
        options["examples"] = [example | {"value": _data(as_given(value), root)} for example, value in pairs]
    return (
        key | {"options": options} | ({"schema": essential_schema(key["schema"])} if "schema" in key else {})
    )


def without_context(key: Key) -> Key:
    """A model sees nothing of `validation_context` until a validator rejects its answer."""
    return key | {
        "options": {name: value for name, value in key["options"].items() if name != "validation_context"}
    }


def file_name(key: Key) -> str:
    """The first words of the prompt, for people, and a digest of the whole key."""
    text = from_lines(key["prompt"] if "prompt" in key else next(iter(key["messages"][-1].values())))
    letters = unicodedata.normalize("NFKD", text[: 4 * _LONGEST_SLUG]).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall("[a-z0-9]+", letters.lower()))[:_LONGEST_SLUG].rstrip("-")
    digest = hashlib.sha256(json.dumps(_canonical(key)).encode()).hexdigest()[:12]
    return f"{slug or 'call'}-{digest}.json"


def to_lines(text: str) -> str | list[str]:
    """A text of several lines as a list, so that a diff shows the one that changed."""
    return text.split("\n") if "\n" in text else text


def from_lines(lines: str | list[str]) -> str:
    return lines if isinstance(lines, str) else "\n".join(lines)


def _canonical(data: Any, name: str = "") -> Any:
    """Only the order of `properties` bears on an answer. That of keywords varies with Pydantic's version."""
    if isinstance(data, dict):
        names = data if name == "properties" else sorted(data, key=str)
        return {each: _canonical(data[each], each) for each in names}
    return list(map(_canonical, data)) if isinstance(data, list) else data


def _options(request: Request, root: Path) -> Key:
    options: Key = {}
    for name in sorted({field.name for field in dataclasses.fields(Options)} - _SAME_ANSWER):
        value, default = getattr(request.options, name), getattr(_DEFAULTS, name)
        if value is None or (default is not None and value == default):
            continue
        if name == "examples":
            options[name] = [
                {"input": to_lines(text), "value": json.loads(answer) if request.target else answer}
                for text, answer in value
            ]
        else:
            options[name] = to_lines(value) if isinstance(value, str) else _data(value, root)
    if isinstance(request.grammar, CompiledGrammar) and request.grammar.whitespace != "spaced":
        options["whitespace"] = request.grammar.whitespace
    if isinstance(request.grammar, CompiledGrammar) and request.grammar.key_order != "declared":
        options["key_order"] = request.grammar.key_order
    return options


def _portable(path: str, root: Path) -> str:
    return Path(path).relative_to(root).as_posix() if Path(path).is_relative_to(root) else path


def _data(value: Any, root: Path, depth: int = 0) -> Any:
    """The same in every process: no address, and no order of a set. Other objects go by their type."""

    def inner(member: Any) -> Any:
        return _data(member, root, depth + 1) if depth < 20 else "…"

    match value:
        case None | bool() | int():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case str() | os.PathLike():
            return _portable(os.fsdecode(value), root)
        case Mapping():
            members = {str(inner(name)): inner(member) for name, member in value.items()}
            return dict(sorted(members.items()))
        case Set():
            return sorted(map(inner, value), key=json.dumps)
        case list() | tuple():
            return list(map(inner, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {type(value).__name__: {name: inner(member) for name, member in changed_fields(value).items()}}
    name = getattr(value, "__qualname__", type(value).__qualname__)
    if callable(value) or hasattr(value, "__next__"):  # Serialising would use an iterator up.
        return f"<{name}>"
    try:
        return inner(dict(value) if hasattr(value, "model_dump") else to_jsonable_python(value))
    except ValueError:
        return f"<{name}>"
