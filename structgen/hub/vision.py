"""Converts the image encoder of an Idefics3 or SmolVLM checkpoint to a projector for llama.cpp's mtmd."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import gguf

from structgen.hub.checkpoint import Weight, read_settings
from structgen.hub.writer import Tensor, write

MODEL_TYPES = ("idefics3", "smolvlm")

# What transformers assumes where a checkpoint is silent.
_DEFAULTS = {
    "hidden_size": 1152,
    "intermediate_size": 3072,
    "layer_norm_eps": 1e-6,
    "num_attention_heads": 16,
    "num_hidden_layers": 12,
    "image_size": 224,
    "patch_size": 32,
}


def belongs_to_projector(name: str) -> bool:
    return name.startswith(("model.vision_model.", "model.connector."))


def convert_projector(
    folder: Path, config: dict[str, Any], weights: dict[str, Weight], path: Path, label: str
) -> None:
    vision = _DEFAULTS | config["vision_config"]
    images = read_settings(folder / "preprocessor_config.json")
    writer = gguf.GGUFWriter(None, "clip")
    writer.add_type(gguf.GGUFType.MMPROJ)
    writer.add_name(label)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(config["text_config"]["hidden_size"])
    writer.add_vision_projector_scale_factor(config.get("scale_factor", 2))
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_feed_forward_length(vision["intermediate_size"])
    writer.add_vision_block_count(vision["num_hidden_layers"])
    writer.add_vision_head_count(vision["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(vision["layer_norm_eps"])
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_size(vision["image_size"])
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_preproc_image_size(images.get("size", {}).get("longest_edge", vision["image_size"]))
    writer.add_vision_image_mean([float(value) for value in images["image_mean"]])
    writer.add_vision_image_std([float(value) for value in images["image_std"]])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, vision["num_hidden_layers"])
    tensors = []
    for name, weight in weights.items():
        if belongs_to_projector(name):
            target = names.get_name(name, try_suffixes=(".weight", ".bias"))
            if target is None:
                raise ValueError(f"the image encoder has the unknown tensor {name}")
            tensors.append(Tensor(target, weight.shape, weight.read, exact=".embeddings." in name))
    write(writer, tensors, path, f"{label} (vision)")
