"""Where the model wants forbidden text, the answer means the same or has a low confidence."""

from datetime import date, datetime, time
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, create_model

import structgen
from tests.generation.scripted import saying

CODE = Annotated[str, Field(pattern=r"^[A-Z]{2}-\d{3}$")]


@pytest.mark.parametrize("in_field", [False, True])
@pytest.mark.parametrize(
    ("kind", "wanted", "meant"),
    [
        (int, "19.99", 20),
        (int, "7.2", 7),
        (int, '"1,250,000"', 1_250_000),
        (int | None, "$45", 45),
        (int, "The sum of 3 and 4 is 7", 7),
        (float, '"2.5 kg"', 2.5),
        (Decimal, '"EUR 1.234,50"', Decimal("1234.50")),
        (date, '"3 March 2024"', date(2024, 3, 3)),
        (date | None, '"le 14 juillet 1989"', date(1989, 7, 14)),
        (time, '"2:30 PM"', time(14, 30)),
        (datetime, '"May 5, 2021 at 8:15 am"', datetime(2021, 5, 5, 8, 15)),
        (CODE, '"ab-123"', "AB-123"),
        (bool, '"Yes"', True),
        (bool, "False", False),
        (Literal["positive", "negative"], '"NEGATIVE"', "negative"),
        (Literal["urgent", "not_urgent"], '"It is Not Urgent"', "not_urgent"),
    ],
)
def test_the_allowed_value_that_means_the_same_is_taken(llama_model, kind, wanted, meant, in_field):
    target, text = (create_model("M", v=kind), f'{{"v": {wanted}}}') if in_field else (kind, wanted)
    result = structgen.complete(target, "x", model=saying(llama_model, text))
    assert (result.value.v if in_field else result.value) == meant
    assert result.fields["/v" if in_field else ""].confidence > 0.3


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [
        (int, "unknown"),
        (Annotated[int, Field(ge=0, le=100)], "250"),
        (date, '"soon"'),
        (Literal["red", "blue"], '"pink"'),
    ],
)
@pytest.mark.filterwarnings("ignore::structgen.TruncationWarning")
def test_where_no_value_means_the_same_the_confidence_is_low(llama_model, kind, wanted):
    result = structgen.complete(kind, "x", model=saying(llama_model, wanted), max_tokens=20)
    assert result.fields[""].confidence < 0.1


def test_an_unreadable_value_is_null_or_one_that_the_source_spells(llama_model):
    model = saying(llama_model, '"at noon"')
    assert structgen.generate(date | None, "Paid.", model=model) is None
    result = structgen.complete(date, "Paid on 1 May 2020.", model=model)
    assert result.value == date(2020, 5, 1)
    assert result.fields[""].confidence < 0.1


def test_the_locale_settles_a_spelling_and_without_one_both_readings_are_given(llama_model):
    model = saying(llama_model, '"04/12/2017"')
    assert structgen.generate(date, "x", model=model, locale="en_US") == date(2017, 4, 12)
    assert structgen.generate(date, "x", model=model, locale="en_GB") == date(2017, 12, 4)
    field = structgen.complete(date, "x", model=model).fields[""]
    assert dict(field.alternatives) == {"2017-04-12": 0.5, "2017-12-04": 0.5}


def test_rounding_is_reported(llama_model):
    result = structgen.complete(list[int], "x", model=saying(llama_model, "[3, 19.99]", "[3, 20]"))
    assert result.value == [3, 20]
    assert result.repairs == (("/1", 19.99, 20, "rounded to a whole number"),)
    assert not structgen.complete(int, "x", model=saying(llama_model, "20.00")).repairs


def test_a_stream_never_shows_the_digits_that_are_taken_back(llama_model):
    stream = structgen.stream(list[int], "x", model=saying(llama_model, "[19.99]", "[20]"))
    assert [snapshot for snapshot in stream if snapshot] == [[20]]


def test_the_real_model_keeps_the_meaning(model):
    class Item(BaseModel):
        price: int

    class Invoice(BaseModel):
        day: date

    assert structgen.generate(Item, "The price is 34.95 euros.", model=model).price in (34, 35)
    assert structgen.generate(Invoice, "Invoice dated 19 July 2021.", model=model).day.year == 2021
    assert structgen.generate(int, "The answer is 17. What is the answer?", model=model) == 17
