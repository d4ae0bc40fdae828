"""What the server refuses, and what one client cannot do to the others."""

import base64
import io
import json
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import PIL.Image
import pytest

from structgen.generation.backends.base import Backend, ThreadAttempt
from structgen.generation.driver.model import DrivenModel
from structgen.generation.result import Reply
from structgen.serve import ServerLimits
from tests.serve.conftest import KEY, serving

LIMITS = ServerLimits(body_bytes=100_000, schema_bytes=50_000, compile_seconds=3, queue=2)
TOOL = {"type": "function", "function": {"name": "now"}}


class Echo(Backend):
    """Answers with the user's text. It makes no call, and "wait" lasts until the attempt is cancelled."""

    name, n_ctx = "echo", 1000

    def __init__(self):
        self.begun, self.cancelled = threading.Semaphore(0), threading.Semaphore(0)

    def attempt(self, plan):
        request = plan.request

        def work(attempt):
            text = request.messages[-1].content
            if text == "wait":
                attempt.received = "."
                self.begun.release()
                attempt.cancelled.wait(60)
                self.cancelled.release()
            if hasattr(request.target, "tools"):
                return Reply("[]")
            return Reply(text + "".join(f" {image.width}x{image.height}" for image in request.images))

        return ThreadAttempt(work)


@pytest.fixture(scope="module")
def echo():
    return Echo()


@pytest.fixture(scope="module")
def http(echo):
    with (
        serving(DrivenModel(echo), api_key=KEY, limits=LIMITS) as url,
        httpx.Client(base_url=url[:-3], headers={"Authorization": f"Bearer {KEY}"}, timeout=60) as client,
    ):
        yield client


def chat(content="Hello", **members):
    return {"messages": [{"role": "user", "content": content}], **members}


def with_schema(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}}


def image(url):
    return [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {"url": url}}]


def data_url(size, form="PNG"):
    PIL.Image.new("1", size).save(file := io.BytesIO(), form)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def post(http, body, **keywords):
    return http.post("/v1/chat/completions", json=body, **keywords)


def content(response):
    return response.json()["choices"][0]["message"]["content"]


def refusal(response):
    error = response.json()["error"]
    assert set(error) == {"message", "type", "param", "code"}
    return f"{response.status_code} {error['code']}: {error['message']}"


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({}, "400 invalid_value: messages: Field required"),
        ([], "400 invalid_value"),
        (chat(n=0), "400 invalid_value: n: "),
        (chat(logprobs=True), "400 unsupported_parameter: `logprobs` .* gives none"),
        (chat(top_logprobs=2), "400 .*needs `logprobs`"),
        (chat(modalities=["text", "audio"]), "400 unsupported_parameter: `modalities`"),
        (chat(web_search_options={}), "400 unsupported_parameter"),
        (chat(structured_outputs={"structural_tag": "x"}), "400 unsupported_parameter"),
        (chat(guided_choice=[]), "400 .*a list of texts"),
        (chat(regex="a", ebnf="root ::= [a]"), "400 .*not both"),
        (chat(tools=[{"type": "custom", "custom": {"name": "x"}}]), "400 unsupported_value: .*`function`"),
        (
            chat(tools=[TOOL], tool_choice={"type": "function", "function": {"name": "x"}}),
            "400 .*not in `tools`",
        ),
        (chat(examples=[["x" * 40_000, "y"]]), "400 context_length_exceeded"),
        (chat(seed=2**70), "400 .*seed"),
        ({"messages": [{"role": "robot"}]}, "400 .*message 0 has the role"),
        (chat(tool_choice="required"), "400 .*no `tools`"),
        (chat(tools=[TOOL], tool_choice=TOOL, examples=[["Now?", {}]]), "400 .*a list of one call"),
        (chat(tools=[TOOL, TOOL]), "400 .*two tools are called"),
        (chat(stop="}", response_format={"type": "json_object"}), "400 .*`stop`"),
        (chat(grammar="root ::= other"), "400 .*other"),
        (chat(**with_schema({"type": "text"})), "400 invalid_value: at /type"),
        (chat(**with_schema({"description": "x" * 50_000})), "400 schema_too_large"),
        (chat(**with_schema({"type": "integer"})), "400 no_valid_answer"),
        (
            chat("x" * 40_000, stream=True),
            "400 context_length_exceeded: .*context length is 1000",
        ),
        (chat(image("data:image/png;base64,AAAA")), "400 .*image that cannot be read"),
        (chat("x" * 100_000), "413 request_too_large"),
    ],
)
def test_a_bad_request_gets_an_error_in_openais_form(http, body, complaint):
    assert re.match(complaint, refusal(post(http, body)))


def test_a_body_is_checked_as_it_arrives(http):
    def sent(body, kind="application/json"):
        return refusal(http.post("/v1/chat/completions", content=body, headers={"Content-Type": kind}))

    assert sent(iter([b" " * 60_000] * 2)).startswith("413")
    assert "not JSON at character 1" in sent(b"{,")
    assert sent(b"[" * 50_000).startswith("400")
    assert "Content-Type" in sent(json.dumps(chat()), "text/plain")
    assert refusal(http.get("/v1/embeddings")).startswith("404")


def test_the_key_guards_all_but_the_health_check_and_the_manual(http):
    for given in ("", f"Bearer {KEY}x", f"Basic {KEY}", "Bearer é".encode()):
        headers = {"Authorization": given}
        assert refusal(post(http, chat(), headers=headers)).startswith("401 invalid_api_key")
    statuses = {
        path: http.get(path, headers={"Authorization": ""}).status_code
        for path in ("/health", "/docs", "/openapi.json", "/metrics", "/v1/models")
    }
    assert list(statuses.values()) == [200, 200, 200, 401, 401]
    assert "grammar" in http.get("/openapi.json").json()["components"]["schemas"]["ChatRequest"]["properties"]


def test_no_path_or_address_in_a_request_is_opened(http, tmp_path):
    (schema := tmp_path / "schema.json").write_text('{"const": 1}')
    PIL.Image.new("1", (1, 1)).save(picture := tmp_path / "picture.png")
    for address in (str(schema), schema.as_uri(), f"{http.base_url}/openapi.json"):
        assert refusal(post(http, chat("1", **with_schema({"$ref": address})))).startswith(
            "400 invalid_value"
        )
    for address in (str(picture), picture.as_uri(), f"{http.base_url}/health"):
        assert "never fetched" in refusal(post(http, chat(image(address))))
    assert post(http, chat(model=str(schema))).json()["model"] == "echo"


def test_an_inline_image_reaches_the_model_unless_it_is_huge_or_exotic(http):
    assert content(post(http, chat(image(data_url((3, 2)))))) == "See 3x2"
    assert "scale them down" in refusal(post(http, chat(image(data_url((8000, 8000))))))
    assert "cannot be read" in refusal(post(http, chat(image(data_url((3, 2), "TIFF")))))


def test_where_no_tool_fits_the_answer_is_the_content(http):
    [choice] = post(http, chat("Hello", tools=[TOOL])).json()["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == ("Hello", "stop")


def test_a_full_queue_refuses_and_hanging_up_makes_room(http, echo, caplog):
    with (
        http.stream("POST", "/v1/chat/completions", json=chat("wait", stream=True)),
        ThreadPoolExecutor() as pool,
    ):
        impatient = pool.submit(post, http, chat("wait"), timeout=2)
        assert all(echo.begun.acquire(timeout=30) for _ in range(2))
        refused = post(http, chat())
        assert (refusal(refused)[:14], refused.headers["Retry-After"]) == ("429 queue_full", "1")
        assert isinstance(impatient.exception(), httpx.ReadTimeout)
    assert all(echo.cancelled.acquire(timeout=30) for _ in range(2))
    assert content(post(http, chat())) == "Hello"
    metrics = http.get("/metrics").text
    assert 'structgen_requests_total{status="429"} 1.0' in metrics
    assert 'structgen_requests_total{status="499"} 1.0' in metrics
    assert "a request failed" not in caplog.text


def test_a_costly_schema_is_given_up_while_others_are_answered(http):
    patterns = {f"p{n}": {"type": "string", "pattern": f"^[ab]*a[ab]{{12}}c{{{n}}}$"} for n in range(700)}
    with ThreadPoolExecutor() as pool:
        costly = pool.submit(post, http, chat(**with_schema({"type": "object", "properties": patterns})))
        answered = 0
        while not costly.done():
            answered += content(post(http, chat())) == "Hello"
            time.sleep(0.1)
    assert refusal(costly.result()).startswith("400 schema_too_complex")
    assert answered > 5


def test_sigterm_lets_a_running_request_finish(model_path):
    command = [
        sys.executable,
        "-m",
        "structgen",
        "serve",
        "--model",
        model_path,
        "--port",
        "0",
        "--n-ctx",
        "512",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            body = chat(grammar="root ::= [0-9]{20}", stream=True)
            with httpx.stream("POST", f"{url}/chat/completions", json=body, timeout=60) as response:
                process.send_signal(signal.SIGTERM)
                *events, last = (line[6:] for line in response.iter_lines() if line)
            deltas = [json.loads(event)["choices"][0]["delta"] for event in events]
            assert (len("".join(delta.get("content", "") for delta in deltas)), last) == (20, "[DONE]")
            assert process.wait(60) == 0
        finally:
            process.kill()
