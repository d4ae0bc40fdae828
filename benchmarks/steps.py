"""Our own time between decode calls, which is the limit on a GPU, for each sequence of a batch.

    python -m benchmarks.steps [--width 64] [--case rows] [--profile FILE]

The model is tiny and random, and the time inside `llama_decode` is subtracted from the process's time. A
step is one sequence's part in one decode call. The scheduler alone runs generators that always ask for one
more token. A whole call also masks, picks and checks each token of a long string. A record with rows
compares whole values from its text. To measure another release, put it on `PYTHONPATH` and run this file by
its path.
"""

from __future__ import annotations

import argparse
import cProfile
import random
import tempfile
import time
from collections.abc import Callable, Iterable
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
NAMES = ("tea", "black coffee", "rye bread", "soup", "apple pie", "green salad")
ROWS = 3


def record_of(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


COPIED = {"type": "string", "x-verbatim": True}
ROW = record_of(name=COPIED, count={"type": "integer", "minimum": 0, "maximum": 99}, price=COPIED)
RECEIPT = record_of(rows={"type": "array", "items": ROW, "minItems": ROWS, "maxItems": ROWS}, total=COPIED)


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


def steps_of(results: Iterable[structgen.Result[Any]]) -> int:
    steps = 0
    for result in results:
        if result.error:
            raise result.error
        steps += result.usage.decode_calls
    return steps


def whole_calls(model: structgen.LanguageModel) -> int:
    prompts = [f"{number} hello" for number in range(model.width)]
    return steps_of(structgen.generate_many(STRING, prompts, model=model, end_loops=False))


def records_with_rows(model: structgen.LanguageModel) -> int:
    def receipt(rng: random.Random) -> str:
        rows = (f"{rng.randint(1, 9)} {name} {rng.uniform(1, 20):.2f}" for name in rng.sample(NAMES, ROWS))
        return "\n".join([*rows, f"Total {rng.uniform(20, 90):.2f}"])

    prompts = [receipt(random.Random(number)) for number in range(model.width)]
    return steps_of(structgen.generate_many(RECEIPT, prompts, model=model))


CASES = {"scheduler": scheduler_alone, "string": whole_calls, "rows": records_with_rows}
TITLES = {"scheduler": "The scheduler alone", "string": "A whole call", "rows": "A record with rows"}


def measure(run: Callable[[Any], int], model: structgen.LanguageModel) -> tuple[float, int]:
    """Our own seconds, and the steps that they were for."""
    native, decode = [], llama_cpp.llama_decode

    def timed_decode(*arguments: Any) -> int:
        began = time.process_time()
        status = decode(*arguments)
        native.append(time.process_time() - began)
        return status

    with patch("llama_cpp.llama_decode", timed_decode):
        began = time.process_time()
        steps = run(model)
        return time.process_time() - began - sum(native), steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest counts")
    parser.add_argument("--profile", metavar="FILE", help="also write a profile of each case, for pstats")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = tiny.write_model(Path(folder, "tiny.gguf"), lambda writer: writer.add_context_length(2048))
        with structgen.load(path, n_seq_max=args.width, n_ctx=args.width * 512, n_threads=1) as model:
            for case in args.case or CASES:
                seconds, steps = min(measure(CASES[case], model) for _ in range(args.repeats))
                print(
                    f"{TITLES[case]}: {seconds / steps * 1e6:.0f} µs a step and sequence, "
                    f"{seconds / args.width * 1e3:.1f} ms for a sequence's {steps / args.width:.0f} steps"
                )
                if args.profile:
                    with cProfile.Profile() as profile:
                        CASES[case](model)
                    profile.dump_stats(args.profile)


if __name__ == "__main__":
    main()
