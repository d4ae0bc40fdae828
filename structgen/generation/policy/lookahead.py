"""The probability that the model goes on with some text, from as many of its tokens as were evaluated."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from structgen.generation.decode.answer import Answer

Path = tuple[int, ...]

_LONGEST_TOKEN = 32


class Estimate(NamedTuple):
    known: float
    open: float
    """The probability of tokens that begin the text, but after which nothing has been evaluated."""
    reach: int
    """How many bytes of the text the likeliest of those spells."""

    @property
    def bound(self) -> float:
        return self.known + self.open


class Lookahead:
    """Texts that follow the answer and then `base`, tokens that are only being considered."""

    def __init__(self, answer: Answer, room: int, base: Sequence[int] = ()) -> None:
        self.answer, self.base = answer, tuple(base)
        self.room = room
        """The most tokens that the answer may have."""
        self._prefixes: dict[bytes, list[tuple[int, int]]] = {}

    def missing(self, text: bytes, size: int | None = None) -> set[Path]:
        """What to evaluate, to know the probability of the first `size` bytes, or of all and what follows."""
        answer, found, written = self.answer, set(), 0
        path, branch = self.base, answer.ahead.at(self.base)
        for token in [*answer.model.spell(text, errors="replace"), -1]:
            if len(answer) + len(path) >= self.room or (size is not None and written >= size):
                break
            if branch.logits is None:
                found.add(path)
            if token >= 0:
                path, branch = (*path, token), branch.at([token])
                written += len(answer.vocabulary.piece(token))
        return found

    def reaches(self, text: bytes) -> bool:
        """Whether there is room to evaluate all of a text."""
        tokens = self.answer.model.spell(text, errors="replace")
        return len(self.answer) + len(self.base) + len(tokens) < self.room

    def estimate(self, text: bytes, size: int | None = None, after: int = 0) -> Estimate:
        """Tokens count once they have spelt `size` bytes of the text. One byte past it, they must end it.

        All evaluated tokenisations are added up. Tokens that stop within the first `after` bytes are not
        followed unless they have been evaluated.
        """
        size = len(text) if size is None else size
        root, known, unknown = self.answer.ahead.at(self.base), 0.0, [(0.0, 0)]
        if root.logits is None:
            return Estimate(0.0, 1.0, 0)
        pending = [(root, 1.0, 0)]
        while pending:
            branch, probability, offset = pending.pop()
            if not (rest := text[offset : offset + _LONGEST_TOKEN + 1]):
                known += probability * float(branch.probabilities(self._terminators).sum())
                continue
            if size <= len(text) <= offset + _LONGEST_TOKEN:
                longer = self.answer.vocabulary.starting_with(rest)
                known += probability * float(branch.probabilities(longer).sum())
            parts = [part for part in self._starts(rest) if offset + part[1] < max(size, len(text))]
            shares = branch.probabilities([token for token, _ in parts]).tolist()
            for (token, length), share in zip(parts, shares, strict=True):
                child, end = branch.children.get(token), offset + length
                if end >= size:
                    known += probability * share
                elif child is not None and child.logits is not None:
                    pending.append((child, probability * share, end))
                elif end > after:
                    unknown.append((probability * share, end))
        return Estimate(known, sum(mass for mass, _ in unknown), max(unknown)[1])

    def _starts(self, text: bytes) -> list[tuple[int, int]]:
        """The tokens that `text` starts with, and their lengths."""
        if text not in self._prefixes:
            vocabulary, found = self.answer.vocabulary, self._prefixes.setdefault(text, [])
            for length in range(1, len(text) + 1):
                if not len(tokens := vocabulary.starting_with(text[:length])):
                    break
                # The shortest come first, and SentencePiece has two tokens for a byte.
                found += ((t, length) for t in tokens[:2].tolist() if len(vocabulary.piece(t)) == length)
        return self._prefixes[text]

    @cached_property
    def _terminators(self) -> NDArray[np.intp]:
        """The tokens that end a number."""
        vocabulary = self.answer.vocabulary
        closers = (vocabulary.starting_with(bytes([byte])) for byte in b",]} \n")
        return np.concatenate([*closers, np.array(vocabulary.end_tokens, np.intp)])
