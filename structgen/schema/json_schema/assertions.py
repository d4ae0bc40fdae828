"""The keywords for strings and numbers, as shapes."""

from __future__ import annotations

from typing import Any

from structgen import regular
from structgen.errors import SchemaError
from structgen.limits import Limits
from structgen.schema import formats
from structgen.schema.algebra import scalars
from structgen.schema.json_schema.keywords import Draft
from structgen.schema.json_schema.subschema import Subschema, describe
from structgen.schema.shapes import STRING, Bound, Number, Origin, Shape, String, child_pointer, intersection


def string(node: Subschema, limits: Limits) -> Shape:
    schema = node.keywords
    parts: list[Shape] = []
    if "format" in schema and (name := node.text("format")) in formats.ENFORCED + formats.UNENFORCED:
        origin = node.origin("format")
        if (language := formats.language(format_of(schema, node.scope.draft, limits))) is None:
            parts.append(String(losses=(origin.loss(f"no grammar describes the format {name!r}"),)))
        elif (longest := formats.LONGEST.get(name)) is not None:
            parts.append(String(language, 0, longest, name=name, origins=(origin,), cap=origin))
        else:
            parts.append(String(language, name=name, origins=(origin,), format=name))
    elif schema.get("format") == "decimal":
        parts.append(String(format="decimal"))
    if "pattern" in schema:
        parts.append(matching(node.text("pattern"), node.origin("pattern"), limits))
    least, most = node.count("minLength") or 0, node.count("maxLength")
    verbatim = node.origin("x-verbatim") if node.flag("x-verbatim") else None
    if least or most is not None or verbatim:
        parts.append(String(None, least, most, verbatim, origins=node.origins("minLength", "maxLength")))
    return intersection(parts) if parts else STRING


def format_of(schema: dict[str, Any], draft: Draft, limits: Limits) -> str:
    """The definition that `format` stands for. RFC 3339 demands an offset, which authors often do not."""
    name: str = schema["format"]
    if name in ("time", "date-time"):
        pattern = schema.get("pattern")
        if isinstance(pattern, str) and formats.spells_local(name, pattern, limits):
            return formats.PATTERNED[name]
        if name == "time" and draft == Draft.UNNAMED:  # What Pydantic means by it. OpenAPI 3.0 has none.
            return formats.LOCAL_TIME
    return name


def matching(pattern: str, origin: Origin, limits: Limits) -> String:
    """The strings in which an ECMA-262 pattern is found."""
    try:
        return String(regular.pattern(pattern, limits=limits), origins=(origin,))
    except regular.InexactError as error:
        return String(
            regular.superset(pattern, limits=limits), origins=(origin,), losses=(origin.loss(error.message),)
        )
    except regular.PatternError as error:
        where = "" if error.column is None else f" at character {error.column}"
        raise SchemaError(
            f"the pattern {describe(pattern)} is malformed{where}: {error.message}",
            pointer=child_pointer(*origin),
        ) from None


def number(node: Subschema, *, integer: bool) -> Number:
    shape = Number(integer, _bound(node, "minimum", 1), _bound(node, "maximum", -1))
    if "multipleOf" in node.keywords:
        shape.multiple_of = node.number("multipleOf")
        if shape.multiple_of <= 0:
            raise node.wrong("multipleOf", "greater than zero")
    shape.origins = node.origins("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf")
    return shape


def _bound(node: Subschema, keyword: str, direction: int) -> Bound | None:
    exclusive = f"exclusive{keyword.title()}"
    is_openapi = node.scope.draft == Draft.UNNAMED and isinstance(node.keywords.get(exclusive), bool)
    if node.scope.draft == Draft.DRAFT_4 or is_openapi:
        is_exclusive = node.flag(exclusive)
        return Bound(node.number(keyword), is_exclusive) if keyword in node.keywords else None
    bounds = [
        Bound(node.number(key), key == exclusive) if key in node.keywords else None
        for key in (keyword, exclusive)
    ]
    return scalars.tighter(bounds[0], bounds[1], direction)
