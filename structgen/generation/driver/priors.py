"""A model's leanings: how it answers the same prompt when the user's text says nothing.

They are measured once for a target with its instructions, by a generation of its own. A user's examples
lean the model the way that the user's data does, so with those nothing is taken off.
"""

from __future__ import annotations

import json
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from structgen.errors import ModelError, StructgenError
from structgen.generation.model import Job
from structgen.generation.policy.scorer import Leanings, Weigher
from structgen.generation.request import Message, Options, Request
from structgen.schema.target import Target

_NO_TEXT = "N/A"
_KEPT = 64
_BUDGET = 256
_CHOICES = re.compile(r'"(enum|const|null|boolean)"')


class Calibration(NamedTuple):
    job: Job
    leanings: Leanings
    """Whole once the job has ended."""


class Calibrator:
    def __init__(self, start: Callable[[Request, Weigher], Job]) -> None:
        self._start = start
        self._known: OrderedDict[Hashable, Calibration] = OrderedDict()
        self._lock = threading.Lock()

    def calibration(self, request: Request, weights: Hashable) -> Calibration | None:
        """`weights` tells one state of the model from another, as its adapters can change."""
        options, target = request.options, request.target
        if not (target and options.calibrate and options.sampler.is_greedy and _has_choices(target)):
            return None
        if request.images or options.think or options.examples:
            return None
        system = tuple(message for message in request.messages if message.role == "system")
        key = request.grammar, system, options.system, weights
        blank = replace(
            request,
            messages=(*system, Message("user", _NO_TEXT)),
            source=_NO_TEXT,
            options=Options(system=options.system, max_tokens=_BUDGET, max_retries=0),
        )
        with self._lock:
            known = self._known.pop(key, None)
            if known is None or _was_stopped(known.job):
                leanings: Leanings = {}
                try:
                    known = Calibration(self._start(blank, Weigher(observed=leanings)), leanings)
                except StructgenError:  # No answer is short enough, or none can be copied from no text.
                    return None
            self._known[key] = known
            if len(self._known) > _KEPT:
                self._known.popitem(last=False)
            return known


def _was_stopped(job: Job) -> bool:
    return job.result is not None and isinstance(job.result.error, ModelError)


@lru_cache(maxsize=_KEPT)
def _has_choices(target: Target) -> bool:
    return _CHOICES.search(json.dumps(target.json_schema, default=str)) is not None
