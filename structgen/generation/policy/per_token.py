"""The plain policy: the sampler takes one allowed token at a time."""

from __future__ import annotations

from collections.abc import Callable

from structgen.generation.decode.answer import Answer, Choice, Origin, Step, Verdict
from structgen.generation.decode.moves import Commit, Move
from structgen.generation.decode.needs import Steps


class TokenPolicy:
    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    def choose(self, next_token: Callable[[], Steps[Choice]], *, is_closing: bool) -> Steps[Move]:
        return Commit([self._sample((yield from next_token()))])

    def review(self) -> Move | None:
        return None

    def reset(self) -> None:
        return

    def _sample(self, choice: Choice, verdict: Verdict | None = None) -> Step:
        token = self._answer.sampler.select(choice.ids, choice.logits)
        return Step(token, Origin.CHOSEN, choice.odds(), verdict)
