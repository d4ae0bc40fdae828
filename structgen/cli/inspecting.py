"""`structgen check` and `structgen sample`: what a grammar accepts, with no model."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from structgen.cli.flags import spread
from structgen.cli.targets import SchemaFlags, TargetArgument, WhitespaceFlag, tell_unenforced
from structgen.cli.terminal import FAILED, tell, write
from structgen.errors import OptionError, Problem, StructgenError, ValidationError
from structgen.files import decode_text, detect_encoding
from structgen.grammar import Grammar
from structgen.pipeline.inputs.records import read_bytes


@spread
def check_command(
    *,
    target: TargetArgument,
    file: Annotated[str, Argument(metavar="FILE", help="The text to check, or - for stdin.")],
    exact: Annotated[
        bool, Option("--exact", help="Take line endings and the end of the file just as they are.")
    ] = False,
    whitespace: WhitespaceFlag = "flexible",
    schema: SchemaFlags,
) -> None:
    """Check a text against a grammar, and point at the first place that does not fit.

    A text that fits a schema's grammar is then validated, which covers the unenforced keywords too.
    """
    if target == file == "-":
        raise OptionError("only one of TARGET and FILE can be standard input")
    grammar = schema.compile(target, whitespace)
    name = "standard input" if file == "-" else file
    data = sys.stdin.buffer.read() if file == "-" else read_bytes(Path(file), schema.limits)
    readings = _readings(data, name)[: 1 if exact else None]
    fitting = next((text for text in readings if grammar.matches(text)), None)
    problems = _problems(grammar, readings[0])
    if fitting is None:
        tell(str(_furthest_mismatch(grammar, readings, name)))
        if problems == ():
            tell(
                "The value is valid, but the grammar writes it otherwise: whole numbers without a point, "
                "keys in another order only with --key-order any, and undeclared keys only with "
                "--additional-properties."
            )
        raise Exit(FAILED)
    for problem in problems or ():
        tell(str(StructgenError(problem.message, path=name, pointer=problem.pointer)))
    if problems:
        raise Exit(FAILED)
    tell(f"{name} fits")


def _readings(data: bytes, name: str) -> list[str]:
    """The text as it stands, then the others that an editor or Git may have saved as these bytes."""
    text = decode_text(data, name)
    saved = data.decode(detect_encoding(data))
    plain = [text, text.strip("\n"), text.strip(), text.strip("\n") + "\n"]
    return list(dict.fromkeys([saved, *plain, *(reading.replace("\n", "\r\n") for reading in plain)]))


def _furthest_mismatch(grammar: Grammar, readings: list[str], name: str) -> StructgenError:
    errors = []
    for text in readings:
        if mismatch := grammar.mismatch(text):
            rest = text.encode()[mismatch.offset :].decode()
            found = repr(rest[0]) if rest else "the end of the text"
            errors.append(
                StructgenError(
                    f"expected {mismatch.expected}, but found {found} (byte {mismatch.offset})",
                    path=name,
                    line=mismatch.line,
                    column=mismatch.column,
                    excerpt=text.split("\n")[mismatch.line - 1].rstrip("\r"),
                )
            )
    return max(errors, key=lambda error: (error.line, error.column))


def _problems(grammar: Grammar, text: str) -> tuple[Problem, ...] | None:
    """None for a grammar that has no schema behind it."""
    from structgen.compiler import CompiledGrammar

    if not isinstance(grammar, CompiledGrammar):
        return None
    try:
        grammar.target.validate(text)
    except ValidationError as error:
        return error.problems
    return ()


@spread
def sample_command(
    *,
    target: TargetArgument,
    count: Annotated[int, Option("--count", "-n", metavar="N", min=1, help="How many texts.")] = 5,
    seed: Annotated[int, Option(metavar="N", help="The seed of the first text.")] = 0,
    whitespace: WhitespaceFlag = "spaced",
    schema: SchemaFlags,
) -> None:
    """Print random texts that a grammar accepts."""
    grammar = schema.compile(target, whitespace)
    tell_unenforced(grammar, target)
    for index in range(count):
        write(grammar.sample(seed=seed + index) + "\n")
