"""How tokens are chosen: a frozen description that needs no model, and its state for one sequence."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from structgen.errors import OptionError, StructgenError
from structgen.llama.checks import Record, check_integer, check_items, check_kind
from structgen.sampling.grammar import GrammarStage
from structgen.sampling.selectors import Greedy, Selector, Softmax
from structgen.sampling.stages import (
    BuiltInStage,
    DynamicTemperature,
    MinP,
    RepetitionPenalty,
    Stage,
    TailFree,
    Temperature,
    TopK,
    TopP,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    from structgen.llama.model import Model

_KEEP_THE_BEST = (Temperature, DynamicTemperature, TopK, TopP, MinP, TailFree)


@dataclass(frozen=True, slots=True)
class Sampler(Record):
    """Runs `stages` in order, after the grammar's mask; each leaves at least `min_keep` candidates."""

    stages: Sequence[Stage] = ()
    selector: Selector = field(default_factory=Greedy)
    min_keep: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "stages", check_items("stages", self.stages))
        for stage in self.stages:
            if isinstance(stage, type) or not (isinstance(stage, BuiltInStage) or callable(stage)):
                raise OptionError(f"a stage must be one such as TopK(40), or a function; not {stage!r}")
        if not isinstance(self.selector, Selector):
            raise OptionError(
                f"selector must be Greedy(), Softmax(), Mirostat() or MirostatV2(), not {self.selector!r}"
            )
        check_integer("min_keep", self.min_keep, 1)

    @classmethod
    def standard(cls) -> Self:
        """The usual settings for free text."""
        return cls(
            [RepetitionPenalty(1.1, last_n=64), TopK(40), TopP(0.95), MinP(0.05), Temperature(0.8)], Softmax()
        )

    @classmethod
    def from_shorthand(
        cls,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        min_p: float | None = None,
    ) -> Self:
        """The given stages in the standard order, then softmax. With none, or a temperature of 0, greedy."""
        given = ((TopK, top_k), (TopP, top_p), (MinP, min_p), (Temperature, temperature))
        stages: list[Stage] = [kind(value) for kind, value in given if value is not None]  # type: ignore[arg-type]
        return cls(stages, Softmax()) if stages and temperature != 0 else cls()

    @property
    def is_greedy(self) -> bool:
        """Whether the choice is always the allowed token with the highest logit."""
        return all(isinstance(stage, _KEEP_THE_BEST) for stage in self.stages) and (
            isinstance(self.selector, Greedy) or Temperature(0) in self.stages
        )

    def start(
        self,
        model: Model,
        *,
        seed: int | None = None,
        grammar: GrammarStage | None = None,
        context: Iterable[int] = (),
    ) -> SamplerState:
        """The state for one sequence whose tokens so far are `context`. Without a seed it is random."""
        return SamplerState(self, model, seed, grammar, context)


class SamplerState:
    """Made by `Sampler.start`. For each token call `sample`, then `accept` with the one that is kept."""

    def __init__(
        self,
        sampler: Sampler,
        model: Model,
        seed: int | None,
        grammar: GrammarStage | None,
        context: Iterable[int],
    ) -> None:
        # Describing a sampler must not cost numpy and llama.cpp; running one does.
        from structgen.llama.model import Model
        from structgen.sampling.chain import Chain

        self.sampler = sampler
        self.model = check_kind("model", model, Model)
        self.seed = secrets.randbits(31) if seed is None else check_integer("seed", seed, -(2**63), 2**64 - 1)
        """The seed in use, which repeats this sequence if it is given again."""
        self.grammar = grammar
        self._tokens = _check_tokens(model, check_items("context", context))
        self._context_size = len(self._tokens)
        self._chain = Chain(
            sampler.stages, sampler.selector, sampler.min_keep, sampler.is_greedy, model, self.seed
        )
        if grammar is not None:
            if check_kind("grammar", grammar, GrammarStage).model is not model:
                raise OptionError("the GrammarStage was made for another model; make one for this model")
            grammar.advance(self._tokens)

    @property
    def tokens(self) -> Sequence[int]:
        """The context and every token accepted since."""
        return tuple(self._tokens)

    def sample(self, logits: ArrayLike) -> int:
        """Choose the next token from the logits of the whole vocabulary. It is not accepted yet."""
        allowed = None if self.grammar is None else self.grammar.allowed(self._tokens)
        return self._chain.choose(self._chain.masked(logits, allowed), self._tokens)

    def select(self, ids: NDArray[np.integer[Any]], logits: ArrayLike) -> int:
        """Choose among candidates that are already masked: `logits[i]` is that of the token `ids[i]`."""
        return self._chain.choose(self._chain.paired(ids, logits), self._tokens)

    def accept(self, token: int, grammar: bool = True) -> None:
        """Add a token to the sequence. With `grammar=False` the grammar does not see it; penalties do."""
        self._tokens.append(self.model.check_token(token))
        try:
            if self.grammar is not None and grammar:
                self.grammar.advance(self._tokens)
            elif self.grammar is not None:
                self.grammar.skip(self._tokens)
        except StructgenError:
            self.rewind(len(self._tokens) - 1)
            raise

    def rewind(self, position: int) -> None:
        """Keep only the first `position` tokens. Random numbers and Mirostat's mu go on."""
        position = check_integer("position", position, 0, len(self._tokens))
        if self.grammar is not None:
            self.grammar.rewind(position)
        del self._tokens[position:]
        self._context_size = min(self._context_size, position)
        self._chain.restart_stages()

    def reset(self) -> None:
        """Go back to just after `start`, seed and all."""
        self.rewind(self._context_size)
        self._chain.restart_selector()


def _check_tokens(model: Model, tokens: Sequence[int]) -> list[int]:
    # A prompt can be long, so the usual case is settled without a loop in Python.
    if set(map(type, tokens)) == {int} and min(tokens) >= 0 and max(tokens) < model.n_vocab:
        return list(tokens)
    return [model.check_token(token) for token in tokens]
