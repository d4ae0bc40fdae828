"""Accuracy and time on long texts, reading passages and reading everything.

    python benchmarks/passages.py SET [--model MODEL] [--limit N] [--only passages]
    python benchmarks/passages.py SET --as-set SETS/NAME

SET.schema.json is the schema, and SET.jsonl has `input` and `expected`. Make a tuned folder with
`structgen tune SET.schema.json SET.train.jsonl --passages -o tuned`. Times are CPU seconds.

--as-set runs no model. It copies the set with each text cut down to its passages, for weights.py.
"""

import argparse
import json
import shutil
import time
from pathlib import Path

import structgen
from structgen.documents.ranker import Ranker
from structgen.pipeline import evaluate
from structgen.tuning.passages import excerpt

WAYS = {"passages": "passages", "everything": True}


def read_lines(path: str) -> list[dict]:
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_set(source: str, name: str) -> None:
    fields = structgen.compile(Path(f"{source}.schema.json")).fields
    for part in (".jsonl", ".examples.jsonl", ".train.jsonl"):
        records = (
            each | {"input": excerpt(Ranker(), fields, each["input"])} for each in read_lines(source + part)
        )
        Path(name + part).write_text("".join(json.dumps(each) + "\n" for each in records), "utf-8")
    shutil.copyfile(f"{source}.schema.json", f"{name}.schema.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set")
    parser.add_argument("--model")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--only", choices=WAYS)
    parser.add_argument("--as-set", metavar="SET")
    arguments = parser.parse_args()
    if arguments.as_set:
        write_set(arguments.set, arguments.as_set)
        return
    labels = read_lines(f"{arguments.set}.jsonl")[: arguments.limit]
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
