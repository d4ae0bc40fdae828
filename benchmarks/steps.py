"""Our own time between decode calls, which is the limit on a GPU, for each sequence of a batch.

    python -m benchmarks.steps [--width 64]

The model is tiny and random, and the CPU time inside `llama_decode` is subtracted. The scheduler alone runs
generators that always ask for one more token; a whole call also masks, chooses and checks each token.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import llama_cpp

import structgen
from structgen.generation.backends.local.scheduler import Scheduler
from structgen.generation.backends.local.tasks import Meter
from structgen.generation.decode.needs import Need
from tests.llama import tiny

LENGTH = 200
STRING = {"type": "string", "minLength": LENGTH, "maxLength": LENGTH}


def scheduler_alone(model: structgen.LanguageModel) -> int:
    def steps(items: list[Any]) -> Any:
        for _ in range(LENGTH):
            yield [Need(items := [*items, 5], [len(items)])]
        return True

    scheduler = Scheduler(model.context, model.backend.projector, model.width)
    model.context.cache.clear()
    tasks = [scheduler.submit(steps([4] * 30 + [number]), Meter()) for number in range(model.width)]
    for task in tasks:
        while task.result is None:
            scheduler.step(task)
    return sum(task.meter.decode_calls for task in tasks)


def whole_calls(model: structgen.LanguageModel) -> int:
    prompts = [f"{number} hello" for number in range(model.width)]
    results = structgen.generate_many(STRING, prompts, model=model, end_loops=False)
    return sum(result.usage.decode_calls for result in results)


def microseconds(run: Callable[[Any], int], model: structgen.LanguageModel) -> float:
    native, decode = [], llama_cpp.llama_decode

    def timed_decode(*arguments: Any) -> int:
        began = time.thread_time()
        status = decode(*arguments)
        native.append(time.thread_time() - began)
        return status

    with patch("llama_cpp.llama_decode", timed_decode):
        began = time.thread_time()
        steps = run(model)
        return (time.thread_time() - began - sum(native)) / steps * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--width", type=int, default=64)
    width = parser.parse_args().width
    with tempfile.TemporaryDirectory() as folder:
        path = tiny.write_model(Path(folder, "tiny.gguf"))
        with structgen.load(path, n_seq_max=width, n_ctx=width * 512, n_threads=1) as model:
            for name, run in {"The scheduler alone": scheduler_alone, "A whole call": whole_calls}.items():
                print(f"{name}: {min(microseconds(run, model) for _ in range(3)):.0f} µs a step and sequence")


if __name__ == "__main__":
    main()
