"""A labelled record as the tokens that generation would evaluate, and the choices that it would make.

In `{"size": "large"}` with three sizes, the model makes one choice, among the few tokens that can start a
size. Only that choice has a loss: the rest is forced, and tokens that the grammar forbids are masked.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from structgen.generation.backends.local.backend import LocalBackend
from structgen.generation.decode.fast_forward import forced_tokens
from structgen.generation.driver import plans
from structgen.generation.driver.model import DrivenModel
from structgen.generation.request import Request
from structgen.grammar.leading_space import allowing_space
from structgen.llama import Model
from structgen.matching import Cursor
from structgen.sampling.grammar import allowed_tokens


@dataclass(frozen=True, slots=True)
class Choice:
    length: int
    """How many tokens come before it."""
    right: int
    allowed: NDArray[np.uint8]
    """A bit for each token of the vocabulary."""


@dataclass(frozen=True, slots=True)
class TrainingSequence:
    tokens: tuple[int, ...]
    """The prompt, and the answer up to its last choice."""
    choices: tuple[Choice, ...]


def training_sequence(model: DrivenModel, request: Request, answer: str) -> TrainingSequence | None:
    """None if there is no choice in the answer, or the grammar or the context does not allow it."""
    backend = model.backend
    assert isinstance(backend, LocalBackend)
    request = replace(request, is_learnt=True)
    plan = plans.full_plan(request)
    # The driver may ask for another form than the user's, and shows an example in the form that it asks for.
    options = replace(request.options, examples=((request.source, answer),))
    [(_, shown)] = plans.full_plan(replace(request, options=options)).examples
    prompt = [item for item in backend.prompt(plan) if isinstance(item, int)]
    grammar = allowing_space(plan.grammar) if model.llama.adds_space else plan.grammar
    cursor = Cursor(grammar.program, model.llama.vocabulary)
    found = _follow(cursor, model.llama, prompt, shown.encode())
    return found if found and len(found.tokens) < backend.n_ctx else None


def _follow(cursor: Cursor, model: Model, prompt: list[int], text: bytes) -> TrainingSequence | None:
    """The loop of `generation.decode`, with the label in the place of the model."""
    tokens, choices = list(prompt), []
    natural, offset = {}, 0
    for token in model.spell(text):
        natural[offset] = token
        offset += len(model.vocabulary.piece(token))
    offset = 0
    while offset < len(text) or cursor.allowed_bytes().strip():
        taken, _ = forced_tokens(cursor, model)
        if not taken:
            if offset == len(text):  # A bare number could go on, so its end is a choice.
                taken = sorted(model.end_tokens, key=lambda token: token != model.eos)[:1]
            else:
                taken = [natural[offset]] if offset in natural else model.spell(text[offset:])[:1]
            allowed = np.zeros(model.n_vocab, np.bool_)
            allowed[allowed_tokens(cursor, model.n_vocab)] = True
            if not taken or not allowed[taken[0]]:
                return None
            if allowed.sum() > 1:
                choices.append(Choice(len(tokens), taken[0], np.packbits(allowed)))
            if offset == len(text):
                break
        for token in taken:
            if not (text.startswith(piece := model.vocabulary.piece(token), offset) and cursor.accept(token)):
                return None
            offset += len(piece)
        tokens += taken
    return TrainingSequence(tuple(tokens[: choices[-1].length]), tuple(choices)) if choices else None
