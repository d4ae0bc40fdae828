"""The text of an answer as far as it is decided, which is ahead of its tokens, and the values in it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from structgen.compiler import CompiledGrammar
from structgen.generation.choosing.lookahead import is_number
from structgen.generation.choosing.position import CLOSERS, Position, name_of, next_position
from structgen.generation.choosing.slot import Slot, Written
from structgen.generation.decode.answer import END, REST
from structgen.generation.decode.options import NULL
from structgen.generation.decode.outline import Outline
from structgen.generation.grounding.spans import Span
from structgen.matching import Cursor


@dataclass
class Decided:
    """Each method that takes a cursor wants it at the end of the text, and leaves it there."""

    grammar: CompiledGrammar
    root: Slot
    """It has what all slots of the answer share."""
    text: bytes
    written: tuple[Written, ...] = ()
    following: bytes | None = None
    """The bytes that may come next, where a decision leaves fewer than the grammar does."""
    filled: int = -1
    """The start of the value that was last decided on."""
    outline: Outline = field(init=False)

    def __post_init__(self) -> None:
        self.outline = Outline(self.text)

    def add(self, text: bytes) -> None:
        if text:
            self.text += text
            self.outline.feed(text)
            self.following = None

    def add_forced(self, cursor: Cursor) -> None:
        while forced := cursor.forced_bytes() or self._only_following():
            cursor.accept_bytes(forced)
            self.add(forced)

    def _only_following(self) -> bytes:
        return self.following if self.following and len(self.following) == 1 else b""

    def position(self, cursor: Cursor) -> Position | None:
        """That of the next value, unless it has been left to the model."""
        if not self.text and cursor.fitting(b" "):  # Inside another text, the model lays out the start.
            return None
        is_ended = not (cursor.allowed_bytes() if self.following is None else self.following).strip(CLOSERS)
        found = next_position(self.grammar, self.text, self.outline, cursor, is_ended=is_ended)
        return found if found and found.start != self.filled and found.fields else None

    def slot(self, position: Position) -> Slot:
        name = name_of(position.fields[0])
        return replace(self.root, pointer=position.pointer, name=name, written=self.written)

    def commit(
        self, position: Position, cursor: Cursor, text: bytes, span: Span | None, *, is_listed: bool = True
    ) -> None:
        """Go on with a value, or with `END` or `REST`."""
        self.filled = position.start
        added = position.addition(text or position.begun) or b""
        cursor.accept_bytes(added)
        self.add(added)
        if text != END and (text != REST or not position.is_nested):
            is_open = not span and (text == REST or not is_listed)
            self.written += (Written(position.pointer, position.fields[0].pointer, text, span, is_open),)
        if text == REST and not position.begun:  # Null and the end of the list have lost.
            self.following = cursor.allowed_bytes().translate(None, NULL[:1] + END) or None
        elif is_number(text):
            self.following = bytes(byte for byte in cursor.allowed_bytes() if byte in CLOSERS)
