import json
from pathlib import Path

import jsonschema
import pytest

from tests.pipeline.support import PERSON

UNIQUE = '{"type": "array", "items": {"type": "string"}, "uniqueItems": true}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["a\nb", "a\nb\n", "a\r\nb\r\n", "\na\nb\n\n"])
@pytest.mark.parametrize("grammar", ['"a\\nb"', '"a\\nb\\n"', '"a\\r\\nb\\r\\n"'])
def test_a_text_fits_however_it_was_saved(run, grammar, text, encoding):
    Path("g.gbnf").write_text(f"root ::= {grammar}", encoding=encoding)
    Path("text").write_text(text, encoding, newline="")
    assert run("check", "g.gbnf", "text") == (0, "", "text fits\n")


def test_exact_takes_the_text_as_it_is(run):
    Path("g.gbnf").write_text('root ::= "a\\n"')
    statuses = [run("check", "g.gbnf", "-", "--exact", stdin=text).status for text in ("a\n", "a\r\n", "a")]
    assert statuses == [0, 1, 1]


def test_the_first_misfit_is_pointed_at(run):
    status, _, err = run("check", "person.json", "-", stdin='{"name": "Zoë",\n "age": x}')
    message, excerpt, caret = err.splitlines()
    assert status == 1
    assert message.startswith("standard input, line 2, column 9: expected ")
    assert message.endswith("but found 'x' (byte 25)")
    assert excerpt[caret.index("^")] == "x"


def test_a_text_that_stops_early(run):
    assert "found the end of the text" in run("check", "person.json", "-", stdin='{"name": "A"').err


def test_a_valid_value_in_another_order_is_explained(run):
    status, _, err = run("check", "person.json", "-", stdin='{"age": 3, "name": "A"}')
    assert status == 1
    assert "--key-order any" in err
    text = '{"age": 3, "name": "A"}'
    assert run("check", "person.json", "-", "--key-order", "any", stdin=text).status == 0


def test_unenforced_keywords_are_checked_too(run):
    status, _, err = run("check", UNIQUE, "-", stdin='["a", "a"]')
    assert status == 1
    assert err.startswith("standard input, at /1: ")


def test_a_missing_file(run):
    assert "absent.txt" in run("check", "person.json", "absent.txt").refusal()


def test_samples_are_valid_varied_and_seeded(run):
    lines = run("sample", "person.json", "-n", 8).out.split("\n")[:-1]
    for line in lines:
        jsonschema.validate(json.loads(line), PERSON)
    assert len(set(lines)) == 8
    assert run("sample", "person.json", "-n", 1, "--seed", 3).out == lines[3] + "\n"
