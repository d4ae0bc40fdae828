"""How many layers of a model fit the memory that the GPUs have free, with their share of the KV cache."""

from __future__ import annotations

import re
from collections import Counter
from itertools import accumulate
from pathlib import Path

from structgen.llama.files.metadata import Header, shards
from structgen.llama.files.validation import validate_model
from structgen.llama.native.devices import gpus
from structgen.llama.params import DEFAULT_N_CTX, ContextParams, ModelParams

_MARGIN = 1 << 30
"""Left free on each GPU for compute buffers and other programs, as llama.cpp's tools leave it."""
_LAYER = re.compile(r"blk\.(\d+)\.")
_SCALE_BITS = 1
"""At most what a quantised type adds to each value."""


def fitting_layers(path: Path, model: ModelParams, context: ContextParams) -> int:
    """A value for `n_gpu_layers`: -1 if all fit. llama.cpp offloads from the output backwards."""
    devices = gpus(model)
    if model.split_mode == "none":
        devices = devices[model.main_gpu : model.main_gpu + 1]
    if not devices or model.tensor_split is not None:
        return -1
    room = sum(max(0, device.free_memory - _MARGIN) for device in devices)
    sizes = _layer_sizes(validate_model(shards(path), with_weights=True), context)
    count = sum(total <= room for total in accumulate(reversed(sizes)))
    return -1 if count == len(sizes) else count


def _layer_sizes(header: Header, context: ContextParams) -> list[int]:
    """The bytes that each layer takes on a GPU, and last the output's. The input stays on the CPU."""
    layers: Counter[int] = Counter()
    for name, size in header.sizes.items():
        if match := _LAYER.match(name):
            layers[int(match[1])] += size
    output = header.sizes.get("output.weight") or header.sizes.get("token_embd.weight", 0)
    return [layers[layer] + _cache_size(header, layer, context) for layer in sorted(layers)] + [output]


def _cache_size(header: Header, layer: int, context: ContextParams) -> int:
    def size(name: str, default: int) -> int:
        value = header.values.get(f"{header.values.get('general.architecture')}.{name}")
        value = value[layer] if isinstance(value, tuple) and layer < len(value) else value
        return value if type(value) is int else default

    trained, heads = size("context_length", DEFAULT_N_CTX), size("attention.head_count", 0)
    cells = min(DEFAULT_N_CTX, trained) if context.n_ctx is None else context.n_ctx or trained
    width = size("embedding_length", 0) // max(heads, 1)
    bits = size("attention.key_length", width) * _bits(context.type_k)
    bits += size("attention.value_length", width) * _bits(context.type_v)
    return cells * size("attention.head_count_kv", heads) * bits // 8 if context.offload_kqv else 0


def _bits(cache_type: str) -> int:
    return int(re.findall(r"\d+", cache_type)[0]) + _SCALE_BITS * ("q" in cache_type)
