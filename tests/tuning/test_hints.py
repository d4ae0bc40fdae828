"""How the priors of a tuned folder, and its adapter, bear on the loop."""

import json
from dataclasses import replace

import pytest

from structgen.generation.arguments import Call
from structgen.generation.model import finish
from structgen.tuning.priors import Beliefs
from tests.generation.scripted import saying

TEXT = "Mario Puzo and Ada Byron met in Oslo"
SPAN = {"type": "string", "x-verbatim": True}
SPANS = {"type": "array", "items": SPAN}


def complete(model, properties, beliefs, strength=1.0, **changes):
    target = {"type": "object", "properties": properties, "required": list(properties)}
    hints = Beliefs({at: {json.dumps(v): p for v, p in each.items()} for at, each in beliefs.items()})
    request = replace(Call(target, {}).request(TEXT), hints=hints.hints(strength), **changes)
    return finish(model.start(request))


@pytest.mark.parametrize(
    ("strength", "kind", "who"), [(0, "a", "Ada"), (0.2, "a", "Ada"), (2, "b", "Mario Puzo")]
)
def test_stronger_priors_overrule_the_model(llama_model, strength, kind, who):
    texts = [
        (f'{{"kind": "{k}", "who": "{w}"}}', p * q)
        for k, p in (("a", 0.9), ("b", 0.1))
        for w, q in (("Ada", 0.9), ("Mario Puzo", 0.1))
    ]
    beliefs = {"/kind": {"a": 0.1, "b": 0.9}, "/who": {"Mario Puzo": 0.9, "Ada": 0.1}}
    result = complete(
        saying(llama_model, *texts), {"kind": {"enum": ["a", "b"]}, "who": SPAN}, beliefs, strength
    )
    assert result.value == {"kind": kind, "who": who}


def test_a_list_takes_what_the_model_and_the_priors_agree_on(llama_model):
    model = saying(llama_model, '{"people": ["Mario Puzo", "Ada Byron", "Oslo"], "places": [], "books": []}')
    beliefs = {
        "/people/*": {"Mario": 0.4, "Mario Puzo": 0.5, "Ada Byron": 0.1, "met": 0.3, "Oslo": 0.005},
        "/places/*": {"Oslo": 0.999},
        "/books/*": {},
    }
    result = complete(model, {"people": SPANS, "places": SPANS, "books": SPANS}, beliefs, 2)
    assert result.value == {"people": ["Mario Puzo", "Ada Byron"], "places": ["Oslo"], "books": []}
    assert 0.5 < result.fields["/people/1"].confidence < result.fields["/people/0"].confidence


def test_a_list_keeps_to_its_grammar(llama_model):
    tags = {"type": "array", "items": {"enum": ["fee", "card fee", "x"]}, "maxItems": 2}
    properties = {"tags": tags, "none": {**SPANS, "type": ["array", "null"]}, "one": {**SPANS, "minItems": 1}}
    beliefs = {"/tags/*": dict.fromkeys(tags["items"]["enum"], 0.999), "/none/*": {}, "/one/*": {}}
    expected = {"tags": ["fee", "card fee"], "none": None, "one": ["Oslo"]}
    assert complete(saying(llama_model, json.dumps(expected)), properties, beliefs, 6).value == expected


def test_an_adapter_s_liking_for_forbidden_text_counts_for_nothing(llama_model):
    """It is not trained there, so `Zed` stands for no more than noise."""
    model = saying(llama_model, ('{"who": "Zed"}', 0.8), ('{"who": "Ada"}', 0.01), ('{"who": null}', 0.19))
    properties = {"who": {**SPAN, "type": ["string", "null"]}}
    assert complete(model, properties, {}).value == {"who": None}
    assert complete(model, properties, {}, is_learnt=True).value == {"who": "Ada"}
