"""Fits the weights by which values are chosen, and measures what each family of features earns.

    python -m benchmarks.weights observe SETS SAVED --model MODEL [--share 0.5]
    python -m benchmarks.weights fit SAVED [--report]

`observe` is the only step that needs a model. It walks training records of the sets in the folder SETS,
which are laid out as for extraction.py, and those of made_up.py and shapes.py. It saves each slot in SAVED.
`fit` writes structgen/generation/choosing/weights.json. The search at a slot follows the weights, so after a
large change, observe and fit once more.
"""

from __future__ import annotations

import argparse
import json
import pickle
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import structgen
from benchmarks import made_up, shapes
from benchmarks.extraction import read_records
from structgen.generation import choosing
from structgen.generation.arguments import Call
from structgen.generation.choosing.fitting import Features, fit
from structgen.generation.choosing.scorer import Scorer, softmax
from structgen.generation.choosing.slot import Observation
from structgen.generation.choosing.weights import Weights
from structgen.generation.request import json_text

CHARACTERS = 12_000
"""Each set is walked once with examples and once without, for so many characters of its texts and labels."""
MADE_UP = {each.name for each in made_up.sets(0, seed=0)}
WRITTEN = {each.name for each in shapes.sets("fitted")}
START = Weights({"model: log probability": {"any": 0.5}})
FAMILIES = {
    "The model's size": ("model: sureness by",),
    "Arithmetic": ("number:",),
    "The answer to no text": ("blank:",),
    "Sibling lists": ("siblings:",),
    "Edges": ("start:", "end:", "span: over", "span: change", "span: whole", "span: un", "span: date"),
    "Rows": ("row:", "order:", "like earlier", "span: used", "start: used", "span: shared", "value:"),
    "Tables": ("table:",),
    "What is left": ("absent:",),
    "The schema's words": ("option:", "label:", "heading:", "span: words of"),
    "The examples' values": ("labels:",),
    "Resemblance to the examples": ("like labels:",),
    "The tagger": ("tagger:",),
}

Slots = list[tuple[Observation, Features]]


class Job(NamedTuple):
    name: str
    schema: dict[str, Any]
    examples: made_up.Records
    records: made_up.Records


def jobs(folder: Path, share: float) -> Iterator[Job]:
    """A set's jobs take different records, as far as it has enough."""
    for path in sorted(folder.glob("*.schema.json")):
        name, schema = path.name.removesuffix(".schema.json"), json.loads(path.read_text("utf-8"))
        records, examples = (read_records(f"{folder / name}.{part}.jsonl") for part in ("train", "examples"))
        if _size(records[:10]) > 5 * CHARACTERS:
            continue
        yield Job(name, schema, examples, _first(records, 2 * share))
        yield Job(name, schema, [], _first(records[::-1], share))
        if (plain := _unmarked(schema)) != schema:
            yield Job(f"{name}-plain", plain, examples, _first(records[len(records) // 2 :], share / 2))
            yield Job(f"{name}-plain", plain, [], _first(records[len(records) // 2 :: -1], share / 2))
    for name, schema, records in made_up.sets(40, seed=0):
        yield Job(name, schema, [], _first(records[2:], share * 0.6))
        yield Job(name, schema, records[:2], _first(records[:1:-1], share / 5)[:8])
    for name, schema, records in shapes.sets("fitted"):
        yield Job(name, schema, [], records)
        yield Job(name, schema, records[: shapes.EXAMPLES], records[shapes.EXAMPLES :])
        if (plain := _unmarked(schema)) != schema:
            yield Job(f"{name}-plain", plain, records[:2], records[shapes.EXAMPLES :])


def _size(records: made_up.Records) -> int:
    return sum(len(text) + len(json.dumps(label)) for text, label in records)


def _first(records: made_up.Records, share: float) -> made_up.Records:
    totals = np.cumsum([_size([record]) for record in records])
    return records[: max(int(12 * share), 1 + int(np.searchsorted(totals, share * CHARACTERS)))]


def _unmarked(schema: Any) -> Any:
    if isinstance(schema, dict):
        return {k: _unmarked(v) for k, v in schema.items() if k not in ("x-verbatim", "x-grounded")}
    return list(map(_unmarked, schema)) if isinstance(schema, list) else schema


def observe(sets: Path, saved: Path, model_name: str, share: float, only: str) -> None:
    saved.mkdir(exist_ok=True)
    with structgen.load(model_name) as model:
        for name, schema, examples, records in jobs(sets, share):
            path = saved / f"{name} {len(examples)} {Path(model_name).stem}.pickle"
            if re.match(only, path.stem) and not path.exists():
                call = Call(schema, {"examples": examples})
                labelled = ((call.request(text), json_text(call.grammar, label)) for text, label in records)
                found = [each for record in model.walk(labelled) for each in record]
                path.write_bytes(pickle.dumps((schema, call.options.examples, found)))
                print(f"{path.stem}: {len(records)} records, {len(found)} slots", flush=True)


def load(saved: Path) -> dict[str, Slots]:
    """By job. Each counts by the square root of its size, so that no set decides alone."""
    found = {}
    for path in sorted(saved.glob("*.pickle")):
        schema, examples, observations = pickle.loads(path.read_bytes())
        scorer = Scorer.of(structgen.compile(schema), examples)
        importance = min(4.0, (300 / max(1, len(observations))) ** 0.5)
        found[path.stem] = [(each, Features.of(each, scorer, importance)) for each in observations]
    return found


def set_of(job: str) -> str:
    return job.split()[0].removesuffix("-plain")


def group_of(job: str) -> str:
    name = set_of(job)
    return "made by rule" if name in MADE_UP else "model-written" if name in WRITTEN else name


def fitted(found: dict[str, Slots], without: Callable[[str], bool] = lambda _: False) -> Weights:
    slots = []
    for _, features in (each for slots in found.values() for each in slots):
        kept = [at for at, name in enumerate(features.names) if not without(name)]
        slots.append(
            replace(features, names=tuple(features.names[at] for at in kept), values=features.values[kept])
        )
    return fit(slots, start=START, by_field=False)


def error(slots: Slots, weights: Weights | None) -> float:
    """The share of slots with a wrong choice. With no weights, the model's likeliest value is taken."""
    wrong = 0
    for (slot, candidates, evidence, right), features in slots:
        shares: defaultdict[bytes, float] = defaultdict(float)
        if weights is None:
            shares.update(zip((each.text for each in candidates), evidence.value, strict=True))
        else:
            weigh = Scorer(weights, ()).weigher(slot, candidates)
            scores = weigh(zip(features.names, features.values, strict=True))
            for each, share in zip(candidates, softmax(scores), strict=True):
                shares[each.text] += share
        if candidates[-1].kind == "other":
            shares[b""] = -1
        wrong += max(shares, key=shares.__getitem__) != candidates[right.argmax()].text
    return wrong / len(slots)


def report(found: dict[str, Slots], weights: Weights) -> None:
    """The sets that are made by rule count as one, and so do the model-written ones."""
    sets: defaultdict[str, Slots] = defaultdict(list)
    for job, slots in found.items():
        sets[group_of(job)] += slots
    print("| Set | Slots | The model alone | Left out of the fit | Shipped |\n|---|---|---|---|---|")
    for name, slots in sets.items():
        others = fitted({job: each for job, each in found.items() if group_of(job) != name})
        errors = (f"{error(slots, each):.1%}" for each in (None, others, weights))
        print(f"| {name} | {len(slots):,} |", " | ".join(errors), "|", flush=True)

    # Each half of the records is judged by a fit on the other half.
    halves = [
        {job: s[: len(s) // 2] if first else s[len(s) // 2 :] for job, s in found.items()} for first in (0, 1)
    ]
    print("\n| Without | Wrong | Most on |\n|---|---|---|")
    base = None
    for family, prefixes in {"Nothing": (), **FAMILIES}.items():
        partial = fitted(halves[0], lambda name, prefixes=prefixes: name.startswith(prefixes))
        errors = {
            name: error([x for j, s in halves[1].items() if group_of(j) == name for x in s], partial)
            for name in sets
        }
        base = base or errors
        worst = max(errors, key=lambda name: errors[name] - base[name])
        loss = f"{worst}: {base[worst]:.1%} to {errors[worst]:.1%}"
        print(f"| {family} | {np.mean(list(errors.values())):.1%} | {loss} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    observing, fitting = commands.add_parser("observe"), commands.add_parser("fit")
    observing.add_argument("sets", type=Path)
    observing.add_argument("--model", required=True)
    observing.add_argument("--share", type=float, default=1.0, help="of the usual number of records")
    observing.add_argument("--only", default="", help="a pattern for a set and its number of examples")
    fitting.add_argument("--report", action="store_true", help="leave out each set and each family in turn")
    for each in (observing, fitting):
        each.add_argument("saved", type=Path)
    arguments = parser.parse_args()

    if arguments.command == "observe":
        observe(arguments.sets, arguments.saved, arguments.model, arguments.share, arguments.only)
        return
    found = load(arguments.saved)
    weights = fitted(found)
    Path(choosing.__file__).with_name("weights.json").write_text(weights.to_json(), "utf-8")
    if arguments.report:
        report(found, weights)


if __name__ == "__main__":
    main()
