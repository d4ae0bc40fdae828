"""How soon the first record of a long run is written, and what a busy process costs a run.

    python benchmarks/responsiveness.py [SET] [--model MODEL] [--examples N] [--records N] [--only NAME]

Run it on a quiet machine. `first` starts `extract` on 500 records and stops it at the first line of its
output, which comes with the journal's entry and the progress report. `busy` extracts a few records alone, and
beside a process that spins: as shipped, and with the threads held at their full number.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

from extraction import MAX_TOKENS, WARM_UP, read_records

import structgen
from structgen import hub, pipeline
from structgen.llama.threads import Headroom

LONG_RUN = 500


class FirstRecordError(Exception):
    """Stops a run."""


def single_calls(schema: Any, texts: list[str], options: dict[str, Any]) -> float:
    began = time.perf_counter()
    for text in texts:
        structgen.complete(schema, text, **options)
    return time.perf_counter() - began


def first_record(schema: Any, texts: list[str], options: dict[str, Any]) -> float:
    def stop(*_: object) -> None:
        seconds.append(time.perf_counter() - began)
        assert output.read_text("utf-8").count("\n") == 1
        raise FirstRecordError

    seconds: list[float] = []
    with tempfile.TemporaryDirectory() as folder, suppress(FirstRecordError):
        output, began = Path(folder, "out.jsonl"), time.perf_counter()
        pipeline.extract(schema, list(islice(cycle(texts), LONG_RUN)), output, progress=stop, **options)
    return seconds[0]


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", nargs="?", default=str(Path(__file__).parent / "data" / "rentals"))
    parser.add_argument("--model", default=hub.DEFAULT_MODEL)
    parser.add_argument("--examples", type=int, default=8)
    parser.add_argument("--records", type=int, default=8, help="for the time of single calls")
    parser.add_argument("--only", choices=["first", "busy"])
    arguments = parser.parse_args()

    schema = json.loads(Path(f"{arguments.set}.schema.json").read_text("utf-8"))
    examples = read_records(f"{arguments.set}.examples.jsonl")[: arguments.examples]
    texts = [text for text, _ in read_records(f"{arguments.set}.jsonl")]
    options = {"model": structgen.load(arguments.model), "examples": examples, "max_tokens": MAX_TOKENS}
    few = texts[: arguments.records]

    def afresh(measure: Any, given: list[str]) -> float:
        """With the shared prompt in the cache, and no text."""
        options["model"].context.cache.clear()
        single_calls(schema, [WARM_UP], options)
        return measure(schema, given, options)

    alone = afresh(single_calls, few)
    print(f"A single call: {alone / len(few):.2f} s on {options['model'].context.n_threads} threads")
    if arguments.only != "busy":
        first = afresh(first_record, texts)
        print(
            f"The first of {LONG_RUN} records: {first:.2f} s, or {first / alone * len(few):.1f} single calls"
        )
    if arguments.only != "first":
        with busy_process():
            print(f"Beside a busy process: {afresh(single_calls, few) / alone:.2f} times as long", flush=True)
            with patch.object(Headroom, "limit", lambda _, threads: threads):
                print(f"The same with all threads: {afresh(single_calls, few) / alone:.2f} times as long")


if __name__ == "__main__":
    main()
