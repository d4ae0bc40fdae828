"""The drafts of JSON Schema and their keywords: the one list that reading, validating and the manual use."""

from __future__ import annotations

from enum import IntEnum
from functools import cache, lru_cache
from typing import Any, NamedTuple

from structgen.errors import SchemaError


class Draft(IntEnum):
    DRAFT_4 = 4
    DRAFT_6 = 6
    DRAFT_7 = 7
    DRAFT_2019 = 2019
    DRAFT_2020 = 2020
    UNNAMED = 9999
    """No `$schema`: 2020-12, with OpenAPI's `nullable` and boolean exclusive bounds."""

    @property
    def label(self) -> str:
        return str(self.value) if self <= Draft.DRAFT_7 else "2019-09" if self == 2019 else "2020-12"

    @property
    def uri(self) -> str:
        if self <= Draft.DRAFT_7:
            return f"http://json-schema.org/draft-0{self.value}/schema#"
        return f"https://json-schema.org/draft/{self.label}/schema"


_DRAFTS = {draft.uri.partition("//")[2].rstrip("#"): draft for draft in Draft if draft != Draft.UNNAMED}


def draft_of(schema: Any, default: Draft, pointer: str = "") -> Draft:
    """The draft that `schema` names. A metaschema of the user's own is taken for the latest."""
    uri = schema.get("$schema") if isinstance(schema, dict) else None
    if not isinstance(uri, str):
        return default
    name = uri.partition("//")[2].rstrip("#").replace("hyper-schema", "schema")
    if name.startswith(tuple(f"json-schema.org/draft-0{number}/" for number in range(4))):
        raise SchemaError(
            f"{uri} is older than draft 4; convert the schema to a later draft", pointer=pointer
        )
    return _DRAFTS.get(name, Draft.DRAFT_2020 if default == Draft.UNNAMED else default)


class Keyword(NamedTuple):
    """`kind` is the type of value that it restricts, or "any", "applicator" or "note"."""

    name: str
    kind: str
    grammar: str = "Exact."
    since: Draft = Draft.DRAFT_4
    until: Draft = Draft.UNNAMED


_6, _7, _2019, _2020 = Draft.DRAFT_6, Draft.DRAFT_7, Draft.DRAFT_2019, Draft.DRAFT_2020
_COMBINED = "Exact; listed past `alternatives` or `schema_work`."
_AUTOMATON = "Exact; listed past `automaton_states`."
_EXCLUSIVE = "As `minimum`. A boolean in draft 4; with no `$schema` it may be one, as in OpenAPI 3.0."

KEYWORDS = (
    Keyword("type", "any", "Exact. An integer is written with neither fraction nor exponent."),
    Keyword("enum", "any", "Exact. Each value has one spelling."),
    Keyword("const", "any", "As `enum`.", _6),
    Keyword("nullable", "any", "OpenAPI: `null` is valid too, whatever stands beside it.", Draft.UNNAMED),
    Keyword("x-nullable", "any", "As `nullable`, from Swagger 2.0."),
    Keyword("discriminator", "note", "OpenAPI: [a property names the branch](#openapi)."),
    Keyword("$ref", "applicator", "Exact, with recursion. Up to draft 7 it hides the keywords beside it."),
    Keyword("$recursiveRef", "applicator", since=_2019, until=_2019),
    Keyword("$dynamicRef", "applicator", since=_2020),
    Keyword("allOf", "applicator"),
    Keyword("anyOf", "applicator", _COMBINED),
    Keyword("oneOf", "applicator", "Exactly one branch; listed past `alternatives` or `schema_work`."),
    Keyword("not", "applicator", _COMBINED),
    Keyword("if", "applicator", _COMBINED, _7),
    Keyword("then", "note", "With `if`.", _7),
    Keyword("else", "note", "With `if`.", _7),
    Keyword("dependencies", "applicator", _COMBINED),
    Keyword("dependentRequired", "applicator", _COMBINED, _2019),
    Keyword("dependentSchemas", "applicator", _COMBINED, _2019),
    Keyword("properties", "object", "Exact, in the order that `key_order` says."),
    Keyword("required", "object"),
    Keyword("additionalProperties", "object", "Exact: its keys exclude the declared ones."),
    Keyword("patternProperties", "object", "Exact, where patterns overlap too; listed as `pattern` is."),
    Keyword("propertyNames", "object", since=_6),
    Keyword("minProperties", "object", "Exact; listed where a repeated key could be counted twice."),
    Keyword("maxProperties", "object", _AUTOMATON),
    Keyword("unevaluatedProperties", "any", "Exact; listed if a keyword that it depends on is.", _2019),
    Keyword("items", "array", "Exact. A list of schemas is a tuple up to 2019-09."),
    Keyword("prefixItems", "array", since=_2020),
    Keyword("additionalItems", "array", until=_2019),
    Keyword("minItems", "array", "Exact at any size."),
    Keyword("maxItems", "array", "Exact at any size."),
    Keyword("contains", "array", _AUTOMATON, _6),
    Keyword("minContains", "array", "With `contains`.", _2019),
    Keyword("maxContains", "array", "With `contains`.", _2019),
    Keyword("uniqueItems", "array", "Exact for scalars that form at most `alternatives` sets; else listed."),
    Keyword("unevaluatedItems", "any", "As `unevaluatedProperties`.", _2019),
    Keyword("minLength", "string", "Exact at any size, in code points."),
    Keyword("maxLength", "string", "Exact at any size, in code points."),
    Keyword("pattern", "string", "Exact where it is regular and within `automaton_states`; else listed."),
    Keyword("format", "string", "Asserted in every draft; see [the formats](#formats)."),
    Keyword(
        "x-verbatim", "string", "Listed: generation enforces it. Refused under `propertyNames` or `not`."
    ),
    Keyword(
        "x-grounded",
        "any",
        "As `x-verbatim`, for numbers, and for strings of a date, time or `decimal` format.",
    ),
    Keyword("minimum", "number", "Exact at any size, and after rounding to a double."),
    Keyword("maximum", "number", "As `minimum`."),
    Keyword("exclusiveMinimum", "number", _EXCLUSIVE),
    Keyword("exclusiveMaximum", "number", _EXCLUSIVE),
    Keyword("multipleOf", "number", "Exact in decimal; listed past `automaton_states`."),
)

ANNOTATIONS = (
    *("$anchor", "$comment", "$defs", "$dynamicAnchor", "$id", "$recursiveAnchor", "$schema", "$vocabulary"),
    *("contentEncoding", "contentMediaType", "contentSchema", "default", "definitions", "deprecated"),
    *("description", "example", "examples", "id", "readOnly", "title", "writeOnly"),
)
"""Keywords that restrict no value."""


@cache
def kinds_in(draft: Draft) -> dict[str, str]:
    """The kind of each keyword that means something in `draft`."""
    known = {keyword.name: keyword.kind for keyword in KEYWORDS if keyword.since <= draft <= keyword.until}
    return dict.fromkeys(ANNOTATIONS, "note") | known


def restricts(name: str, draft: Draft) -> bool:
    return kinds_in(draft).get(name, "note") != "note"


def is_nullable(schema: dict[str, Any], draft: Draft) -> bool:
    return schema.get("x-nullable") is True or (draft == Draft.UNNAMED and schema.get("nullable") is True)


@lru_cache(maxsize=4096)
def warning_about(name: str, draft: Draft) -> str | None:
    """Why an unknown keyword looks like a mistake, if it does."""
    if name.startswith("_") or len(name) > 32:
        return None  # A leading underscore is how people switch a keyword off.
    for keyword in KEYWORDS:
        if keyword.name == name:
            remedy = "remove '$schema'" if name == "nullable" else "name a draft that has it in '$schema'"
            return f"{name!r} is not a keyword of draft {draft.label} and has no effect; {remedy}"
    spellings = _misspellings()
    meant = next((spellings[form] for form in _shortenings(name.lower()) if form in spellings), None)
    if meant is None or (
        len(meant) < 6 and name.lower().strip("$: ").removesuffix("s") not in meant.strip("$")
    ):
        return None
    return f"{name!r} is not a keyword and has no effect; did you mean {meant!r}?"


@cache
def _misspellings() -> dict[str, str]:
    """Two words are one slip apart if dropping at most one letter from each makes them equal."""
    names = ["description", *(keyword.name for keyword in KEYWORDS if len(keyword.name) > 3)]
    return {form: name for name in names for form in _shortenings(name.lower())}


def _shortenings(word: str) -> list[str]:
    return [word, *(word[:index] + word[index + 1 :] for index in range(len(word)))]
