"""The bytes of each token of a Hugging Face tokenizer, as its decoder would write them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from structgen.errors import OptionError
from structgen.matching import Vocabulary

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTES = {chr(byte): bytes([byte]) for byte in _PRINTABLE} | {
    chr(0x100 + rank): bytes([byte]) for rank, byte in enumerate(sorted(set(range(0x100)) - set(_PRINTABLE)))
}
"""Byte-level BPE writes a printable byte as itself, and the others as the characters from U+0100 on."""
_BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")


@lru_cache(maxsize=4)
def read_vocabulary(tokenizer: Any, size: int, end_tokens: tuple[int, ...]) -> Vocabulary:
    """Of a `tokenizers.Tokenizer`. Ids below `size` that it does not know are never allowed."""
    spell = _speller(json.loads(tokenizer.to_str())["decoder"])
    texts = (tokenizer.id_to_token(token) or "" for token in range(size))
    control = [token for token, added in tokenizer.get_added_tokens_decoder().items() if added.special]
    return Vocabulary(map(spell, texts), end_tokens, control_tokens=control)


def strips_space(tokenizer: Any) -> bool:
    """Whether decoding drops a space at the start, as SentencePiece's does."""
    token = tokenizer.token_to_id("▁a")
    return token is not None and tokenizer.decode([token]) == "a"


def _speller(decoder: dict[str, Any] | None) -> Callable[[str], bytes]:
    steps = [] if decoder is None else decoder.get("decoders", [decoder])
    kinds = {step["type"] for step in steps}
    if kinds == {"ByteLevel"}:
        return _byte_level
    if kinds & {"Metaspace", "Replace"} and kinds <= {
        "Metaspace",
        "Replace",
        "ByteFallback",
        "Fuse",
        "Strip",
    }:
        return lambda text: _sentencepiece(text, has_bytes="ByteFallback" in kinds)
    raise OptionError(
        f"a tokenizer whose decoder is {' + '.join(sorted(kinds)) or None} gives its tokens no fixed text; "
        "use a model with a byte-level BPE or a SentencePiece tokenizer"
    )


def _byte_level(text: str) -> bytes:
    try:
        return b"".join([_BYTES[character] for character in text])
    except KeyError:  # An added token, which is stored as plain text.
        return text.encode()


def _sentencepiece(text: str, *, has_bytes: bool) -> bytes:
    match = _BYTE_TOKEN.fullmatch(text) if has_bytes else None
    return bytes.fromhex(match[1]) if match else text.replace("▁", " ").encode()
