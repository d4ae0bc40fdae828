"""The types that Pydantic validates with Python functions of its own, which only their names tell apart."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from structgen.errors import SchemaError
from structgen.schema.pydantic.place import Node, Place, choices_of
from structgen.schema.pydantic.scalars.strings import base64, spelt
from structgen.schema.shapes import (
    NUMBER,
    STRING,
    Bound,
    Number,
    Shape,
    String,
    enumeration,
    intersection,
    union,
)

_PREFIX_4 = "(/ ([0-9] | [12] [0-9] | 3 [0-2]))?"
_PREFIX_6 = "(/ ([1-9]? [0-9] | 1 [01] [0-9] | 12 [0-8]))?"
_ADDRESSES = {
    "ipv4address": "(?&ipv4)",
    "ipv6address": "(?&ipv6)",
    "ipvanyaddress": "(?&ipv4) | (?&ipv6)",
    **{f"ipv4{kind}": f"(?&ipv4) {_PREFIX_4}" for kind in ("interface", "network")},
    **{f"ipv6{kind}": f"(?&ipv6) {_PREFIX_6}" for kind in ("interface", "network")},
    **{f"ipvany{kind}": f"(?&ipv4) {_PREFIX_4} | (?&ipv6) {_PREFIX_6}" for kind in ("interface", "network")},
}
_MAILBOX = r"(?&atom) (\. (?&atom))* @ ((?&subdomain) \.)+ [A-Za-z]{2,}"
_CHECKING_MODULES = ("pydantic.types", "pydantic.networks", "pydantic.color", "pydantic_extra_types")
_ONLY_CONVERTING = ("Secret", "_Secret", "_BaseUrl", "_BaseMultiHostUrl")


def function_of(node: Node) -> Callable[..., Any]:
    function: Callable[..., Any] = node["function"]["function"]
    return function


def constraints_of(function: Callable[..., Any]) -> Node:
    """What `function` checks, if it is how Pydantic applies a constraint that follows a validator."""
    if isinstance(function, partial) and _module(function.func) == "pydantic._internal._validators":
        return function.keywords
    return {}


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__qualname__", type(function).__name__)


def _module(function: Callable[..., Any]) -> str:
    return getattr(function, "__module__", None) or ""


def checks_more(function: Callable[..., Any]) -> bool:
    """Whether `function` is the check of one of Pydantic's own types, such as `FilePath`."""
    return _module(function).startswith(_CHECKING_MODULES) and not name_of(function).startswith(
        _ONLY_CONVERTING
    )


def known_type(function: Callable[..., Any], place: Place) -> Shape | None:
    """The shape of the type that `function` validates, if it is known."""
    if not _module(function).startswith(("pydantic.", "ipaddress")):
        return None
    name = name_of(function).partition(".")[0].replace("_", "").lower().removesuffix("validator")
    if name in _ADDRESSES:
        shape = spelt(name, _ADDRESSES[name])
        return (
            place.loose(shape, "type", "a network's host bits must be zero") if "network" in name else shape
        )
    match name:
        case "emailstr" | "nameemail":
            source = _MAILBOX if name == "emailstr" else rf"{_MAILBOX} | ([A-Za-z0-9]+ [ ])+ < {_MAILBOX} >"
            return place.loose(spelt(name, source), "type", "email-validator also checks lengths and domains")
        case "bytesize":
            sizes = spelt("size", r"(0 | [1-9] [0-9]{0,15}) (\. [0-9]+)? [ ]? ([kKmMgGtTpP] i? [bB] | [bB])?")
            return union([Number(True, Bound(0)), sizes])
        case "encodedbytes" | "encodedstr":
            return _encoded(function, place, is_text=name == "encodedstr")
        case "validatestrisvalidianatz":
            from zoneinfo import available_timezones

            return enumeration(sorted(available_timezones()))
        case "patterneither" | "patternstr" | "patternbytes":
            return place.loose(STRING, "type", "the syntax of regular expressions is not regular")
        case "importstring":
            raise SchemaError(
                "validating an ImportString would import whatever module the model names; use str or Literal",
                pointer=place.pointer,
            )
    return None


def with_text_lengths(shape: Shape, node: Node, place: Place) -> Shape:
    """A known type that starts as a `str` is also held to that string's lengths, which a model may set."""
    inner = node["schema"] if node["type"] == "function-after" else {}
    choices = choices_of(inner) if inner.get("type") == "union" else [inner]
    text = next((each for each in choices if each.get("type") == "str"), None)
    if text is None:
        return shape
    lengths = {name: place.setting(text, name, "str_") for name in ("min_length", "max_length")}
    if not (lengths := {name: value for name, value in lengths.items() if value is not None}):
        return shape
    fitting = String(
        None, lengths.get("min_length", 0), lengths.get("max_length"), origins=place.origins(lengths)
    )
    return intersection([shape, union([fitting, NUMBER])])


def _encoded(function: Any, place: Place, *, is_text: bool) -> Shape | None:
    letters = {"Base64Encoder": "A-Za-z0-9+/", "Base64UrlEncoder": r"A-Za-z0-9_\-"}
    if (encoder := function.__self__.encoder.__name__) not in letters:
        return None
    shape = base64(letters[encoder])
    return place.loose(shape, "type", "the decoded bytes have to be UTF-8") if is_text else shape
