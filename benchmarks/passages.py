"""Accuracy and time on long texts, reading passages and reading everything.

    python benchmarks/passages.py SET [--model MODEL] [--limit N] [--only passages]

SET.schema.json is the schema, and SET.jsonl has `input` and `expected`. Make a tuned folder with
`structgen tune SET.schema.json SET.train.jsonl --passages -o tuned`. Times are CPU seconds.
"""

import argparse
import json
import time
from pathlib import Path

import structgen
from structgen.pipeline import evaluate

WAYS = {"passages": "passages", "everything": True}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set")
    parser.add_argument("--model")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--only", choices=WAYS)
    arguments = parser.parse_args()
    lines = Path(f"{arguments.set}.jsonl").read_text("utf-8").splitlines()
    labels = [json.loads(line) for line in lines[: arguments.limit]]
    print("| Read | F1 | Seconds a text | F1 by field |\n|---|---|---|---|")
    for name in [arguments.only] if arguments.only else WAYS:
        with structgen.load(arguments.model) as model:
            start = time.process_time()
            score = evaluate(Path(f"{arguments.set}.schema.json"), labels, model=model, split=WAYS[name])
            seconds = (time.process_time() - start) / len(labels)
        fields = ", ".join(f"{field} {counts.f1:.2f}" for field, counts in score.fields.items())
        print(f"| {name} | {score.f1:.3f} | {seconds:.1f} | {fields} |", flush=True)


if __name__ == "__main__":
    main()
