"""Converts a safetensors checkpoint of the Llama or Granite architecture to GGUF, without torch.

A setting that would change the model's output is either carried over or refused.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from structgen.errors import ModelError
from structgen.hub import granite, vision
from structgen.hub.checkpoint import Weight, read_settings, read_weights
from structgen.hub.selection import ModelFiles
from structgen.hub.tokenizer import add_tokenizer
from structgen.hub.writer import Tensor, write
from structgen.llama.checks import check_integer, check_number

_LLAMA_TYPES = ("llama", "mistral")
_SIZES = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_key_value_heads",
    "head_dim",
)
_REMEDY = "look for a GGUF version of the model, or use llama.cpp's convert_hf_to_gguf.py"


def check_supported(folder: Path, label: str) -> None:
    """Refuse what `convert` would refuse for its settings alone. The weights need not be there."""
    with _reading(label):
        _describe(folder, label)


def convert(folder: Path, label: str, model: Path, projector: Path) -> ModelFiles:
    """Write `model`, and before it `projector` if the checkpoint can see."""
    with _reading(label):
        writer, config = _describe(folder, label)
        weights = read_weights(folder)
        sees = "vision_config" in config
        text_weights = {name: weights[name] for name in weights if not vision.belongs_to_projector(name)}
        tensors = _tensors(_text_config(config), granite.as_llama_weights(text_weights), label)
        if sees:
            vision.convert_projector(folder, config, weights, projector, label)
        write(writer, tensors, model, label)
    return ModelFiles(model, projector if sees else None)


@contextmanager
def _reading(label: str) -> Iterator[None]:
    """A checkpoint's JSON has no schema, so any value in it may be absent or of the wrong kind."""
    try:
        yield
    except KeyError as error:
        raise ModelError(f"the model's settings lack {error}; {_REMEDY}", path=label) from error
    except (ValueError, TypeError, AttributeError, IndexError, ArithmeticError) as error:
        raise ModelError(f"the model's settings make no sense ({error}); {_REMEDY}", path=label) from error


def _unsupported(what: str, label: str) -> ModelError:
    return ModelError(f"structgen cannot convert a model with {what}; {_REMEDY}", path=label)


def _text_config(config: dict[str, Any]) -> dict[str, Any]:
    """The language model's settings, with the defaults of transformers where they may be left out."""
    text = config["text_config"] if config.get("model_type") in vision.MODEL_TYPES else config
    given = {key: value for key, value in text.items() if value is not None}
    heads = given.get("num_attention_heads", 32)
    return {
        "num_attention_heads": heads,
        "num_key_value_heads": heads,
        "head_dim": given.get("hidden_size", 0) // heads,
        "hidden_act": "silu",
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-6,
        **given,
        **granite.as_llama_settings(given),
        # Since version 5, transformers keeps the base and the scaling together.
        "rope": {
            "rope_theta": given.get("rope_theta", 10_000),
            **given.get("rope_scaling", {}),
            **given.get("rope_parameters", {}),
        },
    }


def _describe(folder: Path, label: str) -> tuple[gguf.GGUFWriter, dict[str, Any]]:
    config = read_settings(folder / "config.json")
    text = _text_config(config)
    is_granite = text.get("model_type") in granite.MODEL_TYPES
    if not is_granite and text.get("model_type") not in _LLAMA_TYPES:
        raise _unsupported(f"the architecture {text.get('model_type')!r}, only Llama's and Granite's", label)
    if is_granite and (part := granite.unsupported_part(text)):
        raise _unsupported(part, label)
    if "quantization_config" in config:
        raise _unsupported("weights that are already quantised", label)
    if text["hidden_act"] != "silu":
        raise _unsupported(f"the activation {text['hidden_act']!r}", label)
    for name in _SIZES:
        check_integer(name, text[name], 1, 1 << 24)
    writer = gguf.GGUFWriter(None, "granite" if is_granite else "llama")
    writer.add_name(label)
    writer.add_vocab_size(text["vocab_size"])
    # llama.cpp's Llama attends to everything, which is the same thing as long as the window is not full.
    writer.add_context_length(min(text["max_position_embeddings"], text.get("sliding_window", math.inf)))
    writer.add_embedding_length(text["hidden_size"])
    writer.add_feed_forward_length(text["intermediate_size"])
    writer.add_block_count(text["num_hidden_layers"])
    writer.add_head_count(text["num_attention_heads"])
    writer.add_head_count_kv(text["num_key_value_heads"])
    writer.add_key_length(text["head_dim"])
    writer.add_value_length(text["head_dim"])
    writer.add_layer_norm_rms_eps(check_number("rms_norm_eps", text["rms_norm_eps"], 0))
    writer.add_rope_dimension_count(text["head_dim"])
    _add_rope(writer, text["rope"], label)
    if is_granite:
        granite.add_multipliers(writer, text)
    add_tokenizer(writer, folder, text["vocab_size"], label)
    return writer, config


def _rope_type(rope: dict[str, Any]) -> str:
    return str(rope.get("rope_type") or rope.get("type") or "default")


def _add_rope(writer: gguf.GGUFWriter, rope: dict[str, Any], label: str) -> None:
    writer.add_rope_freq_base(check_number("rope_theta", rope["rope_theta"], 0, above=True))
    match _rope_type(rope):
        case "default" | "llama3":  # The second is stored as a tensor.
            pass
        case "linear":
            writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(check_number("RoPE's factor", rope["factor"], 0, above=True))
        case other:
            raise _unsupported(f"RoPE scaling of the type {other!r}", label)


def _llama3_rope_factors(rope: dict[str, Any], head_size: int) -> NDArray[np.float32]:
    """What each frequency is divided by: slow ones by `factor`, fast ones by 1, the others in between."""
    frequencies = float(rope["rope_theta"]) ** (-np.arange(0, head_size, 2) / head_size)
    turns = rope["original_max_position_embeddings"] * frequencies / (2 * math.pi)
    kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
    return np.asarray(1 / (kept + (1 - kept) / rope["factor"]), np.float32)


def _read_interleaved(weight: Weight, head_size: int) -> NDArray[np.float32]:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    halves = weight.read().reshape(-1, 2, head_size // 2, *weight.shape[1:])
    return halves.swapaxes(1, 2).reshape(weight.shape)


def _tensors(config: dict[str, Any], weights: dict[str, Weight], label: str) -> list[Tensor]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = []
    for name, weight in weights.items():
        if name.endswith("rotary_emb.inv_freq"):  # Follows from the settings.
            continue
        target = names.get_name(name.replace("text_model.", ""), try_suffixes=(".weight", ".bias"))
        if target is None:
            raise _unsupported(f"the tensor {name}", label)
        rotated = ".attn_q." in target or ".attn_k." in target
        read = partial(_read_interleaved, weight, config["head_dim"]) if rotated else weight.read
        tensors.append(Tensor(target, weight.shape, read))
    if _rope_type(config["rope"]) == "llama3":
        factors = _llama3_rope_factors(config["rope"], config["head_dim"])
        tensors.append(Tensor("rope_freqs.weight", factors.shape, factors.copy))
    return tensors
