"""Detects a model that repeats itself (`ha ha ha ha…`), as opposed to one that copies a repetitive source."""

from __future__ import annotations

import json

from structgen.generation.decode.outline import Outline, Value

_REPEATS = 4
_SHORTEST_RUN = 48
"""Bytes, so that a row of dots or a few equal items is no loop."""
_SHORTEST_DIGITS = 24
_LONGEST_UNIT = 400
_LONGEST_CYCLE = 8
_LABEL_REPEATS = 16
"""For single values that are not from the source: a list of labels may well have a run of one."""


def looping_value(text: bytes | bytearray, outline: Outline, source: str, since: int) -> Value | None:
    """The unfinished string, number or array that a loop has shown in, in the text after `since`."""
    value = outline.current
    if value is not None and not value.is_container and _scalar_loops(text, value, source):
        return value
    while value is not None:
        if value.kind == "[" and _items_loop(text, value, source, since):
            return value
        value = value.parent
    return None


def _scalar_loops(text: bytes | bytearray, value: Value, source: str) -> bool:
    shortest = _SHORTEST_DIGITS if value.is_number else _SHORTEST_RUN
    if len(text) - value.start < shortest:
        return False
    backward = bytes(text[max(value.start, len(text) - _REPEATS * _LONGEST_UNIT) :])[::-1]
    period = 0
    while (period := backward.find(backward[: shortest // 2], period + 1)) > 0:
        length = max(shortest, _REPEATS * period)
        if length > len(backward):
            return False
        if backward[: length - period] == backward[period:length]:
            return not _is_in_source(bytes(text[value.start :]), period, source)
    return False


def _is_in_source(written: bytes, period: int, source: str) -> bool:
    """Whether the source has the whole run that `written` ends in, apart from its first repetition."""
    start = len(written) - period
    while start and written[start - 1] == written[start - 1 + period]:
        start -= 1
    spellings = (
        json.dumps(source, ensure_ascii=escaped).encode(errors="replace") for escaped in (False, True)
    )
    return any(written[start + period :] in spelling for spelling in spellings)


def _items_loop(text: bytes | bytearray, array: Value, source: str, since: int) -> bool:
    recent = [member for member in array.members[-_LABEL_REPEATS * _LONGEST_CYCLE :] if member.end]
    if not recent or (recent[-1].end or 0) < since:
        return False
    items = [bytes(text[member.start : member.end]) for member in recent]
    for period in range(1, min(_LONGEST_CYCLE, len(items) // _REPEATS) + 1):
        cycle, repeats = items[-period:], 1
        while items[-(repeats + 1) * period :][:period] == cycle and (repeats + 1) * period <= len(items):
            repeats += 1
        if repeats >= _REPEATS and repeats * sum(len(item) + 1 for item in cycle) >= _SHORTEST_RUN:
            return repeats >= _least_repeats(cycle, source)
    return False


def _least_repeats(cycle: list[bytes], source: str) -> int:
    """How many repetitions of a cycle are more than the source has."""
    text = b"[%s]" % b",".join(cycle)  # It may be nested too deeply to parse at once.
    values = [json.loads(text[each.start : each.end]) for each in Outline(text).values if not each.members]
    source = source.casefold()
    counts = (
        source.count((v if isinstance(v, str) else json.dumps(v)).casefold()) for v in values if v != ""
    )
    mentions = [count for count in counts if count]
    if mentions:
        return max(_REPEATS, min(mentions) + 1)
    return _LABEL_REPEATS if len(values) <= 2 else _REPEATS
