"""From a request to the plan that a backend is given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from structgen.errors import Attempt, ImageError, OptionError
from structgen.generation.backends.base import Backend
from structgen.generation.outputs.kinds import output_of
from structgen.generation.outputs.plan import Plan
from structgen.generation.prompt.messages import Examples
from structgen.generation.request import Request


def check_abilities(backend: Backend, request: Request) -> None:
    can, options = backend.abilities, request.options
    if request.images and not can.images:
        remedy = "use a vision model with its projector, which is given as mmproj= or --mmproj"
        raise ImageError(f"the model {backend.name} cannot see images; {remedy}")
    lacking = {
        "think=": not can.reasoning and options.think,
        "probabilities=": not can.probabilities and options.probabilities,
        "a grammar that names tokens": not can.token_terminals and request.grammar.program.has_terminals,
    }
    if wish := next(filter(lacking.__getitem__, lacking), None):
        raise OptionError(
            f"the model {backend.name} cannot honour {wish}; leave it out, or load a local model"
        )


def full_plan(request: Request, examples: Examples | None = None, *, backend: Backend | None = None) -> Plan:
    """Without a `backend`, tools are shown in the form that any model can read."""
    form = backend.own_form(request.tools) if backend and request.tools else None
    return output_of(request, form).plan(examples)


def fitting_plan(backend: Backend, request: Request) -> Plan:
    """Examples of our own must not take the room of the user's own text, or of its answer."""
    plan, options = full_plan(request, backend=backend), request.options
    if plan.examples != options.examples and lacks_room(backend, plan, options.max_tokens, 1 / 8):
        return full_plan(request, (), backend=backend)
    return plan


def lacks_room(backend: Backend, plan: Plan, tokens: int, share: float) -> bool:
    """Whether the prompt leaves neither so many tokens nor that share of the context."""
    room = backend.room(plan)
    return room is not None and room < min(tokens, int((backend.n_ctx or 0) * share))


def corrected(plan: Plan, rejected: Sequence[Attempt]) -> Plan:
    """The plan that shows the model its last answer, and what was wrong with that."""
    request = replace(plan.request, rejected=tuple(rejected))
    return replace(
        plan, request=request, prompt=output_of(request, plan.prompt.form).plan(plan.examples).prompt
    )
