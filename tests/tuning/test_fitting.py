"""The priors alone, with no language model."""

import itertools
import math

import numpy as np
import pytest

import structgen
from structgen.tuning import fitting
from structgen.tuning.encoder import DEFAULT_ENCODER, Encoder
from structgen.tuning.examples import Example
from structgen.tuning.priors import Priors
from structgen.tuning.tagger import Features, Tagger, TaggerWeights
from tests.tuning.orders import ORDER, orders

SPANS = {"type": "array", "items": {"type": "string", "x-verbatim": True}}


def believer(schema, pairs, encoder=None):
    table, examples = structgen.compile(schema).fields, [Example(*pair) for pair in pairs]
    votes = fitting.fit_votes(Priors(table, examples, {}, None, encoder))
    priors = Priors(table, examples, votes, fitting.fit_tagger(table, examples), encoder)
    return lambda text: priors.beliefs(text, priors.similarity(text))


def test_values_that_no_label_has_are_found_by_their_place():
    believe = believer(ORDER, orders(60))
    beliefs = believe("Take back this blue teapot in Tartu, thanks.")
    assert beliefs.agree_with({"intent": "send_back", "item": "blue teapot", "town": "Tartu"})
    assert not beliefs.agree_with({"intent": "send_back", "item": "teapot", "town": "Tartu"})
    assert believe("I would like a sofa, thanks.").probability("/town", None) > 0.9
    assert all(sum(each.values()) == pytest.approx(1, abs=0.01) for each in beliefs.values())


@pytest.mark.parametrize("text", ["", " \n", "?", "東京へ", "a\0b \ud800", "word " * 3000])
def test_any_text_has_beliefs(text):
    beliefs = believer(ORDER, orders(10))(text)
    assert all(0 <= each <= 1 for field in beliefs.values() for each in field.values())
    assert all(math.isfinite(each) for field in beliefs.hints(2).values() for each in field.values())


def test_lists_of_spans_and_of_options():
    schema = {"properties": {"towns": SPANS, "tags": {"type": "array", "items": {"enum": ["buy", "far"]}}}}
    labels = [
        (
            text,
            {
                "towns": [order["town"]] * bool(order["town"]),
                "tags": ["buy"] * (order["intent"] == "buy") + ["far"] * bool(order["town"]),
            },
        )
        for text, order in orders(60)
    ]
    believe = believer({"type": "object", **schema}, labels)
    assert believe("I would like a mug in Riga, thanks.").agree_with(
        {"towns": ["Riga"], "tags": ["buy", "far"]}
    )
    assert believe("Refund my mug, thanks.").probability("/towns", []) > 0.9


def test_an_option_without_a_label_is_found_by_its_name():
    schema = {
        **ORDER,
        "properties": {**ORDER["properties"], "intent": {"enum": ["buy", "send_back", "lostParcel"]}},
    }
    beliefs = believer(schema, orders(20))("the parcel was lost")["/intent"]
    assert max(beliefs, key=beliefs.get) == '"lostParcel"'


def test_the_encoder_finds_what_shares_no_word():
    kinds = {
        "a": ["dog", "horse", "rabbit", "goat", "tiger", "sheep", "wolf"],
        "b": ["violin", "piano", "trumpet", "flute", "guitar", "drums", "cello"],
    }
    labels = [(text, kind) for kind, texts in kinds.items() for text in texts]
    believe = believer({"enum": list(kinds)}, labels, encoder := Encoder(DEFAULT_ENCODER))
    assert believe("donkey")[""]['"a"'] > 0.8 < believe("saxophone")[""]['"b"']
    assert np.linalg.norm(encoder.embed("long \ud800 " * 2000)) == pytest.approx(1, abs=1e-4)
    encoder.close()


def test_a_span_s_probability_is_the_sum_over_all_taggings():
    random, text = np.random.default_rng(0), "a b c d"
    rows = Features(["/x"], []).of(text)
    features = {name: dict(enumerate(random.normal(0, 0.2, 3))) for row in rows for name in row}
    transitions = random.normal(0, 1, (3, 3))
    odds = {
        tags: math.exp(
            sum(features[name][tag] for row, tag in zip(rows, tags, strict=True) for name in row)
            + sum(transitions[pair] for pair in itertools.pairwise(tags))
        )
        for tags in itertools.product(range(3), repeat=4)
    }
    expected = sum(each for tags, each in odds.items() if tags[1:3] == (1, 2) and tags[3] != 2)
    spans = Tagger(TaggerWeights(("/x",), tuple(map(tuple, transitions)), features), []).spans(text)
    assert spans["/x"]["b c"] == pytest.approx(expected / sum(odds.values()))


def test_fixed_examples_show_a_rare_field():
    examples = [Example(text, {**order, "town": None}) for text, order in orders(40)]
    examples[30] = rare = Example(
        "Refund my pan in Oslo", {"intent": "send_back", "item": "pan", "town": "Oslo"}
    )
    assert rare in fitting.representative(structgen.compile(ORDER).fields, examples)[:2]
