"""Time-outs, retries, errors and the settings that are sent, against a mock server."""

import asyncio
import math
import threading
from contextlib import closing

import PIL.Image
import pytest

import structgen
from structgen import Grammar, OptionError, TruncationError, complete, generate
from structgen.errors import ClosedError, ImageError, ServerError
from structgen.generation.backends.remote import connection
from structgen.sampling import (
    DynamicTemperature,
    LogitBias,
    Mirostat,
    MirostatV2,
    RepetitionPenalty,
    Sampler,
    Softmax,
    TailFree,
    Temperature,
    TopK,
    Typical,
)
from tests.generation.servers.mock_server import PROPERTIES, MockServer, event, pieces, status

NUMBER = {"type": "integer"}
NUMBERS = {"type": "array", "items": NUMBER}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(connection, "_FIRST_PAUSE", 0.001)
    monkeypatch.delenv("STRUCTGEN_API_KEY", raising=False)
    with MockServer() as running:
        yield running


def ask(server, *replies, target=NUMBER, load=None, **options):
    server.replies += replies
    with structgen.load(server.url, **load or {}) as model:
        return complete(target, "How many?", model=model, **options)


def test_the_grammar_is_sent_and_the_usage_read(server):
    last = {"tokens_evaluated": 20, "tokens_predicted": 3, "timings": {"cache_n": 15}}
    result = ask(server, pieces("4", "2", **last), max_tokens=7)
    assert result.value == 42
    assert (result.usage.prompt_tokens, result.usage.cached_tokens, result.usage.completion_tokens) == (
        20,
        15,
        3,
    )
    (body,) = server.bodies
    assert (body["grammar"], body["n_predict"]) == (structgen.compile(NUMBER, whitespace="spaced").gbnf, 7)


def test_chunks_may_end_anywhere_and_lines_end_only_at_a_newline(server):
    stream = b": ping\r\n\r\n" + b"".join(pieces('"é\u2028', '\x85"')).replace(b"\n", b"\r\n")
    chunks = [bytes([byte]) for byte in stream]
    assert ask(server, chunks, target={"type": "string"}).value == "é\u2028\x85"


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"stop_type": "limit"}, "max_tokens=1024"),
        ({"stop_type": "word"}, "cut off"),
        ({"truncated": True}, "--ctx-size"),
    ],
)
def test_a_cut_off_reply_is_no_value_even_where_it_would_be_valid(server, last, message):
    with pytest.raises(TruncationError, match=message) as caught:
        ask(server, pieces("12", **last))
    assert caught.value.text == "12"


def test_a_whole_value_needs_no_room_for_the_end_token(server):
    assert ask(server, pieces("[1]", stop_type="limit"), target=NUMBERS).value == [1]


def test_reports_of_progress_are_not_counted_as_tokens(server):
    progress = [event(prompt_progress={"processed": count}) for count in range(50)]
    assert ask(server, progress + pieces("1"), max_tokens=2).value == 1
    assert server.bodies[0]["return_progress"]


def test_a_server_that_never_stops_is_left(server):
    with pytest.raises(TruncationError):
        ask(server, iter(lambda: event("1"), None), max_tokens=20)
    assert server.hung_up.wait(20)


@pytest.mark.parametrize("reply", [pieces("[", "Sure"), pieces("[1"), [event(5)]])
def test_a_server_that_ignores_the_grammar_is_found_out(server, reply):
    with pytest.raises(ServerError, match="which the grammar forbids"):
        ask(server, reply, target=NUMBERS)


def test_an_invalid_value_is_asked_for_again_with_the_error(server):
    unique = NUMBERS | {"uniqueItems": True}
    result = ask(server, pieces("[1, 1]"), pieces("[1]"), target=unique)
    assert (result.value, result.usage.retries) == ([1], 1)
    assert "[1, 1]" in server.bodies[1]["prompt"]
    with pytest.raises(structgen.ValidationError):
        ask(server, pieces("[1, 1]"), target=unique, max_retries=0)


def test_busy_servers_and_broken_streams_are_tried_again(server):
    proxy_page = 502, [b"<html>"], {}
    assert ask(server, status(429, Retry_After="0"), proxy_page, [event("1")], pieces("2")).value == 2


def test_an_overflow_is_an_error_only_for_a_request_that_ran_alone(server):
    overflow = status(500, "Context size has been exceeded.")
    assert ask(server, overflow, pieces("1")).value == 1
    with pytest.raises(ServerError, match="larger --ctx-size"):
        ask(server, overflow, overflow)


def test_retries_are_bounded_and_pauses_grow_or_follow_the_server(server):
    pauses = []

    class Clock(threading.Event):
        def wait(self, timeout):
            pauses.append(timeout)

    server.replies += [status(503), status(503), status(429, Retry_After="7"), status(429, Retry_After="999")]
    server.replies += [status(503, "full")]
    with closing(connection.Connection(server.url, None, 20, retries=4)) as link:  # noqa: SIM117
        with pytest.raises(ServerError, match=r"503 \(full\).*tried 5 times"):
            link.persist(lambda: link.ask("/completion", {}), Clock())
    assert pauses == [0.001, 0.002, 7, 30]


def test_loading_waits_for_a_server_that_is_starting(server):
    server.properties += [status(503, "Loading model")] * 5
    assert ask(server, pieces("1"), load={"retries": 0}).value == 1
    server.properties += [status(503, "Loading model")] * 10_000
    with pytest.raises(ServerError, match="Loading model"):
        structgen.load(server.url, timeout=0.5)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (status(400, "bad grammar"), r"400 \(bad grammar\)"),
        (status(401), "STRUCTGEN_SERVER_KEYS"),
        (status(404), "a recent llama-server"),
        (status(307, Location="/elsewhere"), "redirects"),
        ([event("1"), b'data: {"error": {"message": "out of memory"}}\n\n'], "out of memory"),
        ([b'error: {"message": "out of memory"}\n\n'], "out of memory"),
        ([b"data: [1\n\n"], "not a JSON object"),
    ],
)
def test_other_failures_are_not_tried_again(server, reply, message):
    with pytest.raises(ServerError, match=message):
        ask(server, reply, pieces("1"))
    assert len(server.bodies) == 1


@pytest.mark.parametrize("pings", [False, True])
def test_silence_times_out(server, pings):
    def stall():
        yield event("1")
        while not server.ended.wait(0.02):
            yield b":\n\n" * pings

    with pytest.raises(ServerError, match="sent nothing for 1 s"):
        ask(server, stall(), load={"timeout": 1})


def test_a_server_that_has_gone(server):
    with structgen.load(server.url, retries=1) as model:
        server.shutdown()
        server.socket.shutdown(2)  # The port stays ours, but takes no connection.
        with pytest.raises(ServerError, match=r"is running there \(tried 2 times\)"):
            generate(NUMBER, "x", model=model)


@pytest.mark.parametrize("answer", [(200, {"role": "router"}, {}), (200, [b"<html>"], {}), status(404)])
def test_something_else_on_the_port(server, answer):
    server.properties.append(answer)
    with pytest.raises(ServerError, match="check that it is a recent llama-server"):
        structgen.load(server.url)


def test_keys_and_addresses(server, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_API_KEY", "from-environment")
    structgen.load(server.url + "/v1/").close()
    structgen.load(server.url + "/llm", api_key="given").close()
    assert server.keys == ["Bearer from-environment", "Bearer given"]
    assert server.paths == ["/props", "/llm/props"]
    with structgen.load(server.url.replace("//", "//me:secret@")) as model:
        assert model.name == server.url


@pytest.mark.parametrize(
    ("suffix", "parameters", "message"),
    [
        ("", {"n_ctx": 512}, "'n_ctx' is not a parameter of a server"),
        ("", {"timeout": 0}, "timeout must be"),
        ("", {"concurrency": 0}, "concurrency must be"),
        ("", {"api_key": "a\nb"}, "no line break"),
        ("x", {}, "must look like"),
        ("?key=1", {}, "no query"),
    ],
)
def test_wrong_parameters(server, suffix, parameters, message):
    with pytest.raises(OptionError, match=message):
        structgen.load(server.url + suffix, **parameters)
    assert not server.paths


@pytest.mark.parametrize("concurrency", [None, 3])
def test_requests_run_together_up_to_the_limit_and_keep_their_order(server, concurrency):
    width = concurrency or PROPERTIES["total_slots"]
    together, running, counts = threading.Barrier(width, timeout=20), set(), []

    def echo(body):
        running.add(number := body["prompt"].split()[-1])
        counts.append(len(running))
        together.wait()
        running.remove(number)
        return pieces(number)

    async def gather(model):
        return await asyncio.gather(*(structgen.agenerate(NUMBER, str(n), model=model) for n in range(6)))

    server.replies += [echo] * 12
    with structgen.load(server.url, concurrency=concurrency) as model:
        results = structgen.generate_many(NUMBER, map(str, range(6)), model=model)
        assert [result.value for result in results] == asyncio.run(gather(model)) == list(range(6))
    assert max(counts) == width


def test_a_stream_grows_and_closing_it_hangs_up(server):
    def endless():
        yield event("[")
        while not server.ended.wait(0.01):
            yield event("1, ")

    server.replies.append(endless())
    with structgen.load(server.url) as model:
        with structgen.stream(NUMBERS, "x", model=model, max_tokens=10**6) as snapshots:
            assert len(next(snapshots)) < len(next(snapshots))
        assert server.hung_up.wait(20)
    with pytest.raises(ClosedError):
        generate(NUMBER, "x", model=model)


def test_a_long_source_is_split_to_fit_the_servers_context(server):
    server.replies += [lambda body: pieces('["needle"]' if "needle" in body["prompt"] else "[]")] * 50
    source = "hay " * 900 + "needle" + " hay" * 300
    target = {"type": "array", "items": {"type": "string", "x-verbatim": True}}
    with structgen.load(server.url) as model:
        result = complete(target, source, model=model, split=True)
    assert (result.value, result.fields["/0"].span) == (["needle"], (3600, 3606))
    assert max(len(body["prompt"].split()) for body in server.bodies) < 512


@pytest.mark.parametrize(
    ("sampler", "settings"),
    [
        (Sampler(), {"samplers": ["temperature"], "temperature": 0, "mirostat": 0, "seed": 2**32 - 2}),
        (Sampler([], Softmax()), {"samplers": ["temperature"], "temperature": 1, "dynatemp_range": 0}),
        (
            Sampler.standard(),
            {"samplers": ["penalties", "top_k", "top_p", "min_p", "temperature"], "repeat_penalty": 1.1},
        ),
        (
            Sampler([LogitBias({1: -math.inf, 2: 0.5}), RepetitionPenalty(2, last_n=-1), Temperature(3)]),
            {"logit_bias": [[1, False], [2, 0.5]], "repeat_last_n": 512, "temperature": 0},
        ),
        (
            Sampler([DynamicTemperature(0.5, 1.5, 2), Typical(0.9), TopK(2)], Softmax(), min_keep=3),
            {
                "samplers": ["temperature", "typ_p", "top_k"],
                "dynatemp_range": 0.5,
                "typical_p": 0.9,
                "top_k": 3,
            },
        ),
        (
            Sampler([Temperature(0.7)], MirostatV2(4, 0.2)),
            {"mirostat": 2, "mirostat_tau": 4, "temperature": 0.7},
        ),
    ],
)
def test_samplers_become_settings(server, sampler, settings):
    ask(server, pieces("1"), sampler=sampler, seed=-1)
    assert {name: server.bodies[0][name] for name in settings} == settings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"think": 10}, "think="),
        ({"sampler": Sampler([TailFree(0.9)], Softmax())}, "the stage TailFree"),
        ({"sampler": Sampler([max])}, "the stage max"),
        ({"sampler": Sampler([TopK(9), TopK(3)], Softmax())}, "a second top_k"),
        ({"sampler": Sampler([TopK(9), LogitBias({1: 1})])}, "a LogitBias that is not the first"),
        ({"sampler": Sampler([RepetitionPenalty(2, penalize_newline=False)])}, "penalize_newline"),
        ({"sampler": Sampler([TopK(9)], Mirostat())}, "Mirostat after"),
        ({"sampler": Sampler([], Mirostat(m=5))}, "Mirostat with an m"),
        ({"target": Grammar.from_gbnf("root ::= <[5]>")}, "a grammar that names tokens"),
    ],
)
def test_what_a_server_cannot_honour_is_refused(server, options, message):
    with pytest.raises(OptionError, match=f"cannot honour {message}"):
        ask(server, **options)
    assert not server.bodies


def test_images_go_only_to_a_server_that_sees(server):
    images = [PIL.Image.new("RGB", (2, 2))]
    with pytest.raises(ImageError, match="--mmproj"):
        ask(server, images=images)
    for marker in ("<before a restart>", "<m>"):
        server.properties.append(
            (200, PROPERTIES | {"modalities": {"vision": True}, "media_marker": marker}, {})
        )
    ask(server, pieces("1"), images=images)
    prompt = server.bodies[0]["prompt"]
    assert prompt["prompt_string"].endswith("<m>How many?")
    assert [data[:8] for data in prompt["multimodal_data"]] == ["iVBORw0K"]


def test_the_answer_starts_where_the_servers_template_starts_one(server):
    template = "{% for m in messages %}{{ '<final>' if m.role == 'assistant' }}{{ m.content }}{% endfor %}"
    server.properties.append((200, PROPERTIES | {"chat_template": template}, {}))
    assert ask(server, pieces("7")).value == 7
    assert server.bodies[0]["prompt"].endswith("How many?<final>")
