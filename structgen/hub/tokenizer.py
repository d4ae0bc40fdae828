"""Turns a `tokenizer.json` into GGUF metadata with which llama.cpp gives the same token ids."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import gguf
from gguf import TokenType

from structgen.errors import ModelError
from structgen.hub.checkpoint import read_settings

_CONTRACTIONS_AND_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
_MARKS_AND_SPACES = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_CONTROL_TOKEN = re.compile(r"<\|.*\|>|<｜.*｜>|<unused.*>|<pad>|<mask>|<2mass>|\[@BOS@\]")
"""Added tokens that llama.cpp's converter takes for control tokens, even without the `special` flag."""

# llama.cpp does not read the patterns that cut text into words; it knows them by name.
_SPLITTERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (rf"{_CONTRACTIONS_AND_WORDS}|\p{{N}}{{1,3}}|{_MARKS_AND_SPACES}",): "llama-bpe",
    (rf"{_CONTRACTIONS_AND_WORDS}|\p{{N}}|{_MARKS_AND_SPACES}",): "qwen2",
}


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int, label: str) -> None:
    """Add the vocabulary, padded to `size` tokens, its special tokens and the chat template."""
    tokenizer = read_settings(folder / "tokenizer.json")
    model = tokenizer["model"]
    is_pairwise = model.get("type", "BPE") == "BPE"
    is_sentencepiece = is_pairwise and bool(model.get("byte_fallback"))
    splitter = _splitter(tokenizer) if is_pairwise else None
    if not is_sentencepiece and splitter is None:
        raise ModelError(
            "structgen cannot convert this kind of tokenizer; look for a GGUF version of the model",
            path=label,
        )
    texts, types = _tokens(tokenizer, size, is_sentencepiece)
    merges = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
    writer.add_token_list(texts)
    writer.add_token_types(types)
    if is_sentencepiece:
        writer.add_tokenizer_model("llama")
        writer.add_token_scores(_scores(texts, merges))
        writer.add_add_space_prefix(_adds_space(tokenizer))
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(str(splitter))
        writer.add_token_merges([" ".join(pair) for pair in merges])
    special = gguf.SpecialVocab(folder, n_vocab=size)
    if (file := folder / "chat_template.jinja").is_file():  # As in transformers, files win over the setting.
        files = {"default": file} | {
            each.stem: each for each in folder.glob("additional_chat_templates/*.jinja")
        }
        special.chat_template = [{"name": name, "template": files[name].read_text("utf-8")} for name in files]
    special.add_special_token.setdefault("bos", False)
    special.add_to_gguf(writer, quiet=True)


def _steps(stage: dict[str, Any] | None) -> list[dict[str, Any]]:
    """The steps of a normalizer or a pre-tokenizer, which may be absent, single or a sequence."""
    if stage is None:
        return []
    return list(stage.get("pretokenizers", stage.get("normalizers", [stage])))


def _splitter(tokenizer: dict[str, Any]) -> str | None:
    if any(step["type"] != "NFC" for step in _steps(tokenizer.get("normalizer"))):
        return None
    signature = []
    for step in _steps(tokenizer.get("pre_tokenizer")):
        match step:
            case {"type": "ByteLevel", "add_prefix_space": False}:
                signature += ["ByteLevel"] if step.get("use_regex", True) else []
            case {"type": "Digits", "individual_digits": True}:
                signature.append("Digits")
            case {"type": "Split", "pattern": {"Regex": pattern}}:
                signature.append(pattern)
            case _:
                return None
    name = _SPLITTERS.get(tuple(signature))
    # "llama-bpe" also skips the merges for a word that is a token. "dbrx" has the same pattern without that.
    return "dbrx" if name == "llama-bpe" and not tokenizer["model"].get("ignore_merges") else name


def _adds_space(tokenizer: dict[str, Any]) -> bool:
    return any(
        step["type"] == "Prepend"
        or (
            step["type"] == "Metaspace"
            and step.get("prepend_scheme") != "never"
            and step.get("add_prefix_space", True)
        )
        for step in _steps(tokenizer.get("normalizer")) + _steps(tokenizer.get("pre_tokenizer"))
    )


def _tokens(tokenizer: dict[str, Any], size: int, is_sentencepiece: bool) -> tuple[list[str], list[int]]:
    known: dict[int, tuple[str, TokenType]] = {}
    for text, token in tokenizer["model"]["vocab"].items():
        is_byte = is_sentencepiece and re.fullmatch(r"<0x[0-9A-F]{2}>", text)
        known[token] = text, TokenType.BYTE if is_byte else TokenType.NORMAL
    for added in tokenizer.get("added_tokens", ()):
        text = added["content"]
        if text == tokenizer["model"].get("unk_token"):
            known[added["id"]] = text, TokenType.UNKNOWN
        elif added["special"] or _CONTROL_TOKEN.fullmatch(text):
            known[added["id"]] = text, TokenType.CONTROL
        else:
            known[added["id"]] = text.replace("▁", " ") if is_sentencepiece else text, TokenType.USER_DEFINED
    # The embedding matrix is often padded beyond the tokenizer.
    rows = [known.get(token) or (f"[PAD{token}]", TokenType.UNUSED) for token in range(size)]
    return [text for text, _ in rows], [kind for _, kind in rows]


def _scores(texts: list[str], merges: list[list[str]]) -> list[float]:
    """SentencePiece makes the token with the highest score first, so an earlier merge scores higher."""
    ranks: dict[str, int] = {}
    for rank, pair in enumerate(merges):
        ranks.setdefault("".join(pair), rank)
    return [-float(ranks.get(text, len(merges))) for text in texts]
