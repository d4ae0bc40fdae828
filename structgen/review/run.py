"""The records of an output of `extract`, most doubtful first.

They come from the journal beside the output, which has each value's confidence and place whatever the format.
An output without such a journal can be read if it is JSON Lines.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from structgen.errors import InputError
from structgen.generation.grounding.mentions import leaves
from structgen.limits import Limits
from structgen.pipeline.fingerprints import digest
from structgen.pipeline.inputs.records import Layout
from structgen.pipeline.inputs.sources import Source
from structgen.pipeline.outputs.journal import beside, kept_lines, provenance

_PREVIEW = 80


@dataclass(frozen=True, slots=True)
class Item:
    """What the list needs of a record. The rest stays JSON text until it is shown, which is far smaller."""

    key: str
    """The digest of its input."""
    id: str | int
    has_failed: bool
    doubts: int
    """How many of its values need review."""
    risk: float
    """How many of its values are expected to be wrong."""
    words: str
    """Its values and its error, for searching."""
    text: str | None
    """Its input, if the run kept that."""
    encoded: str

    @classmethod
    def of(cls, key: str, line: dict[str, Any]) -> Item:
        confidences = (field.get("confidence", 1) for field in line.get("fields", {}).values())
        doubts = len({*line.get("review", ()), *line.get("truncated", ()), *line.get("repaired", ())})
        words = " · ".join(filter(None, [reason(line), words_of(line.get("value", line.get("rejected")))]))
        risk = sum(1 - confidence for confidence in confidences) + ("warning" in line)
        doubts = max(doubts, int("warning" in line))
        return cls(key, line["id"], "error" in line, doubts, risk, words, line.get("input"), json.dumps(line))

    @property
    def line(self) -> dict[str, Any]:
        """As in an output with details."""
        return dict(json.loads(self.encoded))

    @property
    def preview(self) -> str:
        return self.words[:_PREVIEW]


def read_items(output: Path, limits: Limits) -> list[Item]:
    """In the order of the output."""
    if not (output.is_file() or beside(output, ".rows").is_file()):
        raise InputError("there is no such file; name an output of structgen extract", path=str(output))
    items = [line and Item.of(key, line) for key, line in kept_lines(output)]
    found = [item for item in items if item] if items and all(items) else list(_plain_items(output, limits))
    if not found:
        raise InputError("the output has no records", path=str(output))
    return found


def by_doubt(items: list[Item]) -> dict[str, Item]:
    """By key. Records with the same id and the same input are reviewed as one."""
    ranked = sorted(items, key=lambda item: (not item.has_failed, not item.doubts, -item.risk))
    return {item.key: item for item in ranked}


def words_of(value: Any) -> str:
    return " · ".join(str(leaf) for _, leaf in leaves(value) if leaf not in (None, "", [], {}))


def reason(line: dict[str, Any]) -> str | None:
    """Why a record failed, without the answer's text, which the form shows."""
    if "error" not in line:
        return None
    error = str(line["error"]).partition(". The text was: ")[0]
    return re.sub(r"^(at the root: )?invalid value[^:]*: (Value error, )?", "", error)


def _plain_items(output: Path, limits: Limits) -> Iterator[Item]:
    path = rows if (rows := beside(output, ".rows")).is_file() else output
    source = Source(path, Layout(limits=limits))
    is_of_files = (run := provenance(output, limits)) is not None and run[0].has_documents
    for row in source.rows(["id"]):
        if row.has_cells or "id" not in row.values or not row.values.keys() & {"value", "error"}:
            problem = row.problem or f"without {output.name}.run from this version, only JSON Lines will do"
            message = f"this cannot be reviewed: {problem}; run structgen extract again"
            raise InputError(message, path=str(path), line=None if row.has_cells else row.line)
        line = dict(row.values)
        for field in line.get("fields", {}).values() if is_of_files else ():
            if "boxes" not in field:  # The first release made another text of a document.
                field.pop("span", None)
        yield Item.of(digest([line["id"], line.get("input", line.get("value"))]), line)
