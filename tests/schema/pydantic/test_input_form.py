"""`Target.dump` gives what the grammar accepts, whatever a type's serializers do."""

import dataclasses
import enum
import json
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

import pytest
from pydantic import (
    AfterValidator,
    Base64Str,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    PlainSerializer,
    RootModel,
    field_serializer,
    field_validator,
    model_serializer,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

import structgen

German = Annotated[date, PlainSerializer(lambda day: day.strftime("%d.%m.%Y"))]
DAY = "2021-03-04"


class Size(enum.Enum):
    SMALL = 1


class Bill(BaseModel):
    model_config = ConfigDict(ser_json_timedelta="float", val_json_bytes="hex")
    total: Decimal
    size: Size
    term: timedelta
    seal: bytes

    @field_serializer("total", "size")
    def for_people(self, value):
        return f"about {value}"


class Flat(BaseModel):
    due: German

    @model_serializer
    def as_text(self):
        return "a bill"


class Row(TypedDict):
    due: Annotated[German, Field(validation_alias="in", serialization_alias="out")]


class Other(TypedDict):
    kind: Literal["other"]


class Pair(NamedTuple):
    due: German
    inner: Json[list[German]]


@dataclasses.dataclass
class Plain:
    due: German


class Point:
    def __init__(self, text):
        self.text = text


class Drawing(BaseModel, arbitrary_types_allowed=True):
    due: German
    point: Point

    @field_validator("point", mode="before", json_schema_input_type=str)
    @classmethod
    def parse(cls, text):
        return Point(text)

    @field_serializer("point")
    def show(self, point):
        return point.text


class Sparse(BaseModel):
    count: int | SkipJsonSchema[None] = None
    secret: SkipJsonSchema[int] = 7
    loose: int = None


Ordinal = Annotated[
    date, BeforeValidator(date.fromordinal, json_schema_input_type=int), PlainSerializer(date.toordinal)
]


@pytest.mark.parametrize(
    ("annotation", "data"),
    [
        (German, DAY),
        (dict[German, list[German | None]], {DAY: [DAY, None]}),
        (dict[bool, int], {"true": 1}),
        (Bill, {"total": "0.00000001", "size": 1, "term": "PT1H", "seal": "ff00"}),
        (list[Flat | int], [{"due": DAY}, 3]),
        (Other | Row, {"in": DAY}),
        (Pair, [DAY, f'["{DAY}"]']),
        (RootModel[tuple[Plain, Base64Str]], [{"due": DAY}, "aGk="]),
        (Drawing, {"due": DAY, "point": "1,2"}),
        (Ordinal, 700_000),
        (Sparse, {}),
        (Annotated[str, AfterValidator(str.split), PlainSerializer(" ".join)], "a b"),
    ],
)
def test_a_value_is_dumped_as_the_text_that_gave_it(annotation, data):
    grammar = structgen.compile(annotation)
    assert grammar.matches(json.dumps(data))
    assert grammar.target.dump(grammar.target.validate(json.dumps(data))) == data


def test_a_model_inside_plain_data_is_not_serialized_either():
    flat = Flat(due=DAY)
    assert structgen.compile(dict[str, Any]).target.dump({"a": flat}) == {"a": {"due": DAY}}
    assert structgen.compile(list[Flat]).target.dump([flat, {"due": flat.due}]) == [{"due": DAY}] * 2
