"""A field table as a few lines that a small model can read: fields, meanings and allowed values.

    Answer with a JSON object with these keys:
    - mood (HAPPY = 1 or SAD = 2): How the writer feels.
    - home (object)
      - city (string, at most 30 characters): For example: "Oslo".
    - work (object, like home)

The text is spent from `Limits.description_characters`, from the root outwards. At each depth the keys come
first, then descriptions, then the rest of each long enum, and then examples and notes on single options.
"""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from dataclasses import field as member

from structgen.compiler import Field, FieldTable, SchemaWarning, Variant
from structgen.generation.prompt import wording

_FEW_LABELS = 8
_NAMED_IN_WARNING = 3


@dataclass(slots=True)
class _FieldLines:
    """The lines of one field, which grow as the budget allows."""

    field: Field
    name: str
    indent: str
    """That of the lines below it."""
    kind: str = ""
    like: str = ""
    texts: list[str] = member(default_factory=list)
    below: list[str | _FieldLines] = member(default_factory=list)

    def lines(self) -> Iterator[str]:
        kind = ", like ".join(filter(None, [self.kind, self.like]))
        heading = f"{self.indent[2:]}- {self.name}" + (f" ({kind})" if kind else "")
        yield f"{heading}: {wording.sentences(self.texts)}" if self.texts else heading
        yield from self.lines_below()

    def lines_below(self) -> Iterator[str]:
        for each in self.below:
            yield from [self.indent + each] if isinstance(each, str) else each.lines()


def describe(fields: FieldTable) -> str:
    """It may say less than the schema does, as the grammar enforces the rest."""
    root = _written(fields.root)
    instruction = wording.description(fields.root)
    return "\n".join(filter(None, [instruction, _request(root), *root.lines_below(), *root.texts]))


def describe_members(field: Field) -> list[str]:
    """Only the lines for an object's keys, as for the arguments of one tool among several."""
    return list(_written(field).lines_below())


def _written(field: Field) -> _FieldLines:
    budget = field.table.limits.description_characters
    describer = _Describer(budget)
    root = describer.write(field)
    if describer.left_out:
        places = [pointer or "the root" for pointer in describer.left_out]
        more = f" and {len(places) - _NAMED_IN_WARNING:,} more" * (len(places) > _NAMED_IN_WARNING)
        warnings.warn(
            f"describing the schema takes over {budget:,} characters, so the "
            f"prompt leaves out all or part of {', '.join(places[:_NAMED_IN_WARNING])}{more}. The grammar "
            "still enforces them; ask for less, or raise the limit with Limits(description_characters=...)",
            SchemaWarning,
            stacklevel=3,
        )
    return root


def _request(root: _FieldLines) -> str:
    if any(isinstance(each, _FieldLines) for each in root.below):
        if all(variant.properties for variant in root.field.variants):
            return "Answer with a JSON object with these keys:"
        return f"Answer with JSON ({root.kind}), where an object has these keys:"
    if root.kind.startswith(("integer", "number")):
        # Asked for JSON, a model starts a list of bullets, and the grammar makes a minus sign of it.
        return f"Answer with one {root.kind} and nothing else."
    return f"Answer with JSON: {root.kind or 'any value'}."


def _definitions(field: Field) -> set[Hashable]:
    return {variant.definition for variant in wording.objects_in(field)}


class _Describer:
    def __init__(self, budget: int) -> None:
        self.left_out: dict[str, None] = {}
        """The pointers of the fields of which something was left out, the outermost first."""
        self._budget = budget
        self._first_uses: dict[Hashable, _FieldLines] = {}

    def write(self, field: Field) -> _FieldLines:
        """The root's description is the user's instruction, which is never cut and so is not counted."""
        root = _FieldLines(field, "", "", wording.kind(field, _FEW_LABELS))
        self._budget -= len(root.kind)
        level = [root]
        while level:
            for step in (self._add_description, self._add_labels, self._add_details):
                for entry in level:
                    step(entry)
            level = [inner for entry in level for inner in self._add_keys(entry)]
        return root

    def _afford(self, length: int, field: Field) -> bool:
        if length > self._budget:
            self.left_out[field.pointer] = None
            return False
        self._budget -= length
        return True

    def _add_description(self, entry: _FieldLines) -> None:
        text = wording.description(entry.field) if entry.indent else ""
        if text and self._afford(len(text) + 2, entry.field):
            entry.texts.append(text)

    def _add_labels(self, entry: _FieldLines) -> None:
        if "…" not in entry.kind:
            return
        kind = wording.kind(entry.field, None)
        if self._afford(len(kind) - len(entry.kind), entry.field):
            entry.kind = kind

    def _add_details(self, entry: _FieldLines) -> None:
        for text in wording.examples(entry.field):
            if self._afford(len(text) + 2, entry.field):
                entry.texts.append(text)
        for note in wording.notes(entry.field):
            if self._afford(len(entry.indent + note) + 1, entry.field):
                entry.below.append(note)

    def _add_keys(self, entry: _FieldLines) -> Iterator[_FieldLines]:
        """A definition's keys are listed where it is first used."""
        objects = list(wording.objects_in(entry.field))
        first = self._first_uses.get(objects[0].definition) if objects else None
        if first and _definitions(first.field) == _definitions(entry.field):
            self._add_likeness(entry, objects[0], first.name)
            return
        for number, variant in enumerate(objects):
            first = self._first_uses.get(variant.definition)
            if len(objects) > 1:
                like = f" (as in {first.name})" if first and first.name and not variant.repeats else ""
                heading = wording.branch("or" if number else "either", variant, like)
                if not self._afford(len(entry.indent + heading) + 1, entry.field):
                    return
                entry.below.append(heading)
            elif first and first.name:
                self._add_likeness(entry, variant, f"{variant.title or 'a branch'} in {first.name}")
            if first is None:
                self._first_uses[variant.definition] = entry
                yield from self._add_properties(entry, variant)

    def _add_likeness(self, entry: _FieldLines, variant: Variant, like: str) -> None:
        if like and not variant.repeats and self._afford(len(f", like {like}"), entry.field):
            entry.like = like

    def _add_properties(self, entry: _FieldLines, variant: Variant) -> Iterator[_FieldLines]:
        for name, field in variant.properties.items():
            inner = _FieldLines(field, name, entry.indent + "  ", wording.kind(field, _FEW_LABELS))
            if self._afford(len(next(inner.lines())) + 1, field):
                entry.below.append(inner)
                yield inner
