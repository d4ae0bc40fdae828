"""What ten times the schema, the output, the source or the calls costs, as a ratio within one run.

python benchmarks/scaling.py [--model MODEL]
"""

from __future__ import annotations

import argparse
import resource
import time
from collections.abc import Callable

import numpy as np

import structgen
from structgen.generation.grounding.narrowing import narrow


def first_mask(model: structgen.LanguageModel, fields: int) -> None:
    properties = {f"field_{number}": {"type": "string", "maxLength": 1 + number} for number in range(fields)}
    grammar = structgen.compile({"type": "object", "properties": properties})
    vocabulary = model.llama.vocabulary
    structgen.Matcher(grammar, vocabulary).fill_mask(np.zeros((len(vocabulary) + 31) // 32, np.int32))


def output(model: structgen.LanguageModel, items: int) -> None:
    schema = {"type": "array", "items": {"enum": [1, 2, 3]}, "minItems": items, "maxItems": items}
    structgen.generate(schema, "List digits.", model=model, end_loops=False, calibrate=False)


def source(_: structgen.LanguageModel, words: int) -> None:
    grammar = structgen.compile(structgen.Verbatim)
    text = " ".join(f"w{number % 9973:04}" for number in range(words))
    assert narrow(grammar, text).matches('"w0007 w0008"')


def peak_memory(model: structgen.LanguageModel, calls: range) -> int:
    for number in calls:
        structgen.generate(bool, f"Is {number} even?", model=model)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def best_time(work: Callable[..., None], *arguments: object) -> float:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - began)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    with structgen.load(parser.parse_args().model) as model:
        early, late = peak_memory(model, range(100)), peak_memory(model, range(100, 1000))
        print(f"peak memory  100 to 1000 generations: {late / early:.3f} times")
        for work, size, unit in ((first_mask, 200, "fields"), (output, 15, "items"), (source, 1700, "words")):
            small, large = best_time(work, model, size), best_time(work, model, 10 * size)
            print(
                f"{work.__name__:12} {size} to {10 * size} {unit}: {large / small:.1f} times ({large:.3f} s)"
            )


if __name__ == "__main__":
    main()
