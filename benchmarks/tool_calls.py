"""From which probability a model's call is worth making.

    python benchmarks/tool_calls.py [--model MODEL]

For each threshold it counts the calls that are missed and those that are made in error, on 68 model-labelled
requests. Half of them need a call. The others are small talk, or ask for something close to what a tool does.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import structgen
from structgen.generation.outputs.calls import CallWriter

REQUESTS = Path(__file__).parent / "data" / "tool_requests.jsonl"


def probabilities(model: str | None) -> Iterator[tuple[bool, float]]:
    """Whether a request needs a call, and the model's probability of one. None is written."""
    with (
        mock.patch.object(CallWriter, "_least_probability", return_value=1.0),
        structgen.load(model) as loaded,
    ):
        for group in map(json.loads, REQUESTS.read_text("utf-8").splitlines()):
            tools = structgen.Tools(group["tools"])
            for text in group["need_a_call"] + group["need_none"]:
                result = structgen.complete(tools, text, model=loaded, system=group["system"])
                yield text in group["need_a_call"], 1 - result.fields[""].confidence


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model")
    found = list(probabilities(parser.parse_args().model))
    print("| Threshold | Missed | Made in error |\n|---|---|---|")
    for threshold in (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9):
        missed = sum(is_needed and probability <= threshold for is_needed, probability in found)
        wrong = sum(not is_needed and probability > threshold for is_needed, probability in found)
        print(f"| {threshold} | {missed} | {wrong} |")


if __name__ == "__main__":
    main()
