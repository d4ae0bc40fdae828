"""Refuses the GGUF files on which llama.cpp would abort instead of reporting an error."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from structgen.errors import ModelError
from structgen.llama.files.metadata import Header, damaged, read_header

_MAX_LAYERS = 512  # `LLAMA_MAX_LAYERS`
_MAX_EXPERTS = 1024
_MAX_HEADS = 1 << 16
_ALIGNMENT = 32  # `TENSOR_ALIGNMENT`
_BYTE_TOKEN = 6  # `LLAMA_TOKEN_TYPE_BYTE`
_UINT32 = 4  # `GGUF_TYPE_UINT32`
_MAX_PROJECTOR_SIZE = 1 << 16
_PROJECTOR_SIZES = (
    "attention.head_count",
    "block_count",
    "embedding_length",
    "feed_forward_length",
    "image_size",
    "patch_size",
    "preproc_image_size",
    "projection_dim",
    "projector.scale_factor",
)
_ROLES = {
    "model": "a language model",
    "mmproj": "a vision projector (pass it as mmproj=)",
    "adapter": "a LoRA adapter",
    "imatrix": "an importance matrix",
}


def validate_role(path: Path, expected: str) -> Header:
    """Read a header, and check that the file is a "model", an "mmproj" or an "adapter"."""
    header = read_header(path)
    is_projector = header.values.get("general.architecture") == "clip"
    role = "mmproj" if is_projector else header.values.get("general.type", "model")
    if role != expected and role in _ROLES:
        wanted = _ROLES[expected].partition(" (")[0]
        raise ModelError(f"this is {_ROLES[role]}, not {wanted}; check the path", path=str(path))
    return header


def validate_model(paths: Sequence[Path], *, with_weights: bool) -> Header:
    """The header of a model, with the tensors of all its shards."""
    first = validate_role(paths[0], "model")
    headers = [first, *map(read_header, paths[1:])]
    shapes = {name: shape for header in headers for name, shape in header.shapes.items()}
    for fault in _vocabulary_faults(first.values):
        raise damaged(fault, paths[0])
    if with_weights:
        if not shapes:
            raise ModelError("this file holds no weights; load it with vocab_only=True", path=str(paths[0]))
        for fault in _size_faults(first.values):
            raise damaged(fault, paths[0])
    sizes = {name: size for header in headers for name, size in header.sizes.items()}
    return replace(first, shapes=shapes, sizes=sizes)


def validate_projector(path: Path) -> None:
    header = validate_role(path, "mmproj")
    sizes = {}
    for name in _PROJECTOR_SIZES:
        if (key := f"clip.vision.{name}") in header.values:
            if header.types[key] != _UINT32 or header.values[key] > _MAX_PROJECTOR_SIZE:
                raise damaged(f"{key} is {header.values[key]!r:.40}", path)
            sizes[name] = header.values[key]
    if 0 < sizes.get("image_size", 0) < sizes.get("patch_size", 1) * sizes.get("projector.scale_factor", 1):
        raise damaged("its images are smaller than one of its patches", path)


def _vocabulary_faults(values: Mapping[str, Any]) -> Iterator[str]:
    tokens = values.get("tokenizer.ggml.tokens")
    types = values.get("tokenizer.ggml.token_type", ())
    if values.get("tokenizer.ggml.model") in ("none", "no_vocab"):
        return
    if not (
        isinstance(tokens, tuple) and tokens and isinstance(tokens[0], bytes) and isinstance(types, tuple)
    ):
        yield "it has no list of tokens"
        return
    # llama.cpp reads each as a C string, and names the empty ones itself.
    if b"\0" in b"".join(tokens):
        tokens = tuple(token.partition(b"\0")[0] for token in tokens)
    if len(set(tokens) - {b""}) < len(tokens) - tokens.count(b""):
        yield "a token is listed twice"
    for token, kind in zip(tokens, types, strict=False):
        if kind == _BYTE_TOKEN and not re.fullmatch(rb"<0x[0-9A-Fa-f]{2}>", token):
            yield f"{token!r} is marked as a byte"


def _size_faults(values: Mapping[str, Any]) -> Iterator[str]:
    architecture = values.get("general.architecture")

    def size(name: str, default: int) -> int:
        value = values.get(f"{architecture}.{name}")
        return value if type(value) is int else default  # llama.cpp reports one that is absent or mistyped.

    if type(alignment := values.get("general.alignment", _ALIGNMENT)) is int and alignment % _ALIGNMENT:
        yield f"its tensors are aligned to {alignment} bytes"
    if not 0 < size("block_count", 1) <= _MAX_LAYERS:
        yield f"it claims {size('block_count', 1):,} layers"
    heads = size("attention.head_count", 0)
    if heads > _MAX_HEADS or size("attention.head_count_kv", 0) > (heads or _MAX_HEADS):
        yield "its numbers of attention heads do not fit together"
    experts, used = size("expert_count", 0), size("expert_used_count", -1)
    if experts > _MAX_EXPERTS or used > experts or (experts and not used):
        yield f"it claims to use {max(used, 0):,} of {experts:,} experts"
    groups = size("expert_group_count", 0)
    is_divided = groups < 2 or (experts % groups == 0 and 0 < size("expert_group_used_count", 0) < groups)
    if groups and (groups >= experts or not is_divided):
        yield f"its {experts:,} experts do not fit into {groups:,} groups"
    if size("nextn_predict_layers", 0) > size("block_count", 1):
        yield "it claims more layers for predicting ahead than it has"
    if values.get(f"{architecture}.rope.scaling.type", "none") not in ("none", "linear", "yarn", "longrope"):
        yield "its kind of RoPE scaling is unknown"
