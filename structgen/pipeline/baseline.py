"""A score as a JSON file, and what has changed since such a file was saved.

The saved values are scored again with today's labels and comparers. So a corrected label, a new record or
another order of records is never taken for a change in the extraction.
"""

from __future__ import annotations

import json
import os
from collections import defaultdict, deque
from collections.abc import Mapping, Sized
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from structgen.errors import InputError
from structgen.files import decode_text
from structgen.pipeline.metrics.scorecard import Counts, RecordScore, Scorecard

FORMAT = "structgen-eval"
VERSION = 2
"""Version 1 knows a document by its text, and not by its bytes."""


@dataclass(frozen=True, slots=True)
class Change:
    """A record whose differences from its label are not what they were."""

    before: RecordScore
    after: RecordScore

    @property
    def direction(self) -> str:
        before, after = (
            (record.error is None, record.counts.f1, -len(record.differences))
            for record in (self.before, self.after)
        )
        return "worse" if after < before else "better" if after > before else "changed"

    def __str__(self) -> str:
        before, after = _faults(self.before), _faults(self.after)
        lines = [f"record {self.after.id} ({self.direction})"]
        lines += [f"  now {text}" for fault, text in after.items() if fault not in before]
        lines += [f"  was {text}" for fault, text in before.items() if fault not in after]
        return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class Drift:
    """Two scores of the records that both runs have, and the records that changed, worse ones first."""

    before: Scorecard
    after: Scorecard
    changes: tuple[Change, ...]

    @property
    def drop(self) -> float:
        """How far F1 fell. It is negative where F1 rose."""
        return self.before.f1 - self.after.f1


class Baseline:
    """The extracted values in a file that `Score.to_json` wrote."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._name = os.fspath(path)
        remedy = "make one with `structgen eval --json FILE`"
        try:
            saved = json.loads(decode_text(Path(path).read_bytes(), self._name))
            if saved["format"] == FORMAT and saved["version"] not in range(1, VERSION + 1):
                raise InputError(
                    f"the baseline is in version {saved['version']} of the format, "
                    f"and this structgen reads up to {VERSION}; {remedy}",
                    path=self._name,
                )
            self._records = [(str(r["key"]), r["extracted"], r.get("error")) for r in saved["records"]]
            self._keys_by_id = {r.get("id"): str(r["key"]) for r in saved["records"] if saved["version"] == 1}
        except OSError as error:
            raise InputError(
                f"cannot read the baseline ({error.strerror}); {remedy}", path=self._name
            ) from None
        except json.JSONDecodeError as error:
            message = f"the baseline is not valid JSON ({error.msg}); {remedy}"
            raise InputError(message, path=self._name, line=error.lineno, column=error.colno) from None
        except (KeyError, TypeError, ValueError, RecursionError):
            raise InputError(f"this is not a saved score; {remedy}", path=self._name) from None

    def drift(self, score: Scorecard) -> Drift:
        saved: defaultdict[str, deque[tuple[Any, str | None]]] = defaultdict(deque)
        for key, extracted, error in self._records:
            saved[key].append((extracted, error))
        pairs = []
        for record in score.records:
            if saved[key := self._key(record, saved)]:
                extracted, error = saved[key].popleft()
                leaves = tuple(score.aligner.align(record.expected, extracted))
                before = replace(record, extracted=extracted, error=error, comparisons=leaves, truncated=())
                pairs.append(Change(before, record))
        if not pairs:
            raise InputError("the baseline has none of these records; save a new one", path=self._name)
        changes = [pair for pair in pairs if _faults(pair.before).keys() != _faults(pair.after).keys()]
        return Drift(
            replace(score, records=tuple(pair.before for pair in pairs), seconds=None),
            replace(score, records=tuple(pair.after for pair in pairs), seconds=None),
            tuple(sorted(changes, key=lambda change: change.direction != "worse")),
        )

    def _key(self, record: RecordScore, saved: Mapping[str, Sized]) -> str:
        """As the baseline's version made it."""
        if not self._keys_by_id or record.file is None:
            return record.key
        # Imported here, since scoring needs only the standard library.
        from structgen.pipeline.inputs.stored_digests import version_1_digest

        key = version_1_digest("", record.file)
        # Another version of a library may give another text, and the record is compared all the same.
        return key if saved.get(key) else self._keys_by_id.get(record.id, record.key)


def _faults(record: RecordScore) -> dict[tuple[str, ...], str]:
    """What is wrong with a record, under keys that do not depend on the order of list items."""
    if record.error is not None:
        return {(): f"failed: {record.error}"}
    seen: defaultdict[str, int] = defaultdict(int)
    faults: dict[tuple[str, ...], str] = {}
    for leaf in record.differences:
        fault = str(replace(leaf, pointer=None))
        seen[fault] += 1
        faults[fault, str(seen[fault])] = str(leaf)
    return faults


def to_json(score: Scorecard) -> str:
    summary = {
        "format": FORMAT,
        "version": VERSION,
        **_figures(score.counts),
        "f1_interval": [round(bound, 4) for bound in score.interval],
        "exact_match": round(score.exact_match, 4),
        "validity": round(score.validity, 4),
        "seconds_per_record": score.seconds and round(score.seconds / len(score.records), 4),
        "fields": {name: _figures(counts) for name, counts in score.fields.items()},
        "confusions": {name: [each._asdict() for each in found] for name, found in score.confusions.items()},
        "records": [_record(record) for record in score.records],
    }
    return json.dumps(summary, indent=2, ensure_ascii=False).encode(errors="backslashreplace").decode() + "\n"


def _figures(counts: Counts) -> dict[str, float]:
    shares = {"f1": counts.f1, "precision": counts.precision, "recall": counts.recall}
    return {name: round(share, 4) for name, share in shares.items()} | asdict(counts)


def _record(record: RecordScore) -> dict[str, Any]:
    differences = [
        {"field": leaf.field, "expected": leaf.expected, "extracted": leaf.extracted}
        for leaf in record.differences
    ]
    extras = {"error": record.error, "truncated": record.truncated, "differences": differences}
    present = {name: value for name, value in extras.items() if value}
    return {"id": record.id, "key": record.key, "extracted": record.extracted, **present}
