from typing import Annotated

import pytest
from fastapi.testclient import TestClient
from pydantic import Field

import structgen
from structgen.serve import create_app
from structgen.testing import FakeModel
from tests.generation.scripted import saying

pytestmark = pytest.mark.filterwarnings("ignore::structgen.errors.TruncationWarning")


def at_most(length):
    return Annotated[str, Field(max_length=length)]


@pytest.mark.parametrize(("length", "truncated"), [(8, ("",)), (10, ("",)), (13, ()), (40, ())])
def test_a_text_is_listed_if_the_model_would_have_gone_on(llama_model, length, truncated):
    model = saying(llama_model, '"one fine days"')
    assert structgen.complete(at_most(length), "x", model=model).truncated == truncated


def test_a_real_model_is_cut_off_in_its_story_and_a_client_is_told_so(model):
    schema = {
        "type": "object",
        "properties": {"story": {"type": "string", "maxLength": 12}},
        "required": ["story"],
    }
    body = {
        "messages": [{"role": "user", "content": "Tell a long story about a dragon."}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "tale", "schema": schema}},
    }
    with TestClient(create_app(model), base_url="http://127.0.0.1") as client:
        reply = client.post("/v1/chat/completions", json=body).json()
    assert (reply["structgen"]["truncated"], reply["choices"][0]["finish_reason"]) == (["/story"], "length")


@pytest.mark.parametrize(
    ("text", "is_cut"), [("Alexa", True), ("He wa", True), ("Dumas", False), ("FR-75", False)]
)
def test_the_text_of_a_server_is_judged_by_its_look(text, is_cut):
    model = FakeModel([text])
    model.backend.is_remote = True
    assert bool(structgen.complete(at_most(5), "Alexandre Dumas, Paris", model=model).truncated) == is_cut
