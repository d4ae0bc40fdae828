"""`tune`: its arguments are checked, cheapest first, before any work begins."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, get_args

from structgen.compiler import CompiledGrammar
from structgen.documents import Ocr
from structgen.errors import OptionError
from structgen.extras import import_extra
from structgen.generation.arguments import Call
from structgen.generation.driver.model import DrivenModel
from structgen.generation.loading import is_tuned, load, load_directly
from structgen.generation.model import LanguageModel
from structgen.limits import DEFAULT_LIMITS, Limits
from structgen.llama.checks import check_choice, check_integer, check_names
from structgen.pipeline.evaluation import Judge
from structgen.pipeline.inputs.records import Format, Layout
from structgen.pipeline.inputs.sources import Origin
from structgen.pipeline.labels import read_labels
from structgen.pipeline.metrics.comparers import Rule
from structgen.pipeline.task import Task
from structgen.tuning.dataset import prepare
from structgen.tuning.encoder import DEFAULT_ENCODER
from structgen.tuning.lora.architecture import Architecture
from structgen.tuning.manifest import Method
from structgen.tuning.report import Progress, TuningReport
from structgen.tuning.tuner import Tuner
from structgen.tuning.workspace import check_folder, workspace

_OPTIONS = ["model", "system", "locale", "max_tokens", "validation_context", "whitespace", "key_order"]


def tune(
    target: Any,
    labelled: Origin | Sequence[str | os.PathLike[str]],
    folder: str | os.PathLike[str],
    *,
    method: Method = "examples",
    seed: int = 0,
    epochs: int | None = None,
    encoder: str | None = DEFAULT_ENCODER,
    overwrite: bool = False,
    compare: Mapping[str, Rule] | None = None,
    inputs: Origin | None = None,
    field: str = "input",
    id_field: str | None = None,
    format: Format | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
    quotes: bool | None = None,
    ocr: Ocr = "auto",
    limits: Limits | None = None,
    load_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> TuningReport:
    """Learn from labelled records, and write a folder that is a model's name from then on.

        report = tune(Receipt, "labelled.csv", "receipts/")
        structgen.generate(Receipt, text, model="receipts/")

    `labelled` is what `evaluate` takes, or a list of files. `options` are `model`, `system`, `locale`,
    `max_tokens`, `validation_context`, `whitespace` and `key_order`, as for `generate`. `progress` is given
    the `name`, `done` and `total` of each stage. Called again after an interruption, training goes on.
    """
    check_names(options, _OPTIONS, "option of tune")
    check_choice("method", method, get_args(Method))
    check_integer("seed", seed, 0, 2**63 - 1)
    if epochs is not None and check_integer("epochs", epochs, 1) and method != "lora":
        raise OptionError("epochs are for the method lora; choose that, or leave them out")
    task = Task.create(target, options, load_options, limits, field)
    if not isinstance(grammar := task.recipe.grammar, CompiledGrammar):
        raise OptionError("tuning needs a schema or a type, since a hand-written grammar has no fields")
    check_folder(folder := Path(folder).expanduser(), overwrite=overwrite)

    layout = Layout(
        field=field,
        id_field=id_field,
        format=format,
        encoding=encoding,
        sheet=sheet,
        header_line=header_line,
        quotes=quotes,
        ocr=ocr,
        limits=limits or DEFAULT_LIMITS,
    )
    locale, context = options.get("locale"), options.get("validation_context")
    files = [
        read_labels(origin, grammar, layout, inputs=inputs, locale=locale, context=context)
        for origin in _origins(labelled)
    ]
    dataset = prepare(files, grammar, Call(grammar, task.options), seed)
    labels = [item.label for item in (*dataset.training, *dataset.held_out)]
    judge = Judge(grammar, labels, compare, context=context)

    with ExitStack() as stack:
        for module in ("torch", "transformers", "peft") if method == "lora" else ():
            import_extra(module, "tune")
        base = _base(task, stack)
        if method == "lora":
            if base.path is None:
                raise OptionError(f"an adapter needs the weights of {base.name}; use the method examples")
            Architecture.of(base.path)
            stack.callback(base.context.set_adapters)
        tuner = Tuner(
            task=task,
            grammar=grammar,
            dataset=dataset,
            judge=judge,
            base=base,
            method=method,
            seed=seed,
            epochs=epochs,
            progress=progress or (lambda stage: None),
            unfinished=stack.enter_context(workspace(folder)),
        )
        if encoder is not None:
            tuner.load_encoder(encoder)
        if tuner.encoder is not None:
            stack.enter_context(closing(tuner.encoder))
        return tuner.run()


def _origins(labelled: Any) -> Sequence[Origin]:
    is_files = isinstance(labelled, list | tuple) and all(isinstance(x, str | os.PathLike) for x in labelled)
    return labelled if is_files and labelled else [labelled]


def _base(task: Task, stack: ExitStack) -> DrivenModel:
    """Past any recording, whose keys know nothing of the settings that are tried."""
    model = task.model
    if isinstance(model, str | os.PathLike):
        if not is_tuned(model):
            model = stack.enter_context(load_directly(os.fspath(model), task.load_options))
    elif not isinstance(model, LanguageModel):
        model = stack.enter_context(load(model))
    if not isinstance(model, DrivenModel) or (model.path is not None and model.context.adapters):
        raise OptionError("the model to tune must be a plain one: no tuned folder, recording or adapter")
    return model
