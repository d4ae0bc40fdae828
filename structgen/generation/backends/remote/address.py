"""A server's address, and its key. A key goes only to the server that the user named for it."""

from __future__ import annotations

import os

import httpx

from structgen.errors import OptionError

_BY_SERVER = "STRUCTGEN_SERVER_KEYS"


def key_for(address: httpx.URL, given: object) -> str:
    """`given` is `api_key=`. Only None stands for `STRUCTGEN_API_KEY`, which names no server of its own."""
    if given is None:
        given = _listed_key(address) or os.environ.get("STRUCTGEN_API_KEY", "")
    if not (isinstance(given, str) and given.isascii() and given.isprintable()):
        raise OptionError("api_key must be a string of ASCII characters with no line break")
    return given.strip()


def listed_key(url: str) -> str:
    """The key that the environment has for just this server, or else an empty text."""
    return _listed_key(parse_address(url.partition("#")[0]))


def parse_address(url: str) -> httpx.URL:
    """Without the /v1 that other clients are given, as a server's own endpoints are not under it."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if not address.host or address.query or not 0 < (address.port or 80) < 65536:
        raise OptionError("a server's address must look like http://localhost:8080, with no query")
    return address.copy_with(path=address.path.rstrip("/").removesuffix("/v1") or "/")


def _listed_key(address: httpx.URL) -> str:
    keys = {}
    for entry in os.environ.get(_BY_SERVER, "").split():
        url, found, key = entry.partition("=")
        if not (found and url.startswith(("http://", "https://"))):
            # The entry may be a key, so it is not shown.
            raise OptionError(
                f"{_BY_SERVER} must be entries such as https://host/v1=KEY, with spaces between"
            )
        keys[_place(parse_address(url))] = key
    return keys.get(_place(address), "")


def _place(address: httpx.URL) -> tuple[object, ...]:
    return address.scheme, address.host, address.port, address.path
