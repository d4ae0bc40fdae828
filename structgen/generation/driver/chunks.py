"""A source that is longer than the context, read chunk by chunk into one answer."""

from __future__ import annotations

import json
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import islice
from typing import Any

from structgen.compiler import CompiledGrammar
from structgen.documents.excerpts import Excerpt
from structgen.documents.parts import parts, tokens_for_rows
from structgen.errors import BudgetError, OptionError, SchemaError, ValidationError
from structgen.generation.backends.base import Backend
from structgen.generation.driver.jobs import Waits
from structgen.generation.driver.merger import Fragment, Merger
from structgen.generation.driver.partial import partial_grammar
from structgen.generation.driver.plans import fitting_plan, full_plan
from structgen.generation.driver.repairs import Rejections
from structgen.generation.grounding.narrowing import narrow
from structgen.generation.model import Job, LanguageModel
from structgen.generation.request import Request, json_text
from structgen.generation.result import Reply, Result, Usage
from structgen.grammar import Grammar

_SHORTEST_CHUNK = 64
_USUAL_CHUNK = 1024
"""In tokens, or a quarter of the context if that is more. Longer ones cost more a token, and hide more."""
_UNKNOWN_ROOM = 4000
"""The characters of a chunk for a server that does not tell its context, and may cut a prompt in silence."""


def check_splittable(grammar: Grammar) -> None:
    if not isinstance(grammar, CompiledGrammar):
        raise OptionError("split merges several answers, so the target must be a type or a schema")


def budgeted(request: Request) -> Request:
    """Unless the caller has set `max_tokens`, it grows with the rows of a document or a chunk."""
    options = request.options
    if "max_tokens" not in options.defaults or not (request.document or options.split):
        return request
    budget = options.max_tokens + _rows(request, request.source)
    return replace(
        request, options=replace(options, max_tokens=budget, defaults=options.defaults - {"max_tokens"})
    )


def split(backend: Backend, request: Request) -> list[Excerpt]:
    """The chunks of the source, or none if the context has room for all of it and an answer."""
    options, source = request.options, request.source
    is_implied = request.document is not None and "split" in options.defaults and not request.images
    is_held = any(each.role == "user" and source in each.content for each in request.messages)
    if not (options.split or (is_implied and is_held and request.target is not None)):
        return []
    budget = options.max_tokens + options.think
    most = None if "max_tokens" in options.defaults else budget

    def room(text: str) -> int:
        return backend.room(fitting_plan(backend, _part(request, text))) or 0

    def need(text: str, least: int) -> int:
        return max(least, min(rows := _rows(request, text) + options.think, most or rows))

    whole, n_ctx = backend.room(full_plan(request, backend=backend)), backend.n_ctx or 0
    if whole is None:
        longest = _UNKNOWN_ROOM * (1 if options.split else 8)
        return parts(source, lambda text: len(text) <= longest) if len(source) > longest and is_held else []
    if whole >= need(source, min(budget, n_ctx // 2)):
        return []
    if not is_held:
        raise OptionError("split cuts the source inside the prompt, so one user message must hold it")
    if (spare := room("")) < _SHORTEST_CHUNK:
        raise BudgetError(
            f"without its source the prompt leaves {spare:,} tokens, too few for chunks; raise n_ctx",
            needed=_SHORTEST_CHUNK,
            available=spare,
        )
    least = max(min(budget, spare // 2), spare - max(_USUAL_CHUNK, n_ctx // 4))
    return parts(source, lambda text: room(text) >= need(text, least))


def with_source(request: Request, text: str) -> Request:
    """The request for another text, which takes the place of the source in the user's messages."""
    messages = tuple(
        replace(each, content=each.content.replace(request.source, text)) if each.role == "user" else each
        for each in request.messages
    )
    return replace(request, messages=messages, source=text, document=None)


def _rows(request: Request, text: str) -> int:
    """The tokens that an answer needs for the text's tables, if the target has a list to put them in."""
    fields = request.grammar.fields.walk() if isinstance(request.grammar, CompiledGrammar) else ()
    return tokens_for_rows(text) if any("array" in field.kinds for field in islice(fields, 1000)) else 0


def extract(model: LanguageModel, request: Request, ranges: list[Excerpt]) -> Waits:
    """Each chunk says what it can. If the merged value is invalid, the next best values are tried."""
    grammar, options = request.grammar, request.options
    assert isinstance(grammar, CompiledGrammar)
    reader = _ChunkReader(model, request)
    yield from reader.read({chunk: set() for chunk in ranges})
    rejected: set[tuple[str, str]] = set()
    rejections = Rejections(request)
    while True:
        merger = Merger(grammar.target, list(reader.answers.values()), rejected)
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
            pointers = {each.pointer for each in error.problems}
            faults = {(at, each.text) for at, each in merger.root.scalars.items() if at in pointers}
            if not may_go_on or faults <= rejected or len(rejections.attempts) > options.max_retries:
                return rejections.failure()
            rejected |= faults
        else:
            if reader.rejection is not None:  # The merge has left out the answer that failed.
                raise reader.rejection
            usage = reply.usage + Usage(retries=len(rejections.attempts))
            return rejections.repaired(Result.of(replace(reply, usage=usage), value))


class _ChunkReader:
    def __init__(self, model: LanguageModel, request: Request) -> None:
        self._model, self._request = model, request
        self._demanded: dict[Excerpt, set[str]] = {}
        self.results: list[Result[Any]] = []
        self.answers: dict[Excerpt, Fragment] = {}
        """The latest for each chunk."""
        self.rejection: ValidationError | None = None
        """Of a chunk whose answer is invalid. It is merged all the same, so that `rejected` is whole."""

    def read(self, demands: Mapping[Excerpt, Set[str]]) -> Generator[Sequence[Job], None, None]:
        """Ask each of these chunks, and let it not leave out the fields at its pointers."""
        jobs: dict[Excerpt, Job] = {}
        try:
            for chunk, pointers in demands.items():
                self._demanded.setdefault(chunk, set()).update(pointers)
                jobs[chunk] = self._model.start(_part(self._request, chunk.text, self._demanded[chunk]))
                most = self._model.width - 1 if len(jobs) < len(demands) else 0
                while len(running := _running(jobs.values())) > most:
                    yield running
        finally:
            for job in jobs.values():
                job.cancel()
        for chunk, result in ((chunk, job.result) for chunk, job in jobs.items() if job.result):
            self.results.append(result)
            if isinstance(result.error, ValidationError):
                self.rejection = result.error
                result = replace(result, text=json.dumps(result.error.rejected), error=None)
            if result.error is None:
                self.answers[chunk] = Fragment.of(result, chunk)
        if not self.answers and (error := self.results[0].error):
            raise error

    def demands(self, missing: Mapping[str, Sequence[Excerpt]]) -> dict[Excerpt, set[str]]:
        """Each required field that no chunk has filled is asked of one chunk again, once."""
        found: dict[Excerpt, set[str]] = {}
        for pointer in missing.keys() - set().union(*self._demanded.values()):
            found.setdefault(self._first_able(pointer, missing[pointer]), set()).add(pointer)
        return dict(sorted(found.items(), key=lambda each: each[0].spans[-1]))

    def _first_able(self, pointer: str, chunks: Sequence[Excerpt]) -> Excerpt:
        """The first chunk that has a span or a value for the field, if that has to come from the source."""
        for chunk in chunks:
            part = _part(self._request, chunk.text, {pointer})
            try:
                narrow(part.grammar, part.source, part.options.locale)
            except SchemaError as error:
                message = error.message
            else:
                return chunk
        raise SchemaError(message, pointer=pointer)


def _running(jobs: Collection[Job]) -> list[Job]:
    """Raises the failure of any, unless its chunk has nothing to copy or its values were rejected."""
    for error in (job.result.error for job in jobs if job.result):
        if error and not isinstance(error, SchemaError) and getattr(error, "rejected", None) is None:
            raise error
    return [job for job in jobs if job.result is None]


def _part(request: Request, text: str, demanded: Iterable[str] = ()) -> Request:
    assert isinstance(request.grammar, CompiledGrammar)
    part = budgeted(with_source(replace(request, options=replace(request.options, split=True)), text))
    grammar = partial_grammar(request.grammar, frozenset(demanded))
    return replace(part, grammar=grammar, options=replace(part.options, split=False))


def _reply(grammar: CompiledGrammar, root: Fragment, results: Sequence[Result[Any]]) -> Reply:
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
        repairs=tuple(node.repair._replace(pointer=at) for at, node in nodes.items() if node.repair),
    )
