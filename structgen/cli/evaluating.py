"""`structgen eval`: a labelled set to a table, a JSON file, a report and an exit status."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from typer import Argument, Exit, Option

from structgen.cli.display import progress_display
from structgen.cli.flags import spread
from structgen.cli.options import GenerationFlags, LocaleFieldFlag, ModelFlags, QuietFlag, RecordFlags
from structgen.cli.targets import SchemaFlags, TargetArgument
from structgen.cli.terminal import FAILED, check_writable, counted, one_line, printable, tell, write
from structgen.errors import OptionError
from structgen.pipeline import Comparer, Score, evaluate
from structgen.pipeline.baseline import Baseline, Drift
from structgen.pipeline.scoring import Counts

_RULES = "ignore-case, ignore-spacing, ordered, tolerance:0.01, tolerance:1% or exact"
_NAMED_RECORDS = 20
_NAMED_CONFUSIONS = 5

InputsFlag = Annotated[
    str | None,
    Option(metavar="INPUT", help="The records that the labels' ids refer to, if the labels have no texts."),
]
CompareFlag = Annotated[
    list[str] | None,
    Option(
        metavar="[FIELD=]RULES",
        help=f"How to compare values: {_RULES}, joined by commas. May be repeated.",
    ),
]


@spread
def eval_command(
    *,
    target: TargetArgument,
    labelled: Annotated[
        str,
        Argument(
            metavar="LABELLED",
            help="JSON Lines with `input` and `expected`, a table with a column for each field, "
            "a corrected output of extract, or - for stdin.",
        ),
    ],
    inputs: InputsFlag = None,
    compare: CompareFlag = None,
    missing_is_null: Annotated[
        bool, Option("--missing-is-null", help="Expect null for a key that a label leaves out.")
    ] = False,
    min_f1: Annotated[float | None, Option(metavar="F1", min=0, max=1, help="Fail below this F1.")] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Fail if F1 is lower than in this file, which --json wrote.")
    ] = None,
    max_drop: Annotated[
        float, Option(metavar="F1", min=0, max=1, help="How far F1 may fall below the baseline.")
    ] = 0.0,
    json_path: Annotated[
        Path | None, Option("--json", metavar="FILE", help="Write the scores as JSON; - is stdout.")
    ] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a report as one HTML page.")] = None,
    layout: RecordFlags,
    locale_field: LocaleFieldFlag = None,
    quiet: QuietFlag = False,
    model: ModelFlags,
    generation: GenerationFlags,
    schema: SchemaFlags,
) -> None:
    """Score extraction against labelled records: precision, recall and F1, overall and by field."""
    saved = baseline and Baseline(baseline)
    outputs = [path for path in (json_path, html) if path is not None]
    for path in outputs:
        check_writable(path, inputs=[target, labelled, inputs, generation.examples, baseline])
    with progress_display(quiet=quiet) as progress:
        score = evaluate(
            schema.recipe(target, generation.whitespace),
            labelled,
            compare=comparers(compare or []),
            missing_is_null=missing_is_null,
            inputs=inputs,
            limits=schema.limits,
            progress=progress,
            model=model.model,
            load_options=model.load_options(),
            locale_field=locale_field,
            **layout._asdict(),
            **generation.options(),
        )

    _print_table(score, to_stderr=Path("-") in outputs)
    if unlabelled := score.unlabelled:
        tell(
            f"warning: not scored where the labels leave them out: {', '.join(unlabelled)}; "
            "with --missing-is-null they count as wrong"
        )
    if json_path is not None:
        write(score.to_json(), json_path)
    drift = saved.drift(score) if saved else None
    if html is not None:
        write(score.to_html(f"Extraction report: {Path(labelled).name}", drift=drift), html)
    passed = [_holds_up(drift, max_drop, len(score.records)) if drift else True, _reaches(score, min_f1)]
    raise Exit(0 if all(passed) else FAILED)


def comparers(settings: list[str]) -> dict[str, Comparer]:
    keywords: dict[str, dict[str, Any]] = {}
    for setting in settings:
        field, _, rules = setting.rpartition("=")
        for rule in rules.split(","):
            keywords.setdefault(field, {}).update(_rule(rule.strip()))
    return {field: Comparer(**chosen) for field, chosen in keywords.items()}


def _rule(rule: str) -> dict[str, Any]:
    try:
        match rule.split(":"):
            case ["exact"]:
                return {}
            case ["ignore-case" | "ignore-spacing" | "ordered"]:
                return {rule.replace("-", "_"): True}
            case ["tolerance", amount] if amount.endswith("%"):
                return {"relative_tolerance": float(amount[:-1]) / 100}
            case ["tolerance", amount]:
                return {"tolerance": float(amount)}
    except ValueError:
        pass
    raise OptionError(f"--compare does not know {rule!r}; give FIELD=RULE, where the rule is {_RULES}")


def _print_table(score: Score, *, to_stderr: bool) -> None:
    def figures(counts: Counts) -> list[str]:
        shares = (counts.precision, counts.recall, counts.f1)
        return [*(f"{share:.3f}" for share in shares), f"{counts.right + counts.missed:,}"]

    numbers = (Column(name, justify="right") for name in ("precision", "recall", "F1", "expected"))
    table = Table(Column("field", overflow="fold"), *numbers, box=box.HORIZONTALS, show_edge=False)
    for name, counts in score.fields.items():
        table.add_row(one_line(name) or "the value", *figures(counts))
    table.add_section()
    table.add_row("overall", *figures(score.counts), style="bold")

    (low, high), total = score.interval, len(score.records)
    truncated = sum(bool(record.truncated) for record in score.records)
    console = Console(
        file=sys.stderr if to_stderr else sys.stdout, markup=False, highlight=False, emoji=False
    )
    console.print(table)
    for name, found in score.confusions.items():
        console.print(printable(f"\nmost frequent confusions in {name or 'the value'}:"))
        for *pair, times in found[:_NAMED_CONFUSIONS]:
            expected, extracted = (json.dumps(value, ensure_ascii=False) for value in pair)
            console.print(printable(f"{times:6,}  expected {expected}, extracted {extracted}"))
    console.print(
        f"\nF1 {score.f1:.3f} (95% interval {low:.3f} to {high:.3f}) on {counted(total, 'record')}\n"
        f"exact match {score.exact_match:.1%}, valid {score.validity:.1%}, {truncated:,} truncated, "
        f"{(score.seconds or 0) / total:.2f} s a record"
    )


def _holds_up(drift: Drift, max_drop: float, total: int) -> bool:
    for change in drift.changes:
        tell(str(change))
    failed = drift.drop > max_drop + 1e-12
    tell(
        f"{'regression' if failed else 'baseline'}: "
        f"F1 went from {drift.before.f1:.3f} to {drift.after.f1:.3f}; "
        f"{counted(len(drift.changes), 'record')} changed, "
        f"and {total - len(drift.after.records):,} are not in the baseline"
    )
    return not failed


def _reaches(score: Score, min_f1: float | None) -> bool:
    if min_f1 is None or score.f1 >= min_f1:
        return True
    wrong = sorted((record for record in score.records if not record.exact), key=lambda r: r.counts.f1)
    for record in wrong[:_NAMED_RECORDS]:
        faults = [record.error] if record.error else record.differences
        tell("\n  ".join(map(one_line, [f"record {record.id}", *faults])))
    if len(wrong) > _NAMED_RECORDS:
        tell(f"and {counted(len(wrong) - _NAMED_RECORDS, 'other record')}; --html shows them all")
    tell(f"failed: F1 is {score.f1:.4f}, below --min-f1 {min_f1}")
    return False
