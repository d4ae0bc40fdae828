"""F1 of the default beside plain greedy decoding, on small sets of many shapes and languages.

    python -m benchmarks.shapes [--model MODEL]

Each file under data/shapes has a schema and then records, all model-written and model-labelled. The weights
are fitted on the sets in `fitted`. Those in `unseen` are only scored: here, without examples, and with
their first four records as examples.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import structgen
from benchmarks.made_up import Set
from structgen import hub
from structgen.pipeline import score

EXAMPLES = 4


def sets(folder: str) -> Iterator[Set]:
    for path in sorted((Path(__file__).parent / "data" / "shapes" / folder).glob("*.jsonl")):
        schema, *records = map(json.loads, path.read_text("utf-8").splitlines())
        yield Set(path.stem, schema, [(record["input"], record["expected"]) for record in records])


def f1(model: structgen.LanguageModel, each: Set, examples: int, *, calibrate: bool) -> float:
    texts, expected = zip(*each.records[EXAMPLES:], strict=True)
    options = {"examples": each.records[:examples], "max_tokens": 300, "calibrate": calibrate}
    results = structgen.generate_many(each.schema, texts, model=model, **options)
    return score(expected, [result.value for result in results]).f1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default=hub.DEFAULT_MODEL)
    print("| Set | No examples | plain | Four examples | plain |\n|---|---|---|---|---|")
    rows = []
    with structgen.load(parser.parse_args().model) as model:
        for each in sets("unseen"):
            rows.append([f1(model, each, n, calibrate=on) for n in (0, EXAMPLES) for on in (True, False)])
            print(f"| {each.name} |", " | ".join(f"{figure:.2f}" for figure in rows[-1]), "|", flush=True)
    print("| Mean |", " | ".join(f"{figure:.3f}" for figure in np.mean(rows, axis=0)), "|")


if __name__ == "__main__":
    main()
