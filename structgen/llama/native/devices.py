"""The devices that ggml can compute on."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from llama_cpp._ggml import libggml

from structgen.llama.checks import check_names
from structgen.llama.native import library  # noqa: F401 (registers the backends)
from structgen.llama.params import ModelParams

_KINDS = {0: "cpu", 1: "gpu", 2: "integrated gpu"}  # `ggml_backend_dev_type`


@dataclass(frozen=True, slots=True)
class Device:
    name: str
    description: str
    kind: str
    """One of "cpu", "gpu", "integrated gpu" and "accelerator"."""
    free_memory: int
    total_memory: int


def devices() -> tuple[Device, ...]:
    """The devices that the installed build of llama.cpp can use. Memory is in bytes."""
    return tuple(_describe(address) for address in _addresses().values())


def gpus(params: ModelParams) -> list[Device]:
    """Those that a model with these parameters runs on. An integrated one is used only if it is alone."""
    if params.n_gpu_layers == 0:
        return []
    found = [device for device in devices() if device.kind.endswith("gpu")]
    if params.devices is not None:
        return [device for device in found if device.name in params.devices]
    return [device for device in found if device.kind == "gpu"] or found


def offload_targets(names: tuple[str, ...]) -> list[int]:
    """The addresses of the named devices. The CPU is always used, so naming it adds nothing."""
    check_names(names, _addresses(), "device")
    addresses = [_addresses()[name] for name in names]
    return [address for address in addresses if _describe(address).kind != "cpu"]


def _call(name: str, result: Any, *arguments: Any) -> Any:
    """Call one of ggml's device functions, which llama-cpp-python does not declare."""
    owner = libggml if hasattr(libggml, f"ggml_backend_dev_{name}") else _base_library()
    function = owner[f"ggml_backend_dev_{name}"]
    function.restype = result
    return function(*arguments)


def _base_library() -> ctypes.CDLL:
    """Windows does not search a library's dependencies for a symbol."""
    return ctypes.CDLL(str(Path(libggml._name).with_stem("ggml-base")))


@cache
def _addresses() -> dict[str, int]:
    count = _call("count", ctypes.c_size_t)
    addresses = [_call("get", ctypes.c_void_p, ctypes.c_size_t(index)) for index in range(count)]
    return {_describe(address).name: address for address in addresses}


def _describe(address: int) -> Device:
    device, free, total = ctypes.c_void_p(address), ctypes.c_size_t(), ctypes.c_size_t()
    _call("memory", None, device, ctypes.byref(free), ctypes.byref(total))
    return Device(
        name=_call("name", ctypes.c_char_p, device).decode(errors="replace"),
        description=_call("description", ctypes.c_char_p, device).decode(errors="replace").strip(),
        kind=_KINDS.get(_call("type", ctypes.c_int, device), "accelerator"),
        free_memory=free.value,
        total_memory=total.value,
    )
