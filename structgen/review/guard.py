"""Keeps other web sites away from the documents and the labels.

A site that the person visits can send requests to loopback, and can point its own name at 127.0.0.1. The
browser tells of the first in `Origin` or `Sec-Fetch-Site`, and of the second in `Host`.
"""

from __future__ import annotations

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from structgen.hosts import Hosts

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] != "lifespan" and not _is_own(Headers(scope=scope)):
            app = PlainTextResponse("Type the address that structgen review printed into the browser.", 403)
        await app(scope, receive, send_with_headers)


def _is_own(headers: Headers) -> bool:
    """Another port of this machine is another site too."""
    host = headers.get("host", "")
    return (
        host in Hosts()
        and headers.get("origin", f"http://{host}") == f"http://{host}"
        and headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    )
