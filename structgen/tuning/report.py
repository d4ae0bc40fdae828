"""What tuning says of itself: its progress, and in the end how good the folder is."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np

from structgen.errors import StructgenError
from structgen.pipeline.report import to_html
from structgen.pipeline.scoring import Score
from structgen.tuning.calibration import EMPTY
from structgen.tuning.reliability import Threshold

REPORT = "report.html"


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    done: int
    total: int


Progress: TypeAlias = Callable[[Stage], object]


@dataclass(frozen=True, kw_only=True)
class TuningReport:
    """Every figure is of the held-out records, each under settings and a calibration chosen without it."""

    folder: Path
    before: Score
    """Of the base model, with no examples."""
    after: Score
    """Of the tuned model, whether or not it was kept."""
    settings: str
    """What the folder uses, in words."""
    labels: int
    """How many were usable, the held-out ones included."""
    calibration_error: float
    thresholds: Mapping[str, Threshold] = field(repr=False)
    """By field, and under "empty" for all nulls and empty lists."""
    problems: tuple[StructgenError, ...] = field(repr=False)
    """One for each label that was left out, with its `line`."""
    notes: tuple[str, ...] = ()

    @property
    def helped(self) -> bool:
        """If not, the folder runs the base model as it is, with calibrated confidence."""
        return self.after.f1 > self.before.f1

    @cached_property
    def gain_interval(self) -> tuple[float, float]:
        """The 95% interval of the gain in F1, from 1,000 seeded resamples of the same records for both."""
        samples = np.random.default_rng(0).integers(
            len(self.after.records), size=(1000, len(self.after.records))
        )

        def resampled(score: Score) -> np.ndarray:
            counts = (record.counts for record in score.records)
            right, wrong = (
                np.array([(2 * c.right, c.spurious + c.missed) for c in counts])[samples].sum(axis=1).T
            )
            return np.asarray(1 - wrong / np.maximum(right + wrong, 1))

        low, high = np.quantile(resampled(self.after) - resampled(self.before), [0.025, 0.975])
        return float(low), float(high)

    @property
    def verdict(self) -> str:
        low, high = self.gain_interval
        change = (
            f"F1 went from {self.before.f1:.3f} to {self.after.f1:.3f} on {len(self.after.records):,} "
            f"held-out records (95% interval of the change {low:+.3f} to {high:+.3f})"
        )
        outcome = "did not help" if not self.helped else "helped" if low > 0 else "may have helped"
        return f"Tuning {outcome}: {change}. The folder uses {self.settings}."

    def rows(self) -> list[tuple[str, ...]]:
        """The table of fields, with its header: F1 before and after, and what needs no review."""
        rows: list[tuple[str, ...]] = [
            ("field", "F1 before", "F1 after", "95% right from", "share above", "values")
        ]
        for name in dict.fromkeys([*self.after.fields, *self.thresholds]):
            before, after = (
                f"{score.fields[name].f1:.3f}" if name in score.fields else ""
                for score in (self.before, self.after)
            )
            found = self.thresholds.get(name)
            cut = "" if not found else "never" if found.confidence is None else f"{found.confidence:.3f}"
            share, count = (f"{found.share:.0%}", f"{found.values:,}") if found else ("", "0")
            rows.append(
                ("null or empty" if name == EMPTY else name or "the value", before, after, cut, share, count)
            )
        return rows

    def to_html(self) -> str:
        """The page of `eval` for the model that was kept, below the results of tuning."""
        kept = self.after if self.helped else self.before
        return to_html(kept, f"Tuning report: {self.folder.resolve().name}", None, tuning=self)
