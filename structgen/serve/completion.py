"""One request as calls of the library. It blocks, and so runs in a thread of its own.

With tools, the model first makes its calls. If it makes none, it is asked again for the content.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from structgen.compiler import CompiledGrammar
from structgen.errors import BudgetError, ModelError, OptionError
from structgen.generation.arguments import Call
from structgen.generation.model import LanguageModel
from structgen.generation.request import FREE_TEXT, Request
from structgen.generation.result import Reply, Usage
from structgen.grammar import Grammar
from structgen.serve.failures import HUNG_UP, RequestError
from structgen.serve.grammars import Grammars
from structgen.serve.protocol import ChatRequest, Tool

_LONGEST_TOKEN = 32
"""In characters, on average. A prompt that cannot fit even so is refused before it is tokenised."""


class Targets(NamedTuple):
    content: Grammar
    calls: Grammar | None = None
    only_tool: str | None = None
    """Where the request leaves the model only the arguments of one call. `calls` is then their grammar."""


@dataclass(frozen=True, slots=True)
class Answer:
    reply: Reply
    """Its pointers lead into the content, or else into the list of calls."""
    calls: tuple[tuple[str, str], ...] = ()
    """The name and the JSON arguments of each."""
    no_call_confidence: float | None = None
    """Where the model was offered tools, and called none."""


async def find_targets(body: ChatRequest, grammars: Grammars) -> Targets:
    content = FREE_TEXT
    if body.grammar is not None:
        content = await grammars.get("gbnf", body.grammar, "grammar")
    elif body.content_schema is not None:
        content = await grammars.get("schema", body.content_schema, "response_format")
    if not (tools := body.offered):
        return Targets(content)
    parallel = body.parallel_tool_calls is not False and not isinstance(body.tool_choice, Tool)
    if body.needs_call and len(tools) == 1 and not parallel:
        # This is how Instructor and LangChain ask for a record, so it gets a record's prompt.
        function = tools[0].function
        schema = {"type": "object", "properties": {}} if function.parameters is None else function.parameters
        described = {"type": "object", "description": function.description or "", **schema}
        return Targets(content, await grammars.get("schema", described, "tools"), function.name)
    definitions = [tool.model_dump(exclude_none=True) for tool in tools]
    given = {"tools": definitions, "required": body.needs_call, "parallel": parallel}
    return Targets(content, await grammars.get("tools", given, "tools"))


class Completion:
    """`on_text` is given each new piece of the content, or of the only tool's arguments, if it streams."""

    def __init__(
        self, body: ChatRequest, targets: Targets, model: LanguageModel, on_text: Callable[[str], None]
    ) -> None:
        self._body, self._targets, self._model, self._on_text = body, targets, model, on_text
        self._sent = ""
        self.abandoned = threading.Event()

    def run(self) -> Answer:
        targets, examples = self._targets, self._body.examples
        if targets.calls is None:
            return Answer(self._generate(targets.content, examples, is_shown=True))
        if examples and targets.only_tool is not None:
            examples = [(text, _only_arguments(calls)) for text, calls in examples]
        reply = self._generate(targets.calls, examples, is_shown=targets.only_tool is not None)
        if targets.only_tool is not None:
            return Answer(_as_first_call(reply), ((targets.only_tool, reply.text),))
        if calls := json.loads(reply.text):
            written = ((call["name"], json.dumps(call["arguments"], ensure_ascii=False)) for call in calls)
            return Answer(reply, tuple(written))
        content = self._generate(targets.content, None, is_shown=True)
        return Answer(replace(content, usage=reply.usage + content.usage), (), reply.fields[""].confidence)

    def _generate(self, grammar: Grammar, examples: Any, *, is_shown: bool) -> Reply:
        options = self._body.options() | {"examples": examples}
        is_shown = is_shown and bool(self._body.stream)
        # What was sent cannot be taken back, so an answer that may need a repair is held until it is valid.
        is_live = is_shown and not grammar.unenforced
        if is_live:
            options |= {"max_retries": 0, "end_loops": False}
        request = Call(grammar, options).request(self._body.messages)
        request = replace(request, options=replace(request.options, cross_check=False))
        self._check_size(request)
        reply = self._finish(request, is_live=is_live)
        if is_shown:
            self._send(reply.text)
        return reply

    def _finish(self, request: Request, *, is_live: bool) -> Reply:
        stops = [] if isinstance(request.grammar, CompiledGrammar) else self._body.stops
        job = self._model.start(request)
        try:
            while not self.abandoned.is_set():
                job.advance()
                result, text = job.result, job.text
                if result is not None and result.error is not None:
                    raise result.error
                if ends := [end for stop in stops if (end := text.find(stop)) >= 0]:
                    return self._stopped(text[: min(ends)], job.usage)
                if result is not None:
                    return result
                if is_live and len(safe := text[: _possible_stop(text, stops)]) > len(self._sent):
                    self._send(safe)
            raise RequestError(HUNG_UP, "hung_up", "the client has left")
        finally:
            job.cancel()

    def _stopped(self, text: str, usage: Usage) -> Reply:
        if not usage.completion_tokens and self._model.path is not None:  # An attempt counts them at its end.
            usage = replace(usage, completion_tokens=len(self._model.llama.spell(text, errors="replace")))
        return Reply(text, usage)

    def _send(self, text: str) -> None:
        if not text.startswith(self._sent):
            raise ModelError("the model took back text that was streamed")
        if piece := text[len(self._sent) :]:
            self._sent = text
            self._on_text(piece)

    def _check_size(self, request: Request) -> None:
        n_ctx = getattr(self._model, "n_ctx", None)
        size = sum(len(message.content) for message in request.messages)
        if n_ctx is not None and size > n_ctx * _LONGEST_TOKEN:
            raise BudgetError(
                f"the messages have {size:,} characters, too many for {n_ctx:,} tokens; shorten them",
                needed=size // _LONGEST_TOKEN,
                available=n_ctx,
            )


def _possible_stop(text: str, stops: list[str]) -> int:
    """Where the end of the text begins to spell one of the stop sequences."""
    first = max(0, len(text) - max(map(len, stops), default=0))
    starts = (start for start in range(first, len(text)) for stop in stops if stop.startswith(text[start:]))
    return next(starts, len(text))


def _only_arguments(calls: Any) -> Any:
    match calls:
        case [{"arguments": arguments}]:
            return arguments
    raise OptionError(f"the value of an example must be a list of one call, not {calls!r:.80}")


def _as_first_call(reply: Reply) -> Reply:
    place = "/0/arguments"
    fields = {place + pointer: field for pointer, field in reply.fields.items()}
    truncated = tuple(place + pointer for pointer in reply.truncated)
    repairs = tuple(repair._replace(pointer=place + repair.pointer) for repair in reply.repairs)
    return replace(reply, fields=fields, truncated=truncated, repairs=repairs)
