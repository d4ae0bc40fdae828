"""A tiny random Granite, saved by transformers, has the same logits in llama.cpp once it is converted."""

import numpy as np
import pytest
import torch
import transformers

from structgen import hub, llama
from structgen.errors import ModelError
from tests.hub.checkpoints import CONFIG, write_checkpoint
from tests.llama.driving import logits_after, open_context

GRANITE = {
    "model_type": "granite",
    "attention_multiplier": 0.1,
    "embedding_multiplier": 3,
    "residual_multiplier": 0.4,
    "logits_scaling": 2,
}
GRANITE_4 = GRANITE | {
    "model_type": "granitemoehybrid",
    "layer_types": ["attention"],
    "num_local_experts": 0,
    "num_experts_per_tok": 0,
    "mamba_n_heads": 8,
    "position_embedding_type": "rope",
    "shared_intermediate_size": 96,
    "tie_word_embeddings": True,
}


@pytest.mark.parametrize("settings", [GRANITE, GRANITE_4], ids=["granite 3", "granite 4"])
def test_llama_cpp_computes_what_transformers_does(cache, tmp_path, settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(**CONFIG | settings, initializer_range=0.2)
    reference = transformers.AutoModelForCausalLM.from_config(config).eval()
    reference.save_pretrained(folder := write_checkpoint(tmp_path / "model"))
    tokens = list(range(260, 290))
    with torch.no_grad():
        expected = reference(torch.tensor([tokens]), use_cache=False).logits[0, -1].numpy()

    logits = logits_after(open_context(llama.Model(hub.resolve(folder).model)), tokens)
    assert np.abs(logits - expected).mean() < 0.03 * expected.std()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layer_types": ["mamba"]}, "Mamba layers"),
        ({"num_local_experts": 4}, "mixture of experts"),
        ({"position_embedding_type": "nope"}, "without RoPE"),
        ({"residual_multiplier": 0}, "residual_multiplier must be"),
    ],
)
def test_a_granite_that_is_no_dense_transformer_is_refused(cache, tmp_path, change, message):
    with pytest.raises(ModelError, match=message):
        hub.resolve(write_checkpoint(tmp_path / "model", **GRANITE_4 | change))
