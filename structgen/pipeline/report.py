"""A score as one HTML page that needs no other file.

Users' text is escaped by the template, and the page's policy lets no script run but our own.
"""

from __future__ import annotations

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import groupby, pairwise
from typing import Any

from structgen.pipeline.baseline import Drift
from structgen.pipeline.metrics.alignment import Comparison
from structgen.pipeline.metrics.scorecard import RecordScore, Scorecard

_BANDS = 10
_THRESHOLDS = (0.0, 0.5, 0.7, 0.9, 0.99)


@dataclass(frozen=True, slots=True)
class Segment:
    """A stretch of the source, and the leaves whose spans cover all of it."""

    text: str
    leaves: tuple[Comparison, ...]


@dataclass(frozen=True, slots=True)
class Band:
    """The leaves whose confidence is from `low` to `high`."""

    low: float
    high: float
    count: int
    accuracy: float

    @classmethod
    def of(cls, low: float, high: float, leaves: Sequence[Comparison]) -> Band:
        return cls(low, high, len(leaves), sum(leaf.correct for leaf in leaves) / len(leaves))


def to_html(score: Scorecard, title: str, drift: Drift | None, tuning: object = None) -> str:
    """With a `TuningReport`, the page starts with its results."""
    import jinja2  # Slow to import, and scoring does without it.

    assets = files("structgen.pipeline") / "assets"
    page, style, script = ((assets / f"report.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("structgen.pipeline", "assets"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(
        shown=_shown, segments=segments, share="{:.3f}".format, percent="{:.0%}".format
    )
    rated = [leaf for record in score.records for leaf in record.comparisons if leaf.confidence is not None]
    changes = {id(change.after): change for change in drift.changes} if drift else {}
    html = environment.from_string(page).render(
        title=title,
        score=score,
        drift=drift,
        tuning=tuning,
        records=[(record, changes.get(id(record))) for record in score.records],
        bands=list(bands(rated)),
        thresholds=list(_thresholds(rated)),
        rated=len(rated),
        auroc=auroc(rated),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return html.encode(errors="backslashreplace").decode()


def segments(record: RecordScore) -> Iterator[Segment]:
    """The source, cut wherever a span starts or ends, since spans may overlap."""
    source = record.source or ""
    spans = [(leaf.span, leaf) for leaf in record.comparisons if leaf.span is not None]
    cuts = sorted({0, len(source), *(offset for span, _ in spans for offset in span)})
    for start, end in pairwise(cuts):
        yield Segment(source[start:end], tuple(leaf for span, leaf in spans if span[0] <= start < span[1]))


def bands(rated: Sequence[Comparison]) -> Iterator[Band]:
    members = defaultdict(list)
    for leaf in rated:
        members[min(int(_confidence(leaf) * _BANDS), _BANDS - 1)].append(leaf)
    for index in sorted(members):
        yield Band.of(index / _BANDS, (index + 1) / _BANDS, members[index])


def _thresholds(rated: Sequence[Comparison]) -> Iterator[Band]:
    for threshold in _THRESHOLDS:
        if kept := [leaf for leaf in rated if _confidence(leaf) >= threshold]:
            yield Band.of(threshold, 1.0, kept)


def auroc(rated: Sequence[Comparison]) -> float | None:
    """The chance that a right leaf has more confidence than a wrong one; None without both kinds."""
    wins, right, wrong = 0.0, 0, 0
    for _, group in groupby(sorted(rated, key=_confidence), key=_confidence):
        tied = [leaf.correct for leaf in group]
        wins += tied.count(True) * (wrong + tied.count(False) / 2)
        right, wrong = right + tied.count(True), wrong + tied.count(False)
    return wins / (right * wrong) if right and wrong else None


def _confidence(leaf: Comparison) -> float:
    return leaf.confidence or 0.0


def _shown(value: Any) -> str:
    return f"“{value}”" if isinstance(value, str) else json.dumps(value)
