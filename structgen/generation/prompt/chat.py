"""Messages to tokens, through the model's own chat template.

Only the template can write a special token. One that stands in a message is broken up by a character
that the template passes through, and is joined again as plain text.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from structgen.generation.prompt.template import Template
from structgen.generation.request import Message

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
        self.template = Template(model.chat_template or fallback, bos=bos, eos=eos, path=str(model.path))
        markers = [text for text in model.special_tokens if len(text.strip()) > 1] or [_BREAK * 2]
        any_marker = "|".join(map(re.escape, sorted(markers, key=len, reverse=True)))
        initial = f"[{re.escape(''.join({marker[0] for marker in markers}))}]"
        self._marker = re.compile(f"(?={initial})({any_marker})")
        self._marker_start = re.compile(f"(?={initial})(?={any_marker})(.)", re.DOTALL)
        self._remembered_spelling = lru_cache(maxsize=256)(self._spell)

    def render(self, messages: Sequence[Message], *, images: int = 0, think: bool = False) -> str:
        """The prompt for `encode` or `show`, up to the start of the answer or of the reasoning."""
        safe = [
            Message(role, self._marker_start.sub(rf"\1{_BREAK}", _SURROGATE.sub("\ufffd", content)))
            for role, content in messages
        ]
        if images:
            last = max((i for i, message in enumerate(safe) if message.role == "user"), default=-1)
            safe[last] = Message(safe[last].role, _IMAGE * images + safe[last].content)
        return self.template.prompt(safe, think=think)

    def encode(self, text: str) -> list[list[int]]:
        """The tokens of a prompt, in runs between which its images go."""
        runs = [self.tokens(run) for run in text.split(_IMAGE)]
        if self.model.adds_bos and self.model.bos is not None and runs[0][:1] != [self.model.bos]:
            runs[0].insert(0, self.model.bos)
        return runs

    def tokens(self, text: str) -> list[int]:
        tokens: list[int] = []
        for index, part in enumerate(self._marker.split(text)):
            if index % 2:
                tokens.append(self.model.special_tokens[part])
            elif part:
                tokens += (self._spell if len(part) > _LONGEST_REMEMBERED else self._remembered_spelling)(
                    part
                )
        return tokens

    def show(self, text: str) -> str:
        return "<image>".join(self.model.detokenize(run) for run in self.encode(text))

    def _spell(self, text: str) -> list[int]:
        return self.model.spell(text.replace(_BREAK, ""), errors="replace")
