"""`structgen serve` under load.

    python benchmarks/serving.py throughput [--model MODEL] [--server PROGRAM] [--requests 16]
    python benchmarks/serving.py soak [--model MODEL] [--requests 500]

`throughput` has 8 clients ask each server for records and for plain text, from the same prompts, once their
shared part is cached. `soak` has 32 clients send requests to both routes, a tenth malformed or abandoned. It
checks each answer, and follows the server's memory. It exits with 1 if any answer is wrong.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import jsonschema
from grid import running_server

import structgen
from structgen import hub
from structgen.generation.prompt.schema_text import describe

DATA = Path(__file__).parent / "data"
RENTALS = [json.loads(line) for line in (DATA / "rentals.jsonl").read_text("utf-8").splitlines()]
SCHEMA = json.loads((DATA / "rentals.schema.json").read_text("utf-8"))
PATH, RESPONSES = "/v1/chat/completions", "/v1/responses"
Body = dict[str, Any]


@contextmanager
def structgen_server(model: Path) -> Iterator[httpx.Client]:
    command = [sys.executable, "-m", "structgen", "serve", "--model", str(model), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("serving")).split()[-1]
            with httpx.Client(base_url=url.removesuffix("/v1"), timeout=None, trust_env=False) as client:
                yield client
        finally:
            process.terminate()
            print(process.stderr.read(), end="", file=sys.stderr)


def chat(*turns: tuple[str, str], **members: Any) -> Body:
    return {
        "messages": [{"role": role, "content": text} for role, text in turns],
        "temperature": 0,
        **members,
    }


def as_format(schema: Body) -> Body:
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def record_request(text: str, *, is_ours: bool) -> Body:
    """llama-server does not show the model a schema, so it is sent what ours would show."""
    example, members = RENTALS[-1], {"response_format": as_format(SCHEMA), "max_tokens": 128}
    if is_ours:
        return chat(("user", text), examples=[(example["input"], example["expected"])], **members)
    shown = ("user", example["input"]), ("assistant", json.dumps(example["expected"]))
    return chat(("system", describe(structgen.compile(SCHEMA).fields)), *shown, ("user", text), **members)


def text_request(text: str, *, is_ours: bool) -> Body:
    return chat(("user", f"Write a long letter about this: {text}"), max_tokens=32)


def rates(client: httpx.Client, count: int, *, is_ours: bool) -> Iterator[tuple[float, float]]:
    """Requests and answer tokens a second, for records and then for text."""

    def tokens(body: Body) -> int:
        return int(client.post(PATH, json=body).raise_for_status().json()["usage"]["completion_tokens"])

    with ThreadPoolExecutor(8) as pool:
        for request in (record_request, text_request):
            list(pool.map(tokens, [request(f"Room {number}.", is_ours=is_ours) for number in range(8)]))
            bodies = [request(each["input"], is_ours=is_ours) for each in RENTALS[:count]]
            began = time.perf_counter()
            written = sum(pool.map(tokens, bodies))
            seconds = time.perf_counter() - began
            yield len(bodies) / seconds, written / seconds


def throughput(model: Path, program: str, count: int) -> None:
    with running_server(program, model) as client:
        theirs = list(rates(client, count, is_ours=False))
    with structgen_server(model) as client:
        ours = list(rates(client, count, is_ours=True))
    print("| Answer | llama-server, requests/s (tokens/s) | structgen | Ratio |\n|---|---|---|---|")
    for name, peer, own in zip(("A record", "32 tokens of text"), theirs, ours, strict=True):
        cells = [f"{requests:.2f} ({tokens:.0f})" for requests, tokens in (peer, own)]
        print(f"| {name} | {' | '.join(cells)} | {own[0] / peer[0]:.2f}× |")


def soak_request(client: httpx.Client, number: int) -> tuple[str, bool]:
    """Its kind, and whether it got what it should. A hundred schemas turn the cache of grammars over."""
    rent = {"type": "integer", "minimum": 0, "maximum": 9000 + number // 5}
    schema = {"type": "object", "properties": {"rent": rent}, "required": ["rent"]}
    body = chat(("user", f"Rent {number}."), max_tokens=12, response_format=as_format(schema))
    if number % 10 == 9:
        return misbehave(client, number // 10, body)
    if number // 10 % 2:
        kind, text = ask_for_response(client, number, schema)
    elif number % 10 == 8:
        tool = {"type": "function", "function": {"name": "pay", "parameters": schema}}
        body = chat(("user", f"Pay {number}."), max_tokens=32, tools=[tool], tool_choice="required")
        reply = client.post(PATH, json=body | {"parallel_tool_calls": False}).raise_for_status().json()
        kind, text = "tool", reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]
    elif number % 2:
        lines = client.post(PATH, json=body | {"stream": True}).raise_for_status().iter_lines()
        events = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
        kind, text = "stream", "".join(each["choices"][0]["delta"].get("content", "") for each in events)
    else:
        reply = client.post(PATH, json=body).raise_for_status().json()
        kind, text = "record", reply["choices"][0]["message"]["content"]
    return kind, jsonschema.Draft202012Validator(schema).is_valid(json.loads(text))


def ask_for_response(client: httpx.Client, number: int, schema: Body) -> tuple[str, str]:
    """The same kinds of request at /v1/responses. Gives the kind and the answer."""
    form = {"type": "json_schema", "name": "answer", "schema": schema}
    body = {"input": f"Rent {number}.", "max_output_tokens": 12, "text": {"format": form}}
    if number % 10 == 8:
        tool = {"type": "function", "name": "pay", "parameters": schema}
        body = {
            "input": f"Pay {number}.",
            "max_output_tokens": 32,
            "tools": [tool],
            "tool_choice": "required",
        }
        reply = client.post(RESPONSES, json=body).raise_for_status().json()
        return "response, tool", reply["output"][0]["arguments"]
    if number % 2:
        lines = client.post(RESPONSES, json=body | {"stream": True}).raise_for_status().iter_lines()
        events = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
        return "response, stream", "".join(each.get("delta", "") for each in events)
    reply = client.post(RESPONSES, json=body).raise_for_status().json()
    return "response, record", reply["output"][0]["content"][0]["text"]


def misbehave(client: httpx.Client, number: int, body: Body) -> tuple[str, bool]:
    path = RESPONSES if number // 6 % 2 else PATH

    def asking(text: str, **members: Any) -> Body:
        return {"input": text, **members} if path == RESPONSES else chat(("user", text), **members)

    endless = asking("Count.", grammar="root ::= [0-9]{1500}")
    if number % 6 == 0:
        with client.stream("POST", path, json=endless | {"stream": True}) as response:
            return "abandoned", response.status_code == 200
    if number % 6 == 1:
        with suppress(httpx.TimeoutException):
            return "abandoned", not client.post(path, json=endless, timeout=2)
        return "abandoned", True
    content, status = [
        (json.dumps(body)[:-9], 400),
        (json.dumps(asking("Count.", json_schema={"type": "text"})), 400),
        (json.dumps(asking("word " * 20_000)), 400),
        (" " * (17 << 20), 413),
    ][number % 6 - 2]
    response = client.post(path, content=content, headers={"Content-Type": "application/json"})
    return "malformed", response.status_code == status and "message" in response.json()["error"]


def metric(client: httpx.Client, name: str) -> float:
    return float(re.findall(f"^{name} (.*)", client.get("/metrics").text, re.MULTILINE)[0])


def soak(model: Path, count: int) -> bool:
    outcomes: Counter[tuple[str, bool]] = Counter()
    with structgen_server(model) as client, ThreadPoolExecutor(32) as pool:
        for done, outcome in enumerate(
            pool.map(lambda number: soak_request(client, number), range(count)), 1
        ):
            outcomes[outcome] += 1
            if done % max(1, count // 10) == 0:
                print(
                    f"{done:5} requests, {metric(client, 'process_resident_memory_bytes') / 2**20:.0f} MiB",
                    flush=True,
                )
        time.sleep(2)
        left = metric(client, "structgen_requests_admitted") + metric(client, "structgen_requests_running")
    for (kind, is_right), number in sorted(outcomes.items()):
        print(f"{number:5} {kind}, {'right' if is_right else 'WRONG'}")
    print(f"{left:5.0f} still under way")
    return not left and all(is_right for _, is_right in outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("test", choices=["throughput", "soak"])
    parser.add_argument("--model", default=hub.DEFAULT_MODEL)
    parser.add_argument("--server", default="llama-server", help="built from llama-cpp-python's source")
    parser.add_argument("--requests", type=int)
    arguments = parser.parse_args()
    model = hub.resolve(arguments.model).model
    if arguments.test == "throughput":
        throughput(model, arguments.server, arguments.requests or 16)
    else:
        sys.exit(not soak(model, arguments.requests or 500))


if __name__ == "__main__":
    main()
