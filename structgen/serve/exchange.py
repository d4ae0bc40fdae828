"""One request from its queueing to its last byte, or until its client hangs up."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath
from typing import TypeAlias

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from structgen.generation.model import LanguageModel
from structgen.serve.completion import Completion, Work, find_targets, run_all
from structgen.serve.failures import RequestError, as_request_error, json_response
from structgen.serve.grammars import Grammars
from structgen.serve.limits import ServerLimits
from structgen.serve.metrics import Metrics
from structgen.serve.protocol.answers import Answer, Events, Piece, Replies
from structgen.serve.protocol.members import Data, ParsedRequest

_Event: TypeAlias = Piece | list[Answer] | RequestError

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),  # Or nginx would hold the stream back.
]


class Service:
    """What all requests share."""

    def __init__(self, model: LanguageModel, limits: ServerLimits) -> None:
        self.model = model
        self.name = PurePath(model.name).stem if model.name.endswith(".gguf") else model.name
        self.n_ctx: int | None = getattr(model, "n_ctx", None)
        self.grammars = Grammars(limits)
        self.metrics = Metrics()
        # Whichever thread waits drives the whole batch. Two more have the next prompts ready for it.
        self.threads = ThreadPoolExecutor(model.width + 2, "structgen-request")

    def run(self, works: Sequence[Work], abandoned: threading.Event) -> list[Answer] | RequestError:
        try:
            with self.metrics.running.track_inprogress():
                answers = run_all(works, self.model.width, abandoned)
        except Exception as error:
            return as_request_error(error, n_ctx=self.n_ctx)
        for answer in answers:
            self.metrics.record(answer.reply.usage)
        return answers


class Exchange(Response):
    """The status is sent with the first text, so that a stream that cannot begin gets a plain error."""

    def __init__(self, requests: Sequence[ParsedRequest], replies: Replies, service: Service) -> None:
        super().__init__()
        self._requests, self._replies, self._service = requests, replies, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answering = asyncio.create_task(self._answer(scope, receive, send))
        listening = asyncio.ensure_future(receive())  # The body is read, so only a hang-up can come.
        try:
            await asyncio.wait([answering, listening], return_when=asyncio.FIRST_COMPLETED)
        finally:
            listening.cancel()
            if not answering.cancel():
                answering.result()

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        service, loop, abandoned = self._service, asyncio.get_running_loop(), threading.Event()
        events: asyncio.Queue[_Event] = asyncio.Queue()

        def post(event: _Event) -> None:
            if not abandoned.is_set():
                loop.call_soon_threadsafe(events.put_nowait, event)

        works: list[Work] = []
        try:
            for parsed in self._requests:
                targets = await find_targets(parsed, service.grammars)
                for choice in range(parsed.count):
                    works.append(Completion(parsed, targets, choice, service.model, post).work())
        except Exception as error:
            return await as_request_error(error).response()(scope, receive, send)
        running = service.threads.submit(lambda: post(service.run(works, abandoned)))
        try:
            match await events.get():
                case RequestError() as failure:
                    await failure.response()(scope, receive, send)
                case list() as answers if not self._requests[0].stream:
                    await json_response(self._replies.whole(answers))(scope, receive, send)
                case first:
                    assert isinstance(self._replies, Events)
                    await _stream(first, events, self._replies, send)
        finally:
            abandoned.set()
            running.cancel()


async def _stream(event: _Event, later: asyncio.Queue[_Event], replies: Events, send: Send) -> None:
    async def write(events: Iterable[Data], *, is_last: bool = False) -> None:
        text = "".join(map(replies.frame, events)) + replies.end * is_last
        await send({"type": "http.response.body", "body": text.encode(), "more_body": not is_last})

    await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
    await write(replies.opening())
    while isinstance(event, Piece):
        await write(replies.piece(event))
        event = await later.get()
    ending = replies.failure(event) if isinstance(event, RequestError) else replies.closing(event)
    await write(ending, is_last=True)
