"""A GGUF model in torch with a LoRA on every linear layer, and that LoRA as a GGUF adapter.

The weights are read from the GGUF file itself, so the adapter learns on the quantised model that it will
run on, and nothing more is downloaded.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import peft
import torch
import transformers

from structgen.errors import ModelError
from structgen.llama.files.metadata import shards
from structgen.tuning.lora.architecture import ROPE_FACTORS, Architecture

RANK = 16
ALPHA = 32


class Network:
    def __init__(self, path: Path, device: torch.device, dtype: torch.dtype) -> None:
        """The base is held in `dtype`, and the LoRA in float32."""
        self.device, self._dtype = device, dtype
        self._architecture = Architecture.of(path)
        self._model = _read(path, self._architecture, dtype).to(device)
        peft.get_peft_model(
            self._model, peft.LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules="all-linear")
        )
        self.parameters: dict[str, torch.nn.Parameter] = {
            name: each for name, each in self._model.named_parameters() if each.requires_grad
        }
        self._model.train()

    def save_memory(self, is_wanted: bool) -> None:
        """Whether to compute each layer again for its gradient, instead of keeping its activations."""
        if is_wanted:
            self._model.activation_checkpointing_enable({"use_reentrant": False})
            self._model.disable_input_require_grads()  # Each call adds a hook, which only reentrancy needs.
        else:
            self._model.activation_checkpointing_disable()

    def logits(self, texts: Sequence[Sequence[int]], lengths: Sequence[Sequence[int]]) -> torch.Tensor:
        """A row for each of each text's `lengths`: the logits after so many of its tokens."""
        # Padding comes after a text, which attention never looks at.
        tokens = torch.nn.utils.rnn.pad_sequence([torch.tensor(text) for text in texts], batch_first=True)
        rows = [row for row, each in enumerate(lengths) for _ in each]
        columns = [length - 1 for each in lengths for length in each]
        with (
            torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32),
            # Each input would be cast to the LoRA's float32, only for autocast to cast it back.
            peft.helpers.disable_input_dtype_casting(self._model),
        ):
            hidden = self._model.model(input_ids=tokens.to(self.device), use_cache=False).last_hidden_state
            logits: torch.Tensor = self._model.lm_head(hidden[rows, columns])
        return logits.float() / self._architecture.config.get("logits_scaling", 1.0)

    def export(self, path: Path) -> None:
        writer = gguf.GGUFWriter(path, self._architecture.name)
        writer.add_type(gguf.GGUFType.ADAPTER)
        writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
        writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, float(ALPHA))
        # Such as `model.layers.0.mlp.up_proj.lora_A.default.weight`.
        layers = {name: f"{name.partition('.lora_')[0]}.weight" for name in self.parameters}
        names = self._architecture.gguf_names(list(layers.values()))
        for name, parameter in self.parameters.items():
            tensor, values = names[layers[name]], parameter.detach().cpu().numpy().astype(np.float16)
            if ".lora_A." in name:
                writer.add_tensor(f"{tensor}.lora_a", values)
            else:
                writer.add_tensor(f"{tensor}.lora_b", values[self._architecture.rows(tensor, len(values))])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def best_device() -> tuple[torch.device, torch.dtype]:
    """bfloat16 only where the hardware has it, since emulating it is slower than float32."""
    if torch.cuda.is_available():
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.device("cuda"), torch.bfloat16 if has_bfloat16 else torch.float32
    if torch.backends.mps.is_available():
        return torch.device("mps"), torch.float32
    return torch.device("cpu"), torch.bfloat16 if torch.cpu.get_capabilities().get(
        "avx512_bf16"
    ) else torch.float32


def _read(path: Path, architecture: Architecture, dtype: torch.dtype) -> Any:
    config = transformers.AutoConfig.for_model(architecture.name, **architecture.config)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)
    tensors = {tensor.name: tensor for shard in shards(path) for tensor in gguf.GGUFReader(shard).tensors}
    names = architecture.gguf_names([name for name, _ in model.named_parameters()])
    if odd := (tensors.keys() - {ROPE_FACTORS}) ^ set(names.values()):
        raise ModelError(
            f"an adapter cannot be trained for this model, since its tensor {min(odd)} is not as usual; "
            "use the method examples",
            path=str(path),
        )
    weights = {}
    for name, stored in names.items():
        values = gguf.dequantize(tensors[stored].data, tensors[stored].tensor_type)
        weights[name] = torch.from_numpy(values[architecture.rows(stored, len(values)).argsort()]).to(dtype)
    model.load_state_dict(weights, strict=False, assign=True)
    model.tie_weights()
    rotary = model.model.rotary_emb = type(model.model.rotary_emb)(config)
    if ROPE_FACTORS in tensors:
        rotary.inv_freq /= torch.tensor(tensors[ROPE_FACTORS].data)
    return model
