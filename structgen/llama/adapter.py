"""A LoRA adapter in GGUF form, loaded for one model and usable in any of its contexts."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import llama_cpp

from structgen.errors import ModelError, OptionError
from structgen.llama.checks import check_kind, check_number, check_path
from structgen.llama.files.metadata import stamp
from structgen.llama.files.validation import validate_role
from structgen.llama.model import Model
from structgen.llama.native import fork, library
from structgen.llama.native.handles import Pointer, Resource

REGISTRY_LOCK = fork.lock()
"""A model keeps an unguarded set of its adapters, which a context reads when it sizes its graph."""


class Adapter(Resource):
    """A LoRA adapter in GGUF, loaded once for any context of `model`."""

    def __init__(self, model: Model, path: str | os.PathLike[str]) -> None:
        check_kind("model", model, Model).check_weights()
        self.model = model
        self.path = check_path("an adapter's path", path)
        validate_role(self.path, "adapter")
        self.stamp = stamp([self.path])
        owner = model.pointer
        with REGISTRY_LOCK, library.held_interrupts():
            address = llama_cpp.llama_adapter_lora_init(owner, os.fsencode(self.path))
            if not address:
                raise ModelError(
                    f"llama.cpp cannot load this adapter ({library.failure_reason()}); "
                    "check that it was made for this model",
                    path=str(self.path),
                )
            pointer = Pointer(address, _free, owner)
        super().__init__(pointer, model)

    def __repr__(self) -> str:
        return f"Adapter({str(self.path)!r})"


AdapterSource: TypeAlias = Adapter | str | os.PathLike[str]
Adapters: TypeAlias = AdapterSource | Iterable[AdapterSource] | Mapping[Any, float]
"""One adapter, several, or a mapping from adapters to their scales."""


def load_adapters(model: Model, given: Adapters) -> dict[Adapter, float]:
    sources = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    scales = {}
    for source in sources:
        adapter = source if isinstance(source, Adapter) else Adapter(model, source)
        if adapter.model is not model:
            raise OptionError(f"{adapter!r} was loaded for another Model; load it for this one")
        scales[adapter] = check_number(
            "an adapter's scale", given[source] if isinstance(given, Mapping) else 1
        )
    return scales


def _free(address: llama_cpp.llama_adapter_lora_p) -> None:
    with REGISTRY_LOCK:
        llama_cpp.llama_adapter_lora_free(address)
