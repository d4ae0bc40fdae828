"""llama.cpp through small typed objects. No use of them, right or wrong, reaches a native abort.

Names are imported on first use, so that parameters, images and metadata cost no native library.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from structgen.llama.installation import check_installed

if TYPE_CHECKING:
    from structgen.llama.adapter import Adapter
    from structgen.llama.batch import Batch
    from structgen.llama.context import Context
    from structgen.llama.files.metadata import Summary, read_summary
    from structgen.llama.model import Model
    from structgen.llama.native.devices import Device, devices
    from structgen.llama.params import ContextParams, ModelParams
    from structgen.llama.projector import ImageChunk, Projector, TokenChunk

__all__ = [
    "Adapter",
    "Batch",
    "Context",
    "ContextParams",
    "Device",
    "ImageChunk",
    "Model",
    "ModelParams",
    "Projector",
    "Summary",
    "TokenChunk",
    "devices",
    "read_summary",
]

_MODULES = {
    "adapter": ("Adapter",),
    "batch": ("Batch",),
    "context": ("Context",),
    "native.devices": ("Device", "devices"),
    "files.metadata": ("Summary", "read_summary"),
    "model": ("Model",),
    "params": ("ContextParams", "ModelParams"),
    "projector": ("ImageChunk", "Projector", "TokenChunk"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                if module not in ("params", "files.metadata"):
                    check_installed()
                globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
