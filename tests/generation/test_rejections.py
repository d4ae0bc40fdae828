"""What a repair may change, on scripted answers. The source's total is misprinted."""

from decimal import Decimal
from typing import Annotated, Literal

import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, Field, create_model, field_validator, model_validator
from pydantic_core import PydanticCustomError

import structgen
from structgen import Grounded, ValidationError, Verbatim
from structgen.generation.result import Repair, Reply
from structgen.pipeline import extract
from structgen.testing import Answer, FakeModel
from tests.pipeline.support import read_lines

TEXT = "Acme to Bolt Ltd\nService 100.00\nParts 50.00\nSubtotal 150.00\nTotal due 180.00\n30 Mill Lane"
READ = {"amounts": ["100.00", "50.00"], "total": "180.00"}
FALSIFIED = [READ | {"total": "150.00"}, READ | {"amounts": ["100.00", "50.00", "30"]}]


def adds_up(amounts, total):
    if sum(amounts) != total:
        raise ValueError("it does not add up")
    return total


def _given_info(total, info):
    return adds_up(info.data.get("amounts", []), total)


def _custom(total, info):
    if sum(info.data["amounts"]) != total:
        raise PydanticCustomError("sum", "it does not add up")
    return total


def _blames_the_total(bill):
    if sum(bill.amounts) != bill.total:
        error = {"type": "value_error", "loc": ("total",), "input": "180.00", "ctx": {"error": "add up"}}
        raise pydantic.ValidationError.from_exception_data("Bill", [error])
    return bill


def _raises_its_own(bill):
    if sum(bill.amounts) != bill.total:
        raise ArithmeticError("it does not add up")
    return bill


CHECKS = {
    "a field validator": field_validator("total")(_given_info),
    "one that hands info on": field_validator("total")(lambda total, info: _given_info(total, info)),
    "a custom error": field_validator("total")(_custom),
    "a model validator": model_validator(mode="after")(
        lambda bill: adds_up(bill.amounts, bill.total) and bill
    ),
    "one that blames a field": model_validator(mode="after")(_blames_the_total),
    "another exception": model_validator(mode="after")(_raises_its_own),
}


def bill(check="a model validator", number=Grounded[Decimal], **more):
    validators = {"check": CHECKS[check]}
    return create_model("Bill", amounts=list[number], total=number, **more, __validators__=validators)


@pytest.mark.parametrize("number", [Grounded[Decimal], Decimal], ids=["grounded", "plain"])
@pytest.mark.parametrize("check", CHECKS)
def test_a_check_of_several_values_is_not_asked_again(check, number):
    model = FakeModel([READ, *FALSIFIED])
    [result] = structgen.generate_many(bill(check, number), [TEXT], model=model)
    assert "add up" in str(result.error)
    assert (result.error.rejected, result.usage.retries) == (READ, 0)


@pytest.mark.parametrize("second", FALSIFIED, ids=["changed", "added"])
def test_asking_again_about_another_field_leaves_what_was_read(second):
    target = bill(kind=Literal["goods", "work"])
    model = FakeModel([READ | {"kind": "goods"}, second | {"kind": "work"}])
    with pytest.raises(ValidationError, match="add up") as caught:
        structgen.generate(target, TEXT, model=model)
    assert caught.value.rejected == READ | {"kind": "goods"}


def test_a_value_that_the_model_worked_out_may_be_repaired():
    model = FakeModel([READ | {"total": "151"}, READ | {"total": "150"}])
    result = structgen.complete(bill(number=Decimal), "Service 100.00\nParts 50.00", model=model)
    assert result.repairs == (Repair("/total", "151", "150", "Value error, it does not add up"),)


def _not_ours(name, info):
    assert name not in info.context, f"our own company is no {info.field_name}"
    return name


class Letter(BaseModel):
    sender: Annotated[Verbatim, AfterValidator(_not_ours)] = Field(alias="from")


def test_a_check_of_one_value_leads_to_another_choice_and_says_so(tmp_path):
    options = {"validation_context": ["Acme"]}
    answers = [{"from": "Acme"}, {"from": "Bolt Ltd"}]
    [repair] = structgen.complete(Letter, TEXT, model=FakeModel(answers), **options).repairs
    assert repair[:3] == ("/from", "Acme", "Bolt Ltd")
    assert "our own company" in repair.problem
    extract(Letter, [TEXT], tmp_path / "out.jsonl", model=FakeModel(answers), **options)
    assert read_lines(tmp_path / "out.jsonl") == [{"id": 1, "value": answers[1], "repaired": ["/from"]}]


def test_the_rounding_of_a_backend_is_passed_on():
    rounded = Repair("", 19.99, 20, "rounded")
    assert structgen.complete(int, "19.99", model=FakeModel([Reply("20", repairs=(rounded,))])).repairs == (
        rounded,
    )


def test_a_failed_record_keeps_its_values_and_their_places(tmp_path):
    model = FakeModel([Answer(READ, confidence=0.9)])
    extract(bill(), [TEXT], tmp_path / "out.jsonl", model=model, details=True)
    [line] = read_lines(tmp_path / "out.jsonl")
    total = line["fields"]["/total"]
    assert (line["rejected"], TEXT[slice(*total["span"])], total["confidence"]) == (READ, "180.00", 0.9)


def test_a_real_model_does_not_mend_the_misprint(model):
    class Totals(BaseModel):
        paid: Grounded[int]
        due: Grounded[int]

        @field_validator("due")
        @classmethod
        def differs(cls, due, info):
            assert (info.data["paid"], due) != first
            return due

    text, first = "Paid 40. Due 75. Room 12.", None
    first = tuple(structgen.generate(Totals, text, model=model).model_dump().values())
    with pytest.raises(ValidationError) as caught:
        structgen.generate(Totals, text, model=model)
    assert tuple(caught.value.rejected.values()) == first


def test_an_offset_that_was_assumed_is_listed_and_a_named_zone_never_becomes_utc():
    def complete(zone):
        return structgen.complete(
            Grounded[pydantic.AwareDatetime], f"3 May 2024 10:00{zone}", model=FakeModel()
        )

    [repair] = complete("").repairs
    assert (repair.before, "UTC was assumed" in repair.problem) == ("2024-05-03T10:00:00", True)
    assert (complete(" EDT").value.isoformat(), complete(" EDT").repairs) == ("2024-05-03T10:00:00-04:00", ())
    with pytest.raises(structgen.SchemaError, match="spells no date-time"):
        complete(" IST")
