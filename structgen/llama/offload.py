"""How many layers of a model fit the memory that the GPUs have free, with their cache and recurrent state."""

from __future__ import annotations

import re
from collections import Counter
from functools import partial
from itertools import accumulate
from pathlib import Path

from structgen.llama.checks import MAX_SEQUENCES
from structgen.llama.files.metadata import Header, shards
from structgen.llama.files.validation import validate_model
from structgen.llama.native.devices import gpus
from structgen.llama.params import DEFAULT_N_CTX, ContextParams, ModelParams

STATES_PER_REQUEST = 4

_MARGIN = 1 << 30
"""Left free on each GPU for compute buffers and other programs, as llama.cpp's tools leave it."""
_LAYER = re.compile(r"blk\.(\d+)\.")
_SCALE_BITS = 1
"""At most what a quantised type adds to each value."""
_RECURRENT_TENSOR = re.compile(r"blk\.(\d+)\.(?:ssm_|shortconv|time_mix)")
_STATE_BYTES = 256 << 20


def state_budget(weights_size: int) -> int:
    """The bytes that the recurrent states of all sequences may take, unless more sequences are asked for."""
    return max(_STATE_BYTES, weights_size // 4)


def fitting_layers(
    path: Path, model: ModelParams, context: ContextParams, projector: Path | None = None
) -> int:
    """A value for `n_gpu_layers`: -1 if all fit. llama.cpp offloads from the output backwards."""
    devices = gpus(model)
    if model.split_mode == "none":
        devices = devices[model.main_gpu : model.main_gpu + 1]
    if not devices or model.tensor_split is not None:
        return -1
    room = sum(max(0, device.free_memory - _MARGIN) for device in devices)
    room -= projector.stat().st_size if projector else 0  # It goes to the GPU whole, with the first image.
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
    if context.offload_kqv:
        layers.update({layer: _cache_size(header, layer, context) for layer in layers})
        layers.update(_state_sizes(header, context))
    return [layers[layer] for layer in sorted(layers)] + [output]


def _setting(header: Header, layer: int, name: str, default: int = 0) -> int:
    value = header.values.get(f"{header.values.get('general.architecture')}.{name}")
    value = value[layer] if isinstance(value, tuple) and layer < len(value) else value
    return value if type(value) is int else default


def _state_sizes(header: Header, context: ContextParams) -> dict[int, int]:
    """By layer. The states of Mamba, RWKV and short convolutions follow `llama_hparams`, in float32."""
    layers = {int(match[1]) for name in header.sizes if (match := _RECURRENT_TENSOR.match(name))}
    if not layers:
        return {}
    size = partial(_setting, header, min(layers))
    inner, state = size("ssm.inner_size"), size("ssm.state_size")
    convolution = max(size("ssm.conv_kernel") - 1, 0) * (inner + 2 * size("ssm.group_count") * state)
    rows = size("wkv.head_size") + size("token_shift_count") + max(size("shortconv.l_cache") - 1, 0)
    each = 4 * (inner * state + convolution + rows * size("embedding_length"))
    budget = state_budget(sum(header.sizes.values())) // len(layers)
    fewest = STATES_PER_REQUEST * (context.n_seq_max or 1)
    return dict.fromkeys(layers, max(fewest * each, min(budget, MAX_SEQUENCES * each)))


def _cache_size(header: Header, layer: int, context: ContextParams) -> int:
    size = partial(_setting, header, layer)
    trained, heads = size("context_length", DEFAULT_N_CTX), size("attention.head_count", 0)
    cells = min(DEFAULT_N_CTX, trained) if context.n_ctx is None else context.n_ctx or trained
    width = size("embedding_length", 0) // max(heads, 1)
    bits = size("attention.key_length", width) * _bits(context.type_k)
    bits += size("attention.value_length", width) * _bits(context.type_v)
    return cells * size("attention.head_count_kv", heads) * bits // 8


def _bits(cache_type: str) -> int:
    return int(re.findall(r"\d+", cache_type)[0]) + _SCALE_BITS * ("q" in cache_type)
