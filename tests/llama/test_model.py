import logging
import shutil
import subprocess
import sys

import gguf
import llama_cpp
import numpy as np
import pytest

from structgen import llama
from structgen.errors import ClosedError, ModelError, OptionError
from structgen.llama import hardware
from structgen.llama.files.digest import weights_digest
from structgen.llama.native import amx
from tests.llama import tiny
from tests.llama.driving import QUESTION, continue_greedily, logits_after, open_context


def test_a_model_describes_itself(llama_model):
    assert (llama_model.n_vocab, llama_model.n_embd, llama_model.n_ctx_train) == (49152, 576, 8192)
    assert (llama_model.architecture, llama_model.is_recurrent) == ("llama", False)
    assert llama_model.metadata["llama.block_count"] == "30"
    assert "<|im_start|>" in llama_model.chat_template


def test_the_summary_agrees_with_the_loaded_model(llama_model):
    summary = llama.read_summary(llama_model.path)
    assert (summary.architecture, summary.quantisation, summary.n_layer) == ("llama", "Q8_0", 30)
    assert (summary.n_vocab, summary.n_embd, summary.n_ctx_train) == (49152, 576, 8192)
    assert summary.parameters == llama_cpp.llama_model_n_params(llama_model.pointer)
    assert summary.size == llama_model.path.stat().st_size
    assert summary.chat_template == llama_model.chat_template


@pytest.mark.parametrize(
    "params",
    [
        {"use_mmap": False, "n_gpu_layers": 0},
        {"devices": ["CPU"], "split_mode": "none", "main_gpu": 0, "tensor_split": [3, 1]},
    ],
)
def test_the_model_answers_however_it_is_placed(model_path, params):
    with llama.Model(model_path, llama.ModelParams(**params)) as model:
        assert not model.uses_gpu
        tokens = model.tokenize(QUESTION + "The capital of France is", parse_special=True)
        assert continue_greedily(open_context(model), tokens, 1) == " Paris"


def test_placement_reaches_llama_cpp(tiny_path, monkeypatch):
    seen, load = [], llama_cpp.llama_model_load_from_file

    def spy(path, given):
        seen.extend(
            [given.n_gpu_layers, given.main_gpu, given.split_mode, given.load_mode, given.tensor_split[:3]]
        )
        return load(path, given)

    monkeypatch.setattr(llama_cpp, "llama_model_load_from_file", spy)
    params = llama.ModelParams(n_gpu_layers=0, main_gpu=1, use_mmap=False, tensor_split=(3, 1))
    llama.Model(tiny_path, params).close()
    assert seen == [0, 1, llama_cpp.LLAMA_SPLIT_MODE_LAYER, llama_cpp.LLAMA_LOAD_MODE_NONE, [3, 1, 0]]


def test_devices_are_listed_and_an_unknown_one_is_refused(tiny_path):
    (cpu,) = (device for device in llama.devices() if device.kind == "cpu")
    assert cpu.total_memory > 1 << 28
    with pytest.raises(OptionError, match="did you mean 'CPU'"):
        llama.Model(tiny_path, llama.ModelParams(devices=["CPU0"]))


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's topology")
@pytest.mark.parametrize(
    ("allowed", "quota", "cores"), [(range(8), "max", 4), ([0, 4], "max", 1), (range(8), "250", 2)]
)
def test_threads_default_to_the_physical_cores_that_may_be_used(tmp_path, monkeypatch, allowed, quota, cores):
    for cpu in range(8):
        (tmp_path / f"cpu{cpu}/topology").mkdir(parents=True)
        (tmp_path / f"cpu{cpu}/topology/thread_siblings_list").write_text(f"{cpu % 4},{cpu % 4 + 4}\n")
    (tmp_path / "cpu.max").write_text(f"{quota} 100\n")
    monkeypatch.setattr(hardware, "_CPUS", tmp_path)
    monkeypatch.setattr(hardware, "_CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(allowed))
    assert hardware.usable_cores() == cores


def test_a_vocabulary_alone_tokenises_but_does_not_run(model_path, llama_model):
    with llama.Model(model_path, llama.ModelParams(vocab_only=True)) as model:
        assert model.tokenize("Ada Lovelace") == llama_model.tokenize("Ada Lovelace")
        assert (model.n_ctx_train, model.n_embd) == (8192, 576)
        with pytest.raises(OptionError, match="vocab_only"):
            llama.Context(model)


def test_progress_is_reported_up_to_one(model_path):
    fractions = []
    llama.Model(model_path, llama.ModelParams(progress_callback=fractions.append)).close()
    assert len(fractions) > 10
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_the_progress_callback_can_cancel(tiny_path):
    with pytest.raises(ModelError, match="cancelled"):
        llama.Model(tiny_path, llama.ModelParams(progress_callback=lambda _: False))
    with pytest.raises(ZeroDivisionError):
        llama.Model(tiny_path, llama.ModelParams(progress_callback=lambda _: 1 / 0))


def test_the_log_goes_to_logging_and_not_to_stderr(tiny_path, caplog, capfd):
    with caplog.at_level(logging.INFO, "structgen.llama"):
        open_context(llama.Model(tiny_path), n_ctx=1024).close()
    assert any(record.levelname == "INFO" and "n_layer" in record.message for record in caplog.records)
    assert any(record.levelname == "WARNING" and "n_ctx_train" in record.message for record in caplog.records)
    assert capfd.readouterr() == ("", "")


def test_a_wrapped_llama_shares_its_weights_until_both_are_closed(tiny_path, monkeypatch):
    monkeypatch.setattr(amx, "is_broken", lambda: False)  # These weights are not quantised.
    theirs = llama_cpp.Llama(str(tiny_path), n_ctx=64, logits_all=True, verbose=False)
    llama.Model.wrap(theirs).close()
    theirs.eval([1, 9])
    with llama.Model.wrap(theirs) as ours:
        assert ours.pointer._as_parameter_ == theirs.model
        theirs.close()
        assert ours.path == tiny_path
        assert logits_after(open_context(ours), [1, 9]) == pytest.approx(theirs.scores[1], abs=0.01)
    with pytest.raises(ClosedError):
        llama.Model.wrap(theirs)


WRAPS_AND_EXITS = """
import os, sys, llama_cpp
from structgen import llama

free, write = llama_cpp.llama_cpp.llama_model_free, os.write
llama_cpp.llama_cpp.llama_model_free = lambda model: (write(1, b"freed"), free(model))
theirs = llama_cpp.Llama(sys.argv[1], n_ctx=64, verbose=False)
ours = llama.Model.wrap(theirs)
"""


def test_shared_weights_are_freed_at_exit(tiny_path):
    command = [sys.executable, "-c", WRAPS_AND_EXITS, tiny_path]
    assert subprocess.run(command, capture_output=True, check=True).stdout == b"freed"


def test_the_digest_is_of_every_tensor_and_of_nothing_else(tmp_path):
    path = tiny.write_model(tmp_path / "model.gguf")
    renamed = tiny.write_model(tmp_path / "renamed.gguf", lambda writer: writer.add_name("other"))
    sharded = tiny.write_model(tmp_path / "sharded.gguf", split_max_tensors=4)
    digests = {weights_digest(each) for each in (path, renamed, sharded)}
    assert len(digests) == 1
    reader = gguf.GGUFReader(path, "r+")
    for tensor in reader.tensors:
        tensor.data[:] *= -1
        reader.data.flush()
        digests.add(weights_digest(path))
    assert len(digests) == 1 + len(reader.tensors)


def test_shards_load_as_one_model_from_any_of_them(tmp_path, tiny_model):
    tiny.write_model(tmp_path / "model.gguf", split_max_tensors=4)
    first, second, third = sorted(tmp_path.iterdir())
    with llama.Model(second) as model:
        assert model.path == first
        assert np.array_equal(
            logits_after(open_context(model), [1, 9]), logits_after(open_context(tiny_model), [1, 9])
        )
    assert llama.read_summary(third).parameters == llama.read_summary(tiny_model.path).parameters
    third.unlink()
    with pytest.raises(ModelError, match=r"00003-of-00003\.gguf: this shard is missing"):
        llama.Model(first)


def test_a_path_may_have_spaces_and_accents(tmp_path, tiny_path):
    path = shutil.copy(tiny_path, tmp_path / "mon modèle.gguf")
    assert llama.Model(str(path)).n_embd == tiny.WIDTH


def test_descriptions_load_no_heavy_library():
    program = """if True:
        import sys, structgen.hub, structgen.llama.params, structgen.llama.images, structgen.sampling
        structgen.sampling.Sampler.standard()
        print([name for name in ("llama_cpp", "huggingface_hub", "numpy", "PIL") if name in sys.modules])
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
