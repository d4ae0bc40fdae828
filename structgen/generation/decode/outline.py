"""Where each value stands in a JSON text that is still being written.

The grammar has accepted the text already, so nothing is checked here.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field

from structgen.schema.shapes import child_pointer

_QUOTE, _BACKSLASH, _COMMA = b'"\\,'
_SPECIAL = re.compile(rb'["\\]')
_ENDS_WORD = frozenset(b" \t\r\n,]}")
_SKIPPED = frozenset(b" \t\r\n:")


@dataclass(slots=True, eq=False)
class Value:
    pointer: str
    kind: str
    """Its first character."""
    start: int
    lead: int
    """Where the text that leads up to it starts: its comma and its key."""
    parent: Value | None
    end: int | None = None
    members: list[Value] = field(default_factory=list)

    @property
    def is_container(self) -> bool:
        return self.kind in "[{"

    @property
    def is_number(self) -> bool:
        return self.kind in "-0123456789"


class Outline:
    def __init__(self, text: bytes | bytearray = b"") -> None:
        self.values: list[Value] = []
        """In the order in which they start."""
        self.current: Value | None = None
        """The innermost value that has not ended."""
        self.key: str | None = None
        """The key whose value is to come."""
        self._size = 0
        self._key_text: bytearray | None = None
        self._is_escaped = False
        self.feed(text)

    @property
    def is_closed(self) -> bool:
        return bool(self.values) and self.current is None

    @property
    def is_in_key(self) -> bool:
        return self._key_text is not None

    def feed(self, data: bytes | bytearray) -> None:
        current = self.current
        if current and current.kind == '"' and not self._is_escaped and not _SPECIAL.search(data):
            self._size += len(data)
            return
        for byte in data:
            self._take(byte)
            self._size += 1

    def owner(self, offset: int) -> Value | None:
        """The innermost value that holds the byte at `offset`."""
        holders = (
            v for v in reversed(self.values) if v.start <= offset and (v.end is None or offset < v.end)
        )
        return next(holders, None)

    def _take(self, byte: int) -> None:
        current = self.current
        if self._key_text is not None:
            self._key_text.append(byte)
            if self._ends_string(byte):
                self.key, self._key_text = json.loads(self._key_text), None
        elif current is None or current.is_container:
            self._take_between_values(byte)
        elif current.kind == '"':
            if self._ends_string(byte):
                self._close(self._size + 1)
        elif byte in _ENDS_WORD:
            self._close(self._size)
            self._take_between_values(byte)

    def _take_between_values(self, byte: int) -> None:
        parent = self.current
        if byte in _SKIPPED or byte == _COMMA or self.is_closed:  # An embedded value has text after it.
            return
        if byte in b"]}":
            self._close(self._size + 1)
        elif parent is None:
            self._open(Value("", chr(byte), self._size, self._size, None))
        elif parent.kind == "{" and self.key is None:
            self._key_text = bytearray([byte])
        else:
            pointer = child_pointer(parent.pointer, len(parent.members) if self.key is None else self.key)
            lead = (parent.members[-1].end if parent.members else None) or parent.start + 1
            parent.members.append(Value(pointer, chr(byte), self._size, lead, parent))
            self._open(parent.members[-1])

    def _ends_string(self, byte: int) -> bool:
        was_escaped = self._is_escaped
        self._is_escaped = byte == _BACKSLASH and not was_escaped
        return byte == _QUOTE and not was_escaped

    def _open(self, value: Value) -> None:
        self.values.append(value)
        self.current, self.key = value, None

    def _close(self, end: int) -> None:
        if self.current is not None:
            self.current.end = end
            self.current = self.current.parent
