"""`extract`: every record of a source to a line of a file, in order, in flat memory and exactly once."""

from __future__ import annotations

import hashlib
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from structgen.errors import InputError, ModelError, OptionError
from structgen.limits import DEFAULT_LIMITS, Limits
from structgen.pipeline.inputs.records import Layout
from structgen.pipeline.inputs.sources import Format, Origin, Source, is_stream
from structgen.pipeline.outcomes import Outcome, Progress, Summary, tally
from structgen.pipeline.outputs.encoders import Encoder, JsonLines, Table
from structgen.pipeline.outputs.journal import JournalledOutput, StreamOutput, writing
from structgen.pipeline.ray import Pool, pool
from structgen.pipeline.task import Engine, Task

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_MODEL_FAILURES = 10


def extract(
    target: Any,
    records: Origin,
    output: str | os.PathLike[str],
    *,
    field: str = "input",
    id_field: str | None = None,
    image_field: str | None = None,
    format: Format | None = None,
    encoding: str | None = None,
    details: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    ray: bool | int = False,
    limits: Limits | None = None,
    load_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Summary:
    """Extract a value from each record, and append it to `output` as JSON Lines, CSV or TSV.

    `records` is a file, a folder of texts or images, `"-"`, or an iterable of strings or dicts. A record
    that fails gets a line with its error, and the run goes on. `details` adds confidences and spans.
    `ray` is True or a number of workers. `progress` is called after each record. `options` are those of
    `generate`, and `load_options` those of `load`, for a model that is given by name.
    """
    if resume and overwrite:
        raise OptionError("a run can resume or overwrite, but not both")
    layout = Layout(field=field, id_field=id_field, image_field=image_field, limits=limits or DEFAULT_LIMITS)
    source = Source(records, layout, format, encoding)
    task = Task.create(target, options, load_options, limits)
    encoder = _encoder(Path(output), task, details)

    with ExitStack() as stack:
        sink = _open(output, source, stack, resume=resume, overwrite=overwrite)
        total, input_digest = _survey(source) if source.is_repeatable else (None, None)
        engine: Engine | Pool
        if ray is False:
            engine = stack.enter_context(task.started())
        else:
            engine = stack.enter_context(pool(task, None if ray is True else ray))
        fingerprint = {
            "schema": task.recipe.digest(),
            "model": engine.model_digest(),
            "input": input_digest,
            "options": task.options_digest(),
            "form of the output": f"{Path(output).suffix.lower()}, details {'on' if details else 'off'}",
        }

        summary, unread = Summary(total), iter(source)
        for status in sink.finished(fingerprint, encoder.preamble, unread):
            summary = tally(summary, status, 0.0)
        summary, start = replace(summary, resumed=summary.records), time.perf_counter()

        outcomes = _until_the_model_is_down(stack.enter_context(closing(engine.outcomes(unread))))
        # A wrong piped input shows with its first record, and must not cost the file that it would replace.
        first = list(islice(outcomes, 1))
        sink.begin(fingerprint, encoder.preamble)
        for outcome in chain(first, outcomes):
            sink.append(outcome, encoder.encode(outcome))
            summary = tally(summary, outcome.status, time.perf_counter() - start)
            if progress is not None:
                progress(summary, outcome)
        sink.sync()
        return summary


def _encoder(output: Path, task: Task, details: bool) -> Encoder:
    separator = _SEPARATORS.get(output.suffix.lower())
    return Table.for_schema(task.recipe.schema, separator, details) if separator else JsonLines(details)


def _open(
    output: str | os.PathLike[str], source: Source, stack: ExitStack, *, resume: bool, overwrite: bool
) -> JournalledOutput | StreamOutput:
    path = Path(output)
    with writing(path):
        if output == "-" or is_stream(path) or path.is_dir():
            if resume:
                raise OptionError("only a run that writes to a file can be resumed; name it with -o")
            if output == "-":
                return StreamOutput(sys.stdout.buffer, "standard output")
            return StreamOutput(stack.enter_context(path.open("ab", buffering=0)), str(path))
        if source.path is not None and source.is_repeatable:
            same = path.exists() and source.path.exists() and path.samefile(source.path)
            if same or (source.is_folder and path.resolve().is_relative_to(source.path.resolve())):
                raise InputError("the output would be read as input; write it somewhere else", path=str(path))
    return stack.enter_context(JournalledOutput(path, resume=resume, overwrite=overwrite))


def _survey(source: Source) -> tuple[int, str]:
    """The number of records and a digest of them. It also finds a wrong file before the model is loaded."""
    count, digest = 0, hashlib.sha256()
    for record in source:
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
