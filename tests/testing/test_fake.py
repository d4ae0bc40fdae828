import asyncio
import json
import pickle
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import AfterValidator, BaseModel, Field

import structgen
from structgen import Grammar, ModelError, OptionError, Verbatim, complete, generate, generate_many
from structgen.testing import Answer, FakeModel
from tests.testing.targets import ADA, TEXT, Person

GALLERY = sorted((Path(__file__).parents[2] / "schemas").glob("*.json"))


@pytest.mark.parametrize("path", GALLERY, ids=lambda path: path.stem)
def test_instances_are_valid_by_an_independent_validator(path):
    schema = json.loads(path.read_text("utf-8"))
    for seed in range(15):
        result = complete(schema, TEXT, model=FakeModel(seed=seed))
        validator = jsonschema.Draft202012Validator(schema)
        # jsonschema divides in binary, and so rejects 19.99 as a multiple of 0.01.
        assert [
            error for error in validator.iter_errors(result.value) if error.validator != "multipleOf"
        ] == []


def test_an_instance_depends_on_the_seeds_and_the_prompt_alone():
    def text(prompt=TEXT, model=None, **options):
        return complete(Person, prompt, model=model or FakeModel(), **options).text

    used = FakeModel()
    text("Grace", used)
    assert text(model=used) == text() == text(model=pickle.loads(pickle.dumps(used)))
    assert len({text(model=FakeModel(seed=seed)) for seed in range(20)}) > 8
    assert len({text(seed=seed) for seed in range(20)}) > 8
    assert len({text(f"Ada {number}") for number in range(20)}) > 8


@pytest.mark.parametrize("source", [TEXT, 'She said "no\\way"\nand left', "東京に住んでいます", "é"])
def test_verbatim_values_are_spans_of_the_source(source):
    for seed in range(10):
        result = complete(Person, "Who?", source=source, model=FakeModel(seed=seed))
        span = source[slice(*result.fields["/name"].span)]
        assert result.value.name in (span, span.replace("\n", " "))  # As a real model, it may undo a wrap.
        assert all(0 <= field.confidence <= 1 for field in result.fields.values())


def test_verbatim_values_keep_to_patterns_and_lengths():
    class Order(BaseModel):
        code: Annotated[Verbatim, Field(pattern=r"^[A-Z]{2}-\d+$")]
        note: Annotated[Verbatim, Field(min_length=30, max_length=36)]
        phone: Annotated[Verbatim, Field(pattern=r"^\+\d+$")] | None

    source = "word " * 2000 + "order XY-1234 is late"
    for seed in range(3):
        order = generate(Order, source, model=FakeModel(seed=seed))
        assert (order.code, order.phone) == ("XY-1234", None)
        assert order.note in source


def test_a_source_with_no_fitting_span_is_named():
    with pytest.raises(structgen.SchemaError, match="no span of the source"):
        generate(Person, " ", model=FakeModel())


def test_instances_pass_validators_or_the_error_says_what_to_do():
    def check(number):
        assert number % 7 == 3
        return number

    rare = Annotated[int, AfterValidator(check)]
    assert {generate(rare, "x", model=FakeModel(seed=seed)) % 7 for seed in range(10)} == {3}
    with pytest.raises(structgen.ValidationError, match="give the fake model `answers`"):
        generate(Annotated[Literal[1], AfterValidator(check)], "x", model=FakeModel())


def test_grammars_and_tools():
    def book(city: str, day: date):
        raise AssertionError("a tool is never called")

    assert generate(Grammar.from_regex(r"\d{3}"), "x", model=FakeModel()).isdigit()
    assert generate(Grammar.from_regex(r'"\d"'), "x", model=FakeModel(['"1"'])) == '"1"'
    assert isinstance(generate(book, "x", model=FakeModel()).arguments["day"], date)


@pytest.mark.parametrize("answer", [ADA, Person(**ADA), json.dumps(ADA), dict(reversed(ADA.items()))])
def test_a_scripted_answer_is_data_a_value_or_text(answer):
    result = complete(Person, TEXT, model=FakeModel([answer]))
    assert (result.value, result.text) == (Person(**ADA), json.dumps(ADA))
    assert result.fields["/name"].span == (0, 12)


def test_a_string_is_a_value_where_the_target_takes_one():
    assert generate(Literal["yes", "no"], "x", model=FakeModel(["no"])) == "no"
    assert generate(str | int, "x", model=FakeModel(["12"])) == "12"


@pytest.mark.parametrize("answers", [[1, 2], {"a": 1, "bb": 2}, len])
def test_scripts(answers):
    model = FakeModel(answers)
    assert [result.value for result in generate_many(int, ["a", "bb"], model=model)] == [1, 2]
    assert list(model.prompts) == ["a", "bb"]


@pytest.mark.parametrize("answers", [[], {"a": 1}])
def test_a_script_with_no_answer_names_the_prompt(answers):
    with pytest.raises(ModelError, match="no answer for the prompt 'b'"):
        generate(int, "b", model=FakeModel(answers))


def test_an_invalid_answer_is_followed_by_the_next():
    result = complete(Person, TEXT, model=FakeModel([ADA | {"name": "Grace"}, '{"name":', ADA]))
    assert (result.value.name, result.usage.retries) == ("Ada Lovelace", 2)
    with pytest.raises(structgen.ValidationError, match="at /age"):
        generate(Person, TEXT, model=FakeModel([ADA | {"age": "old"}]))


def test_a_scripted_failure_stays_with_its_item():
    results = list(generate_many(int, ["a", "b", "c"], model=FakeModel([1, ModelError("down"), 3])))
    assert [str(result.error or result.value) for result in results] == ["1", "down", "3"]
    with pytest.raises(KeyboardInterrupt):
        generate(int, "a", model=FakeModel([KeyboardInterrupt()]))


def test_an_answer_scripts_the_rest_of_a_result():
    answer = Answer(ADA, confidence={"/age": 0.3}, truncated=["/role"], reasoning="Hm.")
    with pytest.warns(structgen.TruncationWarning, match="/role"):
        result = complete(Person, TEXT, model=FakeModel([answer]))
    assert [field.confidence for field in result.fields.values()] == [1, 0.3, 0]
    assert result.reasoning == "Hm."


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: FakeModel("yes"), "must be a list"),
        (lambda: FakeModel(Person(**ADA)), "must be a list"),
        (lambda: FakeModel(seed="1"), "seed must be"),
        (lambda: FakeModel([object()]), "neither JSON data nor"),
        (lambda: FakeModel([Answer(ADA, confidence=2)]), "confidence must be"),
        (lambda: FakeModel([Answer(ADA, confidence={"/agee": 0.1})]), "did you mean '/age'"),
    ],
)
def test_mistakes(make, message):
    with pytest.raises(OptionError, match=message):
        generate(Person, TEXT, model=make())


def test_streams_show_partial_values():
    snapshots = list(structgen.stream(Person, TEXT, model=FakeModel([ADA])))
    assert "role" not in snapshots[1]
    assert snapshots[-1] == ADA
    assert asyncio.run(structgen.agenerate(int, "x", model=FakeModel([4]))) == 4


def test_the_log_is_bounded():
    model = FakeModel(len)
    for _ in generate_many(int, map(str, range(300)), model=model):
        pass
    assert list(model.prompts) == [str(number) for number in range(200, 300)]


def test_standing_in_for_named_models(tmp_path):
    missing = tmp_path / "missing.gguf"
    with FakeModel([1, 2, 3]).standing_in() as fake:
        with structgen.load(missing, n_ctx=512) as model:
            assert generate(int, "a", model=model) == 1
        assert [generate(int, "b", model=missing), generate(int, "c")] == [2, 3]
    assert list(fake.prompts) == ["a", "b", "c"]
    with pytest.raises(ModelError, match=r"missing\.gguf"):
        generate(int, "d", model=missing)
