"""The `structgen` command: thin fronts over the library.

Data goes to stdout and all else to stderr. Only the command that was named is imported and built, since
start-up is most of the time that `compile` takes.
"""

from __future__ import annotations

import io
import sys
import warnings
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Annotated

import typer

import structgen
from structgen.cli.terminal import BAD_INPUT, print_error, tell
from structgen.errors import StructgenError

COMMANDS = {
    "compile": "compiling",
    "check": "inspecting",
    "sample": "inspecting",
    "generate": "generating",
    "extract": "extracting",
    "review": "reviewing",
    "eval": "evaluating",
    "serve": "serving",
    "tune": "tuning",
    "refit": "tuning",
    "info": "describing",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        # JSON and GBNF are UTF-8 whatever the locale is.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    named = [name for name in arguments[:1] if name in COMMANDS]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: tell(f"warning: {message}")
            application(named or COMMANDS)(list(arguments), prog_name="structgen")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except StructgenError as error:
        print_error(error)
        return BAD_INPUT
    return 0


def application(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    for name in names:
        app.command(name)(getattr(import_module(f"structgen.cli.{COMMANDS[name]}"), f"{name}_command"))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"structgen {structgen.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Structured output from local language models.

    The exit status is 0 for success, 1 when a check or a record failed, and 2 for bad input.
    """
