"""`tune` and `refit`. Their arguments are checked, cheapest first, before any work begins."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from structgen.compiler import CompiledGrammar
from structgen.documents import Ocr
from structgen.errors import ModelError, OptionError
from structgen.extras import import_extra
from structgen.generation.arguments import Call
from structgen.generation.driver.model import DrivenModel
from structgen.generation.loading import default_name, is_tuned, load, load_directly, load_named_base
from structgen.generation.model import LanguageModel
from structgen.limits import Limits
from structgen.llama.checks import check_choice, check_integer, check_names, check_number
from structgen.pipeline.evaluation import Judge
from structgen.pipeline.inputs.records import Format, Layout, Record
from structgen.pipeline.inputs.sources import Origin
from structgen.pipeline.labels import Label, Labels, read_labels
from structgen.pipeline.metrics.comparers import Rule
from structgen.pipeline.task import Task
from structgen.tuning.dataset import Dataset, prepare
from structgen.tuning.encoder import DEFAULT_ENCODER, Encoder
from structgen.tuning.examples import all_fields
from structgen.tuning.folder import ADAPTER, EXAMPLES, Contents
from structgen.tuning.lora.architecture import Architecture
from structgen.tuning.manifest import Method
from structgen.tuning.model import load_base
from structgen.tuning.passages import are_long
from structgen.tuning.report import Progress, Stage, TuningReport
from structgen.tuning.thresholds import DEFAULT_PRECISION
from structgen.tuning.tuner import Tuner
from structgen.tuning.workspace import Workspace

_OPTIONS = [
    "model",
    "system",
    "locale",
    "split",
    "max_tokens",
    "validation_context",
    "whitespace",
    "key_order",
]


def tune(
    target: Any,
    labelled: Origin | Sequence[str | os.PathLike[str]],
    folder: str | os.PathLike[str],
    *,
    method: Method = "examples",
    seed: int = 0,
    epochs: int | None = None,
    precision: float = DEFAULT_PRECISION,
    encoder: str | None = DEFAULT_ENCODER,
    overwrite: bool = False,
    compare: Mapping[str, Rule] | None = None,
    inputs: Origin | None = None,
    field: str = "input",
    id_field: str | None = None,
    locale_field: str | None = None,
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
    `split`, `max_tokens`, `validation_context`, `whitespace` and `key_order`, as for `generate`. With
    `split="passages"`, the default for long texts, the folder learns which passages to read. `precision` is
    the share of unflagged values that must be right. `progress` is given the `name`, `done` and `total` of
    each stage. Called again after an interruption, training goes on.
    """
    check_names(options, _OPTIONS, "option of tune")
    check_choice("method", method, get_args(Method))
    check_integer("seed", seed, 0, 2**63 - 1)
    _check_precision(precision)
    if epochs is not None and check_integer("epochs", epochs, 1) and method != "lora":
        raise OptionError("epochs are for the method lora; choose that, or leave them out")
    task = Task.create(target, options, load_options, limits, field)
    if not isinstance(grammar := task.recipe.grammar, CompiledGrammar):
        raise OptionError("tuning needs a schema or a type, since a hand-written grammar has no fields")
    origins = _origins(labelled)
    paths = [Path(each).expanduser() for each in (*origins, inputs) if isinstance(each, str | os.PathLike)]
    workspace = Workspace(Path(folder).expanduser(), overwrite, method == "lora", paths)
    workspace.check()

    layout = Layout.from_arguments(locals())
    locale, context = options.get("locale"), options.get("validation_context")
    files = [
        read_labels(each, grammar, layout, inputs=inputs, locale=locale, context=context) for each in origins
    ]
    dataset = prepare(files, Call(grammar, task.options), seed)
    judge = _judge(task, dataset, compare)
    if options.get("split") is None and are_long(
        grammar.fields, [item.example.input for item in dataset.items]
    ):
        task = replace(task, options={**task.options, "split": "passages"})

    with ExitStack() as stack:
        for module in ("torch", "transformers", "peft") if method == "lora" else ():
            import_extra(module, "tune")
        base = _base(task, stack)
        if method == "lora":
            if base.path is None:
                raise OptionError(f"an adapter needs the weights of {base.name}; use the method examples")
            Architecture.of(base.path)
            stack.callback(base.context.set_adapters)
        stack.enter_context(workspace.held())
        tuner = Tuner(task, dataset, judge, base, workspace, method, seed, precision, progress or _silence)
        _load_encoder(tuner, encoder, stack)
        if method == "lora":
            tuner.train_adapter(epochs)
        return tuner.run()


def refit(
    folder: str | os.PathLike[str],
    *,
    precision: float | None = None,
    compare: Mapping[str, Rule] | None = None,
    max_tokens: int | None = None,
    load_options: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> TuningReport:
    """Fit a tuned folder's weights and thresholds again from its own labels. Its adapter stays as it is.

    This brings a folder of an earlier version up to date, or gives it another `precision`.
    """
    workspace = Workspace(Path(folder).expanduser(), overwrite=True, has_adapter=False)
    stored = Contents.read(workspace.folder)
    manifest, schema, parameters = stored.manifest, stored.manifest.schema, dict(load_options or {})
    if precision is None:
        precision = manifest.review.precision if manifest.review else DEFAULT_PRECISION
    _check_precision(precision)
    options = {"system": manifest.system, "locale": manifest.locale, "max_tokens": max_tokens}
    options["split"] = "passages" if manifest.ranker else None
    layout = {"whitespace": schema.whitespace, "key_order": schema.key_order}
    task = Task.create(schema.json_schema, options | layout, None, None)
    labels = tuple(
        Label(
            Record(line, each.input, locale=each.locale), each.expected, line, by_model=bool(each.labelled_by)
        )
        for line, each in enumerate(stored.examples, start=1)
    )
    files = [Labels(labels, (), str(workspace.folder / EXAMPLES))]
    dataset = prepare(files, Call(task.recipe.grammar, task.options), manifest.seed)
    if dataset.problems:  # The new folder would lack those labels, which may be stored nowhere else.
        dataset.problems[0].message += f"; correct the label, and give {EXAMPLES} to `structgen tune`"
        raise dataset.problems[0]
    judge, encoder = _judge(task, dataset, compare), parameters.pop("encoder", manifest.encoder)
    method: Method = "lora" if manifest.settings.adapter else "examples"

    with ExitStack() as stack:
        base = stack.enter_context(load_base(str(folder), manifest.base, parameters, load_named_base))
        stack.enter_context(workspace.held())
        tuner = Tuner(
            task, dataset, judge, base, workspace, method, manifest.seed, precision, progress or _silence
        )
        _load_encoder(tuner, encoder, stack)
        if method == "lora":
            shutil.copyfile(workspace.folder / ADAPTER, workspace.unfinished / ADAPTER)
        return tuner.run(must_keep=method == "lora")


def _check_precision(precision: float) -> None:
    if not 0.5 <= check_number("precision", precision) < 1:
        raise OptionError(f"precision must be at least 0.5 and below 1, such as 0.95, not {precision!r}")


def _silence(stage: Stage) -> None:
    return


def _judge(task: Task, dataset: Dataset, compare: Mapping[str, Rule] | None) -> Judge:
    """The model learns that a key which a label leaves out is absent, so it is scored so too."""
    labels, context = [item.label for item in dataset.items], task.options.get("validation_context")
    return Judge(task.recipe.grammar, labels, compare, missing_is_null=True, context=context)


def _load_encoder(tuner: Tuner, name: str | None, stack: ExitStack) -> None:
    """It pays only for enums and booleans. The default is a convenience: an offline machine does without."""
    if name is not None and any(field.options for field in all_fields(tuner.grammar.fields)):
        try:
            tuner.encoder = stack.enter_context(closing(Encoder(name)))
        except ModelError as error:
            if name != DEFAULT_ENCODER:
                raise
            tuner.notes.append(f"Texts are compared by their words alone, for lack of the encoder: {error}")


def _origins(labelled: Any) -> Sequence[Origin]:
    is_files = isinstance(labelled, list | tuple) and all(isinstance(x, str | os.PathLike) for x in labelled)
    return labelled if is_files and labelled else [labelled]


def _base(task: Task, stack: ExitStack) -> DrivenModel:
    """Past any recording, whose keys know nothing of the settings that are tried."""
    model = task.model
    if isinstance(model, str | os.PathLike | None):
        name = default_name() if model is None else os.fspath(model)
        if not is_tuned(name):
            model = stack.enter_context(load_directly(name, task.load_options))
    elif not isinstance(model, LanguageModel):
        model = stack.enter_context(load(model))
    if not isinstance(model, DrivenModel) or (model.path is not None and model.context.adapters):
        raise OptionError("the model to tune must be a plain one: no tuned folder, recording or adapter")
    return model
