"""The last word on a reply, whichever model wrote it: validation, and where the source has its values."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, time
from typing import Any, TypeAlias

from structgen.compiler import CompiledGrammar
from structgen.compiler.field_table import Variant
from structgen.errors import Problem
from structgen.generation.grounding.mentions import item_pointers, leaves, mentions_of
from structgen.generation.grounding.placement import place
from structgen.generation.grounding.spans import Span, spans_of
from structgen.generation.grounding.values import identity, spelled_values
from structgen.generation.request import Request
from structgen.generation.result import Alternative, Field, Repair, Reply, Result
from structgen.readings import readings
from structgen.schema.grounded import GroundedKind
from structgen.schema.target import invalid

_Kinds: TypeAlias = Mapping[str, GroundedKind]
"""Of the grounded values, by pointer."""


def check_reply(request: Request, reply: Reply) -> Result[Any]:
    """The reply with its value and a `Field` for every leaf, or else a `ValidationError`."""
    grammar, text = request.grammar, reply.text
    if not isinstance(grammar, CompiledGrammar):
        # Token terminals have no meaning in a text, and only the loop can have enforced them.
        if not grammar.program.has_terminals and (mismatch := grammar.mismatch(text)):
            raise invalid(text, Problem("", f"expected {mismatch.expected} at byte {mismatch.offset}"))
        return Result.of(replace(reply, fields={"": Field(), **reply.fields}), text)

    value = grammar.target.validate(text, request.options.validation_context)
    return Result.of(with_fields(request, reply), value)


def with_fields(request: Request, reply: Reply) -> Reply:
    """With a `Field` for every leaf. A value that the source must have, and lacks, is a `ValidationError`."""
    grammar, data = request.grammar, json.loads(reply.text)
    assert isinstance(grammar, CompiledGrammar)
    fields = {pointer: reply.fields.get(pointer, Field()) for pointer, _ in leaves(data)}
    kinds = _grounded_kinds(grammar, data) if grammar.grounded else {}
    located = _located(grammar, request, reply.text, fields, kinds)
    fields = {pointer: located.get(pointer) or replace(field, span=None) for pointer, field in fields.items()}
    if request.options.probabilities:
        fields = {pointer: _with_probabilities(grammar, pointer, field) for pointer, field in fields.items()}
    new = (each for each in _assumed_offsets(request, data, located, kinds) if each not in reply.repairs)
    return replace(reply, fields=fields, repairs=(*reply.repairs, *new))


def _with_probabilities(grammar: CompiledGrammar, pointer: str, field: Field) -> Field:
    variants = [variant for each in grammar.fields.at(pointer) for variant in each.variants]
    if not field.alternatives or not all(variant.options for variant in variants):
        return field
    options = (
        o.value for variant in variants for o in variant.options if not isinstance(o.value, dict | list)
    )
    shares = dict.fromkeys(options, 0.0)
    shares |= {value: share for value, share in field.alternatives if not isinstance(value, dict | list)}
    total = sum(shares.values()) or 1.0
    return replace(field, probabilities={value: share / total for value, share in shares.items()})


def _located(
    grammar: CompiledGrammar, request: Request, text: str, fields: Mapping[str, Field], kinds: _Kinds
) -> dict[str, Field]:
    """The fields whose values the source has, each with its span.

    A span that the reply brings along, as a recording's does, is kept if the value does start there.
    """
    source, data, locale = request.source, json.loads(text), request.options.locale
    verbatim = grammar.target.verbatim_pointers(data) if grammar.verbatim else set()
    spelled = spelled_values(grammar, source, locale)
    # Numbers stay texts, as a float may not hold all of their digits.
    texts = {at: str(leaf) for at, leaf in leaves(json.loads(text, parse_int=str, parse_float=str))}
    mentions: dict[str, Sequence[Span]] = {}
    problems = []
    for pointer, value in leaves(data):
        known, leaf = fields[pointer].span, texts[pointer]
        if pointer in verbatim:
            is_known = known and source[slice(*known)] == leaf
            found = [known] if known and is_known else spans_of(source).mentions(leaf)
            message = f"{leaf!r} is not in the source; copy whole words exactly"
        elif pointer in kinds:
            found = [mention.span for mention in spelled.mentions(kinds[pointer], leaf)]
            message = (
                f"the source does not have the {kinds[pointer]} {leaf}; give one that it has, and add nothing"
            )
        elif any(each.options for each in grammar.fields.at(pointer)) or not (
            found := mentions_of(source, value, locale)
        ):
            continue
        mentions[pointer] = [span for span in found if known and span[0] == known[0]] or found
        if not found:
            problems.append(Problem(pointer, message))
    if problems:
        raise invalid(text, *problems)

    located = {}
    for pointer, span in place(source, mentions, set(item_pointers(data))).items():
        located[pointer] = replace(fields[pointer], span=span)
        if kind := kinds.get(pointer):
            others = dict(spelled.mentions(kind, texts[pointer]))[span]
            located[pointer] = _with_readings(located[pointer], kind, texts[pointer], others)
    return located


def _assumed_offsets(
    request: Request, data: Any, located: Mapping[str, Field], kinds: _Kinds
) -> Iterator[Repair]:
    """A type that demands an offset gets that of UTC where the source names no zone."""
    values = dict(leaves(data))
    timed = {pointer: kind for pointer, kind in kinds.items() if kind in ("time", "date-time")}
    clocks = readings(request.source, "time", request.options.locale) if timed else []
    zoned = {at for clock in clocks if clock.values[0].tzinfo for at in range(clock.start, clock.end)}
    for pointer, kind in timed.items():
        value, span = identity(kind, values[pointer]), located[pointer].span
        if isinstance(value, time | datetime) and value.tzinfo and span and zoned.isdisjoint(range(*span)):
            problem = "the source names no time zone, so UTC was assumed"
            yield Repair(pointer, value.replace(tzinfo=None).isoformat(), values[pointer], problem)


def _grounded_kinds(grammar: CompiledGrammar, data: Any) -> _Kinds:
    """With the values that fit no shape and that Pydantic takes even so, such as "7" for an integer."""
    kinds = grammar.target.grounded_pointers(data)
    for pointer, leaf in leaves(data):
        if pointer not in kinds and isinstance(leaf, str | int | float):
            variants = [variant for field in grammar.fields.at(pointer) for variant in field.variants]
            kind = next((variant.grounded for variant in variants if variant.grounded), None)
            if kind and not any(_holds(variant, leaf) for variant in variants if not variant.grounded):
                kinds[pointer] = kind
    return kinds


def _holds(variant: Variant, leaf: str | float) -> bool:
    if variant.options:
        return any(option.value == leaf for option in variant.options)
    return variant.kind in (("any", "string") if isinstance(leaf, str) else ("any", "integer", "number"))


def _with_readings(field: Field, kind: GroundedKind, own: str, readings: Sequence[str]) -> Field:
    """Readings that the model has not weighed share the value's probability: the source fits each alike."""
    weighed = {identity(kind, str(each.value)): each for each in field.alternatives}
    key = identity(kind, own)
    others = [text for text in readings if identity(kind, text) not in (key, *weighed)]
    if not others:
        return field
    values = [json.loads(text) if kind in ("integer", "number") else text for text in (own, *others)]
    chosen = weighed.get(key, Alternative(values[0], 1.0))
    share = chosen.probability / len(values)
    alternatives = [
        Alternative(chosen.value, share, chosen.raw_probability),
        *(Alternative(value, share) for value in values[1:]),
        *(each for each in field.alternatives if each is not chosen),
    ]
    return replace(field, alternatives=tuple(sorted(alternatives, key=lambda each: -each.probability)))
