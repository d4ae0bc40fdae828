"""Turns `ContextParams` into llama.cpp's own record, for one model on this machine."""

from __future__ import annotations

import llama_cpp

from structgen.errors import OptionError
from structgen.llama.hardware import usable_cores
from structgen.llama.params import DEFAULT_N_CTX, ContextParams

# `ggml_type`, of which llama-cpp-python names only some.
_CACHE_TYPES = {
    "f32": 0,
    "f16": 1,
    "q4_0": 2,
    "q4_1": 3,
    "q5_0": 6,
    "q5_1": 7,
    "q8_0": 8,
    "iq4_nl": 20,
    "bf16": 30,
}
_FLASH_ATTENTION = {
    None: llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO,
    True: llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED,
    False: llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED,
}
_PASSED_IF_GIVEN = (
    "rope_freq_base",
    "rope_freq_scale",
    "yarn_ext_factor",
    "yarn_attn_factor",
    "yarn_beta_fast",
    "yarn_beta_slow",
    "yarn_orig_ctx",
)


def context_settings(params: ContextParams, n_ctx_train: int) -> llama_cpp.llama_context_params:
    settings: llama_cpp.llama_context_params = llama_cpp.llama_context_default_params()
    trained = n_ctx_train or DEFAULT_N_CTX
    settings.n_ctx = min(DEFAULT_N_CTX, trained) if params.n_ctx is None else params.n_ctx or trained
    settings.n_batch = params.n_batch
    settings.n_ubatch = params.n_ubatch
    settings.n_seq_max = params.n_seq_max or 1
    widest = min(settings.n_ctx, settings.n_batch, settings.n_ubatch)
    if settings.n_seq_max > widest:
        raise OptionError(
            f"n_seq_max={settings.n_seq_max} needs n_ctx, n_batch and n_ubatch of at least as much; "
            f"they are {settings.n_ctx}, {settings.n_batch} and {settings.n_ubatch}"
        )
    if params.embeddings:  # Mean pooling asserts unless the widest batch divides among the sequences.
        settings.n_ubatch = widest - widest % settings.n_seq_max
    settings.n_threads = params.n_threads or usable_cores()
    settings.n_threads_batch = params.n_threads_batch or settings.n_threads
    for name in _PASSED_IF_GIVEN:
        if (value := getattr(params, name)) is not None:
            setattr(settings, name, value)
    if params.rope_scaling_type is not None:
        settings.rope_scaling_type = getattr(
            llama_cpp, f"LLAMA_ROPE_SCALING_TYPE_{params.rope_scaling_type.upper()}"
        )
    if params.pooling_type is not None:
        settings.pooling_type = getattr(llama_cpp, f"LLAMA_POOLING_TYPE_{params.pooling_type.upper()}")
    settings.type_k = _CACHE_TYPES[params.type_k]
    settings.type_v = _CACHE_TYPES[params.type_v]
    settings.flash_attn_type = _FLASH_ATTENTION[params.quantises_values or params.flash_attn]
    settings.offload_kqv = params.offload_kqv
    settings.kv_unified = params.kv_unified
    settings.embeddings = params.embeddings
    return settings
