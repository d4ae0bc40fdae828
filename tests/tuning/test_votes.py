"""The votes of similar labelled texts, with no language model."""

import json

import numpy as np
import pytest

import structgen
from structgen.generation.choosing.slot import Candidate, Name, Slot, Written
from structgen.generation.decode.answer import END
from structgen.tuning.encoder import DEFAULT_ENCODER, Encoder
from structgen.tuning.examples import Example
from structgen.tuning.votes import LEXICAL, SEMANTIC, Votes
from tests.tuning.orders import ORDER, orders


def votes_of(schema, pairs, encoder=None):
    examples = [Example(*pair) for pair in pairs]
    return Votes(structgen.compile(schema).fields, examples, encoder, np.zeros((0, 0)))


def winner(votes, text, pointer, values, pattern=None, written=(), by=LEXICAL):
    slot = Slot(text, pointer, Name(pattern or pointer, "", ""), written=written)
    candidates = [Candidate("option", each if each is END else json.dumps(each).encode()) for each in values]
    column = dict(votes.values(slot, candidates))[by]
    assert np.isfinite(column).all()
    return values[np.argmax(column)]


def test_similar_texts_vote_for_options_and_for_null():
    votes = votes_of(ORDER, orders(60))
    assert winner(votes, "Take back this teapot", "/intent", ["buy", "send_back"]) == "send_back"
    assert winner(votes, "I would like a lamp, thanks.", "/town", ["Oslo", None]) is None
    assert "wool rug" in orders(60)[votes.nearest("a wool rug")[0]][0]


@pytest.mark.parametrize("text", ["", " \n", "?", "東京へ", "a\0b \ud800", "word " * 3000])
def test_a_text_like_no_other_gets_the_most_frequent_label(text):
    labels = [(text, {**order, "intent": "send_back"}) for text, order in orders(10)]
    assert winner(votes_of(ORDER, labels), text, "/intent", ["buy", "send_back"]) == "send_back"


def test_an_option_that_a_list_has_gives_way_to_the_next_and_then_to_the_end():
    labels = [(f"cold late soup {n}", ["cold", "late"]) for n in range(5)]
    labels += [(f"fine bread {n}", []) for n in range(5)]
    votes, written = votes_of({"type": "array", "items": {"enum": ["cold", "late"]}}, labels), ()
    for index in range(2):
        value = winner(votes, "cold late soup", f"/{index}", ["cold", "late", END], "/*", written)
        written += (Written(f"/{index}", "/*", json.dumps(value).encode(), None),)
    assert {each.text for each in written} == {b'"cold"', b'"late"'}
    assert winner(votes, "cold late soup", "/2", ["cold", "late", END], "/*", written) is END
    assert winner(votes, "fine bread", "/0", ["cold", "late", END], "/*") is END


def test_an_option_without_a_label_is_found_by_its_name():
    options = ["buy", "send_back", "lostParcel"]
    votes = votes_of({"enum": options}, [(text, order["intent"]) for text, order in orders(20)])
    assert winner(votes, "the parcel was lost", "", options) == "lostParcel"


def test_the_encoder_finds_what_shares_no_word(caplog):
    kinds = {"a": ["dog", "horse", "rabbit", "goat"], "b": ["violin", "piano", "trumpet", "flute"]}
    labels = [(text, kind) for kind, texts in kinds.items() for text in texts]
    votes = votes_of({"enum": list(kinds)}, labels, encoder := Encoder(DEFAULT_ENCODER))
    assert [winner(votes, text, "", ["a", "b"], by=SEMANTIC) for text in ("donkey", "cello")] == ["a", "b"]
    assert np.linalg.norm(encoder.embed("long \ud800 " * 2000)) == pytest.approx(1, abs=1e-4)
    assert "overriding" not in caplog.text  # llama.cpp's warning about a batch that it has to correct.
    encoder.close()
