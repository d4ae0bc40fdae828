"""A grammar's masks for `generate` of Hugging Face's transformers."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from structgen.compiler import compile
from structgen.errors import ModelError, OptionError
from structgen.grammar import Grammar, Matcher
from structgen.grammar.leading_space import allowing_space
from structgen.integrations.vocabulary import read_vocabulary, strips_space

try:
    import torch
    import transformers
except ImportError as error:
    raise ImportError(f"{error.name} is missing; install structgen with its `transformers` extra") from error

__all__ = ["LogitsProcessor"]

_Text: TypeAlias = tuple[int, ...]
"""The tokens of one row after its prompt."""


class LogitsProcessor(transformers.LogitsProcessor):  # type: ignore[misc]
    """Leaves only the tokens that a grammar, or the grammar of a type or a schema, allows.

        processor = LogitsProcessor(structgen.compile(Person), tokenizer)
        output = model.generate(**inputs, logits_processor=[processor], max_new_tokens=200)

    A row is known by its tokens and not by its place, so beams may be reordered and drafts rejected. One
    processor serves one call of `generate` at a time. `end_tokens` defaults to the tokenizer's.
    """

    def __init__(self, grammar: Any, tokenizer: Any, *, end_tokens: Iterable[int] | None = None) -> None:
        backend = getattr(tokenizer, "backend_tokenizer", None)
        if backend is None:
            raise OptionError(
                f"pass a grammar and then a fast tokenizer, not {type(tokenizer).__name__}; "
                "load one with AutoTokenizer.from_pretrained"
            )
        ends = [tokenizer.eos_token_id] if end_tokens is None else end_tokens
        if not isinstance(ends, Iterable) or not (ends := tuple(ends)) or None in ends:
            raise OptionError("pass end_tokens=, a list of the ids at which the model stops")
        grammar = grammar if isinstance(grammar, Grammar) else compile(grammar)
        self._grammar = allowing_space(grammar) if strips_space(backend) else grammar
        self._vocabulary = read_vocabulary(backend, max(backend.get_vocab().values()) + 1, ends)
        self._prompts: torch.Tensor | None = None
        self._matchers: dict[_Text, Matcher | None] = {}
        """For the rows of the last step. None is a row that has ended, or a beam that has no probability."""

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        texts = self._texts(input_ids)
        self._matchers = {text: self._matcher(text) for text in texts}
        masks = {text: self._mask(matcher, scores.shape[-1]) for text, matcher in self._matchers.items()}
        allowed = torch.from_numpy(np.stack([masks[text] for text in texts])).to(scores.device)
        masked = scores.masked_fill(~allowed, -math.inf)
        # Another processor's ban, such as that of `min_new_tokens`, gives way where nothing else is allowed.
        return masked.masked_fill(allowed & masked.isneginf().all(dim=-1, keepdim=True), 0)

    def _texts(self, input_ids: torch.Tensor) -> list[_Text]:
        """Rows that do not go on from those of the last step are the prompts of a new call."""
        prompts = self._prompts
        if prompts is not None and torch.equal(
            input_ids[:, : prompts.shape[1]], prompts.to(input_ids.device)
        ):
            texts = list(map(tuple, input_ids[:, prompts.shape[1] :].tolist()))
            if all(self._has_seen(text[:-1]) for text in texts):
                return texts
        self._prompts, self._matchers = input_ids.clone(), {}
        return [()] * len(input_ids)

    def _has_seen(self, text: _Text) -> bool:
        return text in self._matchers or any(seen[: len(text)] == text for seen in self._matchers)

    def _matcher(self, text: _Text) -> Matcher | None:
        if text and text[:-1] in self._matchers:
            before = self._matchers[text[:-1]]
            matcher, rest = before and before.copy(), text[-1:]
        else:
            matcher, rest = Matcher(self._grammar, self._vocabulary), text
        for token in rest:
            is_text = token < len(self._vocabulary) and token not in self._vocabulary.end_tokens
            if not (matcher and is_text and matcher.accept(token)):
                return None
        return matcher

    def _mask(self, matcher: Matcher | None, width: int) -> np.typing.NDArray[np.bool_]:
        """As wide as the model's output, which may be wider or narrower than the vocabulary."""
        if matcher is None:
            return np.isin(np.arange(width), self._vocabulary.end_tokens)
        words = np.empty((len(self._vocabulary) + 31) // 32, "<i4")
        matcher.fill_mask(words)
        mask = np.unpackbits(words.view(np.uint8), count=width, bitorder="little").view(np.bool_)
        if not mask.any():
            raise ModelError("the model has no token for what the grammar needs next; check its tokenizer")
        return mask
