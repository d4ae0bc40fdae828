"""`score`: extracted values against their labels, as figures that can be saved, compared and shown."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from structgen.errors import OptionError
from structgen.pipeline.baseline import Baseline, Drift, to_json
from structgen.pipeline.metrics.alignment import Aligner
from structgen.pipeline.metrics.comparers import FieldRules, Rule
from structgen.pipeline.metrics.scorecard import Counts, RecordScore, Scorecard
from structgen.pipeline.metrics.values import FieldType, observed_types, plain
from structgen.pipeline.report import to_html

__all__ = ["Counts", "RecordScore", "Score", "plain", "score"]


class Score(Scorecard):
    """The score of a labelled set, overall, by field and by record."""

    def since(self, baseline: str | os.PathLike[str]) -> Drift:
        """What has changed since `to_json` was saved in the file `baseline`."""
        return Baseline(baseline).drift(self)

    def to_json(self) -> str:
        """The figures and each record's value. Saved in a file, this is a baseline."""
        return to_json(self)

    def to_html(self, title: str = "Extraction report", *, drift: Drift | None = None) -> str:
        """A page that needs no other file. With `drift`, from `since`, it marks the records that changed."""
        return to_html(self, title, drift)


def score(
    expected: Iterable[Any],
    extracted: Iterable[Any],
    *,
    compare: Mapping[str, Rule] | None = None,
    missing_is_null: bool = False,
) -> Score:
    """Score values that are already extracted, one for each label.

    Values are JSON data, Pydantic models or dataclasses; an exception stands for a record that failed.
    `compare` maps fields to a `Comparer` or a function, and the field "" to the default for all. A key that
    a label leaves out is not scored, unless `missing_is_null`.
    """
    given, values = list(expected), list(extracted)
    labels = list(map(plain, given))
    if len(labels) != len(values):
        raise OptionError(f"there are {len(labels)} expected values but {len(values)} extracted ones")
    types = dict(found for value in [*given, *values] for found in observed_types(value))
    aligner = aligner_for(labels, compare, missing_is_null, lambda field: types.get(field, FieldType()))
    records = []
    for number, (label, value) in enumerate(zip(labels, values, strict=True), start=1):
        data, error = (
            (None, str(value) or repr(value)) if isinstance(value, Exception) else (plain(value), None)
        )
        records.append(
            RecordScore(number, str(number), label, data, tuple(aligner.align(label, data)), error)
        )
    return Score(tuple(records), aligner)


def aligner_for(
    labels: Iterable[Any],
    compare: Mapping[str, Rule] | None,
    missing_is_null: bool,
    types: Callable[[str], FieldType],
) -> Aligner:
    aligner = Aligner(FieldRules(compare), missing_is_null, types)
    aligner.rules.check({leaf.field for label in labels for leaf in aligner.align(label, None)})
    return aligner
