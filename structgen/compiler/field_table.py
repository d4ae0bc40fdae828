"""The field table: each place in a target's JSON, with what may stand there and what the author said of it.

    fields = structgen.compile(Order).fields
    fields.columns                                # ("customer", "lines")
    (entry,) = fields.at("/lines/3/unit")
    entry.pointer, entry.options[0].meaning       # "/lines/*/unit", "KILOGRAM"

A `Field` is a place. Its `Variant`s are the kinds of value, and the branches of a union, that may stand
there, and a variant that is an object or an array holds further fields. Each is worked out when it is
first asked for, so a huge or recursive schema costs only as much as is looked at.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from structgen.limits import Limits
from structgen.schema.algebra import objects, scalars
from structgen.schema.algebra.operations import Algebra
from structgen.schema.annotations import BOUNDS, Annotations
from structgen.schema.branches import Branch, Branches, kind_of
from structgen.schema.grounded import GroundedKind, grounded_kind
from structgen.schema.shapes import (
    ANY,
    Alternative,
    Array,
    Constants,
    Number,
    Object,
    Shape,
    String,
    child_pointer,
)

_LONGEST_SEARCH = 10_000


@dataclass(frozen=True, slots=True)
class Option:
    value: Any
    meaning: str = ""
    """The enum member's name, or the option's own title and description. Empty if it has none."""


class FieldTable:
    """Get one as `CompiledGrammar.fields`. It never changes, and threads may share it."""

    def __init__(self, described: Shape, limits: Limits) -> None:
        self.limits = limits
        self.branches = Branches(limits)
        self.root = Field(self, described, "", None, required=True)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The declared keys of the root object in order, from every branch if it is a union."""
        return tuple(dict.fromkeys(key for variant in self.root.variants for key in variant.properties))

    @cached_property
    def has_choices(self) -> bool:
        """Whether there is an enum, a constant, a boolean or a nullable value anywhere."""
        fields = islice(self.walk(), _LONGEST_SEARCH)
        return any(variant.options for field in fields for variant in field.variants)

    def walk(self) -> Iterator[Field]:
        """The fields from the root outwards. Those of a definition come once, where it is first used."""
        pending, seen = [self.root], set()
        for field in pending:
            yield field
            for variant in field.variants:
                if variant.definition not in seen:
                    seen.add(variant.definition)
                    pending += variant.fields

    def at(self, pointer: str) -> tuple[Field, ...]:
        """The fields that the value at a JSON pointer may belong to: one for each branch that has it."""
        fields = [self.root]
        for segment in pointer.split("/")[1:]:
            key = segment.replace("~1", "/").replace("~0", "~")
            inner = [each for field in fields for variant in field.variants for each in variant.under(key)]
            # Branches that lead to one definition would double the list at each level of a recursive union.
            fields = list({(each.definition, each.required): each for each in reversed(inner)}.values())[::-1]
        return tuple(fields)


class Field:
    """A place for a value. Its `pointer` has `*` for any index of a list or any undeclared key."""

    def __init__(
        self, table: FieldTable, shape: Shape, pointer: str, parent: Variant | None, *, required: bool
    ) -> None:
        self.table = table
        self.pointer = pointer
        self.parent = parent
        """The object or array that holds it, which tells the branch of a union that it belongs to."""
        self.required = required
        """Whether every value of `parent` has it."""
        self._shape = shape

    def __repr__(self) -> str:
        return f"<Field {self.pointer!r}: {' or '.join(self.kinds)}>"

    def as_table(self) -> FieldTable:
        """The table whose root is this place."""
        return FieldTable(self._shape, self.table.limits)

    @cached_property
    def _branches(self) -> list[Branch]:
        return list(filter(self.table.branches.contents, self.table.branches.of(self._shape)))

    @cached_property
    def definition(self) -> Hashable:
        """Equal for fields that were read from the same subschemas."""
        return tuple(self._branches)

    @cached_property
    def variants(self) -> tuple[Variant, ...]:
        contents = self.table.branches.contents
        return tuple(Variant(self, each, *content) for each in self._branches for content in contents(each))

    @cached_property
    def annotations(self) -> tuple[Annotations, ...]:
        """Those that hold whichever branch is taken, leaving null aside."""
        variants = [variant for variant in self.variants if variant.kind != "null"] or self.variants
        shared = variants[0].annotations if variants else ()
        return tuple(each for each in shared if all(each in variant.annotations for variant in variants))

    @property
    def description(self) -> str:
        """The place's own, or else that of its one type."""
        return next((each.description for each in self.annotations if each.description), "")

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(variant.kind for variant in self.variants))

    @property
    def nullable(self) -> bool:
        return "null" in self.kinds

    @cached_property
    def options(self) -> tuple[Option, ...]:
        """The values that are listed, with true and false for a boolean. For null, see `nullable`."""
        return tuple(option for each in self.variants if each.kind != "null" for option in each.options)

    @property
    def examples(self) -> tuple[Any, ...]:
        notes = dict.fromkeys(each for variant in self.variants for each in variant.annotations)
        return tuple({repr(example): example for each in notes for example in each.examples}.values())

    @property
    def format(self) -> str:
        """That of the first variant with one."""
        return next((variant.format for variant in self.variants if variant.format), "")

    @property
    def bounds(self) -> Mapping[str, Any]:
        """Those of the first variant with any."""
        return next((variant.bounds for variant in self.variants if variant.bounds), {})

    @property
    def verbatim(self) -> bool:
        return any(variant.verbatim for variant in self.variants)

    @property
    def grounded(self) -> GroundedKind | None:
        """What the source has to spell for the first variant that is grounded."""
        return next((variant.grounded for variant in self.variants if variant.grounded), None)


class Variant:
    """One kind of value at a field, in one branch of its union. `kind` is a JSON type's name, or "any"."""

    def __init__(self, field: Field, branch: Branch, kind: str, values: Alternative | None) -> None:
        self.field = field
        self.kind = kind
        self.annotations = branch.annotations
        self.definition: Hashable = frozenset(branch.parts), kind
        """Equal wherever the same definition is used, and so at each level of a recursive one."""
        self._values = values

    def __repr__(self) -> str:
        return f"<Variant {self.title or self.kind} at {self.field.pointer!r}>"

    @property
    def title(self) -> str:
        return next((each.title for each in self.annotations if each.title), "")

    @property
    def own_title(self) -> str:
        """That of this branch, if the field has others."""
        return next((each.title for each in self._own if each.title), "")

    @property
    def description(self) -> str:
        """What is said of this branch, and not of the field as a whole."""
        return " ".join(filter(None, dict.fromkeys(each.description for each in self._own)))

    @property
    def _own(self) -> list[Annotations]:
        return [each for each in self.annotations if each not in self.field.annotations]

    @property
    def format(self) -> str:
        formats = (each.format for each in self.annotations if each.format)
        return next(formats, "") if self.kind == "string" else ""

    @cached_property
    def bounds(self) -> Mapping[str, Any]:
        """By JSON Schema's keywords, such as `{"minimum": 0}`. Of two minima or maxima, the tighter."""
        bounds = {}
        for keyword in BOUNDS.get(self.kind, ()):
            if given := [each.bounds[keyword] for each in self.annotations if keyword in each.bounds]:
                bounds[keyword] = min(given) if "max" in keyword.lower() else max(given)
        return bounds

    @property
    def verbatim(self) -> bool:
        return isinstance(self._values, String) and self._values.verbatim is not None

    @property
    def grounded(self) -> GroundedKind | None:
        return grounded_kind(self._values)

    @cached_property
    def options(self) -> tuple[Option, ...]:
        """Its values, if they are listed."""
        shape = self._values
        if isinstance(shape, Constants):
            values = list(shape.values)
        else:
            listed = next((each.listed for each in self.annotations if each.listed), ())
            if isinstance(shape, Number | String):
                values = [value for value in listed if scalars.contains(shape, value)]
            else:
                values = [value for value in listed if kind_of(value) == self.kind]
        own = ""
        if len(values) == 1:  # A union of constants, as a schema gives each option a description.
            own = ": ".join(filter(None, [self.own_title, self.description]))
        return tuple(Option(value, self._meaning(value) or own) for value in values)

    def _meaning(self, value: Any) -> str:
        key = () if isinstance(value, dict | list) else scalars.tag(value)
        return next((each.meanings[key] for each in self.annotations if key in each.meanings), "")

    @cached_property
    def repeats(self) -> Variant | None:
        """The nearest object or array around it with the same definition, if it is a recursion."""
        outer = self.field.parent
        while outer is not None and outer.definition != self.definition:
            outer = outer.field.parent
        return outer

    @cached_property
    def properties(self) -> Mapping[str, Field]:
        """An object's declared and required keys, in the order of writing."""
        if not isinstance(shape := self._values, Object):
            return {}
        algebra = Algebra(self.field.table.limits)
        fields = {
            key: self._child(objects.value_of(algebra, shape, key), key, required=key in shape.required)
            for key in (*(shape.properties if shape.declared is None else shape.declared), *shape.required)
        }
        return {key: field for key, field in fields.items() if field.variants}

    @cached_property
    def prefix(self) -> tuple[Field, ...]:
        """A tuple's items."""
        if not isinstance(shape := self._values, Array):
            return ()
        items = enumerate(shape.prefix[: shape.max_items])
        return tuple(self._child(item, index, required=index < shape.min_items) for index, item in items)

    @cached_property
    def items(self) -> Field | None:
        """An array's items after the `prefix`, if it may have any."""
        if not isinstance(shape := self._values, Array) or shape.max_items == len(self.prefix):
            return None
        field = self._child(shape.items, "*", required=False)
        return field if field.variants else None

    @cached_property
    def others(self) -> Mapping[Field, Shape]:
        """The values of a map, or of an object's undeclared keys, each with the keys that it is for."""
        rules = self._values.others if isinstance(self._values, Object) else ()
        fields = {self._child(rule.value, "*", required=False): rule.keys for rule in rules if rule.declares}
        return {field: keys for field, keys in fields.items() if field.variants}

    @property
    def fields(self) -> tuple[Field, ...]:
        """All that it holds."""
        return *self.properties.values(), *self.prefix, *filter(None, [self.items]), *self.others

    def under(self, key: str) -> list[Field]:
        """The fields that a key or an index may mean."""
        if self.kind == "array" and key.isdecimal():
            return list(self.prefix[int(key) : int(key) + 1] or filter(None, [self.items]))
        if key in self.properties:
            return [self.properties[key]]
        algebra = Algebra(self.field.table.limits)
        return [field for field, keys in self.others.items() if keys is ANY or algebra.among([key], keys)]

    def _child(self, shape: Shape, key: str | int, *, required: bool) -> Field:
        return Field(self.field.table, shape, child_pointer(self.field.pointer, key), self, required=required)
