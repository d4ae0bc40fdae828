"""How well doubt finds mistakes: for a person who reviews, and for `escalate`.

    python benchmarks/doubts.py PATH/cord WORK
    python benchmarks/doubts.py PATH/banking WORK --larger HuggingFaceTB/SmolLM2-1.7B-Instruct

A set is `NAME.schema.json`, `NAME.examples.jsonl` and `NAME.jsonl`. Each model's output stays in the folder
WORK, so a run that is stopped goes on, and the larger model's answers serve for any smaller one. Escalation
is scored by taking the larger model's answer for each record that the smaller one flagged or failed.
"""

import argparse
import json
import re
from pathlib import Path

from structgen.pipeline import extract, score

SHARES = (0.2, 0.4, 0.6)


def read(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def answers(args, model, labels):
    name = re.sub(r"\W+", "-", f"{Path(args.set).name} {args.part} {len(labels)} {args.examples} {model}")
    examples = [(each["input"], each["expected"]) for each in read(f"{args.set}.examples.jsonl")]
    extract(
        Path(f"{args.set}.schema.json"),
        [label["input"] for label in labels],
        output := args.work / f"{name}.jsonl",
        model=model,
        examples=examples[: args.examples],
        details=True,
        resume=True,
        load_options={"n_threads": args.threads},
    )
    return read(output)


def scored(labels, lines):
    values = [line["value"] if "value" in line else RuntimeError(line["error"]) for line in lines]
    return score([label["expected"] for label in labels], values)


def reviewing(labels, lines):
    """A value that is missing has no place on the form, so only those that the model gave are counted."""
    values = sorted(
        (line["fields"][leaf.pointer]["confidence"], leaf.correct, leaf.pointer in line.get("review", ()))
        for line, record in zip(lines, scored(labels, lines).records, strict=True)
        for leaf in record.comparisons
        if leaf.pointer in line.get("fields", {})
    )
    wrong = sum(not is_right for _, is_right, _ in values)
    flagged = [is_right for _, is_right, is_flagged in values if is_flagged]
    return {
        "values": len(values),
        "wrong": wrong,
        "wrong ones in the most doubtful quarter": sum(not each[1] for each in values[: len(values) // 4])
        / wrong,
        "flagged": len(flagged) / len(values),
        "wrong ones flagged": flagged.count(False) / wrong,
    }


def escalating(labels, lines, larger):
    before, after = scored(labels, lines).f1, scored(labels, larger).f1

    def outcome(chosen):
        mixed = [larger[n] if n in chosen and "value" in larger[n] else line for n, line in enumerate(lines)]
        f1 = scored(labels, mixed).f1
        return {
            "records": len(chosen) / len(lines),
            "F1": f1,
            "of the gain": (f1 - before) / (after - before),
        }

    def least_confidence(number):
        line = lines[number]
        return (
            min((field["confidence"] for field in line["fields"].values()), default=1)
            if "value" in line
            else 0
        )

    ranked = sorted(range(len(lines)), key=least_confidence)
    doubtful = {number for number, line in enumerate(lines) if line.keys() & {"error", "review", "truncated"}}
    return {
        "F1 of the larger model": after,
        "escalate": outcome(doubtful),
        "the most doubtful": [outcome(set(ranked[: round(share * len(lines))])) for share in SHARES],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", help="the set's path without its ending")
    parser.add_argument("work", type=Path, help="a folder for the outputs")
    parser.add_argument("--model")
    parser.add_argument("--larger", metavar="MODEL")
    parser.add_argument(
        "--part", choices=["test", "train"], default="test", help="choose a threshold on train"
    )
    parser.add_argument("--examples", type=int, default=8)
    parser.add_argument("--limit", type=int, help="take the first N records")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    labels = read(f"{args.set}{'.train' * (args.part == 'train')}.jsonl")[: args.limit]
    lines = answers(args, args.model, labels)
    figures = {"records": len(labels), "F1": scored(labels, lines).f1, **reviewing(labels, lines)}
    if args.larger:
        figures |= escalating(labels, lines, answers(args, args.larger, labels))
    print(json.dumps(json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 3))))


if __name__ == "__main__":
    main()
