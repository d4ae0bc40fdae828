"""llama.cpp's own grammar engine, which aborts on a token that it forbids and so is always asked first."""

from __future__ import annotations

import ctypes
import math
from collections import OrderedDict
from typing import Any
from weakref import WeakKeyDictionary

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from structgen.errors import GrammarError
from structgen.llama.model import Model
from structgen.llama.native import fork, library
from structgen.llama.native.handles import Pointer, Resource
from structgen.llama.samplers import Candidates, run

_PARSED_PER_MODEL = 32
_parsed: WeakKeyDictionary[Model, OrderedDict[str, Resource]] = WeakKeyDictionary()
_PARSED_LOCK = fork.lock()


class NativeGrammar(Resource):
    """The state of one text. `gbnf` must come from our renderer, which keeps within llama.cpp's limits."""

    def __init__(self, model: Model, gbnf: str) -> None:
        prototype = _prototype(model, gbnf)
        clone = llama_cpp.llama_sampler_clone(prototype)
        super().__init__(Pointer(clone, llama_cpp.llama_sampler_free, prototype), model)
        self._n_vocab = model.n_vocab
        self._lock = fork.lock()
        self._candidate: Any = llama_cpp.llama_token_data()
        self._question = ctypes.pointer(
            llama_cpp.llama_token_data_array(ctypes.pointer(self._candidate), 1, -1, False)
        )

    def accept(self, token: int) -> bool:
        """Advance by a token. False, and no change, if it is forbidden."""
        sampler = self.pointer
        if not 0 <= token < self._n_vocab:
            return False
        with self._lock:
            self._candidate.id, self._candidate.logit = token, 0.0
            llama_cpp.llama_sampler_apply(sampler, self._question)
            if self._candidate.logit == -math.inf:
                return False
            llama_cpp.llama_sampler_accept(sampler, token)
        return True

    def mask(self) -> NDArray[np.bool_]:
        """For each token, whether it may come next. Control tokens pass as their text."""
        everything = Candidates(np.arange(self._n_vocab), np.zeros(self._n_vocab, np.float32))
        data, _ = run(self.pointer, everything, self._lock)
        return np.asarray(data["logit"] == 0)


def _prototype(model: Model, gbnf: str) -> Any:
    """The grammar at its start. Parsing is slow and cloning is not, so recent ones are kept."""
    with _PARSED_LOCK:
        recent = _parsed.setdefault(model, OrderedDict())
        if gbnf not in recent:
            recent[gbnf] = Resource(_parse(model, gbnf), model)
            if len(recent) > _PARSED_PER_MODEL:
                recent.popitem(last=False)
        recent.move_to_end(gbnf)
        model.check_open()
        return recent[gbnf].pointer


def _parse(model: Model, gbnf: str) -> Pointer:
    vocab = model.vocab_pointer
    with library.held_interrupts():
        address = llama_cpp.llama_sampler_init_grammar(vocab, gbnf.encode(), b"root")
        if not address:
            raise GrammarError(
                f"llama.cpp cannot load the grammar ({library.failure_reason()}); "
                "check that each token that it names is in this model's vocabulary"
            )
        return Pointer(address, llama_cpp.llama_sampler_free, vocab)
