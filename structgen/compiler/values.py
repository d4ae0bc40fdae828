"""What to write where a value stands. A shape is given its rule's name at once and its body later,
so cycles need no care.
"""

from __future__ import annotations

from collections import deque

from structgen.compiler.rulebook import Rulebook
from structgen.compiler.scalars import ScalarWriter
from structgen.gbnf.nodes import NOTHING, Expression, Literal, Reference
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
    Constants,
    Intersection,
    Ref,
    Shape,
)

SHARED: dict[Shape, str] = {
    ANY: "value",
    OBJECT: "object",
    ARRAY: "array",
    STRING: "string",
    NUMBER: "number",
    INTEGER: "integer",
    BOOLEAN: "boolean",
}
"""The shapes that have the same rule in every grammar."""


class Values:
    """The expression for each shape met so far, and the rules that have a name but no body yet."""

    def __init__(self, algebra: Algebra, book: Rulebook) -> None:
        self.algebra = algebra
        self.book = book
        self.scalars = ScalarWriter(book)
        self.known: dict[Shape, Expression] = {NULL: Literal("null")}
        self.unwritten: deque[tuple[str, Shape]] = deque()
        self.may_be_empty = False
        """Whether a rule turned out to match nothing."""
        self._constants: dict[tuple[str, ...], Constants] = {}

    def of(self, shape: Shape, hint: str, owner: str = "") -> Expression:
        """What to write where a value of `shape` stands, in a field called `hint` of the rule `owner`."""
        known = self.known.get(shape)
        if known is not None:
            return known
        if shape in SHARED:
            known = self.book.shared(SHARED[shape])
        elif constant := self._as_constant(shape):
            known = self.scalars.constants(constant.values)
            self.may_be_empty |= known is NOTHING
        else:
            name = self.book.name(shape.name) if type(shape) is Ref else self.book.name(hint, owner)
            self.unwritten.append((name, shape.target if type(shape) is Ref else shape))
            known = Reference(name)
        self.known[shape] = known
        return known

    def _as_constant(self, shape: Shape) -> Constants | None:
        """A single value needs no rule, also where it is what merging leaves, as a union's tag often is."""
        match self.algebra.inhabited(shape) if type(shape) is Intersection else [shape]:
            case [Constants(values=[_], losses=()) as constant]:
                return constant
        return None

    def constants_of(self, keys: tuple[str, ...]) -> Constants:
        return self._constants.setdefault(keys, Constants(keys))
