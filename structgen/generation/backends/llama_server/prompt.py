"""A request as the `prompt` of /completion, through the server's own chat template."""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from structgen.generation.backends.base import Plan
from structgen.generation.backends.connection import Connection, encoded_image
from structgen.generation.backends.llama_server.samplers import refusal
from structgen.generation.conversation import Message, place_images
from structgen.generation.prompt.rewrites import Rewrite, calls_as_text, rewritten
from structgen.generation.prompt.template import Template

_MAY_BE_CONTROL = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]")
"""The shapes that vocabularies give to their control tokens. Other texts are spared two requests."""


class Prompter:
    def __init__(self, connection: Connection, properties: dict[str, Any]) -> None:
        self._connection = connection
        self._media_marker = str(properties.get("media_marker", "<__media__>"))
        self._has_template = "{" in (source := str(properties.get("chat_template", "")))
        self._template = Template(source)

    def text(self, plan: Plan) -> str:
        return self._applied(self._messages(plan))

    def prompt(self, plan: Plan) -> str | list[str | int] | dict[str, Any]:
        """The server would obey a control token that a document spells, so such a message goes as ids."""
        if plan.request.images:  # The server draws another marker each time that it starts.
            self._media_marker = str(self._connection.ask("/props").get("media_marker", self._media_marker))
        messages = self._messages(plan)
        spelt: dict[str, list[int]] = {}
        if any(self._as_ids(call.name + call.arguments) for each in messages for call in each.calls):
            messages = self._messages(plan, calls_as_text)
        for index, message in enumerate(messages):
            if tokens := self._as_ids(message.content):
                messages[index] = replace(message, content=f"{{{uuid.uuid4().hex}}}")
                spelt[messages[index].content] = tokens
        text = self._applied(messages)
        if plan.request.images:
            if spelt:
                raise refusal("a text that spells a control token beside images")
            return {"prompt_string": text, "multimodal_data": list(map(encoded_image, plan.request.images))}
        if not spelt:
            return text
        parts = re.split(f"({'|'.join(map(re.escape, spelt))})", text)
        return [item for part in parts for item in spelt.get(part, [part])]

    def tokens(self, text: str, *, parse_special: bool = True) -> list[int]:
        match self._connection.ask("/tokenize", {"content": text, "parse_special": parse_special}):
            case {"tokens": list(tokens)}:
                return tokens
        raise self._connection.unexpected("gave no tokens for a text")

    def _as_ids(self, text: str) -> list[int] | None:
        """The tokens of a text that spells a control token."""
        if not _MAY_BE_CONTROL.search(text):
            return None
        tokens = self.tokens(text, parse_special=False)
        return None if tokens == self.tokens(text) else tokens

    def _messages(self, plan: Plan, *rewrites: Rewrite) -> list[Message]:
        if (
            plan.prompt.messages[-1].role == "assistant"
        ):  # It would be continued, with a grammar that starts afresh.
            raise refusal("messages that end with the assistant's")
        messages = place_images(rewritten(plan.prompt.messages, rewrites), len(plan.request.images))
        return list(self._template.fit(messages) if self._has_template else calls_as_text(tuple(messages)))

    def _applied(self, messages: Sequence[Message]) -> str:
        marked = [replace(each, content=self._media_marker * each.images + each.content) for each in messages]
        body = {
            "messages": [message.to_openai() for message in marked],
            "chat_template_kwargs": self._template.variables(think=0),
        }
        match self._connection.ask("/apply-template", body):
            case {"prompt": str(text)}:
                return text + self._template.before_answer(text)
        raise self._connection.unexpected("did not apply its chat template")
