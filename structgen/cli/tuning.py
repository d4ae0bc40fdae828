"""`structgen tune` and `structgen refit`: labelled records to a tuned folder and a report."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from rich import box
from rich.console import Console
from rich.table import Column, Table
from typer import Argument, Option

from structgen.cli.display import status_display
from structgen.cli.evaluating import CompareFlag, InputsFlag, comparers
from structgen.cli.flags import spread
from structgen.cli.options import LocaleFieldFlag, ModelFlags, RecordFlags
from structgen.cli.targets import SchemaFlags, TargetArgument, WhitespaceFlag
from structgen.cli.terminal import counted, printable, tell
from structgen.errors import OptionError
from structgen.pipeline import refit, tune
from structgen.tuning.encoder import DEFAULT_ENCODER
from structgen.tuning.folder import REPORT
from structgen.tuning.report import Progress, Stage, TuningReport
from structgen.tuning.thresholds import DEFAULT_PRECISION

_PRECISION_HELP = "The share of the values that need no review which must be right."
MaxTokensFlag = Annotated[int | None, Option(metavar="N", help="An answer's budget, by default 1024.")]


@spread
def tune_command(
    *,
    target: TargetArgument,
    labelled: Annotated[
        list[str],
        Argument(
            metavar="LABELLED...",
            help="Labels in any form that eval takes. A later file corrects an earlier one.",
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="The folder to write.")],
    method: Annotated[
        Literal["examples", "lora"],
        Option(help="Retrieve examples for each text, or train an adapter, which needs the extra `tune`."),
    ] = "examples",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a tuned folder.")] = False,
    seed: Annotated[int, Option(metavar="N", help="Picks the folds and the order of training.")] = 0,
    epochs: Annotated[
        int | None, Option(metavar="N", help="Passes over the labels, for lora. By default 2 to 8.")
    ] = None,
    precision: Annotated[float, Option(metavar="SHARE", help=_PRECISION_HELP)] = DEFAULT_PRECISION,
    encoder: Annotated[
        str, Option(metavar="MODEL", help="The sentence encoder that compares texts, or none.")
    ] = DEFAULT_ENCODER,
    compare: CompareFlag = None,
    inputs: InputsFlag = None,
    layout: RecordFlags,
    locale_field: LocaleFieldFlag = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False,
    model: ModelFlags,
    system: Annotated[
        str | None, Option(metavar="TEXT", help="Instructions for the model, which the folder keeps.")
    ] = None,
    locale: Annotated[str | None, Option(metavar="NAME", help="How texts write dates and numbers.")] = None,
    max_tokens: MaxTokensFlag = None,
    passages: Annotated[
        bool | None,
        Option(
            "--passages/--no-passages",
            help="Learn which passages to read, and read only those. By default for long texts.",
        ),
    ] = None,
    whitespace: WhitespaceFlag = "spaced",
    schema: SchemaFlags,
) -> None:
    """Learn from labelled records, and write a folder that --model takes from then on.

    After an interruption, the same command goes on from the adapter's last checkpoint.
    """
    reading = layout._asdict()
    if reading.pop("image_field") is not None:
        raise OptionError("tuning learns from texts alone; leave --image-field out")
    options: dict[str, Any] = {"system": system, "locale": locale, "max_tokens": max_tokens}
    options["split"] = "passages" if passages else passages
    with _stage_display(quiet=quiet) as progress:
        report = tune(
            schema.recipe(target, whitespace),
            labelled,
            output,
            method=method,
            seed=seed,
            epochs=epochs,
            precision=precision,
            locale_field=locale_field,
            encoder=None if encoder.casefold() == "none" else encoder,
            overwrite=overwrite,
            compare=comparers(compare or []),
            inputs=inputs,
            limits=schema.limits,
            progress=progress,
            model=model.model,
            load_options=model.load_options(),
            **reading,
            **{name: value for name, value in options.items() if value is not None},
        )
    for problem in report.problems:
        tell(f"left out: {problem}")
    _print(report)


@spread
def refit_command(
    *,
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A tuned folder.")],
    precision: Annotated[
        float | None, Option(metavar="SHARE", help=f"{_PRECISION_HELP} By default the folder's.")
    ] = None,
    compare: CompareFlag = None,
    max_tokens: MaxTokensFlag = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False,
    model: ModelFlags,
) -> None:
    """Fit a tuned folder's weights and thresholds again from its own labels. Its adapter stays as it is.

    --model says where the folder's base model is, if it has moved.
    """
    with _stage_display(quiet=quiet) as progress:
        report = refit(
            folder,
            precision=precision,
            compare=comparers(compare or []),
            max_tokens=max_tokens,
            load_options={**model.load_options(), **({"base": model.model} if model.model else {})},
            progress=progress,
        )
    _print(report)


@contextmanager
def _stage_display(*, quiet: bool) -> Iterator[Progress]:
    """Such as `training the adapter: 40/180, 0:06:10 left`. A stage that is resumed does not start at 0."""
    first, began = Stage("", 0, 0), 0.0

    def update(stage: Stage) -> None:
        nonlocal first, began
        is_new = (stage.name, stage.total) != (first.name, first.total)
        if is_new:
            first, began = stage, time.monotonic()
        text = f"{stage.name}: {stage.done:,}/{stage.total:,}" if stage.total > 1 else stage.name
        if stage.done > first.done:
            left = (time.monotonic() - began) / (stage.done - first.done) * (stage.total - stage.done)
            text += f", {timedelta(seconds=round(left))} left"
        status.show(text, stage.done, stage.total, is_news=is_new)

    with status_display(quiet=quiet) as status:
        yield update


def _print(report: TuningReport) -> None:
    (first, *others), *rows = report.rows()
    numbers = (Column(name, justify="right") for name in others)
    table = Table(Column(first, overflow="fold"), *numbers, box=box.HORIZONTALS, show_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    Console(file=sys.stdout, markup=False, highlight=False, emoji=False).print(table)
    lines = [""]
    for name, score in (("before", report.before), ("after", report.after)):
        low, high = score.interval
        records = counted(len(score.records), "record")
        lines.append(f"F1 {name:6} {score.f1:.3f} (95% interval {low:.3f} to {high:.3f}, {records})")
    lines += [f"calibration error {report.calibration_error:.3f}", "", report.verdict, report.workload]
    lines += report.notes
    unchecked = f" ({report.model_labels:,} of them a model's)" if report.model_labels else ""
    lines.append(
        f"{counted(report.labels, 'label')} used{unchecked}, {len(report.problems):,} left out. "
        f"The full report is {report.folder / REPORT}."
    )
    print(printable("\n".join(lines)))
