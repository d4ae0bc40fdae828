"""How `extract` scales with the number of records, and how fast `structgen compile` starts.

    python benchmarks/pipeline.py [--records 10000] [--only scaling|start-up] [--format csv]

Every figure is of a whole process, and is judged as a ratio within one run.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 40},
        "age": {"type": "integer", "minimum": 0, "maximum": 130},
        "role": {"enum": ["engineer", "writer", None]},
    },
    "required": ["name", "age", "role"],
}
EXTRACT = """
import sys
from pathlib import Path
from structgen.pipeline import extract
from structgen.testing import FakeModel

summary = extract(Path("schema.json"), sys.argv[1], sys.argv[2], model=FakeModel())
assert (summary.records, summary.failed) == (int(sys.argv[3]), 0), summary
"""
WRITE = """
import sys
import pandas

frame = pandas.DataFrame({"id": range(int(sys.argv[2]))})
frame["input"] = [f"Person {number} is a writer of 40. " * 10 for number in frame["id"]]
match sys.argv[1].rpartition(".")[2]:
    case "jsonl":
        frame.to_json(sys.argv[1], orient="records", lines=True)
    case "csv":
        frame.to_csv(sys.argv[1], index=False)
    case "parquet":
        frame.to_parquet(sys.argv[1], compression=None)
"""
FORMATS = ["jsonl", "csv", "parquet"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(folder: Path, *arguments: str) -> Cost:
    # An installed package has its bytecode, so a checkout gets it too.
    environment = os.environ | {
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: python {' '.join(arguments)}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)


def report(costs: dict[str, Cost], target: str) -> None:
    first, second = costs.values()
    ratio = Cost(*(after / before for before, after in zip(first, second, strict=True)))
    print(f"{'':28}{'seconds':>10}{'CPU s':>10}{'peak MB':>10}")
    for name, cost in (costs | {"ratio": ratio}).items():
        print(f"{name:28}{cost.seconds:10.3f}{cost.cpu_seconds:10.3f}{cost.megabytes:10.2f}")
    print(f"target: {target}\n")


def scaling(folder: Path, records: int, suffix: str) -> None:
    """The input and the output are both in this format."""

    def extract(count: int) -> Cost:
        # In another process, since a child's peak memory is at least what its parent has.
        measure(folder, "-c", WRITE, f"records.{suffix}", str(count))
        with tempfile.TemporaryDirectory(dir=folder) as output:
            return measure(folder, "-c", EXTRACT, f"records.{suffix}", f"{output}/out.{suffix}", str(count))

    extract(1)
    costs = {f"{suffix}, {count:,} records": extract(count) for count in (records, 10 * records)}
    report(costs, "at most 12 times the time, and the same memory")


def start_up(folder: Path, repeats: int = 15) -> None:
    commands = {
        "import pydantic.main": ("-c", "import pydantic.main"),
        "structgen compile": ("-m", "structgen", "compile", "schema.json"),
    }
    rounds = [
        {name: measure(folder, *command) for name, command in commands.items()} for _ in range(repeats + 1)
    ]
    costs = {
        name: Cost(*map(statistics.median, zip(*(costs[name] for costs in rounds[1:]), strict=True)))
        for name in commands
    }
    report(costs, "at most 3 times the time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--records", type=int, default=10_000, help="the smaller run; the other has 10 times more"
    )
    parser.add_argument("--only", choices=["scaling", "start-up"])
    parser.add_argument("--format", choices=FORMATS, action="append", help="by default, each")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "schema.json").write_text(json.dumps(SCHEMA), encoding="utf-8")
        if arguments.only != "scaling":
            start_up(folder)
        if arguments.only != "start-up":
            for suffix in arguments.format or FORMATS:
                scaling(folder, arguments.records, suffix)


if __name__ == "__main__":
    main()
