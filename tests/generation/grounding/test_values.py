import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import AwareDatetime, BaseModel, Field, NaiveDatetime

import structgen
from structgen import Grounded, OptionError, SchemaError, ValidationError
from structgen.generation.grounding.narrowing import narrow
from structgen.generation.result import Reply
from structgen.testing import FakeModel
from tests.generation.scripted import adversary, saying
from tests.generation.servers.mock_server import MockServer, pieces


class Receipt(BaseModel):
    day: Grounded[date]
    total: Grounded[Decimal]


GERMAN = "Rechnung vom 04.12.2017\nSumme: 1.234,50 €"


def scripted(target, source, text, **options):
    return structgen.complete(target, source, model=FakeModel([Reply(text)]), max_retries=0, **options)


@pytest.mark.parametrize(
    ("target", "source", "allowed", "forbidden"),
    [
        (Grounded[float], "RM20.80 and 3", "20.80 20.8 3 3.0 3.00", "20 80 0.8 2080 -3"),
        (Grounded[Decimal], "1.234,50 €", '"1234.50" "1234.5"', '"1.234" "1234" "50"'),
        (Grounded[int], "19.99 or 1,200.00 or -4", "1200 -4", "19 20 99 1999 4"),
        (Grounded[int], "1.5 million, ٤٢", "1500000 42", "1 15"),
        (Annotated[Grounded[int], Field(ge=5, multiple_of=2)], "2, 7 and 8", "8", "2 7 6"),
        (Annotated[Grounded[Decimal], Field(decimal_places=2)], "1.234", '"1234"', '"1.234"'),
        (Grounded[date], "3 mars 2024", '"2024-03-03"', '"2024-03-04"'),
        (Annotated[Grounded[date], Field(ge=date(2017, 6, 1))], "4/12/2017", '"2017-12-04"', '"2017-04-12"'),
        (Grounded[time], "at 2:30 pm", '"14:30:00"', '"02:30:00" "14:30:00Z"'),
        (Grounded[time], "10:00:05.25+00:00", '"10:00:05.25Z" "10:00:05.250+00:00"', '"10:00:05Z"'),
        (Grounded[datetime], "3 May 2024, 9h15", '"2024-05-03T09:15:00"', '"2024-05-03T00:00:00"'),
        (Grounded[AwareDatetime], "3 May 2024 9:15", '"2024-05-03T09:15:00Z"', '"2024-05-03T09:15:00"'),
        (Grounded[NaiveDatetime], "2024-05-03T09:15+02:00", '"2024-05-03T09:15:00"', '"2024-05-03T07:15:00"'),
        (list[Grounded[int]], "1 and 2", "[] [2] [1]", "[3]"),
        (Grounded[int] | Grounded[date] | None, "May 3, 2024", '3 "2024-05-03" null', '5 "2024-03-05"'),
        (Grounded[int] | Literal["n/a"], "none", '"n/a"', '0 "0"'),
        ({"type": "number", "x-grounded": True, "maximum": 10}, "9,5 und 11", "9.5", "11 9"),
    ],
)
def test_the_grammar_and_validation_take_what_the_source_spells(target, source, allowed, forbidden):
    grammar = narrow(structgen.compile(target), source)
    for text in allowed.split():
        assert grammar.matches(text), text
        scripted(target, source, text)
    for text in forbidden.split():
        assert not grammar.matches(text), text
        with pytest.raises(ValidationError):
            scripted(target, source, text)


@pytest.mark.parametrize(
    ("target", "right", "wrong"),
    [
        (Decimal, "20.8", "20.9"),
        (int, '"7"', '"8"'),
        (int, "7.0", "true"),
        (time, '"14:30"', '"15:30"'),
        (datetime, '"2024-03-03 14:30"', "1709476200"),
    ],
)
def test_a_form_that_only_pydantic_takes_is_checked_too(target, right, wrong):
    source = "On 3 March 2024 at 14:30, 7 cost 20.80."
    assert scripted(Grounded[target], source, right).fields[""].span
    with pytest.raises(ValidationError, match="the source does not have"):
        scripted(Grounded[target], source, wrong)


def test_all_digits_of_a_number_are_compared():
    with pytest.raises(ValidationError):
        scripted(Grounded[int], "12345678901234567890", "12345678901234567891")


def test_a_locale_settles_a_spelling():
    answer = '{"day": "2017-12-04", "total": "1234.5"}'
    fields = scripted(Receipt, GERMAN, answer, locale="de_DE").fields
    assert [GERMAN[slice(*field.span)] for field in fields.values()] == ["04.12.2017", "1.234,50"]
    assert fields["/day"].alternatives == ()
    with pytest.raises(ValidationError, match="/day"):
        scripted(Receipt, GERMAN, answer, locale="en_US")


def test_with_no_locale_both_readings_are_alternatives():
    fields = scripted(Receipt, GERMAN, '{"day": "2017-04-12", "total": "1234.50"}').fields
    assert fields["/day"].alternatives == (("2017-04-12", 0.5), ("2017-12-04", 0.5))
    assert fields["/total"].alternatives == ()
    assert scripted(Grounded[float], "1,234", "1234").fields[""].alternatives == ((1234, 0.5), (1.234, 0.5))
    assert scripted(Grounded[int], "1,234", "1234").fields[""].alternatives == ()


def test_readings_join_the_alternatives_of_a_nullable(llama_model):
    model = saying(llama_model, ('"2017-12-04"', 0.9), ("null", 0.1))
    alternatives = structgen.complete(Grounded[date] | None, GERMAN, model=model).fields[""].alternatives
    assert {value for value, _ in alternatives} == {"2017-12-04", "2017-04-12", None}
    assert sum(share for _, share in alternatives) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("locale", ["klingon", 3])
def test_an_unknown_locale_is_refused_before_a_model_is_loaded(locale):
    with pytest.raises(OptionError, match="locale"):
        structgen.generate(int, "1", locale=locale, model="no-such.gguf")


def test_a_source_with_no_value_gives_null_or_an_error():
    assert structgen.generate(Grounded[date] | None, "Some day.", model=FakeModel()) is None
    with pytest.raises(SchemaError, match="spells no date"):
        structgen.generate(Receipt, "It cost 5.", model=FakeModel())


class Log(BaseModel):
    counts: list[Grounded[int]] = Field(max_length=3)
    when: Grounded[datetime]


@pytest.mark.parametrize("masks", ["compiled", "llama"])
def test_no_model_can_write_another_value(llama_model, masks):
    for model in (adversary(llama_model, 0), FakeModel(), FakeModel(seed=1)):
        log = structgen.generate(Log, "9 at 1 May 2020 10:00Z", model=model, masks=masks, max_retries=0)
        assert set(log.counts) <= {9, 1, 2020, 10, 0}
        assert log.when == datetime(2020, 5, 1, 10, tzinfo=UTC)


def test_a_server_is_sent_the_narrowed_grammar():
    with MockServer() as server, structgen.load(server.url) as model:
        server.replies.append(pieces('{"day": "2017-12-04", "total": "1234.50"}'))
        result = structgen.complete(Receipt, GERMAN, model=model, locale="de", max_tokens=64)
    sent = structgen.Grammar.from_gbnf(server.bodies[0]["grammar"])
    assert sent.matches(result.text)
    assert not sent.matches(json.dumps({"day": "2017-04-12", "total": "1234.50"}))
    assert GERMAN[slice(*result.fields["/total"].span)] == "1.234,50"


def test_the_real_model_reads_a_german_receipt(model):
    receipt = structgen.generate(Receipt, GERMAN, model=model, locale="de_DE")
    assert receipt == Receipt(day=date(2017, 12, 4), total=Decimal("1234.5"))
