"""The plain policy, and the protocol of all: a policy reads the answer, and only the loop changes it."""

from __future__ import annotations

from collections.abc import Callable

from structgen.generation.decode.answer import Answer, Choice, Origin, Step
from structgen.generation.decode.needs import Steps
from structgen.matching import rank


class TokenPolicy:
    """The sampler takes one allowed token at a time."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    def is_plain(self) -> bool:
        """Whether `choose` would leave the next token to the sampler, so that the loop need not call it."""
        return True

    def choose(self, next_token: Callable[[], Steps[Choice]]) -> Steps[list[Step]]:
        """The next steps, where the grammar forces none."""
        return [self.sample((yield from next_token()))]

    def reset(self) -> None:
        """The loop has rewound the answer for a reason of its own."""

    def sample(self, choice: Choice) -> Step:
        token = self._answer.sampler.select(choice.ids, choice.row[choice.ids])
        return Step(token, Origin.CHOSEN, rank(choice.ids, choice.row))
