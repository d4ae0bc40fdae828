"""A cell as the JSON value that its field's type makes of it: `007` is text, a number or neither."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any

from structgen.compiler import Field, Variant
from structgen.errors import InputError
from structgen.pipeline.inputs.lines import parse_json
from structgen.pipeline.labels.checks import is_always_there
from structgen.pipeline.labels.spellings import Spellings, iso
from structgen.pipeline.metrics.values import plain

ABSENT: Any = object()
"""A blank cell of a field that can be neither null nor empty. The label leaves its key out."""

_TRUE = {"true", "yes", "y", "t", "1", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"}
_FALSE = {"false", "no", "n", "f", "0", "falsch", "faux", "falso", "onwaar"}
_NULL = {"null", "none", "na", "n/a", "nan", "nat", "<na>", "-"}
_PLAIN_NUMBER = re.compile(r"-?\d{1,300}(\.\d{4,300})?|-?\d(\.\d+)?[eE][+-]?\d{1,3}", re.ASCII)
_NAMES = {"integer": "a whole number", "array": "a list", "object": "an object as JSON", "null": "blank"}


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def json_cell(text: str) -> Any:
    """JSON, or a list or dict as pandas writes one. Any other text is itself."""
    with suppress(InputError):
        return parse_json(text)
    if text[:1] in "[{":
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return json.loads(json.dumps(ast.literal_eval(text)))
    return text


class CellReader:
    """Reads the cells of one column, which is for `fields`: one for each branch that has its key."""

    def __init__(self, fields: Sequence[Field], column: Sequence[Any], locale: str | None) -> None:
        self._fields, self._locale = fields, locale
        texts = [cell.strip() for cell in column if isinstance(cell, str)]
        self._numbers, self._dates = Spellings("number", texts, locale), Spellings("date", texts, locale)
        self._times, self._moments = Spellings("time", texts, locale), Spellings("datetime", texts, locale)
        variants = [variant for field in fields for variant in field.variants]
        # Free text takes anything, so it is tried late. A word such as "none" is null only after that.
        self._variants = sorted(variants, key=lambda each: (each.kind == "null", _is_free_text(each)))
        self._kinds = {variant.kind for variant in variants}

    def read(self, cell: Any) -> Any:
        """Raises a `ValueError` that says what the cell should be."""
        if is_blank(cell):
            return self._blank()
        if isinstance(cell, dict | list):
            return plain(cell)
        for variant in self._variants:
            if (value := self._as(variant, cell.strip() if isinstance(cell, str) else cell)) is not ABSENT:
                return value
        wanted = " or ".join(dict.fromkeys(map(_describe, self._variants)))
        raise ValueError(f"{_text(cell)[:80]!r} is not {wanted}")

    def _blank(self) -> Any:
        if self._kinds & {"null", "any"}:
            return None
        if all(map(is_always_there, self._fields)):
            if "array" in self._kinds:
                return []
            if any(_may_be_empty(variant) for variant in self._variants):
                return ""
        return ABSENT

    def _as(self, variant: Variant, cell: Any) -> Any:
        text = _text(cell)
        if variant.kind != "null" and (option := _option(variant, text)) is not ABSENT:
            return option
        match variant.kind:
            case "null":
                return None if text.lower() in _NULL else ABSENT
            case "boolean":
                return True if text.lower() in _TRUE else False if text.lower() in _FALSE else ABSENT
            case "integer" | "number":
                number = _json_number(self._number(cell, is_whole=variant.kind == "integer"), variant.kind)
                return _option(variant, _text(number)) if variant.options and number is not ABSENT else number
            case "array":
                return self._list(variant, text)
            case "object":
                return data if isinstance(data := json_cell(text), dict) else ABSENT
            case "any":
                return json_cell(text)
        if len(self._kinds - {"null"}) > 1 and text.startswith('"'):  # As Parquet tells "7" from 7.
            text = str(json_cell(text))
        return _option(variant, text) if variant.options else self._string(variant.format, cell, text)

    def _string(self, format: str, cell: Any, text: str) -> Any:
        match format, cell:
            case "decimal", _:
                return ABSENT if (number := self._number(cell, is_whole=False)) is None else f"{number:f}"
            case (("date" | "date-time"), date()):
                return iso(cell, format)
            case (("date" | "date-time"), _):
                usual = "day" if re.match(r"\d\d?\.", text) else None  # Wherever dates have dots.
                moment = self._moments.read(text, usual) or self._dates.read(text, usual)
                return ABSENT if moment is None else iso(moment, format)
            case "time", str():
                return ABSENT if (clock := self._times.read(text)) is None else clock.isoformat()
        return text

    def _number(self, cell: Any, *, is_whole: bool) -> Decimal | None:
        if isinstance(cell, str) and not _PLAIN_NUMBER.fullmatch(cell):
            # 1.234 is how every program writes a fraction, but it is an odd way to write a whole number.
            usual = None if is_whole or "," in cell else "."
            number: Decimal | None = self._numbers.read(cell, usual, is_whole=is_whole)
            return number
        is_number = isinstance(cell, str | int | float | Decimal) and not isinstance(cell, bool)
        return Decimal(str(cell)) if is_number and Decimal(str(cell)).is_finite() else None

    def _list(self, variant: Variant, text: str) -> Any:
        """JSON, or else items with semicolons or line breaks between them."""
        if isinstance(data := json_cell(text), list):
            return data
        if variant.items is None or variant.prefix or text.startswith("[") or "string" in self._kinds:
            return ABSENT
        items = [item for item in re.split(r"[;\n]", text) if item.strip()]
        if len(items) == 1 and "," in text and ";" not in text:
            if not variant.items.options:
                raise ValueError(f"{text[:80]!r} may be one item or several; end each with a semicolon")
            items = [text] if any(each.value == text for each in variant.items.options) else text.split(",")
        reader = CellReader([variant.items], items, self._locale)
        return [reader.read(item) for item in items if item.strip()]


def _json_number(number: Decimal | None, kind: str) -> Any:
    if number is None or (kind == "integer" and number != number.to_integral_value()):
        return ABSENT
    return float(number) if kind == "number" and str(number) != str(int(number)) else int(number)


def _option(variant: Variant, text: str) -> Any:
    """By its value, else by that in another letter case, else by its name."""
    tests = (
        lambda option: _text(option.value) == text,
        lambda option: _loose(_text(option.value)) == _loose(text),
        lambda option: _loose(option.meaning.partition(":")[0]) == _loose(text),
    )
    for test in tests:
        if len(found := list(filter(test, variant.options))) == 1:
            return found[0].value
    return ABSENT


def _loose(text: str) -> str:
    """`Wrong size` is `wrong_size`, but `A-` is not `A`."""
    return re.sub(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])", " ", text).casefold()


def _text(cell: Any) -> str:
    """What a typed cell shows."""
    if isinstance(cell, date):
        return iso(cell, "")
    if isinstance(cell, float) and cell.is_integer():  # As pandas keeps a column that has gaps.
        return str(int(cell))
    if isinstance(cell, str | Decimal | time):
        return str(cell)
    return data if isinstance(data := plain(cell), str) else json.dumps(data)


def _is_free_text(variant: Variant) -> bool:
    is_spelt = variant.format in ("date", "date-time", "time", "decimal")
    return variant.kind in ("string", "any") and not (variant.options or is_spelt)


def _may_be_empty(variant: Variant) -> bool:
    if variant.options:
        return any(option.value == "" for option in variant.options)
    is_bounded = variant.bounds.get("minLength") or variant.bounds.get("pattern")
    return variant.kind == "string" and not (variant.format or variant.verbatim or is_bounded)


def _describe(variant: Variant) -> str:
    if variant.kind != "null" and variant.options:
        shown = [json.dumps(option.value, ensure_ascii=False) for option in variant.options]
        return f"one of {', '.join(shown[:8])}{', …' * (len(shown) > 8)}"
    return _NAMES.get(variant.kind) or f"a {variant.format or variant.kind}"
