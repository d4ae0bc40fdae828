"""The application under uvicorn, as a process of its own."""

from __future__ import annotations

import signal
import socket
import sys
import threading

import uvicorn
from starlette.types import ASGIApp

from structgen import hosts
from structgen.errors import OptionError

_SWITCH_SECONDS = 0.0005
"""The decode loop gives up the interpreter's lock at each call into llama.cpp. By default, it would then wait
5 ms for a thread that is reading a large schema."""


def bind(host: str, port: int) -> socket.socket:
    """Done before the model is loaded, so that a port in use costs no wait. Nothing connects until `run`."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", error)
        raise OptionError(
            f"cannot listen on {host}:{port} ({reason}); try another --host or --port"
        ) from None
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return hosts.is_loopback(listener.getsockname()[0])


def listen(listener: socket.socket) -> str:
    """Take connections from now on. Gives the address for clients."""
    listener.listen(socket.SOMAXCONN)
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/v1"


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Until SIGTERM or Ctrl-C, after which the requests under way are finished."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", server_header=False))
    # uvicorn raises the signal again once it has stopped, which would end the process as a failure.
    stops = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    handlers = {stop: signal.signal(stop, server.handle_exit) for stop in stops}
    try:
        server.run([listener])
    finally:  # A script may go on, and must be stoppable again.
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
