"""The labels that can be learnt from, and their division into folds."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from structgen.compiler import CompiledGrammar
from structgen.errors import InputError, StructgenError, ValidationError
from structgen.generation.arguments import Call
from structgen.generation.driver.validation import check_reply
from structgen.generation.request import Prompt, Request, json_text
from structgen.generation.result import Reply
from structgen.pipeline.inputs.documents import recognized
from structgen.pipeline.labels import Label, Labels
from structgen.pipeline.labels.checks import as_answer
from structgen.tuning.examples import Example

FEWEST_LABELS = 10

_FOLDS = 5
_MOST_IN_FOLDS = 500
_MOST_KEPT_FROM_ADAPTER = 200
_SHOWN_PROBLEMS = 10


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    label: Label
    """For scoring: a key that it leaves out is null, or has its default."""
    example: Example
    request: Request
    answer: str
    """The label as the grammar writes it."""
    file: str | None

    @property
    def place(self) -> str:
        own = f"line {self.label.line}" if self.label.line else f"record {self.label.record.id}"
        return ", ".join(filter(None, [self.file, own]))

    def error(self, message: str, pointer: str | None = None) -> InputError:
        path = self.file if self.label.line else self.place
        return InputError(message, path=path, line=self.label.line, pointer=pointer or None)


Group: TypeAlias = Sequence[Item]
"""Texts that differ only in case, spacing or punctuation. They are always in the same fold."""


@dataclass(frozen=True, slots=True)
class Dataset:
    checked: tuple[Group, ...]
    """The groups with a label that a person has checked."""
    unchecked: tuple[Group, ...]
    problems: tuple[StructgenError, ...]
    """One for each label that is left out."""

    @property
    def items(self) -> list[Item]:
        return [item for group in (*self.checked, *self.unchecked) for item in group]

    def folds(self, *, for_adapter: bool) -> list[list[Item]]:
        """Each is held out in turn. An adapter is trained once, so there they cover a fifth of the labels.

        `refit` finds a stored adapter's held-out labels by this rule, so it must not change.
        """
        groups = (*self.checked, *self.unchecked)
        count = min(round(len(groups) / _FOLDS), len(self.checked) // 2, _MOST_KEPT_FROM_ADAPTER)
        groups = groups[: count if for_adapter else _MOST_IN_FOLDS]
        starts = range(min(_FOLDS, len(groups)))
        return [[item for group in groups[start::_FOLDS] for item in group] for start in starts]


def prepare(files: Iterable[Labels], call: Call, seed: int) -> Dataset:
    """Of labels for the same text the last counts, unless it is a model's and an earlier one a person's."""
    items: dict[str, Item] = {}
    problems: list[StructgenError] = []
    for labels in files:
        found = list(labels.problems)
        for label in labels.items:
            try:
                item = _item(label, labels.name, call)
            except InputError as error:
                found.append(error.with_traceback(None))
                continue
            earlier = items.get(item.example.input)
            if earlier and label.by_model and not earlier.label.by_model:
                continue
            if earlier and not earlier.label.by_model and earlier.example.expected != item.example.expected:
                found.append(earlier.error(f"the same text has another label at {item.place}, which is used"))
            items[item.example.input] = item
        problems += sorted(found, key=lambda problem: problem.line or 0)
    groups = _groups(items.values(), seed)
    checked, unchecked = (
        tuple(group for group in groups if all(item.label.by_model for item in group) == by_model)
        for by_model in (False, True)
    )
    if len(checked) < FEWEST_LABELS:
        raise _too_few(len(checked), len(unchecked), problems)
    return Dataset(checked, unchecked, tuple(problems))


def _item(label: Label, file: str | None, call: Call) -> Item:
    """Raises an `InputError` if generation could not give this label for its text."""
    label = replace(label, record=recognized(label.record))
    grammar, record = call.grammar, label.record
    assert isinstance(grammar, CompiledGrammar)
    expected = grammar.target.in_declared_order(as_answer(label.expected, grammar.fields))
    example = Example(record.text, expected, "model" if label.by_model else None, record.locale)
    request = call.request(Prompt(record.document or record.text, locale=record.locale))
    item = Item(label, example, request, json_text(grammar, expected), file)
    if record.error is not None or record.image is not None:
        raise item.error(str(record.error or "tuning learns from texts; let --ocr read this image"))
    if not label.is_complete:
        raise item.error("the label lacks a required field, and the model would learn that; fill it in")
    try:
        validated = grammar.target.dump(check_reply(request, Reply(item.answer)).value)
    except ValidationError as error:
        raise item.error(error.problems[0].message, error.problems[0].pointer) from None
    if not grammar.matches(item.answer):
        raise item.error("the grammar cannot write this label; look for a key that the schema does not list")
    return replace(item, label=replace(label, expected=_with_defaults(label.expected, validated)))


def _with_defaults(written: Any, validated: Any) -> Any:
    if isinstance(written, dict) and isinstance(validated, dict):
        return validated | {key: _with_defaults(each, validated.get(key)) for key, each in written.items()}
    if isinstance(written, list) and isinstance(validated, list) and len(written) == len(validated):
        return list(map(_with_defaults, written, validated))
    return written


def _groups(items: Iterable[Item], seed: int) -> list[Group]:
    """The order is that of a hash, so it does not depend on the file's."""
    groups: defaultdict[bytes, list[Item]] = defaultdict(list)
    for item in items:
        letters = "".join(filter(str.isalnum, item.example.input.casefold())) or item.example.input
        groups[hashlib.sha256(ascii((seed, letters)).encode()).digest()].append(item)
    return [groups[key] for key in sorted(groups)]


def _too_few(checked: int, unchecked: int, problems: Sequence[StructgenError]) -> InputError:
    lines = [str(problem) for problem in problems[:_SHOWN_PROBLEMS]]
    lines += [f"and {len(problems) - len(lines):,} more"] * (len(problems) > len(lines))
    if unchecked:
        return InputError(
            f"tuning is tested on labels that a person has checked, and needs {FEWEST_LABELS} of them; there "
            f"are {checked}, so check {FEWEST_LABELS - checked} more with `structgen review`"
        )
    start = f"tuning needs {FEWEST_LABELS} different texts with usable labels, and there are {checked}"
    return InputError("\n  ".join([f"{start}; {'correct these:' if lines else 'label more'}", *lines]))
