"""Records with rows, on a model that is nearly as willing to write a wrong answer as the right one."""

import json

from pydantic import BaseModel

import structgen
from structgen import Grounded, Verbatim
from tests.generation.scripted import saying


class Line(BaseModel):
    name: Verbatim
    count: Grounded[int] | None
    price: Grounded[int]


class Order(BaseModel):
    lines: list[Line]
    total: Grounded[int]


TEXT = "Tea 2 40\nCake 1 55\nSoup 70\nRice 3 90\nTotal 255"
RIGHT = [("Tea", 2, 40), ("Cake", 1, 55), ("Soup", None, 70), ("Rice", 3, 90)]


def answer(rows, total=255):
    return json.dumps(
        {"lines": [dict(zip(Line.model_fields, row, strict=True)) for row in rows], "total": total}
    )


def chosen(weights, wrong):
    """The rows that are chosen where plain decoding gives the wrong ones."""
    model = saying(weights, (answer(RIGHT), 0.4), (answer(wrong), 0.6))
    assert structgen.complete(Order, TEXT, model=model, calibrate=False).text == answer(wrong)
    return [tuple(line.model_dump().values()) for line in structgen.generate(Order, TEXT, model=model).lines]


def test_a_row_takes_no_value_from_another_row(llama_model):
    assert chosen(llama_model, [*RIGHT[:2], ("Soup", 3, 70), RIGHT[3]]) == RIGHT


def test_a_mention_is_used_once(llama_model):
    assert chosen(llama_model, [*RIGHT[:2], ("Soup", 70, 70), RIGHT[3]]) == RIGHT


def test_no_row_is_skipped(llama_model):
    assert chosen(llama_model, [RIGHT[0], *RIGHT[2:]]) == RIGHT


def test_a_list_goes_on_while_the_source_has_rows(llama_model):
    assert chosen(llama_model, RIGHT[:1]) == RIGHT


def test_a_list_ends_before_the_line_of_another_field(llama_model):
    assert chosen(llama_model, [*RIGHT, ("Total", None, 255)]) == RIGHT


def test_each_value_has_the_mention_in_its_own_row(llama_model):
    text, rows = "Tea 1 40\nCake 1 40\nSoup 1 40\nTotal 120", [(n, 1, 40) for n in ("Tea", "Cake", "Soup")]
    result = structgen.complete(Order, text, model=saying(llama_model, answer(rows, 120)))
    spans = [result.fields[f"/lines/{row}/{key}"].span for row in range(3) for key in ("count", "price")]
    assert [text.count("\n", 0, start) for start, _ in spans] == [0, 0, 1, 1, 2, 2]


def test_a_heading_can_give_its_value_to_all_rows(llama_model):
    class Guest(BaseModel):
        name: Verbatim
        table: Verbatim

    rows = [{"name": name, "table": "Garden"} for name in ("Ann", "Bo", "Cy")]
    model = saying(llama_model, (json.dumps(rows), 0.95))
    result = structgen.complete(list[Guest], "Garden\nAnn\nBo\nCy", model=model)
    assert json.loads(result.text) == rows


def test_a_column_goes_by_its_heading(llama_model):
    class Part(BaseModel):
        name: Verbatim
        sold: Grounded[int]

    text = "Name | Stock | Sold | Ordered\nBolt | 50 | 12 | 30"
    texts = (('[{"name": "Bolt", "sold": %d}]' % n, p) for n, p in ((50, 0.45), (12, 0.35), (30, 0.2)))  # noqa: UP031
    assert structgen.generate(list[Part], text, model=saying(llama_model, *texts))[0].sold == 12


def test_a_table_of_thirty_rows_gives_thirty_rows(llama_model):
    rows = [(f"Part {chr(65 + n % 26)}{'xy'[n // 26]}", 1 + n % 4, 100 + n) for n in range(30)]
    text = "\n".join(" | ".join(map(str, row)) for row in rows) + "\n\nTotal | 255"
    # After each row, it would stop as soon as go on.
    model = saying(llama_model, *((answer(rows[:count]), 0.5**count) for count in range(1, 31)))
    assert structgen.complete(Order, text, model=model, max_tokens=2000).text == answer(rows)


def test_a_row_in_doubt_lowers_the_confidence_of_its_values(llama_model):
    def confidence(probability):
        model = saying(llama_model, (answer(RIGHT), probability), (answer(RIGHT[:3]), 1 - probability))
        return structgen.complete(Order, TEXT, model=model).fields["/lines/3/name"].confidence

    assert confidence(0.5) < confidence(0.999)


def test_a_count_is_the_number_that_the_price_is_multiplied_by(llama_model):
    class Part(BaseModel):
        name: Verbatim
        count: Grounded[int]

    text = "1 Bolt 12 5 60\n2 Nut 4 3 12\n3 Pin 7 2 14"
    texts = (('[{"name": "Bolt", "count": %d}]' % n, p) for n, p in ((1, 0.7), (12, 0.3)))  # noqa: UP031
    assert structgen.generate(list[Part], text, model=saying(llama_model, *texts))[0].count == 12


def test_the_tax_is_what_the_rows_lack_of_the_total(llama_model):
    class Bill(BaseModel):
        lines: list[Line]
        tax: Grounded[int]

    start, text = answer(RIGHT).partition('"total"')[0], TEXT.replace("Total 255", "MwSt 20 51\nSumme 306")
    model = saying(llama_model, (start + '"tax": 20}', 0.6), (start + '"tax": 51}', 0.4))
    assert structgen.generate(Bill, text, model=model).tax == 51


def test_a_value_leaves_a_word_for_the_field_that_needs_one(llama_model):
    class Item(BaseModel):
        count: Verbatim
        unit: Verbatim | None
        food: Verbatim

    right = [{"count": "2", "unit": "cups", "food": "rice"}, {"count": "4", "unit": None, "food": "figs"}]
    wrong = [right[0], {"count": "4", "unit": "figs", "food": "figs"}]
    model = saying(llama_model, (json.dumps(right), 0.4), (json.dumps(wrong), 0.6))
    assert json.loads(structgen.complete(list[Item], "2 cups rice\n4 figs", model=model).text) == right


def test_a_doubtful_first_item_lowers_the_confidence_of_the_others(llama_model):
    model = saying(llama_model, ('["Ann", "Bo"]', 0.5), ('["Cy", "Di"]', 0.5))
    first, second = structgen.complete(list[Verbatim], "Ask Ann, Bo or Cy, Di", model=model).fields.values()
    assert 0.9 > first.confidence >= second.confidence


def test_a_list_goes_on_to_the_last_line_if_those_of_the_examples_do(llama_model):
    def confidence(ending):
        shown = [(f"{one}\n{other}{ending}", [one, other]) for one, other in ("AB", "CD", "EF", "GH")]
        model = saying(llama_model, ('["Ann"]', 0.2), ('["Ann", "Bo"]', 0.8))
        return (
            structgen.complete(list[Verbatim], "Ann\nBo", model=model, examples=shown).fields["/1"].confidence
        )

    assert confidence("") > confidence("\n-")
