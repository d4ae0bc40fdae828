"""Attempts that are made for what the model says along the way, and whose answers are never validated.

One kind follows a label, to fit weights on. The other answers the text "N/A", which shows what the model
says whatever the text is.
"""

from __future__ import annotations

import threading
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from structgen.compiler import CompiledGrammar
from structgen.errors import BudgetError, ModelError, SchemaError, StructgenError
from structgen.generation.backends.base import Attempt, Backend, Plan
from structgen.generation.choosing.chooser import Blanks
from structgen.generation.choosing.slot import Observation
from structgen.generation.choosing.walking import Walk
from structgen.generation.conversation import Message
from structgen.generation.driver.plans import full_plan
from structgen.generation.request import Options

_NO_TEXT = "N/A"
_KEPT = 64
_BUDGET = 256


class Walking(NamedTuple):
    attempt: Attempt
    observations: list[Observation]

    @classmethod
    def begin(cls, backend: Backend, plan: Plan, label: str | None) -> Walking:
        observations: list[Observation] = []
        return cls(backend.attempt(replace(plan, walk=Walk(label, observations.append))), observations)

    def finish(self) -> Walking:
        while self.attempt.outcome is None:
            self.attempt.advance()
        return self

    @property
    def blanks(self) -> Blanks:
        return {
            slot.pattern: dict(zip((each.text for each in candidates), evidence.value.tolist(), strict=True))
            | {b"": float(evidence.value[[not each.text or bool(each.span) for each in candidates]].sum())}
            for slot, candidates, evidence, _ in reversed(self.observations)
        }


class BlankCache:
    """The answer to no text is made once for a target, its instructions and its examples."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._walks: OrderedDict[Hashable, Walking] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type[BlankCache], tuple[Backend]]:
        return BlankCache, (self._backend,)

    def walking(self, plan: Plan) -> Walking | None:
        """The walk that serves this plan. All requests that need it share it."""
        request, options = plan.request, plan.request.options
        has_choices = isinstance(request.grammar, CompiledGrammar) and request.grammar.fields.has_choices
        if request.tools:  # A model that was not trained on tools favours the first of our list.
            has_choices = not (plan.prompt.form or request.shown_tools) and len(request.tools.tools) > 1
        if not (has_choices and plan.compares_values):
            return None
        state = self._backend.state()
        if state is None or request.is_learnt or request.retrieved or request.images or options.think:
            return None
        system = tuple(message for message in request.messages if message.role == "system")
        key = request.grammar, system, options.system, options.text_first, plan.examples, state
        with self._lock:
            walking = self._walks.pop(key, None)
            if walking is None or isinstance(walking.attempt.outcome, ModelError):
                blank = replace(
                    request,
                    messages=(*system, Message("user", _NO_TEXT)),
                    source=_NO_TEXT,
                    options=Options(
                        system=options.system,
                        examples=options.examples,
                        text_first=options.text_first,
                        max_tokens=_BUDGET,
                        probabilities=True,
                    ),
                )
                try:
                    walking = Walking.begin(self._backend, full_plan(blank), None)
                except StructgenError:  # No span of "N/A" fits a verbatim field.
                    return None
            self._walks[key] = walking
            if len(self._walks) > _KEPT:
                self._walks.popitem(last=False)
            return walking


def walk_labels(
    backend: Backend, blanks: BlankCache, labelled: Iterable[tuple[Plan, str]]
) -> Iterator[list[Observation]]:
    """Batched, and in order. A label that the grammar cannot write, or that has no room, gives none."""
    walks: deque[Walking | None] = deque()
    begun = (_begin(backend, blanks, plan, label) for plan, label in labelled)
    try:
        walks += islice(begun, backend.width)
        while walks:
            outcome = walks[0] and walks[0].finish().attempt.outcome
            if isinstance(outcome, StructgenError) and not isinstance(outcome, BudgetError | SchemaError):
                raise outcome
            yield walking.observations if (walking := walks.popleft()) else []
            walks += islice(begun, 1)
    finally:
        for walking in filter(None, walks):
            walking.attempt.cancel()


def _begin(backend: Backend, blanks: BlankCache, plan: Plan, label: str) -> Walking | None:
    try:
        if not plan.grammar.matches(label):
            return None
    except SchemaError:
        return None
    if blank := blanks.walking(plan):
        plan = replace(plan, blanks=blank.finish().blanks)
    options = replace(plan.request.options, max_tokens=len(label.encode(errors="replace")), end_loops=False)
    return Walking.begin(backend, replace(plan, request=replace(plan.request, options=options)), label)
