"""The devices are stand-ins, so these tests need no GPU."""

import pytest

from structgen import llama
from structgen.errors import ModelError
from structgen.llama.context import memory_sizes
from structgen.llama.native import library
from structgen.llama.offload import fitting_layers
from tests.llama import tiny

MARGIN = 1 << 30
OUTPUT = 4 * tiny.WIDTH * len(tiny.vocabulary())
LAYER = 4 * tiny.WIDTH * (7 * tiny.WIDTH + 5)
CACHE = 1024 * 2 * 2 * tiny.WIDTH


def install(monkeypatch, *rooms):
    found = [llama.Device(f"GPU{n}", "", "gpu", MARGIN + room, 8 * MARGIN) for n, room in enumerate(rooms)]
    monkeypatch.setattr("structgen.llama.native.devices.devices", lambda: found)


@pytest.mark.parametrize(
    ("rooms", "model", "context", "layers"),
    [
        ([], {}, {}, -1),
        ([-5], {}, {}, 0),
        ([OUTPUT + LAYER + 1000], {}, {}, 1),
        ([OUTPUT + LAYER + 1000], {}, {"offload_kqv": False}, 2),
        ([OUTPUT + LAYER + CACHE + 1000], {}, {}, 2),
        ([OUTPUT + 2 * LAYER + CACHE + 1000], {}, {"n_ctx": 512}, -1),
        ([OUTPUT + 2 * LAYER + CACHE + 1000], {}, {"type_k": "q4_0", "type_v": "q4_0"}, -1),
        ([OUTPUT + LAYER + CACHE + 1000, LAYER + CACHE], {}, {}, -1),
        ([10**9, OUTPUT + 1000], {"split_mode": "none", "main_gpu": 1}, {}, 1),
        ([10**9, OUTPUT + 1000], {"devices": ["GPU1"]}, {}, 1),
    ],
)
def test_layers_are_fitted_with_their_cache(tmp_path, monkeypatch, rooms, model, context, layers):
    path = tiny.write_layered_model(tmp_path / "model.gguf", "full")
    install(monkeypatch, *rooms)
    params = llama.ModelParams(**model), llama.ContextParams(**{"n_ctx": 1024, **context})
    assert fitting_layers(path, *params) == layers


def test_recurrent_state_and_a_projector_take_room_too(tmp_path, monkeypatch):
    path, params = tiny.write_recurrent_model(tmp_path / "model.gguf"), llama.ContextParams(n_seq_max=64)
    with llama.Model(path) as model:
        states = 4 * 64 * memory_sizes(model, params).sequence
    install(monkeypatch, states)
    assert fitting_layers(path, llama.ModelParams(), params) == 1
    install(monkeypatch, states + path.stat().st_size)
    assert fitting_layers(path, llama.ModelParams(), params) == -1
    assert fitting_layers(path, llama.ModelParams(), params, projector=path) == 1


def test_a_model_that_is_too_large_is_not_called_damaged(tiny_path, monkeypatch):
    install(monkeypatch, 0)
    monkeypatch.setattr("structgen.llama.native.fork.forbid", lambda: None)
    message = b"ggml_backend_cuda_buffer_type_alloc_buffer: cudaMalloc failed: out of memory\n"
    monkeypatch.setattr(
        "llama_cpp.llama_model_load_from_file", lambda *_: library.LOG_CALLBACK(4, message, None)
    )
    with pytest.raises(ModelError, match="lower n_gpu_layers"):
        llama.Model(tiny_path)
