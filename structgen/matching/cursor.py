"""A grammar in the form that the core runs, and a place in one text of it."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import _structgen_core as core

from structgen.gbnf.nodes import Rules
from structgen.limits import DEFAULT_LIMITS, Limits
from structgen.matching.vocabulary import Vocabulary

CACHE_BYTES = 32 << 20
"""How much of states and masks a program keeps for one vocabulary before it starts afresh."""

_NO_TOKENS = Vocabulary((), ())


class Program(core.Program):
    """Alternatives that can never finish are dropped, so a cursor is never in a dead end.

    `is_empty` says that no text matches, and `has_terminals` that the rules name tokens.
    """

    def __init__(self, rules: Rules, limits: Limits | None = None) -> None:
        super().__init__(rules, (limits or DEFAULT_LIMITS).matcher_work)
        self._bindings: WeakKeyDictionary[Vocabulary, core.Binding] = WeakKeyDictionary()

    def _bind(self, vocabulary: Vocabulary) -> core.Binding:
        binding = self._bindings.get(vocabulary)
        if binding is None:
            binding = self._bindings[vocabulary] = core.Binding(self, vocabulary._native, CACHE_BYTES)
        return binding


class Cursor(core.Cursor):
    """One per sequence. Cursors of one program share what they learn, and may run in different threads.

    Besides the methods of `Matcher` it has these, which also work without a vocabulary:

    - `accept_bytes(data)` takes all of `data` or nothing, as one step for `rollback`;
    - `fitting(data)` counts how many of the first bytes of `data` could be accepted;
    - `allowed_bytes()` gives the bytes that may come next;
    - `shortest_completion()` gives the fewest bytes that complete the text, or None where that takes a
      token terminal;
    - `distance_to_end()` gives their number, for a program without terminals.
    """

    def __init__(self, program: Program, vocabulary: Vocabulary = _NO_TOKENS) -> None:
        super().__init__(program._bind(vocabulary))

    def copy(self) -> Cursor:
        twin = Cursor.__new__(Cursor)
        core.Cursor.__init__(twin, self)
        return twin
