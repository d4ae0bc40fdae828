"""Which `Host` headers a server on loopback answers.

A web page can point its own name at 127.0.0.1 and then read what a local server says (DNS rebinding). The
browser still sends that name as `Host`, so a server that answers only to its own names is safe from it.
"""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable

from structgen.errors import OptionError

_AUTHORITY = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[\w-]+(?:\.[\w-]+)*)\.?)(?::\d*)?")


class Hosts:
    """This machine's own names, and those of a proxy in front of the server. Ports are not compared.

    >>> "localhost:8000" in Hosts(), "shop.example" in Hosts(), "llm.example" in Hosts(["llm.example"])
    (True, False, True)
    """

    def __init__(self, names: Iterable[str] = ()) -> None:
        if isinstance(names, str):
            raise OptionError("the allowed hosts must be a list; put a single name in [ ]")
        self._names = set()
        for given in names:
            if not isinstance(given, str) or (name := _name(given)) is None:
                raise OptionError(f"an allowed host is a name such as llm.example.com, not {given!r:.80}")
            self._names.add(name)

    def __contains__(self, header: str) -> bool:
        name = _name(header) or ""
        is_local = name in ("localhost", "0.0.0.0") or name.endswith(".localhost") or is_loopback(name)
        return is_local or name in self._names


def is_loopback(address: str) -> bool:
    """Whether this is an IP address that only this machine can reach."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


def _name(authority: str) -> str | None:
    match = _AUTHORITY.fullmatch(authority.lower())
    return match and (match["address"] or match["name"])
