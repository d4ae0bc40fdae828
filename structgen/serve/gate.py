"""What is checked before a request's body is parsed: the key, the queue and the size."""

from __future__ import annotations

import hashlib
import hmac

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from structgen.serve.failures import HUNG_UP, RequestError
from structgen.serve.limits import ServerLimits
from structgen.serve.metrics import Metrics

_OPEN_PATHS = {"/health", "/docs", "/openapi.json"}


class Gate:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, api_key: str | None, limits: ServerLimits, metrics: Metrics) -> None:
        self._app, self._limits, self._metrics = app, limits, metrics
        self._key = None if api_key is None else _digest(api_key.encode())
        self._admitted = 0
        metrics.admitted.set_function(lambda: self._admitted)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        status = HUNG_UP

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            if scope["path"].removeprefix(scope.get("root_path", "")) not in _OPEN_PATHS:
                self._check_key(Headers(scope=scope))
            await (self._admit if scope["method"] == "POST" else self._app)(scope, receive, note_status)
        except RequestError as error:
            await error.response()(scope, receive, note_status)
        finally:
            if scope["method"] == "POST":
                self._metrics.requests.labels(status).inc()

    def _check_key(self, headers: Headers) -> None:
        if self._key is None:
            return
        scheme, _, given = headers.get("authorization", "").partition(" ")
        # Digests have one length, so the time of the comparison says nothing of the key's either.
        is_right = hmac.compare_digest(_digest(given.strip().encode("latin-1")), self._key)
        if not is_right or scheme.lower() != "bearer":
            raise RequestError(401, "invalid_api_key", "give the server's key as `Authorization: Bearer KEY`")

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._check_queue()
        if (body := await self._read_body(Headers(scope=scope), receive)) is None:
            return
        self._check_queue()  # Counted only now, so that a client that is slow to send holds no place.
        pending: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return pending.pop() if pending else await receive()

        self._admitted += 1
        try:
            await self._app(scope, replay, send)
        finally:
            self._admitted -= 1

    def _check_queue(self) -> None:
        if self._admitted >= self._limits.queue:
            message = f"the server has {self._admitted} requests under way, which is its limit; try again"
            raise RequestError(429, "queue_full", message)

    async def _read_body(self, headers: Headers, receive: Receive) -> bytes | None:
        """None if the client has hung up."""
        body, limit, declared = bytearray(), self._limits.body_bytes, headers.get("content-length", "")
        is_too_large = declared.isdecimal() and int(declared) > limit
        while not is_too_large:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            is_too_large = len(body) > limit
            if not is_too_large and not message.get("more_body"):
                return bytes(body)
        raise RequestError(413, "request_too_large", f"the body is over the limit of {limit:,} bytes")


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
