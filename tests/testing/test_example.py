"""The examples that have tests of their own, each run from a copy as its CI would run it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "pipeline"
NO_MODEL_WAS_NEEDED = """
import sys

def test_no_model_was_needed():
    assert not {"llama_cpp", "huggingface_hub"} & set(sys.modules)
"""


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "my pipeline", ignore=shutil.ignore_patterns("__pycache__"))


def run_tests(folder, *arguments):
    cache = folder.parent / "cache"
    environment = os.environ | {"CI": "true", "STRUCTGEN_CACHE": str(cache), "HF_HOME": str(cache)}
    command = [sys.executable, "-m", "pytest", f"--basetemp={folder.parent / 'temporary'}", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert not cache.exists()
    return done


def test_its_tests_pass_with_no_model_and_use_every_recording(copy):
    (copy / "tests" / "test_zz_last.py").write_text(NO_MODEL_WAS_NEEDED)
    done = run_tests(copy, "--structgen-prune", "-p", "no:huggingface_hub")  # Its own plugin imports it.
    assert done.returncode == 0, done.stdout
    assert "structgen: 10 replayed, 0 recorded, 0 pruned" in done.stdout


def test_pdfs_go_to_a_spreadsheet(tmp_path):
    folder = shutil.copytree(EXAMPLE.with_name("invoices"), tmp_path / "invoices")
    done = run_tests(folder, "--structgen-prune")
    assert done.returncode == 0, done.stdout
    assert "structgen: 4 replayed, 0 recorded, 0 pruned" in done.stdout


def test_one_wrong_value_fails_them_and_is_named(copy):
    (path,) = (copy / "tests" / "recordings").glob("my-desk-lamp-*.json")
    recording = json.loads(path.read_text("utf-8"))
    recording["reply"]["value"]["product"] = "refund"  # Still valid: a word of the message.
    path.write_text(json.dumps(recording))
    done = run_tests(copy)
    assert done.returncode == 1
    assert "record m01 (worse)" in done.stdout
    assert '/product: expected "desk lamp", extracted "refund"' in done.stdout
