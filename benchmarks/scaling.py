"""What ten times the schema, the output, the source, the pages or the calls costs, as a ratio within one run.

python benchmarks/scaling.py [--model MODEL] [--threads N] [--only parts|pages]
"""

from __future__ import annotations

import argparse
import random
import resource
import time
from collections.abc import Callable
from datetime import date

import numpy as np
from pydantic import BaseModel

import structgen
from structgen.generation.grounding.narrowing import narrow
from structgen.generation.grounding.spans import spans_of
from structgen.generation.grounding.values import spelled_values

CLAUSES = (
    ("The owner", "Each party", "The caretaker", "A visitor", "The council"),
    ("must inspect", "may repaint", "shall clean", "will insure", "should repair"),
    ("the garden", "the windows", "the stairs", "the cellar", "the roof"),
    (
        "before the winter begins.",
        "at a reasonable hour.",
        "after giving due notice.",
        "when the need arises.",
    ),
)
FACTS = ("The tenant is Maria Keller.", "The lease starts on 5 March 2024.", "The rent is 950 euros.")


class Lease(BaseModel):
    tenant: structgen.Verbatim
    start: structgen.Grounded[date]
    rent: structgen.Grounded[int]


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


def values(_: structgen.LanguageModel, lines: int) -> None:
    grammar = structgen.compile(tuple[structgen.Grounded[date], structgen.Grounded[float]])
    text = "".join(f"{date.fromordinal(730_000 + n):%d %B %Y}: paid {n}.50 euros.\n" for n in range(lines))
    assert narrow(grammar, text).matches('["1999-09-04", 7.5]')


def document(model: structgen.LanguageModel, pages: int) -> tuple[float, int]:
    """The CPU time and the tokens evaluated to fill one record from so many pages of 500 words."""
    rng = random.Random(pages)
    sentences = [" ".join(map(rng.choice, CLAUSES)) for _ in range(pages * 50)]
    for number, fact in enumerate(FACTS):
        sentences.insert(len(sentences) * (2 * number + 1) // (2 * len(FACTS)), fact)
    began = time.process_time()
    result = structgen.complete(Lease, " ".join(sentences), model=model, split=True)
    seconds, usage = time.process_time() - began, result.usage
    print(f"{pages} pages: {result.value!r}")
    return seconds, usage.prompt_tokens - usage.cached_tokens + usage.completion_tokens


def peak_memory(model: structgen.LanguageModel, calls: range) -> int:
    for number in calls:
        structgen.generate(bool, f"Is {number} even?", model=model)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def best_time(work: Callable[..., None], *arguments: object) -> float:
    times = []
    for _ in range(3):
        spans_of.cache_clear()
        spelled_values.cache_clear()
        began = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - began)
    return min(times)


def parts(model: structgen.LanguageModel) -> None:
    early, late = peak_memory(model, range(100)), peak_memory(model, range(100, 1000))
    print(f"peak memory  100 to 1000 generations: {late / early:.3f} times")
    cases = (
        (first_mask, 200, "fields"),
        (output, 15, "items"),
        (source, 1700, "words"),
        (values, 300, "lines"),
    )
    for work, size, unit in cases:
        small, large = best_time(work, model, size), best_time(work, model, 10 * size)
        print(f"{work.__name__:12} {size} to {10 * size} {unit}: {large / small:.1f} times ({large:.3f} s)")


def pages(model: structgen.LanguageModel) -> None:
    (short, few), (long, many) = document(model, 5), document(model, 50)
    print(f"document     5 to 50 pages, n_ctx {model.n_ctx}: {long / short:.1f} times ({long:.0f} s of CPU)")
    print(f"{'':12} tokens evaluated: {many / few:.1f} times ({many})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--only", choices=["parts", "pages"])
    arguments = parser.parse_args()
    with structgen.load(arguments.model, n_threads=arguments.threads) as model:
        for measure in (parts, pages):
            if arguments.only in (None, measure.__name__):
                measure(model)


if __name__ == "__main__":
    main()
