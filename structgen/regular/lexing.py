"""The texts that a lexer can take as one token of a Python pattern.

`re.match` gives the first way through a pattern that succeeds: alternatives in their order, a greedy
repetition as often as it can, a lazy one as seldom. A text is a token if that way reads all of it. So
`".*?"` ends at the first quote, and `a|ab` never has the token `ab`. The threads are kept in that order,
and one that finishes removes those after it, as in a Pike VM.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from structgen.gbnf.nodes import EMPTY, Expression, Ranges, Repeat
from structgen.limits import Limits
from structgen.regular import terms
from structgen.regular.alphabet import EVERY_CHARACTER
from structgen.regular.automaton import Automaton, explore
from structgen.regular.errors import ContextError, IrregularError, TooLargeError, too_large
from structgen.regular.language import CACHE_SIZE, Language, from_automaton
from structgen.regular.patterns import bounded_depth, pattern, refers_back
from structgen.regular.syntax.parser import parse
from structgen.regular.threads import DONE, FREE, NO_OBLIGATIONS, Machine, Obligations, Threads, undecided


class Neighbours(NamedTuple):
    """What may stand on one side of a token: these characters, and perhaps the edge of the text."""

    characters: Ranges = EVERY_CHARACTER
    edge: bool = True


_ANYTHING = Neighbours()
_Behind: TypeAlias = tuple[Threads, ...]
_Ordered: TypeAlias = tuple[tuple[int, Obligations], ...]
"""Threads by priority. One at `FREE` is a shorter match, which wins if its look-aheads turn out to hold."""
_State: TypeAlias = tuple[_Behind, _Ordered]


@lru_cache(CACHE_SIZE)
def tokens(
    source: str, limits: Limits, before: Neighbours = _ANYTHING, after: Neighbours = _ANYTHING
) -> Language:
    """Raises `ContextError` if a look-around makes it depend on which of the neighbours a token has."""
    with bounded_depth():
        term = parse(source, "python", "", limits, ordered=True)
        if refers_back(term):
            raise IrregularError("the pattern refers back to a group, which no grammar can express")
        if not terms.is_plain(term) or any(type(node) is terms.Lazy for node in terms.walk(term)):
            return from_automaton(_Lexer(term, limits, after).tokens(before))
        # The pattern as it is written makes better rules, and may have counts that no automaton can.
        written = pattern(source, dialect="python", search=False, limits=limits)
        try:
            automaton = _Lexer(term, limits, after).tokens(before)
            return (
                written if automaton.same_language(written.automaton(limits)) else from_automaton(automaton)
            )
        except TooLargeError:
            return written


def without_look_arounds(source: str, limits: Limits) -> Language:
    """Every text that is a token between some neighbours, and perhaps more."""
    with bounded_depth():
        term = parse(source, "python", "", limits)
        plain = terms.replace_leaves(term, lambda leaf: EMPTY if type(leaf) is terms.Assertion else leaf)
        return from_automaton(Machine(plain, {}, limits).automaton())


def by_extension(language: Language, limits: Limits) -> dict[Ranges, Language]:
    """The texts of `language`, grouped by the characters that would make them a longer text of it."""
    automaton = language.automaton(limits)
    extending = {
        state: sum(mask for target, mask in row.items() if automaton.accepting[target])
        for state, row in enumerate(automaton.edges)
        if automaton.accepting[state]
    }

    def moves(state: int) -> list[tuple[int, int]]:
        return [(mask, target) for target, mask in automaton.edges[state].items()]

    def part(mask: int) -> Language:
        if set(extending.values()) == {mask}:
            return language
        ends = {state for state in extending if extending[state] == mask}
        return from_automaton(explore(automaton.alphabet, 0, moves, ends.__contains__, limits))

    return {automaton.alphabet.ranges(mask): part(mask) for mask in dict.fromkeys(extending.values())}


class _Lexer(Machine):
    """The look-arounds run as in any `Machine`. Only the threads of the pattern itself have an order."""

    def __init__(self, term: Expression, limits: Limits, after: Neighbours) -> None:
        super().__init__(term, {}, limits)
        self._after = after

    def tokens(self, before: Neighbours) -> Automaton:
        first, *others = [self._tokens_from(behind) for behind in self._starts(before)]
        if not all(map(first.same_language, others)):
            raise ContextError("before")
        return first

    def _tokens_from(self, behind: _Behind) -> Automaton:
        start = behind, self._in_order([(self._points.start, NO_OBLIGATIONS)], behind)
        return explore(self._points.alphabet, start, self._ordered_moves, self._is_token, self._limits)

    def _symbols(self, ranges: Ranges) -> Iterator[int]:
        mask = self._points.alphabet.mask(ranges)
        return (1 << index for index in range(mask.bit_length()) if mask >> index & 1)

    def _starts(self, before: Neighbours) -> list[_Behind]:
        """The states in which the text before the token can leave the look-behinds."""
        at_edge = self._start()[:-1]
        starts = {at_edge: None} if before.edge or not before.characters else {}
        last = set(self._symbols(before.characters))
        seen = {at_edge}
        for behind in (pending := [at_edge] if at_edge else []):
            for symbol in self._symbols(EVERY_CHARACTER):
                following = self._step(behind, symbol)
                if symbol in last:
                    starts[following] = None
                if following not in seen:
                    seen.add(following)
                    pending.append(following)
        return list(starts) or [at_edge]

    def _ordered_moves(self, state: _State) -> Iterator[tuple[int, _State]]:
        behind, threads = state
        reads = self._points.reads
        for symbol in self._symbols(EVERY_CHARACTER):
            following = self._step(behind, symbol)
            moved = []
            for point, obligations in threads:
                mask, after = reads[FREE if point == DONE else point]
                if (
                    mask & symbol
                    and (remaining := self._after_symbol(obligations, symbol, following)) is not None
                ):
                    moved.append((after, remaining))
            if closed := self._in_order(moved, following):
                yield symbol, (following, closed)

    def _after_symbol(self, obligations: Obligations, symbol: int, behind: _Behind) -> Obligations | None:
        return undecided(
            (negated, self._advance(inner, symbol, list(behind))) for negated, inner in obligations
        )

    def _in_order(self, moved: list[tuple[int, Obligations]], behind: _Behind) -> _Ordered:
        """The threads that these lead to before the next character, as far as the first sure match."""
        points = self._points
        threads: dict[tuple[int, Obligations], None] = {}
        # The third item has the loops whose round has read nothing yet: `re` gives those no further round.
        pending: list[tuple[int, Obligations, frozenset[tuple[int, int]]]] = [
            (point, obligations, frozenset()) for point, obligations in reversed(moved)
        ]
        seen = set()
        while pending:
            if (entry := pending.pop()) in seen:
                continue
            seen.add(entry)
            self._work += 1
            if self._work > self._budget[1]:
                raise too_large(self._limits, self._budget[0], "the work that this pattern takes")
            point, obligations, idle = entry
            node, count, after = points.places[point]
            if point in points.reads:
                threads[point, obligations] = None
                if point <= FREE and not obligations:
                    break
            elif (forks := points.forks(point)) is None:
                assert type(node) is terms.Assertion
                added = undecided([(node.negated, self._verdict(node, list(behind)))])
                pending += [] if added is None else [(after, obligations | added, idle)]
            elif isinstance(node, Repeat) and count >= node.minimum:
                loop = id(node), after
                ways = [(after, obligations, idle - {loop})]
                ways += [(again, obligations, idle | {loop}) for again in forks[1:] if loop not in idle]
                pending += reversed(ways) if type(node) is terms.Lazy else ways
            else:
                pending += [(fork, obligations, idle) for fork in reversed(forks)]
        ordered = list(threads)
        while ordered and ordered[-1][0] == FREE:
            ordered.pop()
        return tuple(ordered)

    def _is_token(self, state: _State) -> bool:
        matches = [thread for thread in state[1] if thread[0] <= FREE]
        if not any(point == DONE for point, _ in matches):
            return False
        following: list[int | None] = [*self._symbols(self._after.characters)]
        if self._after.edge or not following:
            following.append(None)
        verdicts = {self._first_match(matches, symbol, state[0]) == DONE for symbol in following}
        if len(verdicts) > 1:
            raise ContextError("after")
        return verdicts.pop()

    def _first_match(
        self, matches: list[tuple[int, Obligations]], symbol: int | None, behind: _Behind
    ) -> int | None:
        """The point of the first match whose look-aheads hold before `symbol`, or at the end of the text."""
        for point, obligations in matches:
            if symbol is None:
                if all(self._accepts((inner,)) != negated for negated, inner in obligations):
                    return point
            elif remaining := self._after_symbol(obligations, symbol, self._step(behind, symbol)):
                raise ContextError("after")
            elif remaining is not None:
                return point
        return None
