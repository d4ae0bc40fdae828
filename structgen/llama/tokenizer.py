"""The half of a model that turns text into tokens and back. It works without the weights."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

import llama_cpp

from structgen.errors import ModelError, OptionError
from structgen.llama.checks import INT32_MAX, check_choice, check_integer, check_items
from structgen.llama.native import fork
from structgen.llama.native.handles import Pointer, Resource

if TYPE_CHECKING:
    from structgen.matching import Vocabulary

_CONTROL = llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN
_SPECIAL = _CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED

# How Python's "surrogateescape" shows a byte that is not UTF-8.
_STRAY_BYTE = re.compile("([\udc80-\udcff])")
_SURROGATE = re.compile("[\ud800-\udfff]")

_LONGEST_KEPT, _KEPT_SPELLINGS = 256, 8192
"""Every answer spells the same keys and words again, so short spellings are kept."""


@fork.renews_caches
class Tokenizer(Resource):
    def __init__(self, pointer: Pointer) -> None:
        super().__init__(pointer)
        vocab = self.vocab_pointer
        self._kind = llama_cpp.llama_vocab_type(vocab)
        if self._kind == llama_cpp.LLAMA_VOCAB_TYPE_NONE:
            raise ModelError("this model has no tokenizer; use a language model")
        self.n_vocab: int = llama_cpp.llama_vocab_n_tokens(vocab)
        self.bos = self._if_valid(llama_cpp.llama_vocab_bos(vocab))
        self.eos = self._if_valid(llama_cpp.llama_vocab_eos(vocab))
        self.newline = self._if_valid(llama_cpp.llama_vocab_nl(vocab))
        self.adds_bos: bool = llama_cpp.llama_vocab_get_add_bos(vocab) and self.bos is not None
        """Whether a prompt has to start with `bos`."""
        self._spellings: dict[tuple[bytes, str], list[int]] = {}

    @property
    def vocab_pointer(self) -> llama_cpp.llama_vocab_p:
        """For calls into llama.cpp, from within this package."""
        model = self.pointer
        return Pointer(llama_cpp.llama_model_get_vocab(model), None, model)  # type: ignore[return-value]

    def tokenize(
        self, text: str | bytes, add_special: bool = False, parse_special: bool = False
    ) -> list[int]:
        """llama.cpp's own tokenisation, which may add a leading space and drop bytes that have no token."""
        decoded = _decode(text)
        if _STRAY_BYTE.search(decoded):
            raise OptionError("the text to tokenise is not valid UTF-8; decode it, or use `spell`")
        if unknown := self._fatal_characters(decoded):
            raise OptionError(
                f"the model's vocabulary cannot write {min(unknown)!r}; remove it from the text"
            )
        if add_special and not self._has_special_tokens():
            raise ModelError("the model asks for a BOS, EOS or separator token, but does not name it")
        return self._tokenize(decoded.encode(), bool(add_special), bool(parse_special))

    def spell(self, text: str | bytes, errors: Literal["strict", "replace"] = "strict") -> list[int]:
        """The tokens that the model would use for exactly these bytes, as plain text.

        No space is added, and the text of a special token stays text. A character that the vocabulary
        cannot write is an error, or with `errors="replace"` becomes U+FFFD.
        """
        self.check_open()
        if type(text) is not bytes or len(text) > _LONGEST_KEPT or type(errors) is not str:
            return self._spell(text, errors)
        if (known := self._spellings.get((text, errors))) is None:
            if len(self._spellings) >= _KEPT_SPELLINGS:
                self._spellings.clear()
            known = self._spellings[text, errors] = self._spell(text, errors)
        return known.copy()

    def _spell(self, text: str | bytes, errors: str) -> list[int]:
        check_choice("errors", errors, ("strict", "replace"))
        if errors == "replace" and isinstance(text, str):
            text = _SURROGATE.sub("\ufffd", text)
        tokens: list[int] = []
        pending = [part for part in reversed(_STRAY_BYTE.split(_decode(text))) if part]
        while pending:
            part = pending.pop()
            if (natural := self._natural(part)) is not None:
                tokens += natural
            elif len(part) > 1:
                cut = _middle(part)
                pending += part[cut:], part[:cut]
            elif (bytewise := self._bytewise(part)) is not None:
                tokens += bytewise
            elif (token := self._text_tokens.get(part.encode(errors="surrogateescape"))) is not None:
                tokens.append(token)
            elif errors == "replace":
                tokens += self._natural("\ufffd") or self._bytewise("\ufffd") or self.spell("?")
            else:
                raise OptionError(f"the model's vocabulary cannot write {part!r}; remove it from the text")
        return tokens

    def piece(self, token: int, special: bool = True) -> bytes:
        """A token's bytes, which may be part of a character. Without `special`, a control token has none."""
        token = self.check_token(token)
        return self._pieces[token] if special or not self._attributes[token] & _CONTROL else b""

    def detokenize(self, tokens: Iterable[int], special: bool = True) -> str:
        """The pieces joined, with U+FFFD for an incomplete character."""
        return b"".join(self.piece(token, special) for token in check_items("tokens", tokens)).decode(
            errors="replace"
        )

    def is_end(self, token: int) -> bool:
        """Whether the token ends a generation. A model may have several that do."""
        return self.check_token(token) in self.end_tokens

    def check_token(self, token: int) -> int:
        self.check_open()
        return check_integer("a token", token, 0, self.n_vocab - 1)

    @cached_property
    def end_tokens(self) -> frozenset[int]:
        vocab = self.vocab_pointer
        return frozenset(token for token in range(self.n_vocab) if llama_cpp.llama_vocab_is_eog(vocab, token))

    @cached_property
    def special_tokens(self) -> Mapping[str, int]:
        """Control tokens and user-defined ones, by their text."""
        special = (token for token, attributes in enumerate(self._attributes) if attributes & _SPECIAL)
        texts = {self._pieces[token].decode(errors="replace"): token for token in special}
        return MappingProxyType({text: token for text, token in texts.items() if text})

    @cached_property
    def adds_space(self) -> bool:
        """Whether `tokenize` puts a space before its text, as SentencePiece does."""
        if self._fatal_characters("a"):
            return False
        return self._join(self._tokenize(b"a")).startswith(b" ")

    @cached_property
    def vocabulary(self) -> Vocabulary:
        from structgen.matching import Vocabulary

        control = [token for token, attributes in enumerate(self._attributes) if attributes & _CONTROL]
        return Vocabulary(self._pieces, sorted(self.end_tokens), control_tokens=[*control, *self._suppressed])

    @cached_property
    def _suppressed(self) -> Sequence[int]:
        """Tokens that the GGUF says are never to be generated, whatever their type."""
        vocab, count = self.vocab_pointer, ctypes.c_int32()
        tokens: Any = llama_cpp.llama_vocab_get_suppress_tokens(vocab, ctypes.pointer(count))
        return [tokens[index] for index in range(count.value)]

    @cached_property
    def _attributes(self) -> Sequence[int]:
        vocab = self.vocab_pointer
        return [llama_cpp.llama_vocab_get_attr(vocab, token) for token in range(self.n_vocab)]

    @cached_property
    def _pieces(self) -> Sequence[bytes]:
        vocab, buffer, pieces = self.vocab_pointer, ctypes.create_string_buffer(64), []
        for token in range(self.n_vocab):
            while (size := llama_cpp.llama_token_to_piece(vocab, token, buffer, len(buffer), 0, True)) < 0:
                buffer = ctypes.create_string_buffer(-size)
            pieces.append(buffer.raw[:size])
        return pieces

    @cached_property
    def _markers(self) -> frozenset[int]:
        """Tokens that plain text must not turn into. Some vocabularies user-define their whitespace."""
        special = (
            token
            for token, attributes in enumerate(self._attributes)
            if attributes & _CONTROL or (attributes & _SPECIAL and len(self._pieces[token].strip()) > 1)
        )
        return self.end_tokens.union(special, self._suppressed)

    @cached_property
    def _byte_tokens(self) -> Mapping[int, int]:
        singles = (token for token, piece in enumerate(self._pieces) if len(piece) == 1)
        return {self._pieces[token][0]: token for token in singles if token not in self._markers}

    @cached_property
    def _text_tokens(self) -> Mapping[bytes, int]:
        return {piece: token for token, piece in enumerate(self._pieces) if token not in self._markers}

    def _natural(self, text: str) -> list[int] | None:
        """llama.cpp's tokens for `text`, if they spell just that."""
        if _STRAY_BYTE.match(text) or self._fatal_characters(text):
            return None
        data = text.encode()
        if not self.adds_space:
            tokens = self._tokenize(data)
        elif data.startswith(b" "):
            tokens = self._tokenize(data[1:])
        elif self._fatal_characters("\n"):
            return None
        else:  # A line break takes the space that would be added, and merges with next to nothing.
            tokens = self._tokenize(b"\n" + data)[len(self._tokenize(b"\n")) :]
        return tokens if self._join(tokens) == data and self._markers.isdisjoint(tokens) else None

    def _bytewise(self, character: str) -> list[int] | None:
        data = character.encode(errors="surrogateescape")
        return [self._byte_tokens[byte] for byte in data] if set(data) <= self._byte_tokens.keys() else None

    def _fatal_characters(self, text: str) -> list[str]:
        """llama.cpp's SentencePiece aborts on a character that has neither a token nor byte tokens."""
        if self._kind != llama_cpp.LLAMA_VOCAB_TYPE_SPM or len(self._byte_tokens) == 256:
            return []
        unknown = (each for each in {" ", *text} if each.encode() not in self._text_tokens)
        return [character for character in unknown if self._bytewise(character.replace(" ", "▁")) is None]

    def _has_special_tokens(self) -> bool:
        vocab = self.vocab_pointer
        if self._kind == llama_cpp.LLAMA_VOCAB_TYPE_WPM:
            return self.bos is not None and llama_cpp.llama_vocab_sep(vocab) >= 0
        lacks_bos = llama_cpp.llama_vocab_get_add_bos(vocab) and self.bos is None
        return not lacks_bos and not (llama_cpp.llama_vocab_get_add_eos(vocab) and self.eos is None)

    def _tokenize(self, data: bytes, add_special: bool = False, parse_special: bool = False) -> list[int]:
        check_integer("the size of a text", len(data), 0, INT32_MAX // 4)
        vocab, capacity = self.vocab_pointer, len(data) + 8
        while True:
            tokens = (llama_cpp.llama_token * capacity)()
            count = llama_cpp.llama_tokenize(
                vocab, data, len(data), tokens, capacity, add_special, parse_special
            )
            if count >= 0:
                return tokens[:count]
            capacity = -count

    def _join(self, tokens: list[int]) -> bytes:
        return b"".join(map(self._pieces.__getitem__, tokens))

    def _if_valid(self, token: int) -> int | None:
        return token if 0 <= token < self.n_vocab else None


def _decode(text: str | bytes) -> str:
    if isinstance(text, bytes | bytearray):
        return text.decode(errors="surrogateescape")
    if not isinstance(text, str):
        raise OptionError(f"the text to tokenise must be a string or bytes, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise OptionError(
            f"the text has the lone surrogate {text[error.start]!r} at offset {error.start}; remove it"
        ) from None
    return text


def _middle(text: str) -> int:
    """Where to cut a text in two: before a space near the middle, as tokenizers cut there anyway."""
    middle = len(text) // 2
    spaces = [cut for cut in (text.rfind(" ", 0, middle), text.find(" ", middle)) if cut > 0]
    near = [cut for cut in spaces if abs(cut - middle) <= max(32, middle // 2)]
    return min(near, key=lambda cut: abs(cut - middle), default=middle)
