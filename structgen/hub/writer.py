"""Writes a GGUF file one tensor at a time, so that memory holds one tensor and not the model."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType
from huggingface_hub.utils.tqdm import tqdm
from numpy.typing import NDArray

from structgen.errors import ModelError
from structgen.hub import cache


@dataclass(frozen=True, slots=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    read: Callable[[], NDArray[np.float32]]
    exact: bool = False
    """Whether llama.cpp needs this matrix in full precision. Vectors always stay so."""

    @property
    def stored_as(self) -> GGMLQuantizationType:
        if self.exact or len(self.shape) != 2:
            return GGMLQuantizationType.F32
        block, _ = gguf.GGML_QUANT_SIZES[GGMLQuantizationType.Q8_0]
        return GGMLQuantizationType.F16 if self.shape[-1] % block else GGMLQuantizationType.Q8_0

    @property
    def size(self) -> int:
        return math.prod(gguf.quant_shape_to_byte_shape(self.shape, self.stored_as))


def write(writer: gguf.GGUFWriter, tensors: Sequence[Tensor], path: Path, label: str) -> None:
    """Write the metadata that `writer` has been given, then `tensors`, with a progress bar."""
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for tensor in tensors:
        writer.add_tensor_info(tensor.name, tensor.shape, np.dtype(np.float32), tensor.size, tensor.stored_as)
    total = sum(tensor.size for tensor in tensors)
    progress = tqdm(desc=f"Converting {label}", total=total, unit="B", unit_scale=True)  # type: ignore[no-untyped-call]
    with progress, cache.publishing(path) as partial:
        try:
            writer.write_header_to_file(partial)
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
            for tensor in tensors:
                values = tensor.read()
                if not np.isfinite(values).all():
                    raise ModelError(
                        f"{tensor.name} holds NaN or infinity; the weights are damaged", path=label
                    )
                writer.write_tensor_data(gguf.quantize(values, tensor.stored_as))
                progress.update(tensor.size)
        finally:
            writer.close()
