"""The answer within what a model wrote, where no grammar kept it from thinking aloud or using Markdown."""

from __future__ import annotations

import json
import re

from structgen.generation.backends.remote.schemas import WRAPPER

_OPENING, _CLOSING = "<think>", "</think>"
_FENCE = re.compile(r"```(?:json\w*)?\s*", re.IGNORECASE)
_WRAPPER = re.compile(rf'{{\s*"{WRAPPER}"\s*:\s*')
_DECODER = json.JSONDecoder()


def split_reasoning(text: str) -> tuple[str, str]:
    """A `<think>` block at the start, and the text after it. Either may be unfinished."""
    if not (start := text.lstrip()).startswith(_OPENING):
        return "", "" if _OPENING.startswith(start) else text
    reasoning, _, rest = start.removeprefix(_OPENING).partition(_CLOSING)
    return reasoning.strip(), rest.lstrip()


def json_so_far(text: str, *, is_wrapped: bool) -> str:
    """The start of the value in a text that is still growing."""
    text = text.lstrip()
    if fence := _FENCE.match(text):
        text = text[fence.end() :]
    if is_wrapped and text.startswith("{"):
        text = text[wrapper.end() :] if (wrapper := _WRAPPER.match(text)) else ""
    return text[: _end_of_value(text)] if text[:1] in '{["-0123456789tfn' else ""


def json_in(text: str, *, is_wrapped: bool) -> str | None:
    """The text if it is JSON, or else what its only code fence holds. None if neither is."""
    answer = text.rpartition(_CLOSING)[2]  # A chat template may have written the opening tag.
    fenced = answer.partition("```")[2].rpartition("```")[0]
    for candidate in map(str.strip, (text, answer, _FENCE.sub("", f"```{fenced}", count=1))):
        if _end_of_value(candidate) == len(candidate):
            return _unwrapped(candidate) if is_wrapped else candidate
    return None


def _unwrapped(text: str) -> str:
    """A server that ignores the schema gives the value alone."""
    inner = text[wrapper.end() : -1].rstrip() if (wrapper := _WRAPPER.match(text)) else ""
    return inner if _end_of_value(inner) == len(inner) else text


def _end_of_value(text: str) -> int | None:
    try:
        return _DECODER.raw_decode(text)[1]
    except (ValueError, RecursionError):
        return None
