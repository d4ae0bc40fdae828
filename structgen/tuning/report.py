"""What tuning says of itself: its progress, and in the end how good the folder is."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self, TypeAlias

from structgen.errors import StructgenError
from structgen.pipeline.metrics.scorecard import Counts, bootstrap, f1_of
from structgen.pipeline.report import to_html
from structgen.pipeline.scoring import Score
from structgen.tuning.calibration import EMPTY, Leaf, calibration_error
from structgen.tuning.folder import Contents
from structgen.tuning.manifest import Review
from structgen.tuning.thresholds import Threshold, by_group, growth_needed, needs_review, pools


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    done: int
    total: int


Progress: TypeAlias = Callable[[Stage], object]


@dataclass(frozen=True, kw_only=True)
class TuningReport:
    """Every figure is of labels that a person checked, each answered by a model that had not seen it."""

    folder: Path
    before: Score
    """Of the base model with eight plain examples. Once it is clearly behind, no more records are run."""
    after: Score
    """Of the tuned model, whether or not it was kept."""
    is_kept: bool
    """If not, the plain examples were better, and the folder uses those."""
    settings: str
    """What the folder uses, in words."""
    labels: int
    """How many were usable."""
    model_labels: int
    """How many of those no person has checked."""
    calibration_error: float
    precision: float
    thresholds: Mapping[str, Threshold] = field(repr=False)
    """By field, and under "empty" for all nulls and empty lists."""
    records_passed: float
    """The share of whole records in which no value needs review."""
    passed_and_right: float | None
    """The share of those records that are right in full. None if there are none."""
    problems: tuple[StructgenError, ...] = field(default=(), repr=False)
    """One for each label that was left out, with its `line`."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        folder: Path,
        contents: Contents,
        before: Score,
        after: Score,
        leaves: Sequence[Leaf],
        is_kept: bool,
    ) -> Self:
        """The leaves are those of the model that was kept."""
        review, records = contents.manifest.review, (after if is_kept else before).records
        assert review is not None
        flagged = {
            each.record for each in leaves if needs_review(review.thresholds, each.group, each.confidence)
        }
        passed = [each for index, each in enumerate(records) if index not in flagged and each.error is None]
        return cls(
            folder=folder,
            before=before,
            after=after,
            is_kept=is_kept,
            settings=_settings(contents),
            labels=len(contents.examples),
            model_labels=sum(example.labelled_by == "model" for example in contents.examples),
            calibration_error=calibration_error(leaves),
            precision=review.precision,
            thresholds=by_group(leaves, review.thresholds),
            records_passed=len(passed) / len(records),
            passed_and_right=sum(each.exact for each in passed) / len(passed) if passed else None,
            notes=tuple(_shortfalls(leaves, review, sum(not each.labelled_by for each in contents.examples))),
        )

    @property
    def helped(self) -> bool:
        """Whether F1 is higher than with plain examples, on the same records."""
        return gain(self.before, self.after) > 0

    @cached_property
    def gain_interval(self) -> tuple[float, float]:
        """The 95% bootstrap interval of the gain in F1."""
        return gain_interval(self.before, self.after)

    @property
    def verdict(self) -> str:
        low, high = self.gain_interval
        after = self.before.f1 + gain(self.before, self.after)
        outcome = "did not help" if not self.helped else "helped" if low > 0 else "may have helped"
        return (
            f"Tuning {outcome}: on {len(self.before.records):,} held-out records, F1 went from "
            f"{self.before.f1:.3f} with plain examples to {after:.3f} (95% interval of the "
            f"change {low:+.3f} to {high:+.3f}). The folder uses {self.settings}."
        )

    @property
    def workload(self) -> str:
        """How much is left to review, in words."""
        start = (
            f"At a precision of {self.precision:g}, {self.records_passed:.0%} of the records need no review"
        )
        right = self.passed_and_right
        return f"{start}." if right is None else f"{start}, and {right:.0%} of those are right in full."

    def rows(self) -> list[tuple[str, ...]]:
        """The table of fields, with its header: F1 before and after, and what needs no review."""
        rows: list[tuple[str, ...]] = [
            ("field", "F1 before", "F1 after", "threshold", "share above", "values")
        ]
        for name in dict.fromkeys([*self.after.fields, *self.thresholds]):
            before, after = (
                f"{score.fields[name].f1:.3f}" if name in score.fields else ""
                for score in (self.before, self.after)
            )
            found = self.thresholds.get(name)
            cut = "" if not found else "none" if found.confidence is None else f"{found.confidence:.3f}"
            share, count = (f"{found.share:.0%}", f"{found.values:,}") if found else ("", "0")
            rows.append(
                ("null or empty" if name == EMPTY else name or "the value", before, after, cut, share, count)
            )
        return rows

    def to_html(self) -> str:
        """The page of `eval` for the model that was kept, below the results of tuning."""
        kept = self.after if self.is_kept else self.before
        return to_html(kept, f"Tuning report: {self.folder.resolve().name}", None, tuning=self)


def gain(before: Score, after: Score) -> float:
    """In F1, on the records that both have. `before` may have only the first ones."""
    return _gain(_pairs(before, after))


def gain_interval(before: Score, after: Score) -> tuple[float, float]:
    return bootstrap(_pairs(before, after), _gain)


def _pairs(before: Score, after: Score) -> list[tuple[Counts, Counts]]:
    return [(old.counts, new.counts) for old, new in zip(before.records, after.records, strict=False)]


def _gain(pairs: Sequence[tuple[Counts, Counts]]) -> float:
    before, after = zip(*pairs, strict=True)
    return f1_of(after) - f1_of(before)


def _settings(contents: Contents) -> str:
    settings = contents.manifest.settings
    has_examples = settings.fixed or settings.retrieved
    parts = {
        "the adapter": settings.adapter,
        f"examples ({settings.fixed} fixed, {settings.retrieved} retrieved)": has_examples,
        "only passages": contents.manifest.ranker,
        "fitted weights": contents.weights,
    }
    return ", ".join(text for text, is_used in parts.items() if is_used) or "the base model as it is"


def _shortfalls(leaves: Sequence[Leaf], review: Review, labels: int) -> Iterator[str]:
    """For the values that have no threshold, why not."""
    for name, own in pools(leaves, review.precision).items():
        if review.thresholds[name] is None:
            fields = ", ".join(sorted({leaf.group or "the record" for leaf in own}))
            what = "nulls and empty lists" if name == EMPTY else f"values of {fields}"
            if growth := growth_needed(own, review.precision):
                needed = math.ceil(growth * labels)
                why = f"the labels are too few to show that precision; about {needed:,} would do"
            else:
                why = "even the surest of them do not reach that precision; lower --precision, or label more"
            yield f"All {what} need review: {why}."
