"""The rows of a data frame or a Parquet file, a few at a time. A missing value, or NaN, is None."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import IO, Any

from structgen.errors import InputError
from structgen.extras import import_extra
from structgen.pipeline.inputs.records import Row, Unreadable, has_name

_BATCH = 256


def is_frame(value: Any) -> bool:
    """Known by its class's name, so that no library is imported to ask."""
    return _library(value) is not None


def frame_rows(frame: Any, names: Iterable[str]) -> Iterator[Row]:
    """An index of pandas counts as a column if it has one of `names`."""
    batches: Iterable[list[dict[str, Any]]]
    match _library(frame):
        case "pandas":
            levels = [level for level in frame.index.names if has_name(names, str(level))]
            frame = frame.reset_index([level for level in levels if level not in frame.columns])
            if not frame.columns.is_unique:
                repeated = frame.columns[frame.columns.duplicated()][0]
                raise InputError(f"the data frame has two columns called {repeated!r}; rename one")
            parts = (frame.iloc[start : start + _BATCH] for start in range(0, len(frame), _BATCH))
            batches = (part.astype(object).where(part.notna(), None).to_dict("records") for part in parts)
        case "polars":
            batches = (part.to_dicts() for part in frame.lazy().collect().iter_slices(_BATCH))
        case _:
            batches = _arrow_batches(frame.schema, frame.to_batches(_BATCH))
    return (Row(None, _plain(values)) for batch in batches for values in batch)


def parquet_rows(file: IO[bytes]) -> Iterator[Row]:
    """A row's line is its number."""
    pyarrow, parquet = (import_extra(module, "parquet") for module in ("pyarrow", "pyarrow.parquet"))
    line = 0
    try:
        # Without a buffer, a whole row group is read at once, and often that is the whole file.
        table = parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        for batch in _arrow_batches(table.schema_arrow, table.iter_batches(_BATCH, use_threads=False)):
            for values in batch:
                yield Row(line := line + 1, _plain(values))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"cannot read the Parquet file ({error})", line=line + 1 if line else None) from None


def _arrow_batches(schema: Any, batches: Iterable[Any]) -> Iterator[list[dict[str, Any]]]:
    """pandas stores an index of evenly spaced numbers in the metadata, and not as a column."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", ())
    ranges = {
        index["name"]: count(index["start"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"] not in (None, *schema.names)
    }
    for batch in batches:
        columns = [*map(_arrow_values, batch.columns), *ranges.values()]
        yield [dict(zip([*schema.names, *ranges], row, strict=True)) for row in zip(*columns, strict=False)]


def _arrow_values(column: Any) -> list[Any]:
    """A value that Python cannot hold, such as an infinite date, matters only where it is needed."""
    if str(column.type) == "float":  # Of 32 bits, in which 0.1 is not the 0.1 of 64 bits.
        column = column.cast("string").cast("double")
    try:
        return list(column.to_pylist())
    except (ValueError, OverflowError) as error:
        if len(column) == 1:
            return [Unreadable(f"cannot be read ({error})")]
        return [value for index in range(len(column)) for value in _arrow_values(column.slice(index, 1))]


def _library(value: Any) -> str | None:
    for kind in type(value).__mro__:
        match kind.__module__.partition(".")[0], kind.__name__:
            case ("pandas", "DataFrame") | ("polars", "DataFrame" | "LazyFrame") | ("pyarrow", "Table"):
                return kind.__module__.partition(".")[0]
    return None


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(member) for name, member in value.items()}
    if type(value).__module__ == "numpy":
        return _plain(value.tolist())
    if isinstance(value, list):
        return list(map(_plain, value))
    return None if isinstance(value, float) and value != value else value
