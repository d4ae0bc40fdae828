"""Patterns as grammar expressions, and what can be told from their form alone.

A term is a `gbnf` expression over code points that matches a whole text. It may hold the special
references below; one that holds none is *plain*, and can go into a grammar as it is.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from operator import is_

from structgen.gbnf import nodes
from structgen.gbnf.nodes import (
    EMPTY,
    NOTHING,
    CharClass,
    Choice,
    Expression,
    Literal,
    Ranges,
    Reference,
    Repeat,
    Rules,
    Sequence,
    choice,
    optional,
    repeat,
    sequence,
)
from structgen.regular.alphabet import EVERY_CHARACTER

ANY_CHARACTER = CharClass(EVERY_CHARACTER)
ANYTHING = Repeat(ANY_CHARACTER, 0, None)


@nodes.node
class Assertion(Reference):
    """Matches no character. `body` has to match all the text ahead, or all the text behind."""

    body: Expression
    ahead: bool
    negated: bool = False


@nodes.node
class GroupEdge(Reference):
    """Where the group `name` opens or closes. Only groups that are referred back to have these."""

    opens: bool


@nodes.node
class BackReference(Reference):
    """The text that the group `name` last matched."""


@nodes.node
class Lazy(Repeat):
    """A repetition that prefers fewer rounds. Only a term that keeps its order of preference has these."""


START = Assertion("start", EMPTY, ahead=False)
END = Assertion("end", EMPTY, ahead=True)
END_OR_FINAL_NEWLINE = Assertion("end", optional(Literal("\n")), ahead=True)


def look(body: Expression, *, ahead: bool, negated: bool = False) -> Assertion:
    """A look-ahead or a look-behind."""
    return Assertion("look", pad(body, ANYTHING, at_end=ahead), ahead, negated)


def characters(ranges: Ranges) -> Expression:
    """One character of `ranges`."""
    if len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return Literal(chr(ranges[0][0]))
    return CharClass(ranges) if ranges else NOTHING


def single_character(term: Expression) -> Ranges | None:
    """The inverse of `characters`."""
    if type(term) is Literal and len(term.text) == 1:
        return ((ord(term.text), ord(term.text)),)
    return term.ranges if type(term) is CharClass else None


def walk(term: Expression) -> Iterator[Expression]:
    """Every node, each before its children."""
    pending = [term]
    while pending:
        yield (node := pending.pop())
        if type(node) is Sequence:
            pending += node.items
        elif type(node) is Choice:
            pending += node.options
        elif isinstance(node, Repeat):
            pending.append(node.item)
        elif type(node) is Assertion:
            pending.append(node.body)


def leaves(term: Expression) -> list[Expression]:
    """Those of a plain term, from left to right."""
    return [node for node in walk(term) if type(node) not in (Sequence, Choice, Repeat)][::-1]


def is_plain(term: Expression) -> bool:
    return not any(isinstance(node, Assertion | GroupEdge | BackReference) for node in walk(term))


def replace_leaves(term: Expression, replace: Callable[[Expression], Expression]) -> Expression:
    """A part in which nothing changes is kept."""
    if type(term) is Sequence:
        items = [replace_leaves(item, replace) for item in term.items]
        return term if all(map(is_, items, term.items)) else sequence(*items)
    if type(term) is Choice:
        options = [replace_leaves(option, replace) for option in term.options]
        return term if all(map(is_, options, term.options)) else choice(*options)
    if type(term) is Repeat:
        item = replace_leaves(term.item, replace)
        return term if item is term.item else repeat(item, term.minimum, term.maximum)
    return replace(term)


def pad(term: Expression, filler: Expression, *, at_end: bool) -> Expression:
    """`term` with `filler` between it and one end of the text, which resolves the anchors on that side."""
    padded = _pad_anchored(term, filler, at_end)
    if padded is not None:
        return padded
    if filler is ANYTHING:
        term = _trim(term, at_end)
    return sequence(term, filler) if at_end else sequence(filler, term)


def _pad_anchored(term: Expression, filler: Expression, at_end: bool) -> Expression | None:
    if type(term) is Assertion:
        return term.body if term.name != "look" and term.ahead == at_end else None
    if type(term) is Sequence:
        inner = _pad_anchored(term.items[-1 if at_end else 0], filler, at_end)
        return None if inner is None else _with_edge(term, inner, at_end)
    if type(term) is Choice:
        padded = [_pad_anchored(option, filler, at_end) for option in term.options]
        loose = [option for option, done in zip(term.options, padded, strict=True) if done is None]
        if len(loose) < len(padded):
            anchored = [done for done in padded if done is not None]
            return choice(*anchored, pad(choice(*loose), filler, at_end=at_end))
    return None


def _trim(term: Expression, at_end: bool) -> Expression:
    """Drop the repetitions at one side that any text beside them would stand in for."""
    if type(term) is Repeat:
        if term.minimum == 1:
            return _trim(term.item, at_end)
        return repeat(term.item, term.minimum, term.minimum)
    if type(term) is Choice:
        options = [_trim(option, at_end) for option in term.options]
        return EMPTY if EMPTY in options else choice(*options)
    if type(term) is Sequence:
        items = list(term.items if at_end else reversed(term.items))
        edge: Expression = EMPTY
        while items and edge == EMPTY:
            edge = _trim(items.pop(), at_end)
        return sequence(*items, edge) if at_end else sequence(edge, *reversed(items))
    return term


def _with_edge(term: Sequence, edge: Expression, at_end: bool) -> Expression:
    return sequence(*term.items[:-1], edge) if at_end else sequence(edge, *term.items[1:])


def lengths(term: Expression, parts: Rules) -> tuple[int, int | None]:
    """The lengths of the shortest and the longest text of a plain term that matches some text."""
    if type(term) is Literal:
        return len(term.text), len(term.text)
    if type(term) is Reference:
        return lengths(parts[term.name], parts)
    if type(term) is Repeat:
        shortest, longest = lengths(term.item, parts)
        return (
            shortest * term.minimum,
            None if longest is None or term.maximum is None else longest * term.maximum,
        )
    if isinstance(term, Sequence | Choice):
        children = term.items if isinstance(term, Sequence) else term.options
        pairs = [lengths(child, parts) for child in children]
        lows = [low for low, _ in pairs]
        highs = [high for _, high in pairs if high is not None]
        if isinstance(term, Sequence):
            return sum(lows), sum(highs) if len(highs) == len(pairs) else None
        return min(lows, default=0), max(highs, default=0) if len(highs) == len(pairs) else None
    return 1, 1


def fit_lengths(term: Expression, minimum: int, maximum: int | None, parts: Rules) -> Expression | None:
    """A plain term limited to these lengths by changing its counts, or None if that cannot do it."""
    shortest, longest = lengths(term, parts)
    if (maximum is not None and shortest > maximum) or (longest is not None and longest < minimum):
        return NOTHING
    if shortest >= minimum and (maximum is None or (longest is not None and longest <= maximum)):
        return term
    if type(term) is Choice:
        options = [fit_lengths(option, minimum, maximum, parts) for option in term.options]
        return None if None in options else choice(*filter(None, options))
    if type(term) is Repeat:
        width, widest = lengths(term.item, parts)
        if width != widest:
            return (
                fit_lengths(choice(term.item, EMPTY), minimum, maximum, parts) if term.maximum == 1 else None
            )
        most = [count for count in (term.maximum, maximum and maximum // width) if count is not None]
        return repeat(term.item, max(term.minimum, -(-minimum // width)), min(most, default=None))
    if type(term) is Sequence:
        sizes = [lengths(item, parts) for item in term.items]
        index, *others = [index for index, (low, high) in enumerate(sizes) if low != high]
        if not others:
            fixed = shortest - sizes[index][0]
            fitted = fit_lengths(term.items[index], minimum - fixed, maximum and maximum - fixed, parts)
            return fitted and sequence(*term.items[:index], fitted, *term.items[index + 1 :])
    return None
