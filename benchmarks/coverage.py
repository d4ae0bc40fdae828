"""How much of a corpus of schemas compiles exactly, and whether the grammars are right.

    python benchmarks/coverage.py [CORPUS.jsonl[.xz]] [--every N] [--samples N] [--key-order any] [--engines]

A corpus line is {"name", "schema", "tests": [{"valid", "data"}]}, as in MaskBench. Without one, the
gallery in schemas/ is used. Labelled instances are run through the grammar and through the final
validation. From each grammar with nothing unenforced, samples are drawn and validated.
--engines also loads each grammar's GBNF in llguidance and XGrammar, which come with the `peers` extra.
"""

from __future__ import annotations

import argparse
import json
import lzma
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import structgen
from structgen.compiler import CompiledGrammar

GALLERY = Path(__file__).parent.parent / "schemas"
WRONG = ("accepts invalid, unlisted", "invalid sample", "validation disagrees with a label")


def read_cases(corpus: Path | None) -> Iterator[dict[str, Any]]:
    if corpus is None:
        yield from (
            {"name": path.name, "schema": path, "tests": []}
            for path in sorted(GALLERY.glob("*.*"))
            if path.suffix != ".md"
        )
        return
    with (lzma.open if corpus.suffix == ".xz" else open)(corpus, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def objection(grammar: CompiledGrammar, data: Any) -> str | None:
    try:
        grammar.target.validate(json.dumps(data))
    except structgen.ValidationError as error:
        return str(error.problems[0])
    return None


def refusals(gbnf: str) -> dict[str, str]:
    import llguidance
    import xgrammar

    found = {}
    try:
        grammar = llguidance.grammar_from("gbnf", gbnf)
        error = llguidance.LLMatcher(llguidance.LLTokenizer("byte"), grammar, log_level=0).get_error()
    except ValueError as raised:
        error = str(raised)
    if error:
        found["llguidance refuses"] = error
    try:
        xgrammar.Grammar.from_ebnf(gbnf)
    except RuntimeError as raised:
        found["XGrammar refuses"] = str(raised)
    return found


def findings(case: dict[str, Any], arguments: argparse.Namespace) -> dict[str, str]:
    """What is true of this schema, each with an example."""
    try:
        grammar = structgen.compile(case["schema"], additional_properties=True, key_order=arguments.key_order)
    except structgen.StructgenError as error:
        return {"refused": str(error)}
    found: dict[str, str] = {}
    for test in case["tests"]:
        text = json.dumps(test["data"], ensure_ascii=False)
        if grammar.matches(text) != test["valid"]:
            loose = "accepts invalid, listed" if grammar.unenforced else "accepts invalid, unlisted"
            found.setdefault("rejects valid" if test["valid"] else loose, text)
    if not found:
        found["passes"] = ""
    for test in case["tests"]:
        if ((reason := objection(grammar, test["data"])) is None) != test["valid"]:
            found.setdefault("validation disagrees with a label", reason or json.dumps(test["data"]))
    if not grammar.unenforced:
        found["nothing unenforced"] = ""
        for seed in range(arguments.samples):
            # A map may repeat a key, which the final validation catches; here the last one counts.
            if reason := objection(grammar, json.loads(grammar.sample(seed))):
                found.setdefault("invalid sample", f"seed {seed}: {reason}")
    return found | refusals(grammar.gbnf) if arguments.engines else found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", nargs="?", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each Nth schema")
    parser.add_argument("--samples", type=int, default=20, metavar="N", help="texts to draw from a grammar")
    parser.add_argument("--key-order", choices=("declared", "any"), default="declared")
    parser.add_argument("--engines", action="store_true", help="load the GBNF in llguidance and XGrammar")
    parser.add_argument("--failures", action="store_true", help="print an example of each failure")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    counts = Counter(dict.fromkeys(("schemas", "passes", "nothing unenforced", *WRONG), 0))
    for case in islice(read_cases(arguments.corpus), 0, None, arguments.every):
        found = findings(case, arguments)
        counts.update(["schemas", *found])
        for finding, example in found.items():
            if example and arguments.failures:
                print(finding, case["name"], ascii(example[:200]), sep="\t", flush=True)
    for finding, count in counts.items():
        print(f"{finding:36}{count:7,}{count / max(counts['schemas'], 1):8.1%}")
    return int(any(counts[finding] for finding in WRONG))


if __name__ == "__main__":
    sys.exit(main())
