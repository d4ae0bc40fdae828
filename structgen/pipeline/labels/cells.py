"""A cell as the JSON value that its field's type makes of it: `007` is text, a number or neither."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from structgen.compiler import Field, Variant
from structgen.errors import InputError
from structgen.pipeline.inputs.lines import parse_json
from structgen.pipeline.inputs.records import Formatted
from structgen.pipeline.labels.checks import is_always_there
from structgen.pipeline.labels.literals import python_data
from structgen.pipeline.labels.spellings import Spellings, as_in_source, iso
from structgen.pipeline.metrics.values import plain

ABSENT: Any = object()
"""A blank cell of a field that can be neither null nor empty. The label leaves its key out."""

_TRUE = {"true", "yes", "y", "t", "1", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"}
_FALSE = {"false", "no", "n", "f", "0", "falsch", "faux", "falso", "onwaar"}
_NO_TEXT = {"n/a", "#n/a", "nan", "<na>"}
_NULL = {*_NO_TEXT, "null", "none", "na", "n.a.", "nat", "-", "–", "—"}
_PLAIN_NUMBER = re.compile(r"-?\d{1,300}(\.\d{4,300})?|-?\d(\.\d+)?[eE][+-]?\d{1,3}", re.ASCII)
_SERIAL_DAY = re.compile(r"[2-7]\d{4}(\.\d+)?", re.ASCII)
"""A date that has lost its format in a spreadsheet, where it is a count of days."""
_DAY_ZERO = datetime(1899, 12, 30)
_NAMES = {"integer": "a whole number", "array": "a list", "object": "an object as JSON", "null": "blank"}


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def json_cell(text: str) -> Any:
    """JSON, or a list or dict as pandas writes one. Any other text is itself."""
    with suppress(InputError):
        return parse_json(text)
    if text.startswith(("[", "{", "('", '("')):
        with suppress(ValueError):
            return python_data(text)
    return text


class CellReader:
    """Reads the cells of one column, which is for `fields`: one for each branch that has its key.

    In an output of `extract`, a text is what it says and `1.234` is a fraction, whatever the locale.
    """

    def __init__(
        self, fields: Sequence[Field], column: Sequence[Any], locale: str | None, *, is_output: bool = False
    ) -> None:
        self._fields, self._locale, self._is_output = fields, locale, is_output
        texts = [cell.strip() for cell in column if isinstance(cell, str)]
        marks = None if is_output and not any("," in text for text in texts) else locale
        self._numbers, self._dates = Spellings("number", texts, marks), Spellings("date", texts, locale)
        self._times, self._moments = Spellings("time", texts, locale), Spellings("datetime", texts, locale)
        variants = [variant for field in fields for variant in field.variants]
        # Free text takes anything, so it is tried late. A word such as "none" is null only after that.
        self._variants = sorted(variants, key=lambda each: (each.kind == "null", _is_free_text(each)))
        self._kinds = {variant.kind for variant in variants}

    @property
    def is_spelled(self) -> bool:
        """Whether its values are all numbers, dates, options or the like, which have several spellings."""
        return bool(self._variants) and not any(
            _is_free_text(variant) or variant.kind in ("array", "object") for variant in self._variants
        )

    def read(self, cell: Any, source: str = "") -> Any:
        """Of the record with the text `source`. Raises a `ValueError` that says what the cell should be."""
        if is_blank(cell) or (isinstance(cell, str) and self._says_nothing(cell.strip(), source)):
            return self._blank()
        if isinstance(cell, dict | list):
            return plain(cell)
        for variant in self._variants:
            if (value := self._as(variant, cell.strip() if isinstance(cell, str) else cell)) is not ABSENT:
                if isinstance(value, str) and _is_free_text(variant) and not self._is_output:
                    is_typed = not isinstance(cell, str)
                    return as_in_source(cell, value, source, self._locale) if is_typed else value
                return value
        wanted = " or ".join(dict.fromkeys(map(_describe, self._variants)))
        raise ValueError(f"{_text(cell)[:80]!r} is not {wanted}")

    def _says_nothing(self, text: str, source: str) -> bool:
        """Whether a word such as `N/A` stands for a blank. It could also be a value, or a list of one."""
        items = [variant.items for variant in self._variants if variant.items]
        variants = [*self._variants, *(variant for item in items for variant in item.variants)]
        if text.lower() not in _NULL or any(_option(each, text) is not ABSENT for each in variants):
            return False
        texts = list(filter(_is_free_text, self._variants))
        if not texts:
            return text.lower() in _NO_TEXT or (bool(items) and text not in source.split())
        is_no_value = text.lower() in _NO_TEXT or all(variant.verbatim for variant in texts)
        return is_no_value and "null" in self._kinds and not (self._is_output or text in source)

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
                number = _json_number(self._number(variant, cell), variant.kind)
                return _option(variant, _text(number)) if variant.options and number is not ABSENT else number
            case "array":
                return self._list(variant, text)
            case "object":
                return data if isinstance(data := json_cell(text), dict) else ABSENT
            case "any":
                return json_cell(text)
        if len(self._kinds - {"null"}) > 1 and text.startswith('"'):  # As Parquet tells "7" from 7.
            text = str(json_cell(text))
        return _option(variant, text) if variant.options else self._string(variant, cell, text)

    def _string(self, variant: Variant, cell: Any, text: str) -> Any:
        match (format := variant.format), cell:
            case "decimal", _:
                return ABSENT if (number := self._number(variant, cell)) is None else f"{number:f}"
            case (("date" | "date-time"), date()):
                return iso(cell, format)
            case (("date" | "date-time"), _):
                if _SERIAL_DAY.fullmatch(text):
                    return iso(_DAY_ZERO + timedelta(seconds=round(float(text) * 86400)), format)
                usual = "day" if re.match(r"\d\d?\.", text) else None  # Wherever dates have dots.
                moment = self._moments.read(text, usual) or self._dates.read(text, usual)
                return ABSENT if moment is None else iso(moment, format)
            case "time", str():
                return ABSENT if (clock := self._times.read(text)) is None else clock.isoformat()
        return text

    def _number(self, variant: Variant, cell: Any) -> Decimal | None:
        is_whole, shift = variant.kind == "integer", _percent_shift(variant)
        if isinstance(cell, Formatted):
            return cell.number.scaleb(2) if "%" in cell.text and shift == 0 else cell.number
        if isinstance(cell, str) and cell.endswith("%") and shift is not None:
            percent = self._number(variant, cell.rstrip("%").rstrip())
            return percent and percent.scaleb(shift)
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
        if variant.items is None or variant.prefix or "string" in self._kinds:
            return ABSENT
        if text.startswith("["):  # As Spark writes a list, with no quotes.
            if not re.fullmatch(r"\[[^\[\]{}'\"]*\]", text) or "..." in text:
                return ABSENT
            text = text[1:-1].replace(",", ";")
        items = [item for item in re.split(r"[;\n]", text) if item.strip()]
        if len(items) == 1 and "," in text and ";" not in text:
            if not variant.items.options:
                raise ValueError(f"{text[:80]!r} may be one item or several; end each with a semicolon")
            items = [text] if any(each.value == text for each in variant.items.options) else text.split(",")
        reader = CellReader([variant.items], items, self._locale)
        return [reader.read(item) for item in items if item.strip()]


def _percent_shift(variant: Variant) -> int | None:
    """0 where `21%` is 21, -2 where it is 0.21, and None where the field does not say."""
    if variant.grounded or variant.kind == "integer":
        return 0
    most = variant.bounds.get("maximum", variant.bounds.get("exclusiveMaximum"))
    return None if most is None else 0 if most > 1 else -2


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
    """`Wrong size.` is `wrong_size`, but `A-` is not `A`."""
    text = re.sub(r"(?<=[^\W\d])\.\Z", "", unicodedata.normalize("NFKC", text))
    return re.sub(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])", " ", text).casefold()


def _text(cell: Any) -> str:
    """What a typed cell shows."""
    if isinstance(cell, date):
        return iso(cell, "")
    if isinstance(cell, float) and cell.is_integer():  # As pandas keeps a column that has gaps.
        return str(int(cell))
    if isinstance(cell, str | Decimal | time | Formatted):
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
