"""The progress bar of a long run, on stderr."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from structgen.cli.terminal import printable, tell
from structgen.pipeline.outcomes import Outcome, Summary

_LOG_SECONDS = 30.0


def describe(summary: Summary) -> str:
    """Such as `120/500 records, 2.4 a second, 0:02:38 left, 1 failed`."""
    rate = (summary.records - summary.resumed) / max(summary.seconds, 1e-6)
    total = "" if summary.total is None else f"/{summary.total:,}"
    parts = [f"{summary.records:,}{total} records", f"{rate:,.{2 if rate < 10 else 0}f} a second"]
    if summary.total is not None and rate:
        parts.append(f"{timedelta(seconds=round((summary.total - summary.records) / rate))} left")
    if summary.failed:
        parts.append(f"{summary.failed:,} failed")
    return ", ".join(parts)


@contextmanager
def progress_display(*, quiet: bool, bar: bool = True) -> Iterator[Callable[[Summary, Outcome], None]]:
    """Reports each failure. A terminal gets a bar, and a log a line every half minute."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    live = bar and console.is_terminal and not quiet
    display = Progress(
        BarColumn(), TextColumn("{task.description}"), console=console, transient=True, redirect_stdout=False
    )
    task = display.add_task("", total=None)
    logged = time.monotonic()

    def update(summary: Summary, outcome: Outcome) -> None:
        nonlocal logged
        if outcome.error is not None and not quiet:
            console.print(printable(f"record {outcome.id} failed: {outcome.error}"))
        if outcome.warning is not None and not quiet:
            console.print(printable(f"warning: record {outcome.id}: {outcome.warning}"))
        if live:
            display.update(
                task, description=describe(summary), completed=summary.records, total=summary.total
            )
            if not display.live.is_started:  # Only now, since a model's download has a bar of its own.
                stack.enter_context(display)
        elif not quiet and time.monotonic() - logged > _LOG_SECONDS:
            logged = time.monotonic()
            tell(describe(summary))

    with ExitStack() as stack:
        yield update
