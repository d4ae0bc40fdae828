"""`structgen compile`: targets to GBNF files, and a check that those files are up to date."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

from typer import Argument, Exit, Option

from structgen.cli.flags import spread
from structgen.cli.targets import (
    FORMS,
    PYTHON_NAME,
    SCHEMA_SUFFIXES,
    SchemaFlags,
    WhitespaceFlag,
    is_file,
    tell_unenforced,
)
from structgen.cli.terminal import BAD_INPUT, FAILED, print_error, tell, write
from structgen.errors import InputError, OptionError, StructgenError
from structgen.files import read_text
from structgen.limits import Limits


@spread
def compile_command(
    *,
    targets: Annotated[list[str], Argument(metavar="TARGET", help=f"A folder of schemas, {FORMS}.")],
    output: Annotated[
        str | None, Option("--output", "-o", metavar="PATH", help="The file, or the folder, to write to.")
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Write nothing, and fail if a .gbnf file is missing or stale.")
    ] = False,
    whitespace: WhitespaceFlag = "flexible",
    schema: SchemaFlags,
) -> None:
    """Compile schemas to GBNF that any llama.cpp runs.

    One target is printed. Several, or a folder, are each written to NAME.gbnf beside the schema or in the
    folder that -o names. Keywords that the grammar does not enforce are listed on stderr.
    """
    limits, status = schema.limits, 0
    for target, destination in _plan(targets, output, check):
        try:
            grammar = schema.compile(target, whitespace)
            tell_unenforced(grammar, target)
            if check and destination:
                status = max(status, _check(grammar.gbnf, destination, target, limits))
            else:
                write(grammar.gbnf, destination)
        except StructgenError as error:
            print_error(error)
            status = BAD_INPUT
    raise Exit(status)


def _plan(targets: list[str], output: str | None, check: bool) -> list[tuple[str, Path | None]]:
    """Each target with its file; None is stdout."""
    found = [pair for target in targets for pair in _expand(target)]
    several = [target for target, _ in found] != targets[:1]
    if output == "-" and (several or check):
        raise OptionError("-o must name a file for one target, or a folder for several")
    if not (several or check) and output in (None, "-"):
        return [(targets[0], None)]

    plan: dict[Path, str] = {}
    for target, name in found:
        if output is not None and not (several or output.endswith(("/", os.sep)) or Path(output).is_dir()):
            destination = Path(output)
        elif name is None:
            raise OptionError(
                f"{target[:200]!r} is not a file to name a grammar after; give it alone, with -o FILE"
            )
        else:
            destination = (name.beside if output is None else Path(output, name.inside)).with_suffix(".gbnf")
        if is_file(target) and destination.exists() and destination.samefile(target):
            raise OptionError(f"{target} would be written over; name another place with -o")
        if plan.setdefault(destination, target) != target:
            raise OptionError(f"{plan[destination]} and {target} would both go to {destination}; rename one")
    return [(target, destination) for destination, target in plan.items()]


class _Name(NamedTuple):
    """What a target's grammar is named after: beside the target, and inside another folder."""

    beside: Path
    inside: Path


def _expand(target: str) -> Iterator[tuple[str, _Name | None]]:
    if is_file(target):
        yield target, _Name(Path(target), Path(Path(target).name))
    elif os.path.isdir(target):  # noqa: PTH112
        inside = [path.relative_to(target) for path in sorted(Path(target).rglob("*")) if path.is_file()]
        visible = [path for path in inside if not any(part.startswith(".") for part in path.parts)]
        schemas = [path for path in visible if path.suffix.lower() in SCHEMA_SUFFIXES]
        if not schemas:
            raise InputError(f"the folder has no {', '.join(SCHEMA_SUFFIXES)} file", path=target)
        yield from ((str(Path(target, path)), _Name(Path(target, path), path)) for path in schemas)
    elif named := PYTHON_NAME.fullmatch(target):
        file = Path(f"{named['name']}.gbnf")
        yield target, _Name(Path(named["module"]).parent / file, file)
    else:
        yield target, None


def _check(gbnf: str, saved: Path, target: str, limits: Limits) -> int:
    if not saved.exists():
        problem = "is missing"
    elif _content(read_text(saved, limits)) != _content(gbnf):
        problem = "is stale"
    else:
        return 0
    tell(f"{saved} {problem}; compile {target} again without --check")
    return FAILED


def _content(text: str) -> list[str]:
    """What is left of a grammar once editors and Git have had their way with its white space."""
    return [line.rstrip() for line in text.split("\n") if line.strip()]
