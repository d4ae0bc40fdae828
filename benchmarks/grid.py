"""Speed by the length of the text and of the answer, beside llama-cpp-python and a batching llama-server.

    python benchmarks/grid.py [--model MODEL] [--server PROGRAM] [--cell TOKENS RECORDS ...] [--items N ...]

A text is advertisements from data/rentals, and an answer lists a fixed number of homes. Every runner gets
the same texts and examples, and starts with its shared prompt cached. The floor is that of extraction.py.
The output is a Markdown table.
"""

from __future__ import annotations

import argparse
import json
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from typing import Any

import httpx
from extraction import MAX_TOKENS, RUNNERS, Runner, Task, floor_seconds, read_records

import structgen
from structgen import hub, llama
from structgen.generation.prompt.schema_text import describe
from structgen.llama.hardware import usable_cores

RENTALS = read_records(str(Path(__file__).parent / "data" / "rentals.jsonl"))
CELLS = [(40, 6), (300, 3), (1000, 2)]
SLOTS = 6
COLUMNS = ["llama-cpp-python", "llama-server", "structgen", "structgen-batch"]
HEADER = """\
| Text, tokens | Answer, tokens | Records | llama-cpp-python | llama-server | One call | Batch | Floor \
| One call against llama-cpp-python | Batch against llama-cpp-python | Batch against llama-server |
|---|---|---|---|---|---|---|---|---|---|---|"""


def make_task(model: Path, items: int) -> Task:
    fields = {
        "kind": {"enum": ["flat", "house", "room"]},
        "town": {"type": "string", "maxLength": 24},
        "rent": {"type": "integer", "minimum": 0, "maximum": 9999},
    }
    home = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    schema = {
        "description": "The first homes that are offered.",
        "type": "object",
        "properties": {"homes": {"type": "array", "items": home, "minItems": items, "maxItems": items}},
        "required": ["homes"],
        "additionalProperties": False,
    }
    shown = [(text, facts) for text, facts in RENTALS if all(facts[name] for name in fields)][:items]
    homes = [{name: facts[name] for name in fields} for _, facts in shown]
    return Task(model, schema, [("\n".join(text for text, _ in shown), {"homes": homes})])


def make_texts(weights: llama.Model, tokens: int, count: int) -> list[str]:
    """Each starts with its own number, so that no runner finds one in its cache."""
    rng, texts = random.Random(tokens), []
    for number in range(count):
        lines = [f"{number}.{tokens}", *(text for text, _ in rng.choices(RENTALS, k=tokens))]
        texts.append(weights.detokenize(weights.spell("\n".join(lines))[:tokens]))
    return texts


@contextmanager
def running_server(program: str, model: Path) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -t {usable_cores()} -c 8192 -np {SLOTS} --kv-unified"
    command = [program, "-m", str(model), *options.split()]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False) as client,
    ):
        try:
            while not is_ready(client):
                if process.poll() is not None:
                    sys.exit(f"this stopped with status {process.returncode}: {' '.join(command)}")
                time.sleep(0.1)
            yield client
        finally:
            process.terminate()


def is_ready(client: httpx.Client) -> bool:
    try:
        return client.get("/health").is_success
    except httpx.TransportError:
        return False


def server_runner(task: Task, client: httpx.Client) -> Runner:
    shared = [("system", describe(structgen.compile(task.schema).fields))]
    for text, value in task.examples:
        shared += ("user", text), ("assistant", json.dumps(value))

    def answer(text: str) -> Any:
        messages = [{"role": role, "content": content} for role, content in [*shared, ("user", text)]]
        form = {"type": "json_schema", "json_schema": {"schema": task.schema}}
        body = {"messages": messages, "response_format": form, "temperature": 0, "max_tokens": MAX_TOKENS}
        reply = client.post("/v1/chat/completions", json=body).raise_for_status().json()
        return json.loads(reply["choices"][0]["message"]["content"])

    def run(texts: list[str]) -> list[Any]:
        with ThreadPoolExecutor(SLOTS) as pool:
            return list(pool.map(answer, texts))

    return run


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    began = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - began, result


def row(weights: llama.Model, runners: dict[str, Runner], tokens: int, count: int) -> str:
    texts = make_texts(weights, tokens, count)
    runs = {name: timed(runners[name], texts) for name in COLUMNS}
    for name, (_, answers) in runs.items():
        if not all(getattr(answer, "value", answer) for answer in answers):
            print(f"{name} left an answer unfinished", file=sys.stderr)
    results = runs["structgen-batch"][1]
    answer = round(mean(result.usage.completion_tokens for result in results))
    floor = floor_seconds(weights, texts, results) / count
    peer, server, single, batch = seconds = [runs[name][0] / count for name in COLUMNS]
    cells = [f"{tokens:,}", str(answer), str(count), *(f"{each:.2f}" for each in [*seconds, floor])]
    cells += [f"{ratio:.1f}×" for ratio in (peer / single, peer / batch, server / batch)]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default=hub.DEFAULT_MODEL)
    parser.add_argument("--server", default="llama-server", help="built from llama-cpp-python's source")
    parser.add_argument("--cell", action="append", nargs=2, type=int, metavar=("TOKENS", "RECORDS"))
    parser.add_argument("--items", action="append", type=int, help="homes in an answer; by default 1 and 4")
    arguments = parser.parse_args()

    path = hub.resolve(arguments.model).model
    print(HEADER)
    with llama.Model(path) as weights, running_server(arguments.server, path) as client:
        for items in arguments.items or (1, 4):
            task = make_task(path, items)
            runners = {name: RUNNERS[name](task) for name in COLUMNS if name in RUNNERS}
            runners["llama-server"] = server_runner(task, client)
            for name, runner in runners.items():  # Each slot of the server caches the prompt for itself.
                runner(make_texts(weights, 8, SLOTS if name == "llama-server" else 1))
            for tokens, count in arguments.cell or CELLS:
                print(row(weights, runners, tokens, count), flush=True)


if __name__ == "__main__":
    main()
