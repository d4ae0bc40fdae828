"""String formats. The grammar and the final check share one definition of each, so they cannot disagree.

The definitions follow the RFCs that JSON Schema cites. They go into grammars as they are written here,
so each has to be unambiguous.
"""

from __future__ import annotations

from functools import cache, lru_cache

from structgen import regular
from structgen.limits import Limits

_UNRESERVED = r"A-Za-z0-9._~!$&'()*+,;=\-"
"""RFC 3986's unreserved characters and sub-delimiters, which always go together."""
_INTERNATIONAL = r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef" + "".join(
    rf"\u{{{plane:x}{'1000' if plane == 14 else '0000'}}}-\u{{{plane:x}fffd}}" for plane in range(1, 15)
)


def _ipv6() -> str:
    """Eight groups, or fewer around a `::`. The last two may be written as an IPv4 address."""

    def after_gap(most: int) -> str:
        if most < 2:
            return "(?&group)?" * most
        return f"( ((?&group) :){{0,{most - 1}}} (?&group) | ((?&group) :){{0,{most - 2}}} (?&ipv4) )?"

    tail = f": {after_gap(0)} | (?&group)"
    tail = f": {after_gap(1)} | (?&ipv4) | (?&group) : ({tail})"
    for written in range(5, 0, -1):
        tail = f": {after_gap(7 - written)} | (?&group) : ({tail})"
    return f":: {after_gap(7)} | (?&group) : ({tail})"


def _identifier_parts(extra: str) -> dict[str, str]:
    """The parts of a URI, or of an IRI with its `extra` characters."""
    letters = _UNRESERVED + extra
    return {
        "scheme": r"[A-Za-z] [A-Za-z0-9+.\-]*",
        "authority": rf"(([{letters}:] | (?&escape))* @)? (?&host) (: [0-9]*)?",
        "host": rf"\[ ((?&ipv6) | [vV] [0-9A-Fa-f]+ \. [{_UNRESERVED}:]+) \] | ([{letters}] | (?&escape))*",
        "path": rf"([{letters}:@/] | (?&escape))*",
        "rootless": rf"([{letters}:@] | (?&escape)) (?&path)",
        "rooted": "/ (/ (?&authority) (/ (?&path))? | (?&rootless))?",
        "relative": rf"([{letters}@] | (?&escape))+ (/ (?&path))?",
        "query": rf"([{letters}:@/?] | (?&escape))*",
        "suffix": r"(\? (?&query))? (\# (?&query))?",
    }


PARTS = {
    "year": "[1-9] [0-9]{3} | 0 ([1-9] [0-9]{2} | 0 ([1-9] [0-9] | 0 [1-9]))",
    "fourth": "0 [48] | [2468] [048] | [13579] [26]",
    "leap-year": "[0-9]{2} (?&fourth) | (?&fourth) 00",
    "month-day": """(0 [13578] | 1 [02]) - (0 [1-9] | [12] [0-9] | 3 [01])
        | (0 [469] | 11) - (0 [1-9] | [12] [0-9] | 30) | 02- (0 [1-9] | 1 [0-9] | 2 [0-8])""",
    "date": "(?&year) - (?&month-day) | (?&leap-year) -02-29",
    "hour-minute": "([01] [0-9] | 2 [0-3]) : [0-5] [0-9]",
    "clock": r"(?&hour-minute) : [0-5] [0-9] (\. [0-9]+)?",
    "offset": r"[Zz] | [+\-] (?&hour-minute)",
    "time": r"(?&clock) (?&offset) | 23:59:60 (\. [0-9]+)? ([Zz] | [+\-] 00:00)",
    "days": "[0-9]+ (Y ([0-9]+ (M ([0-9]+ D)? | D))? | M ([0-9]+ D)? | D)",
    "hours": "T [0-9]+ (H ([0-9]+ (M ([0-9]+ S)? | S))? | M ([0-9]+ S)? | S)",
    "octet": "0 | 1 [0-9]{0,2} | 2 ([0-4] [0-9]? | 5 [0-5]? | [6-9])? | [3-9] [0-9]?",
    "ipv4": r"(?&octet) (\. (?&octet)){3}",
    "group": "[0-9A-Fa-f]{1,4}",
    "ipv6": _ipv6(),
    "label": r"[A-Za-z0-9] ([A-Za-z0-9\-]{0,61} [A-Za-z0-9])?",
    "atom": r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~\-]+",
    "quoted": r'" ([ !#-\[\]-~] | \\ [ -~])* "',
    "subdomain": r"[A-Za-z0-9]+ (-+ [A-Za-z0-9]+)*",
    "escape": "% [0-9A-Fa-f]{2}",
    "pointer": "(/ ([^~] | ~ [01])*)?",
    "variable": r"([A-Za-z0-9_] | (?&escape)) (\.? ([A-Za-z0-9_] | (?&escape)))* (: [1-9] [0-9]{0,3} | \*)?",
    **_identifier_parts(""),
}

_URI = "(?&scheme) : ((?&rooted) | (?&rootless))? (?&suffix)"
_URI_REFERENCE = "((?&scheme) : ((?&rooted) | (?&rootless))? | (?&rooted) | (?&relative))? (?&suffix)"

_SOURCES = {
    "date": PARTS["date"],
    "time": PARTS["time"],
    "date-time": "(?&date) [Tt] (?&time)",
    "duration": "P ((?&days) (?&hours)? | (?&hours) | [0-9]+ W)",
    "email": r"""((?&atom) (\. (?&atom))* | (?&quoted))
        @ ((?&subdomain) (\. (?&subdomain))* | \[ ((?&ipv4) | IPv6: (?&ipv6)) \])""",
    "hostname": r"(?&label) (\. (?&label))*",
    "ipv4": PARTS["ipv4"],
    "ipv6": PARTS["ipv6"],
    "uuid": "[0-9A-Fa-f]{8} (- [0-9A-Fa-f]{4}){3} - [0-9A-Fa-f]{12}",
    "uri": _URI,
    "uri-reference": _URI_REFERENCE,
    "json-pointer": PARTS["pointer"],
    "iri": _URI,
    "iri-reference": _URI_REFERENCE,
    "relative-json-pointer": r"(0 | [1-9] [0-9]*) (\# | (?&pointer))",
    "uri-template": rf"""([!#$&-;=?-\[\]_a-z~{_INTERNATIONAL}] | (?&escape)
        | \{{ [+#./;?&=,!@|]? (?&variable) (, (?&variable))* \}})*""",
}

ENFORCED = tuple(_SOURCES)

LOCAL_TIME = "time, with or without an offset"
PATTERNED = {name: f"{name}, as its pattern spells it" for name in ("time", "date-time")}
_LOCAL = r"(?&hour-minute) (: [0-5] [0-9] (\. [0-9]+)?)?"
_LOCAL_SOURCES = {"time": _LOCAL, "date-time": rf"(?&date) [Tt\x20] {_LOCAL}"}
_SOURCES[LOCAL_TIME] = r"(?&clock) (?&offset)? | 23:59:60 (\. [0-9]+)? ([Zz] | [+\-] 00:00)"
_SOURCES |= {PATTERNED[name]: f"{source} (?&offset)?" for name, source in _LOCAL_SOURCES.items()}

UNENFORCED = ("idn-email", "idn-hostname", "regex")
"""The other formats of the specification, which only the final check knows. Any further name is a note."""
LONGEST = {"hostname": 253}
"""The formats that limit their total length, which their languages leave out."""


def language(name: str) -> regular.Language | None:
    """The strings of a format, or None if no grammar is known for it."""
    return _language(name) if name in _SOURCES else None


@cache
def _language(name: str) -> regular.Language:
    parts = PARTS | _identifier_parts(_INTERNATIONAL) if name.startswith("iri") else PARTS
    return regular.composed(_SOURCES[name], parts)


@lru_cache(maxsize=256)
def spells_local(name: str, pattern: str, limits: Limits) -> bool:
    """Whether a pattern describes, up to its end, a `time` or `date-time` that has no offset."""
    try:
        matching = regular.pattern(pattern, limits=limits)
        local, open_ended = (
            matching.intersect(regular.composed(_LOCAL_SOURCES[name] + end, PARTS), limits)
            for end in ("", " x")
        )
    except (regular.InexactError, regular.PatternError):
        return False
    return open_ended.is_empty and not local.is_empty


def to_nanoseconds(strings: regular.Language) -> regular.Language:
    """If these are the strings of a format with seconds, those with at most nine decimal places.

    A model that has no offset to give would otherwise write zeros for as long as it may.
    """
    names = (name for name in ("date-time", "time", LOCAL_TIME) if strings is _language(name))
    return next(map(_with_nine_places, names), strings)


@cache
def _with_nine_places(name: str) -> regular.Language:
    def shortened(source: str) -> str:
        return source.replace(r"\. [0-9]+", r"\. [0-9]{1,9}")

    return regular.composed(shortened(_SOURCES[name]), {key: shortened(part) for key, part in PARTS.items()})


@cache
def short_hostnames() -> regular.Language:
    """Host names that cannot be too long: up to 15 labels, of which one past 15 characters counts as four.

    Counting the characters of both the name and each label would take some 30,000 rules.
    """
    parts = {
        "label": r"[A-Za-z0-9] ([A-Za-z0-9\-]{0,13} [A-Za-z0-9])?",
        "long-label": r"[A-Za-z0-9] [A-Za-z0-9\-]{14,61} [A-Za-z0-9]",
    }
    for room in range(1, 16):
        parts[f"of-{room}"] = " | ".join(
            f"(?&{label})" + (rf" (\. (?&of-{room - cost}))?" if cost < room else "")
            for label, cost in (("label", 1), ("long-label", 4))
            if cost <= room
        )
    return regular.composed(parts["of-15"], parts)


def conforms(name: str, text: str) -> bool:
    """The final check of a string. A name that is no format allows any string."""
    if name in _SOURCES:
        return len(text) <= LONGEST.get(name, len(text)) and _language(name).matches(text)
    if name == "regex":
        return _is_pattern(text)
    if name == "idn-hostname":
        return _is_international_hostname(text)
    if name == "idn-email":
        local, _, domain = text.rpartition("@")
        ascii_local = "".join(letter if letter.isascii() else "a" for letter in local)
        host = "example.com" if _is_international_hostname(domain) else domain
        return conforms("email", f"{ascii_local}@{host}")
    return True


def _is_pattern(text: str) -> bool:
    try:
        regular.search(text, "")
    except regular.PatternError:
        return False
    except regular.InexactError:
        pass
    return True


def _is_international_hostname(text: str) -> bool:
    try:
        return conforms("hostname", text.encode("idna").decode("ascii"))
    except UnicodeError:
        return False
