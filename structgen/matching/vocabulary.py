"""A model's tokens as bytes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

import _structgen_core as core

from structgen.errors import OptionError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_T = TypeVar("_T")


class Vocabulary:
    """The bytes of each token, by id. Make one for a model and share it: it keeps what masks have in common.

    `end_tokens` are allowed only where the text is complete. They, the `control_tokens`, and pieces
    that are empty, hold a NUL or cannot be part of valid UTF-8 never match as text.
    """

    def __init__(
        self, pieces: Iterable[bytes], end_tokens: Iterable[int], *, control_tokens: Iterable[int] = ()
    ) -> None:
        self.pieces = _listed(pieces, "pieces")
        self._native = core.Vocabulary(
            self.pieces,
            _listed(end_tokens, "end_tokens"),
            _listed(control_tokens, "control_tokens"),
        )
        self.end_tokens = tuple(self._native.end_tokens())

    def __len__(self) -> int:
        return len(self._native)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} tokens>"

    def piece(self, token: int) -> bytes:
        return self._native.piece(token)

    def spell(self, data: bytes) -> list[int] | None:
        """The fewest text tokens whose pieces make up `data`, or None if there are none."""
        return self._native.spell(_bytes(data))

    def starting_with(self, prefix: bytes) -> NDArray[np.int32]:
        """The text tokens whose piece starts with `prefix`, in the order of their pieces."""
        import numpy as np  # Compiling a grammar should not have to wait for it.

        return np.frombuffer(self._native.starting_with(_bytes(prefix)), np.int32)


def _listed(values: Iterable[_T], name: str) -> tuple[_T, ...]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise OptionError(f"{name} must be a list, not {type(values).__name__}")
    return tuple(values)


def _bytes(data: bytes) -> bytes:
    if not isinstance(data, bytes | bytearray):
        raise OptionError(f"expected bytes, not {type(data).__name__}; encode text as UTF-8")
    return bytes(data)
