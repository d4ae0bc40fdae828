"""The model's probability of each text that a slot's candidates can be written as, as far as it is known."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np

from structgen.generation.choosing.lookahead import Lookahead, Path, is_number
from structgen.generation.choosing.position import Position
from structgen.generation.choosing.slot import Candidate, Column, Indices


class Estimates:
    """Each array has an entry for each distinct text, among the candidates' own and their synonyms."""

    def __init__(self, position: Position, ahead: Lookahead, candidates: Sequence[Candidate]) -> None:
        self._ahead = ahead
        forms = [(each.text, *each.synonyms) for each in candidates]
        numbers = {text: number for number, text in enumerate(dict.fromkeys(chain.from_iterable(forms)))}
        self._forms = np.array([numbers[text] for text in chain.from_iterable(forms)], np.intp)
        self._owners = np.array([at for at, texts in enumerate(forms) for _ in texts], np.intp)
        """The candidate of each of `_forms`."""
        self._firsts = np.flatnonzero(np.diff(self._owners, prepend=-1))
        self.own = self._forms[self._firsts]
        """The text of each candidate."""
        additions = list(map(position.addition, numbers))
        self._is_possible = np.array([each is not None for each in additions], bool)
        self._texts = [
            (added or b"", is_number(text)) for added, text in zip(additions, numbers, strict=True)
        ]
        self.update()

    def update(self) -> None:
        """After more tokens were evaluated."""
        known, unknown, self.groups, unread = self._ahead.estimate_all(self._texts)
        self.known, self.open = known * self._is_possible, unknown * self._is_possible
        self.unread = unread * (self.open > 0)

    def probabilities(self, *, has_open_value: bool) -> Column:
        """Texts that wait behind the same tokens share their probability. An open value is one more."""
        sharing = np.bincount(self.groups, self.open > 0)[self.groups] + has_open_value
        found: Column = self.known + self.open / sharing.clip(1)
        return found

    def by_candidate(self, column: Column) -> Column:
        """The sum over each one's texts."""
        return np.bincount(self._owners, column[self._forms]).astype(float)

    def most_open(self, enough: float) -> Indices:
        """Of each candidate's texts, the one whose unread part matters most.

        It is one that has been read, unless another may add more than `enough` times what is known.
        """
        if len(self._forms) == len(self.own):
            return self.own
        unknown = self.open[self._forms]
        weights = np.where(unknown > 0, unknown, enough * self.by_candidate(self.known)[self._owners])
        return self._forms[np.lexsort((-weights, self._owners))[self._firsts]]

    def missing(self, text: int) -> list[Path]:
        if not self.open[text]:
            return []
        added, must_end = self._texts[text]
        estimate = self._ahead.estimate(added, is_number=must_end)
        return self._ahead.missing(estimate, is_number=must_end)
