"""Fast-forward tokens: text that the grammar dictates, in the tokens that the model would have used."""

from __future__ import annotations

import codecs
from typing import TYPE_CHECKING

import numpy as np

from structgen.errors import OptionError
from structgen.generation.decode.answer import Answer, Origin, Step
from structgen.matching import Cursor

if TYPE_CHECKING:
    from structgen.llama import Model

_MOST_HELD_BACK = 3


def forced_tokens(cursor: Cursor, model: Model, decided: bytes = b"") -> tuple[list[int], list[int]]:
    """The tokens that are certain, and those held back as they could merge with what follows (token healing).

    `decided` is text that has been settled on, and comes before what the grammar then forces.
    """
    if not decided and not cursor.forced_bytes():
        return [], []
    cursor.accept_bytes(decided)
    text = decided + cursor.forced_bytes()
    cursor.rollback(1)
    try:
        tokens = model.spell(text[: len(text) - _unfinished(text)]) if text else []
    except OptionError:  # The vocabulary cannot spell it; the masks will say so.
        return [], []
    ahead, kept = cursor.copy(), len(tokens)
    for index, token in enumerate(tokens):
        if index >= len(tokens) - _MOST_HELD_BACK and _can_run_past(ahead, model, tokens[index:]):
            kept = index
            break
        if not ahead.accept(token):  # The grammar names this token as a terminal, so it is no text.
            return tokens[:index], []
    return tokens[:kept], tokens[kept:]


def decided_steps(answer: Answer, decided: bytes) -> list[Step]:
    """Those that write a text after the answer, or enough of it that the grammar forces the rest."""
    ahead = answer.cursor.copy()
    tokens, held = forced_tokens(ahead, answer.model, decided)
    ahead.accept_bytes(written := answer.spelt(tokens))
    if not tokens or not (written + ahead.forced_bytes()).startswith(decided):
        tokens += held
    return [Step(token, Origin.CHOSEN) for token in tokens]


def _can_run_past(cursor: Cursor, model: Model, tokens: list[int]) -> bool:
    """Whether one allowed token spells all of `tokens` and more."""
    longer = model.vocabulary.starting_with(b"".join(map(model.vocabulary.piece, tokens)))
    if len(tokens) == 1:
        longer = longer[longer != tokens[0]]
    if not len(longer):
        return False
    mask = np.empty((model.n_vocab + 31) // 32, np.int32)
    cursor.fill_mask(mask)
    return bool((mask[longer >> 5] >> (longer & 31) & 1).any())


def _unfinished(text: bytes) -> int:
    """The number of bytes at the end that are only the start of a character."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(text[-3:])
    return len(decoder.getstate()[0])
