import dataclasses
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, WithJsonSchema, create_model, model_validator
from pydantic.json_schema import SkipJsonSchema

import structgen


class Inner(BaseModel):
    count: int


@pytest.mark.parametrize(
    ("annotation", "text"),
    [
        (SkipJsonSchema[bool], "true"),
        (SkipJsonSchema[int] | None, "null"),
        (SkipJsonSchema[Inner], '{"count": 1}'),
        (list[SkipJsonSchema[int]], "[]"),
        (Annotated[SkipJsonSchema[int], AfterValidator(abs), Field(gt=0)], "1"),
        (Annotated[int, WithJsonSchema(None)], "1"),
    ],
)
@pytest.mark.parametrize("extra", ["ignore", "allow"])
def test_a_hidden_field_is_neither_generated_nor_described(annotation, text, extra):
    claim = create_model("Claim", __config__={"extra": extra}, shown=Inner, hidden=(annotation, None))
    grammar = structgen.compile(claim, additional_properties=True)
    assert grammar.fields.columns == tuple(claim.model_json_schema()["properties"]) == ("shown",)
    assert grammar.matches('{"shown": {"count": 1}}')
    assert not grammar.matches(f'{{"shown": {{"count": 1}}, "hidden": {text}}}')


def test_a_hidden_member_of_a_union_is_not_generated():
    grammar = structgen.compile(int | SkipJsonSchema[None])
    assert (grammar.matches("1"), grammar.matches("null")) == (True, False)


def test_a_tools_hidden_parameter_is_not_offered():
    def refund(order: int, is_admin: SkipJsonSchema[bool] = False): ...

    (arguments,) = structgen.compile(refund).fields.at("/arguments")
    assert list(arguments.variants[0].properties) == ["order"]


def test_a_required_one_needs_a_default_or_a_validator():
    with pytest.raises(structgen.SchemaError, match=r"/properties/owner: SkipJsonSchema.*a default"):
        structgen.compile(dataclasses.make_dataclass("Note", [("owner", SkipJsonSchema[str])]))

    class Note(BaseModel):
        owner: SkipJsonSchema[str]

        @model_validator(mode="before")
        @classmethod
        def stamp(cls, data):
            return {**data, "owner": "me"}

    grammar = structgen.compile(Note)
    assert [item.pointer for item in grammar.unenforced] == ["/properties/owner"]
    assert grammar.target.validate(grammar.sample(0)).owner == "me"
