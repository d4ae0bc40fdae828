import random
from itertools import pairwise

import pytest

from structgen.documents.excerpts import Excerpt
from structgen.documents.parts import parts
from structgen.documents.passages import Passages
from structgen.documents.ranker import Query, Ranker

HAY = "The committee noted the point at length, and after some thought went on to the next one. " * 5
TEXTS = [
    "One short sentence. " * 200,
    "字" * 3000,
    "x" * 3000,
    "tiny",
    " " * 900,
    "Title\n\n" * 300,
    "a | 1\n" * 400,
]


def cut(text):
    return parts(text, lambda part: len(part) <= 300)


@pytest.mark.parametrize("text", TEXTS, ids=lambda text: text[:5])
def test_parts_fit_and_cover_the_text(text):
    found = cut(text)
    bodies = [part.spans[-1] for part in found]
    assert (bodies[0][0], bodies[-1][1]) == (0, len(text))
    assert all(first[0] < second[0] <= first[1] for first, second in pairwise(bodies))
    assert all(len(part.text) <= 300 for part in found)
    assert len(found) <= len(text) / 150 + 1


@pytest.mark.parametrize("text", TEXTS, ids=lambda text: text[:5])
def test_passages_are_short_and_hold_all_of_the_text(text):
    pieces = [text[start:end] for start, end in Passages(text).spans]
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(len(piece) < 700 for piece in pieces)


@pytest.mark.parametrize(
    ("heading", "separator"), [("item | sold\n", " | "), ("item,sold\n", ","), ("|a|b|\n|-|-|\n", "|")]
)
def test_each_part_of_a_table_has_its_title_its_heading_and_rows_of_its_own(heading, separator):
    edge = "|" * heading.startswith("|")
    rows = [f"{edge}W{n}{separator}{n}{edge}\n" for n in range(200)]
    texts = [part.text for part in cut(f"# Sales\n\n{heading}{''.join(rows)}")]
    assert all(text.startswith(f"# Sales\n\n{heading}") for text in texts)
    assert "".join(text.partition(heading)[2] for text in texts) == "".join(rows)


def test_a_span_of_an_excerpt_leads_back_to_the_text():
    text = "alpha beta gamma delta"
    excerpt = Excerpt.of(text, [(17, 22), (0, 5), (6, 10)])
    assert excerpt.text == "alpha beta\n\ndelta"
    assert [text[slice(*excerpt.in_source(span))] for span in ((6, 10), (12, 17))] == ["beta", "delta"]


@pytest.mark.parametrize(
    ("query", "needle"),
    [(Query("/governingLaw"), "Texan law governs."), (Query("/準拠法"), "本契約の準拠法は日本法とする。")],
)
def test_a_field_finds_its_passage_by_the_stems_of_its_name(query, needle):
    text = "\n\n".join(["Agreement", *[HAY] * 10, needle + HAY[:200], *[HAY] * 10])
    selected = Ranker().select(text, [query]).text
    assert selected.startswith("Agreement")
    assert needle in selected
    assert len(selected) < len(text) / 5


def test_a_text_with_no_word_of_any_field_is_read_whole():
    assert Ranker().select(HAY * 10, [Query("/miete")]).text == HAY * 10


def test_labels_teach_where_a_field_stands_and_whether_it_does():
    def letter(seed):
        blocks, needle = [HAY] * 12, "The premises are surrendered upon vacancy. " * 4
        if seed % 2:
            blocks[random.Random(seed).randrange(3, 12)] = needle
        return "\n\n".join(["The end of the lease.", *blocks])

    query, (without, having) = Query("/ends"), (letter(100), letter(101))
    ranker = Ranker.fit([query], [(letter(n), {"/ends": [] if n % 2 else None}) for n in range(20)])
    assert "vacancy" in ranker.select(having, [query]).text
    assert ranker.presence(without, [query])["/ends"] < 0 < ranker.presence(having, [query])["/ends"]
