import json
import math
import random
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from structgen import hub, llama
from structgen.errors import ModelError
from tests.conftest import TEST_MODEL
from tests.hub import checkpoints
from tests.hub.checkpoints import write_checkpoint
from tests.llama.driving import logits_after, open_context

TEXTS = [
    "Ada Lovelace, 36, lives in London. She'd say it's 1,234,567.89 — I'M sure!",
    '{\n    "name": "Zoë",\r\n\t"tags": ["a", "b"],   "n": -1e30}\n\n\n',
    "def f(x):\n        return x**2  # ½ ² ٣\n",
    "日本語のテキスト、Привет, мир! مرحبا 👩🏽‍🔬 e\u0301 \u00a0\u2028",
    "  there are three trees over there  ",
]
FREQUENCIES = 500.0 ** -(np.arange(8) / 8)
LLAMA_3 = {
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS|"
WORDS += r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


def test_template_files_win_over_the_setting(tmp_path, cache):
    folder = write_checkpoint(tmp_path / "model")
    settings = json.loads((file := folder / "tokenizer_config.json").read_text())
    file.write_text(json.dumps(settings | {"chat_template": "old"}))
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates" / "tool_use.jinja").write_text("tools")
    with llama.Model(hub.resolve(folder).model) as model:
        assert (model.chat_template, model.metadata["tokenizer.chat_template.tool_use"]) == (
            "{{ messages }}",
            "tools",
        )


def varied_texts():
    rng, everything = random.Random(0), "".join(TEXTS)
    cuts = [rng.randrange(len(everything)) for _ in range(600)]
    pieces = [everything[cut : cut + rng.randrange(1, 9)] for cut in cuts]
    return TEXTS + ["".join(pieces[start : start + 6]) for start in range(0, 600, 6)]


def assert_same_ids(model, tokenizer_path, texts):
    reference = Tokenizer.from_file(str(tokenizer_path))
    for text in texts:
        assert (
            model.tokenize(text, parse_special=True) == reference.encode(text, add_special_tokens=False).ids
        ), text


def llama_3_frequency(frequency):
    wavelength = 2 * math.pi / frequency
    if not 32 / 4 <= wavelength <= 32 / 1:
        return frequency if wavelength < 32 / 4 else frequency / 8
    smooth = (32 / wavelength - 1) / (4 - 1)
    return (1 - smooth) * frequency / 8 + smooth * frequency


@pytest.fixture(scope="module")
def real_tokenizer():
    return Path(hf_hub_download(TEST_MODEL, "tokenizer.json"))


def test_the_real_models_ids_are_those_of_the_tokenizers_library(llama_model, real_tokenizer):
    assert_same_ids(llama_model, real_tokenizer, [*varied_texts(), "<|im_start|>user\nhi<|im_end|>"])


@pytest.mark.parametrize(
    ("digits", "ignore_merges"),
    [(None, False), (r"\p{N}", False), (r"\p{N}{1,3}", True), (r"\p{N}{1,3}", False)],
    ids=["gpt-2", "qwen2", "llama-3", "granite 4"],
)
def test_other_byte_level_tokenizers(real_tokenizer, cache, tmp_path, digits, ignore_merges):
    tokenizer = json.loads(real_tokenizer.read_bytes())
    tokenizer["model"]["ignore_merges"] = ignore_merges
    steps = [{"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": not digits}]
    if digits:
        pattern = {"Regex": WORDS.replace("DIGITS", digits)}
        steps.insert(0, {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False})
    tokenizer["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    folder = write_checkpoint(tmp_path / "model", tokenizer=tokenizer, vocab_size=49152)
    model = llama.Model(hub.resolve(folder).model, llama.ModelParams(vocab_only=True))
    assert_same_ids(model, folder / "tokenizer.json", varied_texts())


def test_a_sentencepiece_tokenizer(cache, tmp_path):
    model = llama.Model(hub.resolve(folder := write_checkpoint(tmp_path / "model")).model)
    assert_same_ids(model, folder / "tokenizer.json", varied_texts())
    assert (model.n_vocab, model.bos, model.eos, model.adds_bos, model.adds_space) == (400, 1, 2, True, True)
    assert model.piece(399) == b""
    assert model.chat_template == "{{ messages }}"


@pytest.mark.parametrize(
    ("options", "frequencies"),
    [
        ({}, FREQUENCIES),
        ({"dtype": "BF16", "shards": 3}, FREQUENCIES),
        ({"dtype": "F16", "model_type": "mistral", "head_dim": None, "rope_scaling": None}, FREQUENCIES),
        ({"rope_scaling": {"type": "linear", "factor": 4}}, FREQUENCIES / 4),
        ({"rope_scaling": {"rope_type": "llama3", **LLAMA_3}}, list(map(llama_3_frequency, FREQUENCIES))),
        ({"rope_theta": None, "rope_parameters": {"rope_type": "default", "rope_theta": 500}}, FREQUENCIES),
    ],
    ids=["plain", "sharded", "mistral", "linear", "llama3", "transformers 5"],
)
def test_llama_cpp_computes_what_the_checkpoint_means(cache, tmp_path, options, frequencies):
    model = llama.Model(hub.resolve(write_checkpoint(tmp_path / "model", **options)).model)
    tokens = list(range(260, 290))
    logits = logits_after(open_context(model), tokens)
    assert np.abs(logits - checkpoints.reference_logits(tokens, frequencies)).mean() < 0.08
    assert np.abs(logits - checkpoints.reference_logits(tokens, FREQUENCIES / 2)).mean() > 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model_type": "gpt2"}, "architecture 'gpt2'"),
        ({"hidden_act": "gelu"}, "activation 'gelu'"),
        ({"quantization_config": {}}, "already quantised"),
        ({"rope_scaling": {"type": "dynamic"}}, "RoPE scaling of the type 'dynamic'"),
        ({"vocab_size": None}, "lack 'vocab_size'"),
        ({"hidden_size": "wide"}, "make no sense"),
        ({"num_hidden_layers": -1}, "GGUF version"),
        ({"intermediate_size": "wide"}, "make no sense"),
        ({"rope_theta": math.nan}, "rope_theta must be"),
        ({"dtype": "I32"}, "stored as I32"),
        ({"tokenizer": {"model": {"type": "WordPiece"}}}, "kind of tokenizer"),
        (
            {"tokenizer": {"model": {"type": "BPE"}, "pre_tokenizer": {"type": "Whitespace"}}},
            "kind of tokenizer",
        ),
    ],
)
def test_what_cannot_be_converted_faithfully_is_refused(cache, tmp_path, options, message):
    with pytest.raises(ModelError, match=message):
        hub.resolve(write_checkpoint(tmp_path / "model", **options))
    assert not list(cache.rglob("*.gguf*"))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model-00002-of-00002.safetensors", lambda data: data[:-1], "damaged or incomplete"),
        (
            "model-00002-of-00002.safetensors",
            lambda data: b"version https://git-lfs",
            "damaged or incomplete",
        ),
        ("model-00002-of-00002.safetensors", lambda data: data[:-4] + b"\xff" * 4, "NaN"),
        ("model-00002-of-00002.safetensors", None, "00002.safetensors is missing"),
        ("config.json", lambda data: data[:-1], r"config\.json, line 1, column \d+"),
        ("tokenizer.json", None, r"tokenizer\.json: cannot read"),
    ],
)
def test_a_damaged_checkpoint_is_named(cache, tmp_path, name, damage, message):
    path = write_checkpoint(tmp_path / "model", shards=2) / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(ModelError, match=message):
        hub.resolve(path.parent)
    assert not list(cache.rglob("*.gguf*"))


def test_control_tokens_are_known_without_their_flag(real_tokenizer, cache, tmp_path):
    tokenizer = json.loads(real_tokenizer.read_bytes())
    for added in tokenizer["added_tokens"]:
        added["special"] = False
    folder = write_checkpoint(tmp_path / "model", tokenizer=tokenizer)
    with llama.Model(hub.resolve(folder).model) as model:
        assert len(model.tokenize("<|im_start|>")) > 1 == len(model.tokenize("<repo_name>"))
