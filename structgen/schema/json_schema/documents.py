"""Schema files, in JSON or YAML, as JSON data. What is wrong or could be read two ways is refused by line."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from structgen.errors import SchemaError, StructgenError
from structgen.files import read_text
from structgen.limits import DEFAULT_LIMITS, Limits
from structgen.schema.json_schema.json_documents import error_at, json_values, parse_json


def load_document(path: str | Path, limits: Limits = DEFAULT_LIMITS) -> Any:
    """The data in a file. The path `-` is standard input."""
    return parse_document(
        read_text(path, limits), "standard input" if str(path) == "-" else str(path), limits
    )


def parse_document(text: str, name: str, limits: Limits = DEFAULT_LIMITS) -> Any:
    """The data in a text. The extension of `name` gives its language, or else the first character does."""
    text = text.removeprefix("\ufeff")
    if not text.strip():
        raise SchemaError("there is nothing in it; a schema that allows anything is {}", path=name)
    try:
        if fence := re.match(r"\s*(```)", text):
            raise error_at(
                text, fence.start(1), "this is a Markdown fence; remove it, and the one at the end"
            )
        if _is_json(text, name):
            return parse_json(text, limits)
        from structgen.schema.json_schema.yaml_documents import parse_yaml

        return parse_yaml(text, limits).data
    except StructgenError as error:
        error.path = name
        if error.line is not None:
            error.excerpt = "".join(text.split("\n")[error.line - 1 : error.line])
        raise


def line_of(pointer: str, path: str | Path, limits: Limits = DEFAULT_LIMITS) -> int | None:
    """The line of a file at which the value with this JSON pointer, or the nearest one around it, starts."""
    lines: dict[str, int] = {}
    with suppress(StructgenError):
        text = read_text(path, limits) if Path(path).is_file() else ""
        if _is_json(text, str(path)):
            places = ((place, offset) for place, offset, _ in json_values(text, limits))
            offsets = {place: offset for place, offset in places if f"{pointer}/".startswith(f"{place}/")}
            lines = {place: text.count("\n", 0, offset) + 1 for place, offset in offsets.items()}
        elif text:
            from structgen.schema.json_schema.yaml_documents import parse_yaml

            lines = parse_yaml(text, limits).lines
    while pointer and pointer not in lines:
        pointer = pointer.rpartition("/")[0]
    return lines.get(pointer)


def _is_json(text: str, name: str) -> bool:
    suffix = Path(name).suffix.lower()
    return suffix == ".json" or (suffix not in (".yaml", ".yml") and text.lstrip().startswith(("{", "[")))
