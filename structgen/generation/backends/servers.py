"""A server's address to the backend that suits it."""

from __future__ import annotations

from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from structgen.errors import OptionError
from structgen.generation.backends.base import Backend
from structgen.generation.backends.chat_api.backend import ChatApi
from structgen.generation.backends.chat_api.discovery import find_dialect
from structgen.generation.backends.connection import Connection, UnexpectedError
from structgen.generation.backends.llama_server.backend import LlamaServer
from structgen.generation.backends.remote import MOST_CONCURRENT
from structgen.llama.checks import check_integer, check_names, check_number

_PARAMETERS = ("api_key", "timeout", "retries", "concurrency")


def open_server(
    url: str,
    *,
    api_key: str | None = None,
    timeout: float = 300.0,
    retries: int = 3,
    concurrency: int | None = None,
    **others: Any,
) -> Backend:
    """`url` may end in `#name`. `timeout` is the longest silence in seconds."""
    check_names(others, _PARAMETERS, "parameter of a server, which is set up where it is started")
    if concurrency is not None:
        check_integer("concurrency", concurrency, 1, MOST_CONCURRENT)
    address, mark, model = url.partition("#")
    if mark and not model:
        raise OptionError("write the model's name after the #, or leave the # out")
    connection = Connection(
        address,
        api_key,
        check_number("timeout", timeout, 0, 1e6, above=True),
        check_integer("retries", retries, 0),
    )
    try:
        if not model:
            with suppress(UnexpectedError):  # Only a llama-server with one model describes it there.
                return LlamaServer(connection, concurrency)
        return ChatApi(connection, find_dialect(connection, unquote(model)), concurrency)
    except BaseException:
        connection.close()
        raise
