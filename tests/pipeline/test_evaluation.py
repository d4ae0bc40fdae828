import random
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Annotated
from uuid import UUID

import pydantic
import pytest

from structgen import ModelError
from structgen.errors import InputError, LimitError, ServerError
from structgen.generation.result import Reply
from structgen.pipeline import evaluate, score
from tests.pipeline.support import PERSON, ScriptedModel, answer, people, write_lines


def labelled(count):
    return [record | {"expected": answer(record["input"])} for record in people(count)]


def test_f1_is_that_of_counting_values_that_are_not_null():
    choices = {"kind": ["pub", "café", None], "stars": [0, 5, None], "open": [True, False, None]}
    schema = {"properties": {name: {"enum": values} for name, values in choices.items()}, "type": "object"}
    generator = random.Random(0)
    labels, values = (
        [{name: generator.choice(values) for name, values in choices.items()} for _ in range(60)]
        for _ in "ab"
    )
    values[7] = {"stars": "invalid"}
    records = [(str(number), label) for number, label in enumerate(labels)]
    result = evaluate(schema, records, model=ScriptedModel(lambda text: values[int(text)]))

    found, wanted = (
        {
            (number, *item)
            for number, value in enumerate(side)
            for item in value.items()
            if item[1] is not None
        }
        for side in ([{} if number == 7 else value for number, value in enumerate(values)], labels)
    )
    assert result.f1 == 2 * len(found & wanted) / (len(found) + len(wanted))
    assert (result.precision, result.recall) == (
        len(found & wanted) / len(found),
        len(found & wanted) / len(wanted),
    )
    assert result.validity == 59 / 60
    assert result.seconds > 0


def test_records_carry_their_source_and_spans():
    class Person(pydantic.BaseModel):
        name: str
        age: int

    (record,) = evaluate(PERSON, labelled(1), model=ScriptedModel()).records
    assert (record.id, record.source, record.comparisons[0].span) == ("p0", "Ada is 0", (0, 3))
    assert evaluate(Person, [("Bo is 3", Person(name="Bo", age=3))], model=ScriptedModel()).f1 == 1


def test_a_baseline_finds_records_by_their_input(tmp_path):
    saved = tmp_path / "baseline.json"
    saved.write_text(evaluate(PERSON, labelled(3), model=ScriptedModel()).to_json())
    shuffled = [(record["input"], record["expected"]) for record in reversed(labelled(4))]
    worse = ScriptedModel(lambda text: answer(text.replace("0", "10")))
    drift = evaluate(PERSON, shuffled, model=worse).since(saved)
    assert [str(change) for change in drift.changes] == [
        "record 4 (worse)\n  now /age: expected 0, extracted 10"
    ]
    assert (len(drift.after.records), drift.drop) == (3, pytest.approx(1 / 6))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"input": "x"}', "no 'expected'"),
        ('{"input": "x", "expected": {"age": "old"}}', "breaks the schema"),
        ('{"input": "x", "expected": 1,}', "trailing comma"),
        ('{"input": "x", "expected": {"a": 1, "a": 2}}', "repeated"),
        ('{"input": "x", "expected": {"a": NaN}}', "write null"),
        ('{"input": "x", "expected": ' + "[" * 400 + "]" * 400 + "}", "depth of the label"),
    ],
    ids=lambda value: value[-20:],
)
@pytest.mark.parametrize("role", ["labelled", "examples"])
def test_a_bad_label_stops_the_run(tmp_path, role, line, message):
    path = write_lines(tmp_path / "labels.jsonl", labelled(1))
    path.write_text(path.read_text() + line)
    with pytest.raises((InputError, LimitError), match=rf"labels\.jsonl, line 2.*: .*{message}"):
        evaluate(PERSON, **{"labelled": labelled(1), role: path}, model=ScriptedModel())


SPELLINGS = [
    (Decimal, "9.00", "9.0", "9.01"),
    (datetime, "2024-01-02T11:00:00+01:00", "2024-01-02T10:00:00Z", "2024-01-02T10:00:00"),
    (time, "10:30:00.000Z", "10:30:00+00:00", "10:31:00Z"),
    (timedelta, "PT90M", "PT1H30M", "PT1H"),
    (pydantic.HttpUrl, "https://Example.org", "https://example.org/", "https://example.org/a"),
    (UUID, "ABCDEF00" + "-0000" * 3 + "-" + "0" * 12, str(UUID("abcdef".ljust(32, "0"))), str(UUID(int=1))),
]


@pytest.mark.parametrize(("kind", "label", "same", "other"), SPELLINGS, ids=lambda each: str(each)[:20])
def test_values_are_compared_and_not_their_spellings(tmp_path, kind, label, same, other):
    model = pydantic.create_model("Thing", items=list[kind], unlabelled=int)
    for extracted, f1 in ((same, 1), (other, 0)):
        value, labels = {"items": [extracted], "unlabelled": 1}, [("x", {"items": [label]})]
        result = evaluate(model, labels, model=ScriptedModel(lambda _, value=value: value))
        assert (result.f1, score([labels[0][1]], [model(**value)]).f1) == (f1, f1)
        (tmp_path / "baseline.json").write_text(result.to_json())
        assert result.since(tmp_path / "baseline.json").before.f1 == f1


@pytest.mark.parametrize(("format", "f1"), [({"format": "date-time"}, 1), ({}, 0)])
def test_only_a_format_makes_two_strings_one_value(format, f1):
    model, labels = ScriptedModel(lambda _: "2024-01-02T10:00:00Z"), [("x", "2024-01-02T11:00:00+01:00")]
    assert evaluate({"type": "string"} | format, labels, model=model).f1 == f1


@pytest.mark.parametrize(
    "label", [{"city": "Oslo"}, {"city": "OSLO", "cents": 500}, {"city": "Oslo", "cents": 5}]
)
def test_a_label_may_be_from_before_or_after_the_validators(label):
    class Fare(pydantic.BaseModel):
        city: Annotated[str, pydantic.AfterValidator(str.upper)]
        cents: Annotated[int, pydantic.AfterValidator(lambda euros: 100 * euros)]
        seats: int = 1

    result = evaluate(
        Fare, [("x", label)], model=ScriptedModel(lambda _: {"city": "oslo", "cents": 5, "seats": 2})
    )
    assert (result.f1, result.counts.right) == (1, len(label))


def test_the_confusions_of_an_enum_come_most_frequent_first():
    schema = {"type": "object", "properties": {"mood": {"enum": ["sad", "glad", None]}, "note": {}}}
    pairs = [("sad", None), ("sad", "glad"), ("glad", "glad"), ("sad", "glad"), ("sad", "invalid")]
    labels = [(str(number), {"mood": pair[0], "note": 1}) for number, pair in enumerate(pairs)]
    result = evaluate(
        schema, labels, model=ScriptedModel(lambda text: {"mood": pairs[int(text)][1], "note": 2})
    )
    assert result.confusions == {"/mood": (("sad", "glad", 2), ("sad", None, 1))}
    assert "“glad”<td>2" in result.to_html()


def test_examples_may_be_a_table_but_must_be_whole(tmp_path):
    class Parrot(ScriptedModel):
        def reply(self, request):
            return Reply(request.options.examples[0][1])

    (path := tmp_path / "examples.csv").write_text("text,age,name\nAda is 0,0,Ada\n")
    labels = [{"text": "Ada is 0", "name": "Ada", "age": 0}]
    assert evaluate(PERSON, labels, field="text", model=Parrot(), examples=path).f1 == 1
    path.write_text("input,age,name\nAda is 0,,Ada\n")
    with pytest.raises(InputError, match=r"examples\.csv, line 2: .*lacks a required field"):
        evaluate(PERSON, labels, field="text", model=Parrot(), examples=path)


def test_examples_may_be_an_iterator():
    class Parrot(ScriptedModel):
        def reply(self, request):
            return Reply(request.options.examples[0][1])

    examples = zip(["Ada is 0"], [answer("Ada is 0")], strict=True)
    assert evaluate(PERSON, labelled(1), model=Parrot(), examples=examples).f1 == 1


def test_an_outage_is_not_scored():
    def down(text):
        raise ServerError("no reply")

    with pytest.raises(ModelError, match="no reply"):
        evaluate(PERSON, labelled(1), model=ScriptedModel(down))
