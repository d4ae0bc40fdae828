"""What the model is told about a target."""

import enum
import warnings
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field
from typing_extensions import Doc

import structgen
from structgen.generation.prompt.schema_text import describe

TEXT = {"type": "string"}
KEYS = "Answer with a JSON object with these keys:"


def record(**properties):
    return {"type": "object", "properties": properties}


def lines_of(target, **limits):
    return describe(structgen.compile(target, limits=structgen.Limits(**limits)).fields).splitlines()


class Mood(enum.Enum):
    HAPPY = 1
    SAD = 2


class Colour(enum.StrEnum):
    DARK_RED = "dark red"
    GREEN = "g"


class Ask(BaseModel):
    """Ask the user."""

    question: str


class Find(BaseModel):
    """Find orders."""

    town: str = Field(examples=["Oslo", "Lima"])


def described(annotation, text):
    return Annotated[annotation, Field(description=text)]


@pytest.mark.parametrize(
    ("target", "lines"),
    [
        (Mood | None, ["Answer with JSON: HAPPY = 1 or SAD = 2 or null."]),
        (list[Colour], ['Answer with JSON: list of "dark red" or GREEN = "g".']),
        (Literal[Colour.GREEN], ['Answer with JSON: GREEN = "g".']),
        (
            described(Literal["a"], "The customer wants their money back.") | described(Literal["b"], "Calm"),
            ['Answer with JSON: "a" or Calm = "b".', '"a": The customer wants their money back.'],
        ),
        (
            record(
                paid={"oneOf": [{"const": True, "title": "In full"}, {"const": False, "title": "In part"}]}
            ),
            [KEYS, "- paid (In full = true or In part = false)"],
        ),
        (
            record(book={"anyOf": [{**TEXT, "description": "An ISBN."}, {"type": "integer"}]}),
            [KEYS, "- book (string or integer)", "  string: An ISBN."],
        ),
        (
            record(
                to={"description": "People", "type": "array", "items": {**TEXT, "description": "A name."}}
            ),
            [KEYS, "- to (list of string): People. Each item: A name."],
        ),
        (
            record(to={"type": "array", "items": {**TEXT, "example": "Zoë"}}),
            [KEYS, '- to (list of string): Each item, for example: "Zoë".'],
        ),
        (
            tuple[float, described(float, "East.")],
            ["Item 2: East.", "Answer with JSON: [number, number]."],
        ),
        (
            dict[str, described(int, "Points.")],
            ["Each value: Points.", "Answer with JSON: object whose values are integer."],
        ),
        (
            {
                "name": "f",
                "description": "Search.",
                "parameters": {**record(q=TEXT), "description": "Terms."},
            },
            ["Search. Terms.", KEYS, "- q (string)"],
        ),
    ],
)
def test_all_that_the_user_said_is_told(target, lines):
    assert lines_of(target) == lines


def test_each_branch_has_its_own_description_and_is_listed_once():
    class Step(BaseModel):
        action: Ask | Find = Field(description="What comes next.")
        later: list[Ask | Find]
        last: Find

    assert lines_of(Step)[1:] == [
        "- action (object): What comes next.",
        "  either Ask: Ask the user.",
        "  - question (string)",
        "  or Find: Find orders.",
        '  - town (string): For example: "Oslo" or "Lima".',
        "- later (list of Ask or Find, like action)",
        "- last (object, like Find in action): Find orders.",
    ]


def test_a_parameter_is_described_by_annotated_without_changing_the_json_schema():
    def forecast(city: Annotated[str, "In English."], mood: Annotated[Mood, Doc("Yours.")], other: Mood): ...

    assert lines_of(forecast)[-3:] == [
        "  - city (string): In English.",
        "  - mood (HAPPY = 1 or SAD = 2): Yours.",
        "  - other (HAPPY = 1 or SAD = 2)",
    ]
    assert "English" not in str(structgen.compile(forecast).target.json_schema)


def test_every_label_of_a_large_enum_is_told():
    labels = [f"shelf {number}" for number in range(600)]
    with warnings.catch_warnings(action="error"):
        _, line = lines_of(record(shelf={"enum": labels}))
    assert line == f"""- shelf ("{'" or "'.join(labels)}")"""


def test_the_budget_is_spent_from_the_root_outwards():
    deep = record(**{f"part{n}": record(**{f"k{k}": TEXT for k in range(6)}) for n in range(40)})
    schema = record(extension=deep, family={**TEXT, "description": "The surname."})
    with pytest.warns(structgen.SchemaWarning, match=r"1,200 characters.*/extension/part\d+/k\d.* more"):
        lines = lines_of(schema, description_characters=1200)
    assert lines[-1] == "- family (string): The surname."
    assert sum(line.startswith("  - part") for line in lines) == 40
    assert 1150 < len("\n".join(lines[1:])) <= 1200


def test_keys_come_before_a_long_enum_and_the_instruction_is_never_cut():
    schema = record(code={"enum": list(range(500))}, name=TEXT) | {"description": "Read it. " * 99 + "End."}
    with pytest.warns(structgen.SchemaWarning, match=r"all or part of /code\. "):
        instruction, _, code, name = lines_of(schema, description_characters=200)
    assert (instruction, name) == (schema["description"], "- name (string)")
    assert code.endswith("7 or …)")


def test_definitions_that_all_refer_to_each_other_are_each_listed_once():
    links = record(**{f"to{n}": {"$ref": f"#/$defs/d{n}"} for n in range(12)})
    lines = lines_of({**links, "$defs": {f"d{n}": links | {"title": f"D{n}"} for n in range(12)}})
    assert len(lines) == 1 + 13 * 12
