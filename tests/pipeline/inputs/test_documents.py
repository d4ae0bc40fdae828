import gzip
import sys

import pytest

from structgen import Limits, OptionError
from structgen import read as read_file
from structgen.pipeline import extract
from structgen.pipeline.inputs import documents
from structgen.pipeline.inputs.records import Layout
from structgen.pipeline.inputs.sources import Source
from tests.pipeline.support import PERSON, ScriptedModel, read_lines, summarise, write_pdf


def test_a_folder(tmp_path):
    files = {"b.txt": "two\r\n".encode("utf-16"), "a.md": b"one", "sub/c.PNG": b"pixels", "d.pdf": b"%PDF-1"}
    for name, content in (files | {"e.txt": b"", ".hidden": b"x", ".git/x": b"x", "Thumbs.db": b"x"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    one, two, pdf, empty, image = Source(tmp_path, Layout())
    assert summarise([one, two]) == [("a.md", "one"), ("b.txt", "two")]
    assert "d.pdf: cannot read the PDF" in str(pdf.error)
    assert "e.txt: the file is empty" in str(empty.error)
    assert (image.id, image.image) == ("sub/c.PNG", b"pixels")


def test_a_text_that_unpacks_to_more_than_the_limit_is_not_cut(tmp_path):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"start\n" + b"x" * 500))
    (record,) = Source(tmp_path, Layout(limits=Limits(record_bytes=100)))
    assert "over the limit" in str(record.error)


@pytest.mark.parametrize(
    ("encoding", "meta"), [("utf-8", ""), ("utf-16", ""), ("cp1252", "<meta charset=latin1>")]
)
def test_a_web_page_gives_the_text_that_it_shows(read, encoding, meta):
    page = (
        f"<html><head>{meta}<style>p {{}}</style><script>let x</script></head><body><h1>Zoë &amp; Bo</h1>"
        "<p style='display: none'>hidden<p>in <b>O</b>slo<table><tr><td>Total<td>9</table>"
    )
    ((name, text),) = read("a.html", page.encode(encoding))
    assert name == "a.html"
    assert text == "Zoë & Bo\n\nin Oslo\n\nTotal | 9"


def test_a_span_in_a_pdf_gives_its_page_and_a_scan_says_so(tmp_path):
    (folder := tmp_path / "letters").mkdir()
    write_pdf(folder / "a.pdf", "Dear Sir,\nread on.", "", None, "Ada is 36")
    write_pdf(folder / "b.pdf", None)
    model = ScriptedModel(lambda _: {"name": "Ada", "age": 36})
    extract(PERSON, folder, tmp_path / "out.jsonl", model=model, details=True, with_input=True, ocr="never")
    letter, scan = read_lines(tmp_path / "out.jsonl")
    assert letter["input"] == "Dear Sir,\nread on.\n\nAda is 36"
    name = letter["fields"]["/name"]
    assert (name["span"], name["page"]) == ([20, 23], 4)
    assert name["boxes"] == [
        pytest.approx({"page": 4, "left": 0.05, "top": 0.03, "right": 0.09, "bottom": 0.05}, abs=0.01)
    ]
    assert letter["warning"].startswith("page 2: blank, or damaged; page 3: a scan")
    assert "page 1: a scan or picture was not read; turn OCR on" in scan["error"]


def test_a_missing_library_stops_the_run_and_names_its_extra(tmp_path, monkeypatch):
    write_pdf(tmp_path / "a.pdf", "text")
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(OptionError, match="`pdf` extra"):
        list(Source(tmp_path, Layout()))


def test_a_run_reads_each_document_once_and_a_resumed_one_reads_none(tmp_path, monkeypatch):
    (folder := tmp_path / "letters").mkdir()
    write_pdf(folder / "a.pdf", "Ada is 36")
    (folder / "b.pdf").write_bytes(b"%PDF-1")
    reads = []
    monkeypatch.setattr(
        documents, "read", lambda *file, **options: reads.append(1) or read_file(*file, **options)
    )
    for _ in range(2):
        summary = extract(PERSON, folder, tmp_path / "out.jsonl", model=ScriptedModel(), resume=True)
        assert (summary.records, summary.failed, len(reads)) == (2, 1, 2)
