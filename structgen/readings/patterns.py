"""A locale's own patterns for dates and times as regular expressions, which read what usual forms miss."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from itertools import dropwhile
from typing import TYPE_CHECKING

from structgen.readings.folding import fold

if TYPE_CHECKING:
    from babel.dates import DateTimePattern

SPACED = r"[a-z\u00df-\u02af\u0370-\u06ff\u10d0-\u13ff]"
"""A letter of a script with spaces, beside which a name would be a part of another word."""
IN_WORD = re.compile(rf"(?<={SPACED}){SPACED}")


def fields(pattern: DateTimePattern) -> list[tuple[str, str]]:
    """Each field of a CLDR pattern, such as `MMM`, with the folded text that follows it."""
    return [(field, fold(text)) for field, text in re.findall(r"%\((\w+)\)s([^%]*)", str(pattern.format))]


def expression(pattern: DateTimePattern, groups: Mapping[str, str]) -> re.Pattern[str]:
    """From the first to the last field whose name, or else letter, has an expression in `groups`."""
    parts = [(groups.get(field) or groups.get(field[0]), text) for field, text in fields(pattern)]
    for _ in range(2):  # Each end in turn.
        parts = list(dropwhile(lambda part: part[0] is None, reversed(parts)))
    pieces = [each for group, text in parts for each in (group or r"\D{1,24}?", _literal(text))]
    return re.compile(rf"(?<!\d)(?<!\d[-/:.,]){''.join(pieces[:-1])}(?![/:.,]?\d)")


def any_of(names: Iterable[str]) -> str:
    """A pattern for whole names, longest first, in which `p.m.` is also `pm` and `p. m.`."""
    patterns = set()
    for name in filter(None, (name.strip() for name in names if name.strip(". "))):
        pattern = r"\.?\s?".join(map(re.escape, re.split(r"[.\s]+", name.strip(". "))))
        if re.fullmatch(SPACED, last := name.rstrip(".")[-1]):  # `SPACED` itself is slow to compile.
            pattern += "(?![a-z])" if last.isascii() else r"(?![^\W\d])"
        patterns.add((-len(name), pattern + r"\.?" * name.endswith(".")))
    return f"(?:{'|'.join(pattern for _, pattern in sorted(patterns)) or '(?!)'})"


def _literal(text: str) -> str:
    return r"\s".join(map(re.escape, re.split(r"\s", text)))
