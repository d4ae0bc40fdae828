"""A request as chat messages. What is the same for every prompt comes first, so that it stays cached."""

from __future__ import annotations

from functools import lru_cache
from itertools import takewhile

from structgen.compiler import CompiledGrammar
from structgen.generation.prompt.schema_text import describe
from structgen.generation.prompt.synthetic_examples import made_up_examples
from structgen.generation.request import Message, Request


def build_messages(request: Request) -> list[Message]:
    own_system = list(takewhile(lambda message: message.role == "system", request.messages))
    instructions = [
        request.options.system,
        *(message.content for message in own_system),
        _instructions(request.grammar) if isinstance(request.grammar, CompiledGrammar) else None,
    ]
    system = "\n\n".join(text for text in instructions if text)
    messages = [Message("system", system)] if system else []
    for text, answer in shown_examples(request):
        messages += Message("user", text), Message("assistant", answer)
    messages += request.messages[len(own_system) :]
    if request.rejected:
        attempt = request.rejected[-1]
        problems = "".join(f"\n- {problem}" for problem in attempt.problems[:8])
        messages.append(Message("assistant", attempt.text))
        messages.append(Message("user", f"That answer is invalid:{problems}\nWrite a corrected one."))
    return messages


def shown_examples(request: Request) -> tuple[tuple[str, str], ...]:
    return request.options.examples or tuple(own_examples(request))


def own_examples(request: Request) -> list[tuple[str, str]]:
    """Made-up examples have no reasoning and no images, and would teach the model to do without."""
    grammar, options = request.grammar, request.options
    is_suited = options.calibrate and not (options.examples or options.think or request.images)
    return made_up_examples(grammar) if is_suited and isinstance(grammar, CompiledGrammar) else []


@lru_cache(maxsize=64)
def _instructions(grammar: CompiledGrammar) -> str:
    return describe(grammar.fields)
