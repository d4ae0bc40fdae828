"""A run under review: what the page is told of each record, and the changes that it may make."""

from __future__ import annotations

import threading
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from structgen.errors import InputError
from structgen.generation.grounding.mentions import leaves
from structgen.pipeline.fingerprints import digest
from structgen.review.checking import Checker
from structgen.review.entries import Entry, Origin, blank_entry, entry_of, slots_by_origin
from structgen.review.form import Form, json_text
from structgen.review.originals import Originals
from structgen.review.run import Item, by_doubt, reason, words_of
from structgen.review.store import Store, Work

Status = Literal["failed", "doubtful", "unchecked", "edited", "accepted", "wrong"]
Json = dict[str, Any]


class Change(BaseModel):
    """The parts of a record's work that the page has changed. The others are left out."""

    revision: str
    label: Entry | None = None
    draft: Entry | None = None
    fault: str | None = None


class ConflictError(InputError):
    def __init__(self, state: Json) -> None:
        super().__init__("This record was changed in another tab.")
        self.state = state


class Review:
    """Threads may share it."""

    def __init__(
        self, output: Path, items: list[Item], originals: Originals, store: Store, checker: Checker
    ) -> None:
        self.output, self.in_order, self.items = output, items, by_doubt(items)
        self.originals, self.store, self.checker = originals, store, checker
        self._form = checker.form
        self._lock = threading.Lock()

    def overview(self) -> Json:
        return {
            "id": digest(str(self.store.path)),
            "name": self.output.name,
            "stem": self.output.stem,
            "labels": str(self.store.path),
            "position": self.store.position,
            "slots": [self._slot(number) for number in range(len(self._form.slots))],
        }

    def rows(self) -> list[Json]:
        work = self.work()
        return [
            {"key": key, "id": str(item.id), "doubts": item.doubts, "preview": item.preview}
            | {"status": _status(item, work[key])}
            | ({"preview": words_of(label["expected"])[:80]} if (label := work[key].label) else {})
            for key, item in self.items.items()
        ]

    def work(self) -> dict[str, Work]:
        with self._lock:
            self.store.refresh()
            return {key: self.store[key] for key in self.items}

    def search(self, words: str) -> list[str]:
        """The records that have each of the words in their id, their values, their notes or a short text."""
        wanted, found = words.casefold().split(), []
        for key, work in self.work().items():
            item = self.items[key]
            mine = [work.label and work.label["expected"], work.draft, work.fault]
            known = f"{item.id} {item.words} {words_of(mine)} {self.originals.text_at_hand(item)}".casefold()
            if all(word in known for word in wanted):
                found.append(key)
        return found

    def record(self, item: Item) -> Json:
        line = item.line
        answer = self._entry(line, _answer(line))
        with self._lock:
            self.store.refresh()
            work = self.store[item.key]
        return {
            "key": item.key,
            "id": str(item.id),
            "error": reason(line),
            "warning": line.get("warning"),
            "model": line.get("model"),
            "original": self.originals.describe(item),
            "answer": _sent(answer),
            "fields": self._fields(line, answer),
            "state": self._state(item, work),
        }

    def change(self, item: Item, change: Change) -> Json:
        """The record's new state, once that is on disk."""
        parts: Json = {"fault": change.fault} if "fault" in change.model_fields_set else {}
        draft = change.draft and self.checker.check(change.draft)
        if "draft" in change.model_fields_set:
            parts["draft"] = draft and {"value": draft.value}
        if "label" in change.model_fields_set:
            parts["label"] = change.label and self._label(item, change.label)
        with self._lock:
            self.store.refresh()
            before = self.store[item.key]
            after = replace(before, **parts)
            # A request whose reply was lost comes again with the old revision, and changes nothing.
            if change.revision != _revision(before) and after != before:
                raise ConflictError(self._state(item, before))
            self.store[item.key] = after
        # A draft that was just checked knows which of its texts were copied, and the stored one does not.
        return self._state(item, after) | (draft.verdict() if draft else {})

    def move_to(self, item: Item) -> None:
        with self._lock:
            self.store.move_to(item.key)

    def _label(self, item: Item, entry: Entry) -> Json:
        checked = self.checker.check(entry)
        if checked.problems:
            raise InputError(f"This record cannot be accepted yet. {checked.problems[0].message}")
        source = self.originals.reference(item, self.store.path.parent)
        return {"id": item.id, **source, "expected": checked.value, "digest": item.key}

    def _state(self, item: Item, work: Work) -> Json:
        line = item.line
        label = work.label and self._entry(line, work.label["expected"])
        draft = work.draft and self._entry(line, work.draft["value"])
        shown = draft or label or self._entry(line, _answer(line))
        return {
            "revision": _revision(work),
            "status": _status(item, work),
            "work": {"label": label and _sent(label), "draft": draft and _sent(draft), "fault": work.fault},
            **self.checker.check(shown).verdict(),
        }

    def _entry(self, line: Json, value: Any) -> Entry:
        return entry_of(self._form, Form.ROOT, value, Origin("", _answer(line)))

    def _fields(self, line: Json, answer: Entry) -> dict[str, Json]:
        """By pointer, with each alternative as an entry, and a note on what was cut or repaired."""
        fields = {
            pointer: dict(line.get("fields", {}).get(pointer, {})) for pointer, _ in leaves(_answer(line))
        }
        notes = {
            "review": None,
            "repaired": "The model's first value was rounded, or replaced after it failed a check.",
            "truncated": "This was cut short, and may be incomplete.",
        }
        for name, note in notes.items():
            for pointer in line.get(name, ()):
                fields.setdefault(pointer, {}).update(needs_review=True, note=note)
        for pointer, slot in slots_by_origin(self._form, Form.ROOT, answer):
            if weighed := fields.get(pointer, {}).get("alternatives"):
                fields[pointer]["alternatives"] = [
                    {
                        "entry": _sent(entry_of(self._form, slot, each["value"])),
                        "probability": each["probability"],
                    }
                    for each in weighed
                ]
        return fields

    def _slot(self, number: int) -> Json:
        slot = self._form.slots[number]
        shapes = [
            asdict(shape) | {"number": index, "blank": _sent(blank_entry(self._form, number, index))}
            for index, shape in enumerate(slot.shapes)
        ]
        blank = _sent(entry_of(self._form, number, None))
        return {"description": slot.description, "optional": slot.optional, "shapes": shapes, "blank": blank}


def _answer(line: Json) -> Any:
    return line.get("value", line.get("rejected"))


def _sent(entry: Entry) -> Json:
    return entry.model_dump(exclude_unset=True)


def _revision(work: Work) -> str:
    """Of the work's content, so it holds when the server has been started again."""
    return digest(json_text(asdict(work)))


def _status(item: Item, work: Work) -> Status:
    if work.fault is not None:
        return "wrong"
    if work.label is not None and (work.draft is None or work.draft["value"] == work.label["expected"]):
        return "accepted"
    if work.draft is not None:
        return "edited"
    return "failed" if item.has_failed else "doubtful" if item.doubts else "unchecked"
