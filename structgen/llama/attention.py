"""Which of llama.cpp's two ways to compute attention suits a model on this machine.

On a CPU, flash attention takes a batch of fewer than 64 tokens one cell at a time, and most of our batches
are that small. Dense attention is two matrix products, which are about four times as fast for each cell if
the keys are bfloat16; with float16 keys llama.cpp does not use its tiled product. The price is that each
token attends over all cells up to the last one in use, whichever sequence they belong to.
"""

from __future__ import annotations

from dataclasses import replace

import llama_cpp

from structgen.llama.model import Model
from structgen.llama.params import ContextParams

OWN_CHOICES = frozenset({"flash_attn", "type_k", "type_v", "kv_unified", "n_seq_max", "n_ubatch"})
"""Parameters by which a user has settled the matter."""

_PHYSICAL_BATCH = 256
"""Dense attention holds a score for each head, cell and token of a physical batch."""
_FEATURES = (b"AVX2 = 1", b"LLAMAFILE = 1")
"""Those with which llama.cpp has a tiled product for bfloat16."""


def with_fastest_attention(model: Model, params: ContextParams) -> ContextParams:
    """A sliding window and a recurrent state keep flash attention, as they attend over few cells anyway."""
    features = llama_cpp.llama_print_system_info()
    if (
        model.uses_gpu
        or model.sliding_window
        or model.is_recurrent
        or any(f not in features for f in _FEATURES)
    ):
        return params
    return replace(params, flash_attn=False, type_k="bf16", type_v="bf16", n_ubatch=_PHYSICAL_BATCH)
