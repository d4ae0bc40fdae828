"""Mending an invalid answer in place: back to the value that was rejected, and on with its best rival."""

from __future__ import annotations

import heapq
import json
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from structgen.errors import Problem
from structgen.generation.decode.answer import END, REST, Answer, Origin, Step, Verdict
from structgen.generation.decode.confidence import departures
from structgen.generation.decode.fast_forward import decided_steps
from structgen.generation.decode.outline import Value

_MOST_DUPLICATES = 64
"""In one attempt. After that they are left to the validation."""
_MOST_BRANCHES = 256
"""From one value. Each holds a copy of the answer before it."""


class Detour(NamedTuple):
    probability: float
    steps: list[Step]
    """Of the answer before it departs."""
    text: bytes
    departure: Step | tuple[str, Verdict]
    """The next token, or a pointer with the verdict for the other value that `text` ends in."""


class Repairer:
    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._rejected: list[bytes] = []
        """Answers as far as the end of the value that was wrong with them."""
        self._branches: dict[str, list[Detour]] = {}
        self._distinct: set[str] = set()
        """Containers that were rejected for a repeat, and so are watched while they are written."""
        self._duplicates = 0

    def repair(self, problems: Sequence[Problem]) -> bool:
        """Set the answer on another course at its first problem. False where no one value is to blame."""
        values = {value.pointer: value for value in self._answer.outline.values}
        blamed = [values.get(problem.pointer) for problem in problems]
        repeats = [member for value in blamed if value for member in self._repeats_at(value)]
        self._distinct.update(member.parent.pointer for member in repeats if member.parent)
        culprits = [*repeats, *(value for value in blamed if value and not value.is_container)]
        self._duplicates = 0
        return bool(culprits) and self._branch_at(min(culprits, key=lambda value: value.start))

    def avoid_repeat(self) -> bool:
        """Take back a repeat in a container that is known not to allow one."""
        if not self._distinct or self._duplicates >= _MOST_DUPLICATES:
            return False
        containers = (value for value in self._answer.outline.values if value.pointer in self._distinct)
        repeat = next((member for container in containers for member in self._repeats_in(container)), None)
        self._duplicates += repeat is not None
        return repeat is not None and self._branch_at(repeat)

    def _repeats_at(self, value: Value) -> list[Value]:
        siblings = self._repeats_in(value.parent) if value.parent else iter(())
        return [*self._repeats_in(value), *(each for each in siblings if each.pointer == value.pointer)]

    def _repeats_in(self, container: Value) -> Iterator[Value]:
        seen = set()
        for member in (member for member in container.members if member.end):
            text = self._answer.text[member.start : member.end].decode()
            identity = member.pointer if container.kind == "{" else _canonical(text)
            if identity in seen:
                yield member
            seen.add(identity)

    def _branch_at(self, value: Value) -> bool:
        answer = self._answer
        start, end = value.start, value.end or len(answer.text)
        if value.parent and value.parent.pointer in self._distinct:
            # Another key, or an end to the container, does as well as another value.
            start, end = value.lead, value.start if value.parent.kind == "{" else end
        is_number = value.is_number and end > value.start
        self._rejected.append(bytes(answer.text[: end + is_number]))
        before = bytes(answer.text[:start])
        branches = [
            branch for branch in self._branches.get(value.pointer, ()) if branch.text.startswith(before)
        ]
        branches += [*self._other_tokens(start, end, is_number=is_number), *self._other_values(value)]
        fresh = [branch for branch in branches if not self._leads_back(branch.text)]
        if not fresh:
            return False
        best = max(fresh, key=lambda branch: branch.probability)
        self._branches[value.pointer] = [branch for branch in fresh if branch is not best]
        self._follow(best)
        return True

    def _other_tokens(self, start: int, end: int, *, is_number: bool) -> Iterator[Detour]:
        answer = self._answer
        _, rivals = departures(answer, start, end, is_number=is_number)
        for rival in heapq.nlargest(_MOST_BRANCHES, rivals, key=lambda rival: rival.probability):
            if rival.token not in answer.model.end_tokens:
                step = Step(rival.token, Origin.CHOSEN, answer.steps[rival.step].ranking)
                yield Detour(rival.probability, answer.steps[: rival.step], rival.text(answer), step)

    def _other_values(self, value: Value) -> Iterator[Detour]:
        answer = self._answer
        if not (verdict := answer.verdict_on(value)):
            return
        shares = {text: share for text, share in verdict.shares.items() if text != REST}
        if REST in verdict.shares and answer.cursor_at(value.start).fitting(b'"'):
            shares[b'"'] = verdict.shares[REST]
        for text in heapq.nlargest(_MOST_BRANCHES, shares, key=shares.__getitem__):
            start = value.lead if text == END else value.start
            steps = answer.steps[: bisect_right(answer.offsets, start) - 1]
            other = value.pointer, verdict._replace(text=text)
            yield Detour(shares[text], steps, bytes(answer.text[:start]) + text, other)

    def _leads_back(self, text: bytes) -> bool:
        return any(text.startswith(rejected) or rejected.startswith(text) for rejected in self._rejected)

    def _follow(self, branch: Detour) -> None:
        answer = self._answer
        pairs = enumerate(zip(answer.steps, branch.steps, strict=False))
        shared = next((i for i, (ours, theirs) in pairs if ours is not theirs), len(branch.steps))
        answer.rewind(shared)
        for step in branch.steps[len(answer) :]:
            answer.push(step)
        if isinstance(branch.departure, Step):
            answer.push(branch.departure)
        else:
            for step in decided_steps(answer, branch.text[len(answer.text) :]):
                answer.push(step)
            answer.verdicts.update([branch.departure])


def _canonical(text: str) -> str:
    try:
        return json.dumps(json.loads(text), sort_keys=True)
    except (RecursionError, ValueError):  # Too deep, or too many digits.
        return text
