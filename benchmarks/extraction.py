"""Accuracy and speed of extraction, beside llama-cpp-python on the same model in the same run.

    python benchmarks/extraction.py [SET] [--model MODEL] [--examples N] [--limit N] [--run NAME ...]

SET.schema.json is an object's schema, and SET.jsonl and SET.examples.jsonl have `input` and `expected`.
The default is data/rentals: invented advertisements, model-labelled. F1 counts values that are not null.
A short text runs first, untimed, so that each runner starts with its shared prompt cached.

The floor is what the weights alone cost for the tokens that every method has to evaluate: those of the text,
and those of the answer before its last value. It takes the best speed of a full batch with nothing cached
and no logits, so it leaves out attention and the fixed cost of each decode call.
"""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jsonschema
import numpy as np

import structgen
from structgen import hub, llama
from structgen.generation.prompt.schema_text import describe
from structgen.llama.attention import with_fastest_attention
from structgen.llama.hardware import usable_cores
from structgen.pipeline import Score, score

MAX_TOKENS = 700
WARM_UP = "None."
FULL_BATCH = 128


@dataclass(frozen=True)
class Task:
    model: Path
    schema: dict[str, Any]
    examples: list[tuple[str, Any]]


Runner = Callable[[list[str]], list[Any]]
"""Gives a `Result`, or else JSON data, for each text."""


def llama_cpp_python(task: Task, *, constrained: bool) -> Runner:
    from llama_cpp import Llama

    from structgen.llama.native import amx

    if amx.is_broken():
        raise SystemExit(
            "this build of llama-cpp-python would crash by itself; see docs/reference/runtime.md"
        )
    threads = usable_cores()
    model = Llama(str(task.model), n_ctx=8192, n_threads=threads, n_threads_batch=threads, verbose=False)
    shared = [("system", describe(structgen.compile(task.schema).fields))]
    for text, value in task.examples:
        shared += ("user", text), ("assistant", json.dumps(value, ensure_ascii=False))
    form = {"type": "json_object", "schema": task.schema} if constrained else None

    def answer(text: str) -> Any:
        messages = [{"role": role, "content": content} for role, content in [*shared, ("user", text)]]
        reply = model.create_chat_completion(
            messages, response_format=form, temperature=0, max_tokens=MAX_TOKENS
        )
        content = reply["choices"][0]["message"]["content"]
        try:  # Prose or a code fence around the object is forgiven.
            return json.JSONDecoder().raw_decode(content, content.index("{"))[0]
        except ValueError:
            return {}

    return lambda texts: [answer(text) for text in texts]


def structgen_runner(task: Task, *, batched: bool, **extra: Any) -> Runner:
    model = structgen.load(task.model)
    options = {"model": model, "examples": task.examples, "max_tokens": MAX_TOKENS, **extra}
    if batched:
        return lambda texts: list(structgen.generate_many(task.schema, texts, **options))
    return lambda texts: [structgen.complete(task.schema, text, **options) for text in texts]


RUNNERS: dict[str, Callable[[Task], Runner]] = {
    "llama-cpp-python": partial(llama_cpp_python, constrained=True),
    "structgen": partial(structgen_runner, batched=False),
    "structgen-batch": partial(structgen_runner, batched=True),
    "uncalibrated": partial(structgen_runner, batched=True, calibrate=False),
    "any-order": partial(structgen_runner, batched=False, key_order="any"),
    "unconstrained": partial(llama_cpp_python, constrained=False),
}


def measure(name: str, task: Task, records: list[tuple[str, Any]], save: Path | None) -> dict[str, float]:
    runner, (texts, expected) = RUNNERS[name](task), map(list, zip(*records, strict=True))
    runner([WARM_UP])
    began = time.perf_counter()
    answers = runner(texts)
    seconds = time.perf_counter() - began
    results = [answer for answer in answers if isinstance(answer, structgen.Result)]
    values = [result.value for result in results] or answers
    scored = score(expected, values)
    figures = {
        "valid": sum(map(jsonschema.Draft202012Validator(task.schema).is_valid, values)),
        "f1": scored.f1,
        "seconds a record": seconds / len(records),
    }
    if results:
        figures |= confidence_figures(results, scored)
    if results and save:
        with save.open("a", encoding="utf-8") as file:
            for result in results:
                confidence = {pointer: field.confidence for pointer, field in result.fields.items()}
                print(json.dumps({"run": name, "value": result.value, "confidence": confidence}), file=file)
    if name == "structgen":
        figures["share outside decode"] = 1 - sum(result.usage.decode_seconds for result in results) / seconds
    if name in ("structgen", "structgen-batch"):
        with llama.Model(task.model) as weights:
            figures["times the floor"] = seconds / floor_seconds(weights, texts, results)
    return figures


def floor_seconds(weights: llama.Model, texts: list[str], results: list[structgen.Result[Any]]) -> float:
    needed = [*texts, *(result.text.rpartition('":')[0] for result in results)]
    times = []
    for params in (plain := llama.ContextParams(n_ctx=FULL_BATCH), with_fastest_attention(weights, plain)):
        with llama.Context(weights, params) as context:
            for _ in range(3):
                batch = llama.Batch(FULL_BATCH)
                batch.add_sequence(range(FULL_BATCH))
                context.cache.clear()
                began = time.perf_counter()
                context.decode(batch)
                context.synchronize()
                times.append(time.perf_counter() - began)
    return min(times) / FULL_BATCH * sum(len(weights.spell(text)) for text in needed)


def confidence_figures(results: list[structgen.Result[Any]], scored: Score) -> dict[str, float]:
    """How often a right leaf has a higher confidence than a wrong one; and over ten bins of equal width, the
    mean distance between confidence and accuracy."""
    leaves = [
        (field.confidence or 0.0, each.correct)
        for result, record in zip(results, scored.records, strict=True)
        for each in record.comparisons
        if each.pointer is not None and (field := result.fields.get(each.pointer))
    ]
    confidence, is_right = map(np.array, zip(*leaves, strict=True))
    margins = confidence[is_right, None] - confidence[~is_right]
    gaps = np.bincount((10 * confidence).astype(int).clip(max=9), confidence - is_right)
    return {
        "confidence auroc": float(np.mean((np.sign(margins) + 1) / 2)) if margins.size else float("nan"),
        "calibration error": float(np.abs(gaps).sum() / len(leaves)),
    }


def read_records(path: str) -> list[tuple[str, Any]]:
    records = map(json.loads, Path(path).read_text("utf-8").splitlines())
    return [(record["input"], record["expected"]) for record in records]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", nargs="?", default=str(Path(__file__).parent / "data" / "rentals"))
    parser.add_argument("--model", default=hub.DEFAULT_MODEL)
    parser.add_argument("--examples", type=int, default=8)
    parser.add_argument("--limit", type=int, help="take the first N records")
    parser.add_argument("--run", action="append", choices=RUNNERS, help="by default the first three")
    parser.add_argument("--save", type=Path, help="append structgen's answers to this file")
    arguments = parser.parse_args()

    schema = json.loads(Path(f"{arguments.set}.schema.json").read_text("utf-8"))
    examples = read_records(f"{arguments.set}.examples.jsonl")[: arguments.examples]
    task = Task(hub.resolve(arguments.model).model, schema, examples)
    records = read_records(f"{arguments.set}.jsonl")[: arguments.limit]
    runs = {name: measure(name, task, records, arguments.save) for name in arguments.run or list(RUNNERS)[:3]}
    for name, figures in runs.items():
        if peer := runs.get("llama-cpp-python"):
            figures["times as fast"] = peer["seconds a record"] / figures["seconds a record"]
        print(
            f"{name:18}",
            f"{len(records)} records",
            *(f"{k} {round(v, 3)}" for k, v in figures.items()),
            sep=", ",
        )


if __name__ == "__main__":
    main()
