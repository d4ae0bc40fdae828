"""A server's address to the backend that suits it: which model is meant, and which kind of server has it."""

from __future__ import annotations

from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from structgen.errors import OptionError, ServerError
from structgen.generation.backends.base import Backend
from structgen.generation.backends.remote.backend import MOST_CONCURRENT
from structgen.generation.backends.remote.chat_api import ChatApi
from structgen.generation.backends.remote.connection import Connection, Data, WrongServerError, member
from structgen.generation.backends.remote.llama_server import LlamaServer
from structgen.generation.backends.remote.ollama import Ollama
from structgen.generation.backends.remote.quirks import BY_OWNER
from structgen.generation.backends.remote.structgen_server import StructgenServer
from structgen.llama.checks import check_integer, check_names, check_number

_PARAMETERS = ("api_key", "timeout", "retries", "concurrency")
_MOST_NAMED = 20


def open_server(
    url: str,
    *,
    api_key: str | None = None,
    timeout: float = 300.0,
    retries: int = 3,
    concurrency: int | None = None,
    **others: Any,
) -> Backend:
    """`url` may end in `#name`. `timeout` is the seconds to wait for the server's next bytes."""
    check_names(others, _PARAMETERS, "parameter of a server, which is set up where it is started")
    check_number("timeout", timeout, 0, 1e6, above=True)
    check_integer("retries", retries, 0)
    if concurrency is not None:
        check_integer("concurrency", concurrency, 1, MOST_CONCURRENT)
    address, mark, name = url.partition("#")
    if mark and not name:
        raise OptionError("write the model's name after the #, or leave the # out")
    connection = Connection(address, api_key, timeout, retries)
    try:
        return _backend(connection, unquote(name), concurrency)
    except BaseException:
        connection.close()
        raise


def _backend(connection: Connection, name: str, concurrency: int | None) -> Backend:
    if not name:
        with suppress(WrongServerError):
            return LlamaServer(connection, concurrency)
    prefix, card = _find_model(connection, name)
    if (owner := member(card, "owned_by", str)) not in BY_OWNER:
        with suppress(ServerError):  # Then it is not Ollama, or it is behind a proxy that passes only /v1.
            if "version" in connection.ask("/api/version"):
                return Ollama(connection, card, concurrency)
    return (StructgenServer if owner == "structgen" else ChatApi)(connection, card, prefix, concurrency)


def _find_model(connection: Connection, name: str) -> tuple[str, Data]:
    """What the API's paths start with, and the model's entry. A few APIs have no /v1, or no list."""
    for prefix in ("/v1", ""):
        with suppress(WrongServerError):
            if "data" in (listed := connection.get(f"{prefix}/models")):
                cards = [card for card in member(listed, "data", list) or () if member(card, "id", str)]
                return prefix, _chosen(connection, cards, name)
    if not name:
        raise connection.unexpected("describes no model at /props or /v1/models")
    return "/v1", {"id": name}


def _chosen(connection: Connection, cards: list[Data], name: str) -> Data:
    for card in cards:
        names = [card["id"], card["id"].removesuffix(":latest"), *(member(card, "aliases", list) or ())]
        # A llama-server with one model, and ours, take any name for it.
        is_only = len(cards) == 1 and (not name or card.get("owned_by") == "structgen" or "meta" in card)
        if name in names or is_only:
            return card
    if not cards:
        raise ServerError(f"{connection.name} has no models; add one there")
    listed = ", ".join(card["id"] for card in cards[:_MOST_NAMED]) + ", …" * (len(cards) > _MOST_NAMED)
    problem = f"has no model {name!r}" if name else "has several models"
    raise OptionError(f"{connection.name} {problem}; end its address with #NAME, one of: {listed}")
