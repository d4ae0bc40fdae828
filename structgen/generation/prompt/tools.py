"""The words of a prompt with tools.

For a model with no form of its own, made-up examples with other tools show one call, two, and none. They
are the same for every request, so they stay in the KV cache. The real tools come after them, beside the
user's first message.
"""

from __future__ import annotations

import json
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.generation.conversation import Message, PastCall
from structgen.generation.prompt.messages import Examples
from structgen.generation.prompt.rewrites import Messages
from structgen.generation.prompt.schema_text import describe_members
from structgen.generation.request import json_text
from structgen.schema.annotations import one_line
from structgen.schema.toolset import ToolsTarget

FINAL_CALL = Message("user", "Give your final answer as a tool call.")

_FIRST_EXAMPLE_CALL = 90_000
"""Apart from the numbers of the conversation's own calls."""


def made_up_examples(grammar: CompiledGrammar) -> Examples:
    target = grammar.target
    assert isinstance(target, ToolsTarget)
    return tuple(
        (_offer(listing, text), json_text(grammar, calls))
        for listing, text, calls in _EXAMPLES
        if target.required <= len(calls) and (target.parallel or len(calls) <= 1)
    )


def offered(grammar: CompiledGrammar, turns: Messages) -> Messages:
    """The tools are listed in the user's first message."""
    first, *others = turns if turns and turns[0].role == "user" else (Message("user", ""), *turns)
    return (replace(first, content=_offer(_listing(grammar), first.content)), *others)


def as_calls(examples: Examples) -> Messages:
    """The user's examples, for a chat template that writes calls itself."""
    turns: list[Message] = []
    numbers = count(_FIRST_EXAMPLE_CALL)
    for text, answer in examples:
        calls = tuple(
            PastCall(next(numbers), call["name"], json.dumps(call["arguments"]))
            for call in json.loads(answer)
        )
        turns += Message("user", text), Message("assistant", "" if calls else "No tool is needed.", calls)
    return tuple(turns)


def in_view(grammar: CompiledGrammar) -> str:
    """For content that is written once the calls are over."""
    return f"You have these tools, but call none now. Answer from their results, if any.\n{_listing(grammar)}"


def after_calls(task: str) -> str:
    return f"Call the tools that you need. Then give your final answer in this form:\n{task}"


def instructions(grammar: CompiledGrammar) -> str:
    target = grammar.target
    assert isinstance(target, ToolsTarget)
    sentences = [
        'You call tools. Answer with a JSON list of calls, each {"name": ..., "arguments": {...}}.',
        "Take the arguments from the request.",
        "Make one call for each thing that is asked." if target.parallel else "Make no more than one call.",
        "" if target.required else "If no tool does what is asked, or the results are in, answer [].",
    ]
    return " ".join(filter(None, sentences))


def _offer(listing: str, text: str) -> str:
    return f"Tools:\n{listing}\n\nRequest: {text}"


@lru_cache(maxsize=64)
def _listing(grammar: CompiledGrammar) -> str:
    assert isinstance(grammar.target, ToolsTarget)
    [array] = grammar.fields.root.variants
    lines = []
    for call in array.items.variants if array.items else ():
        tool = grammar.target.tools[call.properties["name"].options[0].value]
        lines.append(f"{tool.name}: {one_line(tool.description)}" if tool.description else tool.name)
        lines += describe_members(call.properties["arguments"])
    return "\n".join(lines)


def _call(name: str, **arguments: Any) -> dict[str, Any]:
    return {"name": name, "arguments": arguments}


_FERRY = """book_ferry: Book seats on a ferry.
- port (string): Where it goes.
- seats (integer): How many."""
_PAINT = """paint_needed: Calculate the paint for a wall.
- area (number): In square metres.
- coats (integer): The number of coats."""
_BIRD = """bird_diet: Get what a species of bird eats.
- species (string): The name of the bird."""
_EXAMPLES: tuple[tuple[str, str, list[dict[str, Any]]], ...] = (
    (
        f"{_BIRD}\n{_FERRY}",
        "I need three seats on the boat to Tallinn.",
        [_call("book_ferry", port="Tallinn", seats=3)],
    ),
    (_BIRD, "How fast can a falcon fly?", []),
    (
        _PAINT,
        "How much paint do I need for walls of 12.5 and 30 square metres, with 2 coats?",
        [_call("paint_needed", area=12.5, coats=2), _call("paint_needed", area=30, coats=2)],
    ),
    (_BIRD, "What do herons eat?", [_call("bird_diet", species="heron")]),
)
