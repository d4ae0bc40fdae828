"""`load` of our own server."""

import pytest

import structgen
from structgen import Grammar, Tools, complete
from tests.generation.servers.test_chat_api import Person
from tests.generation.test_tools import forecast
from tests.serve.conftest import KEY


@pytest.mark.parametrize(
    ("target", "prompt"),
    [
        (Person, "Ada is 36."),
        (Tools([forecast], parallel=False), "What is the weather in Oslo?"),
        (Tools([forecast]), "Thank you, that is all."),
        (Grammar.from_regex("Rome|Paris"), "The capital of France?"),
    ],
)
def test_it_answers_as_the_model_does_here(url, model, target, prompt):
    with structgen.load(url, api_key=KEY) as served:
        assert (served.width, served.n_ctx) == (model.width, model.n_ctx)
        there, here = (complete(target, prompt, model=each, max_tokens=60) for each in (served, model))
    assert there.value == here.value
    for pointer, field in here.fields.items():
        assert there.fields[pointer].span == field.span
        assert there.fields[pointer].confidence == pytest.approx(field.confidence, abs=0.1)
