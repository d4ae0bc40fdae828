"""What the server stores, refuses and hands over, without a browser."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

import structgen
from structgen.errors import InputError, OptionError
from structgen.pipeline import evaluate, extract, tune
from structgen.pipeline.labels import read_labels
from structgen.review import corrected_table
from structgen.review.store import locked
from structgen.testing import FakeModel
from tests.pipeline.support import PERSON, ScriptedModel, answer, people, read_lines, write_lines
from tests.review.support import Invoice, invoice, reply, run_extract, write_invoice


def record(api, name):
    key = next(row["key"] for row in api.get("/api/records").json() if row["id"] == name)
    return api.get(f"/api/records/{key}").json()


def change(api, name, **work):
    """By default the record is accepted as it is."""
    found = record(api, name)
    body = {"revision": found["state"]["revision"], **(work or {"label": found["answer"]})}
    return api.patch(f"/api/records/{found['key']}", json=body)


def statuses(api):
    return {row["id"]: row["status"] for row in api.get("/api/records").json()}


@pytest.fixture
def pdfs(tmp_path):
    (tmp_path / "pdfs").mkdir()
    for name in "ab":
        write_invoice(tmp_path / "pdfs" / f"{name}.pdf", f"Alder {name}")
    return run_extract(
        Invoice, tmp_path / "pdfs", tmp_path / "out.parquet", {"Alder": reply(invoice("Alder"))}
    )


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example:8642"},
        {"Origin": "https://shop.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_other_sites_and_hosts_are_refused(texts, client, headers):
    api = client(Invoice, texts)
    key = record(api, "sure")["key"]
    for method, path in (("GET", "/"), ("GET", f"/api/records/{key}"), ("PUT", "/api/position")):
        assert api.request(method, path, headers=headers, json={"key": key}).status_code == 403
    assert api.get("/api/run").json()["position"] is None


def test_no_file_but_the_runs_own_is_shown(pdfs, client):
    api = client(Invoice, pdfs)
    write_invoice(pdfs.parent / "private.pdf", "Secret")
    for path in ("/%2e%2e/app.py", "/api/records/a.pdf/text", "/api/records/..%2fprivate.pdf/pages/1"):
        assert api.get(path).status_code == 404
    journal = Path(f"{pdfs}.run")
    journal.write_text(journal.read_text().replace('"a.pdf"', '"../private.pdf"'))
    assert "no longer there" in record(client(Invoice, pdfs), "../private.pdf")["original"]["problem"]


def test_a_moved_or_changed_document_is_named(pdfs, client):
    api, folder = client(Invoice, pdfs), pdfs.parent
    assert change(api, "a.pdf").status_code == 200
    write_invoice(folder / "pdfs" / "b.pdf", "Another")
    assert "b.pdf in" in (problem := record(api, "b.pdf")["original"]["problem"])
    assert "has changed since the run" in problem
    assert change(api, "b.pdf").json()["detail"] == problem

    (folder / "pdfs").rename(folder / "moved")
    assert "--inputs" in record(api, "a.pdf")["original"]["problem"]
    assert len(record(client(Invoice, pdfs, inputs=folder / "moved"), "a.pdf")["original"]["pages"]) == 1
    grammar, labels = structgen.compile(Invoice), folder / "out.labels.jsonl"
    with pytest.raises(InputError, match="--inputs"):
        read_labels(labels, grammar)
    assert read_labels(labels, grammar, inputs=folder / "moved").checked()[0].record.document is not None


def test_an_invalid_record_is_not_accepted(texts, client):
    response = change(client(Invoice, texts), "misprinted")
    assert (response.status_code, "do not add up" in response.json()["detail"]) == (422, True)
    assert not texts.with_suffix(".labels.jsonl").exists()


def test_labels_from_elsewhere_are_kept(texts, client):
    other = {"input": "by hand", "expected": invoice("A")}
    path = texts.with_name("all.jsonl")
    path.write_bytes(b"\xef\xbb\xbf" + json.dumps(other).encode())
    path.chmod(0o600)
    api = client(Invoice, texts, labels=path)
    for name in ("sure", "doubtful"):
        change(api, name)
    with path.open("a") as file:
        print(json.dumps(other | {"input": "added meanwhile"}), file=file)
    change(api, "sure", label=None, fault="")
    assert [line.get("id", line["input"]) for line in read_lines(path)] == [
        "by hand",
        "doubtful",
        "added meanwhile",
    ]
    assert path.stat().st_mode & 0o777 == 0o600
    again = client(Invoice, texts, labels=path)
    assert statuses(again) == {"misprinted": "failed", "doubtful": "accepted", "sure": "wrong"}


def test_the_labels_of_a_private_output_are_private(texts, client):
    texts.chmod(0o600)
    change(client(Invoice, texts), "sure", draft=None, fault="")
    change(client(Invoice, texts), "doubtful")
    assert [path.stat().st_mode & 0o777 for path in texts.parent.glob("out.labels.*")] == [0o600] * 2


def test_a_full_disk_accepts_nothing_and_spoils_nothing(texts, client, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    api, path = client(Invoice, texts), texts.with_suffix(".labels.jsonl")
    change(api, "sure")
    before = path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        for response in (change(api, "doubtful"), change(api, "sure", label=None)):
            assert (response.status_code, "No space left" in response.json()["detail"]) == (507, True)
    assert (path.read_bytes(), statuses(api)["doubtful"]) == (before, "doubtful")
    assert change(api, "doubtful").json()["status"] == "accepted"


def test_a_request_may_be_repeated_but_a_stale_one_is_refused(texts, client):
    api = client(Invoice, texts)
    found = record(api, "sure")
    url, revision = f"/api/records/{found['key']}", {"revision": found["state"]["revision"]}
    assert [api.patch(url, json=revision | {"label": found["answer"]}).status_code for _ in "ab"] == [
        200,
        200,
    ]
    assert api.patch(url, json=revision | {"label": None}).status_code == 409
    assert len(read_lines(texts.with_suffix(".labels.jsonl"))) == 1


def test_what_cannot_be_reviewed_is_refused(texts, client):
    with pytest.raises(InputError, match="run's input"):
        client(Invoice, texts, labels=texts.with_name("in.jsonl"))
    with pytest.raises(InputError, match="line 1: this is not a label"):
        client(Invoice, texts, labels=write_lines(texts.with_name("other.jsonl"), [{"id": 1}]))
    with pytest.raises(OptionError, match=r"ends in \.jsonl"):
        client(Invoice, texts, labels=texts)
    with pytest.raises(InputError, match="run structgen extract again"):
        client(Invoice, Path(shutil.copy(texts, texts.with_name("copy.csv"))))
    with locked(path := texts.with_name("l.jsonl")), pytest.raises(InputError, match="another review"):
        locked(path).__enter__()


def test_json_lines_without_a_journal_or_from_the_first_release(tmp_path, client):
    output = write_lines(tmp_path / "piped.jsonl", [{"id": "p1", "value": answer("Ada is 1")}])
    assert "--inputs" in record(client(PERSON, output), "p1")["original"]["problem"]
    inputs = write_lines(tmp_path / "in.jsonl", people(2))
    assert record(client(PERSON, output, inputs=inputs), "p1")["original"] == {"text": "Ada is 1"}
    old = Path(__file__).parents[1] / "formats" / "v1" / "people.jsonl"
    assert len(statuses(client(PERSON, old, labels=tmp_path / "old.jsonl"))) == 3


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
def test_the_corrected_table_marks_what_no_person_checked(texts, client, suffix):
    api, path = client(Invoice, texts), texts.with_name(f"table{suffix}")
    change(api, "doubtful")
    change(api, "misprinted", fault="a misprint")
    corrected_table(Invoice, texts, path)
    found = read_labels(path, structgen.compile(Invoice))
    assert [(each.record.id, each.by_model) for each in found.items] == [("sure", True), ("doubtful", False)]
    assert (found.items[0].expected, len(found.problems)) == (invoice("Alder Ltd"), 1)


def test_a_models_labels_are_never_the_truth():
    labels = [{"input": f"Ada is {age}", "expected": {"name": "Ada", "age": 1}} for age in (1, 2)]
    labels[1]["labelled_by"] = "model"
    with pytest.warns(UserWarning, match="1 of the 2 labels are a model's"):
        assert evaluate(PERSON, labels, model=ScriptedModel()).f1 == 1
    with pytest.raises(InputError, match="all of these labels are a model's"):
        evaluate(PERSON, labels[1:], model=ScriptedModel())


def test_the_labels_of_documents_go_through_tune(tmp_path, client):
    (tmp_path / "notes").mkdir()
    for person in people(12):
        (tmp_path / "notes" / f"{person['id']}.txt").write_text(person["input"])
    extract(PERSON, tmp_path / "notes", output := tmp_path / "out.jsonl", model=ScriptedModel())
    api = client(PERSON, output)
    for name in statuses(api):
        change(api, name)
    report = tune(
        PERSON, tmp_path / "out.labels.jsonl", tmp_path / "tuned", model=FakeModel(answer), encoder=None
    )
    assert (report.labels, report.problems) == (12, ())
