"""Sentence embeddings, from a small encoder that llama.cpp runs on the CPU."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from structgen import llama
from structgen.hub.encoder import resolve_encoder

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

_MOST_TOKENS = 256


class Encoder:
    """Threads may share it."""

    def __init__(self, name: str) -> None:
        path = resolve_encoder(name)
        self.name = str(path) if name.endswith(".gguf") else name
        """As it can be given from any folder."""
        self._model = llama.Model(path, llama.ModelParams(n_gpu_layers=0))
        params = llama.ContextParams(n_ctx=_MOST_TOKENS, embeddings=True, n_threads=1)
        self._context = llama.Context(self._model, params)
        self.size = self._model.n_embd
        self.embed = lru_cache(maxsize=4096)(self._embed)

    def _embed(self, text: str) -> NDArray[np.float32]:
        """A vector of length 1, for the start of a long text."""
        start = text[: 16 * _MOST_TOKENS].encode(errors="replace")
        *tokens, last = self._model.tokenize(start, add_special=True)
        batch = llama.Batch(_MOST_TOKENS)
        for position, token in enumerate([*tokens[: _MOST_TOKENS - 1], last]):
            batch.add(token, position, logits=True)  # Pooling reads every token's output.
        with self._context.lock:
            self._context.cache.clear()
            self._context.decode(batch)
            vector = self._context.sequence_embedding()
        return vector / np.float32(np.linalg.norm(vector))

    def close(self) -> None:
        self._context.close()
        self._model.close()
