"""What another attempt may change in an answer that failed a check, and the record of what it did change.

A check that relates several values, such as "the rows add up to the total", is there to find faults of the
source. Other values of the source might pass it, so once it has failed, all that was read has to stay.
"""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from structgen.errors import Attempt, Problem, ValidationError
from structgen.generation.driver.validation import with_fields
from structgen.generation.grounding.mentions import leaves
from structgen.generation.grounding.spans import spans_of
from structgen.generation.grounding.values import READ_AS, identity
from structgen.generation.request import Request
from structgen.generation.result import Repair, Reply, Result
from structgen.readings import readings
from structgen.schema.grounded import GroundedKind
from structgen.schema.target import parse_json

_KINDS: tuple[GroundedKind, ...] = ("number", "date", "time", "date-time")


class Rejections:
    """The answers to one request that have failed validation so far."""

    def __init__(self, request: Request) -> None:
        self.attempts: list[Attempt] = []
        self._request = request
        self._replies: list[Reply] = []
        self._cause: BaseException | None = None
        self._fixed: dict[str, Hashable] | None = None
        """The values that were read, once a check of several values has failed."""

    def add(self, reply: Reply, error: ValidationError) -> bool:
        """Whether another attempt could pass without changing a value that has to stay."""
        self.attempts += error.attempts
        self._replies.append(reply)
        self._cause = error.__cause__
        if not (relations := [problem for problem in error.problems if problem.relates_values]):
            return True
        self._fixed = self._read(reply.text)
        free = [pointer for pointer, _ in leaves(json.loads(reply.text)) if pointer not in self._fixed]
        return all(any(_is_within(each, problem.pointer) for each in free) for problem in relations)

    def forbids(self, reply: Reply) -> bool:
        """Whether it changes, drops or adds a value of the source, where those have to stay."""
        with suppress(ValidationError):
            return self._fixed is not None and self._read(reply.text) != self._fixed
        return False

    def repaired(self, result: Result[Any]) -> Result[Any]:
        """A valid result, with a `Repair` for each value in which it differs from the first answer."""
        if not self.attempts:
            return result
        own = {repair.pointer: repair for repair in _differences(self.attempts, result.text)}
        return replace(result, repairs=(*own.values(), *result.repairs))

    def failure(self, cause: BaseException | None = None) -> Result[Any]:
        error = ValidationError(*self.attempts)
        error.__cause__ = cause or self._cause
        return rejection(self._request, error, self._replies)

    def _read(self, text: str) -> dict[str, Hashable]:
        """The values of an answer that the source has, whether or not their types demand that."""
        data, target = parse_json(text), self._request.target
        marked = {*target.verbatim_pointers(data), *target.grounded_pointers(data)} if target else set()
        found = {}
        for pointer, leaf in leaves(json.loads(text, parse_int=str, parse_float=str)):
            if isinstance(leaf, str) and leaf:
                value = next((each for kind in _KINDS if (each := identity(kind, leaf)) is not None), leaf)
                # An image has no text in which to look a value up.
                if pointer in marked or self._request.images or self._source_has(leaf, value):
                    found[pointer] = value
        return found

    def _source_has(self, text: str, value: Hashable) -> bool:
        if spans_of(self._request.source.casefold()).mentions(text.casefold()):
            return True
        return not isinstance(value, str) and not self._spelled.isdisjoint(
            (value, identity("number", text.removeprefix("-")))
        )

    @cached_property
    def _spelled(self) -> set[Hashable]:
        source, locale = self._request.source, self._request.options.locale
        found = (each for kind in _KINDS for each in readings(source, READ_AS[kind], locale))
        return {value for each in found for value in each.values}


def rejection(request: Request, error: ValidationError, replies: Sequence[Reply] = ()) -> Result[Any]:
    """A failure whose `fields` are those of `error.rejected`, so that a person can check the values."""
    failure = Result.failure(error)
    if request.target is None or (data := error.rejected) is None:
        return failure
    reply = next((each for each in replies if _data(each.text) == data), Reply(json.dumps(data)))
    with suppress(ValidationError):
        reply = with_fields(request, reply)
    return replace(failure, fields=reply.fields)


def _differences(attempts: Sequence[Attempt], text: str) -> Iterator[Repair]:
    before, after = (dict(leaves(_data(each))) for each in (attempts[0].text, text))
    problems = [problem for attempt in attempts for problem in attempt.problems]
    if "" in before or "" in after:
        before, after = ({"": _data(each)} for each in (attempts[0].text, text))
    for pointer in before | after:
        old, new = before.get(pointer), after.get(pointer)
        if old != new or isinstance(old, bool) != isinstance(new, bool):
            yield Repair(pointer, old, new, _cause(pointer, problems).message)


def _cause(pointer: str, problems: Sequence[Problem]) -> Problem:
    """The problem at the value, or else the nearest around it, or else the first."""
    around = (problem for problem in problems if _is_within(pointer, problem.pointer))
    return max(around, key=lambda problem: len(problem.pointer), default=problems[0])


def _is_within(pointer: str, container: str) -> bool:
    return f"{pointer}/".startswith(f"{container}/")


def _data(text: str) -> Any:
    """A text that is not JSON stands for itself."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
