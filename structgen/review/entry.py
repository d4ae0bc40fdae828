"""`review` and `corrected_table`: their arguments are checked, and the run is opened."""

from __future__ import annotations

import os
import socket
import stat
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.errors import InputError, OptionError
from structgen.extras import import_extra
from structgen.files import replace_file
from structgen.limits import DEFAULT_LIMITS, Limits
from structgen.pipeline.inputs.records import Layout
from structgen.pipeline.inputs.sources import Source
from structgen.pipeline.outputs.journal import provenance, writing
from structgen.pipeline.task import Recipe
from structgen.readings.conventions import conventions
from structgen.review.checking import Checker
from structgen.review.form import Form
from structgen.review.originals import Originals
from structgen.review.run import read_items
from structgen.review.session import Review
from structgen.review.store import Store, locked
from structgen.review.table import table_bytes

PathLike = str | os.PathLike[str]

USUAL_PORT = 8642
"""A page that is still open finds a restarted server again only at the same port."""


def review(
    target: Any,
    output: PathLike,
    *,
    labels: PathLike | None = None,
    inputs: PathLike | None = None,
    port: int | None = None,
    browser: bool = True,
    locale: str | None = None,
    validation_context: Any = None,
    limits: Limits | None = None,
    ready: Callable[[str, Path], object] | None = None,
) -> Path:
    """Serve the review page for an output of `extract` until Ctrl-C, and give the path of the labels.

    `labels` is by default `NAME.labels.jsonl` beside the output. `inputs` says where the run's input is if it
    has moved. `ready` is called with the page's address and the path of the labels.
    """
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        import_extra(module, "serve")
    from structgen.review.app import create_app
    from structgen.serve import process

    path = _labels_path(Path(output), labels)
    with locked(path):
        options: dict[str, Any] = {"locale": locale, "context": validation_context, "limits": limits}
        app = create_app(open_review(target, Path(output), labels=path, inputs=inputs, **options))
        with _listener(port) as listener:
            address = process.listen(listener).removesuffix("v1")
            if ready is not None:
                ready(address, path)
            if browser:  # One that runs in the terminal returns only when it is closed.
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            process.run(app, listener)
    return path


def corrected_table(
    target: Any,
    output: PathLike,
    path: PathLike,
    *,
    labels: PathLike | None = None,
    inputs: PathLike | None = None,
    limits: Limits | None = None,
) -> None:
    """Write the records of an output with their corrections to `path`, as JSON Lines, CSV or XLSX.

    `labelled_by` is "person" for a record that was accepted on the page, and "model" for any other.
    """
    opened = open_review(target, Path(output), labels=labels, inputs=inputs, limits=limits)
    if Path(path).resolve() in (Path(output).resolve(), opened.store.path):
        raise InputError("this file is an input too; write to another one", path=str(path))
    data = table_bytes(opened, Path(path).suffix.lower(), Path(path).resolve().parent)
    with writing(Path(path)):
        replace_file(Path(path), data)


def open_review(
    target: Any,
    output: Path,
    *,
    labels: PathLike | None = None,
    inputs: PathLike | None = None,
    locale: str | None = None,
    context: Any = None,
    limits: Limits | None = None,
) -> Review:
    labels = _labels_path(output, labels)
    grammar = (target if isinstance(target, Recipe) else Recipe(target, {"limits": limits})).grammar
    if not isinstance(grammar, CompiledGrammar):
        raise OptionError("reviewing needs a schema or a type, since a hand-written grammar has no fields")
    conventions(locale)  # An unknown locale is refused here.
    limits = limits or DEFAULT_LIMITS
    items = read_items(output, limits)
    source, digests = provenance(output, limits) or (None, None)
    if inputs is not None:
        if not Path(inputs).exists():
            raise InputError("there is no such file or folder; check the path", path=str(inputs))
        source = Source(Path(inputs), source.layout if source else Layout(limits=limits))
    if source is not None and source.path is not None and source.path.resolve() == labels.resolve():
        raise InputError("this file is the run's input; name another one with --labels", path=str(labels))
    checker = Checker(grammar, Form(grammar.fields), locale, context)
    is_private = output.exists() and not output.stat().st_mode & stat.S_IROTH
    store = Store(labels, like=output if is_private else None)
    return Review(output, items, Originals(source, digests), store, checker)


def _labels_path(output: Path, labels: PathLike | None) -> Path:
    path = output.parent / f"{output.stem}.labels.jsonl" if labels is None else Path(labels)
    if path.suffix.lower() not in (".jsonl", ".ndjson"):
        raise OptionError(f"the labels are JSON Lines; give --labels a name that ends in .jsonl, not {path}")
    return path


def _listener(port: int | None) -> socket.socket:
    from structgen.serve.process import bind

    try:
        return bind("127.0.0.1", USUAL_PORT if port is None else port)
    except OptionError as error:
        if port is None:
            return bind("127.0.0.1", 0)
        error.message = error.message.replace("--host or ", "")
        raise
