"""The two distributions: what their wheels hold, and that the light one works without llama.cpp."""

import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from scikit_build_core.build import build_wheel

ROOT = Path(__file__).parents[1]
WITHOUT_LLAMA_CPP = "import sys; sys.modules['llama_cpp'] = None\n"


def run_without_llama_cpp(code):
    command = [sys.executable, "-c", WITHOUT_LLAMA_CPP + code]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_two_distributions_differ_only_by_llama_cpp():
    full, light = (tomllib.loads((ROOT / folder / "pyproject.toml").read_text()) for folder in (".", "light"))
    assert light["build-system"] == full["build-system"]
    full, light = full["project"], light["project"]
    for field in ("version", "license", "requires-python", "scripts", "entry-points"):
        assert light[field] == full[field]
    assert light["dependencies"] == [each for each in full["dependencies"] if "llama-cpp-python" not in each]
    extras = full["optional-dependencies"]
    assert light["optional-dependencies"] == {
        name: extras[name] for name in extras.keys() - {"docs", "peers", "test", "tune"}
    }


@pytest.mark.parametrize("folder", [".", "light"])
def test_a_wheel_has_every_file_of_the_package_but_the_sources_of_the_core(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT / folder)
    name = build_wheel(str(tmp_path), {"wheel.cmake": "false"})  # Without the minute of compiling.
    with zipfile.ZipFile(tmp_path / name) as wheel:
        packed = {each for each in wheel.namelist() if ".dist-info/" not in each}
    files = (each.relative_to(ROOT).as_posix() for each in ROOT.glob("structgen/**/*") if each.is_file())
    assert packed == {each for each in files if "__pycache__" not in each and "matching/core/" not in each}
    assert "structgen/review/assets/index.html" in packed


def test_all_but_local_models_work_without_llama_cpp():
    output = run_without_llama_cpp(
        """
import structgen, structgen.pipeline, structgen.testing
from structgen.cli import main
from tests.generation.servers.mock_server import MockServer, pieces

grammar = structgen.compile({"type": "integer"})
assert structgen.Matcher(grammar, structgen.Vocabulary([b"<end>", b"1"], [0])).accept(1)
for command in (["compile", "schemas/person.json"], ["info"]):
    assert not main(command)
with MockServer() as server:
    server.replies.append(pieces("42"))
    assert structgen.generate({"type": "integer"}, "How many?", model=server.url, temperature=0.5) == 42
for ask in (structgen.load, structgen.load_vocabulary, lambda name: structgen.generate(int, "", model=name)):
    try:
        ask("org/never-downloaded")
    except structgen.ModelError as error:
        print(error)
"""
    )
    assert "root ::=" in output
    assert output.count("pip install 'llama-cpp-python") == 3
