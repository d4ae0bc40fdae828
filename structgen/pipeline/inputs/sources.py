"""Where records come from: a file, a folder, standard input or Python values. All are read lazily."""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, get_args

from structgen.errors import InputError, OptionError, StructgenError
from structgen.pipeline.inputs.lines import Line, json_rows, plain_rows, read_lines
from structgen.pipeline.inputs.records import Layout, Record, Row, check_text, find_name, read_bytes
from structgen.pipeline.inputs.tables import table_rows

Origin = str | os.PathLike[str] | Iterable[Any]
Format = Literal["jsonl", "csv", "lines"]

_FORMATS: dict[str, Format] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
}
_IMAGES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}
_TRIAL_ROWS = 100


@dataclass(frozen=True, slots=True)
class Source:
    """An iterable of records. The path `-` is standard input."""

    origin: Origin
    layout: Layout
    format: Format | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *get_args(Format)):
            raise OptionError(f"format must be one of {', '.join(get_args(Format))}, not {self.format!r}")
        if isinstance(self.origin, bytes | Mapping) or not isinstance(self.origin, os.PathLike | Iterable):
            raise OptionError(f"records must be a path or an iterable, not {type(self.origin).__name__}")

    @property
    def path(self) -> Path | None:
        return Path(self.origin) if isinstance(self.origin, str | os.PathLike) else None

    @property
    def name(self) -> str | None:
        return None if self.path is None else "standard input" if self.origin == "-" else str(self.path)

    @property
    def is_folder(self) -> bool:
        return self.path is not None and self.origin != "-" and os.path.isdir(self.path)  # noqa: PTH112

    @property
    def is_repeatable(self) -> bool:
        """Whether the records can be read twice, which a pipe or a generator cannot."""
        if self.path is None:
            return isinstance(self.origin, Collection)
        return self.origin != "-" and not is_stream(self.path)

    def __iter__(self) -> Iterator[Record]:
        if self.path is not None and self.is_folder:
            return (self._file_record(file, self.path) for file in _walk(self.path))
        return (record for record, _ in self.with_rows())

    def with_rows(self) -> Iterator[tuple[Record, Row]]:
        """Each record beside the row that it came from."""
        folder = self.path.parent if self.path else Path()
        try:
            with ExitStack() as stack:
                rows = self._rows(stack)
                head = self._trial(rows)
                # Beside real ids, a bare number could be taken for one.
                has_ids = any(map(self.layout.has_id, head))
                for number, row in enumerate(chain(head, rows), start=1):
                    yield self.layout.record(row, f"#{number}" if has_ids else number, self.name, folder), row
        except InputError as error:
            error.path = error.path or self.name
            raise

    def _rows(self, stack: ExitStack) -> Iterator[Row]:
        field, limits = self.layout.field, self.layout.limits
        if not isinstance(self.origin, str | os.PathLike):
            return (_python_row(item, field) for item in self.origin)
        path = Path(self.origin)
        try:
            stream = sys.stdin.buffer if self.origin == "-" else stack.enter_context(path.open("rb"))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read the file ({reason}); check the path") from None
        if not hasattr(stream, "peek"):
            stream = io.BufferedReader(stream)
        lines = read_lines(stream, self.encoding, limits)
        kind = self.format or _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)
        if kind is None:
            kind, lines = _sniff(lines)
        if kind == "csv":
            return table_rows(lines, self.layout.required[0], limits)
        return json_rows(lines, field, limits) if kind == "jsonl" else plain_rows(lines, field)

    def _trial(self, rows: Iterator[Row]) -> list[Row]:
        """Reads up to the first usable row. If none comes soon, the file or the field is the wrong one."""
        head = []
        for row in islice(rows, _TRIAL_ROWS):
            head.append(row)
            if row.problem is None and not self._lacking(row):
                return head
        if sound := [row for row in head if row.problem is None]:
            row, missing = sound[0], self._lacking(sound[0])[0]
            flag = {self.layout.id_field: "id-field", self.layout.image_field: "image-field"}.get(missing)
            raise InputError(
                f"no record has {missing!r} (found {', '.join(map(repr, islice(row.values, 12)))}); "
                f"name the right one with --{flag or 'field'}",
                line=row.line,
            )
        if head:
            raise InputError(str(head[0].problem), line=head[0].line)
        return head

    def _lacking(self, row: Row) -> list[str]:
        return [name for name in self.layout.required if find_name(row.values, name) is None]

    def _file_record(self, file: Path, folder: Path) -> Record:
        name = os.fsencode(file.relative_to(folder).as_posix()).decode(errors="backslashreplace")
        try:
            data = read_bytes(file, self.layout.limits)
            if file.suffix.lower() in _IMAGES:
                return Record(name, image=data)
            lines = read_lines(io.BufferedReader(io.BytesIO(data)), self.encoding, self.layout.limits)
            text = check_text("".join(line.text for line in lines).rstrip())
            if not text or "\0" in text:
                raise InputError("the file is not text" if text else "the file is empty")
            return Record(name, text)
        except OptionError:
            raise
        except StructgenError as error:
            error.path = str(folder / name)
            return Record(name, error=error.with_traceback(None))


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


def _walk(folder: Path) -> Iterator[Path]:
    """The files under `folder` in a fixed order, without hidden ones and those that systems leave."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot list the folder ({error.strerror})", path=error.filename)

    def wanted(names: list[str]) -> list[str]:
        return sorted(name for name in names if not name.startswith(".") and name.lower() not in _LITTER)

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = wanted(folders)
        paths = (Path(parent, name) for name in wanted(files))
        yield from (path for path in paths if not (path.is_fifo() or path.is_socket()))
