"""`evaluate`: extract from labelled records, and score what comes out."""

from __future__ import annotations

import json
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.documents import Ocr
from structgen.errors import InputError, ModelError, StructgenError
from structgen.grammar import Grammar
from structgen.limits import Limits
from structgen.pipeline.inputs.records import Format, Layout
from structgen.pipeline.inputs.sources import Origin
from structgen.pipeline.labels import Label, Labels, read_labels
from structgen.pipeline.labels.checks import as_answer
from structgen.pipeline.metrics.comparers import Rule
from structgen.pipeline.metrics.values import FieldType, declared_type
from structgen.pipeline.outcomes import Outcome, Progress, Summary, tally
from structgen.pipeline.scoring import RecordScore, Score, aligner_for
from structgen.pipeline.task import Task


def evaluate(
    target: Any,
    labelled: Origin,
    *,
    compare: Mapping[str, Rule] | None = None,
    missing_is_null: bool = False,
    inputs: Origin | None = None,
    field: str = "input",
    id_field: str | None = None,
    image_field: str | None = None,
    locale_field: str | None = None,
    format: Format | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
    quotes: bool | None = None,
    ocr: Ocr = "auto",
    limits: Limits | None = None,
    load_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Score:
    """Extract a value from each labelled record, and score the values against the labels.

    The arguments that are not listed here work as in `extract`.

    Args:
        labelled: JSON Lines with `input` and `expected`, a table or a data frame with a column for each
            field, a corrected output of `extract`, or an iterable of such dicts or of (text, value) pairs.
        compare: A `Comparer` or a function for each field that needs one. The field "" sets the default.
        missing_is_null: Whether a key that a label leaves out means null. Otherwise it is not scored.
        inputs: The records that the labels' ids refer to, if the labels have no texts.
        **options: The options of `generate`. `examples` may also be a file of labels.
    """
    layout = Layout.from_arguments(locals())
    task = Task.create(target, options, load_options, limits, field)
    grammar, locale, context = task.recipe.grammar, options.get("locale"), options.get("validation_context")
    labels = _truth(read_labels(labelled, grammar, layout, inputs=inputs, locale=locale, context=context))
    judge = Judge(grammar, labels, compare, missing_is_null, context)

    scores, summary = [], Summary(len(labels))
    with task.started() as engine:
        start = time.perf_counter()
        for label, outcome in zip(labels, engine.outcomes(label.record for label in labels), strict=True):
            if outcome.model_failed:  # A score that counted an outage would say nothing about the model.
                raise ModelError(f"the model failed on record {outcome.id}: {outcome.error}")
            scores.append(judge.score(label, outcome))
            summary = tally(summary, outcome.status, time.perf_counter() - start)
            if progress is not None:
                progress(summary, outcome)
    return Score(tuple(scores), judge.aligner, summary.seconds)


def _truth(labels: Labels) -> list[Label]:
    """A score against a model's own labels would measure agreement, and hide the mistakes that are shared."""
    checked = [label for label in labels.checked() if not label.by_model]
    if not checked:
        message = "all of these labels are a model's; check some with structgen review, and score on those"
        raise InputError(message, path=labels.name)
    if left_out := len(labels.items) - len(checked):
        message = f"{left_out:,} of the {len(labels.items):,} labels are a model's, and are not scored"
        warnings.warn(message, stacklevel=3)
    return checked


class Judge:
    """Scores outcomes against their labels, as values of the target's types."""

    def __init__(
        self,
        grammar: Grammar,
        labels: Sequence[Label],
        compare: Mapping[str, Rule] | None = None,
        missing_is_null: bool = False,
        context: Any = None,
    ) -> None:
        self._grammar = grammar if isinstance(grammar, CompiledGrammar) else None
        self._context = context
        types = (
            cache(partial(declared_type, self._grammar.fields)) if self._grammar else lambda _: FieldType()
        )
        self.aligner = aligner_for((label.expected for label in labels), compare, missing_is_null, types)

    def score(self, label: Label, outcome: Outcome) -> RecordScore:
        """A label may hold what validators are given or what they return, so the better reading counts."""
        written = self._score(label, label.expected, outcome)
        if written.exact or outcome.error is not None:
            return written
        validated = self._score(label, self._validated(label, outcome.value), outcome)
        return min(written, validated, key=lambda record: len(record.differences))

    def _validated(self, label: Label, extracted: Any) -> Any:
        """The label after the target's validators. Keys that it lacks are borrowed, and taken out again."""
        if self._grammar is None:
            return label.expected
        data, target = as_answer(label.expected, self._grammar.fields), self._grammar.target
        try:
            text = json.dumps(data if label.is_complete else _overlaid(extracted, data))
            return _projected(label.expected, target.dump(target.validate(text, self._context)))
        except StructgenError:
            return label.expected

    def _score(self, label: Label, expected: Any, outcome: Outcome) -> RecordScore:
        leaves = []
        for leaf in self.aligner.align(expected, outcome.value):
            known = {} if leaf.pointer is None else outcome.fields.get(leaf.pointer, {})
            confidence, span, page = map(known.get, ("confidence", "span", "page"))
            leaves.append(replace(leaf, confidence=confidence, span=span and tuple(span), page=page))
        return RecordScore(
            id=outcome.id,
            key=replace(label.record, id="").digest,
            file=label.record.file,
            expected=expected,
            extracted=outcome.value,
            comparisons=tuple(leaves),
            error=outcome.error,
            source=label.record.text,
            truncated=outcome.truncated,
        )


def _overlaid(below: Any, above: Any) -> Any:
    if isinstance(below, dict) and isinstance(above, dict):
        return below | {key: _overlaid(below.get(key), member) for key, member in above.items()}
    return above


def _projected(written: Any, validated: Any) -> Any:
    """`validated` with just the keys of `written`, since a default is no label."""
    if isinstance(written, dict) and isinstance(validated, dict):
        return {key: _projected(member, validated.get(key, member)) for key, member in written.items()}
    if isinstance(written, list) and isinstance(validated, list) and len(written) == len(validated):
        return list(map(_projected, written, validated))
    return validated
