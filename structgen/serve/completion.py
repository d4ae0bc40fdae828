"""One request as calls of the library. They block, and so run in a thread of the request's own."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import accumulate
from typing import Any, Literal, NamedTuple, TypeAlias

from structgen.errors import BudgetError, ModelError, OptionError, TruncationError
from structgen.generation.arguments import Call
from structgen.generation.model import Job, LanguageModel
from structgen.generation.request import FREE_TEXT, Request
from structgen.generation.result import Reply, Result
from structgen.grammar import Grammar
from structgen.serve.failures import HUNG_UP, RequestError
from structgen.serve.grammars import Grammars
from structgen.serve.protocol.answers import Answer, Piece
from structgen.serve.protocol.members import ParsedRequest, unsupported

Work: TypeAlias = Generator[Job, None, Answer]
"""It yields the job that it waits for, and is resumed whenever that may have got further."""

_LONGEST_TOKEN = 32
"""In characters, on average. A prompt that cannot fit even so is refused before it is tokenised."""


class Targets(NamedTuple):
    content: Grammar
    calls: Grammar | None = None
    only_tool: str | None = None
    """Where the request leaves the model only the arguments of one call. `calls` is then their grammar."""


async def find_targets(parsed: ParsedRequest, grammars: Grammars) -> Targets:
    content = FREE_TEXT if parsed.constraint is None else await grammars.get(*parsed.constraint)
    if not (tools := parsed.tools):
        return Targets(content)
    needs_call = parsed.choice == "required"
    if needs_call and len(tools) == 1 and not parsed.parallel:
        # This is how Instructor and LangChain ask for a record, so it gets a record's prompt.
        [function] = tools
        schema = {"type": "object", "properties": {}} if function.parameters is None else function.parameters
        described = {"type": "object", "description": function.description or "", **schema}
        return Targets(content, await grammars.get("schema", described, "tools"), function.name)
    definitions = [{"type": "function", "function": tool.definition()} for tool in tools]
    given = {"tools": definitions, "required": needs_call, "parallel": parsed.parallel}
    return Targets(content, await grammars.get("tools", given, "tools"))


def run_all(works: Sequence[Work], width: int, abandoned: threading.Event) -> list[Answer]:
    """At most `width` are under way at once, so that other requests get their turn between them."""
    answers: dict[int, Answer] = {}
    waiting = list(range(len(works)))
    with ExitStack() as stack:
        for work in works:
            stack.enter_context(closing(work))
        while waiting:
            if abandoned.is_set():
                raise RequestError(HUNG_UP, "hung_up", "the client has left")
            jobs = []
            for index in waiting[:width]:
                try:
                    jobs.append(next(works[index]))
                except StopIteration as stop:
                    answers[index] = stop.value
                    waiting.remove(index)
            for job in jobs:
                job.advance() if job is jobs[0] else job.poll()
    return [answers[index] for index in range(len(works))]


class Completion:
    """One of a request's answers. If it streams, `send` is given each piece."""

    def __init__(
        self,
        parsed: ParsedRequest,
        targets: Targets,
        choice: int,
        model: LanguageModel,
        send: Callable[[Piece], None],
    ) -> None:
        self._parsed, self._targets, self._choice = parsed, targets, choice
        self._model, self._send = model, send
        self._sent = {"reasoning": "", "text": "", "arguments": ""}

    def work(self) -> Work:
        answer = yield from self._answer()
        if self._parsed.logprobs is not None and answer.content and not answer.reply.chat.tokens:
            raise unsupported("logprobs", "this model gives none, so leave it out")
        if self._parsed.stream:
            for piece in answer.pieces(self._choice):
                if piece.kind in ("reasoning", "text") or self._targets.only_tool:
                    self._extend(piece)
                else:
                    self._send(piece)
        return answer

    def _answer(self) -> Work:
        content, calls, only_tool = self._targets
        _check_size(self._parsed, self._model)
        if calls is None:
            return (yield from self._generate(self._request(content)))
        if only_tool is not None:
            given = self._parsed.options["examples"] or ()
            request = self._request(calls, examples=[(text, _only_arguments(each)) for text, each in given])
            spoken = yield from self._generate(request, "arguments")
            return replace(
                spoken, reply=spoken.reply.within("/0/arguments"), calls=((only_tool, spoken.reply.text),)
            )
        request = replace(self._request(calls), content_grammar=content)
        if self._parsed.choice == "none":
            return (yield from self._generate(request.for_content()))
        answer = yield from self._generate(request)
        if answer.calls != () or answer.is_unfinished:
            return answer
        # A model with no form of its own for calls has answered with an empty list.
        empty, spoken = answer.reply, (yield from self._generate(request.for_content()))
        chat = spoken.reply.chat._replace(no_call=empty.fields[""].confidence)
        return replace(spoken, reply=replace(spoken.reply, usage=empty.usage + spoken.reply.usage, chat=chat))

    def _request(self, grammar: Grammar, **changes: Any) -> Request:
        options = self._parsed.options | changes
        if options.get("seed") is not None and self._choice:
            options["seed"] = (options["seed"] + self._choice) % 2**64
        request = Call(grammar, options).request(self._parsed.messages)
        own = replace(request.options, cross_check=False, logprobs=self._parsed.logprobs)
        return replace(request, is_private=True, options=own)

    def _generate(self, request: Request, kind: Literal["text", "arguments"] = "text") -> Work:
        # What was sent cannot be taken back, so an answer that may need a repair is held until it is valid.
        # Log-probabilities are known only at the end, and go with their text.
        is_scored, shown = request.options.logprobs is not None, request.content_grammar or request.grammar
        is_live = self._parsed.stream and not (shown.unenforced or is_scored)
        if is_live and shown is not FREE_TEXT:
            # Calls are not sent early, so they may still be asked for again.
            retries = request.options.max_retries if request.content_grammar else 0
            request = replace(request, options=replace(request.options, max_retries=retries, end_loops=False))
        stops = self._parsed.stops if kind == "text" else ()
        job = self._model.start(request)
        try:
            while job.result is None:
                text, reasoning = job.content if request.content_grammar else job.text, job.reasoning
                if not is_scored and any(stop in text for stop in stops):
                    return Answer(self._stopped(Reply(text, job.usage, reasoning=reasoning or None)))
                if self._parsed.stream and reasoning:
                    self._extend(Piece(self._choice, "reasoning", reasoning))
                is_next = is_live and (reasoning or not request.options.think)  # Reasoning comes first.
                if is_next and len(safe := text[: _possible_stop(text, stops)]) > len(self._sent[kind]):
                    self._extend(Piece(self._choice, kind, safe))
                yield job
        finally:
            job.cancel()
        reply = _delivered(job.result, request)
        if request.content_grammar is not None and reply.chat.no_call is None:
            made = json.loads(reply.text)
            calls = tuple((each["name"], json.dumps(each["arguments"], ensure_ascii=False)) for each in made)
            return Answer(reply, calls)
        return Answer(self._stopped(reply) if any(stop in reply.text for stop in stops) else reply)

    def _stopped(self, reply: Reply) -> Reply:
        """The reply up to its first stop sequence."""
        text, usage, tokens = reply.text, reply.usage, reply.chat.tokens
        text = text[: min(text.index(stop) for stop in self._parsed.stops if stop in text)]
        if not usage.completion_tokens and self._model.path is not None:  # An attempt counts them at its end.
            usage = replace(usage, completion_tokens=len(self._model.llama.spell(text, errors="replace")))
        starts, size = accumulate((len(each.piece) for each in tokens), initial=0), len(text.encode())
        tokens = tuple(token for token, start in zip(tokens, starts, strict=False) if start < size)
        return Reply(text, usage, reasoning=reply.reasoning, chat=reply.chat._replace(tokens=tokens))

    def _extend(self, whole: Piece) -> None:
        """Send what is new in a text that grows."""
        if whole.kind == "call":
            return
        sent = self._sent[whole.kind]
        if not whole.text.startswith(sent):
            if whole.kind == "reasoning":  # It is that of a second attempt.
                return
            raise ModelError("the model took back text that was streamed")
        if whole.kind == "arguments" and not sent:
            self._send(Piece(self._choice, "call", self._targets.only_tool or ""))
        if whole.text != sent or not sent:
            self._sent[whole.kind] = whole.text
            self._send(whole._replace(text=whole.text[len(sent) :]))


def _delivered(result: Result[Any], request: Request) -> Reply:
    """Another server reports a text that reached `max_tokens` as a failure, and here it is an answer."""
    if isinstance(result.error, TruncationError) and request.grammar is FREE_TEXT:
        return Reply(result.error.text, result.usage, ("",))
    if result.error is not None:
        raise result.error
    return result


def _check_size(parsed: ParsedRequest, model: LanguageModel) -> None:
    n_ctx, options = getattr(model, "n_ctx", None), parsed.options
    size = max(_characters([parsed.messages, options.get("examples")]), len(options.get("source") or ""))
    if n_ctx is not None and size > n_ctx * _LONGEST_TOKEN:
        raise BudgetError(
            f"the request has {size:,} characters of text, too many for {n_ctx:,} tokens; shorten it",
            needed=size // _LONGEST_TOKEN,
            available=n_ctx,
        )


def _characters(data: Any) -> int:
    """Of the texts in JSON data, without its images. Any other value counts as one."""
    if isinstance(data, dict):
        data = [value for key, value in data.items() if key != "image_url"]
    if isinstance(data, list | tuple):
        return 1 + sum(map(_characters, data))
    return len(data) if isinstance(data, str) else 1


def _possible_stop(text: str, stops: Sequence[str]) -> int:
    """Where the end of the text begins to spell one of the stop sequences."""
    first = max(0, len(text) - max(map(len, stops), default=0))
    starts = (start for start in range(first, len(text)) for stop in stops if stop.startswith(text[start:]))
    return next(starts, len(text))


def _only_arguments(calls: Any) -> Any:
    match calls:
        case [{"arguments": arguments}]:
            return arguments
    raise OptionError(f"the value of an example must be a list of one call, not {calls!r:.80}")
