"""The real driver, on a backend with a small context whose answers come from a function of the chunk."""

import json
import re
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field, model_validator

import structgen
from structgen import Grammar, Grounded, OptionError, SchemaError, ValidationError, Verbatim
from structgen.generation.backends.base import Backend, FinishedAttempt
from structgen.generation.driver.model import DrivenModel
from structgen.generation.grounding.mentions import leaves
from structgen.generation.result import Field as Leaf
from structgen.generation.result import Reply, Usage

HAY = "Nothing is said here. " * 30


class Reading(Backend):
    """`read(chunk, allows)` gives the data, or a pair of that and its confidence. A token is a character."""

    name, n_ctx, width = "reading", 800, 3

    def __init__(self, read):
        self.read, self.chunks = read, []

    def room(self, plan):
        return self.n_ctx - len(plan.request.source)

    def attempt(self, plan):
        self.chunks.append(chunk := plan.request.source)
        answer = self.read(chunk, lambda data: plan.grammar.matches(json.dumps(data)))
        data, confidence = answer if isinstance(answer, tuple) else (answer, None)
        assert plan.grammar.matches(json.dumps(data)), data
        fields = {pointer: Leaf(confidence) for pointer, _ in leaves(data)}
        return FinishedAttempt(Reply(json.dumps(data), Usage(prompt_tokens=len(chunk)), fields=fields))


def extract(target, source, read, **options):
    return structgen.complete(target, source, model=DrivenModel(Reading(read)), split=True, **options)


def first(pattern, text):
    return next(iter(re.findall(pattern, text)), None)


class Party(BaseModel):
    name: Verbatim
    city: str = "unknown"


class Lease(BaseModel):
    tenant: Party
    start: Grounded[date]
    rooms: list[Verbatim] = Field(min_length=2)
    note: str | None


def read_lease(chunk, _):
    return {
        "tenant": {"name": first(r"Tenant: (\w+)", chunk), "city": first(r"City: (\w+)", chunk)},
        "start": "2024-03-05" if "5 March 2024" in chunk else None,
        "rooms": re.findall(r"Room: (\w+)", chunk),
        "note": None,
    }


def test_a_record_is_filled_from_chunks_that_each_lack_most_of_it():
    source = HAY.join(["Room: attic. ", "From 5 March 2024. ", "", "Tenant: Ada. ", "Room: cellar."])
    result = extract(Lease, source, read_lease)
    assert result.value == Lease(
        tenant=Party(name="Ada"), start=date(2024, 3, 5), rooms=["attic", "cellar"], note=None
    )
    assert {at: field.span and source[slice(*field.span)] for at, field in result.fields.items()} == {
        "/tenant/name": "Ada",
        "/start": "5 March 2024",
        "/rooms/0": "attic",
        "/rooms/1": "cellar",
        "/note": None,
    }


def guess(chunk, _):
    """`7 (0.9)` is a value with its confidence."""
    value, confidence = first(r"(\d+) \(([\d.]+)\)", chunk) or (None, 0.99)
    return value and int(value), float(confidence)


def test_the_most_confident_value_wins():
    source = HAY.join(["3 (0.4) ", "7 (0.9) ", "3 (0.5) ", ""])
    result = extract(Grounded[int], source, guess)
    assert (result.value, result.fields[""].confidence) == (7, 0.9)
    assert result.fields[""].span[0] == source.index("7")


def test_with_no_confidence_the_most_frequent_value_wins():
    assert extract(int, HAY.join(["7 (1) ", "3 (1) ", "3 (1) "]), lambda *each: guess(*each)[0]).value == 3


def even(number):
    assert number % 2 == 0, "odd"
    return number


def test_a_value_that_a_validator_rejects_gives_way_to_the_next_best():
    target, source = Annotated[int, AfterValidator(even)], HAY.join(["7 (0.9) ", "4 (0.5) ", "2 (0.1) "])
    result = extract(target, source, guess)
    assert (result.value, result.usage.retries) == (4, 1)
    with pytest.raises(ValidationError, match="odd"):
        extract(target, source, guess, max_retries=0)


def test_an_invalid_item_is_asked_for_again_in_its_chunk():
    answers = [[3], [4]]
    target = list[Annotated[int, AfterValidator(even)]]
    assert extract(target, HAY * 2, lambda *_: answers.pop(0) if answers else []).value == [4]


def test_a_validator_of_the_record_judges_only_the_merged_one():
    class Range(BaseModel):
        low: int
        high: int

        @model_validator(mode="after")
        def ordered(self):
            assert self.low < self.high, "out of order"
            return self

    def read(chunk, _):
        return {key: int(first(rf"{key} (\d)", chunk) or 0) or None for key in ("low", "high")}

    assert extract(Range, f"high 5. {HAY * 2}low 2.", read).value == Range(low=2, high=5)
    with pytest.raises(ValidationError, match="out of order"):
        extract(Range, f"high 2. {HAY * 2}low 5.", read)


def test_a_required_field_that_no_chunk_filled_is_demanded_of_the_least_sure_one_that_has_a_value():
    class Order(BaseModel):
        count: Grounded[int]

    def read(chunk, allows):
        if allows({"count": None}):
            return {"count": None}, 0.6 if "8" in chunk else 0.9 if "5" in chunk else 0.5
        return {"count": int(first(r"\d", chunk))}, 0.3

    assert extract(Order, f"Take 5. {HAY}Take 8. {HAY}", read).value.count == 8
    with pytest.raises(SchemaError, match=r"/count: .* spells no integer"):
        extract(Order, HAY * 2, read)


@pytest.mark.parametrize("item", [Verbatim, str])
@pytest.mark.parametrize("gap", [0, 2, 7, 15])
def test_an_item_is_kept_as_often_as_the_source_has_it(item, gap):
    names = ["Ada", "Bo", "Ada", "Ada", "Cy"] * 8
    source = "".join(f"Guest {name} came. {'Then it rained all day. ' * gap}" for name in names)
    result = extract(list[item], source, lambda chunk, _: re.findall(r"Guest (\w+)", chunk))
    assert result.value == names
    if item is Verbatim:
        starts = [match.end() for match in re.finditer("Guest ", source)]
        assert [field.span[0] for field in result.fields.values()] == starts


def test_an_item_that_a_chunk_cut_short_gives_way_to_the_whole_one():
    names = [f"North {letter} Rail Holdings" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ" * 2]
    result = extract(
        list[Verbatim], " and ".join(names), lambda chunk, _: re.findall(r"North(?: [A-Z]\w*)*", chunk)
    )
    assert result.value == names


def test_a_list_keeps_to_its_bounds():
    def read(*arguments):
        value, confidence = guess(*arguments)
        return [value] if value else [], confidence

    source = HAY.join(["3 (0.4) ", "7 (0.2) ", "3 (0.5) "])
    assert extract({"type": "array", "uniqueItems": True}, source, read).value == [3, 7]
    with pytest.warns(structgen.errors.TruncationWarning):
        result = extract({"type": "array", "maxItems": 2}, source, read)
    assert (result.value, result.truncated) == ([3, 3], ("",))


class Cat(BaseModel):
    kind: Literal["cat"]
    name: str
    age: int


class Dog(BaseModel):
    kind: Literal["dog"]
    name: str
    age: int


class Home(BaseModel):
    pet: Cat | Dog | None
    counts: dict[str, int]
    place: tuple[int, int]
    next_door: "Home | None" = None


@pytest.mark.parametrize("target", [Home, Home.model_json_schema()])
def test_branches_of_a_union_and_tuples_are_not_mixed(target):
    answers = [
        ({"pet": {"kind": "cat", "name": "Tom", "age": 9}, "counts": {"a": 1}, "place": [1, 2]}, 0.5),
        ({"pet": {"kind": "dog", "name": "Rex", "age": None}, "counts": {"b": 2}, "place": None}, 0.9),
        ({"pet": {"kind": "dog", "name": None, "age": 3}, "counts": {}, "place": [3, 4]}, 0.1),
    ]
    blank = {"pet": None, "counts": {}, "place": None}
    assert json.loads(extract(target, HAY * 3, lambda *_: answers.pop(0) if answers else blank).text) == {
        "pet": {"kind": "dog", "name": "Rex", "age": 3},
        "counts": {"a": 1, "b": 2},
        "place": [1, 2],
    }


def test_the_text_that_is_read_is_linear_in_the_source():
    short, long = (extract(list[str], HAY * count, lambda *_: []).usage.prompt_tokens for count in (5, 50))
    assert long < 11 * short


def test_a_grammar_of_plain_text_cannot_be_split():
    with pytest.raises(OptionError, match="type or a schema"):
        extract(Grammar.from_regex("a+"), HAY, None)


def test_the_real_model_fills_a_record_from_both_ends(llama_model):
    class Invoice(BaseModel):
        number: Annotated[Verbatim, Field(pattern=r"^INV-\d+$")]
        due: Grounded[date]

    source = f"The invoice number is INV-2041. {HAY * 2}It is due on 5 March 2024."
    with structgen.load(llama_model, n_ctx=320) as model:
        result = structgen.complete(Invoice, source, model=model, split=True)
    assert result.value == Invoice(number="INV-2041", due=date(2024, 3, 5))
    assert source[slice(*result.fields["/due"].span)] == "5 March 2024"


def test_two_items_of_one_name_both_survive_an_overlap():
    class Effect(BaseModel):
        drug: Verbatim
        effect: Literal["nausea", "rash"]

    def read(chunk, _):
        return [
            {"drug": drug, "effect": each}
            for drug in re.findall(r"K\d+", chunk)
            for each in ("nausea", "rash")
        ]

    source = "\n".join(f"Compound K{number} caused nausea and a rash." for number in range(40))
    assert json.loads(extract(list[Effect], source, read).text) == read(source, None)


@pytest.mark.parametrize("length", [5, 40])
def test_an_item_keeps_an_inner_list_that_runs_over_chunks(length):
    class Order(BaseModel):
        order: Verbatim
        parts: list[Verbatim]

    def read(chunk, _):
        orders = re.findall(r"Order (\w+)((?:\n-.*)*)", chunk)
        return [{"order": order, "parts": re.findall(r"P\w+", lines)} for order, lines in orders]

    source = "\n".join(
        f"Order A{n}" + "".join(f"\n- P{n}x{m} is packed" for m in range(length)) for n in range(9)
    )
    assert json.loads(extract(list[Order], source, read).text) == read(source, None)


def test_an_empty_text_does_not_outvote_a_value():
    assert (
        extract(str | None, f"AB17. {HAY * 3}", lambda chunk, _: first(r"AB\d+", chunk) or "").value == "AB17"
    )


def test_rejected_values_are_those_of_all_chunks():
    target, source = list[Annotated[int, AfterValidator(even)]], HAY.join(["2 ", "3 ", "4 "])
    with pytest.raises(ValidationError, match="odd") as caught:
        extract(target, source, lambda chunk, _: [int(each) for each in re.findall(r"\d", chunk)])
    assert caught.value.rejected == [2, 3, 4]


def test_a_document_is_split_unless_that_is_turned_off():
    backend, document = Reading(lambda *_: []), structgen.Document(HAY * 2, ("page 2: blank",))
    assert structgen.complete(list[int], document, model=DrivenModel(backend)).warnings == ("page 2: blank",)
    assert len(backend.chunks) > 1
    structgen.complete(list[int], document, model=DrivenModel(backend), split=False)
    assert backend.chunks[-1] == document.text


@pytest.mark.parametrize(
    ("target", "options", "grows"),
    [(list[int], {}, True), (list[int], {"max_tokens": 1024}, False), (int | None, {}, False)],
)
def test_the_budget_of_a_document_grows_with_its_rows(target, options, grows):
    backend, budgets = Reading(None), []
    backend.n_ctx = 9000
    backend.attempt = lambda plan: (
        budgets.append(plan.request.options.max_tokens)
        or FinishedAttempt(Reply("null" if target == int | None else "[]"))
    )
    structgen.generate(
        target, structgen.Document("Rope | 4 | 3.20\n" * 50), model=DrivenModel(backend), **options
    )
    assert [budget > 2000 if grows else budget == 1024 for budget in budgets] == [True]


class Terms(BaseModel):
    governing_law: Verbatim
    rent: Grounded[int]


def read_terms(chunk, _):
    return {
        "governing_law": first(r"law of (\w+)", chunk),
        "rent": (rent := first(r"\d+", chunk)) and int(rent),
    }


def test_passages_are_all_that_is_read_and_spans_are_those_of_the_source():
    source = f"\n\n{HAY * 6}\n\n".join(["Lease", "The law of Texas governs.", "The rent is 700.", ""])
    backend = Reading(read_terms)
    backend.n_ctx = 9000
    result = structgen.complete(Terms, source, model=DrivenModel(backend), split="passages")
    assert [source[slice(*field.span)] for field in result.fields.values()] == ["Texas", "700"]
    assert backend.chunks == ["\n\n".join(source[start:end] for start, end in result.read)]
    assert len(backend.chunks[0]) < len(source) / 4
    assert "only passages were read" in result.warnings[0]
    shown = structgen.render_prompt(Terms, source, model=DrivenModel(backend), split="passages")
    assert shown.endswith(backend.chunks[0])


def test_all_is_read_if_a_required_value_is_in_no_passage():
    class Deed(BaseModel):
        rent: Annotated[Verbatim, Field(pattern="^Z+$")]

    source = f"\n\n{HAY * 6}\n\n".join(["Deed", "The rent is below.", "It is ZZ.", ""])
    model = DrivenModel(Reading(lambda chunk, _: {"rent": first("Z+", chunk)}))
    result = structgen.complete(Deed, source, model=model, split="passages")
    assert (result.value.rent, result.read, result.warnings) == ("ZZ", ((0, len(source)),), ())
