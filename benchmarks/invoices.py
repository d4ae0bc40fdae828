"""Accuracy on the PDF invoices that make_invoices.py writes, from the files to the values and their boxes.

    python -m benchmarks.make_invoices invoices
    python benchmarks/invoices.py invoices [--model MODEL] [--limit N]

To measure a tuned folder, tune it on invoices of another seed:

    python -m benchmarks.make_invoices training --seed 1 --count 40
    structgen tune training/schema.json training/labels.jsonl --inputs training/pdfs -o tuned

To write invoices as texts, in the layout of a set that weights.py is fitted on:

    python -m benchmarks.make_invoices training --varied --no-scans --seed 1 --count 80
    python benchmarks/invoices.py training --as-set SETS/invoices

Rows found is the share of labelled rows whose amount was extracted. Boxes is the share of right values with a
box whose centre is where the value was printed. Times are CPU seconds.
"""

import argparse
import json
import shutil
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import structgen
from structgen.pipeline import evaluate

MARGIN = 0.005
LONG = 30


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def amounts(invoice: dict | None) -> Counter:
    return Counter(row["amount"] for row in (invoice or {}).get("items", []))


def is_at(box: dict, place: dict) -> bool:
    left, top, right, bottom = place["box"]
    x, y = (box["left"] + box["right"]) / 2, (box["top"] + box["bottom"]) / 2
    return (
        box["page"] == place["page"]
        and left - MARGIN <= x <= right + MARGIN
        and top - MARGIN <= y <= bottom + MARGIN
    )


def boxed(record, fields: dict, places: dict) -> list[bool]:
    """For each right value that is printed. A row is known by its description, or else by its amount."""
    found = []
    for leaf in (leaf for leaf in record.comparisons if leaf.correct and leaf.pointer):
        steps = leaf.pointer.split("/")
        if len(steps) == 4:
            row = record.extracted["items"][int(steps[2])]
            likeness = [
                [each[key] == row[key] for key in ("description", "amount")]
                for each in record.expected["items"]
            ]
            steps[2] = str(likeness.index(max(likeness)))
        if true := places.get("/".join(steps)):
            boxes = fields.get(leaf.pointer, {}).get("boxes", [])
            found.append(any(is_at(box, place) for box in boxes for place in true))
    return found


def write_set(folder: Path, labels: list[dict], name: str) -> None:
    """The first two invoices are the examples, and the others are for training."""
    records = [
        {"input": structgen.read(folder / "pdfs" / each["id"]).text, "expected": each["expected"]}
        for each in labels
    ]
    for part, own in (("examples", records[:2]), ("train", records[2:])):
        lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in own)
        Path(f"{name}.{part}.jsonl").write_text("".join(lines), "utf-8")
    shutil.copyfile(folder / "schema.json", f"{name}.schema.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--as-set", metavar="SET", help="write the texts, and run no model")
    arguments = parser.parse_args()
    folder, fields = arguments.folder, {}
    labels = read_lines(folder / "labels.jsonl")[: arguments.limit]
    if arguments.as_set:
        write_set(folder, labels, arguments.as_set)
        return
    places = {each["id"]: each["places"] for each in read_lines(folder / "places.jsonl")}

    def keep(_, outcome) -> None:
        fields[outcome.id] = outcome.fields

    with structgen.load(arguments.model) as model:
        start = time.process_time()
        score = evaluate(folder / "schema.json", labels, inputs=folder / "pdfs", model=model, progress=keep)
        seconds = time.process_time() - start

    def f1(wanted) -> float | None:
        records = tuple(filter(wanted, score.records))
        return round(replace(score, records=records).f1, 3) if records else None

    hits = [hit for each in score.records for hit in boxed(each, fields[each.id], places[each.id])]
    found = sum((amounts(each.extracted) & amounts(each.expected)).total() for each in score.records)
    figures = {
        "f1": round(score.f1, 3),
        "f1 of scans": f1(lambda record: "-scan" in record.id),
        "f1 of long": f1(lambda record: len(record.expected["items"]) >= LONG),
        "exact": round(score.exact_match, 3),
        "rows found": round(found / sum(len(each.expected["items"]) for each in score.records), 3),
        "boxes": round(sum(hits) / max(1, len(hits)), 3),
        "seconds an invoice": round(seconds / len(labels), 2),
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
