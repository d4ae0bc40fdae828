"""A web page's text as a browser shows it: its blocks, its tables and the values of its forms."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from structgen.documents.characters import raised
from structgen.documents.document import BLOCK_BREAK, CELL_BREAK
from structgen.documents.styles import displays
from structgen.extras import import_extra

_DISPLAYS = {
    "none": "area audio canvas datalist desc head iframe noembed noframes noscript rp rt script style "
    "template title video",
    "paragraph": "address article aside blockquote dl fieldset figure footer h1 h2 h3 h4 h5 h6 header hr "
    "main nav p pre section",
    "block": "caption center dd details dialog dir div dt figcaption form hgroup legend li menu ol summary "
    "text ul",
    "inline-block": "button input select textarea",
    "table": "table",
    "table-row": "tr",
    "table-cell": "td th",
}
_BY_TAG = {tag: display for display, tags in _DISPLAYS.items() for tag in tags.split()}
_BREAKS = {"paragraph": 2, "block": 1, "flex": 1, "grid": 1, "list-item": 1, "table-row": 1, "table": 2}
_INVISIBLE = re.compile("[\xad\u034f\u200b\ufeff]")
_LONGEST_CELL = 500
"""A table with a longer cell, or with a table in a cell, lays out the page and holds no data."""
_WIDEST_SPAN, _MOST_COLUMNS = 50, 200


def html_text(markup: str) -> str:
    tree = import_extra("selectolax.lexbor", "html").LexborHTMLParser(markup)
    styled, flows, tables = displays(tree), [_Flow()], [_Table()]
    walk = _Walk(tree.body or tree.root)
    for node, is_start in walk:
        flow = flows[-1]
        if node.is_text_node:
            flow.write(node.text_content)
            continue
        display = _display(node, styled.get(node.mem_id))
        if display == "none":
            walk.skip()
        elif display == "table-cell":
            if is_start:
                flows.append(_Flow())
            elif len(tables) > 1:
                tables[-1].add(flows.pop(), _span(node, "colspan"), _span(node, "rowspan"))
            else:
                flows[-2].write(f" {flows.pop().text()} ")
        elif display == "table-row" and len(tables) > 1:
            tables[-1].rows += [{}] * is_start
        elif display == "table":
            if is_start:
                tables.append(_Table())
            else:
                flow.add_table(tables.pop())
        else:
            flow.mark(node, display, is_start)
            if is_start and node.tag in ("input", "select"):
                flow.write(_value(node))
                walk.skip()
    return flows[0].text()


class _Walk:
    """Each element at its start and at its end, and each text. It has no recursion, so no limit of depth."""

    def __init__(self, root: Any) -> None:
        self._open = [(root, iter(root.iter(include_text=True)))]

    def __iter__(self) -> Iterator[tuple[Any, bool]]:
        while self._open:
            if (node := next(self._open[-1][1], None)) is None:
                ended, _ = self._open.pop()
                if self._open:
                    yield ended, False
            elif node.is_text_node:
                yield node, True
            elif node.is_element_node:
                self._open.append((node, iter(node.iter(include_text=True))))
                self._current = node
                yield node, True

    def skip(self) -> None:
        """Leaves out the content of the element that has just started."""
        if self._open[-1][0] is self._current:
            self._open[-1] = (self._current, iter(()))


class _Flow:
    """Text in which white space collapses, and the breaks of neighbouring blocks do."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._breaks = self._raised = self._preformatted = 0
        self._is_spaced = self.has_table = False

    def text(self) -> str:
        return "".join(self._parts).rstrip("\n")

    def write(self, text: str) -> None:
        text = _INVISIBLE.sub("", text)
        if self._preformatted:
            self._put(text)
            return
        self._is_spaced |= text[:1].isspace()
        if words := re.sub(r"[ \t\r\n\f]+", " ", text).strip():
            self._put(raised(words) if self._raised else words)
            self._is_spaced = text[-1].isspace()

    def mark(self, node: Any, display: str, is_start: bool) -> None:
        """Takes note of the start or the end of an element."""
        step = 1 if is_start else -1
        self._raised += step * (node.tag == "sup")
        self._preformatted += step * (node.tag in ("pre", "textarea"))
        self._is_spaced |= display.startswith("inline-")
        self._breaks = max(self._breaks, _BREAKS.get(display, 0))
        if node.tag == "br" and is_start:
            self._breaks = min(2, self._breaks + 1)

    def add_table(self, table: _Table) -> None:
        self._breaks = 2
        self._put(table.text())
        self._breaks, self.has_table = 2, True

    def _put(self, text: str) -> None:
        if text and self._parts:
            self._parts.append("\n" * self._breaks or " " * self._is_spaced)
        if text:
            self._parts.append(text)
            self._breaks, self._is_spaced = 0, False


@dataclass
class _Table:
    rows: list[dict[int, str]] = field(default_factory=list)
    is_layout: bool = False
    taken_until: dict[int, int] = field(default_factory=dict)
    """For a column, the last row that a cell above reaches down to."""

    def add(self, cell: _Flow, columns: int, rows: int) -> None:
        self.rows = self.rows or [{}]
        row, text = self.rows[-1], cell.text()
        column = next(reversed(row), -1) + 1
        while column < _MOST_COLUMNS and self.taken_until.get(column, 0) >= len(self.rows):
            column += 1
        for index in range(column, column + (columns if column < _MOST_COLUMNS else 1)):
            row[index] = text if index == column else ""
            self.taken_until[index] = len(self.rows) + rows - 1
        self.is_layout |= cell.has_table or len(text) > _LONGEST_CELL

    def text(self) -> str:
        rows = [cells for row in self.rows if (cells := {index: text for index, text in row.items() if text})]
        columns = sorted({index for row in rows for index in row})
        is_sparse = len(rows) * len(columns) > _WIDEST_SPAN * sum(map(len, rows))
        is_stacked = len(rows) == 1 and all("\n" in text for text in rows[0].values())
        if self.is_layout or is_sparse or is_stacked or len(columns) < 2:
            return BLOCK_BREAK.join(text for row in rows for text in row.values())
        lines = (
            CELL_BREAK.join(re.sub(r"\s*\n\s*", " ", row.get(index, "")) for index in columns) for row in rows
        )
        return "\n".join(lines)


def _display(node: Any, styled: str | None) -> str:
    attributes, usual = node.attributes, _BY_TAG.get(node.tag, "inline")
    if usual == "none" or (node.tag == "dialog" and "open" not in attributes):
        return "none"
    if styled is None:
        return "none" if "hidden" in attributes else usual
    # Mails restyle their tables for small screens, and they are tables all the same.
    return usual if styled != "none" and usual.startswith(("table", "paragraph")) else styled


def _value(node: Any) -> str:
    attributes = node.attributes
    if node.tag == "select":
        return ", ".join(option.text() for option in node.css("option[selected]") or node.css("option")[:1])
    match (attributes.get("type") or "").lower():
        case "checkbox" | "radio":
            return "☒" if "checked" in attributes else "☐"
        case "hidden" | "password" | "image" | "file":
            return ""
    return attributes.get("value") or ""


def _span(node: Any, name: str) -> int:
    number = re.match(r"\s*([0-9]{1,5})", node.attributes.get(name) or "")
    return max(1, min(int(number[1]), _WIDEST_SPAN if name == "colspan" else 1 << 16)) if number else 1
