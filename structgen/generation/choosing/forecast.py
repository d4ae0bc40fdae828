"""Drafts for the chooser: the next values are guessed from their features, before the model is asked.

A slot takes two decode calls, for the start of its candidates and for the rest of the best one. Each is saved
if its tokens went with an earlier call. The forecast goes from slot to slot for as long as that pays.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from structgen.generation.choosing.candidates import openings
from structgen.generation.choosing.decided import Decided
from structgen.generation.choosing.features.labels import ODDS
from structgen.generation.choosing.lookahead import Lookahead, Path
from structgen.generation.choosing.position import Position
from structgen.generation.choosing.scorer import Scorer, softmax
from structgen.generation.choosing.search import Guess, Search
from structgen.generation.choosing.slot import Evidence
from structgen.generation.decode.answer import REST
from structgen.generation.decode.drafts import CALL_COST, LEAST_SHARE, pays

_MOST_BYTES = 160
"""No value is guessed further ahead than this."""


class _BlindSearch(Search):
    def _evidence(self) -> Evidence:
        """As if the model found each kind of candidate equally likely, but for the habits of the labels."""
        counts = Counter(each.kind for each in self.candidates)
        columns = self._scorer.of_all(self._slot, self.candidates)
        odds = sum(np.asarray(column) for name, column in columns if name.startswith(ODDS))
        value = softmax(odds - np.log([counts[each.kind] for each in self.candidates]))
        return Evidence(value, np.zeros(len(value)), *self._constants)


class Forecast:
    def __init__(self, scorer: Scorer, locale: str | None, share: Callable[[], float]) -> None:
        """`share` is the answer's part of a call's cost, as for a `Drafter`."""
        self._scorer, self._locale, self._share = scorer, locale, share
        self._guesses: dict[int, Guess] = {}
        """By the hash of the text before the value."""

    def drafts(
        self, decided: Decided, position: Position, ahead: Lookahead, search: Search, asked: Collection[Path]
    ) -> list[Path]:
        """What to evaluate beside the paths that the search at `position` asks for."""
        if (share := self._share()) < LEAST_SHARE:
            return []
        guess = search.favourite() if search.candidates else None
        found, paid = list[Path](), _with_prefixes(asked)
        for likelihood, paths in self._stages(decided, position, ahead, guess):
            paid |= _with_prefixes(filter(ahead.answer.has_logits, paths))
            added = _with_prefixes(paths) - paid
            if not pays(likelihood, len(added), share):
                break
            found += paths
            paid |= added
        return found

    def _stages(
        self, decided: Decided, first: Position, start: Lookahead, guess: Guess | None
    ) -> Iterator[tuple[float, list[Path]]]:
        """What each of the next calls would ask for, and the probability that it will."""
        position: Position | None = first
        ahead, cursor, likelihood = start, first.cursor.copy(), 1.0
        while position and len(position.text) - len(first.text) < _MOST_BYTES:
            opened = (path for each in openings(position) for path in ahead.opening_paths(each))
            yield likelihood, [*ahead.paths_through(b""), *opened]
            if guess is None and likelihood * self._share() * CALL_COST < 1:
                return  # Scoring a slot can take as long as a token does.
            best, probability = guess or self._guess(decided, position, ahead)
            likelihood *= probability
            if best.text != REST:
                yield likelihood, ahead.paths_through(position.addition(best.text) or b"")
            if position is first:  # A copy parses the whole text, and most forecasts have ended by now.
                decided = replace(decided)
            decided.commit(position, cursor, best.text, best.span)
            decided.add_forced(cursor)
            position, guess = decided.position(cursor), None
            ahead = start.after(decided.text[len(first.text) :])

    def _guess(self, decided: Decided, position: Position, ahead: Lookahead) -> Guess:
        if (key := hash(position.text)) not in self._guesses:
            search = _BlindSearch(position, decided.slot(position), ahead, self._scorer)
            search.list_candidates(self._locale)
            self._guesses[key] = search.favourite()
        return self._guesses[key]


def _with_prefixes(paths: Iterable[Path]) -> set[Path]:
    """One for each token that they take to evaluate."""
    found: set[Path] = set()
    for path in paths:
        while path and path not in found:
            found.add(path)
            path = path[:-1]
    return found
