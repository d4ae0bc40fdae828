"""The rows of a data frame or a Parquet file, a few at a time. A missing value, or NaN, is None."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from structgen.errors import InputError
from structgen.pipeline.extras import import_extra
from structgen.pipeline.inputs.records import Row, has_name

_BATCH = 256


def is_frame(value: Any) -> bool:
    """Known by its class's name, so that no library is imported to ask."""
    return _library(value) is not None


def frame_rows(frame: Any, names: Iterable[str]) -> Iterator[Row]:
    """An index of pandas counts as a column if it has one of `names`."""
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
            batches = (part.to_pylist() for part in frame.to_batches(_BATCH))
    return (Row(None, _plain(values)) for batch in batches for values in batch)


def parquet_rows(file: IO[bytes]) -> Iterator[Row]:
    """A row's line is its number."""
    pyarrow, parquet = (import_extra(module, "parquet") for module in ("pyarrow", "pyarrow.parquet"))
    line = 0
    try:
        # Without a buffer, a whole row group is read at once, and often that is the whole file.
        table = parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        for batch in table.iter_batches(_BATCH, use_threads=False):
            for values in batch.to_pylist():
                yield Row(line := line + 1, _plain(values))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"cannot read the Parquet file ({error})", line=line + 1 if line else None) from None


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
