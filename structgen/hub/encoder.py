"""A sentence encoder's name to a GGUF file. A BERT checkpoint is converted, without torch."""

from __future__ import annotations

from pathlib import Path

import gguf

from structgen.errors import ModelError
from structgen.hub import cache
from structgen.hub.checkpoint import read_settings, read_weights
from structgen.hub.writer import Tensor, write

_FILES = ("config.json", "tokenizer.json", "model.safetensors", "1_Pooling/config.json")
_LEARNT_IN_FULL = ("position_embd.weight", "token_types.weight")
"""llama.cpp adds these to other rows as they are, so they cannot be quantised."""


def resolve_encoder(name: str) -> Path:
    """A GGUF file as it is, or a sentence-transformers repository of the BERT architecture."""
    if name.endswith(".gguf"):
        return Path(name).expanduser().absolute()
    path = cache.entry(name, "encoder", name) / "encoder-Q8_0.gguf"
    if not path.exists():
        from structgen.hub.repository import Repository

        repository = Repository(name, None)
        if not set(_FILES) <= set(repository.names):
            raise _unsupported(name)
        folder, *_ = [repository.download(file).parent for file in _FILES]
        with cache.locked(path.parent):
            if not path.exists():
                convert_encoder(folder, name, path)
    return path


def convert_encoder(folder: Path, label: str, path: Path) -> None:
    config, tokenizer, pooling = (read_settings(folder / file) for file in _FILES if file.endswith(".json"))
    kind = config.get("model_type"), config.get("hidden_act"), tokenizer.get("model", {}).get("type")
    if kind != ("bert", "gelu", "WordPiece") or not tokenizer["normalizer"].get("lowercase"):
        raise _unsupported(label)
    writer = gguf.GGUFWriter(None, "bert")
    writer.add_name(label)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType["CLS" if pooling.get("pooling_mode_cls_token") else "MEAN"])
    writer.add_token_type_count(config["type_vocab_size"])
    _add_word_pieces(writer, tokenizer["model"]["vocab"], {t["content"] for t in tokenizer["added_tokens"]})

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    tensors = []
    for name, weight in read_weights(folder, skipped=("position_ids",)).items():
        target = names.get_name(name.removeprefix("bert."), try_suffixes=(".weight", ".bias"))
        if target is not None and "pooler." not in name:
            tensors.append(Tensor(target, weight.shape, weight.read, exact=target in _LEARNT_IN_FULL))
    write(writer, tensors, path, label)


def _add_word_pieces(writer: gguf.GGUFWriter, ids: dict[str, int], special: set[str]) -> None:
    """BERT marks the pieces that continue a word (`##ing`), and llama.cpp those that start one (`▁sing`)."""
    pieces = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("bert")
    writer.add_token_list([p if p in special else p[2:] if p.startswith("##") else f"▁{p}" for p in pieces])
    writer.add_token_types([gguf.TokenType["CONTROL" if p in special else "NORMAL"] for p in pieces])
    writer.add_bos_token_id(ids["[CLS]"])
    writer.add_sep_token_id(ids["[SEP]"])
    writer.add_unk_token_id(ids["[UNK]"])
    writer.add_pad_token_id(ids["[PAD]"])
    writer.add_mask_token_id(ids["[MASK]"])


def _unsupported(label: str) -> ModelError:
    return ModelError(
        "structgen converts only the uncased BERT encoders of sentence-transformers; "
        "give the path of a GGUF version",
        path=label,
    )
