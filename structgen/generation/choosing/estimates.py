"""The model's probability of each text that a slot's candidates can be written as, as far as it is known."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np

from structgen.generation.choosing.lookahead import Estimate, Lookahead, Path
from structgen.generation.choosing.position import Position
from structgen.generation.choosing.slot import Column


class Estimates:
    def __init__(self, position: Position, ahead: Lookahead) -> None:
        self._position, self._ahead = position, ahead
        self._numbers: dict[bytes, int] = {}
        self._estimates: list[Estimate] = []
        self._changing: dict[int, tuple[bytes, bool]] = {}
        """For those that more tokens can change: what the text adds, and whether it is a number."""

    def __getitem__(self, text: bytes) -> Estimate:
        return self._estimates[self._numbers[text]]

    def add(self, texts: Iterable[bytes]) -> list[int]:
        """Gives the index of each in `columns`."""
        return [self._numbers[text] if text in self._numbers else self._add(text) for text in texts]

    def _add(self, text: bytes) -> int:
        number = self._numbers[text] = len(self._estimates)
        if (added := self._position.addition(text)) is None:
            self._estimates.append(Estimate(0.0))
        else:
            self._estimates.append(self._ahead.estimate(added, is_number=_is_number(text)))
            self._changing[number] = added, _is_number(text)
        return number

    def update(self) -> None:
        """After more tokens were evaluated."""
        for number, (added, is_number) in self._changing.items():
            if is_number or self._estimates[number].open:
                self._estimates[number] = self._ahead.estimate(added, is_number=is_number)

    def columns(self, *, has_open_value: bool) -> tuple[Column, Column]:
        """Each text's probability, and how many of its bytes are unread.

        Texts that wait behind the same tokens divide the probability of those, and an open value is one more.
        """
        sharing = Counter(each.frontier for each in self._estimates if each.open)
        rows = [
            (known + mass / (sharing[frontier] + has_open_value), len(unread) + 1) if mass else (known, 0)
            for known, mass, frontier, unread in self._estimates
        ]
        probabilities, lengths = np.array(rows).reshape(-1, 2).T
        return probabilities, lengths

    def missing(self, text: bytes) -> list[Path]:
        return self._ahead.missing(self[text], is_number=_is_number(text))


def _is_number(text: bytes) -> bool:
    return text[-1:].isdigit()
