"""How a dense Granite checkpoint differs from a Llama: four multipliers, and a fused feed-forward matrix.

Granite 4 has the type `granitemoehybrid` even where it has neither experts nor Mamba layers.
"""

from __future__ import annotations

from typing import Any

import gguf

from structgen.hub.checkpoint import Weight
from structgen.llama.checks import check_number

_HYBRID = "granitemoehybrid"
MODEL_TYPES = ("granite", _HYBRID)


def unsupported_part(config: dict[str, Any]) -> str | None:
    """What makes the model more than a dense transformer. The defaults are those of transformers."""
    if config["model_type"] != _HYBRID:
        return None
    if config.get("num_local_experts", 8):
        return "a mixture of experts"
    if not set(config.get("layer_types", ["mamba"])) <= {"attention", "full_attention"}:
        return "Mamba layers"
    return None if config.get("position_embedding_type") == "rope" else "attention without RoPE"


def as_llama_settings(config: dict[str, Any]) -> dict[str, Any]:
    if config.get("model_type") != _HYBRID:
        return {}
    return {"intermediate_size": config.get("shared_intermediate_size", 1024)}


def as_llama_weights(weights: dict[str, Weight]) -> dict[str, Weight]:
    renamed: dict[str, Weight] = {}
    for name, weight in weights.items():
        layer, _, part = name.partition(".shared_mlp.")
        match part:
            case "input_linear.weight":
                gate, up = weight.halves()
                renamed |= {f"{layer}.mlp.gate_proj.weight": gate, f"{layer}.mlp.up_proj.weight": up}
            case "output_linear.weight":
                renamed[f"{layer}.mlp.down_proj.weight"] = weight
            case _:
                renamed[name] = weight
    return renamed


def add_multipliers(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    for name, add in {
        "attention_multiplier": writer.add_attention_scale,
        "embedding_multiplier": writer.add_embedding_scale,
        "residual_multiplier": writer.add_residual_scale,
        "logits_scaling": writer.add_logit_scale,
    }.items():
        add(check_number(name, config.get(name, 1.0), 0, above=True))  # To llama.cpp, 0 means "not given".
