"""The GGUF models that transformers can train, and how their tensors are laid out there."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import gguf
import numpy as np
from numpy.typing import NDArray

from structgen.errors import ModelError
from structgen.llama.files.metadata import read_header, shards

ROPE_FACTORS = "rope_freqs.weight"

_ARCHITECTURES = {
    "granite": gguf.MODEL_ARCH.GRANITE,
    "llama": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
}


@dataclass(frozen=True)
class Architecture:
    name: str
    """The same in GGUF and in transformers."""
    config: dict[str, Any]
    """In the terms of transformers."""

    @classmethod
    def of(cls, path: Path) -> Self:
        """From the header alone. A model that cannot be trained raises a `ModelError`."""
        headers = [read_header(shard) for shard in shards(path)]
        values, shapes = headers[0].values, {k: v for header in headers for k, v in header.shapes.items()}
        name = str(values.get("general.architecture"))

        def size(key: str, default: Any = None) -> Any:
            return values.get(f"{name}.{key}", default)

        if name not in _ARCHITECTURES:
            raise _untrainable(f"the architecture {name!r}", path)
        heads, width = size("attention.head_count"), size("embedding_length")
        shared_heads = size("attention.head_count_kv", heads)  # For Granite 4, a number for each layer.
        shared_heads, *others = set(shared_heads) if isinstance(shared_heads, tuple) else [shared_heads]
        head_size = size("attention.key_length", width // heads if isinstance(heads, int) else None)
        scaling, factor = size("rope.scaling.type", "linear"), size("rope.scaling.factor") or 1.0
        faults = {
            "a mixture of experts": size("expert_count"),
            f"RoPE scaling of the type {scaling!r}": scaling not in ("none", "linear"),
            "attention without RoPE": name == "granite" and size("rope.scaling.finetuned") is False,
            "heads of several sizes": not isinstance(heads, int)
            or others
            or {size("rope.dimension_count", head_size), size("attention.value_length", head_size)}
            != {head_size},
        }
        for fault in filter(faults.get, faults):
            raise _untrainable(fault, path)
        rope = {"rope_type": "linear", "factor": factor} if scaling == "linear" else {"rope_type": "default"}
        multipliers = {
            "attention_multiplier": size("attention.scale") or head_size**-0.5,
            "embedding_multiplier": size("embedding_scale") or 1.0,
            "residual_multiplier": size("residual_scale") or 1.0,
            "logits_scaling": size("logit_scale"),
        }
        return cls(
            name,
            {
                "vocab_size": shapes["token_embd.weight"][1],
                "hidden_size": width,
                "intermediate_size": size("feed_forward_length"),
                "num_hidden_layers": size("block_count"),
                "num_attention_heads": heads,
                "num_key_value_heads": shared_heads,
                "head_dim": head_size,
                "max_position_embeddings": size("context_length"),
                "rms_norm_eps": size("attention.layer_norm_rms_epsilon"),
                "rope_parameters": {"rope_theta": size("rope.freq_base", 10_000.0), **rope},
                "tie_word_embeddings": "output.weight" not in shapes,
                "attention_bias": "blk.0.attn_q.bias" in shapes,
                "mlp_bias": "blk.0.ffn_up.bias" in shapes,
                **(multipliers if name == "granite" else {}),
            },
        )

    def gguf_names(self, parameters: list[str]) -> dict[str, str]:
        """For the names that transformers gives its parameters."""
        names = gguf.get_tensor_name_map(_ARCHITECTURES[self.name], self.config["num_hidden_layers"])
        return {name: str(names.get_name(name, try_suffixes=(".weight", ".bias"))) for name in parameters}

    def rows(self, tensor: str, count: int) -> NDArray[np.intp]:
        """For each row of a GGUF tensor, the row that it is in transformers.

        For Llama and Granite, llama.cpp rotates neighbouring rows of a head, and transformers rotates row i
        with row i + half.
        """
        rows = np.arange(count)
        if self.name in ("llama", "granite") and (".attn_q." in tensor or ".attn_k." in tensor):
            return rows.reshape(-1, 2, self.config["head_dim"] // 2).swapaxes(1, 2).reshape(count)
        return rows


def _untrainable(what: str, path: Path) -> ModelError:
    return ModelError(
        f"an adapter cannot be trained for a model with {what}; use the method examples, or a model of one "
        f"of the architectures {', '.join(_ARCHITECTURES)}",
        path=str(path),
    )
