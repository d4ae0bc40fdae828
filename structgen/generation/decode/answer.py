"""An answer under way: its tokens, its text, and the states that follow them. It can be taken back."""

from __future__ import annotations

import enum
import math
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from structgen.errors import ModelError
from structgen.generation.decode.branches import LARGEST, evaluate, finite
from structgen.generation.decode.needs import GreedyRun, Item, Logits, Need, Steps
from structgen.generation.decode.outline import Outline, Value
from structgen.matching import Branch, Cursor, Estimator, Ranking, rank, step_greedily
from structgen.sampling import GrammarStage, SamplerState
from structgen.sampling.grammar import allowed_tokens

if TYPE_CHECKING:
    from structgen.llama import Model

Drafts: TypeAlias = Callable[[], Iterable[Sequence[int]]]
"""Gives continuations of an answer whose logits will probably be asked for."""

END = b"]"
"""Among values, it stands for the end of their list."""
REST = b""
"""Among values, it stands for all that are not listed."""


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
    row: Logits
    """The logits of the whole vocabulary."""

    def where(self, kept: NDArray[np.bool_]) -> Choice:
        return Choice(self.ids[kept], self.row)


class Step(NamedTuple):
    token: int
    origin: Origin
    ranking: Ranking | None = None
    """None where the model was not asked."""


def allowed_mass(steps: Iterable[Step]) -> float:
    """The product of the allowed probability mass at each choice among `steps`."""
    return math.prod(step.ranking.mass for step in steps if step.ranking)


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
        self.vocabulary, self.cursor = model.vocabulary, stage.cursor
        self.is_greedy = sampler.sampler.is_greedy and stage.masks == "compiled"
        """Whether the sampler's token is the best that the cursor allows."""
        self.tokens: list[int] = []
        self.steps: list[Step] = []
        self.offsets = [0]
        """Where each step starts in the text, and last where the text ends."""
        self.text = bytearray()
        self.picked = 0
        """Where in the text the last token ends that the loop took without asking the policy."""
        self.is_json = is_json
        self.ignores_forbidden = False
        """For an adapter, which was trained on the allowed tokens alone: the other logits mean nothing."""
        self.outline = Outline()
        self.endings: dict[int, list[int] | None] = {}
        """After so many steps, tokens that would finish the text within the budget."""
        self.verdicts: dict[str, Verdict] = {}
        """By the pointer of the value, or of the item that the list went without."""
        self.spell = partial(model.spell, errors="replace")
        self.estimator = Estimator(self.vocabulary, self.spell)
        self._context_size = len(sampler.tokens)
        self.ahead = Branch()
        """The logits that were asked for: at the end of the answer, and after tokens that might follow."""
        self.drafted = Branch()
        """Those and the logits after drafts. No choice reads these, so none depends on what was drafted."""
        self.rankings: deque[Ranking] = deque()
        """From a greedy run: at the end of the answer, and after each best token from there on."""

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def is_closed(self) -> bool:
        return self.outline.is_closed or (self.cursor.is_complete and self._is_at_end())

    def _is_at_end(self) -> bool:
        return not (self.cursor.allowed_bytes() or self.stage.grammar.program.has_terminals)

    def push(self, step: Step) -> None:
        token = step.token
        self.stage.accept(token)
        if not self.is_greedy:
            self.sampler.accept(token)
        piece = self.vocabulary.pieces[token]
        self.ahead, self.drafted = self.ahead.at((token,)), self.drafted.at((token,))
        if self.rankings and self.rankings.popleft().best != token:
            self.rankings.clear()
        self.tokens.append(token)
        self.steps.append(step)
        self.text += piece
        self.offsets.append(len(self.text))
        if self.is_json:
            self.outline.feed(piece)

    def rewind(self, count: int) -> None:
        """Keep the first `count` steps."""
        if count < len(self):
            self.ahead, self.drafted, self.rankings = Branch(), Branch(), deque()
            self.stage.rewind(count)
            if not self.is_greedy:
                self.sampler.rewind(self._context_size + count)
            del self.tokens[count:], self.steps[count:], self.offsets[count + 1 :]
            self.picked = 0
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

    def evaluate(self, paths: Iterable[Sequence[int]], drafts: Drafts = tuple) -> Steps[None]:
        """Get the logits after each of these continuations into `ahead`.

        If that takes a decode call, the `drafts` go with it, which may save the next one.
        """
        new = [path for path in paths if self.ahead.at(path).logits is None]
        if missing := [path for path in new if not self.has_logits(path)]:
            missing += (path for path in drafts() if not self.has_logits(path))
            yield from evaluate(self.drafted, [*self.prompt, *self.tokens], missing)
        for path in new:
            self.ahead.at(path).logits = self.drafted.at(path).logits
        for path in new if self.ignores_forbidden else ():
            cursor, branch = self.cursor.copy(), self.ahead.at(path)
            if all(map(cursor.accept, path)) and len(ids := allowed_tokens(cursor, self.model.n_vocab)):
                assert branch.logits is not None
                kept = np.full_like(branch.logits, -LARGEST)
                kept[ids] = branch.logits[ids]
                branch.logits = kept

    def has_logits(self, path: Sequence[int] = ()) -> bool:
        return self.drafted.at(path).logits is not None

    def choice(self) -> Choice:
        """The choice at the end of the answer, which must have been evaluated."""
        assert self.ahead.logits is not None
        if not len(ids := self.stage.allowed(self.tokens)):
            raise ModelError("the model's vocabulary has no token for what the grammar needs next")
        return Choice(ids, self.ahead.logits)

    def rank(self, drafts: list[list[int]], most_steps: int) -> Steps[Ranking]:
        """The allowed tokens at the end of the answer, for a greedy sampler.

        With them come the logits after the `drafts`, or else the rankings of a greedy run of some steps.
        """
        if drafts or self.has_logits() or self.ignores_forbidden:
            yield from self.evaluate([()], lambda: drafts)
        else:
            items, run = [*self.prompt, *self.tokens], GreedyRun(self.cursor.copy(), most_steps)
            [rows] = yield [Need(items, [len(items)], run)]
            if run.rankings:
                self.rankings.extend(run.rankings)
                return run.rankings[0]
            self.ahead.logits = self.drafted.logits = finite(*rows)
        assert self.ahead.logits is not None
        [(found, _)] = step_greedily([self.cursor.copy()], self.ahead.logits, [0])
        if found is None:  # No token is allowed, or the step is too much work. The mask tells which.
            choice = self.choice()
            found = rank(choice.ids, choice.row)
        assert found is not None
        return found
