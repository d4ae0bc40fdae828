"""The last word on a reply, whichever model wrote it: validation, and the spans of verbatim strings."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.errors import Problem
from structgen.generation.grounding.spans import find_span
from structgen.generation.request import Request
from structgen.generation.result import Field, Reply, Result
from structgen.schema.shapes import child_pointer
from structgen.schema.target import invalid


def check_reply(request: Request, reply: Reply) -> Result[Any]:
    """The reply with its value and a `Field` for every leaf, or else a `ValidationError`."""
    grammar, text = request.grammar, reply.text
    if not isinstance(grammar, CompiledGrammar):
        # Token terminals have no meaning in a text, and only the loop can have enforced them.
        if not grammar.program.has_terminals and (mismatch := grammar.mismatch(text)):
            raise invalid(text, Problem("", f"expected {mismatch.expected} at byte {mismatch.offset}"))
        return Result.of(replace(reply, fields={"": Field(), **reply.fields}), text)

    value = grammar.target.validate(text, request.options.validation_context)
    data = json.loads(text)
    verbatim = grammar.target.verbatim_pointers(data) if grammar.verbatim else set()
    fields, problems = {}, []
    ends: dict[str, int] = {}
    for pointer, leaf in leaves(data):
        field = reply.fields.get(pointer, Field())
        if pointer in verbatim and field.span is None:
            # A text that is extracted again is taken for its next mention, if there is one.
            span = find_span(request.source, leaf, ends.get(leaf, 0)) or find_span(request.source, leaf)
            if span is None:
                problems.append(Problem(pointer, f"{leaf!r} is not in the source; copy whole words exactly"))
                continue
            field, ends[leaf] = replace(field, span=span), span[1]
        fields[pointer] = field
    if problems:
        raise invalid(text, *problems)
    return Result.of(replace(reply, fields=fields), value)


def leaves(data: Any, pointer: str = "") -> Iterator[tuple[str, Any]]:
    """The scalars and empty containers of JSON data with their pointers, in the order of the text."""
    pending = [(pointer, data)]
    while pending:
        pointer, data = pending.pop()
        if data and isinstance(data, dict | list):
            members = data.items() if isinstance(data, dict) else enumerate(data)
            pending += reversed([(child_pointer(pointer, key), member) for key, member in members])
        else:
            yield pointer, data
