"""The progress bar of a long run, on stderr."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from structgen.cli.terminal import one_line, tell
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


class Status:
    """A terminal gets a bar, and a log a line every half minute."""

    def __init__(self, stack: ExitStack, *, quiet: bool, bar: bool) -> None:
        self._stack, self._quiet = stack, quiet
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._is_live = bar and self._console.is_terminal and not quiet
        columns = BarColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=self._console, transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("", total=None)
        self._logged = time.monotonic()

    def say(self, message: str) -> None:
        if not self._quiet:
            self._console.print(one_line(message))

    def show(self, text: str, done: int, total: int | None, *, is_news: bool = False) -> None:
        """A log gets news at once."""
        if self._is_live:
            self._bar.update(self._task, description=text, completed=done, total=total)
            if not self._bar.live.is_started:  # Only now, since a model's download has a bar of its own.
                self._stack.enter_context(self._bar)
        elif not self._quiet and (is_news or time.monotonic() - self._logged > _LOG_SECONDS):
            self._logged = time.monotonic()
            tell(text)


@contextmanager
def status_display(*, quiet: bool, bar: bool = True) -> Iterator[Status]:
    with ExitStack() as stack:
        yield Status(stack, quiet=quiet, bar=bar)


@contextmanager
def progress_display(*, quiet: bool, bar: bool = True) -> Iterator[Callable[[Summary, Outcome], None]]:
    """Shows how far a run of records has come, and reports each failure."""

    def update(summary: Summary, outcome: Outcome) -> None:
        if outcome.error is not None:
            status.say(f"record {outcome.id} failed: {outcome.error}")
        if outcome.warning is not None:
            status.say(f"warning: record {outcome.id}: {outcome.warning}")
        if outcome.repaired:
            places = ", ".join(pointer or "the value" for pointer in outcome.repaired)
            status.say(f"warning: record {outcome.id}: repaired or rounded: {places}")
        status.show(describe(summary), summary.records, summary.total)

    with status_display(quiet=quiet, bar=bar) as status:
        yield update
