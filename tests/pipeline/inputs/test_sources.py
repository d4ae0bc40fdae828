import gzip
import io
import itertools
import sys

import pytest

from structgen import Limits, OptionError
from structgen.errors import InputError
from structgen.pipeline.inputs.records import Layout
from structgen.pipeline.inputs.sources import Source
from tests.pipeline.support import summarise

RECORDS = [("a", "Zoë, 36"), ("b", 'said "hi";\nleft')]
JSONL = '{"id": "a", "input": "Zoë, 36"}\n{"id": "b", "input": "said \\"hi\\";\\nleft"}\n'
CSV = 'id,input\na,"Zoë, 36"\nb,"said ""hi"";\nleft"\n'

SAVINGS = {
    "clean": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n", 1) + "\n\n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "capital names": lambda text: text.replace("input", "Input").replace("id", "ID", 1).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(("name", "text"), [("a.jsonl", JSONL), ("a.CSV", CSV), ("a", JSONL), ("b", CSV)])
def test_every_way_of_saving_gives_the_same_records(read, name, text, saving):
    assert read(name, SAVINGS[saving](text)) == RECORDS


def test_a_json_array_is_read_too(read):
    assert read("a.json", "[\n" + JSONL.replace("}\n{", "},\n{") + "]") == RECORDS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"input": "x",}', "trailing comma"),
        (b'{"input": "x"},', "trailing comma"),
        (b'{"input": "x", "input": "y"}', "'input' is repeated"),
        (b'{"Input": "x", "INPUT": "y"}', "could each be 'input'"),
        (b'{"input": "x', "unterminated string starting at column 11"),
        (b'{"text": "x"}', "has no 'input'"),
        (b'{"input": 7}', "must be a string, not int"),
        (b'{"input": " "}', "is empty"),
        (b'{"input": "caf\xe9"}', "--encoding"),
        (b'{"input": "\\ud800"}', "not valid Unicode"),
        (b"7", "must be an object"),
        (b'{"a": ' * 5000, "nested too deeply"),
        (b"1" * 5000, "too many digits"),
        (b'"%s"' % (b"x" * 200_000), "over the limit of 40,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_spoils_only_its_record(read, line, message):
    first, bad, last = read("a.jsonl", b'"one"\n\n%s\n"three"' % line, limits=Limits(record_bytes=40_000))
    assert (first, last) == ((1, "one"), (3, "three"))
    assert bad[1].startswith("3: ")
    assert message in bad[1]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.jsonl", '{"text": "x"}', {}, r"line 1: no record has 'input' \(found 'text'\).*--field"),
        ("a.jsonl", JSONL, {"id_field": "key"}, "no record has 'key'.*--id-field"),
        ("a.jsonl", '{\n  "input": "x"\n}\n', {}, "spans several lines"),
        ("a.json", '[\n"a",\n]', {}, "line [23]: .*trailing comma"),
        ("a.json", '[\n"a",\n"b"]', {"limits": Limits(record_bytes=8)}, "one large JSON array"),
        ("a.csv", "id;text\n1;x\n", {}, r"no column is called 'input' \(found 'id', 'text'\)"),
        ("a.csv", "input,input\nx,y\n", {}, "line 1: .*rename one"),
        ("a.csv", b"PK\x03\x04", {}, "workbook"),
        ("a.xlsx", b"PK\x03\x04", {}, "cannot read the workbook"),
        ("a.parquet", b"PAR1", {}, "cannot read the Parquet file"),
        ("a.jsonl.gz", gzip.compress(JSONL.encode())[:-12], {}, "cannot read on"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_file_is_refused_whole(read, name, content, options, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, content, **options)


def test_another_encoding_must_be_named(read):
    assert read("a.csv", CSV.encode("cp1252"), encoding="cp1252") == RECORDS
    with pytest.raises(OptionError, match="not a text encoding"):
        read("a.csv", CSV, encoding="klingon")


def test_a_missing_id_cannot_be_taken_for_a_real_one(read):
    assert read("a.jsonl", '{"id": 2.0, "input": "x"}\n{"input": "y"}') == [(2, "x"), ("#2", "y")]


def test_plain_lines_from_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"one, two\n\nthree\n")))
    assert summarise(Source("-", Layout(format="lines"))) == [(1, "one, two"), (2, "three")]


def test_python_values_are_read_lazily():
    endless = ({"id": number, "input": "x"} for number in itertools.count(5))
    assert summarise(itertools.islice(Source(endless, Layout()), 2)) == [(5, "x"), (6, "x")]


def test_images_are_found_beside_the_file(tmp_path):
    (tmp_path / "a.png").write_bytes(b"pixels")
    (tmp_path / "a.csv").write_text("scan,input\na.png,\nb.png,Read it.\n")
    found, missing = Source(tmp_path / "a.csv", Layout(image_field="scan"))
    assert (found.image, found.text) == (b"pixels", "")
    assert "line 3: cannot read" in str(missing.error)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.jsonl", '"ok"\n"{}"\n'), ("a.csv", "input\nok\n{}\n"), ("a.csv", 'input\nok\n"{0:.15}\n{0:.15}"\n')],
)
def test_a_limit_in_bytes_counts_bytes(read, name, text):
    limits = Limits(record_bytes=50)
    assert "over the limit" in read(name, text.format("語" * 30), limits=limits)[1][1]
    assert "xxx" in read(name, text.format("x" * 30), limits=limits)[1][1]
