"""`extract`: every record of a source to a line of a file, in order, in flat memory and exactly once."""

from __future__ import annotations

import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from structgen import hub
from structgen.documents import Ocr
from structgen.errors import InputError, ModelError, OptionError
from structgen.limits import Limits
from structgen.pipeline.inputs.documents import load
from structgen.pipeline.inputs.records import Format, Layout, Record
from structgen.pipeline.inputs.sources import Origin, Source, is_stream
from structgen.pipeline.outcomes import Outcome, Progress, Status, Summary, tally
from structgen.pipeline.outputs.encoders import Contents, Encoder, JsonLines, Table
from structgen.pipeline.outputs.journal import Entry, Run, writing
from structgen.pipeline.outputs.parquet import ParquetExporter
from structgen.pipeline.outputs.sinks import Exporter, FileSink, Mode, StreamSink
from structgen.pipeline.outputs.workbook import WorkbookExporter
from structgen.pipeline.ray import Pool, pool
from structgen.pipeline.task import Engine, Task

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_EXPORTERS: dict[str, Callable[..., Exporter]] = {".parquet": ParquetExporter, ".xlsx": WorkbookExporter}
_MODEL_FAILURES = 10


def extract(
    target: Any,
    records: Origin,
    output: str | os.PathLike[str],
    *,
    field: str = "input",
    id_field: str | None = None,
    image_field: str | None = None,
    locale_field: str | None = None,
    format: Format | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
    quotes: bool | None = None,
    ocr: Ocr = "auto",
    details: bool = False,
    with_input: bool = False,
    resume: bool = False,
    retry_failed: bool = False,
    overwrite: bool = False,
    ray: bool | int = False,
    limits: Limits | None = None,
    load_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Summary:
    """Extract a value from each record, and write the results to a file.

    A record that fails gets a line with its error, and the run goes on. The arguments from `field` to `ocr`
    say how to read the input, like the flags of `structgen extract` with the same names.

    Args:
        target: A type or a JSON Schema.
        records: A file, a folder of documents, `"-"`, a data frame, or an iterable of strings or dicts.
        output: The file to write. Its extension chooses JSON Lines, CSV, TSV, XLSX or Parquet.
        details: Whether to add each value's confidence, span and boxes.
        with_input: Whether to add each record's text.
        resume: Whether to continue the run that was writing `output`.
        retry_failed: Whether to resume, and also run the failed records again.
        overwrite: Whether to replace an existing output.
        ray: `True` or a number of workers, to run on Ray.
        load_options: The parameters of `load`, for a model that is given by name.
        progress: Called after each record, with the `Summary` so far and that record's outcome.
        **options: The options of `generate`.
    """
    if overwrite and (resume or retry_failed):
        raise OptionError("a run can resume or overwrite, but not both")
    mode: Mode = "retry" if retry_failed else "resume" if resume else "overwrite" if overwrite else "new"
    layout = Layout.from_arguments(locals())
    source = Source(records, layout)
    task = Task.create(target, options, load_options, limits, field)

    suffix, table = Path(output).suffix.lower(), task.recipe.fields
    further = ("model",) * (options.get("escalate") is not None)
    contents = Contents(
        table.columns if table else (), details, with_input or suffix == ".xlsx", further=further
    )
    exporter = _EXPORTERS[suffix](contents, table) if suffix in _EXPORTERS else None
    encoder = Table(contents, _SEPARATORS[suffix]) if suffix in _SEPARATORS else JsonLines(contents)
    form = f"{suffix}, details {'on' if details else 'off'}{', with input' * contents.with_input}"

    with ExitStack() as stack:
        sink = _open(output, source, mode, exporter, stack)
        if isinstance(encoder, Table) and mode in ("resume", "retry"):
            encoder = encoder.continuing(Path(output))
        default_model = None
        if task.model is None:
            if isinstance(sink, FileSink):
                task = replace(task, model=sink.default_model())
            default_model = task.model or hub.DEFAULT_MODEL
        total, input_digest = _survey(source) if source.is_repeatable else (None, None)
        engine: Engine | Pool
        if ray is False:
            engine = stack.enter_context(task.started())
        else:
            engine = stack.enter_context(pool(task, None if ray is True else ray))
        model, earlier_model = engine.model_digests()
        fingerprint = {
            "schema": task.recipe.digest(),
            "model": model,
            "input": input_digest,
            "options": task.options_digest(),
            "form of the output": form,
        }
        earlier = {"schema": task.recipe.digest(exact=True), "options": task.options_digest(exact=True)}
        earlier["model"] = earlier_model
        run = Run(fingerprint, encoder.preamble, source, earlier, default_model)
        unread = task.seeded(source.listed())
        # The review page reads a file again, but has no other way to the texts of a pipe or of Python values.
        kept = Contents(
            details=True, with_input=source.path is None or not source.is_repeatable, further=further
        )
        writer = _Writer(encoder, kept, Summary(total), progress)

        def outcomes_of(records: Iterable[Record]) -> Iterator[Outcome]:
            return _until_the_model_is_down(stack.enter_context(closing(engine.outcomes(map(load, records)))))

        if isinstance(sink, FileSink) and retry_failed:
            writer.count_earlier(sink.kept(run))
            with sink.replacing(run) as replace_failed:
                writer.write(outcomes_of(sink.failed(run, unread)), replace_failed)
        elif isinstance(sink, FileSink):
            writer.count_earlier(sink.finished(run, unread))

        outcomes = outcomes_of(unread)
        # A wrong piped input shows with its first record, and must not cost the file that it would replace.
        first = list(islice(outcomes, 1))
        sink.begin(run)
        writer.write(chain(first, outcomes), sink.append)
        sink.finish()
        return writer.summary


class _Writer:
    """Encodes outcomes, and keeps their count."""

    def __init__(self, encoder: Encoder, kept: Contents, summary: Summary, progress: Progress | None) -> None:
        self._encoder, self._kept, self.summary, self._progress = encoder, kept, summary, progress
        self._start = time.perf_counter()

    def count_earlier(self, statuses: Iterable[Status]) -> None:
        for status in statuses:
            self.summary = tally(self.summary, status, 0.0)
        self.summary, self._start = replace(self.summary, resumed=self.summary.records), time.perf_counter()

    def write(self, outcomes: Iterable[Outcome], store: Callable[[Entry], None]) -> None:
        for outcome in outcomes:
            data = self._encoder.encode(outcome)
            store(Entry(outcome.digest, outcome.status, data, self._kept.line(outcome)))
            self.summary = tally(self.summary, outcome.status, time.perf_counter() - self._start)
            if self._progress is not None:
                self._progress(self.summary, outcome)


def _open(
    output: str | os.PathLike[str], source: Source, mode: Mode, exporter: Exporter | None, stack: ExitStack
) -> FileSink | StreamSink:
    path = Path(output)
    with writing(path):
        if output == "-" or is_stream(path) or path.is_dir():
            if mode in ("resume", "retry"):
                raise OptionError("only a run that writes to a file can be resumed; name it with -o")
            if exporter is not None:
                raise OptionError(f"{path.suffix} can only be written to a file, and {path} is none")
            if output == "-":
                return StreamSink(sys.stdout.buffer, "standard output")
            return StreamSink(stack.enter_context(path.open("ab", buffering=0)), str(path))
        if source.path is not None and source.is_repeatable:
            same = path.exists() and source.path.exists() and path.samefile(source.path)
            if same or (source.is_folder and path.resolve().is_relative_to(source.path.resolve())):
                raise InputError("the output would be read as input; write it somewhere else", path=str(path))
    return stack.enter_context(FileSink(path, mode, exporter))


def _survey(source: Source) -> tuple[int, str]:
    """The number of records and a digest of them. It also finds a wrong file before the model is loaded."""
    count, digest = 0, hashlib.sha256()
    for record in source.listed():
        count += 1
        digest.update(record.digest.encode())
    return count, digest.hexdigest()[:16]


def _until_the_model_is_down(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """A server that has gone must stop the run, which can be resumed, and not fail all that is left."""
    held: list[Outcome] = []
    failures = 0
    for outcome in outcomes:
        failures += outcome.model_failed
        if failures == _MODEL_FAILURES:
            raise ModelError(
                f"stopped, since the model failed on {failures} records in a row: {outcome.error}. "
                "Those are not written; finish the run with --resume"
            )
        held.append(outcome)
        if not failures or outcome.error is None or len(held) > 100 * _MODEL_FAILURES:
            yield from held
            held, failures = [], 0
    yield from held
