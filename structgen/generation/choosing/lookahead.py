"""The probability that the model goes on with some text, from as many of its tokens as were evaluated."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from structgen.generation.decode.answer import Answer
from structgen.generation.decode.branches import Branch
from structgen.matching import Vocabulary

Path: TypeAlias = tuple[int, ...]

TINY = 1e-30

_LONGEST_TOKEN = 32
_CHUNK = re.compile(rb" ?[^ ]{1,256}| ")
"""Tokenizers begin a new token at a space, so the tokens of a text are those of its chunks."""
_PUNCTUATION = re.compile(rb"[^\w\x80-\xff]{0,8}")
_NEGLIGIBLE = 0.02


class _Way(NamedTuple):
    """Tokens that spell the first `size` bytes of a text."""

    probability: float
    path: Path
    size: int
    branch: Branch


class Estimate(NamedTuple):
    known: float
    open: float = 0.0
    """The probability of tokens that begin the text, but after which nothing has been evaluated."""
    frontier: Path = ()
    """The likeliest of those tokens."""
    unread: bytes = b""
    """What is left of the text after them."""
    waiting: Sequence[_Way] = ()

    @property
    def bound(self) -> float:
        return self.known + self.open


class Lookahead:
    """For texts that follow the answer and then `lead`, which is decided and not yet written as tokens."""

    def __init__(self, answer: Answer, lead: bytes, room: int, base: Path = ()) -> None:
        """`room` is the most tokens that the answer may have. `base` comes between it and the lead."""
        self.answer, self.lead, self.room = answer, lead, room
        self._vocabulary, self._base, self._root = answer.vocabulary, base, answer.ahead.at(base)
        self._steps: dict[tuple[Branch, bytes, bool], tuple[float, list[tuple[int, int, float]]]] = {}
        self._estimates: dict[bytes, Estimate] = {}
        self._scale = 1.0

    def after(self, text: bytes) -> Lookahead:
        """For what follows more text, of which only the last token is evaluated."""
        tokens = self.tokens(self.lead + text)
        return Lookahead(self.answer, self.answer.spelt(tokens[-1:]), self.room, (*self._base, *tokens[:-1]))

    def take_lead_as_given(self) -> None:
        """Once it has been evaluated, so that the probabilities of all texts add up to 1."""
        self._scale = 1 / max(self.estimate(b"").bound, TINY)
        self._estimates.clear()

    def estimate(self, text: bytes, *, is_number: bool = False) -> Estimate:
        """Of going on with `text` and then anything. A number has to end there.

        A text that was asked for before goes on from where it waited. A number starts over, since what
        follows its comma can change its probability even after it has been read.
        """
        before = None if is_number else self._estimates.get(text)
        if before is None:
            before = Estimate(0.0, waiting=[_Way(self._scale, self._base, 0, self._root)])
        elif all(way.branch.logits is None for way in before.waiting):
            return before
        found = self._continued(before, self.lead + text, is_number=is_number)
        if not is_number:
            self._estimates[text] = found
        return found

    def _continued(self, before: Estimate, text: bytes, *, is_number: bool) -> Estimate:
        known, pending, waiting = before.known, list(before.waiting), []
        for way in pending:
            probability, path, offset, branch = way
            if offset == len(text) and not is_number:
                known += probability
            elif branch.logits is None:
                waiting.append(way)
            elif offset == len(text):
                known += probability * self._ends_number(branch)
            else:
                end = _CHUNK.match(text, offset).end()  # type: ignore[union-attr]
                whole, parts = self._next(branch, text[offset:end], is_last=end == len(text))
                known += 0.0 if is_number else probability * whole
                for token, size, share in parts:
                    if is_number or offset + size < len(text):
                        pending.append(
                            _Way(probability * share, (*path, token), offset + size, branch.child(token))
                        )
        if (mass := sum(way.probability for way in waiting)) <= known * _NEGLIGIBLE:
            return Estimate(known)
        likeliest = max(waiting, key=attrgetter("probability"))
        return Estimate(known, mass, likeliest.path, text[likeliest.size :], waiting)

    def missing(self, estimate: Estimate, *, is_number: bool = False) -> list[Path]:
        """What to evaluate to read a text to its end, as far as there is room."""
        if not estimate.open:
            return []
        is_quoted = estimate.unread.endswith(b'"') and not estimate.unread.endswith(b' "')
        tokens = self.tokens(estimate.unread[:-1] if is_quoted else estimate.unread)
        sizes = range(len(tokens) + (is_quoted or is_number))
        return self._fitting((*estimate.frontier, *tokens[:size]) for size in sizes)

    def opening_paths(self, opening: bytes) -> list[Path]:
        """What to evaluate to know how the model goes on after the lead and an opening."""
        tokens = self.tokens(self.lead + opening)
        return self._fitting((*self._base, *tokens[:size]) for size in range(len(tokens) + 1))

    def _fitting(self, paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if len(self.answer) + len(path) < self.room]

    def tokens(self, text: bytes) -> list[int]:
        return [token for chunk in _CHUNK.findall(text) for token in self.answer.spell(chunk)]

    def _next(
        self, branch: Branch, chunk: bytes, *, is_last: bool
    ) -> tuple[float, list[tuple[int, int, float]]]:
        """The probability of the tokens that spell all of a last chunk; and those that begin it, with sizes.

        A word has one usual tokenisation. Punctuation has several, by what comes after it: `"}` and `]}`,
        or `"}]` and `,`.
        """
        if (key := (branch, chunk, is_last)) not in self._steps:
            vocabulary = self._vocabulary
            whole = branch.mass(vocabulary.starting_with(chunk)) if is_last else 0.0
            usual = self.answer.spell(chunk)[:1]
            marks = token_prefixes(vocabulary, _PUNCTUATION.match(chunk)[0])  # type: ignore[index]
            shares = {token: branch.probability(token) for token in (*usual, *marks)}
            least = _NEGLIGIBLE * max(whole, *shares.values(), 0.0)
            parts = [(t, len(vocabulary.pieces[t]), p) for t, p in shares.items() if p >= least or t in usual]
            self._steps[key] = whole, parts
        return self._steps[key]

    def _ends_number(self, branch: Branch) -> float:
        """A comma ends a number unless a digit follows it, as in `25,000`."""
        found = branch.mass(self._closers)
        for comma in token_prefixes(self._vocabulary, b","):
            if (child := branch.children.get(comma)) and child.logits is not None:
                found -= branch.probability(comma) * child.mass(self._digits)
        return max(found, 0.0)

    @cached_property
    def _closers(self) -> NDArray[np.intp]:
        return np.append(starting_with_any(self._vocabulary, b"", b",]} \n"), self._vocabulary.end_tokens)

    @cached_property
    def _digits(self) -> NDArray[np.intp]:
        return starting_with_any(self._vocabulary, b"", b"0123456789")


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
