"""The model's priors: the probability that it gives each option when the user's text is only "N/A".

They are measured once for a target and its instructions, by an attempt whose answer is never validated.
A user's examples bias the model as the user's data does, so with those no priors are measured.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import replace

from structgen.compiler import CompiledGrammar
from structgen.errors import ModelError, StructgenError
from structgen.generation.backends.base import Attempt, Backend, Plan
from structgen.generation.conversation import Message
from structgen.generation.driver.plans import full_plan
from structgen.generation.prompt.tools import tools_of
from structgen.generation.request import Options

_NO_TEXT = "N/A"
_KEPT = 64
_BUDGET = 256


class PriorCache:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._attempts: OrderedDict[Hashable, Attempt] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type[PriorCache], tuple[Backend]]:
        return PriorCache, (self._backend,)

    def measurement(self, plan: Plan) -> Attempt | None:
        """The attempt whose `priors` serve this plan. All requests that need it share it."""
        request, options = plan.request, plan.request.options
        has_choices = isinstance(request.grammar, CompiledGrammar) and request.grammar.fields.has_choices
        if tools_of(request) or not (has_choices and options.calibrate and options.sampler.is_greedy):
            return None
        state = self._backend.state()
        if state is None or not plan.weights.prior or options.examples or request.images or options.think:
            return None
        system = tuple(message for message in request.messages if message.role == "system")
        key = request.grammar, system, options.system, options.text_first, plan.weights, state
        with self._lock:
            attempt = self._attempts.pop(key, None)
            if attempt is None or isinstance(attempt.outcome, ModelError):
                blank = replace(
                    request,
                    messages=(*system, Message("user", _NO_TEXT)),
                    source=_NO_TEXT,
                    options=Options(system=options.system, text_first=options.text_first, max_tokens=_BUDGET),
                )
                try:
                    attempt = self._backend.attempt(replace(full_plan(blank, plan.weights), priors=None))
                except StructgenError:  # No span of "N/A" fits a verbatim field.
                    return None
            self._attempts[key] = attempt
            if len(self._attempts) > _KEPT:
                self._attempts.popitem(last=False)
            return attempt
