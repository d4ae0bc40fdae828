"""One thing to generate, checked and in one form, whichever model is to do it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, TypeAlias

from structgen.compiler import CompiledGrammar
from structgen.documents.document import Document
from structgen.errors import Attempt, OptionError
from structgen.generation.conversation import Chat, Message
from structgen.grammar import Grammar
from structgen.llama.checks import check_choice, check_integer, check_kind, check_number
from structgen.llama.images import Image, ImageSource
from structgen.sampling import Sampler
from structgen.schema.target import Target
from structgen.schema.toolset import ToolsTarget

FREE_TEXT = Grammar.from_gbnf("root ::= .*")
"""The target of a plain chat, which every backend can honour."""


@dataclass(frozen=True, slots=True)
class Prompt:
    """A text or chat messages with their own source, images, locale or seed, for one item of a batch."""

    text: str | Document | Chat
    _: KW_ONLY
    source: str | Document | None = None
    images: Sequence[ImageSource] = ()
    locale: str | None = None
    seed: int | None = None


PromptLike: TypeAlias = str | Document | Chat | Prompt


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """The options that are the same for every prompt of a call."""

    system: str | None = None
    examples: tuple[tuple[str, str], ...] = ()
    """Pairs of an input and the text of its answer."""
    example_values: tuple[Any, ...] = field(default=(), compare=False, repr=False)
    """Those answers as they were given, by which a recording knows them."""
    max_tokens: int = 1024
    on_limit: Literal["close", "raise"] = "close"
    end_loops: bool = True
    sampler: Sampler = field(default_factory=Sampler)
    seed: int | None = None
    masks: Literal["compiled", "llama"] = "compiled"
    max_retries: int = 2
    validation_context: Any = None
    think: int = 0
    split: bool | Literal["passages"] = False
    calibrate: bool = True
    review_below: float = 0.5
    """Below this confidence a value needs review. By default, where it is more likely wrong than right."""
    locale: str | None = None
    text_first: bool = False
    probabilities: bool = False
    logprobs: int | None = None
    """No keyword: for the server's clients, `ChatDetails.tokens` with this `top_logprobs`."""
    cross_check: bool = True
    """No keyword: the server turns it off, as a stranger's grammar could stall llama.cpp's engine."""
    defaults: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """Those of `split` and `max_tokens` that the caller has left out, and that a document decides."""

    def __post_init__(self) -> None:
        if self.system is not None:
            check_kind("system", self.system, str)
        if self.locale is not None:
            check_kind("locale", self.locale, str)
        if self.seed is not None:
            check_integer("seed", self.seed, -(2**63), 2**64 - 1)
        check_number("review_below", self.review_below, 0, 1)
        check_integer("max_tokens", self.max_tokens, 1)
        check_integer("max_retries", self.max_retries, 0)
        check_integer("think", self.think, 0)
        check_choice("on_limit", self.on_limit, ("close", "raise"))
        check_choice("masks", self.masks, ("compiled", "llama"))
        if not isinstance(self.split, bool) and self.split != "passages":
            raise OptionError(f'split must be True, False or "passages", not {self.split!r}')
        check_kind("sampler", self.sampler, Sampler)
        for name in ("end_loops", "calibrate", "text_first", "probabilities"):
            check_kind(name, getattr(self, name), bool)


@dataclass(frozen=True, slots=True)
class Request:
    grammar: Grammar
    messages: tuple[Message, ...]
    """The user's own, without the instructions and examples."""
    source: str
    """What verbatim strings are copied from."""
    images: tuple[Image, ...]
    options: Options
    rejected: tuple[Attempt, ...] = ()
    """Earlier answers. The model is shown the last one, with what was wrong."""
    retrieved: int = 0
    """So many of the last examples were chosen for this source, and other prompts will not have them."""
    is_learnt: bool = False
    """Whether an adapter has learnt the target, so that the prompt need not describe it."""
    document: Document | None = None
    """The source with its places, if it is from `read`."""
    is_private: bool = False
    """Whether it is a client's of our server, so that nothing of it may be kept on disk."""
    content_grammar: Grammar | None = None
    """For tools: that of the content, which a model with its own form for calls may write instead."""
    shown_tools: CompiledGrammar | None = None
    """For content: the tools that the model is shown, although it does not call them."""

    def for_content(self) -> Request:
        """Of a request for tools, the one for what is said instead."""
        assert isinstance(self.grammar, CompiledGrammar)
        options, content = replace(self.options, examples=()), self.content_grammar or FREE_TEXT
        return replace(self, grammar=content, options=options, content_grammar=None, shown_tools=self.grammar)

    @property
    def tools(self) -> ToolsTarget | None:
        """Those that the model is shown, whether or not it may call them."""
        target = self.shown_tools.target if self.shown_tools else self.target
        return target if isinstance(target, ToolsTarget) else None

    @property
    def target(self) -> Target | None:
        """None for a hand-written grammar, whose value is its text."""
        return target_of(self.grammar)


def target_of(grammar: Grammar) -> Target | None:
    return grammar.target if isinstance(grammar, CompiledGrammar) else None


def json_text(grammar: CompiledGrammar, data: Any) -> str:
    """JSON data laid out as the grammar has it."""
    return json.dumps(data, ensure_ascii=False, allow_nan=False, separators=separators(grammar))


def separators(grammar: CompiledGrammar) -> tuple[str, str]:
    return (",", ":") if grammar.whitespace == "compact" else (", ", ": ")


def as_list(name: str, items: object) -> list[Any]:
    """Refuses the iterables that stand for one item: a text, a path, a mapping."""
    if isinstance(items, str | bytes | os.PathLike | Mapping) or not isinstance(items, Iterable):
        raise OptionError(f"{name} must be a list, not {type(items).__name__}; put a single one in [ ]")
    return list(items)
