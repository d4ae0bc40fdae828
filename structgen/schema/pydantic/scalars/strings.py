"""Strings, bytes and UUIDs."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from structgen import regular
from structgen.errors import SchemaError
from structgen.schema import formats
from structgen.schema.markers import VERBATIM
from structgen.schema.pydantic.place import Node, Place
from structgen.schema.shapes import STRING, Shape, String, child_pointer

_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE, "a": re.ASCII}


@lru_cache(256)
def language_of(source: str) -> regular.Language:
    """The language of an unambiguous pattern that may use the parts of the formats."""
    return regular.composed(source, formats.PARTS)


def spelt(name: str | None, source: str) -> String:
    return String(language_of(source), name=name)


def read_str(node: Node, place: Place) -> Shape:
    shortest = place.setting(node, "min_length", "str_") or 0
    longest = place.setting(node, "max_length", "str_")
    pattern, limits = node.get("pattern"), place.limits
    if not (shortest or pattern or place.verbatim or node.get("ascii_only")) and longest is None:
        return STRING
    language = language_of(r"[\x00-\x7f]*") if node.get("ascii_only") else regular.ANY
    if place.setting(node, "strip_whitespace", "str_") and (shortest or pattern):
        # The checks come after stripping, so they hold for the texts that stripping leaves alone.
        stripped = regular.pattern(r"(\S(?s:.*\S)?)?", dialect="rust", search=False)
        language = language.intersect(stripped, limits)
    checks = {"pattern": pattern, "min_length": shortest, "max_length": longest}
    losses = []
    if pattern:
        source, reading = _source_of(node, place)
        try:
            language = language.intersect(regular.pattern(source, **reading), limits)
        except regular.PosixClassError as error:
            raise SchemaError(error.message, pointer=child_pointer(*place.origin("pattern"))) from None
        except (regular.InexactError, regular.PatternError) as error:
            losses.append(place.origin("pattern").loss(error.message))
            language = regular.superset(source, **reading) if language is regular.ANY else language
    return String(
        None if language is regular.ANY else language,
        shortest,
        longest,
        verbatim=place.origin(VERBATIM) if place.verbatim else None,
        origins=place.origins({name: value for name, value in checks.items() if value}),
        losses=tuple(losses),
    )


def _source_of(node: Node, place: Place) -> tuple[str, dict[str, Any]]:
    """A pattern's text, and how to read it. One that is compiled already runs on Python's engine."""
    pattern = node["pattern"]
    if isinstance(pattern, re.Pattern):
        flags = "".join(letter for letter, flag in _FLAGS.items() if pattern.flags & flag)
        return pattern.pattern, {"dialect": "python", "flags": flags, "limits": place.limits}
    is_python = place.setting(node, "regex_engine") == "python-re"
    return pattern, {"dialect": "python" if is_python else "rust", "limits": place.limits}


def read_bytes(node: Node, place: Place) -> Shape:
    shortest, longest = node.get("min_length") or 0, node.get("max_length")
    match place.config.get("val_json_bytes"):
        case "hex":
            return spelt("hex", f"([0-9A-Fa-f]{{2}}) {{{shortest},{'' if longest is None else longest}}}")
        case "base64":
            return base64(r"A-Za-z0-9_\-", shortest, longest)
    if shortest <= 1 and longest is None:
        return String(min_length=shortest)
    try:
        return String(regular.utf8_lengths(shortest, longest, place.limits))
    except regular.TooLargeError as error:
        shape = String(min_length=shortest, max_length=longest)
        return shape if longest is None else place.loose(shape, "max_length", error.message)


def base64(letters: str, shortest: int = 0, longest: int | None = None) -> String:
    """Padded Base64 of so many bytes, whose spare bits are zero."""
    endings = ["", f"[{letters}] [AQgw] ==", f"[{letters}]{{2}} [AEIMQUYcgkosw048] ="]
    if not shortest and longest is None:
        return spelt("base64", f"([{letters}]{{4}})* ({endings[1]} | {endings[2]})?")
    options = []
    for extra, ending in enumerate(endings):
        least = max(0, -((extra - shortest) // 3))
        most = None if longest is None else (longest - extra) // 3
        if most is None or least <= most:
            options.append(f"([{letters}]{{4}}) {{{least},{'' if most is None else most}}} {ending}")
    return spelt(None, "|".join(options) or "[]")


def read_uuid(node: Node, place: Place) -> Shape:
    if not (version := node.get("version")):
        return String(formats.language("uuid"), name="uuid")
    digit = "[0-9A-Fa-f]"
    source = f"{digit}{{8}} - {digit}{{4}} - {version} {digit}{{3}} - [89ABab] {digit}{{3}} - {digit}{{12}}"
    return spelt(f"uuid{version}", source)
