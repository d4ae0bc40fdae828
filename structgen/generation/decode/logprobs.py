"""The model's own log-probabilities for the tokens of a finished answer, before the grammar's mask.

The answer is evaluated once more, since the loop never asks for the logits before forced text.
"""

from __future__ import annotations

import numpy as np

from structgen.generation.decode.answer import Answer
from structgen.generation.decode.needs import Need, Steps
from structgen.generation.result import Token

_ROWS = 32
"""Each row of logits is as long as the vocabulary, so only so many are held at once."""
_LEAST = -9999.0


def scored_tokens(answer: Answer, rivals: int) -> Steps[list[Token]]:
    items, scored, piece = [*answer.prompt, *answer.tokens], [], answer.model.piece
    for start in range(len(answer.prompt), len(items), _ROWS):
        lengths = list(range(start, min(start + _ROWS, len(items))))
        [rows] = yield [Need(items[: lengths[-1]], lengths)]
        for token, logits in zip(answer.tokens[start - len(answer.prompt) :], rows, strict=False):
            shifted = logits - logits.max()
            logprobs = np.maximum(shifted - np.log(np.exp(shifted).sum()), _LEAST)
            best = sorted(np.argpartition(-logprobs, rivals)[:rivals].tolist(), key=lambda at: -logprobs[at])
            others = tuple(Token(piece(each), logprobs.item(each)) for each in best)
            scored.append(Token(answer.vocabulary.piece(token), logprobs.item(token), others))
    return scored
