"""How a model writes calls: as its chat template has them, or else as a JSON list.

A form gives the text that leads up to the next call's arguments, and the text that ends the calls instead.
The template's own form is not parsed out of it: the calls so far are rendered, with a marker for the next.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Protocol

from structgen.compiler import CompiledGrammar
from structgen.generation.conversation import PastCall
from structgen.generation.prompt.definitions import Definitions
from structgen.generation.prompt.template import Template
from structgen.generation.request import json_text

_NAME, _KEY = "zqNameqz", "zqKeyqz"
_ARGUMENTS = json.dumps({_KEY: 0})
_JSON_START = re.compile(rf'{{\s*"{_KEY}"')
_TAG_START = re.compile(rf"[<{{(][^<{{(]*{_KEY}|{_KEY}")


class CallForm(Protocol):
    def lead(self, calls: Sequence[PastCall], name: str) -> str | None:
        """The answer from its start to the arguments of one more call. None if it can hold no more."""

    def ending(self, calls: Sequence[PastCall]) -> str | None:
        """The whole answer with just these calls. None where that is any text at all."""


def around_name(form: CallForm, calls: Sequence[PastCall]) -> tuple[str, str] | None:
    """The answer from its start to the name of one more call, and from there towards its arguments."""
    before, found, after = (form.lead(calls, _NAME) or "").partition(_NAME)
    return (before, after) if found else None


class ListForm:
    def __init__(self, grammar: CompiledGrammar) -> None:
        self._grammar = grammar

    def lead(self, calls: Sequence[PastCall], name: str) -> str:
        return self.ending([*calls, PastCall(0, name, "{}")]).removesuffix("{}}]").rstrip(" ")

    def ending(self, calls: Sequence[PastCall]) -> str:
        return json_text(self._grammar, [call.data for call in calls])


class OwnForm:
    """Where the template has a tag for each argument, the model still writes them as one JSON object."""

    def __init__(self, template: Template, tools: Definitions = ()) -> None:
        self._template, self.tools = template, tools

    @property
    def is_usable(self) -> bool:
        return self._template.describes_tools and self.lead((), _NAME) is not None

    def lead(self, calls: Sequence[PastCall], name: str) -> str | None:
        text = self._template.calls_text([*calls, PastCall(len(calls) + 1, _NAME, _ARGUMENTS)])
        before, found, after = text.partition(_NAME)
        start = _JSON_START.search(after) or _TAG_START.search(after)
        if not (found and start):
            return None
        return (before + name + after[: start.start()].replace(_NAME, name)).rstrip(" ")

    def ending(self, calls: Sequence[PastCall]) -> str | None:
        return self._template.calls_text(calls) if calls else None
