"""The records of a run with their corrections, in the formats that `extract` writes."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from structgen.errors import OptionError, StructgenError
from structgen.pipeline.outputs.encoders import Contents, Table, json_line
from structgen.pipeline.outputs.journal import writing
from structgen.pipeline.outputs.workbook import WorkbookExporter
from structgen.review.run import Item
from structgen.review.session import Review
from structgen.review.store import Work


def table_bytes(review: Review, suffix: str, folder: Path | None = None) -> bytes:
    """`folder` is where the file will be, if that is known, so that it can name documents from there."""
    if suffix not in (".jsonl", ".csv", ".xlsx"):
        raise OptionError(f"the corrected table is .xlsx, .csv or .jsonl, not {suffix or 'a bare name'}")
    work, table = review.work(), review.checker.form.table
    lines = [_corrected(item, work[item.key]) for item in review.in_order]
    for item, line in zip(review.in_order, lines, strict=True):
        if suffix == ".jsonl":
            with suppress(StructgenError):  # The values of a document that has gone are still wanted.
                line.update(review.originals.reference(item, folder))
        else:
            line["input"] = review.originals.text_at_hand(item) or None
    if suffix == ".jsonl":
        return b"".join(map(json_line, lines))
    further = ("model",) * any("model" in line for line in lines) + ("labelled_by",)
    contents = Contents(table.columns, with_input=any(line["input"] for line in lines), further=further)
    if suffix == ".csv":
        encoder = Table(contents, ",")
        return encoder.preamble + b"".join(map(encoder.encode_line, lines))
    with writing("the workbook"), TemporaryDirectory() as temporary:
        WorkbookExporter(contents, table)(lambda: iter(lines), path := Path(temporary, "table.xlsx"))
        return path.read_bytes()


def _corrected(item: Item, work: Work) -> dict[str, Any]:
    """Edits that were not accepted do not count."""
    line = item.line
    if work.fault is not None:
        error = f"marked as wrong: {work.fault}" if work.fault else "marked as wrong"
        values = work.draft["value"] if work.draft else line.get("value", line.get("rejected"))
        return {"id": item.id, "error": error, "rejected": values, "labelled_by": "person"}
    if work.label is not None:
        return {"id": item.id, "value": work.label["expected"], "labelled_by": "person"}
    return {name: part for name, part in line.items() if name != "fields"} | {"labelled_by": "model"}
