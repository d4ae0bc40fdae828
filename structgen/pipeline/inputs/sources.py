"""Where records come from: a file, a folder, standard input, a data frame or Python values."""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from structgen.errors import InputError, OptionError
from structgen.pipeline.inputs.delimited import delimited_rows
from structgen.pipeline.inputs.documents import file_id, is_document, list_file, load, walk
from structgen.pipeline.inputs.frames import frame_rows, is_frame, parquet_rows
from structgen.pipeline.inputs.lines import Line, json_rows, plain_rows, read_lines
from structgen.pipeline.inputs.records import Format, Layout, Record, Row
from structgen.pipeline.inputs.workbooks import workbook_rows

Origin = str | os.PathLike[str] | Iterable[Any]
SheetReader = Callable[[IO[bytes], Layout, Sequence[str]], Iterator[Row]]

_FORMATS: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".parquet": "parquet",
}
_TRIAL_ROWS = 100


@dataclass(frozen=True, slots=True)
class Source:
    """An iterable of records. The path `-` is standard input."""

    origin: Origin
    layout: Layout

    def __post_init__(self) -> None:
        is_iterable = isinstance(self.origin, Iterable) and not isinstance(self.origin, bytes | Mapping)
        if not (is_iterable or self.path or is_frame(self.origin)):
            raise OptionError(
                f"records must be a path, a data frame or an iterable, not {type(self.origin).__name__}"
            )

    @property
    def path(self) -> Path | None:
        return Path(self.origin) if isinstance(self.origin, str | os.PathLike) else None

    @property
    def is_stdin(self) -> bool:
        return isinstance(self.origin, str) and self.origin == "-"

    @property
    def name(self) -> str | None:
        return None if self.path is None else "standard input" if self.is_stdin else str(self.path)

    @property
    def format(self) -> Format | None:
        """As it was given, or as the file's name tells it."""
        name = self.path.name.lower().removesuffix(".gz") if self.path else ""
        return self.layout.format or _FORMATS.get(Path(name).suffix)

    @property
    def folder(self) -> Path:
        """What the paths in its records are relative to."""
        return self.path.parent if self.path else Path()

    @property
    def is_folder(self) -> bool:
        return self.path is not None and not self.is_stdin and os.path.isdir(self.path)  # noqa: PTH112

    @property
    def is_repeatable(self) -> bool:
        """Whether the records can be read twice, which a pipe or a generator cannot."""
        if self.path is None:
            return isinstance(self.origin, Collection) or is_frame(self.origin)
        return not self.is_stdin and not is_stream(self.path)

    @property
    def has_documents(self) -> bool:
        """Whether each of its records is a file."""
        is_file = self.path is not None and is_document(self.path) and self.path.is_file()
        return self.is_folder or (is_file and not self.layout.format)

    def __iter__(self) -> Iterator[Record]:
        return map(load, self.listed())

    def listed(self) -> Iterator[Record]:
        """The records, in which a document has its digest but is not yet read."""
        if not self.has_documents:
            return self._records()
        return (list_file(path, folder, self.layout) for path, folder in self.files())

    def find(self, identifier: str) -> Record | None:
        """The document with this id, not yet read."""
        found = (each for each in self.files() if file_id(*each) == identifier)
        return next((list_file(*each, self.layout) for each in found), None)

    def files(self) -> Iterator[tuple[Path, Path]]:
        """Each with the folder that its id is relative to."""
        if self.path is not None and self.is_folder:
            yield from ((path, self.path) for path in walk(self.path))
        elif self.path is not None and self.has_documents:
            yield self.path, self.folder

    def rows(self, wanted: Sequence[str], sheets: SheetReader = workbook_rows) -> Iterator[Row]:
        """All that there are. The header of a table is the row that has one of the columns `wanted`."""
        try:
            if is_frame(self.origin):
                yield from frame_rows(self.origin, [*wanted, self.layout.id_field or "id"])
            elif isinstance(self.origin, str | os.PathLike):
                with ExitStack() as stack:
                    yield from self._file_rows(Path(self.origin), stack, wanted, sheets)
            else:
                yield from (_python_row(item, self.layout.field) for item in self.origin)
        except InputError as error:
            error.path = error.path or self.name
            raise

    def _records(self) -> Iterator[Record]:
        rows, name, folder = self.rows(self.layout.required[:1]), self.name, self.folder
        head = self._trial(rows)
        has_ids = any(map(self.layout.has_id, head))  # Beside real ids, a bare number could be taken for one.
        for number, row in enumerate(chain(head, rows), start=1):
            yield self.layout.record(row, f"#{number}" if has_ids else number, name, folder)

    def _file_rows(
        self, path: Path, stack: ExitStack, wanted: Sequence[str], sheets: SheetReader
    ) -> Iterator[Row]:
        layout = self.layout
        try:
            stream: IO[bytes] = sys.stdin.buffer if self.is_stdin else stack.enter_context(path.open("rb"))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read the file ({reason}); check the path") from None
        kind = self.format
        if kind in ("xlsx", "parquet"):
            stream = stream if stream.seekable() else io.BytesIO(stream.read())  # Their index is at the end.
            return sheets(stream, layout, wanted) if kind == "xlsx" else parquet_rows(stream)
        if not hasattr(stream, "peek"):
            stream = io.BufferedReader(stream)  # type: ignore[type-var]
        lines = read_lines(stream, layout.encoding, layout.limits)
        if kind is None:
            kind, lines = _sniff(lines)
        if kind == "csv":
            return delimited_rows(lines, layout, wanted)
        if kind == "jsonl":
            return json_rows(lines, layout.field, layout.limits)
        return plain_rows(lines, layout.field)

    def _trial(self, rows: Iterator[Row]) -> list[Row]:
        """Reads up to the first usable row. If none comes soon, the file or the field is the wrong one."""
        head = []
        for row in islice(rows, _TRIAL_ROWS):
            head.append(row)
            if row.problem is None and all(name in row for name in self.layout.required):
                return head
        if sound := [row for row in head if row.problem is None]:
            row = sound[0]
            missing = next(name for name in self.layout.required if name not in row)
            flag = {
                getattr(self.layout, f"{kind}_field"): f"{kind}-field" for kind in ("id", "image", "locale")
            }
            raise InputError(
                f"no record has {missing!r} (found {', '.join(map(repr, islice(row.values, 12)))}); "
                f"name the right one with --{flag.get(missing, 'field')}",
                path=self.name,
                line=row.line,
            )
        if head:
            raise InputError(str(head[0].problem), path=self.name, line=head[0].line)
        return head


def is_stream(path: Path) -> bool:
    """Whether the path is a pipe or a device. /dev/stdout is one even where it leads to a file."""
    try:
        mode = path.stat().st_mode
    except (OSError, ValueError):
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) or path.parent in (Path("/dev"), Path("/dev/fd"))


def _python_row(item: Any, field: str) -> Row:
    match item:
        case str():
            return Row(None, {field: item})
        case Mapping():
            return Row(None, item)
        case (text, expected):
            return Row(None, {field: text, "expected": expected})
    return Row(None, {}, f"a record must be a string or a dict with {field!r}, not {type(item).__name__}")


def _sniff(lines: Iterator[Line]) -> tuple[Format, Iterator[Line]]:
    for line in lines:
        if text := line.text.strip():
            return "jsonl" if text[0] in "{[" else "csv", chain([line], lines)
        if line.problem:
            raise InputError(line.problem, line=line.number)
    return "jsonl", lines
