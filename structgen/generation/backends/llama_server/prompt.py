"""A request as the `prompt` of /completion, through the server's own chat template."""

from __future__ import annotations

import base64
import io
import re
import uuid
from typing import Any

from structgen.generation.backends.base import Plan
from structgen.generation.backends.connection import Connection
from structgen.generation.backends.llama_server.samplers import refusal
from structgen.generation.prompt.template import Template
from structgen.llama.images import Image

_MAY_BE_CONTROL = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]")
"""The shapes that vocabularies give to their control tokens. Other texts are spared two requests."""


class Prompter:
    def __init__(self, connection: Connection, properties: dict[str, Any]) -> None:
        self._connection = connection
        self._media_marker = str(properties.get("media_marker", "<__media__>"))
        self._template = Template(str(properties.get("chat_template", "")))

    def text(self, plan: Plan) -> str:
        return self._applied(plan, [content for _, content in plan.messages])

    def prompt(self, plan: Plan) -> str | list[str | int] | dict[str, Any]:
        """The server would obey a control token that a document spells, so such a message goes as ids."""
        contents = [content for _, content in plan.messages]
        spelt: dict[str, list[int]] = {}
        for index, content in enumerate(contents):
            if _MAY_BE_CONTROL.search(content):
                tokens = self.tokens(content, parse_special=False)
                if tokens != self.tokens(content):
                    contents[index] = f"{{{uuid.uuid4().hex}}}"
                    spelt[contents[index]] = tokens
        text = self._applied(plan, contents)
        if plan.request.images:
            if spelt:
                raise refusal("a text that spells a control token beside images")
            return {"prompt_string": text, "multimodal_data": list(map(_encoded, plan.request.images))}
        if not spelt:
            return text
        parts = re.split(f"({'|'.join(map(re.escape, spelt))})", text)
        return [item for part in parts for item in spelt.get(part, [part])]

    def tokens(self, text: str, *, parse_special: bool = True) -> list[int]:
        match self._connection.ask("/tokenize", {"content": text, "parse_special": parse_special}):
            case {"tokens": list(tokens)}:
                return tokens
        raise self._connection.unexpected("gave no tokens for a text")

    def _applied(self, plan: Plan, contents: list[str]) -> str:
        roles = [role for role, _ in plan.messages]
        if roles[-1] == "assistant":  # The server would continue it, with a grammar that starts afresh.
            raise refusal("messages that end with the assistant's")
        messages = [{"role": role, "content": content} for role, content in zip(roles, contents, strict=True)]
        last = next((message for message in reversed(messages) if message["role"] == "user"), messages[-1])
        last["content"] = self._media_marker * len(plan.request.images) + last["content"]
        body = {"messages": messages, "chat_template_kwargs": {"enable_thinking": False}}
        match self._connection.ask("/apply-template", body):
            case {"prompt": str(text)}:
                return text + self._template.before_answer(text)
        raise self._connection.unexpected("did not apply its chat template")


def _encoded(image: Image) -> str:
    file = io.BytesIO()
    image.to_pillow().save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
