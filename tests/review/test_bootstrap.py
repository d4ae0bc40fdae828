"""The script that starts with no labels."""

import runpy
import signal
import threading
from pathlib import Path

import httpx

from structgen.review import review
from structgen.testing import Answer, FakeModel
from tests.llama import tiny
from tests.pipeline.support import PERSON, answer, read_lines

run_round = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "bootstrap.py"))["run_round"]


def large_answer(text):
    """It is a year off, and unsure, for every even age."""
    value = answer(text)
    return Answer(value | {"age": value["age"] + 1}, confidence=0.3) if value["age"] % 2 == 0 else value


def correct_the_doubtful(address):
    """As the page would, and then Ctrl-C."""
    try:
        with httpx.Client(base_url=f"{address}api/", trust_env=False, timeout=60) as api:
            for row in api.get("records").json():
                if row["status"] == "doubtful":
                    found = api.get(url := f"records/{row['key']}").json()
                    found["answer"]["children"][1]["text"] = found["original"]["text"].split()[-1]
                    api.patch(url, json={"revision": found["state"]["revision"], "label": found["answer"]})
    finally:
        signal.raise_signal(signal.SIGINT)


def check(target, output, labels):
    def ready(address, _):
        threading.Thread(target=correct_the_doubtful, args=[address]).start()

    review(target, output, labels=labels, port=0, browser=False, ready=ready)


def test_two_rounds_go_from_texts_to_a_tuned_model(tmp_path):
    small = tiny.write_model(tmp_path / "small.gguf")
    options = {"large": FakeModel(large_answer), "small": small, "check": check, "encoder": None}
    report = run_round(PERSON, [f"Ada is {age}" for age in range(20, 40)], tmp_path, **options)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert sorted(line["expected"]["age"] for line in read_lines(tmp_path / "checked.jsonl")) == [
        *range(20, 40, 2)
    ]
    assert report.labels == 20
    # Only the person's are scored.
    assert {record.expected["age"] % 2 for record in report.after.records} == {0}

    report = run_round(PERSON, ["Grace is 85"], tmp_path, **options)
    assert "model" in read_lines(tmp_path / "round-002.jsonl")[0]
    assert report.labels == 21
