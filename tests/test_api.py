"""What programs are written against. A name may be added to api.txt, but none may leave it or change.

After adding one, `python -m tests.test_api` writes the file again.
"""

import dataclasses
import importlib
import inspect
import pkgutil
from functools import cached_property
from pathlib import Path

import structgen
from structgen.generation.arguments import Keywords

MODULES = ["", ".errors", ".sampling", ".llama", ".hub", ".pipeline", ".testing", ".serve"]
MODULES += [".review"]
MODULES += [".integrations.transformers"]
PINNED = Path(__file__).with_name("api.txt")

ELSEWHERE = [
    "generation.asynchronous:AsyncStream",
    "generation.result:Alternative",
    "generation.result:Field",
    "generation.result:Repair",
    "generation.result:Usage",
    "generation.streaming:Stream",
    "grammar.mismatch:Mismatch",
    "llama.cache:Cache",
    "pipeline.baseline:Drift",
    "pipeline.ray:extract_dataset",
    "pipeline.scoring:Counts",
    "pipeline.scoring:RecordScore",
    "tuning.thresholds:Threshold",
    "tuning.report:Stage",
    "tuning.report:TuningReport",
]
"""What the exported calls return, and what needs an extra."""

INTERNAL = {
    *("check_target", "scoring", "walk"),
    *("Problem.under", "Comparer.key", "Comparer.near"),
    "LanguageModel.digest",
    "FakeModel.digest",
    *("TuningReport.of", "TuningReport.rows"),
    *("AsyncStream()", "Cache()", "Grammar()", "SamplerState()", "Stream()"),
    *("check_open", "check_sequence", "check_token", "check_weights", "pointer", "vocab_pointer"),
    *("Batch.entries", "Context.evaluate", "ContextParams.quantises_values", "Counts.of", "Grammar.program"),
    *("GrammarStage.advance", "GrammarStage.skip", "Limits.exceeded", "Result.failure", "Result.of"),
    *("FakeModel.start", "LanguageModel.start", "render", "reply", "settle", "width"),
    *(
        "Cache.restore",
        "Context.borrow_logits",
        "GrammarStage.accept",
        "Cache.state",
        "check_process",
        "fitting_chunks",
        "Vocabulary.spell",
        "Vocabulary.starting_with",
    ),
}
"""Constructors and members that only other packages of structgen use."""


def exported(module):
    own = (
        name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__
    )
    return sorted(getattr(module, "__all__", None) or own)


def parameters(function):
    marks = {inspect.Parameter.KEYWORD_ONLY: "{}=", inspect.Parameter.VAR_KEYWORD: "**{}"}
    found = inspect.signature(function).parameters.values()
    offered = (
        p for p in found if p.name[0] != "_" and p.name not in ("self", "aligner", "narrowed", "cross_check")
    )
    return f"({', '.join(marks.get(p.kind, '{}').format(p.name) for p in offered)})"


def lines(name, value):
    is_made = inspect.isclass(value) and (dataclasses.is_dataclass(value) or "__init__" in vars(value))
    is_callable = inspect.isfunction(value) or (is_made and f"{value.__name__}()" not in INTERNAL)
    yield name + (parameters(value) if is_callable else "")
    if not inspect.isclass(value):
        return
    own = {member for base in value.__mro__ if "structgen" in base.__module__ for member in vars(base)}
    for member in sorted(own | set(getattr(value, "__dataclass_fields__", ()))):
        found = getattr(value, member, None)
        if member[0] == "_" or {member, f"{value.__name__}.{member}"} & INTERNAL:
            continue
        if inspect.isroutine(found) and not isinstance(found, cached_property):
            yield f"    .{member}{parameters(found)}"
        elif not is_callable or isinstance(found, property | cached_property):
            yield f"    .{member}"


def surface():
    modules = [importlib.import_module(f"structgen{name}") for name in MODULES]
    values = {f"{m.__name__}.{name}": getattr(m, name) for m in modules for name in exported(m)}
    values |= {f"structgen.{name}": pkgutil.resolve_name(f"structgen.{name}") for name in ELSEWHERE}
    names = [line for name, value in values.items() for line in lines(name, value)]
    return [*names, *(f"option {name}" for name in sorted(Keywords.__annotations__))]


def test_the_api_is_as_pinned():
    assert surface() == PINNED.read_text("utf-8").splitlines()


def test_every_option_is_in_the_manual():
    page = (PINNED.parents[1] / "docs" / "reference" / "calls.md").read_text("utf-8")
    assert [name for name in Keywords.__annotations__ if f"`{name}`" not in page] == []


def test_every_export_is_in_the_api_reference():
    pages = (PINNED.parents[1] / "docs" / "reference" / "api").glob("*.md")
    lines = {line for page in pages for line in page.read_text("utf-8").splitlines()}
    names = [*(f".{name}" for name in structgen.__all__ if not hasattr(structgen.errors, name)), *MODULES[1:]]
    assert [name for name in names if f"::: structgen{name}" not in lines] == []


def test_every_error_is_a_structgen_error():
    classes = (
        getattr(structgen.errors, name) for name in exported(structgen.errors) if name.endswith("Error")
    )
    assert all(issubclass(each, structgen.StructgenError) for each in classes)


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n", "utf-8")
