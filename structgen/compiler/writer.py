"""A shape to rules: the body of each rule that `Values` has named."""

from __future__ import annotations

from structgen.compiler.any_order import AnyOrderWriter
from structgen.compiler.containers import ContainerWriter
from structgen.compiler.rulebook import Rulebook
from structgen.compiler.syntax import KeyOrder
from structgen.compiler.values import SHARED, Values
from structgen.gbnf.nodes import EMPTY, NOTHING, ROOT, Expression, Reference, choice, sequence
from structgen.schema.algebra.operations import Algebra
from structgen.schema.grounded import grounded_kind
from structgen.schema.shapes import (
    ARRAY,
    NUMBER,
    OBJECT,
    STRING,
    Alternative,
    Array,
    Constants,
    Number,
    Object,
    Ref,
    Scalar,
    Shape,
)

_WHOLE_KINDS = (OBJECT, ARRAY, STRING, NUMBER)


class Writer:
    """With `narrow`, an object that lists its properties and is silent about the rest gets no others."""

    def __init__(self, algebra: Algebra, book: Rulebook, *, narrow: bool, key_order: KeyOrder) -> None:
        self.algebra = algebra
        self.book = book
        self.narrow = narrow
        self.values = Values(algebra, book)
        self._container_writer = AnyOrderWriter if key_order == "any" else ContainerWriter

    def write(self, shape: Shape) -> None:
        """Fill the rulebook with a grammar whose texts are the values of `shape`."""
        marks = self.book.punctuation
        self.algebra.alternatives(shape)  # Refuses a cycle of references, which no rule can stand for.
        inner = shape.target if type(shape) is Ref else shape
        if marks.padding is not EMPTY:
            is_unnamed = type(shape) is Ref and shape.name == ROOT
            value = self.values.of(inner if is_unnamed else shape, "document")
            self.values.known.setdefault(shape, value)
            self.book.bodies[ROOT] = sequence(self.book.shared("ws"), value, marks.padding)
        else:
            if type(shape) is Ref:
                self.values.known[shape] = Reference(ROOT)
            self.values.unwritten.append((ROOT, inner))
        while self.values.unwritten:
            name, shape = self.values.unwritten.popleft()
            body = self.book.bodies[name] = self._body(shape, name)
            self.values.may_be_empty |= body is NOTHING

    def _body(self, shape: Shape, name: str) -> Expression:
        options = self.algebra.inhabited(shape)
        if shape in SHARED or type(shape) is Ref:
            return self.values.of(shape, name)
        if len(options) > 1:
            options = _without_subsumed(options)
        parts: list[Expression] = []
        constants: list[Scalar] = []
        objects: list[Object] = []
        arrays: list[Array] = []
        for option in options:
            if option.losses:
                self.book.report(option.losses)
            if option in SHARED:
                parts.append(self.values.of(option, name))
            elif isinstance(option, Object):
                objects.append(option)
            elif isinstance(option, Array):
                arrays.append(option)
            elif kind := grounded_kind(option):
                parts.append(self.values.scalars.grounded_value(option, kind, name))
            elif isinstance(option, Constants):
                constants += option.values
            elif isinstance(option, Number):
                parts.append(self.values.scalars.number(option, name))
            else:
                parts.append(self.values.scalars.string(option, name))
        if objects or arrays:
            containers = self._container_writer(self.values, name, narrow=self.narrow)
            if self.book.punctuation.padding is not EMPTY:
                self.book.shared("comma")
                self.book.shared("colon")
            parts[:0] = [containers.objects(objects, narrow=self.narrow)] if objects else []
            parts += [containers.arrays(arrays)] if arrays else []
        if constants:
            parts.append(self.values.scalars.constants(constants))
        return choice(*parts)


def _without_subsumed(options: list[Alternative]) -> list[Alternative]:
    """Beside any string, no particular strings; and so for the other kinds."""
    whole = [type(kind) for kind in _WHOLE_KINDS if kind in options]
    return [option for option in options if type(option) not in whole or option in _WHOLE_KINDS]
