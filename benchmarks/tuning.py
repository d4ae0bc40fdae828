"""Tune on the first N labels of a set, and score the folder on its test records.

    python benchmarks/tuning.py PATH/snips --method examples --labels 30 100 300

A set is `NAME.schema.json`, `NAME.train.jsonl` and `NAME.jsonl`. Each number of labels gives a line of JSON.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from structgen.pipeline import evaluate, tune
from structgen.tuning.calibration import Leaf, calibration_error
from structgen.tuning.folder import Contents
from structgen.tuning.thresholds import needs_review


def read(path, count):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()][:count]


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), round(time.perf_counter() - wall), round(time.process_time() - cpu)


def measure(args, count, folder):
    schema = Path(f"{args.set}.schema.json")
    labels, tests = read(f"{args.set}.train.jsonl", count), read(f"{args.set}.jsonl", args.limit)
    shared = {"max_tokens": 700, "load_options": {"n_threads": args.threads}}
    options = {"method": args.method, "model": args.model, "precision": args.precision, "overwrite": True}
    report, wall, cpu = timed(lambda: tune(schema, labels, folder, epochs=args.epochs, **options, **shared))
    score, _, test_cpu = timed(lambda: evaluate(schema, tests, model=folder, **shared))
    leaves = [leaf for record in score.records for leaf in record.comparisons if leaf.confidence is not None]
    error = calibration_error([Leaf(0, leaf.field, leaf.confidence, leaf.correct) for leaf in leaves])
    thresholds = Contents.read(Path(folder)).manifest.review.thresholds
    values = [leaf for leaf in leaves if leaf.extracted is not None]
    passed = [leaf.correct for leaf in values if not needs_review(thresholds, leaf.field, leaf.confidence)]
    return {
        "labels": len(labels),
        "held-out F1": [round(report.before.f1, 3), round(report.after.f1, 3)],
        "settings": report.settings,
        "tuning seconds": wall,
        "tuning CPU seconds": cpu,
        "test records": len(tests),
        "valid": score.validity,
        "F1": round(score.f1, 3),
        "interval": [round(end, 3) for end in score.interval],
        "calibration error": round(error, 3),
        "values not flagged": round(len(passed) / max(len(values), 1), 3),
        "of those right": round(sum(passed) / len(passed), 3) if passed else None,
        "CPU seconds a record": round(test_cpu / len(tests), 2),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", help="the set's path without its ending")
    parser.add_argument("--method", choices=["examples", "lora"], default="examples")
    parser.add_argument("--labels", type=int, nargs="+", default=[None], help="by default all")
    parser.add_argument("--epochs", type=int, help="for the method lora")
    parser.add_argument("--limit", type=int, help="take the first N test records")
    parser.add_argument("--precision", type=float, default=0.9)
    parser.add_argument("--model")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--keep", metavar="FOLDER", help="write the tuned folder there")
    args = parser.parse_args()
    for count in args.labels:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(measure(args, count, args.keep or scratch)), flush=True)


if __name__ == "__main__":
    main()
