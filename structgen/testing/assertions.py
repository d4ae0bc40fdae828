"""Assertions whose failures show the place in a text, or the fields, that differ."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from structgen.compiler import CompiledGrammar, compile
from structgen.errors import OptionError, StructgenError, ValidationError
from structgen.grammar import Grammar
from structgen.llama.checks import check_names, check_number
from structgen.pipeline.scoring import RecordScore, Score, score
from structgen.testing.texts import spell

if TYPE_CHECKING:
    from structgen.pipeline.metrics.comparers import Rule

__tracebackhide__ = True  # pytest then points at the test's own line.

_MOST_RECORDS = 10
_ROUNDING = 1e-9


def assert_accepts(target: Any, *texts: Any) -> None:
    """Assert that the target's grammar and validation accept each text. Other values are written as JSON."""
    grammar = _grammar(target, texts)
    if rejections := [found for text in texts if (found := _rejection(grammar, _text(grammar, text)))]:
        raise AssertionError(f"rejected {len(rejections)} of {len(texts)}:\n" + "\n".join(rejections))


def assert_rejects(target: Any, *texts: Any) -> None:
    """Assert that the target's grammar or its validation refuses each text."""
    grammar = _grammar(target, texts)
    spelt = [_text(grammar, text) for text in texts]
    if accepted := [text for text in spelt if _rejection(grammar, text) is None]:
        raise AssertionError(f"accepted {len(accepted)} of {len(texts)}:\n" + _indented(accepted))


def assert_extracted(extracted: Any, expected: Any, *, compare: Mapping[str, Rule] | None = None) -> None:
    """Assert that a value agrees with its label in each field that the label has, ignoring list order."""
    (record,) = score([expected], [extracted], compare=compare).records
    if not record.exact:
        raise AssertionError("the value differs from its label:\n" + _indented(_faults(record)))


def assert_score(
    score: Score,
    *,
    f1: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    exact_match: float | None = None,
    validity: float | None = None,
    fields: Mapping[str, float] | None = None,
    baseline: str | os.PathLike[str] | None = None,
) -> None:
    """Assert that each given figure of a `Score` is at least its threshold.

    `fields` maps fields, such as `/items/*/price`, to their lowest acceptable F1. `baseline` is a file that
    holds an earlier `Score.to_json()`; no record may be worse than it is there.
    """
    if not isinstance(score, Score):
        raise OptionError(
            f"expected the Score that `evaluate` or `score` returns, not {type(score).__name__}"
        )
    overall = {
        "f1": f1,
        "precision": precision,
        "recall": recall,
        "exact_match": exact_match,
        "validity": validity,
    }
    figures = {name: (getattr(score, name), least) for name, least in overall.items() if least is not None}
    by_field = {
        name if name[:1] in ("", "/") else f"/{name}": least for name, least in (fields or {}).items()
    }
    check_names(by_field, list(score.fields), "field of the labels")
    figures |= {name: (score.fields[name].f1, least) for name, least in by_field.items()}
    if not figures and baseline is None:
        raise OptionError("give at least one threshold, such as f1=0.9, or a baseline")

    low = [
        name
        for name, (figure, least) in figures.items()
        if figure + _ROUNDING < check_number(f"the threshold for {name}", least, 0, 1)
    ]
    lines = [
        f"{'f1 of ' * (name in by_field)}{name} is {figures[name][0]:.3f}, below {figures[name][1]:g}"
        for name in low
    ]
    if low:
        lines += _shortfall(score, set(low) if by_field.keys() >= set(low) else set(score.fields))
    if baseline is not None:
        worse = [str(change) for change in score.since(baseline).changes if change.direction == "worse"]
        if worse:
            lines += [f"{len(worse)} of {len(score.records)} records became worse than in {baseline}:"]
            lines += _first(worse)
    if lines:
        raise AssertionError("\n".join(lines))


def _grammar(target: Any, texts: tuple[Any, ...]) -> Grammar:
    if not texts:
        raise OptionError("give at least one text to check")
    return compile(target)


def _text(grammar: Grammar, given: Any) -> str:
    return given if isinstance(given, str) else spell(grammar, given)


def _rejection(grammar: Grammar, text: str) -> str | None:
    reasons = []
    if mismatch := grammar.mismatch(text):
        excerpt = text.split("\n")[mismatch.line - 1]
        message = f"expected {mismatch.expected}"
        reasons.append(
            str(StructgenError(message, line=mismatch.line, column=mismatch.column, excerpt=excerpt))
        )
    if isinstance(grammar, CompiledGrammar):
        try:
            grammar.target.validate(text)
        except ValidationError as error:
            reasons += [f"    {problem}" for problem in error.problems]
            if not mismatch:
                reasons.insert(0, f"the grammar takes {text}, but validation does not:")
    return "\n".join(reasons) or None


def _shortfall(score: Score, fields: set[str]) -> Iterator[str]:
    """The weak ones among `fields`, weakest first, and then the records that are to blame."""
    weak = sorted(
        (counts.f1, name) for name, counts in score.fields.items() if name in fields and counts.f1 < 1
    )
    width = max((len(name) for _, name in weak), default=0)
    for f1, name in weak:
        counts = score.fields[name]
        tally = f"{counts.right} right, {counts.spurious} spurious, {counts.missed} missed"
        yield f"  {name:{width}}  f1 {f1:.3f}: {tally}"
    blamed = [(record, faults) for record in score.records if (faults := _faults(record, fields))]
    yield from _first([f"record {record.id}\n{_indented(faults)}" for record, faults in blamed])


def _faults(record: RecordScore, fields: set[str] | None = None) -> list[str]:
    if record.error is not None:
        return [f"failed: {record.error}"]
    return [str(leaf) for leaf in record.differences if fields is None or leaf.field in fields]


def _first(records: list[str]) -> list[str]:
    left = len(records) - _MOST_RECORDS
    return records[:_MOST_RECORDS] + [f"and {left} more"] * (left > 0)


def _indented(lines: Iterable[str]) -> str:
    return "\n".join(f"  {line}" for line in lines)
