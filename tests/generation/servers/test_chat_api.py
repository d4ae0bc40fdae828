"""`load(url#name)` against a real Ollama, a router of llama-servers, and mocks of the others."""

import json
import math
import os
import subprocess
from datetime import date

import PIL.Image
import pytest
from pydantic import BaseModel, Field

import structgen
from structgen import (
    BudgetError,
    Grammar,
    Grounded,
    OptionError,
    Tools,
    TruncationError,
    Verbatim,
    complete,
    generate,
)
from structgen.errors import ImageError, ServerError
from structgen.generation.backends.remote import connection
from structgen.pipeline import extract
from structgen.sampling import Mirostat, RepetitionPenalty, Sampler, Softmax, Temperature, TopP
from tests.generation.servers.mock_server import MockServer, status
from tests.generation.servers.programs import free_port, llama_server, running
from tests.generation.test_tools import ALL

NUMBER = {"type": "integer"}
EXAMPLES = [("Bo is 7.", {"name": "Bo", "age": 7}), ("Ida is 52.", {"name": "Ida", "age": 52})]


class Person(BaseModel):
    name: Verbatim
    age: int = Field(ge=0, le=120)


@pytest.fixture(scope="module")
def ollama(model_path, tmp_path_factory):
    home, port = tmp_path_factory.mktemp("ollama"), free_port()
    settings = {"HOME": str(home), "OLLAMA_MODELS": str(home / "models"), "OLLAMA_HOST": f"127.0.0.1:{port}"}
    settings |= {"OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "512"}
    (home / "Modelfile").write_text(f"FROM {model_path}\nPARAMETER num_thread 1\n")
    with running("ollama", ["serve"], port, home / "log", **settings) as url:
        subprocess.run(
            ["ollama", "create", "smol"], cwd=home, env=os.environ | settings, check=True, capture_output=True
        )
        yield f"{url}/v1#smol"


def test_ollama_generates_and_extracts(ollama, tmp_path):
    result = complete(Person, "Ada is 36.", model=ollama, examples=EXAMPLES, max_tokens=60)
    assert (result.value, result.fields["/name"].span) == (Person(name="Ada", age=36), (0, 3))
    assert 0 < result.fields["/age"].confidence <= 1
    (source := tmp_path / "in.jsonl").write_text('{"input": "Tom is 41."}\n')
    extract(Person, source, output := tmp_path / "out.jsonl", model=ollama, examples=EXAMPLES)
    assert json.loads(output.read_text())["value"] == {"name": "Tom", "age": 41}


def test_ollama_calls_a_tool_whose_schema_has_references(ollama):
    tools = Tools(ALL[2:], required=True, parallel=False)
    [call] = generate(tools, "Where is parcel K7?", model=ollama, calibrate=False, max_tokens=80)
    assert (call.name, len(call.arguments["parcel"])) == ("track", 2)


def test_what_ollama_cannot_do_is_an_error(ollama):
    with structgen.load(ollama.partition("#")[0]) as model:
        assert (model.name, model.n_ctx) == (ollama.replace("/v1", "") + ":latest", 512)
        with pytest.raises(BudgetError, match="context length"):
            generate(NUMBER, "word " * 600, model=model)
        with pytest.raises(OptionError, match="takes no GBNF"):
            generate(Grammar.from_regex("a"), "Hi", model=model)
        with pytest.raises(ImageError):
            generate(NUMBER, "Hi", model=model, images=[PIL.Image.new("RGB", (2, 2))])


def test_a_router_of_llama_servers_is_sent_gbnf(model_path, tmp_path):
    (folder := tmp_path / "models").mkdir()
    for name in ("one", "two"):
        (folder / f"{name}.gguf").symlink_to(model_path)
    empty = dict.fromkeys(("LLAMA_CACHE", "HF_HOME", "HF_HUB_CACHE"), str(tmp_path / "cache"))
    with llama_server(tmp_path, "--models-dir", folder, "--ctx-size", 512, **empty) as url:
        with pytest.raises(OptionError, match=r"several models.*one, two"):
            structgen.load(url)
        with structgen.load(f"{url}/v1#two") as model:
            result = complete(Grammar.from_regex("Rome|Paris"), "The capital of France?", model=model)
    assert result.value == "Paris"
    assert 0 < result.fields[""].confidence <= 1


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(connection, "_FIRST_PAUSE", 0.001)
    with MockServer() as started:
        yield started


def chunks(*texts, finish="stop", logprobs=None, **delta):
    events = []
    for text, logprob in zip(texts, logprobs or [None] * len(texts), strict=True):
        tokens = logprobs and {"content": [{"token": text, "logprob": logprob, "bytes": None}]}
        events.append({"choices": [{"delta": {"content": text, **delta}, "logprobs": tokens}], "error": None})
    events.append({"choices": [{"delta": {}, "finish_reason": finish}]})
    events.append({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": len(texts)}})
    return [*(f"data: {json.dumps(event)}\n\n".encode() for event in events), b"data: [DONE]\n\n"]


def ask(server, *replies, target=NUMBER, prompt="How many?", card=None, **options):
    server.properties += [(200, {"data": [{"id": "m", **(card or {})}, {"id": "other"}]}, {}), status(404)]
    server.replies += replies
    with structgen.load(f"{server.url}/v1#m") as model:
        return complete(target, prompt, model=model, **options)


@pytest.mark.parametrize(
    ("owner", "path"), [("vllm", ["structured_outputs", "grammar"]), ("sglang", ["ebnf"])]
)
def test_gbnf_goes_where_the_server_takes_it(server, owner, path):
    assert ask(server, chunks("4"), card={"owned_by": owner}, top_k=5, temperature=0.5).value == 4
    [sent] = server.bodies
    assert (sent["model"], sent["top_k"], "response_format" in sent) == ("m", 5, False)
    for key in path:
        sent = sent[key]
    assert sent == structgen.compile(NUMBER, whitespace="spaced").gbnf


def test_another_server_gets_the_schema_and_its_logprobs_become_confidences(server):
    texts, logprobs = (
        ['{"name": ', '"', "A", 'da"', ', "age":', " 3", "6", "}"],
        [-9, -9, -1, -1, -9, -0.5, -0.25, -9],
    )
    result = ask(server, chunks(*texts, logprobs=logprobs), target=Person, prompt="Ada is 36.")
    assert [math.log(field.confidence) for field in result.fields.values()] == pytest.approx([-2, -0.75])
    assert (result.usage.prompt_tokens, result.usage.completion_tokens) == (9, 8)
    assert server.bodies[0]["response_format"]["json_schema"]["schema"]["required"] == ["name", "age"]
    assert server.paths[-1] == "/v1/chat/completions"


def test_a_server_that_refuses_logprobs_is_asked_without(server):
    result = ask(server, status(400, "logprobs is not supported"), chunks("4"))
    assert (result.value, result.fields[""].confidence) == (4, None)
    assert ["logprobs" in body for body in server.bodies] == [True, False]


def test_what_is_not_json_or_not_in_the_source_is_asked_for_again(server):
    class Visit(BaseModel):
        city: Verbatim
        day: Grounded[date]

    answers = ["Sure!", '{"city": "Olso", "day": "2031-03-05"}', '{"city": "Oslo", "day": "2031-03-04"}']
    result = ask(server, *map(chunks, answers), target=Visit, prompt="Oslo on 4 March 2031")
    assert (result.usage.retries, result.fields["/day"].span) == (2, (8, 20))
    assert all(text in server.bodies[2]["messages"][-1]["content"] for text in ("'Olso'", "2031-03-05"))


def test_a_conversation_goes_in_a_form_that_any_template_keeps(server):
    call = {"id": "a", "function": {"name": "count", "arguments": "{}"}}
    prompt = [
        {"role": "user", "content": "How many?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "Four."},
        {"role": "system", "content": "Be exact."},
    ]
    ask(server, chunks("4"), prompt=prompt, images=[PIL.Image.new("RGB", (2, 2))])
    system, asked, called, answered = server.bodies[0]["messages"]
    assert [part["type"] for part in asked["content"]] == ["image_url", "text"]
    assert (system["role"], called["content"]) == ("system", '[{"name": "count", "arguments": {}}]')
    assert answered == {"role": "user", "content": "Result of count:\nFour.\n\nBe exact."}


def test_a_long_source_is_split_by_the_context_that_the_server_names(server):
    target = {"type": "array", "items": {"type": "string"}}
    ask(
        server,
        *[chunks("[]")] * 20,
        target=target,
        prompt="hay " * 900,
        card={"max_model_len": 512},
        split=True,
    )
    assert 2 < len(server.bodies) < 20


@pytest.mark.parametrize(
    ("reply", "error", "complaint"),
    [
        (chunks("12", finish="length"), TruncationError, "max_tokens"),
        (chunks("", refusal="No."), ServerError, r"refused to answer \(No.\)"),
        (status(400, "This model's maximum context length is 9 tokens."), BudgetError, "split=True"),
    ],
)
def test_an_answer_that_did_not_end_is_no_value(server, reply, error, complaint):
    with pytest.raises(error, match=complaint):
        ask(server, reply)


def test_a_stream_that_breaks_off_is_tried_again(server):
    assert ask(server, chunks("1")[:1], chunks("2")).value == 2


@pytest.mark.parametrize(
    "options",
    [
        {"think": 9},
        {"top_k": 5},
        {"sampler": Sampler([], Mirostat())},
        {"sampler": Sampler([RepetitionPenalty(1.1)], Softmax())},
        {"sampler": Sampler([Temperature(2), TopP(0.5)], Softmax())},
        {"target": Grammar.from_regex("a")},
    ],
)
def test_what_a_server_cannot_honour_is_refused(server, options):
    with pytest.raises(OptionError, match="cannot honour"):
        ask(server, **options)
    assert not server.bodies


def test_a_wrong_name_lists_the_right_ones(server):
    server.properties.append((200, {"data": [{"id": "a"}, {"id": "b"}]}, {}))
    with pytest.raises(OptionError, match=r"no model 'c'.*one of: a, b"):
        structgen.load(f"{server.url}#c")
