"""The protocol between the loop and a policy. The policy reads the answer, and only the loop changes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from structgen.generation.decode.answer import Choice, Step
from structgen.generation.decode.needs import Steps


@dataclass(frozen=True, slots=True)
class Provisional:
    """Take these steps for now. They are not streamed until a commit."""

    steps: Sequence[Step]


@dataclass(frozen=True, slots=True)
class Commit:
    """Take these steps, and keep the provisional ones."""

    steps: Sequence[Step] = ()


@dataclass(frozen=True, slots=True)
class Rewind:
    """Keep the first `count` steps of the answer, and then take these."""

    count: int
    steps: Sequence[Step]


Move: TypeAlias = Provisional | Commit | Rewind


class Policy(Protocol):
    def choose(self, next_token: Callable[[], Steps[Choice]], *, is_closing: bool) -> Steps[Move]:
        """The move at a choice. Once the budget is so short that the answer `is_closing`, it is a commit."""

    def review(self) -> Move | None:
        """Called after each addition while steps are provisional. None leaves them so."""

    def reset(self) -> None:
        """The loop has rewound the answer for a reason of its own, so nothing is provisional."""
