"""`structgen extract`: many records to a file."""

import sys
from typing import Annotated

from typer import Argument, Exit, Option

from structgen.cli.display import progress_display
from structgen.cli.flags import spread
from structgen.cli.options import (
    DetailsFlag,
    GenerationFlags,
    LocaleFieldFlag,
    ModelFlags,
    QuietFlag,
    RecordFlags,
)
from structgen.cli.targets import SchemaFlags, TargetArgument
from structgen.cli.terminal import FAILED, counted, tell
from structgen.errors import OptionError
from structgen.pipeline import extract


@spread
def extract_command(
    *,
    target: TargetArgument,
    records: Annotated[
        str,
        Argument(
            metavar="INPUT",
            help="JSON Lines, CSV, TSV, XLSX or Parquet; a folder of documents or images; or - for stdin.",
        ),
    ],
    output: Annotated[
        str,
        Option(
            "--output", "-o", metavar="FILE", help="JSON Lines, .csv, .tsv, .xlsx or .parquet; - is stdout."
        ),
    ] = "-",
    resume: Annotated[bool, Option("--resume", help="Finish the run that was writing this output.")] = False,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Resume, and run the records that failed again.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing output.")] = False,
    details: DetailsFlag = False,
    with_input: Annotated[bool, Option("--with-input", help="Add each record's text.")] = False,
    layout: RecordFlags,
    locale_field: LocaleFieldFlag = None,
    ray: Annotated[
        bool, Option("--ray", help="Run on the Ray cluster at RAY_ADDRESS, or else on a local one.")
    ] = False,
    ray_workers: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Models to run on Ray, by default one a node. Implies --ray."),
    ] = None,
    quiet: QuietFlag = False,
    model: ModelFlags,
    generation: GenerationFlags,
    schema: SchemaFlags,
) -> None:
    """Extract a value from each record, and append it to the output.

    A record that fails gets a line with its error, the run goes on, and the exit status is 1.
    """
    if target == records == "-":
        raise OptionError("only one of TARGET and INPUT can be standard input")
    lines_on_terminal = output == "-" and sys.stdout.isatty()
    with progress_display(quiet=quiet, bar=not lines_on_terminal) as progress:
        summary = extract(
            schema.recipe(target, generation.whitespace),
            records,
            output,
            details=details,
            with_input=with_input,
            resume=resume,
            retry_failed=retry_failed,
            overwrite=overwrite,
            ray=ray_workers or ray,
            limits=schema.limits,
            progress=progress,
            model=model.model,
            load_options=model.load_options(),
            locale_field=locale_field,
            **layout._asdict(),
            **generation.options(),
        )
    if not summary.records:
        tell("warning: the input has no records")
    earlier = f" ({summary.resumed:,} done earlier)" if summary.resumed else ""
    tell(
        f"{counted(summary.records, 'record')}{earlier} in {summary.seconds:,.1f} s: "
        f"{summary.failed:,} failed, {summary.truncated:,} truncated"
    )
    raise Exit(FAILED if summary.failed else 0)
