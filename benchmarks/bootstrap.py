"""What one round of examples/bootstrap.py gains, starting with no labels.

    python benchmarks/bootstrap.py PATH/snips WORK --large HuggingFaceTB/SmolLM2-1.7B-Instruct

The texts of `NAME.train.jsonl` are the documents. In place of a person, the set's own labels correct the most
doubtful ones. Every model is scored on `NAME.jsonl`, with no examples. A stopped run goes on from WORK.
"""

import argparse
import json
import runpy
from pathlib import Path

from structgen.pipeline import extract, score, tune
from structgen.review.entry import open_review
from structgen.review.store import Work

run_round = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "bootstrap.py"))["run_round"]


def read(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def checker(truth, count):
    def check(target, output, labels):
        opened = open_review(target, output, labels=labels)
        for key, item in list(opened.items.items())[:count]:
            opened.store[key] = Work({**truth[item.id - 1], "id": item.id, "digest": key})

    return check


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", help="the set's path without its ending")
    parser.add_argument("work", type=Path, help="a folder for the outputs")
    parser.add_argument("--large", required=True)
    parser.add_argument("--small")
    parser.add_argument("--documents", type=int, help="take the first N training texts")
    parser.add_argument("--checked", type=int, default=30, help="how many records the person checks")
    parser.add_argument("--limit", type=int, help="take the first N test records")
    args = parser.parse_args()
    schema, work = Path(f"{args.set}.schema.json"), args.work
    truth, tests = read(f"{args.set}.train.jsonl")[: args.documents], read(f"{args.set}.jsonl")[: args.limit]

    if not any(work.glob("*.done.jsonl")):
        documents, check = [each["input"] for each in truth], checker(truth, args.checked)
        run_round(schema, documents, work, large=args.large, small=args.small, check=check)
    if not (work / "checked-only" / "report.html").exists():
        tune(schema, work / "checked.jsonl", work / "checked-only", model=args.small, overwrite=True)
    models = {
        "small": args.small,
        "tuned": work / "tuned",
        "tuned on the checked labels alone": work / "checked-only",
        "large": args.large,
    }
    for name, model in models.items():
        output = work / f"test of {name}.jsonl"
        extract(schema, [each["input"] for each in tests], output, model=model, resume=True)
        values = [line["value"] if "value" in line else RuntimeError() for line in read(output)]
        found = score([each["expected"] for each in tests], values)
        figures = {"model": name, "F1": round(found.f1, 3), "interval": [round(x, 3) for x in found.interval]}
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
