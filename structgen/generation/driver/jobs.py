"""A job written as a generator, which is resumed only by its own caller and under no shared lock.

So a validator sees its caller's context variables, holds up no other request, and may itself generate.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from structgen.errors import ModelError, StructgenError
from structgen.generation.backends.base import Attempt
from structgen.generation.model import Job
from structgen.generation.result import Result, Usage

Waits: TypeAlias = Generator[Sequence[Attempt | Job], None, Result[Any]]
"""It yields what it waits for, and is resumed when one of those has ended. It cancels what it began."""


class GeneratorJob(Job):
    def __init__(self, steps: Waits) -> None:
        self._began = time.perf_counter()
        self._steps = steps
        self._awaited: Sequence[Attempt | Job] = ()
        self._is_cancelled = False
        self._running = threading.Lock()
        """Held while the generator runs, so that no other thread closes it meanwhile."""
        self.poll()

    @property
    def text(self) -> str:
        if self.result is not None:
            return self.result.text
        return "".join(each.text for each in self._awaited if isinstance(each, Attempt))

    @property
    def reasoning(self) -> str:
        return "".join(each.reasoning for each in self._awaited if isinstance(each, Attempt))

    @property
    def content(self) -> str:
        return "".join(each.content for each in self._awaited if isinstance(each, Attempt))

    @property
    def usage(self) -> Usage:
        if self.result is not None:
            return self.result.usage
        return sum((each.usage for each in self._awaited), Usage())

    def advance(self) -> None:
        if self.result is None and not self._is_cancelled and not any(map(_has_ended, self._awaited)):
            self._awaited[0].advance()
        self.poll()

    def poll(self) -> None:
        if self._awaited and not self._is_cancelled and not any(map(_has_ended, self._awaited)):
            return
        with self._running:
            self._resume()
        if self._is_cancelled:  # Perhaps just now, when it could not be closed.
            self.cancel()

    def _resume(self) -> None:
        try:
            while self.result is None and not self._is_cancelled:
                if self._awaited and not any(map(_has_ended, self._awaited)):
                    return
                self._awaited = next(self._steps)
        except StopIteration as stop:
            usage = replace(stop.value.usage, total_seconds=time.perf_counter() - self._began)
            self.result = replace(stop.value, usage=usage)
        except StructgenError as error:
            self.result = Result.failure(error)
        if self.result is None:
            self.result = Result.failure(ModelError("the generation was cancelled"))

    def cancel(self) -> None:
        self._is_cancelled = True
        if self._running.acquire(blocking=False):  # Otherwise its caller closes it, at its next wait.
            try:
                self._steps.close()
            finally:
                self._running.release()


def _has_ended(awaited: Attempt | Job) -> bool:
    if isinstance(awaited, Attempt):
        return awaited.outcome is not None
    awaited.poll()
    return awaited.result is not None
