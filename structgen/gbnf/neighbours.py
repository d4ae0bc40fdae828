"""The characters that can stand beside the text of a rule: the textbook's FOLLOW sets, on either side."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from structgen.gbnf.analysis import Lengths
from structgen.gbnf.nodes import (
    ROOT,
    CharClass,
    Choice,
    Expression,
    Literal,
    Ranges,
    Reference,
    Repeat,
    Rules,
    Sequence,
    normalise_ranges,
)

_EDGE = "edge of the text"


class Side:
    """One side of the rules: what follows them or, `backwards`, what precedes them.

    Each set of characters is a vertex that points to the sets that it includes, so a query is one search.
    """

    def __init__(self, rules: Rules, *, backwards: bool = False) -> None:
        self._lengths = Lengths(rules)
        self._direction = -1 if backwards else 1
        self._includes: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
        self._includes["beside", ROOT].append(_EDGE)
        for name, body in rules.items():
            self._includes["start of", name].append(self._start(body))
            self._connect(body, ("beside", name))

    def beside(self, name: str) -> tuple[Ranges, bool]:
        """The characters on this side of the rule, and whether the edge of the text can be there."""
        found: set[Hashable] = {("beside", name)}
        for vertex in (pending := list(found)):
            new = set(self._includes.get(vertex, ())) - found
            found |= new
            pending += new
        ranges = (pair for vertex in found if type(vertex) is CharClass for pair in vertex.ranges)
        return normalise_ranges(ranges), _EDGE in found

    def _union(self, parts: list[Hashable]) -> Hashable:
        vertex = object()
        self._includes[vertex] = parts
        return vertex

    def _start(self, node: Expression) -> Hashable:
        match node:
            case Literal(text) if text:
                code = ord(text[:: self._direction][0])
                return CharClass(((code, code),))
            case Reference(name):
                return "start of", name
            case Choice(options):
                return self._union([*map(self._start, options)])
            case Repeat(item):
                return self._start(item)
            case Sequence(items):
                starts = []
                for item in items[:: self._direction]:
                    starts.append(self._start(item))
                    if not self._lengths.is_nullable(item):
                        break
                return self._union(starts)
        return node

    def _connect(self, node: Expression, beside: Hashable) -> None:
        match node:
            case Reference(name):
                self._includes["beside", name].append(beside)
            case Choice(options):
                for option in options:
                    self._connect(option, beside)
            case Repeat(item, _, maximum):
                self._connect(item, beside if maximum == 1 else self._union([self._start(item), beside]))
            case Sequence(items):
                for item in items[:: -self._direction]:
                    self._connect(item, beside)
                    start = self._start(item)
                    beside = self._union([start, beside]) if self._lengths.is_nullable(item) else start
