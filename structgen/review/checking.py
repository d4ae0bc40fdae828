"""The entries of a form as JSON data, with what is wrong with them in plain words.

The page knows an entry by its path: the positions that lead to it, such as `/3/0/1`.
"""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.errors import ValidationError
from structgen.pipeline.labels.checks import as_answer
from structgen.review.entries import Entry
from structgen.review.form import Form, Shape, json_text
from structgen.review.spelling import possible_values
from structgen.schema.shapes import child_pointer

_JARGON = (
    (r"^(Value error|Assertion failed), ", ""),
    (r"^(Input|String|Value|Decimal input|List|Set|Tuple|Dictionary) should", "Should"),
    (r" after validation, not \d+$", ""),
)


@dataclass(frozen=True, slots=True)
class Problem:
    path: str
    message: str
    choices: tuple[str, ...] = ()
    """The texts that it may mean, for the person to pick from."""


@dataclass(slots=True)
class Checked:
    value: Any = None
    """As a label has it, with null for a key that is left out. A text that cannot be read stays a text."""
    problems: list[Problem] = field(default_factory=list)
    readings: dict[str, str] = field(default_factory=dict)
    """By path, how a text was understood, where it is spelt in another way."""

    def verdict(self) -> dict[str, Any]:
        """As the page is sent it."""
        return {"problems": list(map(asdict, self.problems)), "readings": self.readings}


@dataclass(frozen=True, slots=True)
class Checker:
    grammar: CompiledGrammar
    form: Form
    locale: str | None = None
    context: Any = None

    def check(self, entry: Entry) -> Checked:
        reader = _Reader(self.form, self.locale)
        checked = reader.checked
        checked.value = reader.value(Form.ROOT, entry, "", "")
        unread = [problem.path for problem in checked.problems]
        try:
            self.grammar.target.validate(json.dumps(as_answer(checked.value, self.form.table)), self.context)
        except ValidationError as error:
            for problem in error.problems:
                path = reader.paths.get(problem.pointer, "")
                # What could not be read is also of the wrong type, and spoils all that is around it.
                if not any(f"{each}/".startswith(f"{path}/") for each in unread):
                    checked.problems.append(Problem(path, _plain(problem.message)))
        return checked


class _Reader:
    def __init__(self, form: Form, locale: str | None) -> None:
        self._form, self._locale = form, locale
        self.checked = Checked()
        self.paths: dict[str, str] = {}
        """By JSON pointer."""

    def value(self, slot: int, entry: Entry, pointer: str, path: str) -> Any:
        self.paths[pointer] = path
        shapes = self._form.slots[slot].shapes
        if entry.shape is None or entry.shape not in range(len(shapes)):
            if not self._form.slots[slot].optional:
                self._complain(path, "Needs a value")
            return None
        shape = shapes[entry.shape]
        match shape.kind:
            case "record":
                return self._record(shape, entry, pointer, path)
            case "list":
                return [
                    self.value(shape.slot_of(index), child, f"{pointer}/{index}", f"{path}/{index}")
                    for index, child in enumerate(entry.children)
                ]
            case "choice" if any(choice.text == entry.text for choice in shape.choices):
                return json.loads(entry.text)
            case "choice":
                return self._complain(path, "Choose a value from the list")
        return self._scalar(shape, entry, path)

    def _record(self, shape: Shape, entry: Entry, pointer: str, path: str) -> dict[str, Any]:
        record: dict[str, Any] = {}
        for index, child in enumerate(entry.children):
            key, slot = child.key or "", shape.slot_of(index)
            if key in record:
                self._complain(f"{path}/{index}", f"The name “{key}” is used twice")
                continue
            record[key] = self.value(slot, child, child_pointer(pointer, key), f"{path}/{index}")
            is_absent = record[key] is None and not self._form.slots[slot].nullable
            if is_absent and as_answer({key: None}, self._form.table, pointer):
                del record[key]  # Another branch of the union allows null here, so null would be taken as is.
        return record

    def _scalar(self, shape: Shape, entry: Entry, path: str) -> Any:
        try:
            values = possible_values(shape.type, entry.text, self._locale, is_copied=entry.copied)
        except ValueError as error:
            self._complain(path, str(error))
            return entry.text
        texts = tuple(each if isinstance(each, str) else json_text(each) for each in values)
        if len(values) > 1:
            self._complain(path, f"This may be {' or '.join(texts)}; choose one", texts)
            return entry.text
        if shape.type != "json" and texts[0] != entry.text:
            self.checked.readings[path] = texts[0]
        return values[0]

    def _complain(self, path: str, message: str, choices: tuple[str, ...] = ()) -> None:
        self.checked.problems.append(Problem(path, message, choices))


def _plain(message: str) -> str:
    for pattern, words in _JARGON:
        message = re.sub(pattern, words, message)
    return message[:1].upper() + message[1:]
