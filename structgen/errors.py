"""Every error that structgen raises. Each says what went wrong, where, and what to do about it."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any


class StructgenError(Exception):
    """The base of all errors. The place is a JSON pointer, or a line and column, in an optional file."""

    def __init__(
        self,
        message: str,
        *,
        path: str | None = None,
        pointer: str | None = None,
        line: int | None = None,
        column: int | None = None,
        excerpt: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.path = path
        self.pointer = pointer
        self.line = line
        self.column = column
        self.excerpt = excerpt
        """The line of source that `line` and `column` point into."""

    def __str__(self) -> str:
        place = [
            self.path,
            None if self.line is None else f"line {self.line}",
            None if self.column is None else f"column {self.column}",
            None if self.pointer is None else f"at {self.pointer or 'the root'}",
        ]
        prefix = ", ".join(part for part in place if part)
        text = f"{prefix}: {self.message}" if prefix else self.message
        if self.excerpt is not None:
            start = max(0, (self.column or 1) - 60)
            text += f"\n    {self.excerpt[start : start + 100].expandtabs(1)}"
            if self.column is not None:
                text += f"\n    {' ' * (self.column - 1 - start)}^"
        return text

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses take required keywords, which the default would not pass when unpickling.
        return Exception.__new__, (type(self), *self.args), self.__dict__


class OptionError(StructgenError, ValueError):
    """An argument or option is unknown, out of range, or of the wrong kind."""


class InputError(StructgenError):
    """A file or record cannot be read or written."""


class LimitError(StructgenError):
    """Something is larger than a field of `Limits` allows."""


class GrammarError(StructgenError):
    """A GBNF or Lark grammar, or a regular expression, is malformed or cannot run."""


class SchemaError(StructgenError):
    """A schema is malformed, matches nothing, or cannot be enforced as strictly as was asked."""


class ModelError(StructgenError):
    """A model cannot be found, downloaded, converted, loaded or run."""


class ClosedError(ModelError):
    """A model or one of its parts was used after `close`."""


class CacheFullError(ModelError):
    """The KV cache has no room for a batch. The context still works."""


class BatchError(ModelError):
    """A batch cannot hold, or a context cannot decode, what it was given."""


class ImageError(StructgenError):
    """An image cannot be read, or the model cannot see."""


class ServerError(ModelError):
    """A model server cannot be reached, or gave no usable reply."""


class BudgetError(StructgenError):
    """The context or `max_tokens` has no room for the prompt and the shortest valid answer."""

    def __init__(self, message: str, *, needed: int, available: int) -> None:
        super().__init__(message)
        self.needed = needed
        self.available = available


class MaxTokensError(BudgetError):
    """It is `max_tokens` that has no room, and not the context."""


class TruncationError(StructgenError):
    """The answer did not end by itself. `text` holds what was written until then."""

    def __init__(self, message: str, *, text: str, pointer: str | None = None) -> None:
        super().__init__(message, pointer=pointer)
        self.text = text


@dataclass(frozen=True, slots=True)
class Problem:
    """One reason why a value is invalid. `pointer` leads into the JSON text, not into the schema."""

    pointer: str
    message: str
    relates_values: bool = field(default=False, compare=False, repr=False)
    """Whether the check looks at several values, so that the fault may be the source's own."""

    def under(self, pointer: str) -> Problem:
        """The same problem, where its value stands at `pointer` in a larger one."""
        return replace(self, pointer=pointer + self.pointer)

    def __str__(self) -> str:
        return f"{self.pointer}: {self.message}" if self.pointer else self.message


@dataclass(frozen=True, slots=True)
class Attempt:
    """A text that failed validation, and why."""

    text: str
    problems: tuple[Problem, ...]


class ValidationError(StructgenError):
    """No attempt gave a valid value. `text` and `problems` are those of the last one."""

    def __init__(self, *attempts: Attempt) -> None:
        self.attempts = attempts
        self.text = attempts[-1].text
        self.problems = attempts[-1].problems
        first, *others = self.problems
        reasons = "; ".join([first.message, *map(str, others[:4])])
        tries = f" after {len(attempts)} attempts" if len(attempts) > 1 else ""
        shown = self.text if len(self.text) <= 300 else f"{self.text[:300]}…"
        super().__init__(f"invalid value{tries}: {reasons}. The text was: {shown}", pointer=first.pointer)

    @property
    def rejected(self) -> Any:
        """The JSON data that was read, before any repair of it. None if no attempt gave JSON."""
        final = (each for each in self.attempts if any(problem.relates_values for problem in each.problems))
        for attempt in (*final, *self.attempts):
            with suppress(ValueError, RecursionError):
                json.dumps(data := json.loads(attempt.text), allow_nan=False)
                return data
        return None


class TruncationWarning(UserWarning):
    """Some values were closed by force, so the result is valid but may be incomplete."""
