"""URLs, as a part of what Pydantic's parser takes that is sure to pass it.

A host is in ASCII and is not Punycode, whose validity no grammar can tell; its last label starts with a
letter, since one that looks like a number makes the whole host an address.
"""

from __future__ import annotations

import re
from functools import lru_cache

from structgen import regular
from structgen.schema import formats
from structgen.schema.pydantic.place import Node, Place
from structgen.schema.shapes import Shape, String

_SPECIAL_SCHEMES = "file|ftp|https?|wss?"
_PLAIN = r"A-Za-z0-9._~!$&()*+,;=\-"
_LETTER = r"[A-Za-z0-9_\-]"
_LONGEST_START = 700
"""More than the credentials, host and port below take when they are counted."""


def read_url(node: Node, place: Place) -> Shape:
    schemes, longest = tuple(node.get("allowed_schemes") or ()), node.get("max_length")
    strict, several_hosts = bool(place.setting(node, "strict")), node["type"] == "multi-host-url"
    if schemes and longest and longest > 2 * _LONGEST_START and not several_hosts:
        # An automaton with a counter would be too large, so each part gets a share of the length.
        room = longest - _LONGEST_START - max(map(len, schemes))
        return String(_urls(schemes, strict, False, room), name="url")
    language = _urls(schemes, strict, several_hosts, None)
    if not schemes:
        language = _any_scheme(language, needs_host=bool(node.get("host_required")) or several_hosts)
    return String(language, max_length=longest, name="url", origins=place.origins(node))


@lru_cache(64)
def _urls(schemes: tuple[str, ...], strict: bool, several_hosts: bool, room: int | None) -> regular.Language:
    def up_to(count: int) -> str:
        return "*" if room is None else f"{{0,{count}}}"

    # Strict mode refuses credentials, and a % that starts no escape.
    letter = rf"([{_PLAIN}':@/?] | (?&escape))" if strict else rf"[{_PLAIN}':@/?#%\[\]]"
    credential = _PLAIN.replace(",", "")
    parts = formats.PARTS | {
        "credentials": "" if strict else f"([{credential}%] [{credential}%:]{up_to(126)} @)?",
        "name": rf"""[A-WYZa-wyz] {_LETTER}{up_to(62)} | [Xx] (
            [A-MO-Za-mo-z0-9_\-] {_LETTER}{up_to(61)} | [Nn] ([A-Za-z0-9_] {_LETTER}{up_to(60)})? )?""",
        "host": rf"""(((?&name) | [0-9_] {_LETTER}{up_to(62)}) \.){up_to(7)} (?&name)
            | (?&ipv4) | \[ (?&ipv6) \]""",
        "port": """[0-9]{1,4} | [1-5] [0-9]{4}
            | 6 ([0-4] [0-9]{3} | 5 ([0-4] [0-9]{2} | 5 ([0-2] [0-9] | 3 [0-5])))""",
        "server": "(?&credentials) (?&host) (: (?&port))?",
        "rest": f"{letter}{up_to((room or 0) // (3 if strict else 1))}",
    }
    networked = [re.escape(scheme) for scheme in schemes if scheme != "file"]
    servers = "(?&server) (, (?&server))*" if several_hosts else "(?&server)"
    start = "[/?]" if strict or several_hosts else "[/?#]"
    options = []
    if networked or not schemes:
        options.append(f"({'|'.join(networked) or '(?&scheme)'}) :// {servers} ({start} (?&rest))?")
    if "file" in schemes:
        options.append(f"file:/// ([{_PLAIN}] (?&rest))?")
    return regular.composed("|".join(options), parts)


@lru_cache(16)
def _any_scheme(networked: regular.Language, *, needs_host: bool) -> regular.Language:
    language = networked.subtract(regular.pattern("^file:", flags="i"))
    if needs_host:
        return language
    path = rf"[{_PLAIN}] ([{_PLAIN}:@/?] | %[0-9A-Fa-f]{{2}})*"
    others = rf"file:///({path})? | (?!(?i:{_SPECIAL_SCHEMES}):) [A-Za-z] [A-Za-z0-9+.\-]* : {path}"
    return language.union(regular.pattern(others, flags="x", search=False))
