"""A source that is longer than the context, read chunk by chunk into one answer."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.errors import BudgetError, OptionError, SchemaError, ValidationError
from structgen.generation.backends.base import Backend
from structgen.generation.driver.jobs import Waits
from structgen.generation.driver.merger import Merger, Node
from structgen.generation.driver.partial import partial_grammar
from structgen.generation.driver.plans import fitting_plan, full_plan, lacks_room
from structgen.generation.driver.repairs import Rejections
from structgen.generation.grounding.narrowing import narrow
from structgen.generation.grounding.spans import Span, is_boundary
from structgen.generation.model import Job, LanguageModel
from structgen.generation.policy.weights import Weights
from structgen.generation.request import Request, json_text
from structgen.generation.result import Reply, Result, Usage
from structgen.grammar import Grammar

_SHORTEST_CHUNK = 64
_USUAL_CHUNK = 1024
"""In tokens, or a quarter of the context if that is more. Longer ones cost more a token, and hide more."""
_OVERLAP = 200
"""The least characters that the next chunk reads again, so that an item on the cut is whole in one."""
_BREAKS = ("\n\n", "\n", ". ", "。", " ")


def check_splittable(grammar: Grammar) -> None:
    if not isinstance(grammar, CompiledGrammar):
        raise OptionError("split=True merges several answers, so the target must be a type or a schema")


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
        overlap = min(max(_OVERLAP, (end - start) // 40), (end - start) // 7)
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
        return backend.room(fitting_plan(backend, _part(request, text), weights)) or 0

    if (spare := room("")) < _SHORTEST_CHUNK:
        raise BudgetError(
            f"without its source the prompt leaves {spare:,} tokens, too few for chunks; raise n_ctx",
            needed=_SHORTEST_CHUNK,
            available=spare,
        )
    least = max(min(budget, spare // 2), spare - max(_USUAL_CHUNK, (backend.n_ctx or 0) // 4))
    return chunks(request.source, lambda text: room(text) >= least)


def extract(model: LanguageModel, request: Request, ranges: list[Span]) -> Waits:
    """Each chunk says what it can. If the merged value is invalid, the next best values are tried."""
    grammar, options = request.grammar, request.options
    assert isinstance(grammar, CompiledGrammar)
    reader = _Reader(model, request)
    yield from reader.read({chunk: set() for chunk in ranges})
    rejected: set[tuple[str, str]] = set()
    rejections = Rejections(request)
    while True:
        merger = Merger(grammar.target, reader.answers, rejected)
        if demands := reader.demands(merger.missing):
            yield from reader.read(demands)
            continue
        reply = _reply(grammar, merger.root, reader.results)
        if rejections.forbids(reply):
            return rejections.failure()
        try:
            value = grammar.target.validate(reply.text, options.validation_context)
        except ValidationError as error:
            may_go_on = rejections.add(reply, error)
            facts = merger.root.facts
            faults = {
                (each.pointer, facts[each.pointer].text) for each in error.problems if each.pointer in facts
            }
            if not may_go_on or faults <= rejected or len(rejections.attempts) > options.max_retries:
                return rejections.failure()
            rejected |= faults
        else:
            usage = reply.usage + Usage(retries=len(rejections.attempts))
            return rejections.repaired(Result.of(replace(reply, usage=usage), value))


class _Reader:
    def __init__(self, model: LanguageModel, request: Request) -> None:
        self._model, self._request = model, request
        self._demanded: set[str] = set()
        self.results: list[Result[Any]] = []
        self.answers: list[Node] = []

    def read(self, demands: Mapping[Span, Set[str]]) -> Generator[Sequence[Job], None, None]:
        """Ask each of these chunks, and let it not leave out the fields at its pointers."""
        source = self._request.source
        parts = (_part(self._request, source[slice(*chunk)], demands[chunk]) for chunk in demands)
        for chunk, result in zip(demands, (yield from _results(self._model, parts)), strict=True):
            self.results.append(result)
            if result.error is None:
                self.answers.append(Node.of(result, source, chunk))
        if not self.answers and (error := self.results[0].error):
            raise error

    def demands(self, missing: Mapping[str, Sequence[Span]]) -> dict[Span, set[str]]:
        """Each required field that no chunk has filled is asked of one chunk again, once."""
        found: dict[Span, set[str]] = {}
        for pointer in [each for each in missing if each not in self._demanded]:
            found.setdefault(self._first_able(pointer, missing[pointer]), set()).add(pointer)
        self._demanded.update(missing)
        return found

    def _first_able(self, pointer: str, ranges: Sequence[Span]) -> Span:
        """The first chunk that has a span or a value for the field, if that has to come from the source."""
        for start, end in ranges:
            part = _part(self._request, self._request.source[start:end], {pointer})
            try:
                narrow(part.grammar, part.source, part.options.locale)
            except SchemaError as error:
                message = error.message
            else:
                return start, end
        raise SchemaError(message, pointer=pointer)


def _results(
    model: LanguageModel, requests: Iterable[Request]
) -> Generator[Sequence[Job], None, list[Result[Any]]]:
    """In order. A failure is raised, unless it only says that the chunk has nothing to copy."""
    jobs: list[Job] = []
    running: list[Job] = []
    waiting = iter(requests)
    try:
        while True:
            for job in running:
                if job.result and job.result.error and not isinstance(job.result.error, SchemaError):
                    raise job.result.error
            running = [job for job in running if job.result is None]
            if len(running) < model.width and (request := next(waiting, None)):
                jobs.append(model.start(request))
                running.append(jobs[-1])
            elif running:
                yield running
            else:
                return [job.result for job in jobs if job.result]
    finally:
        for job in running:
            job.cancel()


def _part(request: Request, text: str, demanded: Iterable[str] = ()) -> Request:
    assert isinstance(request.grammar, CompiledGrammar)
    messages = tuple(
        replace(each, content=each.content.replace(request.source, text)) if each.role == "user" else each
        for each in request.messages
    )
    grammar, options = (
        partial_grammar(request.grammar, frozenset(demanded)),
        replace(request.options, split=False),
    )
    return replace(request, grammar=grammar, messages=messages, source=text, options=options)


def _reply(grammar: CompiledGrammar, root: Node, results: Sequence[Result[Any]]) -> Reply:
    nodes = dict(root.walk())
    return Reply(
        json_text(grammar, root.data),
        sum((result.usage for result in results), Usage()),
        tuple(pointer for pointer, node in nodes.items() if node.is_cut),
        {
            at: node.field
            for at, node in nodes.items()
            if not (node.value and isinstance(node.value, dict | list))
        },
        "\n\n".join(result.reasoning for result in results if result.reasoning) or None,
    )
