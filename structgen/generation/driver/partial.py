"""What one chunk of a document can say of a target: any field may be null, and any list empty."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import Any

from structgen.compiler import CompiledGrammar, compile
from structgen.errors import ValidationError
from structgen.generation.grounding.mentions import item_pointers
from structgen.limits import Limits
from structgen.schema import shapes
from structgen.schema.algebra.operations import Algebra
from structgen.schema.shapes import NULL, Array, Constants, Object, Ref, Shape, Union, child_pointer
from structgen.schema.target import Target, invalid
from structgen.schema.toolset import ToolsTarget


@lru_cache(maxsize=64)
def partial_grammar(whole: CompiledGrammar, demanded: frozenset[str] = frozenset()) -> CompiledGrammar:
    """The fields at the `demanded` pointers stay as they are in the whole target, and so do tools."""
    if isinstance(whole.target, ToolsTarget):
        return whole
    return compile(
        _PartialTarget(whole.target, demanded),
        whitespace=whole.whitespace,
        key_order=whole.key_order,
        additional_properties=whole.additional_properties,
    )


class _PartialTarget(Target):
    """Its value is JSON data."""

    def __init__(self, whole: Target, demanded: frozenset[str]) -> None:
        super().__init__(_Loosener(whole.limits).root(whole.shape, demanded), whole.limits)
        self._whole, self._demanded = whole, demanded

    @property
    def json_schema(self) -> dict[str, Any] | bool:
        return self._whole.json_schema

    def described_shape(self) -> Shape:
        return _Loosener(self.limits).root(self._whole.described_shape(), self._demanded)

    def dump(self, value: Any) -> Any:
        return value

    def convert(self, text: str, data: Any, context: Any) -> Any:
        """What is complete has to be valid: an item of a list, and a demanded field."""
        try:
            self._whole.validate(text, context)
        except ValidationError as error:
            complete = tuple(f"{each}/" for each in (*item_pointers(data), *self._demanded))
            own = [each for each in error.problems if f"{each.pointer}/".startswith(complete)]
            if own:
                raise invalid(text, *own) from error
        return data


class _Loosener:
    """The items of a list stay whole, since each comes from one chunk."""

    def __init__(self, limits: Limits) -> None:
        self._algebra = Algebra(limits)
        self._known: dict[tuple[Shape, frozenset[str]], Shape] = {}
        self._pending: list[tuple[Ref, frozenset[str]]] = []

    def root(self, shape: Shape, demanded: frozenset[str]) -> Shape:
        root = self._field(shape, demanded)
        for reference, inner in self._pending:
            reference.target = self._loosened(reference.target, inner)
        return root

    def _field(self, shape: Shape, demanded: frozenset[str]) -> Shape:
        if "" in demanded:
            return shape
        options, loosened = self._algebra.alternatives(shape), self._loosened(shape, demanded)
        constants = [value for option in options if isinstance(option, Constants) for value in option.values]
        is_tag = len(options) == len(constants) == 1
        if is_tag or None in constants or all(map(is_divisible, options)):
            return loosened
        return Union((loosened, NULL))

    def _loosened(self, shape: Shape, demanded: frozenset[str]) -> Shape:
        if (shape, demanded) not in self._known:
            self._known[shape, demanded] = shape if shape is shapes.ANY else self._rebuilt(shape, demanded)
        return self._known[shape, demanded]

    def _rebuilt(self, shape: Shape, demanded: frozenset[str]) -> Shape:
        match shape:
            case Ref():
                self._pending.append((reference := replace(shape), demanded))
                return reference
            case Union(options, origin) | shapes.ExactlyOne(options, origin) if options:
                return Union(tuple(self._loosened(option, demanded) for option in options), origin)
            case shapes.Intersection(parts):
                return shapes.Intersection(tuple(self._loosened(part, demanded) for part in parts))
            case shapes.Loose(inner) | shapes.Unevaluated(inner):
                return replace(shape, shape=self._loosened(inner, demanded))
            case Array() if is_divisible(shape) and (shape.min_items or shape.contains):
                return replace(shape, min_items=0, contains=())
            case Object(properties) if properties or shape.min_properties:
                fields = {key: self._field(value, _under(key, demanded)) for key, value in properties.items()}
                return replace(shape, properties=fields, min_properties=0)
        return shape


def _under(key: str, pointers: frozenset[str]) -> frozenset[str]:
    """Those that lead through the key, as seen from its value."""
    step = child_pointer("", key)
    return frozenset(each.removeprefix(step) for each in pointers if f"{each}/".startswith(f"{step}/"))


def is_divisible(shape: Shape) -> bool:
    """Whether its value may be put together from several chunks. A tuple's is not."""
    return isinstance(shape, Object) or (isinstance(shape, Array) and not shape.prefix)
