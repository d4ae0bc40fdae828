"""Whether a mention is a natural piece of the source: where it starts and ends, and what it cuts."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from structgen.generation.choosing.features import Feature, Named
from structgen.generation.choosing.features.layout import Flags, after, before, layout_of, running
from structgen.generation.choosing.slot import Candidate, Indices, Slot

_BRACKETS = {"Ps": 1, "Pe": -1}


class Edges(Feature):
    def values(self, slot: Slot, candidates: Sequence[Candidate]) -> Iterator[Named]:
        if any(each.kind == "reading" for each in candidates):
            yield "reading: less usual", [each.rank > 0 for each in candidates]
            yield "reading: part of a word", [_is_part(slot.source, each) for each in candidates]
            yield "reading: drops digits", [_drops_digits(slot.source, each) for each in candidates]

    def starts(self, slot: Slot, firsts: Indices) -> Iterator[Named]:
        yield from ((name, flags[firsts]) for name, flags in _edges(slot.source)[0].items())

    def spans(self, slot: Slot, firsts: Indices, lasts: Indices) -> Iterator[Named]:
        layout, (_, ends, inside, depth) = layout_of(slot.source), _edges(slot.source)
        yield from ((name, flags[lasts]) for name, flags in ends.items())
        yield from ((name, totals[lasts + 1] > totals[firsts + 1]) for name, totals in inside.items())
        yield "span: one word", lasts == firsts
        yield "span: whole cell", layout.starts_cell[firsts] & layout.ends_cell[lasts]
        yield "span: unmatched bracket", depth[lasts + 1] != depth[firsts]
        yield "span: date", layout.dates[0][firsts] & layout.dates[1][lasts]
        yield "span: length", np.log(lasts - firsts + 1)


@lru_cache(maxsize=64)
def _edges(source: str) -> tuple[dict[str, Flags], dict[str, Flags], dict[str, Indices], Indices]:
    """Of first words, of last words, running sums for the words after the first, and of brackets."""
    layout = layout_of(source)
    mark, capital, number = layout.is_mark, layout.is_capital, layout.is_number
    goes_on, came = ~layout.ends_cell, ~layout.starts_cell
    starts = {
        "start: of a cell": layout.starts_cell,
        "start: on the first of many lines": (layout.line == 0) & (layout.lines > 3),
        "start: joined": layout.is_joined,
        "start: punctuation": mark,
        "start: after punctuation": before(mark) & came,
        "start: number": number,
        "start: after a number": before(number) & came,
        "start: capital": capital & came,
        "start: inside a name": capital & before(capital & came) & came,
    }
    ends = {
        "end: of a cell": layout.ends_cell,
        "end: joined": after(layout.is_joined & ~mark),
        "end: punctuation": mark,
        "end: before punctuation": after(mark) & goes_on,
        "end: number": number,
        "end: before a number": after(number) & goes_on,
        "end: capital": capital,
        "end: inside a name": capital & after(capital) & goes_on,
    }
    inside = {
        "span: over lines": layout.starts_line,
        "span: over cells": (layout.starts_cell & ~layout.starts_line) | layout.is_rule,
        "span: over punctuation": mark & ~after(layout.is_joined),
        "span: change of case": capital != before(capital),
        "span: change to or from a number": number != before(number),
    }
    depths = np.array([_BRACKETS.get(unicodedata.category(text[0]), 0) for text in layout.folded])
    return starts, ends, {name: running(flags) for name, flags in inside.items()}, running(depths)


def _is_part(source: str, candidate: Candidate) -> bool:
    """As 12 is of `04.12.2017`."""
    if candidate.span is None:
        return False
    layout = layout_of(source)
    first, last = (layout.spans.words[index] for index in layout.words_of(candidate.span))
    return (first.start, last.end) != candidate.span


def _drops_digits(source: str, candidate: Candidate) -> bool:
    """As 25 does for `25.000`."""
    if candidate.kind != "reading" or candidate.span is None:
        return False
    written = source[slice(*candidate.span)]
    return sum(map(str.isdigit, written)) > sum(map(str.isdigit, candidate.text.decode())) + 2
