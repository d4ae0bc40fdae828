"""`evaluate`: extract from labelled records, and score what comes out."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from structgen.errors import ModelError
from structgen.limits import DEFAULT_LIMITS, Limits
from structgen.pipeline.inputs.labels import Labelled, read_labelled
from structgen.pipeline.inputs.records import Layout
from structgen.pipeline.inputs.sources import Origin
from structgen.pipeline.metrics.alignment import Aligner
from structgen.pipeline.metrics.comparers import Rule
from structgen.pipeline.outcomes import Outcome, Progress, Summary, tally
from structgen.pipeline.scoring import RecordScore, Score, aligner_for
from structgen.pipeline.task import Task


def evaluate(
    target: Any,
    labelled: Origin,
    *,
    compare: Mapping[str, Rule] | None = None,
    missing_is_null: bool = False,
    field: str = "input",
    id_field: str | None = None,
    image_field: str | None = None,
    encoding: str | None = None,
    limits: Limits | None = None,
    load_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Score:
    """Extract a value from each labelled record, and score the values as `score` does.

    `labelled` is a JSON Lines file, or an iterable of dicts with `input` and `expected`, or of such pairs.
    `options` are those of `generate`; `examples` may be a labelled file too. The time excludes loading.
    """
    layout = Layout(field=field, id_field=id_field, image_field=image_field, limits=limits or DEFAULT_LIMITS)
    task = Task.create(target, options, load_options, limits)
    items = read_labelled(labelled, layout, encoding, task.recipe.dump)
    aligner = aligner_for((item.expected for item in items), compare, missing_is_null)

    scores, summary = [], Summary(len(items))
    with task.started() as engine:
        start = time.perf_counter()
        for item, outcome in zip(items, engine.outcomes(item.record for item in items), strict=True):
            if outcome.model_failed:  # A score that counted an outage would say nothing about the model.
                raise ModelError(f"the model failed on record {outcome.id}: {outcome.error}")
            scores.append(_score(item, outcome, aligner))
            summary = tally(summary, outcome.status, time.perf_counter() - start)
            if progress is not None:
                progress(summary, outcome)
    return Score(tuple(scores), aligner, summary.seconds)


def _score(item: Labelled, outcome: Outcome, aligner: Aligner) -> RecordScore:
    leaves = tuple(
        leaf if leaf.pointer is None else replace(leaf, **outcome.fields.get(leaf.pointer, {}))
        for leaf in aligner.align(item.expected, outcome.value)
    )
    return RecordScore(
        id=outcome.id,
        key=replace(item.record, id="").digest,
        expected=item.expected,
        extracted=outcome.value,
        comparisons=leaves,
        error=outcome.error,
        source=item.record.text,
        truncated=outcome.truncated,
    )
