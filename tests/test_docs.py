"""The code in the manual runs, and so does every example.

A page's blocks run in order. Python runs on the test model. Commands run on the fake model, since whole
folders take a real one too long. A block after `<!-- not run -->` only has its syntax or its flags checked.
"""

import os
import re
import runpy
import shlex
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from structgen.cli import main
from structgen.testing import FakeModel
from tests.serve.conftest import serving

ROOT = Path(__file__).parent.parent
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/*/*.md")),
]
BLOCK = re.compile(r"(<!-- not run -->\n+)?^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)")
MANUAL = [page for page in PAGES if "examples" not in page.parts and BLOCK.search(page.read_text("utf-8"))]
SERVER = "http://127.0.0.1:8000/v1"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in LINK.findall(page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name_of(page)}: {path}#{anchor}")
    assert broken == []


def test_every_file_that_the_manual_names_exists():
    path = re.compile(r"`((?:benchmarks|examples|scripts|structgen)/[\w./-]+)`")
    named = {name for page in PAGES for name in path.findall(page.read_text("utf-8"))}
    assert named
    assert sorted(name for name in named if not (ROOT / name).exists()) == []


@pytest.fixture
def workplace(tmp_path, monkeypatch, model_path):
    for folder in ("schemas", "grammars", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STRUCTGEN_MODEL", str(model_path))
    monkeypatch.setattr(sys, "path", sys.path.copy())


class Reader(ExitStack):
    """Does what a page says."""

    def __init__(self, model):
        super().__init__()
        self.model, self.server, self.names = model, SERVER, {"__name__": "__main__"}

    def python(self, text, runs):
        code = compile(text.replace(SERVER, self.server), "the page", "exec")
        if runs:
            exec(code, self.names)

    def sh(self, text, runs):
        for line in re.findall(r"(?:[^\n']|'[^']*')+", re.sub(r" #.*", "", text)):
            words = shlex.split(line.replace(SERVER, self.server))
            match words[1:] if "=" in words[0] else words:
                # Tuning needs a real model, and `test_the_tuning_example` does it on the same files.
                case ["structgen", *arguments] if not runs or arguments[0] in ("tune", "refit"):
                    assert main([*arguments, "--help"]) == 0, line
                case ["structgen", "serve", *arguments]:
                    assert main(["serve", *arguments, "--help"]) == 0, line
                    self.server = self.enter_context(serving(self.model))
                case ["structgen", *arguments]:
                    with FakeModel().standing_in():
                        assert main(arguments) == 0, line
                case ["curl", url, "-H", header, "-d", body]:
                    httpx.post(url, headers=[header.split(": ")], content=body, timeout=60).raise_for_status()
                case ["cd", folder]:
                    os.chdir(folder)


@pytest.mark.filterwarnings("ignore::structgen.errors.TruncationWarning")
@pytest.mark.parametrize("page", MANUAL, ids=name_of)
def test_a_page_runs(page, workplace, model, monkeypatch):
    monkeypatch.setattr("webbrowser.open", lambda address: True)
    monkeypatch.setattr("structgen.serve.process.run", lambda app, listener: None)  # As after Ctrl-C.
    text = page.read_text("utf-8")
    with Reader(model) as reader:
        for block in BLOCK.finditer(text):
            blank_lines = "\n" * text.count("\n", 0, block.start(3))  # For the page's line numbers.
            getattr(reader, block[2])(blank_lines + block[3], runs=not block[1])


def run_example(path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(path)])
    runpy.run_path(str(path), run_name="__main__")


def test_the_first_example_is_right_on_the_default_model(monkeypatch, capsys):
    monkeypatch.delenv("STRUCTGEN_MODEL", raising=False)
    run_example(ROOT / "examples/person.py", monkeypatch)
    assert capsys.readouterr().out == "Person(name='Ada Lovelace', age=36, city='London')\n"


def test_the_tuning_example(workplace, monkeypatch, capsys):
    """On its first ten labels, since all thirty take minutes."""
    labels = Path("examples/tuning/labels.csv")
    labels.write_bytes(b"".join(labels.read_bytes().splitlines(keepends=True)[:11]))
    run_example("examples/tuning/tune.py", monkeypatch)
    out = capsys.readouterr().out
    assert "order: 'K-2024'" in out
    assert "F1 on other messages: " in out
