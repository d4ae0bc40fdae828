"""From whatever a user gives as a target to its grammar."""

from __future__ import annotations

import gc
import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from structgen.compiler.field_table import FieldTable
from structgen.compiler.rulebook import Rulebook
from structgen.compiler.scalars import GroundedRule, VerbatimRule
from structgen.compiler.syntax import PUNCTUATION, KeyOrder, Whitespace
from structgen.compiler.writer import Writer
from structgen.errors import OptionError, SchemaError, StructgenError
from structgen.gbnf.analysis import Lengths
from structgen.gbnf.nodes import ROOT, Reference, Rules
from structgen.grammar import Grammar, Unenforced
from structgen.limits import DEFAULT_LIMITS, Limits
from structgen.schema.algebra.contradictions import explain_emptiness
from structgen.schema.algebra.operations import Algebra
from structgen.schema.json_schema.target import SchemaTarget
from structgen.schema.target import Target
from structgen.schema.toolset import Tools, ToolsTarget

_MOST_WARNINGS = 10


class SchemaWarning(UserWarning):
    """A schema compiles, but something about it looks mistaken, such as a keyword with no effect."""


class CompiledGrammar(Grammar):
    """The grammar of a target, which turns a text into a checked value."""

    def __init__(
        self,
        rules: Rules,
        unenforced: tuple[Unenforced, ...],
        target: Target,
        whitespace: Whitespace,
        key_order: KeyOrder,
        verbatim: tuple[VerbatimRule, ...],
        grounded: tuple[GroundedRule, ...],
        *,
        additional_properties: bool,
    ) -> None:
        super().__init__(rules, unenforced, target.limits)
        self.target = target
        self.whitespace = whitespace
        self.key_order = key_order
        self.verbatim = verbatim
        self.grounded = grounded
        self.additional_properties = additional_properties

    @cached_property
    def fields(self) -> FieldTable:
        """Each place in the target's JSON, with its kinds, options and descriptions."""
        return FieldTable(self.target.described_shape(), self.limits)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "fields"}


def compile(
    target: Any,
    *,
    whitespace: Whitespace = "flexible",
    additional_properties: bool = False,
    strict: bool = False,
    registry: Any = None,
    limits: Limits | None = None,
    key_order: KeyOrder = "declared",
) -> CompiledGrammar:
    """Compile a type or a schema to the grammar of its JSON texts.

        grammar = structgen.compile(Person)
        grammar.gbnf, grammar.unenforced

    Args:
        target: A type that Pydantic validates, a JSON Schema (a dict, a bool or a `Path`), `Tools`, a
            function or a list of functions. A `Grammar` is returned as it is.
        whitespace: "compact" allows none, "spaced" is the layout of `json.dumps`, and "flexible" allows
            any usual layout.
        additional_properties: Whether an object that lists `properties`, and says nothing about other
            keys, may have other keys.
        strict: Whether to raise a `SchemaError` for a keyword that would be listed in `unenforced`.
        registry: The schemas that remote references mean, by URI or as a `referencing.Registry`.
        limits: Size limits in place of the default ones.
        key_order: With "any", the keys of an object may come in any order, each at most once.
    """
    if not isinstance(whitespace, str) or whitespace not in PUNCTUATION:
        raise OptionError(f"whitespace must be 'compact', 'spaced' or 'flexible', not {whitespace!r}")
    if key_order not in get_args(KeyOrder):
        raise OptionError(f"key_order must be 'declared' or 'any', not {key_order!r}")
    if not isinstance(additional_properties, bool) or not isinstance(strict, bool):
        raise OptionError("additional_properties and strict must each be True or False")
    if not (limits is None or isinstance(limits, Limits)):
        raise OptionError(f"limits must be a structgen.Limits, not {type(limits).__name__}")
    limits = limits or DEFAULT_LIMITS
    if isinstance(target, Grammar):
        if strict:
            _refuse_unenforced(target)
        return target  # type: ignore[return-value]
    path = Path(target) if isinstance(target, PathLike) else None
    try:
        try:
            with _collector_paused():
                grammar = _write(
                    _read(target, path, registry, limits),
                    whitespace,
                    key_order,
                    narrow=not additional_properties,
                )
        except RecursionError:
            raise limits.exceeded(
                "nesting", "the depth of the schema, with its references followed,"
            ) from None
        if strict:
            _refuse_unenforced(grammar)
    except StructgenError as error:
        raise _placed(error, path, limits) from None
    for warning in grammar.target.warnings[:_MOST_WARNINGS]:
        warnings.warn(str(_placed(warning, path, limits)), SchemaWarning, stacklevel=2)
    return grammar


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A compilation keeps nearly all that it makes, so looking for garbage would only slow it down."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read(target: Any, path: Path | None, registry: Any, limits: Limits) -> Target:
    if isinstance(target, dict | bool):
        return SchemaTarget(target, limits, registry)
    if isinstance(target, Target):
        return target
    if isinstance(target, Tools):
        return ToolsTarget(target, limits, registry)
    if path is not None:
        from structgen.schema.json_schema.documents import load_document

        return SchemaTarget(load_document(path, limits), limits, registry, None if str(path) == "-" else path)
    if isinstance(target, str | bytes):
        raise OptionError(
            f"the target is a string ({target[:40]!r}); if that is the prompt, swap the arguments. "
            "Give a file as a Path, JSON text through json.loads, and GBNF through Grammar.from_gbnf"
        )
    functions = list(target) if isinstance(target, list | tuple) else [target]
    if functions and all(inspect.isroutine(each) or isinstance(each, partial) for each in functions):
        from structgen.schema.pydantic.functions import ToolTarget

        return ToolTarget(functions, limits)
    if isinstance(target, list | tuple):
        raise OptionError(
            "a list as the target must hold functions; for an array write list[Item], "
            "and if these are chat messages, swap the arguments"
        )
    from structgen.schema.pydantic import type_target

    return type_target(target, limits)


def _write(target: Target, whitespace: Whitespace, key_order: KeyOrder, *, narrow: bool) -> CompiledGrammar:
    algebra = Algebra(target.limits)
    book = Rulebook(PUNCTUATION[whitespace], target.limits)
    writer = Writer(algebra, book, narrow=narrow, key_order=key_order)
    writer.write(target.shape)
    book.report(algebra.losses)
    rules = book.rules()
    may_be_empty = algebra.may_be_empty or writer.values.may_be_empty
    if algebra.is_empty(target.shape) or (may_be_empty and not Lengths(rules).is_possible(Reference(ROOT))):
        raise explain_emptiness(algebra, target.shape)
    unenforced = tuple(Unenforced(*loss) for loss in book.losses.values())
    return CompiledGrammar(
        rules,
        unenforced,
        target,
        whitespace,
        key_order,
        tuple(writer.values.scalars.verbatim),
        tuple(writer.values.scalars.grounded),
        additional_properties=not narrow,
    )


def _refuse_unenforced(grammar: Grammar) -> None:
    if grammar.unenforced:
        first, *others = grammar.unenforced
        more = f" (and {len(others)} more)" if others else ""
        raise SchemaError(
            f"the grammar cannot enforce {first.keyword!r}: {first.reason}{more}. "
            "Without strict, it is checked after decoding instead",
            pointer=first.pointer,
        )


def _placed(error: StructgenError, path: Path | None, limits: Limits) -> StructgenError:
    """`error`, with the file and the line that it is about, if any."""
    if path is not None and error.path is None:
        from structgen.schema.json_schema.documents import line_of

        error.path = "standard input" if str(path) == "-" else str(path)
        if error.pointer and error.pointer.startswith("/"):
            error.line = line_of(error.pointer, path, limits)
    return error
