"""Fit the weights that decide whether a call is made, and count the errors with and without them.

    python benchmarks/tool_calls.py [MODEL ...] [--write]

The model-labelled requests need no call, one, or several. Those that need none are small talk, or ask for
something close to what a tool does. The errors of a set of tools are counted with weights that were fitted
without it. `--write` replaces structgen/generation/outputs/call_weights.json, for which the models must
include one whose chat template has a form for calls and one whose has none.
"""

from __future__ import annotations

import argparse
import json
import math
import warnings
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy.optimize import minimize

import structgen
from structgen import hub
from structgen.generation.outputs import call_odds
from structgen.generation.outputs.call_odds import CallWeights
from structgen.generation.outputs.calls import CallWriter

REQUESTS = Path(__file__).parent / "data" / "tool_requests.jsonl"
WEIGHTS = Path(call_odds.__file__).with_name("call_weights.json")
MODELS = hub.DEFAULT_MODEL, "HuggingFaceTB/SmolLM2-360M-Instruct"
LEAST_OPENING = 0.02
"""The arguments of a less likely call are not written, and it is left out of the fit."""
PRIOR_DEVIATION = 5.0
"""Of each weight, around 0."""


class Call(NamedTuple):
    tool_set: int
    opening: float
    arguments: float
    is_needed: bool


def observe(model: str, found: dict[str, list[Call]]) -> None:
    """By context. Each request gets the calls that it needs, and the model then proposes one more."""
    groups = list(map(json.loads, REQUESTS.read_text("utf-8").splitlines()))
    labels = {text: (at, n) for at, each in enumerate(groups) for text, n in each["calls_needed"].items()}

    def log_odds(writer: CallWriter, opening: float, arguments: float | None = None) -> float:
        if arguments is None:
            return math.inf if opening > LEAST_OPENING else -math.inf
        tool_set, needed = labels[writer._request.messages[-1].content]
        is_needed = len(writer._calls) < needed
        found[writer._context].append(Call(tool_set, opening, arguments, is_needed))
        return math.inf if is_needed else -math.inf

    with mock.patch.object(CallWriter, "_log_odds", log_odds), structgen.load(model) as loaded:
        for group in groups:
            tools, texts = structgen.Tools(group["tools"]), list(group["calls_needed"])
            options = {"model": loaded, "system": group["system"], "max_tokens": 160}
            for result in structgen.generate_many(tools, texts, **options):
                assert result.error is None, result.error


def fit(calls: list[Call]) -> CallWeights:
    openings = np.array([call_odds.logit(each.opening) for each in calls])
    features = np.array([[1, each.arguments] for each in calls])
    signs = np.array([1 if each.is_needed else -1 for each in calls])

    def loss(weights: np.ndarray) -> float:
        penalty = np.square(weights / PRIOR_DEVIATION).sum() / 2
        return float(np.logaddexp(0, -signs * (openings + features @ weights)).sum() + penalty)

    best = minimize(loss, np.zeros(2), bounds=[(None, None), (0, None)])
    return CallWeights(*best.x.round(2).tolist())


def errors(calls: list[Call], weights: dict[int, CallWeights]) -> str:
    made = [
        (weights[each.tool_set].log_odds(each.opening, each.arguments) > 0, each.is_needed) for each in calls
    ]
    return f"{made.count((False, True))}, {made.count((True, False))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--write", action="store_true")
    arguments, found = parser.parse_args(), defaultdict[str, list[Call]](list)
    warnings.simplefilter("ignore", structgen.TruncationWarning)
    for model in arguments.models:
        observe(model, found)
    print("| Call | Needed, not needed | Missed, made in error: the model's choice | With the weights |")
    print("|---|---|---|---|")
    for name, calls in found.items():
        sets, needed = {each.tool_set for each in calls}, sum(each.is_needed for each in calls)
        held_out = {one: fit([each for each in calls if each.tool_set != one]) for one in sets}
        cells = errors(calls, dict.fromkeys(sets, CallWeights())), errors(calls, held_out)
        print(f"| {name} | {needed}, {len(calls) - needed} | {' | '.join(cells)} |")
    if arguments.write:
        lines = (f" {json.dumps(name)}: {json.dumps(fit(found[name])._asdict())}" for name in sorted(found))
        WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    main()
