"""What each heuristic of the policy earns: the F1 that is lost when it alone is turned off.

    python benchmarks/ablation.py [SET[:EXAMPLES] ...] [--model MODEL] [--limit N] [--part train]

A set is laid out as for extraction.py, and is given all its examples unless it says how many. The
variants of one record share their logits, so that a difference comes from the heuristic and not from
the rounding of another batch, and so that all of them together take little longer than one.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from extraction import MAX_TOKENS, read_records

import structgen
from structgen import hub
from structgen.generation.decode.branches import Branch
from structgen.generation.decode.needs import Item, Logits, Steps
from structgen.generation.policy.weights import PLAIN, Weights
from structgen.pipeline import score

VARIANTS = {"F1": Weights()} | {
    field.name: replace(Weights(), **{field.name: getattr(PLAIN, field.name)}) for field in fields(Weights)
}


def sharing_logits() -> Any:
    known: dict[tuple[Item, ...], Logits | None] = {}
    evaluate = Branch.evaluate

    def remembering(branch: Branch, items: Sequence[Item], paths: Iterable[Sequence[int]]) -> Steps[None]:
        branches = {tuple(path): branch.at(path) for path in paths}
        for path, each in branches.items():
            each.logits = known.get((*items, *path), each.logits)
        yield from evaluate(branch, items, branches)
        known.update(((*items, *path), each.logits) for path, each in branches.items())

    return patch.object(Branch, "evaluate", remembering)


def measure(model: Any, name: str, part: str, limit: int | None) -> dict[str, float]:
    path, _, count = name.partition(":")
    schema = json.loads(Path(f"{path}.schema.json").read_text("utf-8"))
    examples = read_records(f"{path}.examples.jsonl")[: int(count) if count else None]
    records = read_records(f"{path}.{part}.jsonl" if part else f"{path}.jsonl")[:limit]
    values: dict[str, list[Any]] = {variant: [] for variant in VARIANTS}
    for text, _ in records:
        with sharing_logits():
            for variant, model.weights in VARIANTS.items():
                options = {"model": model, "examples": examples, "max_tokens": MAX_TOKENS}
                values[variant].append(structgen.complete(schema, text, **options).value)
    return {variant: score([label for _, label in records], got).f1 for variant, got in values.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="*", default=[str(Path(__file__).parent / "data" / "rentals")])
    parser.add_argument("--model", default=hub.DEFAULT_MODEL)
    parser.add_argument("--limit", type=int, help="take the first N records")
    parser.add_argument("--part", default="", help="read SET.PART.jsonl instead of SET.jsonl")
    arguments = parser.parse_args()

    print("| Set |", " | ".join(VARIANTS), "|\n|" + "---|" * (len(VARIANTS) + 1))
    with structgen.load(arguments.model) as model:
        for name in arguments.sets:
            f1, *others = measure(model, name, arguments.part, arguments.limit).values()
            gains = (f"{f1 - other:+.3f}" if other != f1 else "" for other in others)
            print(f"| {Path(name).name} | {f1:.3f} |", " | ".join(gains), "|", flush=True)


if __name__ == "__main__":
    main()
