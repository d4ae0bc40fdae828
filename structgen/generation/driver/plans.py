"""From a request to the plan that a backend is given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from structgen.compiler import CompiledGrammar
from structgen.errors import Attempt, ImageError, OptionError
from structgen.generation.backends.base import Backend, Plan
from structgen.generation.grounding.wraps import unwrap
from structgen.generation.prompt.messages import Examples, build_messages, shown_examples
from structgen.generation.request import Request

FEATURES: dict[str, Callable[[Request], object]] = {
    "images": lambda request: request.images,
    "think=": lambda request: request.options.think,
    "a grammar that names tokens": lambda request: request.grammar.program.has_terminals,
}
"""What a backend may lack, and whether a request uses it."""


def check_features(backend: Backend, request: Request) -> None:
    for feature, remedy in backend.lacks.items():
        if FEATURES[feature](request):
            if feature == "images":
                raise ImageError(f"the model {backend.name} cannot see images; {remedy}")
            raise OptionError(f"the model {backend.name} cannot honour {feature}; {remedy}")


def full_plan(request: Request, examples: Examples | None = None) -> Plan:
    examples = shown_examples(request) if examples is None else examples
    return Plan(request, build_messages(_as_shown(request), examples), examples)


def fitting_plan(backend: Backend, request: Request) -> Plan:
    """Examples of our own must not take the room of the user's own text, or of its answer."""
    plan, options = full_plan(request), request.options
    if plan.examples != options.examples and lacks_room(backend, plan, options.max_tokens, 1 / 8):
        return full_plan(request, ())
    return plan


def lacks_room(backend: Backend, plan: Plan, tokens: int, share: float) -> bool:
    """Whether the prompt leaves neither so many tokens nor that share of the context."""
    room = backend.room(plan)
    return room is not None and room < min(tokens, int((backend.n_ctx or 0) * share))


def corrected(plan: Plan, rejected: Sequence[Attempt]) -> Plan:
    """The plan that shows the model its last answer, and what was wrong with that."""
    request = replace(plan.request, rejected=tuple(rejected))
    return replace(plan, request=request, messages=build_messages(_as_shown(request), plan.examples))


def _as_shown(request: Request) -> Request:
    """A model that copies from wrapped prose stops at the end of the line, so it is shown none."""
    if not (isinstance(request.grammar, CompiledGrammar) and request.grammar.verbatim):
        return request
    messages = (
        replace(each, content=unwrap(each.content)) if each.role == "user" else each
        for each in request.messages
    )
    return replace(request, messages=tuple(messages))
