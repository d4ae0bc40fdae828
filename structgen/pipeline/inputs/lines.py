"""The lines of a record file of any size, however it was saved, and the rows of JSON Lines."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any, NamedTuple, cast

from structgen.errors import InputError, OptionError
from structgen.files import detect_encoding
from structgen.limits import Limits
from structgen.pipeline.inputs.records import Row, byte_size

# A lone surrogate marks the place, so that one bad byte spoils one record and not the file.
codecs.register_error("structgen-mark", lambda error: ("\udcff", cast(UnicodeDecodeError, error).end))

_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or ZIP archive",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office file",
    b"PAR1": "a Parquet file",
    b"%PDF": "a PDF file",
}


class Line(NamedTuple):
    number: int
    text: str
    problem: str | None = None
    quotes: int = 0
    """How many double quotes it has, which tells where a row of CSV ends even if the text is left out."""


def _text_stream(stream: IO[bytes], encoding: str | None) -> io.TextIOWrapper:
    """Decodes a buffered stream. A byte order mark wins over `encoding`."""
    head = cast(io.BufferedReader, stream).peek(4)[:4]
    if head.startswith(b"\x1f\x8b"):
        return _text_stream(cast(IO[bytes], gzip.GzipFile(fileobj=stream)), encoding)
    if head in _NOT_TEXT:
        raise InputError(
            f"this is {_NOT_TEXT[head]}, not text; export it as text, or check its name and --format"
        )
    detected = detect_encoding(head)
    codec = encoding if encoding and detected == "utf-8" else detected
    try:
        return io.TextIOWrapper(stream, codec, errors="structgen-mark")
    except LookupError:
        raise OptionError(f"{encoding!r} is not a text encoding; try utf-8 or cp1252") from None


def read_lines(stream: IO[bytes], encoding: str | None, limits: Limits) -> Iterator[Line]:
    """Each line with its newline. One that is over the limit is skipped without being held in memory."""
    text, number = _text_stream(stream, encoding), 0
    try:
        while line := text.readline(limits.record_bytes + 1):
            number, quotes = number + 1, line.count('"')
            if byte_size(line) > limits.record_bytes:
                while line and not line.endswith("\n"):
                    line = text.readline(1 << 16)
                    quotes += line.count('"')
                yield Line(
                    number, "", limits.exceeded("record_bytes", "the size of the line").message, quotes
                )
            else:  # Files joined by `cat` keep their byte order marks.
                yield Line(number, line.removeprefix("\ufeff"), None, quotes)
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"cannot read on from here ({error})", line=number + 1) from None
    finally:
        if not stream.closed:
            text.detach()  # Or the wrapper would close a stream that is not ours.


def joined(lines: Iterable[Line], limits: Limits) -> str | None:
    """None if they are over the limit together."""
    texts, size = [], 0
    for line in lines:
        texts.append(line.text)
        if line.problem or (size := size + byte_size(line.text)) > limits.record_bytes:
            return None
    return "".join(texts)


def plain_rows(lines: Iterable[Line], field: str) -> Iterator[Row]:
    """Each line that is not blank is a text."""
    for number, text, problem, _ in lines:
        if text.strip() or problem:
            yield Row(number, {field: text.rstrip()}, problem)


def json_rows(lines: Iterator[Line], field: str, limits: Limits) -> Iterator[Row]:
    """One object, or one string, on each line; or a single array of them."""
    filled = (line for line in lines if line.text.strip() or line.problem)
    first = next(filled, None)
    if first is None:
        return
    if first.text.lstrip().startswith("["):
        yield from (_row(None, item, field) for item in _array(first, lines, limits))
        return
    for number, text, problem, _ in chain([first], filled):
        try:
            yield Row(number, {}, problem) if problem else _row(number, parse_json(text.rstrip()), field)
        except InputError as error:
            yield Row(number, {}, error.message)


def _array(first: Line, lines: Iterator[Line], limits: Limits) -> list[Any]:
    if (text := joined(chain([first], lines), limits)) is None:
        raise InputError("the file is one large JSON array; put each record on a line, as `jq -c '.[]'` does")
    return list(parse_json("\n" * (first.number - 1) + text))


def _row(line: int | None, value: Any, field: str) -> Row:
    if isinstance(value, str):
        return Row(line, {field: value})
    if isinstance(value, dict):
        return Row(line, value)
    return Row(line, {}, f"a record must be an object with the key {field!r}, or a string")


def parse_json(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        before, after = text[: error.pos].rstrip(), text[error.pos :].lstrip(", \n")
        if after[:1] in ("}", "]", "") and (before.endswith(",") or text[error.pos :].startswith(",")):
            cause = "there is a trailing comma; remove it"
        elif text.strip() == "{":
            cause = "the record spans several lines; put it on one, as `jq -c .` does"
        else:
            cause = f"{error.msg.removesuffix(' at').lower()} at column {error.colno}"
        raise InputError(f"not valid JSON: {cause}", line=error.lineno) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except ValueError:
        raise InputError("the JSON holds a number with too many digits") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise InputError(f"the key {key!r} is repeated; keep one of them")
        members[key] = value
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_unique)
