"""What tuning learns on a model with random weights, where every right answer is owed to the labels."""

from datetime import date
from typing import Literal

import pytest
from pydantic import BaseModel

import structgen
from structgen import Grounded, Verbatim
from structgen.pipeline import tune
from tests.llama import tiny

WISHES = {"cancel": "stop my plan", "refund": "return the fee"}


class Topic(BaseModel):
    kind: Literal["cancel", "refund"]


class Cancel(BaseModel):
    kind: Literal["cancel"]


class Refund(BaseModel):
    kind: Literal["refund"]


def wishes(label=lambda kind: {"kind": kind}, count=6):
    return [(f"{text} n{number}", label(kind)) for number in range(count) for kind, text in WISHES.items()]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """Like Llama 2 and Mistral, it puts a space before the first word."""
    path = tmp_path_factory.mktemp("base") / "tiny.gguf"
    return tiny.write_model(path, lambda writer: writer.add_context_length(4096))


@pytest.fixture
def tuned(base, tmp_path):
    def run(target, labels, **options):
        tune(target, labels, tmp_path / "tuned", model=base, encoder=None, **{"max_tokens": 120, **options})
        return tmp_path / "tuned"

    return run


@pytest.mark.parametrize(
    ("target", "label"),
    [
        (Literal["cancel", "refund"], str),
        (Cancel | Refund, lambda kind: {"kind": kind}),
        (list[Literal["cancel", "refund"]], lambda kind: [kind]),
    ],
    ids=["a bare enum", "the tag of a union", "a list of options"],
)
def test_a_choice_is_learnt_wherever_it_stands(tuned, target, label):
    results = structgen.generate_many(
        target, WISHES.values(), model=tuned(target, wishes(label), max_tokens=30)
    )
    dump = structgen.compile(target).target.dump
    assert [dump(result.value) for result in results] == list(map(label, WISHES))


def test_each_row_and_each_use_of_a_definition_gets_its_own_values(tuned):
    class Stop(BaseModel):
        town: Verbatim

    class Trip(BaseModel):
        start: Stop
        end: Stop
        via: list[Stop]

    def trip(start, end, *via):
        text = f"To {end} from {start}" + "".join(f" via {town}" for town in via)
        return text, {"start": {"town": start}, "end": {"town": end}, "via": [{"town": town} for town in via]}

    towns = ["Oslo", "Lyon", "Graz", "Cork", "Brno", "Riga", "Bern", "Linz", "Pisa", "Metz", "Gent"] * 3
    folder = tuned(Trip, [trip(*towns[at : at + 2 + at % 3]) for at in range(12)])
    text, label = trip("Kiel", "Bonn", "Ulm", "Trier")
    assert structgen.generate(Trip, text, model=folder).model_dump() == label


@pytest.mark.filterwarnings("ignore::structgen.errors.TruncationWarning")
def test_a_string_whose_labels_are_not_spans_does_not_become_null(tuned):
    class Note(BaseModel):
        item: Verbatim
        summary: str | None

    labels = [
        (f"lamp{n} broke", {"item": f"lamp{n}", "summary": f"faulty {n}" if n else None}) for n in range(12)
    ]
    assert (
        structgen.generate(
            Note, "desk broke", model=tuned(Note, labels, max_tokens=50), max_tokens=50
        ).summary
        is not None
    )


def test_examples_give_way_in_a_small_context_and_the_weights_still_choose(tuned):
    folder = tuned(Topic, [(f"{text}, " * 8, label) for text, label in wishes()])
    with structgen.load(folder, n_ctx=256) as model:
        for kind, text in WISHES.items():
            for split in (False, True):
                assert structgen.generate(Topic, f"{text}, " * 2, model=model, split=split).kind == kind


def test_a_folder_learns_which_passages_to_read_and_whether_they_have_a_value(tuned):
    class Lease(BaseModel):
        town: Verbatim | None

    def lease(town, number):
        clauses = [f"Clause {each}. {'The parties agree to the usual terms. ' * 5}" for each in range(12)]
        clauses.insert(4 + number % 6, f"Disputes go before the court of {town}." if town else "Reserved.")
        return "\n\n".join(clauses)

    towns = ["Oslo", "Lyon", None, "Graz", "Cork", None, "Brno", "Riga", None, "Bern"]
    labels = [(f"Lease {n}\n\n{lease(town, n)}", {"town": town}) for n, town in enumerate(towns)]
    folder = tuned(Lease, labels, split="passages", max_tokens=30)
    text = lease("Kiel", 3)
    found, absent = structgen.generate_many(Lease, [text, lease(None, 3)], model=folder)
    assert (found.value.town, absent.value.town) == ("Kiel", None)
    assert text[slice(*found.fields["/town"].span)] == "Kiel"
    assert sum(end - start for start, end in found.read) < len(text) / 2


def test_a_name_means_what_was_last_tuned_into_it(tuned):
    assert structgen.generate(Topic, "stop my plan", model=tuned(Topic, wishes())).kind == "cancel"
    swapped = wishes(lambda kind: {"kind": "refund" if kind == "cancel" else "cancel"})
    assert (
        structgen.generate(Topic, "stop my plan", model=tuned(Topic, swapped, overwrite=True)).kind
        == "refund"
    )


def test_a_folder_keeps_its_locale(tuned):
    labels = [(f"Rechnung vom {day:02}/12/2017", f"2017-12-{day:02}") for day in range(1, 11)]
    with structgen.load(tuned(Grounded[date], labels, locale="de_DE")) as model:
        assert structgen.generate(Grounded[date], "Rechnung vom 03/07/2019", model=model) == date(2019, 7, 3)
        american = structgen.generate(Grounded[date], "Bill of 03/07/2019", model=model, locale="en_US")
    assert american == date(2019, 3, 7)
