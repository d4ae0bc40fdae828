"""The probability that the model goes on with some text, from as many of its tokens as were evaluated."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from structgen.generation.choosing.slot import Column, Indices
from structgen.generation.decode.answer import Answer
from structgen.matching import Vocabulary

Path: TypeAlias = tuple[int, ...]

TINY = 1e-30

_LONGEST_TOKEN = 32
_CHUNK = re.compile(rb" ?[^ ]{1,256}| ")
"""Tokenizers begin a new token at a space, so the tokens of a text are those of its chunks."""


class Estimate(NamedTuple):
    known: float
    open: float = 0.0
    """The probability of tokens that begin the text, but after which nothing has been evaluated."""
    frontier: Path = ()
    """The likeliest of those tokens."""
    unread: bytes = b""
    """What is left of the text after them."""

    @property
    def bound(self) -> float:
        return self.known + self.open


class Lookahead:
    """For texts that follow the answer and then `lead`, which is decided and not yet written as tokens."""

    def __init__(self, answer: Answer, lead: bytes, room: int, base: Path = ()) -> None:
        """`room` is the most tokens that the answer may have. `base` comes between it and the lead."""
        self.answer, self.lead, self.room = answer, lead, room
        self._base, self._root = base, answer.ahead.at(base)
        self._scale = 1.0

    def after(self, text: bytes) -> Lookahead:
        """For what follows more text, of which only the last token is evaluated."""
        tokens = self.tokens(self.lead + text)
        return Lookahead(self.answer, self.answer.spelt(tokens[-1:]), self.room, (*self._base, *tokens[:-1]))

    def take_lead_as_given(self) -> None:
        """Once it has been evaluated, so that the probabilities of all texts add up to 1."""
        self._scale = 1 / max(self.estimate(b"").bound, TINY)

    def estimate(self, text: bytes, *, is_number: bool = False) -> Estimate:
        """Of going on with `text` and then anything. A number has to end there."""
        known, mass, frontier, unread = self.answer.estimator.estimate(
            self._root, self.lead + text, is_number
        )
        return Estimate(
            known * self._scale, mass * self._scale, (*self._base, *frontier) if mass else (), unread
        )

    def estimate_all(self, texts: list[tuple[bytes, bool]]) -> tuple[Column, Column, Indices, Indices]:
        """For texts and whether each is a number: `known`, `open`, a number for each frontier, and the
        length of `unread`."""
        known, mass, groups, unread = self.answer.estimator.estimate_all(self._root, self.lead, texts)
        scale = self._scale
        return np.array(known) * scale, np.array(mass) * scale, np.array(groups, np.intp), np.array(unread)

    def missing(self, estimate: Estimate, *, is_number: bool = False) -> list[Path]:
        """What to evaluate to read a text to its end, as far as there is room."""
        return self._reading(estimate.frontier, estimate.unread, is_number) if estimate.open else []

    def paths_through(self, value: bytes) -> list[Path]:
        """What to evaluate to read the lead and a whole value."""
        return self._reading(self._base, self.lead + value, is_number(value))

    def _reading(self, start: Path, text: bytes, is_number: bool) -> list[Path]:
        is_quoted = text.endswith(b'"') and not text.endswith(b' "')
        tokens = self.tokens(text[:-1] if is_quoted else text)
        return self._fitting(
            (*start, *tokens[:size]) for size in range(len(tokens) + (is_quoted or is_number))
        )

    def opening_paths(self, opening: bytes) -> list[Path]:
        """What to evaluate to know how the model goes on after the lead and an opening."""
        tokens = self.tokens(self.lead + opening)
        return self._fitting((*self._base, *tokens[:size]) for size in range(len(tokens) + 1))

    def _fitting(self, paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if len(self.answer) + len(path) < self.room]

    def tokens(self, text: bytes) -> list[int]:
        return [token for chunk in _CHUNK.findall(text) for token in self.answer.spell(chunk)]


def is_number(value: bytes) -> bool:
    return value[-1:].isdigit()


def token_prefixes(vocabulary: Vocabulary, text: bytes) -> list[int]:
    """The tokens that `text` starts with."""
    found: list[int] = []
    for size in range(1, min(len(text), _LONGEST_TOKEN) + 1):
        # The shortest come first, and SentencePiece has two tokens for a byte.
        tokens = vocabulary.starting_with(text[:size])[:2].tolist()
        found += (token for token in tokens if len(vocabulary.piece(token)) == size)
    return found


def starting_with_any(vocabulary: Vocabulary, text: bytes, following: bytes) -> NDArray[np.intp]:
    """The tokens that spell `text` and then one of the `following` bytes."""
    found = (vocabulary.starting_with(text + bytes([byte])) for byte in following)
    return np.concatenate([np.zeros(0, np.intp), *found])


def agreeing_tokens(vocabulary: Vocabulary, text: bytes, following: bytes | None = None) -> NDArray[np.intp]:
    """The tokens that spell a start of `text`, or all of it and more."""
    if following is None:
        longer = vocabulary.starting_with(text).astype(np.intp)
    else:
        longer = starting_with_any(vocabulary, text, following)
    return np.append(longer, np.array(token_prefixes(vocabulary, text), np.intp))
