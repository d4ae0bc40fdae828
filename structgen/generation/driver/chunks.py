"""A source that is longer than the context, extracted from chunk by chunk into one list."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.errors import BudgetError, OptionError
from structgen.generation.backends.base import Backend
from structgen.generation.driver.jobs import Waits
from structgen.generation.driver.plans import full_plan, lacks_room
from structgen.generation.driver.validation import check_reply
from structgen.generation.grounding.spans import is_boundary
from structgen.generation.model import Job, LanguageModel
from structgen.generation.policy.weights import Weights
from structgen.generation.request import Request
from structgen.generation.result import Field, Reply, Result, Usage
from structgen.grammar import Grammar
from structgen.matching import Cursor

_OVERLAP = 0.15
"""The share of a chunk that the next one reads again, so that an item on the cut is whole in one."""
_SHORTEST_CHUNK = 64
_BREAKS = ("\n\n", "\n", ". ", "。", " ")

Span = tuple[int, int]


def check_splittable(grammar: Grammar) -> None:
    if not isinstance(grammar, CompiledGrammar) or Cursor(grammar.program).allowed_bytes().strip() != b"[":
        raise OptionError("split=True merges the items of several answers, so the target must be a list")


def chunks(source: str, fits: Callable[[str], bool]) -> list[Span]:
    """Overlapping ranges that cover the source, each about as long as fits, cut at natural breaks."""
    found: list[Span] = []
    start, size = 0, _SHORTEST_CHUNK
    while True:
        while start + size < len(source) and fits(source[start : start + size]):
            size = size * 5 // 4 + 1
        while size > 1 and not fits(source[start : start + size]):
            size = size * 9 // 10
        if start + size >= len(source):
            return [*found, (start, len(source))]
        end = _break_before(source, start + size // 2 + 1, start + size)
        found.append((start, end))
        overlap = int((end - start) * _OVERLAP)
        start = _break_before(source, max(start + 1, end - 2 * overlap), max(start + 1, end - overlap))


def _break_before(source: str, low: int, high: int) -> int:
    for separator in _BREAKS:
        if (at := source.rfind(separator, low, high)) >= 0:
            return at + len(separator)
    return next((cut for cut in range(high, low, -1) if is_boundary(source, cut)), high)


def split(backend: Backend, request: Request, weights: Weights) -> list[Span]:
    """The chunks of the source, or none if the context has room for all of it and an answer."""
    budget = request.options.max_tokens + request.options.think
    if not lacks_room(backend, full_plan(request, weights), budget, 1 / 2):
        return []
    if not any(each.role == "user" and request.source in each.content for each in request.messages):
        raise OptionError("split=True cuts the source inside the prompt, so one user message must hold it")

    def room(text: str) -> int:
        return backend.room(full_plan(_part(request, text), weights)) or 0

    if (spare := room("")) < _SHORTEST_CHUNK:
        raise BudgetError(
            f"without its source the prompt leaves {spare:,} tokens, too few for chunks; raise n_ctx",
            needed=_SHORTEST_CHUNK,
            available=spare,
        )
    return chunks(request.source, lambda text: room(text) >= min(budget, spare // 2))


def extract(model: LanguageModel, request: Request, ranges: list[Span]) -> Waits:
    """Each chunk is a request of its own, and the merged answer is validated again."""
    jobs: list[Job] = []
    try:
        while True:
            results = [job.result for job in jobs if job.result is not None]
            if failure := next((result for result in results if result.error), None):
                return failure
            if len(results) == len(ranges):
                return check_reply(request, merge(ranges, results))
            for start, end in ranges[len(jobs) : len(results) + model.width]:
                jobs.append(model.start(_part(request, request.source[start:end])))
            yield [job for job in jobs if job.result is None]
    finally:
        for job in jobs:
            job.cancel()


def _part(request: Request, text: str) -> Request:
    messages = tuple(
        replace(each, content=each.content.replace(request.source, text)) if each.role == "user" else each
        for each in request.messages
    )
    return replace(request, messages=messages, source=text, options=replace(request.options, split=False))


def merge(ranges: list[Span], replies: list[Result[Any]]) -> Reply:
    """One list of all items, less those that a chunk saw again in its overlap with the one before."""
    items: list[Any] = []
    fields: dict[str, Field] = {}
    truncated: list[str] = []
    earlier: Counter[str] = Counter()
    earlier_end = 0
    for (start, end), reply in zip(ranges, replies, strict=True):
        by_item: dict[str, dict[str, Field]] = {}
        for pointer, field in reply.fields.items():
            index, slash, rest = pointer[1:].partition("/")
            span = field.span and (field.span[0] + start, field.span[1] + start)
            by_item.setdefault(index, {})[slash + rest] = replace(field, span=span)
        seen: Counter[str] = Counter()
        for number, item in enumerate(json.loads(reply.text)):
            key, own = json.dumps(item), by_item[str(number)]
            seen[key] += 1
            if earlier[key] and all(not field.span or field.span[1] <= earlier_end for field in own.values()):
                earlier[key] -= 1
                continue
            fields.update((f"/{len(items)}{rest}", field) for rest, field in own.items())
            cut = (pointer for pointer in reply.truncated if f"{pointer}/".startswith(f"/{number}/"))
            truncated += (f"/{len(items)}{pointer.removeprefix(f'/{number}')}" for pointer in cut)
            items.append(item)
        if "" in reply.truncated and "" not in truncated:
            truncated.insert(0, "")
        earlier, earlier_end = seen, end
    reasoning = "\n\n".join(reply.reasoning for reply in replies if reply.reasoning) or None
    usage = sum((reply.usage for reply in replies), Usage())
    return Reply(json.dumps(items, ensure_ascii=False), usage, tuple(truncated), fields, reasoning)
