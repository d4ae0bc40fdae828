"""Which model of a chat API is meant, and which kind of server has it."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from structgen.errors import OptionError, ServerError
from structgen.generation.backends.chat_api.dialect import Dialect
from structgen.generation.backends.chat_api.ollama import Ollama
from structgen.generation.backends.chat_api.quirks import BY_OWNER, Quirks
from structgen.generation.backends.chat_api.structgen_server import StructgenServer
from structgen.generation.backends.connection import Connection, UnexpectedError, member

_MOST_NAMED = 20


def find_dialect(connection: Connection, name: str) -> Dialect:
    """Without a `name`, the server must have just one model."""
    prefix, cards = _listing(connection, is_needed=not name)
    card = {"id": name} if cards is None else _chosen(connection, cards, name)
    model, owner = card["id"], member(card, "owned_by", str) or ""
    path, n_ctx = f"{prefix}/chat/completions", member(card, "max_model_len", int)
    if owner == "structgen":
        width = member(card, "slots", int) or 1
        return StructgenServer(
            model, path, BY_OWNER[owner], n_ctx, width, has_logprobs=False, weighs_options=True
        )
    if owner not in BY_OWNER:
        with suppress(ServerError):  # Then it is not Ollama, or it is behind a proxy that passes only /v1.
            if "version" in connection.ask("/api/version"):
                return Ollama.open(connection, model)
    return Dialect(model, path, BY_OWNER.get(owner, Quirks()), n_ctx)


def _listing(connection: Connection, *, is_needed: bool) -> tuple[str, list[dict[str, Any]] | None]:
    """What the API's paths start with, and its models, if it lists them. A few APIs have no /v1."""
    for prefix in ("/v1", ""):
        with suppress(UnexpectedError):
            if "data" in (listed := connection.get(f"{prefix}/models")):
                return prefix, [
                    card for card in member(listed, "data", list) or () if member(card, "id", str)
                ]
    if is_needed:
        raise connection.unexpected("describes no model at /props or /v1/models")
    return "/v1", None


def _chosen(connection: Connection, cards: list[dict[str, Any]], name: str) -> dict[str, Any]:
    for card in cards:
        names = [card["id"], card["id"].removesuffix(":latest"), *(member(card, "aliases", list) or ())]
        # A llama-server with one model, and ours, take any name for it.
        is_only = len(cards) == 1 and (not name or (card.get("owned_by") == "structgen" or "meta" in card))
        if name in names or is_only:
            return card
    if not cards:
        raise ServerError(f"{connection.name} has no models; add one there")
    listed = ", ".join(card["id"] for card in cards[:_MOST_NAMED]) + ", …" * (len(cards) > _MOST_NAMED)
    problem = f"has no model {name!r}" if name else "has several models"
    raise OptionError(f"{connection.name} {problem}; end its address with #NAME, one of: {listed}")
