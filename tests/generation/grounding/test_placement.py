import re

import pytest

import structgen
from structgen.testing import FakeModel

VERBATIM = {"type": "string", "x-verbatim": True}


def schema_of(data):
    if isinstance(data, dict):
        return {"type": "object", "properties": {key: schema_of(value) for key, value in data.items()}}
    return {"type": "array", "items": schema_of(data[0])} if isinstance(data, list) else VERBATIM


def marked(source, answer):
    """The source with each span in brackets, behind the number of its leaf."""
    result = structgen.complete(schema_of(answer), source, model=FakeModel([answer]), max_retries=0)
    numbers = {}
    for number, field in enumerate(result.fields.values()):
        numbers[field.span] = numbers.get(field.span, "") + str(number)
    for (start, end), number in sorted(numbers.items(), reverse=True):
        source = f"{source[:start]}[{number}:{source[start:end]}]{source[end:]}"
    return source


def medicine(drug, dose="5 mg"):
    return {"drug": drug, "dose": dose}


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        ("Stopped zinc 5 mg. Started [0:iron] [1:5 mg].", medicine("iron")),
        ("Stopped zinc 5 mg. Started [1:iron] [0:5 mg].", {"dose": "5 mg", "drug": "iron"}),
        ("[1:5 mg] [0:zinc]. 5 mg iron.", medicine("zinc")),
        ("zinc 5 mg [0:iron] tablets [1:5 mg]", medicine("iron")),
        ("Drug: zinc\nDose: 5 mg\nDrug: [0:iron]\nDose: [1:5 mg]\nDrug: tin\nDose: 5 mg", medicine("iron")),
        ("停用锌5毫克。开始服用[0:铁][1:5毫克]。", medicine("铁", "5毫克")),
        ("[1:5 mg] of [0:zinc] and [3:5 mg] of [2:iron]", [medicine("zinc"), medicine("iron")]),
        ("[2:zinc] [3:5 mg], [0:iron] [1:5 mg]", [medicine("iron"), medicine("zinc")]),
        ("[0:zinc] [1:5 mg] at noon, [2:zinc] [3:5 mg] at night", [medicine("zinc"), medicine("zinc")]),
        ("Both [0:zinc] and [2:iron] at [13:5 mg].", [medicine("zinc"), medicine("iron")]),
        ("[0:Shop]\nTea 9.00\nSubtotal 9.00\nTotal: [1:9.00]\nCash 9.00", {"name": "Shop", "total": "9.00"}),
        ("[0:New York] to [1:York]", {"a": "New York", "b": "York"}),
        (
            "[2:Bo] of [3:Oslo] sold it to [0:Al] of [1:Oslo].",
            {"buyer": {"name": "Al", "city": "Oslo"}, "seller": {"name": "Bo", "city": "Oslo"}},
        ),
        (
            "Cy: tea. [0:Al]: [1:tea]. [2:Bo]: [3:jam], [4:tea].",
            [{"name": "Al", "likes": ["tea"]}, {"name": "Bo", "likes": ["jam", "tea"]}],
        ),
    ],
)
def test_a_span_is_the_mention_that_belongs_to_the_record(expected, answer):
    assert marked(re.sub(r"\[\d+:|\]", "", expected), answer) == expected


def test_each_of_many_equal_items_has_its_own_mention():
    result = structgen.complete(list[structgen.Verbatim], "ha " * 200, model=FakeModel([["ha"] * 200]))
    assert [field.span[0] for field in result.fields.values()] == list(range(0, 600, 3))
