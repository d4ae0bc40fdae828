"""The command reference is what --help prints. To write it again: python -m tests.cli.test_reference"""

import io
import os
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import structgen
from structgen.cli import COMMANDS, main

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "commands.md"
OPENING = """\
# Commands

<!-- Generated from --help by `python -m tests.cli.test_reference`. -->

Each command writes its data to standard output, and its progress and messages to standard error.
"""


def help_of(*command):
    with redirect_stdout(io.StringIO()) as printed, mock.patch.dict(os.environ, COLUMNS="112"):
        assert main([*command, "--help"]) == 0
    return f"\n```text\n{printed.getvalue()}```\n"


def reference():
    return OPENING + help_of() + "".join(f"\n## {name}\n{help_of(name)}" for name in COMMANDS)


def test_the_page_is_up_to_date():
    assert PAGE.read_text("utf-8") == reference(), __doc__


def test_the_version(run):
    assert run("--version") == (0, f"structgen {structgen.__version__}\n", "")


def test_a_mistyped_command_or_flag(run):
    for arguments in (
        ["compil"],
        ["compile", "person.json", "--strikt"],
        ["sample", "person.json", "-n", "x"],
    ):
        status, out, err = run(*arguments)
        assert (status, out, err.count("Error: ")) == (2, "", 1)


def test_a_reader_that_leaves_early_gets_no_traceback():
    command = [sys.executable, "-m", "structgen", "sample", '{"type": "integer"}', "-n", "10000000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        int(process.stdout.readline())
        process.stdout.close()
        assert process.stderr.read() == b""


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
