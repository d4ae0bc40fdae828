"""An answer under way: its tokens, its text, and the states that follow them. It can be taken back."""

from __future__ import annotations

import enum
import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structgen.errors import ModelError
from structgen.generation.decode.needs import Item, Logits, Need, Steps
from structgen.generation.decode.outline import Outline
from structgen.matching import Cursor
from structgen.sampling import GrammarStage, SamplerState
from structgen.sampling.grammar import allowed_tokens

if TYPE_CHECKING:
    from structgen.llama import Model

OPENINGS = (b'"', b"[", b"{", b"")
"""What stands for a string, an array, an object or any other value that has not been written."""

_KEPT_CANDIDATES = 16
_LARGEST = 1e30


class Origin(enum.Enum):
    CHOSEN = enum.auto()
    FORCED = enum.auto()
    """The grammar left no other text."""
    CUT = enum.auto()
    """Written to end something that the model would have gone on with."""


@dataclass(frozen=True, slots=True)
class Choice:
    """The allowed tokens at one place."""

    ids: NDArray[np.intp]
    logits: Logits
    probabilities: Logits
    """As the model gave them, before the mask."""

    def where(self, kept: NDArray[np.bool_]) -> Choice:
        return Choice(self.ids[kept], self.logits[kept], self.probabilities[kept])

    def likeliest(self, count: int) -> list[tuple[int, float]]:
        best = self._best(count)
        return list(zip(self.ids[best].tolist(), self.probabilities[best].tolist(), strict=True))

    def odds(self) -> Odds:
        """A summary that is small enough to keep for every step."""
        best, weights = self._best(_KEPT_CANDIDATES), np.exp(self.logits - self.logits.max())
        shares = dict(zip(self.ids[best].tolist(), (weights[best] / weights.sum()).tolist(), strict=True))
        return Odds(shares, float(self.probabilities.sum()))

    def _best(self, count: int) -> NDArray[np.intp]:
        if len(self.ids) <= count:
            return np.arange(len(self.ids))
        return np.argpartition(self.logits, -count)[-count:]


class Odds(NamedTuple):
    shares: dict[int, float]
    """The likeliest tokens, with their shares of what was allowed."""
    mass: float
    """The allowed probability mass: how much of the model's probability was on allowed tokens."""


@dataclass(frozen=True, slots=True)
class Step:
    token: int
    origin: Origin
    odds: Odds | None = None
    """None where the model was not asked."""
    verdict: Verdict | None = None


def allowed_mass(steps: Iterable[Step]) -> float:
    """The product of the allowed probability mass at each choice among `steps`."""
    return math.prod(step.odds.mass for step in steps if step.odds)


class Claim(NamedTuple):
    """What a field had begun to copy from the source when it gave way to null."""

    text: bytes
    doubt: float
    """The share of its confidence that another field with this text loses."""


class Verdict(NamedTuple):
    """Whole values that were weighed against each other, on the first step of the one that won."""

    start: int
    shares: dict[bytes, float]
    """By their text. A value that is open to any text stands here as one of `OPENINGS`."""
    raw: dict[bytes, float]
    """The model's own probabilities, before the mask and the policy's adjustments."""
    claim: Claim | None = None


class Answer:
    def __init__(
        self, model: Model, prompt: list[Item], stage: GrammarStage, sampler: SamplerState, *, is_json: bool
    ) -> None:
        self.model, self.prompt, self.stage, self.sampler = model, prompt, stage, sampler
        self.vocabulary = model.vocabulary
        self.tokens: list[int] = []
        self.steps: list[Step] = []
        self.offsets = [0]
        """Where each step starts in the text, and last where the text ends."""
        self.text = bytearray()
        self.is_json = is_json
        self.outline = Outline()
        self.endings: dict[int, list[int] | None] = {}
        """After so many steps, tokens that would finish the text within the budget."""
        self._context_size = len(sampler.tokens)
        self._evaluated: list[int] = []
        self._logits: dict[int, Logits] = {}
        """After so many of the tokens that were evaluated last."""

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def cursor(self) -> Cursor:
        return self.stage.cursor

    @property
    def is_closed(self) -> bool:
        return self.outline.is_closed or (self.cursor.is_complete and self._is_at_end())

    def _is_at_end(self) -> bool:
        return not (self.cursor.allowed_bytes() or self.stage.grammar.program.has_terminals)

    def push(self, step: Step) -> None:
        self.stage.advance([*self.tokens, step.token])
        self.sampler.accept(step.token)
        piece = self.vocabulary.piece(step.token)
        self.tokens.append(step.token)
        self.steps.append(step)
        self.text += piece
        self.offsets.append(len(self.text))
        if self.is_json:
            self.outline.feed(piece)

    def rewind(self, count: int) -> None:
        """Keep the first `count` steps."""
        if count < len(self):
            self.stage.rewind(count)
            self.sampler.rewind(self._context_size + count)
            del self.tokens[count:], self.steps[count:], self.offsets[count + 1 :]
            self.endings = {size: tokens for size, tokens in self.endings.items() if size <= count}
            del self.text[self.offsets[-1] :]
            self.outline = Outline(self.text if self.is_json else b"")

    def cursor_at(self, offset: int) -> Cursor:
        """A cursor of its own at a place in the text, or in the forced text after it."""
        count = bisect_right(self.offsets, offset) - 1
        cursor, text = self.cursor.copy(), bytes(self.text) + self.cursor.forced_bytes()
        cursor.rollback(len(self) - count)
        cursor.accept_bytes(text[self.offsets[count] : offset])
        return cursor

    def spelt(self, tokens: Iterable[int]) -> bytes:
        return b"".join(map(self.vocabulary.piece, tokens))

    def choice(self, logits: Logits, path: Iterable[int] = ()) -> Choice:
        """The choice at the end of the answer, or after some tokens that are only being considered."""
        if not path:
            ids = self.stage.allowed(self.tokens)
        else:
            ahead = self.cursor.copy()
            for token in path:
                ahead.accept(token)
            ids = allowed_tokens(ahead, len(logits))
        if not len(ids):
            raise ModelError("the model's vocabulary has no token for what the grammar needs next")
        if not np.isfinite(highest := logits.max()):
            if np.isnan(highest):
                raise ModelError("the model's logits hold NaN; check its file, adapters and RoPE parameters")
            highest = (logits := logits.clip(-_LARGEST, _LARGEST)).max()
        weights = np.exp(logits - highest)
        return Choice(ids, np.maximum(logits[ids], -_LARGEST), weights[ids] / weights.sum())

    def has_logits(self, tokens: list[int]) -> bool:
        return len(tokens) in self._logits and self._evaluated[: len(tokens)] == tokens

    def logits(self, tokens: list[int], drafts: Iterable[list[int]] = ()) -> Steps[Logits]:
        """The logits after `tokens`. Each draft continues the last, and its logits are kept for later."""
        if not self.has_logits(tokens):
            evaluated, lengths = list(tokens), [len(tokens)]
            for draft in drafts:
                evaluated += draft
                lengths.append(len(evaluated))
            [rows] = yield [Need([*self.prompt, *evaluated], [len(self.prompt) + count for count in lengths])]
            self._evaluated, self._logits = evaluated, dict(zip(lengths, rows, strict=False))
        return self._logits[len(tokens)]
