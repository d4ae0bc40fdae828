"""The logits that are known beyond some place in a text, and what they say of the texts that could follow.

A `Branch` is a node in a trie of tokens. `at(path)` gives the one after some tokens. Its `logits` are None
until they are set, to finite ones. `probability(token)` and `mass(tokens)` are by their softmax.
"""

from __future__ import annotations

from collections.abc import Callable

import _structgen_core as core
from _structgen_core import Branch

from structgen.matching.vocabulary import Vocabulary

__all__ = ["Branch", "Estimator"]


class Estimator(core.Estimator):
    """`estimate(root, text, is_number)` is the probability of going on with `text`, as far as it is known.

    It gives the part that is known; the part that waits behind tokens after which nothing has been evaluated;
    the likeliest of those tokens; and what is left of the text after them. A number has to end with the text.
    """

    def __init__(self, vocabulary: Vocabulary, spell: Callable[[bytes], list[int]]) -> None:
        """`spell` gives the tokens that the model would use for a text."""
        super().__init__(vocabulary._native, spell)
