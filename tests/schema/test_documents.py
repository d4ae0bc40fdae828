import io
import json

import pytest

from structgen.errors import LimitError, SchemaError
from structgen.schema.json_schema.documents import line_of, load_document, parse_document

SCHEMA = {
    "type": "object",
    "properties": {"café": {"enum": ["no", 1, 2.5, None, True]}},
    "required": ["café"],
}
TEXTS = {
    "json": json.dumps(SCHEMA, indent="\t", ensure_ascii=False),
    "yaml": "#\ntype: object\nproperties:\n  café:\n    enum: ['no', 1, 2.5, ~, true]\nrequired:\n- café",
}


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n\n"])
def test_files_as_people_save_them(tmp_path, suffix, encoding, newline):
    for name in (f"my schéma.{suffix.upper()}", "schema.txt"):
        (tmp_path / name).write_bytes(TEXTS[suffix].replace("\n", newline).encode(encoding))
        assert load_document(tmp_path / name) == SCHEMA


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXTS["yaml"].encode())))
    assert load_document("-") == SCHEMA


@pytest.mark.parametrize(
    ("name", "text", "line", "words"),
    [
        ("a.json", '{"a": [1,\n2,\n\n]}', 2, "no comma before"),
        ("a.json", '{"a": {"b": 1},\n"c": {"b": 1,\n "\\u0062": 2}}', 3, "repeated from line 2"),
        ("a.json", '{"a": 1\n"b": 2}', 1, "comma is missing"),
        ("a.json", '{\n// note\n"a": 1}', 2, "no comments"),
        ("a.json", "{\n'a': 1}", 2, "double quotes"),
        ("a.json", "{\na: 1}", 2, "a needs double quotes"),
        ("a.json", '{"a":\nTrue}', 2, "True as true"),
        ("a.json", '{"a":\n"\\d"}', 2, "backslash"),
        ("a.json", '{"a": "b,\n"c": 1}', 1, "not closed"),
        ("a.json", '{"a":\n[1\n\n', 2, "ends too soon"),
        ("a.json", "{}\n{}", 2, "one JSON value"),
        ("a.json", '{\n"a": NaN}', 2, "finite"),
        ("a.json", '{"a": [\n1e999]}', 2, "finite"),
        ("a.json", "[\n" + "9" * 5000 + "]", 2, "smaller"),
        ("a.json", " \n", None, "nothing in it"),
        ("a.yaml", "# only this", None, "only comments"),
        ("a.yaml", "enum:\n- se\n- NO", 3, 'write "NO" or false'),
        ("a.yaml", "type: string\nconst: 010", 2, "disagree"),
        ("a.yaml", "maximum: .inf", 1, "finite"),
        ("a.yaml", "a: 1\nb: 2\na: 3", 3, "repeated from line 1"),
        ("a.yaml", "a:\n\tb: 1", 2, "not tabs"),
        ("a.yaml", 'a: 1\npattern: "\\d"', 2, "single quotes"),
        ("a.yaml", "a: 1\n---\nb: 2", 3, "second YAML document"),
        ("a.yaml", "a: &loop\n  b: *loop", 2, r"use \$ref"),
        ("a.yaml", "a: 1\nb: !!python/name:os.system x", 2, "tag"),
        ("a.yaml", "[a]: 1", 1, "key has to be a string"),
        ("a.yaml", "a: 1\nb: \x00", 2, "control"),
        ("a.yaml", "\n```yaml\na: 1\n```", 2, "Markdown fence"),
        ("a.json", '{"a":\n\xa01}', 2, "no-break space"),
        ("a.yaml", "a: 1\nb:\xa02\nc: 3", 2, "no-break space"),
        ("a.yaml", "a:\n  b:\xa02", 2, "no-break space"),
        ("a.yaml", "a:\n\xa0\xa0b: 2", 2, "no-break space"),
        ("a.yaml", "<<: 1", 1, "merges mappings"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_names_its_line_and_cause(name, text, line, words):
    with pytest.raises(SchemaError, match=words) as caught:
        parse_document(text, name)
    assert (caught.value.path, caught.value.line) == (name, line)


def test_yaml_is_read_as_json_would_have_it():
    text = "on: 2024-01-01\n200: 1e3\nnull: 12:30\nd: !!str no\ne: |\n  yes\nf: 0x10\n---\n"
    expected = {"on": "2024-01-01", "200": 1000.0, "null": "12:30", "d": "no", "e": "yes\n", "f": 16}
    assert parse_document(text, "a.yaml") == expected


def test_own_keys_win_over_merged_ones():
    text = "base: &base {a: 1, b: 2}\none: {a: 0, <<: *base}\ntwo: {<<: [*base, {a: 5, c: 3}], b: 0}"
    data = parse_document(text, "a.yml")
    assert (data["one"], data["two"]) == ({"a": 0, "b": 2}, {"a": 1, "b": 0, "c": 3})


def test_an_alias_bomb_is_refused():
    levels = [f"l{level}: &l{level} [{', '.join([f'*l{level - 1}'] * 9)}]" for level in range(1, 30)]
    with pytest.raises(LimitError, match="schema_bytes"):
        parse_document("\n".join(["l0: &l0 [x]", *levels]), "a.yaml")


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
@pytest.mark.parametrize("depth", [300, 10_000])
def test_deep_nesting_is_refused(name, depth):
    with pytest.raises(LimitError, match="nesting"):
        parse_document('{"items": ' * depth + "true" + "}" * depth, name)


def test_aliases_count_towards_depth():
    levels = [f"l{level}: &l{level} [*l{level - 1}]" for level in range(1, 400)]
    with pytest.raises(LimitError, match="nesting"):
        parse_document("\n".join(["l0: &l0 x", *levels]), "a.yaml")


@pytest.mark.parametrize(("suffix", "lines"), [("json", [1, 5, 7, 14, 14]), ("yaml", [2, 5, 5, 6, 6])])
def test_a_pointer_is_found_by_line(tmp_path, suffix, lines):
    path = tmp_path / f"a.{suffix}"
    path.write_text(TEXTS[suffix], encoding="utf-8")
    pointers = ["", "/properties/café/enum", "/properties/café/enum/1", "/required", "/required/7/x"]
    assert [line_of(pointer, path) for pointer in pointers] == lines
    assert line_of("", tmp_path / "missing.json") is None
