"""`structgen review`: check the records of a run on a page in the browser."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from structgen.cli.flags import spread
from structgen.cli.targets import SchemaFlags, TargetArgument
from structgen.cli.terminal import tell
from structgen.review import corrected_table, review


@spread
def review_command(
    *,
    target: TargetArgument,
    output: Annotated[Path, Argument(metavar="OUTPUT", help="What extract wrote, in any format.")],
    labels: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where accepted records go, by default NAME.labels.jsonl beside OUTPUT."),
    ] = None,
    inputs: Annotated[
        Path | None, Option(metavar="PATH", help="The file or folder that extract read, if it has moved.")
    ] = None,
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65535, help="By default 8642, or else any free port.")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
    locale: Annotated[str | None, Option(metavar="NAME", help="How texts write dates and numbers.")] = None,
    export: Annotated[
        Path | None,
        Option(metavar="FILE", help="Show no page, and write the corrected table as .xlsx, .csv or .jsonl."),
    ] = None,
    schema: SchemaFlags,
) -> None:
    """Check and correct the records of a run in the browser, most doubtful first.

    Accepted records become labels for eval and tune. Stop with Ctrl-C; the same command goes on from there.
    """
    recipe = schema.recipe(target, "spaced")
    if export is not None:
        corrected_table(recipe, output, export, labels=labels, inputs=inputs, limits=schema.limits)
        return
    review(
        recipe,
        output,
        labels=labels,
        inputs=inputs,
        port=port,
        browser=not no_browser,
        locale=locale,
        limits=schema.limits,
        ready=lambda address, path: tell(f"reviewing at {address}\naccepted records go to {path}"),
    )
