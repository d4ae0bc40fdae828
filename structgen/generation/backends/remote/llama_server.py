"""A llama-server with one model, through /completion and the server's own chat template.

Some builds write free text when they cannot parse a grammar. So each piece of a reply is followed through
the grammar here, as it arrives.
"""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

from structgen.errors import ServerError
from structgen.generation.backends.base import Plan, ThreadAttempt
from structgen.generation.backends.remote.backend import RemoteBackend, ReplyReader
from structgen.generation.backends.remote.connection import Connection, Data, member
from structgen.generation.backends.remote.logprobs import read_tokens
from structgen.generation.backends.remote.samplers import completion_members, refusal
from structgen.generation.conversation import Message, place_images
from structgen.generation.prompt.rewrites import Rewrite, calls_as_text, rewritten
from structgen.generation.prompt.template import Template
from structgen.generation.result import Reply, Usage
from structgen.matching import Cursor

_MAY_BE_CONTROL = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]")
"""The shapes that vocabularies give to their control tokens. Other texts are spared two requests."""


class LlamaServer(RemoteBackend):
    def __init__(self, connection: Connection, concurrency: int | None) -> None:
        properties = connection.get("/props")
        slots = member(properties, "total_slots", int)
        n_ctx = member(properties.get("default_generation_settings"), "n_ctx", int)
        if not slots or not n_ctx:
            raise connection.unexpected("does not describe one loaded model at /props")
        super().__init__(connection, connection.name, concurrency or slots)
        self.n_ctx: int = n_ctx
        self.served = PureWindowsPath(member(properties, "model_path", str) or "").name  # With either slash.
        sees = member(properties.get("modalities"), "vision", bool)
        self.abilities = replace(self.abilities, images=bool(sees))
        self._media_marker = str(properties.get("media_marker", "<__media__>"))
        self._has_template = "{" in (source := str(properties.get("chat_template", "")))
        self._template = Template(source)

    def render(self, plan: Plan) -> str:
        return self._connection.persist(lambda: self._rendered(self._messages(plan)))

    def room(self, plan: Plan) -> int:
        text = self.render(plan)
        return self.n_ctx - len(self._connection.persist(lambda: self._tokens(text))) - 1  # For BOS.

    def _ask(self, plan: Plan, attempt: ThreadAttempt) -> Reply:
        options = plan.request.options
        body = completion_members(options.sampler, options.seed, self.n_ctx) | {
            "grammar": plan.grammar.gbnf,
            "prompt": self._prompt(plan),
            "n_predict": options.max_tokens,
            "n_probs": options.logprobs or 1,
            "stop": [],
            "ignore_eos": False,
            "stream": True,
            "return_progress": True,  # So that a long prompt is not taken for silence.
        }
        return self._receive("/completion", body, _CompletionReader(plan, self.name), attempt)

    def _prompt(self, plan: Plan) -> str | list[str | int] | Data:
        """The server would obey a control token that a document spells, so such a message goes as ids."""
        if images := plan.request.images:  # The server draws another marker each time that it starts.
            self._media_marker = str(self._connection.ask("/props").get("media_marker", self._media_marker))
        messages = self._messages(plan)
        if any(self._as_ids(call.name + call.arguments) for each in messages for call in each.calls):
            messages = self._messages(plan, calls_as_text)
        by_placeholder: dict[str, list[int]] = {}
        for index, message in enumerate(messages):
            if tokens := self._as_ids(message.content):
                messages[index] = replace(message, content=f"{{{uuid.uuid4().hex}}}")
                by_placeholder[messages[index].content] = tokens
        text = self._rendered(messages)
        if not by_placeholder:
            data = [image.to_base64() for image in images]
            return {"prompt_string": text, "multimodal_data": data} if images else text
        if images:
            raise refusal("a text that spells a control token beside images")
        parts = re.split(f"({'|'.join(map(re.escape, by_placeholder))})", text)
        return [item for part in parts for item in by_placeholder.get(part, [part])]

    def _as_ids(self, text: str) -> list[int] | None:
        """The tokens of a text that spells a control token."""
        if not _MAY_BE_CONTROL.search(text):
            return None
        tokens = self._tokens(text, parse_special=False)
        return None if tokens == self._tokens(text) else tokens

    def _tokens(self, text: str, *, parse_special: bool = True) -> list[int]:
        match self._connection.ask("/tokenize", {"content": text, "parse_special": parse_special}):
            case {"tokens": list(tokens)}:
                return tokens
        raise self._connection.unexpected("gave no tokens for a text")

    def _messages(self, plan: Plan, *rewrites: Rewrite) -> list[Message]:
        messages = place_images(rewritten(plan.prompt.messages, rewrites), len(plan.request.images))
        return list(self._template.fit(messages) if self._has_template else calls_as_text(messages))

    def _rendered(self, messages: Sequence[Message]) -> str:
        marked = [replace(each, content=self._media_marker * each.images + each.content) for each in messages]
        body = {
            "messages": [message.to_openai() for message in marked],
            "chat_template_kwargs": self._template.variables(think=0),
        }
        match self._connection.ask("/apply-template", body):
            case {"prompt": str(text)}:
                return text + self._template.before_answer(text)
        raise self._connection.unexpected("did not apply its chat template")


class _CompletionReader(ReplyReader):
    def __init__(self, plan: Plan, server: str) -> None:
        super().__init__(plan)
        self._cursor, self._server = Cursor(plan.grammar.program), server

    def read(self, event: Data) -> None:
        piece, cursor = event.get("content", ""), self._cursor
        if not isinstance(piece, str) or not cursor.accept_bytes(piece.encode(errors="surrogatepass")):
            raise self._unconstrained(f"wrote {piece!r:.80}")
        self.text += piece
        if not event.get("stop"):
            # A character of several tokens comes as one piece, with the probability of the last.
            for token in read_tokens(event.get("completion_probabilities"))[-1:]:
                self.tokens.append(token._replace(piece=piece.encode(errors="replace")))
            return
        # A value that nothing can follow is whole, even if the budget had no room for the end token.
        is_cut = event.get("stop_type") != "eos" and cursor.allowed_bytes()
        self.finish = "model_length" if event.get("truncated") else "length" if is_cut else "stop"
        if self.finish == "stop" and not cursor.is_complete:
            raise self._unconstrained("stopped")
        self.usage = Usage(
            prompt_tokens=member(event, "tokens_evaluated", int) or 0,
            cached_tokens=member(event.get("timings"), "cache_n", int) or 0,
            completion_tokens=member(event, "tokens_predicted", int) or 0,
        )

    def _unconstrained(self, action: str) -> ServerError:
        return ServerError(
            f"{self._server} {action} after {self.text[-40:]!r}, which the grammar forbids; see in its log "
            "whether it could parse the grammar, and update it"
        )
