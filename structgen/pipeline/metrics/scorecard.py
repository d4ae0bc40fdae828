"""Precision, recall and F1 of extracted values against their labels.

Only values that are not null count. A wrong value is both spurious and missed; a null that should be null
is neither right nor wrong, so a model cannot score by saying nothing. A record that failed is always wrong:
if its label has no value to miss, it misses its nulls and empty lists.
"""

from __future__ import annotations

import json
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from structgen.errors import OptionError
from structgen.pipeline.metrics.alignment import Aligner, Comparison

if TYPE_CHECKING:
    from structgen.pipeline.inputs.records import File

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Counts:
    """Values that are right, extracted but not expected, and expected but not extracted."""

    right: int = 0
    spurious: int = 0
    missed: int = 0

    @classmethod
    def of(cls, comparisons: Iterable[Comparison]) -> Counts:
        right = spurious = missed = 0
        for leaf in comparisons:
            if leaf.correct:
                right += leaf.expected is not None
            else:
                spurious += leaf.extracted is not None
                missed += leaf.expected is not None
        return cls(right, spurious, missed)

    def __add__(self, other: Counts) -> Counts:
        return Counts(self.right + other.right, self.spurious + other.spurious, self.missed + other.missed)

    @property
    def precision(self) -> float:
        return self._share(self.right, self.spurious)

    @property
    def recall(self) -> float:
        return self._share(self.right, self.missed)

    @property
    def f1(self) -> float:
        return self._share(2 * self.right, self.spurious + self.missed)

    def _share(self, good: int, bad: int) -> float:
        return good / (good + bad) if good else float(self.spurious + self.missed == 0)


@dataclass(frozen=True, slots=True)
class RecordScore:
    """One record. Where it failed, `error` says why and all of its expected values are missed."""

    id: str | int
    key: str
    """Finds the record in a baseline: a digest of its input, or else its position."""
    expected: Any
    extracted: Any
    comparisons: tuple[Comparison, ...]
    error: str | None = None
    source: str | None = None
    truncated: tuple[str, ...] = ()
    file: File | None = field(default=None, compare=False, repr=False, kw_only=True)
    """The document that the record was read from, if any."""

    @property
    def differences(self) -> tuple[Comparison, ...]:
        return tuple(leaf for leaf in self.comparisons if not leaf.correct)

    @property
    def exact(self) -> bool:
        return self.error is None and not self.differences

    @property
    def counts(self) -> Counts:
        counts = Counts.of(self.comparisons)
        return Counts(missed=len(self.comparisons) or 1) if self._failed_on_nothing else counts

    @property
    def _failed_on_nothing(self) -> bool:
        return self.error is not None and all(leaf.expected is None for leaf in self.comparisons)


class Confusion(NamedTuple):
    """How often one option of an enum was extracted in place of another. None is null, or no value."""

    expected: Any
    extracted: Any
    times: int


@dataclass(frozen=True)
class Scorecard:
    """The figures of a labelled set, overall, by field and by record."""

    records: tuple[RecordScore, ...] = field(repr=False)
    aligner: Aligner = field(repr=False, compare=False)
    seconds: float | None = None
    """The time that extraction took, where `evaluate` ran it."""

    def __post_init__(self) -> None:
        if not self.records:
            raise OptionError("there is nothing to score; give at least one labelled record")

    def __repr__(self) -> str:
        return (
            f"Score(f1={self.f1:.3f}, precision={self.precision:.3f}, recall={self.recall:.3f}, "
            f"records={len(self.records)})"
        )

    @cached_property
    def counts(self) -> Counts:
        return sum((record.counts for record in self.records), Counts())

    @cached_property
    def fields(self) -> Mapping[str, Counts]:
        """The counts of each field, such as `/items/*/price`, in the labels' order."""
        counts: defaultdict[str, Counts] = defaultdict(Counts)
        for record in self.records:
            is_missed = record._failed_on_nothing
            for leaf in record.comparisons:
                counts[leaf.field] += Counts(missed=1) if is_missed else Counts.of([leaf])
        # A null or an empty list stands where other records have fields inside it, and counts nothing.
        outer = {name[:end] for name in counts for end, char in enumerate(name) if char == "/"}
        return {name: count for name, count in counts.items() if name not in outer or count != Counts()}

    @property
    def precision(self) -> float:
        return self.counts.precision

    @property
    def recall(self) -> float:
        return self.counts.recall

    @property
    def f1(self) -> float:
        return self.counts.f1

    @property
    def exact_match(self) -> float:
        """The share of records in which nothing differs."""
        return sum(record.exact for record in self.records) / len(self.records)

    @property
    def validity(self) -> float:
        """The share of records that gave a valid value."""
        return sum(record.error is None for record in self.records) / len(self.records)

    @cached_property
    def unlabelled(self) -> tuple[str, ...]:
        """The fields that had a value which was not scored, since its label leaves the key out."""
        thorough, names = replace(self.aligner, missing_is_null=True), set[str]()
        for record in self.records:
            scored = {leaf.pointer for leaf in record.comparisons}
            leaves = thorough.align(record.expected, record.extracted)
            names.update(
                leaf.field for leaf in leaves if leaf.extracted is not None and leaf.pointer not in scored
            )
        return tuple(sorted(names))

    @cached_property
    def confusions(self) -> Mapping[str, tuple[Confusion, ...]]:
        """The mistakes of each enum that has any, most frequent first. Failed records are left out."""
        pairs: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for record in self.records:
            for leaf in () if record.error is not None else record.differences:
                if self.aligner.types(leaf.field).is_enum:
                    pairs[leaf.field][json.dumps([leaf.expected, leaf.extracted])] += 1
        return {
            name: tuple(Confusion._make([*json.loads(pair), times]) for pair, times in counts.most_common())
            for name, counts in pairs.items()
        }

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% bootstrap interval of F1, from 1,000 seeded resamples of whole records."""
        return bootstrap([record.counts for record in self.records], f1_of)


def f1_of(counts: Sequence[Counts]) -> float:
    return Counts(sum(c.right for c in counts), sum(c.spurious + c.missed for c in counts)).f1


def bootstrap(records: Sequence[T], statistic: Callable[[list[T]], float]) -> tuple[float, float]:
    """The 95% interval of a statistic, from 1,000 seeded resamples."""
    generator = random.Random(0)
    values = sorted(statistic(generator.choices(records, k=len(records))) for _ in range(1000))
    return values[24], values[-25]
