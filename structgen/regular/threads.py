"""Running a term on all its possible ways at once: to match one text, or to build its automaton.

A *point* is a place in the term together with all that has to follow it. Points are numbered as they
are reached, so `a{1000000}` costs only as much as the text that is read.

A look-ahead leaves its thread with an obligation: a set of threads of its own, which has to accept the
rest of the text (or must not). A look-behind runs from the start of the text beside the main threads,
so that its verdict is ready wherever it is asked for.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from structgen.gbnf.nodes import (
    CharClass,
    Choice,
    Expression,
    Literal,
    Ranges,
    Reference,
    Repeat,
    Rules,
    Sequence,
)
from structgen.limits import Limits
from structgen.regular.alphabet import Alphabet
from structgen.regular.automaton import Automaton, explore
from structgen.regular.errors import too_large
from structgen.regular.terms import ANYTHING, Assertion, walk

DONE = 0
"""The point at which the text has to end."""
FREE = 1
"""The point after which any text will do."""

WORK_PER_STEP = 50
"""How many of the compiled matcher's steps, in which `matcher_work` counts, one step here is worth."""
_WORK_PER_STATE = 60
_CACHED_STEPS = 10_000

Threads: TypeAlias = frozenset[int]
Obligations: TypeAlias = frozenset[tuple[bool, Threads]]
_State: TypeAlias = tuple[Threads, ...]
"""The threads of each look-behind, inner ones first, and then those of the term itself."""

NO_OBLIGATIONS: Obligations = frozenset()
_ONLY_FREE = frozenset([FREE])


class Points:
    """The nondeterministic automaton of a term, built as far as it is asked for."""

    def __init__(self, term: Expression, parts: Rules) -> None:
        self._parts = parts
        nodes = [node for body in (term, *parts.values()) for node in walk(body)]
        letters = dict.fromkeys("".join(node.text for node in nodes if type(node) is Literal))
        sets: list[Ranges] = [node.ranges for node in nodes if type(node) is CharClass]
        self.alphabet = Alphabet(sets + [((ord(letter), ord(letter)),) for letter in letters])
        self._masks = {id(node): self.alphabet.mask(node.ranges) for node in nodes if type(node) is CharClass}
        behind = [node for node in reversed(nodes) if type(node) is Assertion and not node.ahead]
        self.behind = list({id(node): node for node in behind}.values())

        self.places: list[tuple[Expression, int, int]] = [(ANYTHING, 0, DONE)] * 2
        """Each point's node, how far into it (a count or an index), and the point after it."""
        self._numbers = {(id(ANYTHING), 0, DONE): FREE}
        self.reads = {DONE: (0, DONE), FREE: (self.alphabet.everything, FREE)}
        """For each point that reads a character: the symbols that it takes, and the point after."""
        self._forks: dict[int, list[int]] = {}
        self.start = self.at(term, DONE)

    def at(self, node: Expression, after: int, progress: int = 0) -> int:
        point = self._numbers.setdefault((id(node), progress, after), len(self.places))
        if point == len(self.places):
            self.places.append((node, progress, after))
            if type(node) is CharClass:
                self.reads[point] = self._masks[id(node)], after
        return point

    def forks(self, point: int) -> list[int] | None:
        """The points that follow without reading, or None for a special reference."""
        if point not in self._forks:
            node, progress, after = self.places[point]
            if type(node) is Literal:
                for letter in reversed(node.text):
                    self.reads[len(self.places)] = self.alphabet.symbol(letter), after
                    self.places.append((node, 0, after))
                    after = len(self.places) - 1
                found = [after]
            elif type(node) is Sequence:
                for item in reversed(node.items):
                    after = self.at(item, after)
                found = [after]
            elif type(node) is Choice:
                found = [self.at(option, after) for option in node.options]
            elif isinstance(node, Repeat):
                found = [after] if progress >= node.minimum else []
                if progress != node.maximum:
                    count = min(progress + 1, node.minimum) if node.maximum is None else progress + 1
                    found.append(self.at(node.item, self.at(node, after, count)))
            elif type(node) is Reference:
                found = [self.at(self._parts[node.name], after)]
            else:
                return None
            self._forks[point] = found
        return self._forks[point]


class Machine:
    """Sets of threads. A thread is a point that reads or, if negative, one of those with obligations."""

    def __init__(self, term: Expression, parts: Rules, limits: Limits) -> None:
        self._points = Points(term, parts)
        self._limits = limits
        self._behind = {id(node): index for index, node in enumerate(self._points.behind)}
        self._obliged: list[tuple[int, Obligations]] = []
        self._obliged_numbers: dict[tuple[int, Obligations], int] = {}
        self._work = 0
        self._budget = ("automaton_states", limits.automaton_states * _WORK_PER_STATE)
        self.width = 0
        """The most threads that were alive at once."""

    def automaton(self) -> Automaton:
        return explore(self._points.alphabet, self._start(), self._moves, self._accepts, self._limits)

    def first(self) -> Ranges:
        return self._points.alphabet.ranges(sum(mask for mask, _ in self._moves(self._start())))

    def matches(self, text: str) -> bool:
        self._budget = ("matcher_work", self._limits.matcher_work // WORK_PER_STEP + 20 * len(text))
        state = self._start()
        steps: dict[tuple[_State, int], _State] = {}
        for character in text:
            if not state[-1] or state[-1] == _ONLY_FREE:
                break
            key = state, self._points.alphabet.symbol(character)
            if key not in steps:
                if len(steps) > _CACHED_STEPS:
                    steps.clear()
                steps[key] = self._step(*key)
            state = steps[key]
        return self._accepts(state)

    def _start(self) -> _State:
        points = self._points
        state: list[Threads] = []
        for start in [*(points.at(node.body, DONE) for node in points.behind), points.start]:
            state.append(self._close([(start, NO_OBLIGATIONS)], state))
        return tuple(state)

    def _step(self, state: _State, symbols: int) -> _State:
        following: list[Threads] = []
        for threads in state:
            following.append(self._advance(threads, symbols, following))
        return tuple(following)

    def _moves(self, state: _State) -> list[tuple[int, _State]]:
        self.width = max(self.width, len(state[-1]))
        masks: set[int] = set()
        self._collect_masks(state[-1], masks)
        readable = 0
        for mask in masks:
            readable |= mask
        for threads in state[:-1]:
            self._collect_masks(threads, masks)
        blocks = [readable] if readable else []
        for mask in masks:
            blocks = [part for block in blocks for part in (block & mask, block & ~mask) if part]
        moves = [(block, self._step(state, block)) for block in blocks]
        return [move for move in moves if move[1][-1]]

    def _collect_masks(self, threads: Threads, masks: set[int]) -> None:
        reads = self._points.reads
        for thread in threads:
            if thread < 0:
                thread, obligations = self._obliged[~thread]
                for _, inner in obligations:
                    self._collect_masks(inner, masks)
            masks.add(reads[thread][0])

    def _accepts(self, state: _State) -> bool:
        return any(self._may_end(thread) for thread in state[-1])

    def _may_end(self, thread: int) -> bool:
        if thread >= 0:
            return thread <= FREE
        point, obligations = self._obliged[~thread]
        return point <= FREE and all(self._accepts((inner,)) != negated for negated, inner in obligations)

    def _advance(self, threads: Threads, symbols: int, behind: list[Threads]) -> Threads:
        reads = self._points.reads
        self._work += len(threads)
        moved = []
        for thread in threads:
            point, obligations = (thread, NO_OBLIGATIONS) if thread >= 0 else self._obliged[~thread]
            mask, after = reads[point]
            if not mask & symbols:
                continue
            if not obligations:
                moved.append((after, obligations))
                continue
            advanced = [(negated, self._advance(inner, symbols, behind)) for negated, inner in obligations]
            if (remaining := undecided(advanced)) is not None:
                moved.append((after, remaining))
        return self._close(self._undominated(moved) if len(moved) > 2 else moved, behind)

    def _undominated(self, moved: list[tuple[int, Obligations]]) -> list[tuple[int, Obligations]]:
        """Of threads that have all met the minimum of one repetition, that with the lowest count will do."""
        kept = []
        lowest: dict[tuple[int, int, Obligations], tuple[int, int]] = {}
        for point, obligations in moved:
            node, count, after = self._points.places[point]
            if type(node) is Repeat and node.maximum is not None and count >= node.minimum:
                key = id(node), after, obligations
                lowest[key] = min(lowest.get(key, (count, point)), (count, point))
            else:
                kept.append((point, obligations))
        return kept + [(point, key[2]) for key, (_, point) in lowest.items()]

    def _close(self, pending: list[tuple[int, Obligations]], behind: list[Threads]) -> Threads:
        """The threads that these points lead to before the next character is read."""
        points = self._points
        limit, budget = self._budget
        seen = set()
        threads = []
        while pending:
            if (entry := pending.pop()) in seen:
                continue
            seen.add(entry)
            self._work += 1
            if self._work > budget:
                raise too_large(self._limits, limit, "the work that this pattern takes")
            point, obligations = entry
            if point in points.reads:
                threads.append(self._oblige(entry) if obligations else point)
            elif (forks := points.forks(point)) is not None:
                for fork in forks:
                    pending.append((fork, obligations))
            else:
                node, _, after = points.places[point]
                assert type(node) is Assertion
                added = undecided([(node.negated, self._verdict(node, behind))])
                if added is not None:
                    pending.append((after, obligations | added))
        return _ONLY_FREE if FREE in threads else frozenset(threads)

    def _verdict(self, assertion: Assertion, behind: list[Threads]) -> Threads:
        """Threads that accept the rest of the text exactly if the assertion's body matches here."""
        if assertion.ahead:
            return self._close([(self._points.at(assertion.body, DONE), NO_OBLIGATIONS)], behind)
        threads = behind[self._behind[id(assertion)]]
        if DONE in threads or FREE in threads:
            return _ONLY_FREE
        obliged = [self._obliged[~thread] for thread in threads if thread < 0]
        return frozenset(self._oblige((FREE, obligations)) for point, obligations in obliged if point <= FREE)

    def _oblige(self, entry: tuple[int, Obligations]) -> int:
        number = self._obliged_numbers.setdefault(entry, len(self._obliged))
        if number == len(self._obliged):
            self._obliged.append(entry)
        return ~number


def undecided(obligations: Iterable[tuple[bool, Threads]]) -> Obligations | None:
    """The obligations that still depend on the text, or None if one has failed."""
    remaining = []
    for negated, threads in obligations:
        if threads and threads != _ONLY_FREE:
            remaining.append((negated, threads))
        elif bool(threads) == negated:
            return None
    return frozenset(remaining)
