"""The labels that can be learnt from, and the part of them that is held out."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from structgen.compiler import CompiledGrammar
from structgen.errors import InputError, StructgenError, ValidationError
from structgen.generation.arguments import Call
from structgen.generation.driver.validation import check_reply
from structgen.generation.request import json_text
from structgen.generation.result import Reply
from structgen.pipeline.labels import Label, Labels
from structgen.pipeline.labels.checks import as_answer
from structgen.tuning.examples import Example

FEWEST_LABELS = 10

_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT = 200
_SHOWN_PROBLEMS = 10


@dataclass(frozen=True, slots=True)
class Item:
    label: Label
    example: Example
    file: str | None

    def error(self, message: str, pointer: str | None = None) -> InputError:
        place = self.file if self.label.line else ", ".join(filter(None, [self.file, self._record]))
        return InputError(message, path=place, line=self.label.line, pointer=pointer or None)

    @property
    def place(self) -> str:
        return ", ".join(
            filter(None, [self.file, f"line {self.label.line}" if self.label.line else self._record])
        )

    @property
    def _record(self) -> str:
        return f"record {self.label.record.id}"


@dataclass(frozen=True, slots=True)
class Dataset:
    training: tuple[Item, ...]
    held_out: tuple[Item, ...]
    problems: tuple[StructgenError, ...]
    """One for each label that is left out."""


def prepare(files: Iterable[Labels], grammar: CompiledGrammar, call: Call, seed: int) -> Dataset:
    """Of labels for the same text the last counts, so a file of corrections goes after what it corrects."""
    items: dict[str, Item] = {}
    problems: list[StructgenError] = []
    for labels in files:
        found = list(labels.problems)
        for label in labels.items:
            answer = grammar.target.in_declared_order(as_answer(label.expected, grammar.fields))
            item = Item(label, Example(label.record.text, answer), labels.name)
            if fault := _fault(item, grammar, call):
                found.append(fault)
                continue
            earlier = items.get(label.record.text)
            if earlier and earlier.example != item.example:
                found.append(earlier.error(f"the same text has another label at {item.place}, which is used"))
            items[label.record.text] = item
        problems += sorted(found, key=lambda problem: problem.line or 0)
    groups = _groups(items.values(), seed)
    if len(groups) < FEWEST_LABELS:
        lines = [str(problem) for problem in problems[:_SHOWN_PROBLEMS]]
        lines += [f"and {len(problems) - len(lines):,} more"] * (len(problems) > len(lines))
        start = (
            f"tuning needs {FEWEST_LABELS} different texts with usable labels, and there are {len(groups)}"
        )
        raise InputError("\n  ".join([f"{start}; {'correct these:' if lines else 'label more'}", *lines]))
    count = min(round(_HELD_OUT_SHARE * len(groups)), _MOST_HELD_OUT)
    training, held_out = (
        tuple(item for group in part for item in group) for part in (groups[count:], groups[:count])
    )
    return Dataset(training, held_out, tuple(problems))


def _fault(item: Item, grammar: CompiledGrammar, call: Call) -> InputError | None:
    """Why generation could not give this label for its text."""
    if not item.label.is_complete:
        return item.error("the label lacks a required field, and the model would learn that; fill it in")
    text = json_text(grammar, item.example.expected)
    try:
        check_reply(call.request(item.example.input), Reply(text))
    except ValidationError as error:
        return item.error(error.problems[0].message, error.problems[0].pointer)
    if not grammar.matches(text):
        return item.error("the grammar cannot write this label; look for a key that the schema does not list")
    return None


def _groups(items: Iterable[Item], seed: int) -> Sequence[list[Item]]:
    """Texts that differ only in case, spacing or punctuation are one group, which the split never parts.

    The order is that of a hash, so it does not depend on the file's, and new labels move few of the old.
    """
    groups: defaultdict[bytes, list[Item]] = defaultdict(list)
    for item in items:
        letters = "".join(filter(str.isalnum, item.example.input.casefold())) or item.example.input
        groups[hashlib.sha256(ascii((seed, letters)).encode()).digest()].append(item)
    return [groups[key] for key in sorted(groups)]
