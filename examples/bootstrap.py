"""From documents with no labels to a tuned small model, a round at a time.

    python bootstrap.py schema.json documents/ work/ --large MODEL

A round extracts the documents, opens the review page on the most doubtful ones, and after Ctrl-C tunes the
small model into work/tuned. Run it again on further documents for another round: the tuned model then answers
first, and the large one gets only what that one doubts. A round that was stopped goes on where it was.
"""

import argparse
from pathlib import Path

from structgen.pipeline import extract, tune
from structgen.review import corrected_table, review


def run_round(target, documents, work, *, large, small=None, check=review, **tuning):
    """`check` is called as `review` is, and returns when the person has checked enough."""
    work.mkdir(parents=True, exist_ok=True)
    checked, tuned = work / "checked.jsonl", work / "tuned"
    finished = sorted(work.glob("round-*.done.jsonl"))
    output = work / f"round-{len(finished) + 1:03}.jsonl"

    models = {"model": tuned, "escalate": large} if finished else {"model": large}
    extract(target, documents, output, resume=True, **models)
    check(target, output, labels=checked)

    # The records that no one checked are marked as the model's: they teach, but are never held out.
    corrected_table(target, output, table := output.with_suffix(".table.jsonl"), labels=checked)
    report = tune(target, [*finished, table], tuned, model=small, overwrite=True, **tuning)
    table.rename(output.with_suffix(".done.jsonl"))
    return report


def review_in_browser(target, output, labels):
    review(
        target, output, labels=labels, ready=lambda url, _: print(f"Check 30 or more at {url}, then Ctrl-C.")
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("schema", "documents", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--large", required=True, help="the model that labels: a file, a repository or a URL")
    parser.add_argument("--small", help="the model to tune, by default structgen's own")
    args = parser.parse_args()
    models = {"large": args.large, "small": args.small}
    print(run_round(args.schema, args.documents, args.work, check=review_in_browser, **models).verdict)
