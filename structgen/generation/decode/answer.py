"""An answer under way: its tokens, its text, and the states that follow them. It can be taken back."""

from __future__ import annotations

import enum
import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structgen.errors import ModelError
from structgen.generation.decode.branches import Branch
from structgen.generation.decode.needs import Item, Logits, Steps
from structgen.generation.decode.outline import Outline, Value
from structgen.matching import Cursor
from structgen.sampling import GrammarStage, SamplerState
from structgen.sampling.grammar import allowed_tokens

if TYPE_CHECKING:
    from structgen.llama import Model

END = b"]"
"""Among values, it stands for the end of their list."""
REST = b""
"""Among values, it stands for all that are not listed."""

_KEPT_CANDIDATES = 16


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

    def odds(self) -> Odds:
        """A summary that is small enough to keep for every step."""
        best, weights = self._best(_KEPT_CANDIDATES), np.exp(self.logits - self.logits.max())
        shares = dict(zip(self.ids[best].tolist(), (weights[best] / weights.sum()).tolist(), strict=True))
        return Odds(shares, float(self.probabilities.sum()))

    def _best(self, count: int) -> NDArray[np.intp]:
        if len(self.ids) <= count:
            return np.arange(len(self.ids))
        return self.logits.argpartition(-count)[-count:]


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


def allowed_mass(steps: Iterable[Step]) -> float:
    """The product of the allowed probability mass at each choice among `steps`."""
    return math.prod(step.odds.mass for step in steps if step.odds)


class Verdict(NamedTuple):
    """Whole values that were compared. They go by their texts, with `END` and `REST` among them."""

    start: int
    text: bytes
    """The one that was taken."""
    shares: dict[bytes, float]
    raw: dict[bytes, float]
    """The model's own probabilities, before the mask and the other features."""
    places: dict[bytes, tuple[int, int]]
    """The likeliest mention of each value that the source has."""
    unrounded: dict[bytes, Decimal]
    """What the model wrote, for the values that were rounded from it."""
    support: float = 1.0
    """A factor of the confidence: low where the model wanted none of these."""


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
        self.ignores_forbidden = False
        """For an adapter, which was trained on the allowed tokens alone: the other logits mean nothing."""
        self.outline = Outline()
        self.endings: dict[int, list[int] | None] = {}
        """After so many steps, tokens that would finish the text within the budget."""
        self.verdicts: dict[str, Verdict] = {}
        """By the pointer of the value, or of the item that the list went without."""
        self.spell = lru_cache(maxsize=4096)(partial(model.spell, errors="replace"))
        self._context_size = len(sampler.tokens)
        self.ahead = Branch()
        """The logits at the end of the answer, and after tokens that might follow."""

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
        self.ahead = self.ahead.at([step.token])
        self.tokens.append(step.token)
        self.steps.append(step)
        self.text += piece
        self.offsets.append(len(self.text))
        if self.is_json:
            self.outline.feed(piece)

    def rewind(self, count: int) -> None:
        """Keep the first `count` steps."""
        if count < len(self):
            self.ahead = Branch()
            self.stage.rewind(count)
            self.sampler.rewind(self._context_size + count)
            del self.tokens[count:], self.steps[count:], self.offsets[count + 1 :]
            self.endings = {size: tokens for size, tokens in self.endings.items() if size <= count}
            del self.text[self.offsets[-1] :]
            self.outline = Outline(self.text if self.is_json else b"")
            self.verdicts = {at: each for at, each in self.verdicts.items() if each.start < len(self.text)}

    def verdict_on(self, value: Value) -> Verdict | None:
        verdict = self.verdicts.get(value.pointer)
        return verdict if verdict and verdict.start == value.start else None

    def cursor_at(self, offset: int) -> Cursor:
        """A cursor of its own at a place in the text, or in the forced text after it."""
        count = bisect_right(self.offsets, offset) - 1
        cursor, text = self.cursor.copy(), bytes(self.text) + self.cursor.forced_bytes()
        cursor.rollback(len(self) - count)
        cursor.accept_bytes(text[self.offsets[count] : offset])
        return cursor

    def spelt(self, tokens: Iterable[int]) -> bytes:
        return b"".join(map(self.vocabulary.piece, tokens))

    def evaluate(self, paths: Iterable[Sequence[int]]) -> Steps[None]:
        """Get the logits after each of these continuations into `ahead`."""
        new = [path for path in paths if self.ahead.at(path).logits is None]
        yield from self.ahead.evaluate([*self.prompt, *self.tokens], new)
        for path in new if self.ignores_forbidden else ():
            cursor, branch = self.cursor.copy(), self.ahead.at(path)
            if all(map(cursor.accept, path)) and len(ids := allowed_tokens(cursor, self.model.n_vocab)):
                branch.keep_only(ids)

    def choice(self) -> Choice:
        """The choice at the end of the answer, which must have been evaluated."""
        assert self.ahead.logits is not None
        if not len(ids := self.stage.allowed(self.tokens)):
            raise ModelError("the model's vocabulary has no token for what the grammar needs next")
        return Choice(ids, self.ahead.logits[ids], self.ahead.probabilities(ids))
