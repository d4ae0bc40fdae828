"""Adapters: what they are taught, and that llama.cpp computes with them what torch did."""

import json
from importlib.util import find_spec

import numpy as np
import pytest

import structgen
from structgen import llama
from structgen.errors import ModelError, OptionError, SchemaError
from structgen.generation.arguments import Call
from structgen.pipeline import refit, tune
from structgen.tuning.lora.sequences import training_sequence
from tests.llama import tiny
from tests.pipeline.support import require
from tests.tuning.orders import ORDER, orders, pupil


@pytest.fixture
def trainer():
    require(find_spec("peft"), "the extra `tune`")
    from structgen.tuning.lora import trainer

    return trainer


def sequences_of(model, pairs, target=ORDER):
    call = Call(target, {})
    return [training_sequence(model, call.request(text), json.dumps(label)) for text, label in pairs]


def train(trainer, model, sequences, path, epochs=1, progress=lambda *_: None):
    options = {"identity": "", "epochs": epochs, "seed": 0, "threads": 1, "progress": progress}
    return trainer.train(model.path, sequences, path, **options)


def llama_logits(model, taught, adapters):
    with llama.Context(model.llama, llama.ContextParams(n_ctx=512)) as context:
        context.set_adapters(adapters)
        batch = llama.Batch(512)
        for position, token in enumerate(taught.tokens):
            batch.add(token, position, logits=True)
        context.decode(batch)
        return np.array([context.logits(choice.length - 1) for choice in taught.choices])


def disagreement(network, model, taught, path):
    """The distance from torch's logits to llama.cpp's, as a share of the distance to those of the base."""
    ours = network.logits([taught.tokens], [[choice.length for choice in taught.choices]]).detach().cpu()
    adapted, base = (llama_logits(model, taught, adapters) for adapters in (path, ()))
    return np.linalg.norm(ours.numpy() - adapted) / np.linalg.norm(ours.numpy() - base)


def write_model(path, architecture, extra=()):
    writer = tiny.start(path, architecture)
    writer.add_feed_forward_length(tiny.WIDTH)
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    if architecture == "granite":
        writer.add_head_count_kv([2])  # As llama.cpp's converter writes it for Granite 4.
        writer.add_attention_scale(0.1)
        writer.add_embedding_scale(3)
        writer.add_residual_scale(0.4)
        writer.add_logit_scale(2)
    square, half = (tiny.WIDTH, tiny.WIDTH), (tiny.WIDTH // 2, tiny.WIDTH)
    shapes = {
        f"blk.0.{name}.weight": square for name in ("attn_q", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    }
    shapes |= {f"blk.0.attn_{name}.weight": half for name in "kv"}
    shapes |= {f"{name}_norm.weight": (tiny.WIDTH,) for name in ("output", "blk.0.attn", "blk.0.ffn")}
    shapes |= {"token_embd.weight": (len(tiny.vocabulary()), tiny.WIDTH), **dict(extra)}
    return tiny.finish(writer, shapes)


def test_only_choices_are_taught_and_only_among_what_the_grammar_allows(model):
    text, label = "Refund my desk in Bad Ems", {"intent": "send_back", "item": "desk", "town": "Bad Ems"}
    [taught] = sequences_of(model, [(text, label)])
    spell = model.llama.detokenize
    assert "intent" not in spell(taught.tokens).partition(text)[0]
    chosen = [spell([choice.right]) for choice in taught.choices]
    assert (chosen[0], chosen[-3:], spell(taught.tokens).endswith('"Bad')) == (
        "send",
        [' "', "Bad", " E"],
        True,
    )
    assert "item" not in "".join(chosen)
    allowed = np.flatnonzero(np.unpackbits(taught.choices[0].allowed))
    assert {spell([token]) for token in allowed} <= {w[:n] for w in ("buy", "send_back") for n in range(1, 9)}
    assert sequences_of(model, [(text, {**label, "item": "sofa"})]) == [None]


@pytest.mark.parametrize("target", [ORDER, {"type": "integer", "minimum": 1, "maximum": 99}])
def test_a_sequence_has_the_tokens_that_generation_evaluates(model, monkeypatch, target):
    from dataclasses import replace

    from structgen.generation.decode.answer import Answer
    from structgen.generation.model import finish

    answers, push = set(), Answer.push
    monkeypatch.setattr(Answer, "push", lambda answer, step: (answers.add(answer), push(answer, step)))
    request = replace(Call(target, {}).request("Please get me a lamp in Oslo for 7"), is_learnt=True)
    taught, (answer,) = training_sequence(model, request, finish(model.start(request)).text), answers
    assert list(taught.tokens) == [*answer.prompt, *answer.tokens][: len(taught.tokens)]
    assert len(taught.tokens) > len(answer.prompt)


def test_llama_cpp_agrees_with_torch_on_the_real_model(trainer, model, tmp_path):
    sequences = sequences_of(model, orders(4))
    losses = []
    loss = trainer.loss
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainer, "loss", lambda *given: losses.append(loss(*given)) or losses[-1])
        network = train(trainer, model, sequences[:2], tmp_path / "adapter.gguf", epochs=4)
    assert losses[-1] < losses[0] / 2
    assert disagreement(network, model, sequences[3], tmp_path / "adapter.gguf") < 0.2


@pytest.mark.parametrize(
    ("architecture", "extra"),
    [
        ("llama", {"rope_freqs.weight": (8,), "output.weight": (len(tiny.vocabulary()), tiny.WIDTH)}),
        ("granite", {}),
        ("qwen2", {"blk.0.attn_q.bias": (64,), "blk.0.attn_k.bias": (32,), "blk.0.attn_v.bias": (32,)}),
        ("qwen3", {"blk.0.attn_q_norm.weight": (16,), "blk.0.attn_k_norm.weight": (16,)}),
    ],
)
def test_llama_cpp_agrees_with_torch_on_each_architecture(
    trainer, tmp_path, monkeypatch, architecture, extra
):
    import torch

    monkeypatch.setattr(trainer, "best_device", lambda: (torch.device("cpu"), torch.float32))
    monkeypatch.setattr(trainer, "_TOKENS_A_PASS", 64)  # So that layers are computed again, too.
    with structgen.load(write_model(tmp_path / "tiny.gguf", architecture, extra)) as model:
        sequences = sequences_of(model, orders(8))
        network = train(trainer, model, sequences, tmp_path / "adapter.gguf", epochs=4)
        assert disagreement(network, model, sequences[0], tmp_path / "adapter.gguf") < 0.02


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_saving_memory_keeps_less_for_the_same_gradient(trainer, tmp_path, dtype):
    import torch

    base = write_model(tmp_path / "tiny.gguf", "llama")
    with structgen.load(base) as model:
        sequences = sequences_of(model, orders(1))
    network = trainer.Network(base, torch.device("cpu"), getattr(torch, dtype))

    def backward(is_saving):
        kept = []
        network.save_memory(is_saving)
        with torch.autograd.graph.saved_tensors_hooks(
            lambda each: kept.append(each) or each, lambda each: each
        ):
            loss = trainer.loss(network, sequences)
        gradients = torch.autograd.grad(loss, list(network.parameters.values()))
        return len(kept), torch.cat([each.flatten() for each in gradients])

    (fewer, recomputed), (more, plain) = backward(True), backward(False)
    assert fewer < more / 2
    assert plain.any()
    torch.testing.assert_close(recomputed, plain)


def test_a_run_that_is_continued_ends_as_one_that_was_not_stopped(trainer, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_CHECKPOINT_SECONDS", 0)
    paths = [tmp_path / name / "adapter.gguf" for name in ("whole", "stopped")]
    steps = []

    def stop_once(done, total):
        steps.append(done)
        if steps == [0, 1, 2]:
            raise KeyboardInterrupt

    with structgen.load(write_model(tmp_path / "tiny.gguf", "llama")) as model:
        sequences = sequences_of(model, orders(16))
        for path in paths:
            path.parent.mkdir()
        train(trainer, model, sequences, paths[0])
        with pytest.raises(KeyboardInterrupt):
            train(trainer, model, sequences, paths[1], progress=stop_once)
        train(trainer, model, sequences, paths[1], progress=stop_once)
        assert paths[0].read_bytes() == paths[1].read_bytes()
        train(trainer, model, sequences[:4], paths[1], progress=stop_once)
        paths[1].with_name(trainer.CHECKPOINT).write_bytes(b"damaged")
        train(trainer, model, sequences[:4], paths[1], progress=stop_once)
    assert steps == [0, 1, 2, 2, 3, 4, 0, 1, 0, 1]


def test_a_tuned_folder_with_an_adapter(trainer, tmp_path):
    base, folder = write_model(tmp_path / "tiny.gguf", "llama"), tmp_path / "out"
    report = tune(
        ORDER, orders(15), folder, method="lora", epochs=2, model=base, encoder=None, max_tokens=150
    )
    assert report.helped
    with structgen.load(folder) as model:
        assert [adapter.path.name for adapter in model.context.adapters] == ["adapter.gguf"]
        assert (
            "intent" not in structgen.render_prompt(ORDER, "Refund my pan", model=model).partition("User")[0]
        )
        assert structgen.generate(ORDER, "Refund my pan in Oslo, thanks.", model=model)["town"] == "Oslo"
        with pytest.raises(SchemaError, match="its adapter needs whitespace='spaced'"):
            structgen.generate(ORDER, "Refund my pan", model=model, whitespace="compact")

    adapter = (folder / "adapter.gguf").read_bytes()
    again = refit(folder, precision=0.8, max_tokens=150)
    assert [each.source for each in again.after.records] == [each.source for each in report.after.records]
    assert ((folder / "adapter.gguf").read_bytes() == adapter, again.precision) == (True, 0.8)
    (folder / "adapter.gguf").write_bytes(adapter[:-200] + bytes(200))
    with pytest.raises(ModelError, match=r"adapter\.gguf: .*it is damaged"):
        structgen.load(folder)


def test_a_base_that_cannot_be_trained_is_refused_before_any_work(trainer, tmp_path):
    base = tiny.write_recurrent_model(tmp_path / "mamba.gguf")
    with pytest.raises(ModelError, match="the architecture 'mamba'; use the method examples"):
        tune(ORDER, orders(10), tmp_path / "out", method="lora", model=base)
    with pytest.raises(OptionError, match="needs the weights"):
        tune(ORDER, orders(10), tmp_path / "out", method="lora", model=pupil())
    assert not (tmp_path / "out").exists()
