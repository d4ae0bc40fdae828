"""A loaded GGUF model. It never changes, so any number of threads and contexts may share it."""

from __future__ import annotations

import ctypes
import os
import re
import weakref
from collections.abc import Hashable, Mapping
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

import llama_cpp

from structgen.errors import ClosedError, ModelError, OptionError
from structgen.llama.checks import check_kind, check_path
from structgen.llama.files.metadata import Header, shards, stamp
from structgen.llama.files.validation import validate_model
from structgen.llama.native import amx, fork, library
from structgen.llama.native.devices import gpus, offload_targets
from structgen.llama.native.handles import Pointer
from structgen.llama.params import ModelParams
from structgen.llama.tokenizer import Tokenizer

_SPLIT_MODES = {
    "none": llama_cpp.LLAMA_SPLIT_MODE_NONE,
    "layer": llama_cpp.LLAMA_SPLIT_MODE_LAYER,
    "row": llama_cpp.LLAMA_SPLIT_MODE_ROW,
}
_LOAD_MODES = {
    (False, False): llama_cpp.LLAMA_LOAD_MODE_NONE,
    (False, True): llama_cpp.LLAMA_LOAD_MODE_MLOCK,
    (True, False): llama_cpp.LLAMA_LOAD_MODE_MMAP,
    (True, True): llama_cpp.LLAMA_LOAD_MODE_MMAP_MLOCK,
}


@fork.renews_caches
class Model(Tokenizer):
    """The weights and the tokenizer of a GGUF file.

    Its sizes and kind are in `n_vocab`, `n_embd`, `n_ctx_train`, `size`, `architecture`, `is_recurrent`,
    `sliding_window` and `chat_template`. The tokens `bos`, `eos` and `newline` are None if it lacks them.
    """

    def __init__(self, path: str | os.PathLike[str], params: ModelParams | None = None) -> None:
        params = ModelParams() if params is None else check_kind("params", params, ModelParams)
        paths = shards(check_path("path", path).absolute())
        header = validate_model(paths, with_weights=not params.vocab_only)
        self._adopt(_load(paths[0], params), paths[0], header, params)

    @classmethod
    def wrap(cls, llama: llama_cpp.Llama) -> Self:
        """Share the weights of a `llama_cpp.Llama`. They are freed once both objects are closed."""
        check_kind("llama", llama, llama_cpp.Llama)
        if not llama.model:
            raise ClosedError("this Llama is closed; wrap one that is open")
        paths = shards(Path(llama.model_path).absolute())
        header = validate_model(paths, with_weights=False)
        given = llama.model_params
        params = ModelParams(n_gpu_layers=max(given.n_gpu_layers, -1), vocab_only=given.vocab_only)
        # Its weights are laid out for AMX, if the build has that.
        pointer = _load(paths[0], params, given.kv_overrides) if amx.is_broken() else _share(llama)
        fork.forbid()  # It may have computed already.
        model = cls.__new__(cls)
        model._adopt(pointer, paths[0], header, params)
        model.stamp = model.stamp, ascii(llama.kv_overrides)
        return model

    def _adopt(self, pointer: Any, path: Path, header: Header, params: ModelParams) -> None:
        super().__init__(pointer)
        self.path = path
        self.stamp: Hashable = stamp(shards(path))
        """Equal for two models only if they compute the same."""
        self.params = params
        self.architecture = self.metadata.get("general.architecture", "")
        # With `vocab_only`, llama.cpp reads no sizes.
        self.n_ctx_train: int = llama_cpp.llama_model_n_ctx_train(pointer) or self._size("context_length")
        self.n_embd: int = llama_cpp.llama_model_n_embd(pointer) or self._size("embedding_length")
        self.is_recurrent: bool = llama_cpp.llama_model_is_recurrent(
            pointer
        ) or llama_cpp.llama_model_is_hybrid(pointer)
        """Whether some layers keep a running state, so that a sequence cannot be cut short in the cache."""
        self.sliding_window: int = llama_cpp.llama_model_n_swa(pointer)
        """The tokens that the layers with a sliding window see, or 0 if there are none."""
        self.n_params: int = llama_cpp.llama_model_n_params(pointer)
        self.size: int = llama_cpp.llama_model_size(pointer)
        """Of the weights, in bytes."""
        self.max_positions = (header.shapes.get("position_embd.weight") or (None,))[-1]
        """For a model with a table of learnt positions, such as GPT-2 or BERT, the table's size."""
        self.chat_template: str | None = self.metadata.get("tokenizer.chat_template") or None

    @cached_property
    def metadata(self) -> Mapping[str, str]:
        """The GGUF's keys and values as text, without its arrays."""
        model = self.pointer

        def read(function: Any, index: int) -> str:
            buffer = ctypes.create_string_buffer(function(model, index, None, 0) + 1)
            function(model, index, buffer, len(buffer))
            return buffer.value.decode(errors="replace")

        key, value = llama_cpp.llama_model_meta_key_by_index, llama_cpp.llama_model_meta_val_str_by_index
        indices = range(llama_cpp.llama_model_meta_count(model))
        return MappingProxyType({read(key, index): read(value, index) for index in indices})

    @property
    def uses_gpu(self) -> bool:
        return bool(gpus(self.params))

    def check_weights(self) -> None:
        self.check_open()
        if self.params.vocab_only:
            raise OptionError("the model was loaded with vocab_only=True, so it cannot run; load it without")

    def _size(self, name: str) -> int:
        value = self.metadata.get(f"{self.architecture}.{name}", "")
        return int(value) if value.isdecimal() else 0

    def __repr__(self) -> str:
        return f"Model({str(self.path)!r})"


def _share(llama: llama_cpp.Llama) -> Pointer:
    """Its clean-up moves behind our pointer, and it gets a reference to that pointer instead."""
    clean_up = llama._model._exit_stack.pop_all()
    pointer = Pointer(llama.model, lambda _: clean_up.close())
    # The reference is also dropped at exit, when Metal asserts that no weights are left.
    llama._model._exit_stack.callback(weakref.finalize(llama._model, [pointer].clear))
    return pointer


def _load(path: Path, params: ModelParams, kv_overrides: Any = None) -> Pointer:
    if not params.vocab_only and gpus(params):
        fork.check()
        fork.forbid()
    settings = llama_cpp.llama_model_default_params()
    settings.n_gpu_layers = params.n_gpu_layers
    settings.split_mode = _SPLIT_MODES[params.split_mode]
    settings.main_gpu = params.main_gpu
    settings.vocab_only = params.vocab_only
    settings.kv_overrides = kv_overrides
    settings.use_extra_bufts = not amx.is_broken()
    if not params.use_mmap or params.use_mlock:  # Otherwise llama.cpp maps the file where that helps.
        settings.load_mode = _LOAD_MODES[params.use_mmap, params.use_mlock]
    targets = offload_targets(tuple(params.devices or ()))
    device_list = (ctypes.c_void_p * (len(targets) + 1))(*targets)
    if params.devices is not None:
        settings.devices = ctypes.addressof(device_list)
    if params.tensor_split is not None:
        settings.tensor_split = (ctypes.c_float * llama_cpp.llama_max_devices())(*params.tensor_split)
    cancellations: list[BaseException] = []

    def report(fraction: float, _: object) -> bool:
        try:
            if params.progress_callback is not None and params.progress_callback(fraction) is False:
                cancellations.append(ModelError("progress_callback cancelled the loading", path=str(path)))
        except BaseException as error:  # It cannot pass through llama.cpp, so it is raised afterwards.
            cancellations.append(error)
        return not cancellations and not interrupt.has_come

    settings.progress_callback = llama_cpp.llama_progress_callback(report)
    with library.held_interrupts() as interrupt:
        address = llama_cpp.llama_model_load_from_file(os.fsencode(path), settings)
        pointer = Pointer(address, llama_cpp.llama_model_free, settings.tensor_split) if address else None
    if cancellations:
        raise cancellations[0]
    if pointer is None:
        reason, remedy = (
            library.failure_reason(),
            "download it again, or upgrade llama-cpp-python if it is new",
        )
        if re.search("allocat|out of memory", reason):
            remedy = (
                f"{'lower n_gpu_layers' if gpus(params) else 'free some memory'}, or take a smaller model"
            )
        raise ModelError(f"llama.cpp cannot load this model ({reason}); {remedy}", path=str(path))
    return pointer
