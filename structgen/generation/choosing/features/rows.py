"""A mention beside those that the answer has: rows stay together, follow the source, and are alike."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from structgen.generation.choosing.features import Feature, Named, for_absence
from structgen.generation.choosing.features.layout import Layout, layout_of, running, used_words
from structgen.generation.choosing.slot import Candidate, Column, Indices, Slot
from structgen.generation.decode.answer import REST
from structgen.generation.decode.options import NULL

_RECENT = 4
"""A mention is compared with the same field in so many rows."""
_LINES_AHEAD = 3
_LONGEST_SHAPE = 40


class Rows(Feature):
    def values(self, slot: Slot, candidates: Sequence[Candidate]) -> Iterator[Named]:
        layout, parent = layout_of(slot.source), slot.pointer.rpartition("/")[0]
        siblings = {each.text for each in slot.written if each.pointer.rpartition("/")[0] == parent}
        siblings -= {NULL, REST}
        name = "value: in the list already" if slot.is_item else "value: of another field"
        yield name, [each.text in siblings for each in candidates]
        if candidates[-1].kind == "open":
            copied = sum(each.span is not None for each in slot.written)
            invented = sum(each.is_open for each in slot.written)
            balance = (invented - copied) / (invented + copied + 1)
            yield "open: as the values before", [balance * (each.kind == "open") for each in candidates]
        if recent := slot.earlier[-_RECENT:]:
            nulls = sum(each.text == NULL for each in recent) / len(recent)
            yield "absent: as in the rows before", [(2 * nulls - 1) * (c.kind == "null") for c in candidates]
        if slot.is_item:
            yield "value: an earlier mention is free", _follow_a_free_mention(slot, candidates)
            count = int(slot.pointer.rpartition("/")[2])
            yield "absent: no item yet", for_absence(candidates, not count)
            yield "absent: items so far", for_absence(candidates, math.log1p(count))
        if slot.row_spans:
            yield from ((name, for_absence(candidates, v)) for name, v in _left_in_row(slot, layout))
        if slot.previous_spans and (candidates[-1].kind == "container" or not slot.row):
            yield from ((name, for_absence(candidates, v)) for name, v in _further_rows(slot, layout))

    def starts(self, slot: Slot, firsts: Indices) -> Iterator[Named]:
        layout, used = layout_of(slot.source), used_words(slot)
        line, free = layout.line[firsts], running(~used & ~layout.is_mark)
        yield "start: used", used[firsts]
        if slot.row_spans:
            first, last = layout.extent(slot.row_spans)
            lines = np.maximum(layout.line[first] - line, line - layout.line[last]).clip(0)
            between = np.maximum(free[first] - free[firsts + 1], free[firsts] - free[last + 1]).clip(0)
            yield "row: same line", lines == 0
            own = layout.sentence[firsts]
            yield "row: same sentence", (layout.sentence[first] <= own) & (own <= layout.sentence[last])
            yield "row: lines away", np.log1p(lines)
            yield "row: line before", line < layout.line[first]
            yield "row: words away", np.log1p(between)
            yield "row: after its values", firsts > last
        elif spans := [each.span for each in slot.written if each.span]:
            last = layout.words_of(spans[-1])[1]
            yield "order: after the last value", firsts > last
            yield "order: words from the last value", np.log1p(np.abs(free[firsts] - free[last + 1]))
        if slot.previous_spans:
            first, last = layout.extent(slot.previous_spans)
            skipped = line - layout.line[last] - 1
            yield "order: after the item before", firsts > last
            yield "order: on the line of the item before", skipped == -1
            if not slot.row_spans:
                yield "order: lines back", np.log1p((layout.line[first] - line).clip(0))
                yield "order: on the next line", skipped == 0
                yield "order: lines skipped", np.log1p(skipped.clip(0))
                yield "order: words skipped", np.log1p((free[firsts] - free[last + 1]).clip(0))
                yield "order: line like the item before", _likeness(layout, slot)[line]
        elif slot.items and not slot.row_spans:
            yield "order: lines before the first item", np.log1p(line)
        yield from _alike(slot, layout, firsts, 0)

    def spans(self, slot: Slot, firsts: Indices, lasts: Indices) -> Iterator[Named]:
        layout, used = layout_of(slot.source), running(used_words(slot))
        yield "span: used", used[lasts + 1] > used[firsts]
        if older := [layout.words_of(each.span)[0] for each in slot.earlier[:-1] if each.span]:
            latest = [layout.words_of(each.span)[0] for each in slot.earlier[-1:] if each.span]
            yield "span: left behind by an earlier row", np.isin(firsts, older) & ~np.isin(firsts, latest)
        if slot.row and slot.later_fields:
            free = ~used_words(slot) & ~layout.is_mark
            totals, in_sentence = running(free), np.bincount(layout.sentence, free)[layout.sentence[firsts]]
            leaves_none = in_sentence <= totals[lasts + 1] - totals[firsts]
            yield "row: leaves no word for a later field", leaves_none
            if any(not each.may_be_null for each in slot.later_fields):
                yield "row: leaves no word for a field that needs one", leaves_none
        if earlier := [layout.words_of(each.span) for each in slot.earlier[-_RECENT:] if each.span]:
            yield "span: shared with the row before", (firsts == earlier[-1][0]) & (lasts == earlier[-1][1])
            if len(earlier) > 1 and earlier[-1] == earlier[-2]:
                yield "span: shared by all rows", (firsts == earlier[-1][0]) & (lasts == earlier[-1][1])
        yield from _alike(slot, layout, lasts, 1)


def _follow_a_free_mention(slot: Slot, candidates: Sequence[Candidate]) -> list[bool]:
    taken = {each.span for each in slot.written}
    free = sorted(((c.span, c.text) for c in candidates if c.span and c.span not in taken), reverse=True)
    firsts = {text: span for span, text in free}
    return [bool(each.span and firsts.get(each.text, each.span) < each.span) for each in candidates]


def _alike(slot: Slot, layout: Layout, words: Indices, edge: int) -> Iterator[Named]:
    """From -1 to 1: how often the same field of earlier rows had each trait of a first or last word."""
    if earlier := [layout.words_of(each.span)[edge] for each in slot.earlier[-_RECENT:] if each.span]:
        for name, traits in _traits(slot.source)[edge].items():
            yield name, 2 * (traits[words, None] == traits[earlier]).mean(axis=1) - 1


@lru_cache(maxsize=64)
def _traits(source: str) -> tuple[dict[str, NDArray[np.generic]], ...]:
    layout = layout_of(source)
    shapes = np.array([hash(each.replace("Aa", "a")) for each in ("", *layout.shapes, "")])
    kinds = np.select([layout.is_number, layout.is_mark], [1, 2], 3)
    starts = {
        "like earlier rows: column": layout.column,
        "like earlier rows: numbers before": layout.numbers_before,
        "like earlier rows: first word": shapes[1:-1],
        "like earlier rows: word before": np.where(layout.starts_line, 0, np.roll(kinds, 1)),
    }
    ends = {
        "like earlier rows: numbers after": layout.numbers_after,
        "like earlier rows: word after": np.where(layout.ends_line, 0, np.roll(kinds, -1)),
    }
    return starts, ends


def _left_in_row(slot: Slot, layout: Layout) -> Iterator[tuple[str, float]]:
    first, last = layout.line[list(layout.extent(slot.row_spans))]
    words = slice(layout.line_starts[first], layout.line_starts[last + 1])
    free = (~used_words(slot) & ~layout.is_mark)[words]
    numbers = int((free & layout.is_number[words]).sum())
    yield "absent: words left in the row", math.log1p(free.sum() - numbers)
    yield "absent: numbers left in the row", min(numbers, 3)
    yield "absent: two numbers left in the row", numbers >= 2


def _further_rows(slot: Slot, layout: Layout) -> Iterator[tuple[str, float]]:
    last = layout.extent(slot.previous_spans)[1]
    line = int(layout.line[last])
    ahead = _likeness(layout, slot)[line + 1 :]
    yield "absent: nothing follows", bool(layout.is_mark[last + 1 :].all())
    yield "absent: no line follows", not len(ahead)
    yield "absent: words that follow", math.log1p(layout.size - last - 1)
    if len(ahead):
        yield "absent: next line like the rows", ahead[0]
        yield "absent: next line just like the rows", ahead[0] == 1
        yield "absent: a near line like the rows", ahead[:_LINES_AHEAD].max()
        yield (
            "absent: a later line just like the rows",
            ahead.max() == 1 and len(layout.line_shapes[line]) > 3,
        )
        if layout.cells[line] > 1:
            yield (
                "absent: next line with as many cells",
                2 * (layout.cells[line + 1] == layout.cells[line]) - 1,
            )


def _likeness(layout: Layout, slot: Slot) -> Column:
    """For each line, from 0 to 1: how much its shape is like that of a line that a recent row began on."""
    parent, _, index = next(item for item in slot.items if not item.endswith("/0")).rpartition("/")
    rows = (slot.spans_in(f"{parent}/{int(index) - back}") for back in range(1, _RECENT + 1))
    known = frozenset(layout.line_shapes[layout.line[layout.extent(spans)[0]]] for spans in rows if spans)
    return np.array([_ratio(each, known) for each in layout.line_shapes])


@lru_cache(maxsize=4096)
def _ratio(shape: str, known: frozenset[str]) -> float:
    matchers = (SequenceMatcher(None, shape[:_LONGEST_SHAPE], each[:_LONGEST_SHAPE]) for each in known)
    return max((matcher.ratio() for matcher in matchers), default=0.0)
