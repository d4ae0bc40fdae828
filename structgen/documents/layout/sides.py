"""Blocks that stand side by side, such as two addresses, and whose lines are no rows of one table.

A gutter separates two blocks if their lines are not level, or if each side makes sense without the other: a
title, an address, or labels with their values.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence, Set
from itertools import chain, pairwise
from statistics import median

from structgen.documents.layout.columns import Column, Columns
from structgen.documents.layout.grids import Grid, are_close
from structgen.documents.layout.phrases import Line, Phrase, lines

_TALLEST = 10
"""The most lines of an address."""
_TITLE = 1.2
"""A title is so much larger than the text around it."""
_LABEL = re.compile(r"[^\W\d]\D+?(?=[:：] ?\S| \S*\d)")
"""The start of a phrase that goes on with its value."""
_AMOUNT = re.compile(r"\D{0,4}(?!\d+\.\d+\.)[\d\s.,']*\d[.,]\d\d\D{0,4}")


def side_by_side(page: Sequence[Line], grids: Sequence[Grid]) -> list[list[Phrase]]:
    """What is above the first two such blocks, each of them, and what is below; or nothing."""
    priced = [grid for grid in grids if grid.is_table and any(map(_has_amounts, grid.lines))]
    taken = {index for grid in priced for index in range(grid.start, grid.end)}
    usual = median([each.size for each in chain(*page)] or [0])
    for grid in grids:
        is_across = len(grid.lines[0]) >= len(grid.columns) - 1 > 2
        if grid in priced and is_across and len(grid.columns.numeric) > 1:
            continue
        # The values of a small table may be far below their labels.
        bound = {each.end - 1 for each in grids if each is not grid and 1 < len(each.lines) < 4}
        for seed in [range(grid.start, grid.end), *([] if grid in priced else _bands(grid))]:
            columns = _columns(grid, page[seed.start : seed.stop])
            for before, after in pairwise(columns):
                parts = _around(page, seed, taken, bound, before, after)
                are_texts = grid not in priced and _are_texts(before, after)
                if are_texts or _are_apart(lines(parts[1]), lines(parts[2]), usual):
                    return parts
    return []


def _bands(grid: Grid) -> list[range]:
    """Blocks that stand under each other may have become one grid: its runs of close lines, unless rows."""
    pairs = enumerate(pairwise(grid.lines), start=grid.start + 1)
    cuts = [index for index, (upper, lower) in pairs if not are_close(upper[0], lower[0])]
    edges = [grid.start, *cuts, grid.end]
    rows = sum(grid.columns.is_full(grid.lines[start - grid.start]) for start in edges[:-1])
    return [range(*pair) for pair in pairwise(edges)] if cuts and rows < 3 else []


def _columns(grid: Grid, found: Sequence[Line]) -> Columns:
    if len(found) == len(grid.lines):
        return grid.columns
    columns = Columns()
    for line in sorted(found, key=len, reverse=True):
        columns.add(line)
    return columns


def _around(
    page: Sequence[Line], seed: range, taken: Set[int], bound: Set[int], before: Column, after: Column
) -> list[list[Phrase]]:
    """The parts of the page, if the seed is cut between two columns, with the lines that go on with it.

    The lines that are `taken` stay out, and one that is `bound` is not parted from the line above it.
    """
    halves: list[list[Phrase]] = [[], []]
    for phrase in chain(*page[seed.start : seed.stop]):
        halves[phrase.left >= after.left].append(phrase)
    middle, start, end = (before.right + after.left) / 2, seed.start, seed.stop

    def half(phrase: Phrase) -> list[Phrase]:
        return halves[phrase.left >= before.right and (phrase.right > after.left or phrase.left > middle)]

    for indexes in (range(end, len(page))[:_TALLEST], range(start - 1, -1, -1)[:_TALLEST]):
        for index in indexes:
            is_crossed = any(each.left < before.right and after.left < each.right for each in page[index])
            if is_crossed or index in taken:
                break
            # A line may start one block, beside another that goes on past it.
            onward = page[index + indexes.step] if index + indexes.step in indexes else []
            is_near = any(are_close(each, other) for each in (*page[index], *onward) for other in half(each))
            if not (is_near or (max(index, index - indexes.step) in bound)):
                break
            for each in page[index]:
                half(each).append(each)
            start, end = min(start, index), max(end, index + 1)
    return [[*chain(*page[:start])], *halves, [*chain(*page[end:])]]


def _are_texts(*columns: Column) -> bool:
    """For two neighbours in a row of several blocks, as in a footer."""
    sides = [lines(each.phrases) for each in columns]
    return all(map(_is_text, sides)) and any(map(_is_address, sides))


def _are_apart(left: list[Line], right: list[Line], usual: float) -> bool:
    """`usual` is the size of most of the text."""
    if not (left and right):
        return False
    largest = _TITLE * max(usual, min(each.size for each in chain(*left, *right)))
    bodies = [_without_title(side, largest) for side in (left, right)]
    if not all(bodies):
        return _is_worded(right[0][0])  # One side is only a title.
    if (count := len(lines(chain(*left, *right)))) == 1:
        return False
    texts = [_is_address(side) or _is_text(body) for side, body in zip((left, right), bodies, strict=True)]
    is_level = len(left) == len(right) == count
    forms = [
        _are_pairs(body) or (is_strip(body) and not is_level and not _has_amounts(body[1])) for body in bodies
    ]
    if not (texts[1] or forms[1]) and 2 * sum(line[0].is_figure for line in right) >= len(right):
        return False  # A figure says nothing without what stands before it.
    if not _share_baselines(left, right):
        return True
    if is_level and not any(map(_has_colons, bodies)):  # They could be the rows of a table.
        forms = [_are_pairs(body) and _are_mixed([line[1] for line in body]) for body in bodies]
        return all(map(max, texts, forms)) and (any(forms) or _is_address(left) or _is_address(right))
    # A note needs no form of its own beside labels, unless it has lines between them, as wrapped cells do.
    between = sum(right[0][0].baseline < line[0].baseline < right[-1][0].baseline for line in left)
    is_note = not is_level and all(len(line) == 1 for line in left) and between <= len(right) > 1
    return (is_note and forms[1]) or all(map(max, texts, forms))


def _without_title(side: list[Line], largest: float) -> list[Line]:
    (first, *others), *rest = side
    return [*filter(None, [others]), *rest] if first.size > largest and _is_worded(first) else side


def _is_worded(phrase: Phrase) -> bool:
    return re.match(r"\W*[^\W\d]", phrase.text) is not None and not _has_amounts([phrase])


def _is_text(side: Sequence[Line]) -> bool:
    """Whether it is an address, or lines that each have their own label and value."""
    labels = {
        label[0]
        for line in side
        if len(line) == 1 and not line[0].is_date and (label := _LABEL.match(line[0].text))
    }
    return _is_address(side) or (len(labels) == len(side) and (len(side) > 1 or _has_colons(side)))


def _is_address(side: Sequence[Line]) -> bool:
    """Whether its lines are close and of mixed kinds, with digits and without, unlike those of a column."""
    if not 2 < len(side) <= _TALLEST or any(len(line) > 1 for line in side):
        return False
    own = [line[0] for line in side]
    with_digits = sum(map(_has_digits, own))
    are_labels = 2 * sum(each.is_label for each in own) > len(own)
    is_mixed = len(own) / 4 <= with_digits < len(own) and not all(each.is_figure for each in own[1:])
    return (
        is_mixed
        and not are_labels
        and not _has_amounts(own)
        and all(are_close(*pair) for pair in pairwise(own[1:]))
    )


def _are_pairs(side: Sequence[Line]) -> bool:
    """Whether each line is a label and its value. Under a heading, they would be columns of a table."""
    if not side or any(len(line) != 2 or line[0].is_figure for line in side):
        return False
    return _has_colons(side) or _has_digits(side[0][1])


def is_strip(found: Sequence[Line]) -> bool:
    """Whether it is a line of labels above one of values. Words beside amounts would be a table's row."""
    if len(found) != 2 or not len(found[0]) == len(found[1]) > 1:
        return False
    labels, values = found
    is_row = _has_amounts(values) and not all(each.is_figure for each in values)
    are_labels = all(each.is_label or not _has_digits(each) for each in labels)
    return are_labels and all(map(_has_digits, values)) and not is_row


def _are_mixed(values: Line) -> bool:
    """Whether they are of different forms, as a number and a date are, and the cells of a column are not."""
    return not _has_amounts(values) and len({re.sub(r"\d+", "0", each.text) for each in values}) > 1


def _has_colons(side: Sequence[Line]) -> bool:
    return bool(side) and all(re.search(r"\D[:：]", line[0].text) for line in side)


def _has_digits(phrase: Phrase) -> bool:
    return any(map(str.isdecimal, phrase.text))


def _has_amounts(line: Line) -> bool:
    return any(_AMOUNT.fullmatch(phrase.text) for phrase in line)


def _share_baselines(left: list[Line], right: list[Line]) -> bool:
    """Whether the lines that stand beside each other are mostly level, or centred on two others."""
    few, many = sorted((left, right), key=len)
    own = [line[0].baseline for line in many]
    levels = sorted([*own, *((one + other) / 2 for one, other in pairwise(own))])
    level = sum(_distance(line, levels) < 0.17 for line in few)
    return level > 0.7 * sum(_distance(line, own) < 0.9 for line in few)


def _distance(line: Line, baselines: Sequence[float]) -> float:
    """To the nearest of them."""
    index = bisect_left(baselines, line[0].baseline)
    nearest = min(abs(each - line[0].baseline) for each in baselines[max(0, index - 1) : index + 1])
    return nearest / line[0].size
