"""The stage that runs before all others, and leaves only the tokens that the grammar allows.

Our matcher and llama.cpp's engine see every token, so llama.cpp checks the exported GBNF on every run.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from structgen.errors import GrammarError, OptionError
from structgen.llama.checks import check_choice, check_integer, check_kind

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from structgen.grammar import Grammar
    from structgen.llama.model import Model
    from structgen.matching import Cursor, Program


class GrammarStage:
    """The grammar's state for one sequence.

    The grammar's text starts at the position `start`; with none, at the end of the first tokens that are
    shown. `narrowed` is a subset of the grammar for our matcher to run instead. Without `cross_check`, and
    with compiled masks, llama.cpp's engine is not fed the tokens: on an ambiguous grammar it can take hours.
    """

    def __init__(
        self,
        grammar: Grammar,
        model: Model,
        *,
        start: int | None = None,
        masks: Literal["compiled", "llama"] = "compiled",
        narrowed: Program | None = None,
        cross_check: bool = True,
    ) -> None:
        # Describing a sampler must not cost numpy and llama.cpp; running one does.
        from structgen.grammar import Grammar
        from structgen.llama.grammar import NativeGrammar
        from structgen.llama.model import Model
        from structgen.matching import Cursor

        check_choice("masks", masks, ("compiled", "llama"))
        self.grammar = check_kind("grammar", grammar, Grammar)
        self.model = check_kind("model", model, Model)
        self.masks = masks
        self.start = None if start is None else check_integer("start", start, 0)
        self.cursor = Cursor(grammar.program if narrowed is None else narrowed, model.vocabulary)
        self._native = NativeGrammar(model, grammar.gbnf) if cross_check or masks == "llama" else None
        self._seen: list[int | None] = []
        """The tokens from `start` on, with None for those that were skipped."""

    @property
    def accepted_up_to(self) -> int:
        """The position of the first token that the grammar has not seen."""
        return (self.start or 0) + len(self._seen)

    def advance(self, tokens: Sequence[int]) -> None:
        """Catch up with `tokens`, the whole sequence. Before a forbidden token it stops and raises."""
        self._catch_up(tokens, len(tokens))

    def accept(self, token: int) -> None:
        """Take the token after those that it has seen, or raise if that is forbidden."""
        if not self.cursor.accept(token):
            raise self._refusal(token, "the grammar forbids", "accept only tokens that it allows")
        if self._native is not None and not self._native.accept(token):
            self.cursor.rollback(1)
            raise self._refusal(token, "llama.cpp, unlike structgen, forbids", "please report this bug")
        self._seen.append(token)

    def skip(self, tokens: Sequence[int]) -> None:
        """Catch up with `tokens`, but hide the last one from the grammar."""
        self._catch_up(tokens, len(tokens) - 1)
        if self.accepted_up_to < len(tokens):
            self._seen.append(None)

    def allowed(self, tokens: Sequence[int]) -> NDArray[np.intp]:
        """The ids that may follow `tokens`, in order. Before `start` that is all of them."""
        import numpy as np

        self.advance(tokens)
        size = self.model.n_vocab
        if len(tokens) < self.accepted_up_to:
            return np.arange(size)
        ids = allowed_tokens(self.cursor, size)
        # Alone, llama.cpp would let control tokens and malformed UTF-8 pass as text.
        return ids[self._native.mask()[ids]] if self._native is not None and self.masks == "llama" else ids

    def rewind(self, position: int) -> None:
        """Forget the tokens from `position` on. llama.cpp cannot step back, so it replays the others."""
        from structgen.llama.grammar import NativeGrammar

        kept = max(0, check_integer("position", position, 0) - (self.start or 0))
        if steps := sum(token is not None for token in self._seen[kept:]):
            if self._native is not None:
                native = NativeGrammar(self.model, self.grammar.gbnf)
                for token in self._seen[:kept]:
                    if token is not None:
                        native.accept(token)
                self._native = native
            self.cursor.rollback(steps)
        del self._seen[kept:]

    def _catch_up(self, tokens: Sequence[int], end: int) -> None:
        (self._native or self.model).check_open()
        if self.start is None:
            self.start = end
        if self._seen and len(tokens) < self.accepted_up_to:
            raise OptionError(
                f"the grammar has seen {self.accepted_up_to:,} tokens, but the sequence has {len(tokens):,}; "
                "pass the whole sequence, and call rewind after taking tokens back"
            )
        for position in range(self.accepted_up_to, end):
            self.accept(self.model.check_token(tokens[position]))

    def _refusal(self, token: int, verdict: str, remedy: str) -> GrammarError:
        before = self.model.detokenize(each for each in self._seen[-20:] if each is not None)
        piece, position = self.model.detokenize([token]), self.accepted_up_to
        return GrammarError(
            f"{verdict} token {token} ({piece!r}) at position {position}, after {before!r}; {remedy}"
        )


def allowed_tokens(cursor: Cursor, n_vocab: int) -> NDArray[np.intp]:
    import numpy as np

    words = np.empty((n_vocab + 31) // 32, "<i4")
    cursor.fill_mask(words)
    return np.unpackbits(words.view(np.uint8), count=n_vocab, bitorder="little").view(np.bool_).nonzero()[0]
