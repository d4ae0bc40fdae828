"""Guessing the next values saves decode calls, and changes no result."""

import pytest

import structgen
from tests.generation.choosing.test_rows import RIGHT, TEXT, Order, answer
from tests.generation.scripted import saying


def run(model, monkeypatch, *, share):
    """The result and its decode calls. An answer with no share of a call's cost drafts nothing."""
    calls, submit, step = [], model.backend.submit, model.backend.step

    def submit_with_share(steps, meter, prefix_length):
        meter.share = share
        return submit(steps, meter, prefix_length)

    with monkeypatch.context() as patch:
        patch.setattr(model.backend, "submit", submit_with_share)
        patch.setattr(model.backend, "step", lambda task: calls.append(step(task)))
        return structgen.complete(Order, TEXT, model=model, max_tokens=160), len(calls)


def test_rows_that_the_features_foresee_take_few_calls(llama_model, monkeypatch):
    model = saying(llama_model, answer(RIGHT))
    (result, calls), (_, undrafted) = (run(model, monkeypatch, share=share) for share in (1, 0))
    assert result.text == answer(RIGHT)
    assert calls < undrafted / 2


def test_a_wrong_forecast_changes_no_value_and_no_confidence(llama_model, monkeypatch):
    unforeseen = [("Rice", 90, 3), ("Tea", None, 55), ("Cake", 70, 2)]
    model = saying(llama_model, (answer(unforeseen, 40), 0.9), (answer(RIGHT[:1]), 0.1))
    (drafted, _), (undrafted, _) = (run(model, monkeypatch, share=share) for share in (1, 0))
    assert drafted.text != answer(RIGHT)
    assert (drafted.text, drafted.fields) == (undrafted.text, undrafted.fields)


def test_no_draft_goes_past_the_context(llama_model):
    model = saying(llama_model, answer(RIGHT))
    size = structgen.complete(Order, TEXT, model=model).usage.prompt_tokens + 40
    model = saying(llama_model, answer(RIGHT), n_ctx=size)
    with pytest.warns(structgen.errors.TruncationWarning):
        structgen.complete(Order, TEXT, model=model, split=False)
    assert size - 8 < max(len(need.items) for need in model.needs) <= size
