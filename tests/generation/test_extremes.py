"""Odd but legal input, and answers far longer or deeper than usual."""

import json
import sys
import tracemalloc
import weakref
from functools import partial

import pytest

import structgen
from structgen import TruncationWarning, ValidationError
from structgen.generation.decode.confidence import fields
from structgen.generation.decode.outline import Outline
from structgen.generation.decode.repetition import looping_value
from structgen.generation.loading import intercept, resolve_model
from structgen.generation.prompt.schema_text import describe
from tests.generation.scripted import Scripted, logits_towards, saying


def test_a_loop_is_ended_beside_a_source_with_a_lone_surrogate(llama_model):
    with pytest.warns(TruncationWarning):
        result = structgen.complete(str, "a\ud800\0b", model=saying(llama_model, json.dumps("again " * 40)))
    assert result.truncated == ("",)
    assert 4 <= result.value.count("again") < 12


def test_an_answer_too_deep_to_check_is_a_validation_error(llama_model, request):
    request.addfinalizer(partial(sys.setrecursionlimit, sys.getrecursionlimit()))
    sys.setrecursionlimit(250)
    model = saying(llama_model, "[" * 260 + "]" * 260)
    with pytest.raises(ValidationError, match="too deeply"):
        structgen.generate(True, "x", model=model, max_retries=1, calibrate=False)


def test_a_loop_of_deep_items_is_seen():
    text = b"[" + b",".join([b"[" * 1100 + b"1, 2, 3" + b"]" * 1100] * 4)
    assert looping_value(text, Outline(text), "", len(text) - 1).pointer == ""


def test_an_option_that_the_vocabulary_cannot_spell_is_passed_over(llama_model):
    unspellable = "\U00040000"
    assert llama_model.vocabulary.spell(unspellable.encode()) is None
    model = Scripted(llama_model, lambda text, _: logits_towards(llama_model, text, [('"no"', 1e-13)]))
    assert (
        structgen.generate({"enum": [f"{unspellable} x", "no", "yes"]}, f"{unspellable} x", model=model)
        == "no"
    )


def test_the_rivals_of_a_long_string_do_not_each_hold_the_answer(llama_model, monkeypatch):
    peaks = []

    def traced(*arguments, **options):
        tracemalloc.start()
        try:
            return fields(*arguments, **options)
        finally:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    monkeypatch.setattr("structgen.generation.outputs.values.fields", traced)
    model = saying(llama_model, json.dumps("understanding " * 300))
    result = structgen.complete(str, "x", model=model, end_loops=False)
    copies = 15 * result.usage.completion_tokens * len(result.text) // 2
    assert peaks[0] < copies / 5


@pytest.mark.parametrize("reference", ["#name", "urn:name", "urn:other#/$defs/age"])
def test_a_reference_that_is_no_local_pointer_is_described_as_what_it_leads_to(reference):
    text = {"type": "string"}
    schema = {
        "type": "object",
        "properties": {"name": {"$ref": reference}, "age": {"$ref": "#/$defs/age"}},
        "$defs": {"age": {"type": "integer"}, "name": {"$anchor": "name", **text}},
    }
    grammar = structgen.compile(schema, registry={"urn:name": text, "urn:other": {"$defs": {"age": text}}})
    assert describe(grammar.fields).splitlines()[1:] == ["- name (string)", "- age (integer)"]


def test_a_huge_bound_is_left_out_of_the_description():
    schema = {"type": "integer", "minimum": 0, "maximum": 10**5000}
    assert (
        describe(structgen.compile(schema).fields) == "Answer with one integer, at least 0 and nothing else."
    )


def test_a_named_model_is_freed_when_two_others_have_been_named(llama_model):
    def loader(name, parameters):
        model = saying(llama_model, "1")
        model.part = model.start  # As a local model's scheduler refers back to it.
        return model

    with intercept(loader):
        first = weakref.ref(resolve_model("first"))
        resolve_model("second")
        assert first() is not None
        resolve_model("third")
        assert first() is None
