"""The code in the manual runs, and so does every example."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n+)?^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:|#)([^)#]+)")


@pytest.fixture
def workplace(tmp_path, monkeypatch, model_path):
    for gallery in ("schemas", "grammars"):
        shutil.copytree(ROOT / gallery, tmp_path / gallery)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STRUCTGEN_MODEL", str(model_path))


@pytest.mark.filterwarnings("ignore::structgen.errors.TruncationWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_its_links_lead_somewhere(page, workplace):
    text = page.read_text("utf-8")
    assert [link for link in LINK.findall(text) if not (page.parent / link).exists()] == []
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        code = compile("\n" * text.count("\n", 0, block.start(2)) + block[2], str(page), "exec")
        if not block[1]:
            exec(code, namespace)


def run_example(name, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


def test_the_first_example_is_right_on_the_default_model(monkeypatch, capsys):
    monkeypatch.delenv("STRUCTGEN_MODEL", raising=False)
    assert (
        run_example("person.py", monkeypatch, capsys)
        == "Person(name='Ada Lovelace', age=36, city='London')\n"
    )


def test_the_tuning_example(workplace, monkeypatch, capsys):
    out = run_example("tuning/tune.py", monkeypatch, capsys)
    assert "order: 'K-2024'" in out
    assert "F1 on other messages: " in out
