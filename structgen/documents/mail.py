"""A saved mail as its parts: its heading, its body, and its attachments."""

from __future__ import annotations

import email
import email.policy
from collections.abc import Iterator
from email.message import EmailMessage
from typing import NamedTuple

from structgen.errors import InputError

_HEADERS = ("From", "To", "Cc", "Date", "Subject")


class Part(NamedTuple):
    name: str | None
    """Of an attachment."""
    media_type: str
    data: bytes
    encoding: str | None


def parts(data: bytes) -> list[Part]:
    """In reading order. A forwarded mail gives its own parts."""
    try:
        message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
        if not any(name in message for name in _HEADERS):
            raise InputError("the file has none of the headers of a mail; save the message as .eml")
        return list(_message(message))
    except (RecursionError, ValueError, IndexError, AttributeError) as error:
        raise InputError(f"cannot read the mail, which may be damaged ({error})") from None


def _message(message: EmailMessage) -> Iterator[Part]:
    heading = "\n".join(f"{name}: {message[name]}" for name in _HEADERS if message[name])
    yield Part(None, "text/plain", heading.encode(errors="surrogateescape"), "utf-8")
    yield from _content(message)


def _content(part: EmailMessage) -> Iterator[Part]:
    media_type, name = part.get_content_type(), part.get_filename()
    children: list[EmailMessage] = part.get_payload() if part.is_multipart() else []  # type: ignore[assignment]
    if media_type == "multipart/alternative":  # The last is the richest, and has the tables.
        readable = [each for each in children if each.get_content_type() != "text/calendar"]
        children = readable[-1:]
    for child in children:
        yield from _message(child) if media_type == "message/rfc822" else _content(child)
    is_decoration = (
        part.get_content_maintype() == "image" and "Content-ID" in part and not part.is_attachment()
    )
    if not (part.is_multipart() or is_decoration or media_type.endswith("-signature")):
        is_body = media_type in ("text/plain", "text/html") and name is None
        data = part.get_payload(decode=True)
        assert isinstance(data, bytes)
        yield Part(None if is_body else name or media_type, media_type, data, part.get_content_charset())
