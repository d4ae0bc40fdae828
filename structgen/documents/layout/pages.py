"""The blocks of all pages to one text, in which a table that runs over several pages is one table.

Its repeated headings and the sums that it carries over are left out. The footers and page headings that
interrupt it come after the page on which it ends.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress, pairwise, takewhile

from structgen.documents.document import BLOCK_BREAK, Document, joined
from structgen.documents.layout.blocks import Block

_Rows = list[list[Document]]

_HEADING_LINES = 4
"""So many lines may stand above the rest of a table, besides those that the page before has too."""


def assemble(pages: Sequence[Sequence[Block]]) -> Document:
    result = list(pages[0]) if pages else []
    table, rest = _ContinuedTable([]), Block([])  # The last table that ran on, and its latest part.
    interruptions: list[Block] = []
    for before, page in pairwise(pages):
        if (pair := _continuation(before, page)) is None:
            result += [*interruptions, *page]
            interruptions = []
            continue
        end, start = pair
        table, rest = table if before[end] is rest else _ContinuedTable(before[end].rows), page[start]
        table.extend(rest.rows)
        footer = before[end + 1 :]
        result[len(result) - len(footer) :] = page[start + 1 :]
        known, shown = ({_text(each.rows) for each in blocks} for blocks in (before, page))
        interruptions += [each for each in footer if _text(each.rows) not in shown]
        interruptions += [each for each in page[:start] if _text(each.rows) not in known]
    result += interruptions
    return joined(BLOCK_BREAK, (part.document() for block in result for part in _without_sums(block)))


def _without_sums(block: Block) -> list[Block]:
    """A table, and the sums at its end: rows of a label and one figure, or with its widest column blank."""
    table = block.rows
    if len(block.columns) < 3 or len(table) < 3 or (usual := max(len(_texts(row)) for row in table[1:])) < 3:
        return [block]
    body = [row for row in table[1:] if len(_texts(row)) == usual]
    widest = max(range(len(block.columns)), key=lambda column: sum(len(row[column].text) for row in body))

    def is_sum(row: list[Document]) -> bool:
        is_pair = len(_texts(row)) == 2 and len(row) - 1 in _figures(row)
        return len(_texts(row)) < usual and (is_pair or not _texts(row[: widest + 1]))

    end = len(table) - sum(1 for _ in takewhile(is_sum, reversed(table)))
    used = [any(cell.text for cell in column) for column in zip(*table[:end], strict=True)]
    rows, sums = (
        [[*compress(row, used)] for row in table[:end]],
        [[each for each in row if each.text] for row in table[end:]],
    )
    return [Block(each) for each in (rows, sums) if each]


def _continuation(before: Sequence[Block], page: Sequence[Block]) -> tuple[int, int] | None:
    """The index of a table of one page, and that of its rest on the next."""
    heads, tails = ([pair for pair in enumerate(each) if len(pair[1].columns) > 2] for each in (before, page))
    for end, head in heads[:-4:-1]:  # A footer or a page heading may be a table too.
        for start, tail in tails[:3]:
            if not _has_same_columns(head, tail):
                continue
            below, above = _own_lines(before[end + 1 :], page), _own_lines(page[:start], before)
            first = next(iter(_body(head.rows, tail.rows)), [])
            if _is_carried(head.rows[-1], first, head.rows) or (
                len(below) < 2 and len(above) <= _HEADING_LINES and not any(map(_has_amount, below))
            ):
                return end, start
    return None


def _has_same_columns(one: Block, other: Block) -> bool:
    return len(one.columns) == len(other.columns) and all(
        left < other_right and other_left < right
        for (left, right), (other_left, other_right) in zip(one.columns, other.columns, strict=True)
    )


def _own_lines(some: Sequence[Block], neighbour: Sequence[Block]) -> list[str]:
    """The lines that the neighbouring page lacks, even with a page number that is one off."""
    known: dict[str, list[list[int]]] = {}
    for line in (_text([row]) for block in neighbour for row in block.rows):
        known.setdefault(re.sub(r"\d+", "0", line), []).append(_integers(line))

    def recurs(line: str) -> bool:
        return any(
            sum(abs(one - other) for one, other in zip(_integers(line), numbers, strict=True)) <= 1
            for numbers in known.get(re.sub(r"\d+", "0", line), ())
        )

    return [line for block in some for row in block.rows if not recurs(line := _text([row]))]


class _ContinuedTable:
    """The rows of a block, to which those of later pages are added."""

    def __init__(self, rows: _Rows) -> None:
        self._rows = rows
        self._sums, self._summed = Counter[int](), 0

    def extend(self, rest: _Rows) -> None:
        rows, body = self._rows, _body(self._rows, rest)
        if body and _is_carried(rows[-1], body[0], rows):
            rows.pop()
            body = body[1:]
        elif self._is_running_sum(rows[-1], len(rows) - 1):
            rows.pop()
        elif body and self._is_running_sum(body[0], len(rows)):
            body = body[1:]
        rows += body

    def _is_running_sum(self, row: list[Document], count: int) -> bool:
        """Of so many rows. A column's amounts have equally many decimals, so their digits add up."""
        for each in self._rows[self._summed : count]:
            self._sums.update(_figures(each))
        self._summed, figures = max(self._summed, count), _figures(row)
        is_sum = bool(figures) and all(self._sums[column] == figure for column, figure in figures.items())
        return is_sum and count > 2 and _is_sparse(row, self._rows)


def _body(table: _Rows, rest: _Rows) -> _Rows:
    """Without the heading, which OCR may have read in two ways."""
    is_heading = (
        _figures(table[-1])
        and not _figures(rest[0])
        and 2 * len({*_texts(rest[0])} & {*_texts(table[0])}) >= len(rest[0])
    )
    return rest[1:] if is_heading or _texts(rest[0]) == _texts(table[0]) else rest


def _is_carried(last: list[Document], first: list[Document], table: _Rows) -> bool:
    return _is_sparse(last, table) and _is_sparse(first, table) and _figures(last) == _figures(first) != {}


def _is_sparse(row: list[Document], table: _Rows) -> bool:
    return len(_texts(row)) < len(_texts(table[len(table) // 2]))


def _figures(row: list[Document]) -> dict[int, int]:
    """The digits of each cell that has more of them than letters, as one number."""
    found = {}
    for column, cell in enumerate(row):
        digits = "".join(filter(str.isdecimal, cell.text))
        if sum(map(str.isalpha, cell.text)) < len(digits) < 30:
            found[column] = -int(digits) if re.search("[-−(]", cell.text) else int(digits)
    return found


def _has_amount(line: str) -> bool:
    return re.search(r"\d[.,]\d|\d{3}", line) is not None


def _integers(line: str) -> list[int]:
    return [int(digits[-18:]) for digits in re.findall(r"\d+", line)]


def _texts(row: list[Document]) -> list[str]:
    return [cell.text for cell in row if cell.text]


def _text(rows: _Rows) -> str:
    return "\n".join(" ".join(_texts(row)) for row in rows)
