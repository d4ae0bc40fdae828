"""Which keys and items a schema speaks of, for the final check of `unevaluatedProperties` and its like."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from referencing.jsonschema import DRAFT202012, lookup_recursive_ref


def is_declared(search: Any, schema: dict[str, Any], key: str) -> bool:
    return key in schema.get("properties", ()) or any(
        search(pattern, key) for pattern in schema.get("patternProperties", ())
    )


def evaluated_keys(search: Any, validator: Any, instance: dict[str, Any], schema: dict[str, Any]) -> set[str]:
    """The keys that `schema`, or a subschema of it that `instance` satisfies, speaks of."""
    if "additionalProperties" in schema:
        return set(instance)
    keys = {key for key in instance if is_declared(search, schema, key)}
    for inner in _applied(validator, instance, schema):
        if isinstance(inner.schema, dict) and inner.is_valid(instance):
            if "unevaluatedProperties" in inner.schema:
                return set(instance)
            keys |= evaluated_keys(search, inner, instance, inner.schema)
    return keys


def evaluated_indices(validator: Any, instance: list[Any], schema: dict[str, Any]) -> set[int]:
    """The items that `schema`, or a subschema of it that `instance` satisfies, speaks of."""
    is_2020 = "prefixItems" in validator.VALIDATORS
    is_tuple = isinstance(schema.get("items"), list)
    if ("additionalItems" if is_tuple else "items") in schema:
        return set(range(len(instance)))
    indices = set(range(len(schema.get("prefixItems" if is_2020 else "items", ()))))
    if is_2020 and "contains" in schema:
        test = schema["contains"]
        indices |= {at for at, item in enumerate(instance) if not any(validator.descend(item, test))}
    for inner in _applied(validator, instance, schema):
        if isinstance(inner.schema, dict) and inner.is_valid(instance):
            if "unevaluatedItems" in inner.schema:
                return set(range(len(instance)))
            indices |= evaluated_indices(inner, instance, inner.schema)
    return indices


def _applied(validator: Any, instance: Any, schema: dict[str, Any]) -> Iterator[Any]:
    """A validator for each subschema that applies to `instance` itself."""
    resolver = validator._resolver

    def entered(inner: Any) -> Any:
        return validator.evolve(
            schema=inner, _resolver=resolver.in_subresource(DRAFT202012.create_resource(inner))
        )

    for keyword in ("$ref", "$dynamicRef", "$recursiveRef"):
        if keyword in schema and keyword in validator.VALIDATORS:
            found = (
                lookup_recursive_ref(resolver)
                if keyword == "$recursiveRef"
                else resolver.lookup(schema[keyword])
            )
            yield validator.evolve(schema=found.contents, _resolver=found.resolver)
    for keyword in ("allOf", "anyOf", "oneOf"):
        yield from map(entered, schema.get(keyword, ()))
    for keyword in ("dependentSchemas", "dependencies"):
        yield from (
            entered(inner)
            for key, inner in schema.get(keyword, {}).items()
            if isinstance(instance, dict) and key in instance and isinstance(inner, dict)
        )
    if "if" in schema:
        yield (test := entered(schema["if"]))
        yield entered(schema.get("then" if test.is_valid(instance) else "else", True))
