"""The final check of a value, by `jsonschema`, with the keywords replaced that it reads differently.

Patterns are ECMA-262 and cannot hang, formats are asserted, `multipleOf` is decimal, and an error
points at the key or item that has to change.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import cache, partial
from itertools import islice
from typing import Any

import attrs
import jsonschema
from jsonschema.exceptions import UnknownType, ValidationError, best_match
from referencing.exceptions import Unresolvable

from structgen import regular
from structgen.errors import Problem, SchemaError
from structgen.limits import Limits
from structgen.schema import formats
from structgen.schema.algebra import scalars
from structgen.schema.json_schema.assertions import format_of
from structgen.schema.json_schema.evaluated import evaluated_indices, evaluated_keys, is_declared
from structgen.schema.json_schema.keywords import Draft, draft_of, is_nullable, kinds_in
from structgen.schema.json_schema.references import Documents
from structgen.schema.shapes import child_pointer, rational

Errors = Iterator[ValidationError]

_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, UnknownType, Unresolvable)
_MOST_PROBLEMS = 20
_LONGEST_MESSAGE = 300
_STOCK: dict[Draft, Any] = {
    Draft.DRAFT_4: jsonschema.Draft4Validator,
    Draft.DRAFT_6: jsonschema.Draft6Validator,
    Draft.DRAFT_7: jsonschema.Draft7Validator,
    Draft.DRAFT_2019: jsonschema.Draft201909Validator,
}
_VERDICTS: ContextVar[dict[tuple[int, int], tuple[str, tuple[Any, ...]] | None] | None] = ContextVar(
    "verdicts"
)
"""The first error, or none, of each `$ref` on each value in this check."""
_TAGGED_UNIONS: ContextVar[dict[int, list[Any]]] = ContextVar("tagged_unions")
"""`Discriminators.checked` of the schema in this check."""


def checker(
    documents: Documents, tagged_unions: dict[int, list[Any]], limits: Limits
) -> Callable[[Any], list[Problem]]:
    """A function that lists what is wrong with some data."""
    schema, _, scope, _ = documents.root
    validator = _validator_class(scope.draft, limits)(schema, _resolver=documents.resolver(scope))

    def find_problems(data: Any) -> list[Problem]:
        _TAGGED_UNIONS.set(tagged_unions)
        _VERDICTS.set(None if documents.is_dynamic else {})
        try:
            return [_problem(error) for error in islice(validator.iter_errors(data), _MOST_PROBLEMS)]
        except regular.InexactError as error:
            return [Problem("", f"a pattern could not be checked: {error.message}")]
        except _MALFORMED as error:
            # Only a part that no valid value reaches can be malformed, as the reader has seen the rest.
            raise SchemaError(f"a part of the schema is malformed ({error}); correct it") from None

    return find_problems


def _problem(error: ValidationError) -> Problem:
    error = best_match([error])
    pointer = ""
    for key in error.absolute_path:
        pointer = child_pointer(pointer, key)
    message = error.message
    if len(message) > _LONGEST_MESSAGE:
        message = f"{message[: _LONGEST_MESSAGE // 2]}…{message[-_LONGEST_MESSAGE // 2 :]}"
    return Problem(pointer, message)


@cache
def _validator_class(draft: Draft, limits: Limits) -> Any:
    stock = _STOCK.get(draft, jsonschema.Draft202012Validator)
    search = partial(regular.search, limits=limits)
    keywords = stock.VALIDATORS | {
        "$ref": partial(_reference, stock.VALIDATORS["$ref"]),
        "additionalProperties": partial(_additional_properties, search),
        "dependencies": _STOCK[min(draft, Draft.DRAFT_7)].VALIDATORS["dependencies"],
        "anyOf": partial(_union, stock.VALIDATORS["anyOf"]),
        "oneOf": partial(_union, stock.VALIDATORS["oneOf"]),
        "format": partial(_format, draft, limits),
        "multipleOf": _multiple_of,
        "pattern": partial(_pattern, search),
        "patternProperties": partial(_pattern_properties, search),
        "uniqueItems": _unique_items,
    }
    if draft >= Draft.DRAFT_6:
        keywords["propertyNames"] = _property_names
    if draft >= Draft.DRAFT_2019:
        keywords["unevaluatedProperties"] = partial(_unevaluated_properties, search)
        keywords["unevaluatedItems"] = _unevaluated_items
    if draft == Draft.UNNAMED:
        for name in ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"):
            keywords[name] = partial(_bound, name)
    if draft <= Draft.DRAFT_2019:
        keywords["items"] = jsonschema.Draft7Validator.VALIDATORS["items"]  # Draft 4's fails on a boolean.
        keywords["additionalItems"] = partial(_additional_items, stock.VALIDATORS["additionalItems"])
    keywords = {name: partial(_where_read, draft, name, check) for name, check in keywords.items()}
    extended = jsonschema.validators.extend(stock, keywords)  # type: ignore[no-untyped-call]

    def evolve(self: Any, **changes: Any) -> Any:
        # The stock method answers a `$schema` with the stock class, which would undo all of the above.
        chosen = _validator_class(draft_of(changes.get("schema"), draft), limits)
        return chosen(
            **{field.alias: getattr(self, field.name) for field in attrs.fields(extended) if field.init}
            | changes
        )

    extended.evolve = evolve
    return extended


def _where_read(
    draft: Draft, name: str, check: Any, validator: Any, value: Any, instance: Any, schema: Any
) -> Any:
    """Like the reader, passes over the keywords of a type that `type` rules out, which may be malformed."""
    if instance is None and is_nullable(schema, draft):
        return ()
    kind = kinds_in(draft).get(name)
    if kind in ("object", "array", "string") and kind not in schema.get("type", kind):
        return ()
    if kind == "number" and not any(each in schema.get("type", kind) for each in ("number", "integer")):
        return ()
    return check(validator, value, instance, schema)


def _union(check: Any, validator: Any, branches: list[Any], instance: Any, schema: Any) -> Any:
    return check(validator, _TAGGED_UNIONS.get().get(id(branches), branches), instance, schema)


def _additional_items(check: Any, validator: Any, value: Any, instance: Any, schema: Any) -> Any:
    """It counts only beside a tuple. The stock check takes a boolean `items` for one, and fails."""
    return check(validator, value, instance, schema) if isinstance(schema.get("items"), list) else ()


def _bound(name: str, validator: Any, value: Any, instance: Any, schema: Any) -> Any:
    """OpenAPI 3.0 marks a bound as exclusive with a boolean beside it, as draft 4 does."""
    is_marked = isinstance(schema.get(f"exclusive{name.removeprefix('exclusive').title()}"), bool)
    stock: Any = jsonschema.Draft4Validator if is_marked else jsonschema.Draft202012Validator
    return stock.VALIDATORS[name](validator, value, instance, schema) if name in stock.VALIDATORS else ()


def _reference(
    check: Any, validator: Any, reference: str, instance: Any, schema: Any
) -> list[ValidationError]:
    """Definitions that each use the next one twice would otherwise take exponential time."""
    verdicts, key = _VERDICTS.get(), (id(schema), id(instance))
    if verdicts is not None and key in verdicts:
        verdict = verdicts[key]
        return [] if verdict is None else [ValidationError(verdict[0], path=verdict[1])]
    errors = list(islice(check(validator, reference, instance, schema), _MOST_PROBLEMS))
    if verdicts is not None:
        verdicts[key] = (errors[0].message, tuple(errors[0].path)) if errors else None
    return errors


def _format(draft: Draft, limits: Limits, validator: Any, name: str, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, str) and not formats.conforms(format_of(schema, draft, limits), instance):
        yield ValidationError(f"{instance!r} is not a valid {name}")


def _multiple_of(validator: Any, step: Any, instance: Any, schema: Any) -> Errors:
    if validator.is_type(instance, "number") and rational(instance) % rational(step):
        yield ValidationError(f"{instance!r} is not a multiple of {step}")


def _pattern(search: Any, validator: Any, pattern: str, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, str) and not search(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _unique_items(validator: Any, is_unique: bool, instance: Any, schema: Any) -> Errors:
    if is_unique and isinstance(instance, list):
        first: dict[Any, int] = {}
        for index, item in enumerate(instance):
            if first.setdefault(_frozen(item), index) != index:
                yield ValidationError(f"{item!r} is repeated, but the items must be unique", path=[index])


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    return (list, *map(_frozen, value)) if isinstance(value, list) else scalars.tag(value)


def _property_names(validator: Any, names: Any, instance: Any, schema: Any) -> Errors:
    for key in instance if isinstance(instance, dict) else ():
        yield from validator.descend(key, names, path=key)


def _pattern_properties(search: Any, validator: Any, patterns: Any, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, dict):
        for pattern, value in patterns.items():
            yield from _members(validator, instance, [key for key in instance if search(pattern, key)], value)


def _additional_properties(search: Any, validator: Any, value: Any, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, dict):
        keys = [key for key in instance if not is_declared(search, schema, key)]
        yield from _members(validator, instance, keys, value)


def _unevaluated_properties(search: Any, validator: Any, value: Any, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, dict):
        evaluated = evaluated_keys(search, validator, instance, schema)
        yield from _members(validator, instance, [key for key in instance if key not in evaluated], value)


def _unevaluated_items(validator: Any, value: Any, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, list):
        evaluated = evaluated_indices(validator, instance, schema)
        for index, item in enumerate(instance):
            if index not in evaluated and value is False:
                yield ValidationError(f"there may be no item at index {index}", path=[index])
            elif index not in evaluated:
                yield from validator.descend(item, value, path=index)


def _members(validator: Any, instance: dict[str, Any], keys: Iterable[str], schema: Any) -> Errors:
    for key in keys:
        if schema is False:
            yield ValidationError(f"the key {key!r} is not allowed", path=[key])
        else:
            yield from validator.descend(instance[key], schema, path=key)
