import random
import textwrap

import pytest
from pydantic import BaseModel

import structgen
from structgen import Verbatim
from structgen.generation.grounding.spans import find_span
from structgen.generation.grounding.wraps import unwrap
from structgen.testing import FakeModel

PROSE = [
    "The contract was signed by the company Northern Rail Holdings in May and it runs for 12 years now.",
    "Der Vertrag wurde im Mai von der Deutschen Bundesbank unterzeichnet und gilt seitdem für jede Filiale.",
    "החוזה נחתם בחודש מאי על ידי חברת רכבת הצפון והוא תקף מאז בכל הסניפים של החברה בארץ.",
]


@pytest.mark.parametrize("text", PROSE)
@pytest.mark.parametrize("width", [40, 52, 72])
@pytest.mark.parametrize("newline", ["\n", " \r\n  "])
def test_a_wrapped_paragraph_is_one_line_again(text, width, newline):
    wrapped = newline.join(textwrap.wrap(text, width))
    assert unwrap(f"Title\n\n{wrapped}\n") == f"Title\n\n{text}\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Acme Inter-\nnational", "Acme International"),
        ("Jean-\nPaul", "Jean-Paul"),
        ("well-\nknown, well-known", "well-known, well-known"),
        ("Haupt-\nund Nebensatz und so", "Haupt-\nund Nebensatz und so"),
        (
            "この契約は今年の五月に署名されたもので相手は北部鉄\n道である。",
            "この契約は今年の五月に署名されたもので相手は北部鉄道である。",
        ),
    ],
)
def test_a_word_is_joined(text, expected):
    assert unwrap(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Northern Rail Holdings Trading Company\n12 High St.\nLeeds",
        "green tea with lemon     5.00\nblack coffee with milk   6.00\nThank you.",
        "Subject: the order that we placed in May\nFrom: Ada.",
        "we need to buy these things today\n- milk\n- eggs.",
        "remember to buy milk for the kids\ncall the bank about the new loan",
        "This is the first sentence of two.\nThis is the second one.",
        "A short line of a poem\nis followed by one that is very much longer than it was.",
    ],
)
def test_forms_tables_and_lists_keep_their_lines(text):
    assert unwrap(text) == text


@pytest.mark.parametrize("seed", range(10))
def test_what_the_model_is_shown_can_be_copied(seed):
    rng = random.Random(seed)
    pieces = {"word ": 40, "Name": 5, "\n": 6, "-\n": 2, "\xad\r\n": 1, ".": 3, "東": 5, "\n\n": 1, "1": 2}
    source = "".join(rng.choices(list(pieces), list(pieces.values()), k=300)).lstrip() + " Hold-\nings."
    assert unwrap(source) != source
    assert find_span(source, unwrap(source)) == (0, len(source))


def test_only_a_target_with_verbatim_fields_changes_the_prompt():
    wrapped = textwrap.fill(PROSE[0], 52)
    assert PROSE[0] in structgen.render_prompt(Verbatim, wrapped, model=FakeModel())
    assert wrapped in structgen.render_prompt(str, wrapped, model=FakeModel())


@pytest.mark.parametrize("name", ["Northern Rail\nHoldings", "Northern Rail Hold-\nings"])
def test_the_real_model_copies_across_a_wrap(model, name):
    class Deal(BaseModel):
        company: Verbatim

    text = f"The contract was signed by the company {name} in May."
    result = structgen.complete(Deal, text, model=model)
    assert result.value.company == "Northern Rail Holdings"
    assert text[slice(*result.fields["/company"].span)] == name
