"""One request from its queueing to its last byte, or until its client hangs up."""

from __future__ import annotations

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from structgen.generation.model import LanguageModel
from structgen.serve.completion import Answer, Completion, find_targets
from structgen.serve.failures import RequestError, as_request_error, json_response
from structgen.serve.grammars import Grammars
from structgen.serve.limits import ServerLimits
from structgen.serve.metrics import Metrics
from structgen.serve.protocol import ChatRequest
from structgen.serve.replies import Data, Replies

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
        self.grammars = Grammars(limits)
        self.metrics = Metrics()
        # Whichever thread waits drives the whole batch. Two more have the next prompts ready for it.
        self.threads = ThreadPoolExecutor(model.width + 2, "structgen-request")

    def run(self, completion: Completion) -> Answer | RequestError:
        try:
            with self.metrics.running.track_inprogress():
                answer = completion.run()
        except Exception as error:
            return as_request_error(error)
        self.metrics.record(answer.reply.usage)
        return answer


class Exchange(Response):
    """The status is sent with the first text, so that a stream that cannot begin gets a plain error."""

    def __init__(self, body: ChatRequest, service: Service) -> None:
        super().__init__()
        self._body, self._service = body, service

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
        body, service, loop = self._body, self._service, asyncio.get_running_loop()
        try:
            targets = await find_targets(body, service.grammars)
        except Exception as error:
            return await as_request_error(error).response()(scope, receive, send)
        events: asyncio.Queue[str | Answer | RequestError] = asyncio.Queue()

        def post(event: str | Answer | RequestError) -> None:
            if not completion.abandoned.is_set():
                loop.call_soon_threadsafe(events.put_nowait, event)

        completion = Completion(body, targets, service.model, post)
        replies = Replies(service.name, targets.only_tool)
        work = service.threads.submit(lambda: post(service.run(completion)))
        try:
            match await events.get():
                case RequestError() as failure:
                    await failure.response()(scope, receive, send)
                case Answer() as answer if not body.stream:
                    await json_response(replies.whole(answer))(scope, receive, send)
                case first:
                    await self._stream(first, events, replies, send)
        finally:
            completion.abandoned.set()
            work.cancel()

    async def _stream(
        self,
        event: str | Answer | RequestError,
        later: asyncio.Queue[str | Answer | RequestError],
        replies: Replies,
        send: Send,
    ) -> None:
        async def write(*chunks: Data) -> None:
            text = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
            await send({"type": "http.response.body", "body": text.encode(), "more_body": True})

        await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        await write(replies.opening())
        while isinstance(event, str):
            await write(replies.piece(event))
            event = await later.get()
        if isinstance(event, RequestError):
            await write(event.body())
        else:
            options = self._body.stream_options
            await write(*replies.closing(event, has_usage=bool(options and options.include_usage)))
        await send({"type": "http.response.body", "body": b"data: [DONE]\n\n"})
