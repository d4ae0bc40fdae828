"""Requests' bodies as they arrive. A slow one holds no place in the queue, and only so much memory."""

from __future__ import annotations

import asyncio

from starlette.datastructures import Headers
from starlette.types import Receive

from structgen.serve.failures import RequestError
from structgen.serve.limits import ServerLimits

_SILENT_SECONDS = 10.0
_LEAST_BYTES_A_SECOND = 16 << 10


class Uploads:
    """For one event loop. Together they take no more memory than a full queue of the largest bodies."""

    def __init__(self, limits: ServerLimits) -> None:
        self._limit, self._room = limits.body_bytes, limits.body_bytes * limits.queue
        self._bodies: dict[asyncio.Timeout, bytearray] = {}
        """Each by the timer that ends it. The one that has been silent longest is first."""

    async def read(self, headers: Headers, receive: Receive) -> bytes | None:
        """None if the client has hung up."""
        if (declared := headers.get("content-length", "")).isdecimal():
            self._check_size(int(declared))
        try:
            async with asyncio.timeout(_SILENT_SECONDS) as timer:
                self._bodies[timer] = bytearray()
                try:
                    return await self._gather(timer, receive)
                finally:
                    self._bodies.pop(timer, None)
        except TimeoutError:
            raise RequestError(408, "upload_stalled", "the body came too slowly; send it again") from None

    async def _gather(self, timer: asyncio.Timeout, receive: Receive) -> bytes | None:
        now = asyncio.get_running_loop().time
        began = now()
        while (message := await receive())["type"] != "http.disconnect":
            if (body := self._bodies.pop(timer, None)) is None:
                raise TimeoutError
            body += message.get("body", b"")
            self._check_size(len(body))
            if not message.get("more_body"):
                return bytes(body)
            self._make_room(len(body))
            self._bodies[timer] = body
            timer.reschedule(min(now(), began + len(body) / _LEAST_BYTES_A_SECOND) + _SILENT_SECONDS)
        return None

    def _make_room(self, size: int) -> None:
        while size + sum(map(len, self._bodies.values())) > self._room:
            timer = next(iter(self._bodies))
            self._bodies.pop(timer).clear()
            if not timer.expired():
                timer.reschedule(0)

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise RequestError(
                413, "request_too_large", f"the body is over the limit of {self._limit:,} bytes"
            )
