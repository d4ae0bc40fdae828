"""Messages to tokens, through the model's own chat template.

Only the template can write a special token. One that stands in a message is broken up by a character
that the template passes through, and is joined again as plain text.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from structgen.generation.conversation import Message, PastCall, place_images
from structgen.generation.prompt.call_forms import CallForm, OwnForm
from structgen.generation.prompt.template import Template
from structgen.schema.toolset import ToolsTarget

if TYPE_CHECKING:
    from structgen.llama import Model

# Lone surrogates, which are taken out of messages first, as no text may hold one.
_BREAK, _IMAGE = "\ud800", "\ud801"
_SURROGATE = re.compile("[\ud800-\udfff]")
_LONGEST_REMEMBERED = 16_384

# For models without a template. Jinja drops a template's last line break.
_CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n\n"
)
_PLAIN = "{% for m in messages %}{{ m.role | capitalize }}:\n{{ m.content }}\n\n{% endfor %}Assistant:\n\n"


class Chat:
    def __init__(self, model: Model) -> None:
        self.model = model
        fallback = _CHATML if "<|im_start|>" in model.special_tokens else _PLAIN
        bos, eos = ("" if token is None else model.detokenize([token]) for token in (model.bos, model.eos))
        read = partial(Template, bos=bos, eos=eos, path=str(model.path))
        self.template = read(model.chat_template or fallback)
        for_tools = model.metadata.get("tokenizer.chat_template.tool_use")
        self._tool_template = read(for_tools) if for_tools else None
        self._forms: WeakKeyDictionary[ToolsTarget, OwnForm | None] = WeakKeyDictionary()
        markers = [text for text in model.special_tokens if len(text.strip()) > 1] or [_BREAK * 2]
        any_marker = "|".join(map(re.escape, sorted(markers, key=len, reverse=True)))
        initial = f"[{re.escape(''.join({marker[0] for marker in markers}))}]"
        self._marker = re.compile(f"(?={initial})({any_marker})")
        self._marker_start = re.compile(f"(?={initial})(?={any_marker})(.)", re.DOTALL)
        self._remembered_spelling = lru_cache(maxsize=256)(self._spell)
        self._strips_after = lru_cache(maxsize=256)(self._probe_stripping)

    def own_form(self, target: ToolsTarget) -> OwnForm | None:
        """The form of tools and calls that the model was trained on, if its template can show these."""
        if target not in self._forms:
            template = self._tool_template or self.template
            given = self.safe([tool.definition() for tool in target.tools.values()])
            tools = template.fit_tools(given) if OwnForm(template).is_usable else None
            self._forms[target] = None if tools is None else OwnForm(template, tools)
        return self._forms[target]

    def opening(self, form: CallForm) -> int:
        """The token that begins a call. A model may leave out whitespace that its template has before it."""
        return self.tokens((form.lead((), "name") or "").lstrip())[0]

    def render(
        self, messages: Sequence[Message], *, images: int = 0, think: int = 0, form: OwnForm | None = None
    ) -> str:
        """The prompt for `encode` or `show`, up to the start of the answer or of the reasoning."""
        safe = [self._safe_message(message) for message in place_images(messages, images)]
        template = (self._tool_template if form else None) or self.template
        return template.prompt(safe, think=think, tools=form.tools if form else ())

    def encode(self, text: str) -> list[list[int]]:
        """The tokens of a prompt, in runs between which its images go."""
        runs = [self.tokens(run, is_start=True) for run in text.split(_IMAGE)]
        if self.model.adds_bos and self.model.bos is not None and runs[0][:1] != [self.model.bos]:
            runs[0].insert(0, self.model.bos)
        return runs

    def tokens(self, text: str, *, is_start: bool = False) -> list[int]:
        """As llama.cpp has it, SentencePiece puts a space at the start and after each special token."""
        tokens: list[int] = []
        parts = self._marker.split(text)
        for index, part in enumerate(parts):
            if index % 2:
                tokens.append(self.model.special_tokens[part])
                continue
            if index and self._strips_after(parts[index - 1]):
                part = part.lstrip(" \t\n\v\f\r")
            if part:
                spell = self._spell if len(part) > _LONGEST_REMEMBERED else self._remembered_spelling
                tokens += spell(f" {part}" if self.model.adds_space and (index or is_start) else part)
        return tokens

    def show(self, text: str) -> str:
        return "<image>".join(self.model.detokenize(run) for run in self.encode(text))

    def _spell(self, text: str) -> list[int]:
        return self.model.spell(text.replace(_BREAK, ""), errors="replace")

    def _probe_stripping(self, marker: str) -> bool:
        """Phi-3's special tokens swallow the whitespace after them."""
        return len(self.model.tokenize(f"{marker} ", parse_special=True)) == 1

    def _safe_message(self, message: Message) -> Message:
        return Message(
            message.role,
            _IMAGE * message.images + self.safe(message.content),
            tuple(map(self.safe_call, message.calls)),
            message.answers and self.safe_call(message.answers),
        )

    def safe_call(self, call: PastCall) -> PastCall:
        arguments = json.dumps(self.safe(json.loads(call.arguments)), ensure_ascii=False)
        return replace(call, name=self.safe(call.name), arguments=arguments)

    def safe(self, data: Any) -> Any:
        """JSON data in whose texts no special token is whole."""
        if isinstance(data, str):
            return self._marker_start.sub(rf"\1{_BREAK}", _SURROGATE.sub("\ufffd", data))
        if isinstance(data, dict):
            return {self.safe(key): self.safe(value) for key, value in data.items()}
        return list(map(self.safe, data)) if isinstance(data, list | tuple) else data
