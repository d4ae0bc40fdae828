"""What a schema means: sets of JSON values, as typed terms.

An `Alternative` is a set of values of one kind. The other shapes combine shapes, and `Algebra`
reduces any shape to alternatives, one level at a time. Shapes are compared by identity, never change
once read, and may form cycles through `Ref`.

A shape may hold more values than its schema allows, but only if it says so with a `Loss`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from structgen.regular import Language

Scalar: TypeAlias = str | int | float | bool | None
Rational: TypeAlias = int | Fraction


class Origin(NamedTuple):
    """A keyword, and the JSON pointer of the schema that holds it."""

    pointer: str
    keyword: str

    def loss(self, reason: str) -> Loss:
        return Loss(self.pointer, self.keyword, reason)

    def needs_source(self) -> Loss:
        return self.loss("a grammar cannot know the source; generation enforces it")


class Loss(NamedTuple):
    """A keyword that a shape does not enforce, which leaves it to the final validation."""

    pointer: str
    keyword: str
    reason: str


class Bound(NamedTuple):
    value: Rational
    exclusive: bool = False


@dataclass(eq=False, slots=True)
class Union:
    """The values of any of the `options`."""

    options: tuple[Shape, ...]
    origin: Origin | None = None


ANY = Union(())
"""Every JSON value. Its options are filled in below, since containers of anything refer to it."""

NOTHING = Union(())


@dataclass(eq=False, slots=True)
class Constants:
    """A finite set of scalars. `constant` and `enumeration` take containers too."""

    values: tuple[Scalar, ...]
    losses: tuple[Loss, ...] = ()
    grounded: Origin | None = None
    """As a number's. It comes with a loss, which keeps the set from being merged with another."""


@dataclass(eq=False, slots=True)
class Number:
    """Numbers in a range. With `integer`, they are written with neither fraction nor exponent."""

    integer: bool = False
    minimum: Bound | None = None
    maximum: Bound | None = None
    multiple_of: Rational | None = None
    not_multiple_of: tuple[Rational, ...] = ()
    excluded: tuple[Rational, ...] = ()
    language: Language | None = None
    """The texts that the number must also be among, for a type that cares how it is written."""
    origins: tuple[Origin, ...] = ()
    """The keywords to list as unenforced if the automaton is too large."""
    losses: tuple[Loss, ...] = ()
    grounded: Origin | None = None
    """Set where the source has to spell the value."""


@dataclass(eq=False, slots=True)
class String:
    """Strings of `language` (`None` for any), with lengths in code points."""

    language: Language | None = None
    min_length: int = 0
    max_length: int | None = None
    verbatim: Origin | None = None
    """Set where the string has to be a span of the source."""
    name: str | None = None
    """What to call the rule for `language`, if not after the field: a format's name."""
    origins: tuple[Origin, ...] = ()
    """The keywords behind `language` and the lengths, to list if they cannot be combined."""
    losses: tuple[Loss, ...] = ()
    cap: Origin | None = None
    """The format that also limits the length, to list if `max_length` is given up."""
    format: str | None = None
    """What the string stands for, by JSON Schema's name. It restricts nothing."""
    grounded: Origin | None = None


class Contains(NamedTuple):
    """From index `start` on, between `minimum` and `maximum` items are of `shape`."""

    shape: Shape
    origin: Origin
    minimum: int = 1
    maximum: int | None = None
    start: int = 0
    declares: bool = True
    """Whether `unevaluatedItems` counts those items as evaluated."""


@dataclass(eq=False, slots=True)
class Array:
    """Item `i` is of `prefix[i]`, and later ones of `items`. A fixed tuple also sets both counts."""

    items: Shape = ANY
    prefix: tuple[Shape, ...] = ()
    min_items: int = 0
    max_items: int | None = None
    unique: Origin | None = None
    contains: tuple[Contains, ...] = ()
    evaluated: float = 0
    """How many leading items `unevaluatedItems` counts as evaluated; infinite for all."""
    losses: tuple[Loss, ...] = ()


class Members(NamedTuple):
    """Every key of `keys` (a shape of strings, or `ANY`) has a value of `value`."""

    keys: Shape
    value: Shape
    origin: Origin | None = None
    declares: bool = True
    """Whether the schema speaks of these keys, as `additionalProperties` does, or only tests them."""


class Excluded(NamedTuple):
    """An object without counts, exclusions or losses of its own, whose values are taken away."""

    shape: Object
    origin: Origin


@dataclass(eq=False, slots=True)
class Object:
    """A key of `properties` has that shape. Any other key obeys each of `others` that matches it.

    A closed record has `others=CLOSED`; `record` and `mapping` build the usual forms.
    """

    properties: Mapping[str, Shape] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    others: tuple[Members, ...] = ()
    declared: tuple[str, ...] | None = None
    """The keys that the schema lists, in the order to write them; `None` if it has no such list."""
    min_properties: int = 0
    max_properties: int | None = None
    excluded: tuple[Excluded, ...] = ()
    origins: tuple[Origin, ...] = ()
    """The keywords behind the two counts."""
    losses: tuple[Loss, ...] = ()
    pointer: str = ""
    """The JSON pointer of a schema that names its keys."""


@dataclass(eq=False, slots=True)
class Ref:
    """A shape with a name, which becomes its rule's name. Set `target` later to close a cycle."""

    name: str
    target: Shape = NOTHING
    pointer: str = ""


@dataclass(eq=False, slots=True)
class Intersection:
    """The values of all the `parts`. Their order is the order of the declared keys."""

    parts: tuple[Shape, ...]


@dataclass(eq=False, slots=True)
class ExactlyOne:
    options: tuple[Shape, ...]
    origin: Origin


@dataclass(eq=False, slots=True)
class Not:
    shape: Shape
    origin: Origin


@dataclass(eq=False, slots=True)
class Unevaluated:
    """`shape`, in which the keys and items that it says nothing of are of `properties` and `items`."""

    shape: Shape
    properties: Shape | None
    items: Shape | None
    pointer: str


@dataclass(eq=False, slots=True)
class Loose:
    """Some of the values of `shape`: the `losses` say what else is checked."""

    shape: Shape
    losses: tuple[Loss, ...]


Alternative: TypeAlias = Constants | Number | String | Array | Object
Shape: TypeAlias = Alternative | Union | Ref | Intersection | ExactlyOne | Not | Unevaluated | Loose

NULL = Constants((None,))
BOOLEAN = Constants((True, False))
INTEGER = Number(integer=True)
NUMBER = Number()
STRING = String()
ARRAY = Array()
OBJECT = Object()
KINDS: tuple[Alternative, ...] = (OBJECT, ARRAY, STRING, NUMBER, BOOLEAN, NULL)
ANY.options = KINDS

CLOSED = (Members(ANY, NOTHING),)


def union(options: Iterable[Shape], origin: Origin | None = None) -> Shape:
    kept = tuple(option for option in options if option is not NOTHING)
    if len(kept) > 1:
        return Union(kept, origin)
    return kept[0] if kept else NOTHING


def intersection(parts: Iterable[Shape]) -> Shape:
    kept = tuple(part for part in parts if part is not ANY)
    if len(kept) > 1:
        return Intersection(kept)
    return kept[0] if kept else ANY


def record(properties: Mapping[str, Shape], required: Iterable[str], rest: Shape | None = None) -> Object:
    """An object with declared keys. Other keys have values of `rest`; `None` is silent about them."""
    others = () if rest is None else (Members(ANY, rest),)
    return Object(properties, tuple(required), others, tuple(properties))


def mapping(keys: Shape, value: Shape, origin: Origin) -> Object:
    """An object whose keys are all of `keys`, and whose values are all of `value`."""
    if keys is ANY or keys is STRING:
        return Object(others=(Members(ANY, value),))
    return Object(others=(Members(ANY, value), Members(Not(keys, origin), NOTHING, origin, declares=False)))


def source_mark_in(shape: Shape) -> Origin | None:
    """Where `shape` marks its value as verbatim or grounded. Items and members are not looked at."""
    pending, seen = [shape], {shape}
    for each in pending:
        inner: tuple[Shape, ...] = ()
        match each:
            case String(verbatim=Origin() as origin) | String(grounded=Origin() as origin):
                return origin
            case Union(inner) | ExactlyOne(inner) | Intersection(inner):
                pass
            case Ref(target=one) | Not(one) | Loose(one) | Unevaluated(one):
                inner = (one,)
        pending += [other for other in inner if other not in seen]
        seen.update(inner)
    return None


def constant(value: Any) -> Alternative:
    """Exactly this JSON value."""
    if isinstance(value, dict):
        properties = {key: constant(item) for key, item in value.items()}
        return Object(properties, tuple(value), (Members(ANY, NOTHING, declares=False),))
    if isinstance(value, list | tuple):
        return Array(NOTHING, tuple(map(constant, value)), len(value), len(value))
    return Constants((value,))


def enumeration(values: Iterable[Any], origin: Origin | None = None) -> Shape:
    """Exactly these JSON values."""
    scalars: list[Scalar] = []
    containers: list[Shape] = []
    for value in values:
        if isinstance(value, dict | list | tuple):
            containers.append(constant(value))
        else:
            scalars.append(value)
    return union([Constants(tuple(scalars)), *containers] if scalars else containers, origin)


def child_pointer(pointer: str, key: str | int) -> str:
    """The JSON pointer of `key` within the value at `pointer`."""
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def rational(number: int | float) -> Rational:
    """A float stands for the decimal that was written, so 0.01 is one hundredth."""
    if isinstance(number, int):
        return number
    exact = Fraction(float.__repr__(number))
    return exact.numerator if exact.denominator == 1 else exact
