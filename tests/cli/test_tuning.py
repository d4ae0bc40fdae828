import csv
import sys
from pathlib import Path

import pytest

from structgen.errors import ModelError
from structgen.generation import loading
from tests.pipeline.support import write_lines
from tests.tuning.orders import ORDER, orders, pupil

TUNE = "tune", "order.json", "labels.csv", "-o", "orders", "--model", "pupil", "--field", "text"


@pytest.fixture(autouse=True)
def labels(run, monkeypatch):
    monkeypatch.setattr(loading, "_load_base", lambda name, parameters: pupil())
    write_lines(Path("order.json"), [ORDER])
    rows = [{"text": text, **label} for text, label in orders(30)]
    rows[3]["item"] = "\x1b[31msofa"
    with Path("labels.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def test_from_a_table_to_a_folder_that_the_other_commands_take(run):
    status, out, err = run(*TUNE, "--encoder", "none")
    assert status == 0
    assert "testing plain examples: 0/29" in err
    assert "left out: labels.csv, line 5, at /item: " in err
    assert "\x1b" not in err
    assert "F1 after  1.000 (95% interval" in out
    assert "29 labels used, 1 left out" in out
    assert '"town": "Oslo"' in run("generate", "order.json", "Refund my pan in Oslo", "-m", "orders").out
    gate = "eval", "order.json", "labels.csv", "--field", "text", "--min-f1", "0.95", "-m"
    assert (run(*gate, "pupil").status, run(*gate, "orders").status) == (1, 0)
    assert "another schema" in run("generate", "person.json", "Ada", "-m", "orders").refusal()
    assert "--overwrite" in run(*TUNE).refusal()
    assert "At a precision of 0.6, 100% of the records" in run("refit", "orders", "--precision", "0.6").out


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "its `tune` extra" in run(*TUNE, "--method", "lora").refusal()


def test_without_the_default_encoder_it_goes_on_and_says_so(run, monkeypatch):
    def offline(name):
        raise ModelError("no connection")

    monkeypatch.setattr("structgen.tuning.encoder.resolve_encoder", offline)
    assert "no connection" in run(*TUNE, "--encoder", "my/encoder").refusal()
    assert "by their words alone, for lack of the encoder: no connection" in run(*TUNE).out
