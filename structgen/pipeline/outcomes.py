"""What became of one record, and of a run so far. Both are plain data that can cross between processes."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

Status = Literal["ok", "truncated", "failed"]


@dataclass(frozen=True, slots=True)
class Outcome:
    """A record's value as JSON data, or else its error."""

    id: str | int
    digest: str
    """Of the record's input."""
    value: Any = None
    error: str | None = None
    truncated: tuple[str, ...] = ()
    fields: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    """Each leaf's `Field.to_data()` by pointer, if that says anything."""
    model_failed: bool = False
    """Whether the error is the model's or its server's, and says nothing about the record."""
    text: str | None = None
    """The record's, unless it has none or has an image."""
    warning: str | None = None
    review: tuple[str, ...] = ()
    """The pointers of the leaves that need review."""
    repaired: tuple[str, ...] = ()
    """The pointers of the values that a repair or rounding changed."""
    rejected: Any = None
    """Beside an error: the JSON data that was read, and failed a check. `fields` are then of this."""
    model: str | None = None
    """The name of the one that answered."""

    @property
    def status(self) -> Status:
        return "failed" if self.error is not None else "truncated" if self.truncated else "ok"


@dataclass(frozen=True, slots=True)
class Summary:
    """How far a run has come. The counts include the `resumed` records, which an earlier run finished."""

    total: int | None
    """None for an input that can be read only once."""
    records: int = 0
    failed: int = 0
    truncated: int = 0
    resumed: int = 0
    seconds: float = 0.0


def tally(summary: Summary, status: Status, seconds: float) -> Summary:
    return replace(
        summary,
        records=summary.records + 1,
        failed=summary.failed + (status == "failed"),
        truncated=summary.truncated + (status == "truncated"),
        seconds=seconds,
    )


Progress = Callable[[Summary, Outcome], object]
