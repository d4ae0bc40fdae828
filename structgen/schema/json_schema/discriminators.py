"""OpenAPI's `discriminator`: one property of an object names the branch of a union that it belongs to.

    {"oneOf": [{"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}], "discriminator": {"propertyName": "kind"}}

Here a `Cat` must have `"kind": "Cat"`. Each branch gets such a rule, in the shapes and in the final check.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import Any, NamedTuple
from urllib.parse import unquote

from structgen.limits import Limits
from structgen.schema.algebra import objects
from structgen.schema.algebra.operations import Algebra
from structgen.schema.json_schema.subschema import Subschema
from structgen.schema.shapes import (
    ANY,
    KINDS,
    Constants,
    Object,
    Ref,
    Shape,
    intersection,
    union,
)


class _TaggedBranch(NamedTuple):
    schema: Any
    shape: Shape
    names: tuple[str, ...]
    """The tags that `mapping` gives it, or else the name of its definition."""
    rule: Ref


class Discriminators:
    """The discriminated unions of one schema. Their rules are settled when references have targets."""

    def __init__(self) -> None:
        self.checked: dict[int, list[Any]] = {}
        """By the `id` of each list of branches, the list that the final check uses instead."""
        self._unions: list[tuple[str, list[Any], list[_TaggedBranch]]] = []

    def tagged(self, node: Subschema, keyword: str, shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
        """The branches under `keyword`, each with its rule."""
        key, mapping = _read(node)
        schemas = node.keywords[keyword]
        branches = [
            _TaggedBranch(schema, shape, _names(schema, mapping), Ref("tag", ANY))
            for schema, shape in zip(schemas, shapes, strict=True)
        ]
        self._unions.append((key, schemas, branches))
        return tuple(intersection([branch.shape, branch.rule]) for branch in branches)

    def settle(self, limits: Limits) -> None:
        algebra = Algebra(limits)
        rules = []
        for key, schemas, branches in self._unions:
            own = [_own_tags(algebra, branch.shape, key) for branch in branches]
            uses = Counter(tag for tags in own for tag in tags or ())
            self.checked[id(schemas)] = checked = []
            for branch, tags in zip(branches, own, strict=True):
                names = branch.names
                if tags is not None:  # The branch's own values stand, unless another branch has them too.
                    is_shared = any(uses[tag] > 1 for tag in tags)
                    names = tuple(name for name in names if name in tags and is_shared)
                values = {key: Constants(names)} if names else {}
                rules.append((branch.rule, union([Object(values, (key,)), *KINDS[1:]])))
                properties = {key: {"enum": list(names)}} if names else {}
                checked.append({"allOf": [branch.schema], "properties": properties, "required": [key]})
        for rule, shape in rules:
            rule.target = shape


def _read(node: Subschema) -> tuple[str, dict[str, str]]:
    given = node.keywords["discriminator"]
    given = {"propertyName": given} if isinstance(given, str) else given  # As Swagger 2.0 writes it.
    if not isinstance(given, dict) or not isinstance(given.get("propertyName"), str):
        raise node.wrong("discriminator", "an object with a 'propertyName'")
    mapping = given.get("mapping")
    pairs = mapping.items() if isinstance(mapping, dict) else ()
    # Pydantic maps a tag to a whole schema where the branch is a union itself.
    return given["propertyName"], {str(tag): target for tag, target in pairs if isinstance(target, str)}


def _names(schema: Any, mapping: dict[str, str]) -> tuple[str, ...]:
    reference = schema.get("$ref") if isinstance(schema, dict) else None
    if not isinstance(reference, str):
        return ()
    name = unquote(reference.rpartition("/")[2])
    if "#" not in reference:
        name = name.rpartition(".")[0] or name
    return tuple(tag for tag, target in mapping.items() if target in (reference, name)) or (name,)


def _own_tags(algebra: Algebra, shape: Shape, key: str) -> set[Hashable] | None:
    """The values that a branch lists for the property, if it lists them."""
    options = [option for option in algebra.alternatives(shape) if isinstance(option, Object)]
    sets = [algebra.tags(objects.value_of(algebra, option, key)) for option in options]
    return None if None in sets else {tag for tags in sets for tag in tags or ()}
