"""The parameters of a model and of a context, under llama.cpp's names. None leaves a choice to the model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias, get_args

from structgen.errors import OptionError
from structgen.llama.checks import (
    MAX_SEQUENCES,
    Record,
    check_choice,
    check_integer,
    check_items,
    check_kind,
    check_names,
    check_number,
)

DEFAULT_N_CTX = 8192
MAX_THREADS = 512
"""`GGML_MAX_N_THREADS`."""

_MAX_DEVICES = 16
_MAX_TOKENS = 1 << 24
_MAX_PHYSICAL_BATCH = 1 << 16

CacheType: TypeAlias = Literal["f32", "f16", "bf16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl"]
Pooling: TypeAlias = Literal["none", "mean", "cls", "last", "rank"]
RopeScaling: TypeAlias = Literal["none", "linear", "yarn", "longrope"]
SplitMode: TypeAlias = Literal["none", "layer", "row"]

_DROPPED = {
    "defrag_thold": "the KV cache no longer needs defragmenting",
    "logits_all": "ask for logits token by token in the batch",
    "seed": "pass it to generate or to Sampler.start",
    "f16_kv": "use type_k and type_v",
    "mul_mat_q": "llama.cpp chooses its kernels itself",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelParams(Record):
    """How a model is loaded, and on which devices."""

    n_gpu_layers: int = -1
    """How many layers go to a GPU, where there is one; -1 is all."""
    split_mode: SplitMode = "layer"
    main_gpu: int = 0
    """The GPU that holds the whole model when `split_mode` is "none"."""
    devices: Sequence[str] | None = None
    """Names from `llama.devices()` to offload to; None is all, and empty is the CPU alone."""
    tensor_split: Sequence[float] | None = None
    """Each GPU's share of the model."""
    use_mmap: bool = True
    use_mlock: bool = False
    vocab_only: bool = False
    progress_callback: Callable[[float], object] | None = None
    """Gets the fraction of the weights loaded so far, and cancels by returning False or by raising."""

    def __post_init__(self) -> None:
        check_integer("n_gpu_layers", self.n_gpu_layers, -1)
        check_choice("split_mode", self.split_mode, get_args(SplitMode))
        check_integer("main_gpu", self.main_gpu, 0, _MAX_DEVICES - 1)
        for name in ("use_mmap", "use_mlock", "vocab_only"):
            check_kind(name, getattr(self, name), bool)
        if self.devices is not None:
            names = tuple(
                check_kind("a device's name", name, str) for name in check_items("devices", self.devices)
            )
            if len(set(names)) < len(names):
                raise OptionError(f"devices must name each device once, not {names!r}")
            object.__setattr__(self, "devices", names)
        if self.tensor_split is not None:
            given = check_items("tensor_split", self.tensor_split)
            shares = tuple(check_number("a share of tensor_split", share, 0, 1e30) for share in given)
            if not any(shares) or len(shares) > _MAX_DEVICES:
                raise OptionError(f"tensor_split must have 1 to {_MAX_DEVICES} shares, and not only zeros")
            object.__setattr__(self, "tensor_split", shares)
        if self.progress_callback is not None and not callable(self.progress_callback):
            raise OptionError(f"progress_callback must be a function, not {self.progress_callback!r}")


@dataclass(frozen=True, slots=True, kw_only=True)
class ContextParams(Record):
    """The sizes and settings of a context. Where nothing else is said, None means the model's own value."""

    n_ctx: int | None = None
    """Tokens in the KV cache. 0 is the model's trained size, and None is that but at most 8,192."""
    n_batch: int = 512
    """Most tokens in one batch."""
    n_ubatch: int = 512
    """Most tokens that are computed at once; a larger batch is done in parts."""
    n_seq_max: int | None = None
    """Sequences that the cache can hold; None is one. For `load`, the requests that it batches."""
    n_threads: int | None = None
    """Most threads for a batch of one token; None is the physical cores that the process may use. Fewer run
    while other processes keep the processors busy."""
    n_threads_batch: int | None = None
    """Most threads for larger batches; None is `n_threads`."""
    rope_scaling_type: RopeScaling | None = None
    rope_freq_base: float | None = None
    rope_freq_scale: float | None = None
    yarn_ext_factor: float | None = None
    yarn_attn_factor: float | None = None
    yarn_beta_fast: float | None = None
    yarn_beta_slow: float | None = None
    yarn_orig_ctx: int | None = None
    type_k: CacheType = "f16"
    type_v: CacheType = "f16"
    flash_attn: bool | None = None
    """None turns it on where the model and the device support it."""
    offload_kqv: bool = True
    kv_unified: bool = True
    """Whether sequences share the cache. If not, each gets `n_ctx / n_seq_max` tokens of its own."""
    pooling_type: Pooling | None = None
    embeddings: bool = False

    def __post_init__(self) -> None:
        check_integer("n_batch", self.n_batch, 1, _MAX_TOKENS)
        check_integer("n_ubatch", self.n_ubatch, 1, _MAX_PHYSICAL_BATCH)
        for name, minimum, maximum in (
            ("n_ctx", 0, _MAX_TOKENS),
            ("n_seq_max", 1, MAX_SEQUENCES),
            ("n_threads", 1, MAX_THREADS),
            ("n_threads_batch", 1, MAX_THREADS),
            ("yarn_orig_ctx", 1, _MAX_TOKENS),
        ):
            if (value := getattr(self, name)) is not None:
                check_integer(name, value, minimum, maximum)
        for name in (
            "rope_freq_base",
            "rope_freq_scale",
            "yarn_attn_factor",
            "yarn_beta_fast",
            "yarn_beta_slow",
        ):
            if (value := getattr(self, name)) is not None:
                check_number(name, value, 0, above=True)
        if self.yarn_ext_factor is not None:
            check_number("yarn_ext_factor", self.yarn_ext_factor, 0)
        check_choice("rope_scaling_type", self.rope_scaling_type, (None, *get_args(RopeScaling)))
        check_choice("pooling_type", self.pooling_type, (None, *get_args(Pooling)))
        check_choice("type_k", self.type_k, get_args(CacheType))
        check_choice("type_v", self.type_v, get_args(CacheType))
        check_choice("flash_attn", self.flash_attn, (None, True, False))
        for name in ("offload_kqv", "kv_unified", "embeddings"):
            check_kind(name, getattr(self, name), bool)
        if self.flash_attn is False and self.quantises_values:
            raise OptionError(f"type_v={self.type_v!r} needs flash attention; leave flash_attn out")

    @property
    def quantises_values(self) -> bool:
        return "q" in self.type_v


def split(**keywords: Any) -> tuple[ModelParams, ContextParams]:
    """Sort one set of keywords into the two records."""
    for name in keywords.keys() & _DROPPED.keys():
        raise OptionError(f"llama.cpp has dropped the parameter {name!r}: {_DROPPED[name]}")
    model, context = ([field.name for field in fields(record)] for record in (ModelParams, ContextParams))
    check_names(keywords, model + context, "parameter of a model or a context")
    return (
        ModelParams(**{name: keywords[name] for name in model if name in keywords}),
        ContextParams(**{name: keywords[name] for name in context if name in keywords}),
    )
