"""Mask speed and the matcher's memory, beside llguidance, GLRMask and llama.cpp in the same run.

    python benchmarks/masks.py [CORPUS.jsonl[.xz]] [--vocabulary MODEL] [--every N] [--llama-cpp] [--json]

The corpus is in MaskBench's format. Without one, samples of the gallery in schemas/ are used.
A step is one mask and one accepted token of a valid instance. A schema is compiled anew each time, so
most masks are cold. Only schemas whose instances every engine accepts are compared.
llguidance and GLRMask come with the `peers` extra. Memory is read on Linux only.
"""

from __future__ import annotations

import argparse
import json
import os
import time
import warnings
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from coverage import read_cases

import structgen
from structgen import hub, llama
from structgen.llama.grammar import NativeGrammar

GALLERY_ROUNDS = 100
STATM = Path("/proc/self/statm")


@dataclass(frozen=True)
class Steps:
    """An engine at the start of one text."""

    fill_mask: Callable[[], object]
    accept: Callable[[int], bool]


Engine = Callable[[Any], Callable[[], Steps]]
"""Compiles a schema, and gives a function that starts a text."""


def compile_schema(schema: Any) -> structgen.Grammar:
    return structgen.compile(schema, additional_properties=True)


def new_mask(model: llama.Model) -> np.ndarray:
    return np.zeros((model.n_vocab + 31) // 32, np.int32)


def structgen_engine(model: llama.Model) -> Engine:
    vocabulary, mask = model.vocabulary, new_mask(model)

    def prepare(schema: Any) -> Callable[[], Steps]:
        grammar = compile_schema(schema)

        def start() -> Steps:
            matcher = structgen.Matcher(grammar, vocabulary)
            return Steps(lambda: matcher.fill_mask(mask), matcher.accept)

        return start

    return prepare


def llguidance_engine(model: llama.Model) -> Engine:
    import llguidance.llamacpp

    tokenizer = llguidance.llamacpp.lltokenizer_from_vocab(model.vocab_pointer._as_parameter_)
    mask = new_mask(model)
    address = mask.ctypes.data

    def prepare(schema: Any) -> Callable[[], Steps]:
        initial = llguidance.LLMatcher(
            tokenizer, json.dumps({"grammars": [{"json_schema": schema}]}), log_level=0
        )
        if initial.is_error():
            raise structgen.SchemaError(initial.get_error())

        def start() -> Steps:
            matcher = initial.deep_copy()
            return Steps(lambda: matcher.unsafe_compute_mask_ptr(address, mask.nbytes), matcher.consume_token)

        return start

    return prepare


def glrmask_engine(model: llama.Model) -> Engine:
    import glrmask

    pieces = {token: piece for token in range(model.n_vocab) if (piece := model.vocabulary.piece(token))}
    vocabulary, mask = glrmask.Vocab.from_id_to_bytes(pieces), new_mask(model)

    def prepare(schema: Any) -> Callable[[], Steps]:
        try:
            constraint = glrmask.Grammar.from_json_schema(json.dumps(schema)).compile(vocabulary)
        except ValueError as error:
            raise structgen.SchemaError(str(error)) from None

        def start() -> Steps:
            state = constraint.start()
            return Steps(lambda: state.fill_mask(mask), lambda token: commit(state, token))

        return start

    def commit(state: Any, token: int) -> bool:
        try:
            return state.commit_token(token)
        except ValueError:
            return False

    return prepare


def llama_cpp_engine(model: llama.Model) -> Engine:
    def prepare(schema: Any) -> Callable[[], Steps]:
        text = compile_schema(schema).gbnf

        def start() -> Steps:
            grammar = NativeGrammar(model, text)
            return Steps(grammar.mask, grammar.accept)

        return start

    return prepare


def workload(arguments: argparse.Namespace, model: llama.Model) -> Iterator[tuple[Any, list[list[int]]]]:
    """Each schema, with the tokens of its valid instances."""
    for schema, instances in islice(read_instances(arguments.corpus), 0, None, arguments.every):
        texts = (json.dumps(data, ensure_ascii=False) for data in instances)
        yield schema, [model.spell(text.encode("utf-8", "backslashreplace")) for text in texts]


def read_instances(corpus: Path | None) -> Iterator[tuple[Any, list[Any]]]:
    if corpus is not None:
        for case in read_cases(corpus):
            yield case["schema"], [test["data"] for test in case["tests"] if test["valid"]]
        return
    gallery = [structgen.compile(case["schema"]) for case in read_cases(None)]
    for seed in range(GALLERY_ROUNDS):
        for grammar in gallery:
            yield grammar.target.json_schema, [json.loads(grammar.sample(seed))]


def time_schema(engine: Engine, schema: Any, instances: list[list[int]]) -> array[float] | None:
    """Microseconds to the first mask and then for each step, or None if the engine fails the schema."""
    began = time.perf_counter()
    try:
        start = engine(schema)
    except structgen.StructgenError:
        return None
    start().fill_mask()
    times = array("f", [(time.perf_counter() - began) * 1e6])
    for tokens in instances:
        steps = start()
        for token in tokens:
            began = time.perf_counter()
            steps.fill_mask()
            if not steps.accept(token):
                return None
            times.append((time.perf_counter() - began) * 1e6)
    return times


def resident_megabytes() -> float:
    return int(STATM.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6 if STATM.exists() else 0.0


def summarise(runs: list[array[float]]) -> dict[str, float]:
    first, steps = np.array([run[0] for run in runs]), np.concatenate([run[1:] for run in runs])
    return {
        "mask mean": float(steps.mean(dtype=float)),
        "mask p50": float(np.percentile(steps, 50)),
        "mask p99": float(np.percentile(steps, 99)),
        "first mask mean": float(first.mean()),
        "first mask p50": float(np.percentile(first, 50)),
    }


def measure(arguments: argparse.Namespace, model: llama.Model) -> dict[str, Any]:
    engines = {"structgen": structgen_engine, "llguidance": llguidance_engine, "GLRMask": glrmask_engine}
    if arguments.llama_cpp:
        engines["llama.cpp"] = llama_cpp_engine
    runs: dict[str, list[array[float] | None]] = {}
    before = peak = resident_megabytes()
    for name, make_engine in engines.items():
        engine, runs[name] = make_engine(model), []
        for index, (schema, instances) in enumerate(workload(arguments, model)):
            # What an earlier engine failed is not compared, and GLRMask can take minutes over it.
            is_compared = all(run[index] is not None for other, run in runs.items() if other != name)
            runs[name].append(time_schema(engine, schema, instances) if is_compared else None)
            if name == "structgen":
                peak = max(peak, resident_megabytes())
    common = [row for row in zip(*runs.values(), strict=True) if None not in row]
    return {
        "schemas": len(common),
        "tokens": model.n_vocab,
        "structgen peak megabytes": round(peak - before),
        "microseconds": {name: summarise([row[index] for row in common]) for index, name in enumerate(runs)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", nargs="?", type=Path)
    parser.add_argument(
        "--vocabulary", default=hub.DEFAULT_MODEL, metavar="MODEL", help="whose tokens to use"
    )
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each Nth schema")
    parser.add_argument("--llama-cpp", action="store_true", help="time llama.cpp on our GBNF too (slow)")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    with llama.Model(hub.resolve(arguments.vocabulary).model, llama.ModelParams(vocab_only=True)) as model:
        report = measure(arguments, model)
    if arguments.json:
        print(json.dumps(report))
        return
    figures = report["microseconds"]
    print(f"{report['schemas']:,} schemas, {report['tokens']:,} tokens; microseconds")
    print(f"{'':16}{''.join(f'{name:>12}' for name in figures)}  of llguidance  of GLRMask")
    for label, ours in figures["structgen"].items():
        cells = "".join(f"{engine[label]:12,.1f}" for engine in figures.values())
        ratios = f"{ours / figures['llguidance'][label]:15.2f}{ours / figures['GLRMask'][label]:12.2f}"
        print(f"{label:16}{cells}{ratios}")
    print(
        f"structgen's memory, with the vocabulary and the compiler: {report['structgen peak megabytes']} MB"
    )


if __name__ == "__main__":
    main()
