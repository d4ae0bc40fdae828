import gc

import llama_cpp
import numpy as np
import pytest

import structgen
from structgen import llama
from structgen.errors import ClosedError, ModelError, OptionError
from tests.llama import tiny
from tests.llama.driving import feed, logits_after, open_context

TOKENS = [300, 301, 302]


@pytest.fixture
def paths(tmp_path):
    return [tiny.write_adapter(tmp_path / f"adapter{seed}.gguf", 576, seed=seed) for seed in (1, 2)]


def test_each_adapter_and_scale_gives_other_logits_and_none_restores_them(context, paths):
    first, second = paths
    results = []
    for adapters in ([], first, second, {first: 0.5}, [first, second], {first: 0.0}, ()):
        context.set_adapters(adapters)
        results.append(logits_after(context, TOKENS).tobytes())
    assert len(set(results[:5])) == 5
    assert results[0] == results[5] == results[6]


def test_a_swap_leaves_no_stale_cache(context, paths):
    adapter = llama.Adapter(context.model, paths[0])
    feed(context, TOKENS)
    version = context.version
    context.set_adapters({adapter: 2})
    assert not context.cache.positions()
    assert context.version > version
    feed(context, TOKENS)
    context.set_adapters({adapter: 2})
    assert context.cache.positions() == range(3)
    assert context.adapters == {adapter: 2}


def test_an_adapter_that_is_closed_lasts_while_a_context_uses_it(context, paths):
    with llama.Adapter(context.model, paths[0]) as adapter:
        context.set_adapters(adapter)
        before = logits_after(context, TOKENS)
    gc.collect()
    context.cache.clear()
    assert np.array_equal(logits_after(context, TOKENS), before)
    with pytest.raises(ClosedError):
        context.set_adapters({adapter: 2})


def test_an_adapter_that_does_not_fit_changes_nothing(context, paths, tiny_model, tmp_path):
    narrow = tiny.write_adapter(tmp_path / "narrow.gguf", tiny.WIDTH)
    (tmp_path / "cut.gguf").write_bytes(paths[0].read_bytes()[:-100])
    feed(context, TOKENS)
    for adapters, error, message in [
        (narrow, ModelError, "made for this model"),
        (tmp_path / "cut.gguf", ModelError, "cannot load this adapter"),
        (tiny_model.path, ModelError, "not a LoRA adapter"),
        (llama.Adapter(tiny_model, narrow), OptionError, "another Model"),
        ({paths[0]: float("nan")}, OptionError, "scale"),
        (5, OptionError, "path"),
        ([[paths[0], 0.5]], OptionError, "path"),
    ]:
        with pytest.raises(error, match=message):
            context.set_adapters(adapters)
    assert (context.adapters, context.cache.positions()) == ({}, range(3))


def test_many_adapters_may_be_loaded_after_the_context(tiny_model, tmp_path):
    context, path = open_context(tiny_model), tiny.write_adapter(tmp_path / "adapter.gguf", tiny.WIDTH)
    context.set_adapters({llama.Adapter(tiny_model, path): 1 / 300 for _ in range(300)})
    in_parts = logits_after(context, TOKENS)
    context.set_adapters(path)
    assert logits_after(context, TOKENS) == pytest.approx(in_parts, abs=0.01)


def test_a_wrapped_llama_keeps_its_adapter(tiny_path, tmp_path):
    path = tiny.write_adapter(tmp_path / "adapter.gguf", tiny.WIDTH)
    theirs = llama_cpp.Llama(
        str(tiny_path), lora_path=str(path), lora_scale=0.5, logits_all=True, verbose=False
    )
    theirs.eval(TOKENS)
    with structgen.load(theirs) as model, structgen.load(theirs, adapters=[]) as plain:
        assert logits_after(model.context, TOKENS) == pytest.approx(theirs.scores[2], abs=0.01)
        assert logits_after(plain.context, TOKENS) != pytest.approx(theirs.scores[2], abs=0.01)
