"""A shape to rules. Each shape gets its rule's name at once and its body later, so cycles need no care."""

from __future__ import annotations

from collections import deque

from structgen.compiler.containers import ContainerWriter
from structgen.compiler.rulebook import Rulebook
from structgen.compiler.scalars import ScalarWriter
from structgen.gbnf.nodes import EMPTY, NOTHING, ROOT, Expression, Literal, Reference, choice, sequence
from structgen.schema.algebra.operations import Algebra
from structgen.schema.shapes import (
    ANY,
    ARRAY,
    BOOLEAN,
    INTEGER,
    NULL,
    NUMBER,
    OBJECT,
    STRING,
    Alternative,
    Array,
    Constants,
    Intersection,
    Number,
    Object,
    Ref,
    Scalar,
    Shape,
)

_SHARED: dict[Shape, str] = {
    ANY: "value",
    OBJECT: "object",
    ARRAY: "array",
    STRING: "string",
    NUMBER: "number",
    INTEGER: "integer",
    BOOLEAN: "boolean",
}
_WHOLE_KINDS = (OBJECT, ARRAY, STRING, NUMBER)


class Writer:
    """With `narrow`, an object that lists its properties and is silent about the rest gets no others."""

    def __init__(self, algebra: Algebra, book: Rulebook, *, narrow: bool) -> None:
        self.algebra = algebra
        self.book = book
        self.narrow = narrow
        self.has_doubts = False
        """Whether a rule turned out to match nothing."""
        self.scalars = ScalarWriter(book)
        self._values: dict[Shape, Expression] = {NULL: Literal("null")}
        self._constants: dict[tuple[str, ...], Constants] = {}
        self._unwritten: deque[tuple[str, Shape]] = deque()

    def write(self, shape: Shape) -> None:
        """Fill the rulebook with a grammar whose texts are the values of `shape`."""
        marks = self.book.punctuation
        self.algebra.alternatives(shape)  # Refuses a cycle of references, which no rule can stand for.
        inner = shape.target if type(shape) is Ref else shape
        if marks.padding is not EMPTY:
            is_unnamed = type(shape) is Ref and shape.name == ROOT
            value = self.value(inner if is_unnamed else shape, "document")
            self._values.setdefault(shape, value)
            self.book.bodies[ROOT] = sequence(self.book.shared("ws"), value, marks.padding)
        else:
            if type(shape) is Ref:
                self._values[shape] = Reference(ROOT)
            self._unwritten.append((ROOT, inner))
        while self._unwritten:
            name, shape = self._unwritten.popleft()
            body = self.book.bodies[name] = self._body(shape, name)
            self.has_doubts |= body is NOTHING

    def value(self, shape: Shape, hint: str, owner: str = "") -> Expression:
        """What to write where a value of `shape` stands, in a field called `hint` of the rule `owner`."""
        known = self._values.get(shape)
        if known is not None:
            return known
        if shape in _SHARED:
            known = self.book.shared(_SHARED[shape])
        elif constant := self._as_constant(shape):
            known = self.scalars.constants(constant.values)
            self.has_doubts |= known is NOTHING
        else:
            name = self.book.name(shape.name) if type(shape) is Ref else self.book.name(hint, owner)
            self._unwritten.append((name, shape.target if type(shape) is Ref else shape))
            known = Reference(name)
        self._values[shape] = known
        return known

    def _as_constant(self, shape: Shape) -> Constants | None:
        """A single value needs no rule, also where it is what merging leaves, as a union's tag often is."""
        match self.algebra.inhabited(shape) if type(shape) is Intersection else [shape]:
            case [Constants(values=[_], losses=()) as constant]:
                return constant
        return None

    def constants_of(self, keys: tuple[str, ...]) -> Constants:
        return self._constants.setdefault(keys, Constants(keys))

    def _body(self, shape: Shape, name: str) -> Expression:
        options = self.algebra.inhabited(shape)
        if shape in _SHARED or type(shape) is Ref:
            return self.value(shape, name)
        if len(options) > 1:
            options = _without_subsumed(options)
        parts: list[Expression] = []
        constants: list[Scalar] = []
        objects: list[Object] = []
        arrays: list[Array] = []
        for option in options:
            if option.losses:
                self.book.report(option.losses)
            if option in _SHARED:
                parts.append(self.value(option, name))
            elif isinstance(option, Object):
                objects.append(option)
            elif isinstance(option, Array):
                arrays.append(option)
            elif isinstance(option, Constants):
                constants += option.values
            elif isinstance(option, Number):
                parts.append(self.scalars.number(option, name))
            else:
                parts.append(self.scalars.string(option, name))
        if objects or arrays:
            containers = ContainerWriter(self, name)
            if self.book.punctuation.padding is not EMPTY:
                self.book.shared("comma")
                self.book.shared("colon")
            parts[:0] = [containers.objects(objects, narrow=self.narrow)] if objects else []
            parts += [containers.arrays(arrays)] if arrays else []
        if constants:
            parts.append(self.scalars.constants(constants))
        return choice(*parts)


def _without_subsumed(options: list[Alternative]) -> list[Alternative]:
    """Beside any string, no particular strings; and so for the other kinds."""
    whole = [type(kind) for kind in _WHOLE_KINDS if kind in options]
    return [option for option in options if type(option) not in whole or option in _WHOLE_KINDS]
