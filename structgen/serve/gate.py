"""What is checked before a request's body is parsed: the key or the host, the queue and the size."""

from __future__ import annotations

import hashlib
import hmac

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from structgen.hosts import Hosts, is_loopback
from structgen.serve.failures import HUNG_UP, RequestError
from structgen.serve.limits import ServerLimits
from structgen.serve.metrics import Metrics
from structgen.serve.uploads import Uploads

_OPEN_PATHS = {"/health", "/docs", "/openapi.json"}


class Gate:
    """ASGI middleware."""

    def __init__(
        self, app: ASGIApp, api_key: str | None, hosts: Hosts, limits: ServerLimits, metrics: Metrics
    ) -> None:
        self._app, self._hosts, self._limits, self._metrics = app, hosts, limits, metrics
        self._uploads = Uploads(limits)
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
            if self._key is None:
                self._check_host(scope)
            elif scope["path"].removeprefix(scope.get("root_path", "")) not in _OPEN_PATHS:
                _check_key(Headers(scope=scope), self._key)
            await (self._admit if scope["method"] == "POST" else self._app)(scope, receive, note_status)
        except RequestError as error:
            await error.response()(scope, receive, note_status)
        finally:
            if scope["method"] == "POST":
                self._metrics.requests.labels(status).inc()

    def _check_host(self, scope: Scope) -> None:
        """Only on loopback, where no one but this machine's users, and their browsers, can ask."""
        address, _ = scope.get("server") or ("", None)
        if is_loopback(address) and (host := Headers(scope=scope).get("host", "")) not in self._hosts:
            remedy = "start the server with --allow-host for a proxy's name, or give it a key"
            raise RequestError(403, "foreign_host", f"the Host {host!r:.80} is not this machine; {remedy}")

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._check_queue()
        if (body := await self._uploads.read(Headers(scope=scope), receive)) is None:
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


def _check_key(headers: Headers, key: bytes) -> None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    # Digests have one length, so the time of the comparison says nothing of the key's either.
    is_right = hmac.compare_digest(_digest(given.strip().encode("latin-1")), key)
    if not is_right or scheme.lower() != "bearer":
        raise RequestError(401, "invalid_api_key", "give the server's key as `Authorization: Bearer KEY`")


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
