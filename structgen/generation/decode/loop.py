"""The loop that writes one answer: forced text, choices, and an end within the budget.

The budget changes nothing while it lasts. If it runs out, the answer goes back to the last place from
which it can still be finished, and from there a token is taken only if an ending still fits after it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from structgen.errors import Problem, TruncationError
from structgen.generation.decode.answer import Answer, Choice, Origin, Step
from structgen.generation.decode.confidence import truncated_values
from structgen.generation.decode.drafts import Drafter
from structgen.generation.decode.endings import ending
from structgen.generation.decode.fast_forward import forced_tokens
from structgen.generation.decode.needs import Steps
from structgen.generation.decode.outline import Value
from structgen.generation.decode.policy import TokenPolicy
from structgen.generation.decode.repair import Repairer
from structgen.generation.decode.repetition import looping_value
from structgen.generation.request import Request

_LONGEST_RUN = 16


class Decoder:
    def __init__(
        self, answer: Answer, request: Request, room: int, policy: TokenPolicy, drafter: Drafter
    ) -> None:
        self.answer = answer
        self.settled_text = b""
        """The part of the text that only a repair can take back."""
        self.was_stopped = False
        """Whether the text was complete, but the model would have gone on."""
        self._request, self._options = request, request.options
        self._room, self._budget = room, min(room, request.options.max_tokens)
        self._repairer = Repairer(answer)
        self._policy, self._drafter = policy, drafter
        self._has_terminals = answer.stage.grammar.program.has_terminals
        self._is_closing = False
        self._unfinished: str | None = None
        """The text as the model had it when it was first cut."""

    def run(self) -> Steps[None]:
        answer = self.answer
        while True:
            if len(answer.steps) > self._budget:
                self._begin_closing()
            if self._is_closing or self._can_end():
                self.settled_text = bytes(answer.text)
            if answer.is_closed:
                break
            certain, held = forced_tokens(answer.cursor, answer.model)
            if certain:
                steps = [Step(token, Origin.FORCED) for token in certain]
            elif answer.is_greedy and self._policy.is_plain():
                if answer.rankings:
                    ranking = answer.rankings[0]
                else:
                    ranking = yield from answer.rank(self._drafts(held), self._run_length())
                steps = [Step(token := ranking.best, Origin.CHOSEN, ranking)]
                answer.picked = len(answer.text) + len(answer.vocabulary.pieces[token])
            elif self._is_closing:
                steps = [self._policy.sample((yield from self._next_token(held)))]
            else:
                steps = yield from self._policy.choose(partial(self._next_token, held))
            if not self._write(steps):
                break
        if self._options.on_limit == "raise" and self._unfinished is not None:
            places = truncated_values(answer) or [""] * self.was_stopped
            if places:
                raise self._truncation(self._unfinished, places[-1])

    def repair(self, problems: Sequence[Problem]) -> bool:
        self._is_closing = self.was_stopped = False
        is_repaired = self.answer.is_json and self._repairer.repair(problems)
        self._policy.reset()
        return is_repaired

    def _write(self, steps: list[Step]) -> bool:
        """False if the text ends instead, or with them."""
        answer, size = self.answer, len(self.answer.text)
        if steps[0].token in answer.model.end_tokens and answer.cursor.is_complete:
            return False
        if self._is_closing:
            steps = self._affordable(steps)
            self.was_stopped = not steps
        for step in steps:
            answer.push(step)
        if self._is_closing or not answer.is_json:
            return not self.was_stopped
        if self._repairer.avoid_repeat():
            self._policy.reset()
        elif self._options.end_loops and (
            value := looping_value(answer.text, answer.outline, self._request.source, size)
        ):
            self._end_loop(value)
        return not self.was_stopped

    def _drafts(self, held: list[int]) -> list[list[int]]:
        return self._drafter.drafts(held, self._room - len(self.answer.steps))

    def _run_length(self) -> int:
        """A run holds back the text of a stream, so it is long only where Python's time is the limit."""
        is_long = self._drafter.is_batch_wide and not self._is_closing
        return min(_LONGEST_RUN, self._budget - len(self.answer) + 1) if is_long else 1

    def _next_token(self, held: list[int]) -> Steps[Choice]:
        yield from self.answer.evaluate([()], partial(self._drafts, held))
        return self.answer.choice()

    def _can_end(self) -> bool:
        """Whether an ending fits the budget. It has no more tokens than bytes, which are quicker to count."""
        answer, left = self.answer, self._budget - len(self.answer.steps)
        if not self._has_terminals and answer.cursor.distance_to_end() <= left:
            return True
        tokens = answer.endings.get(len(answer)) or ending(answer.cursor, answer.vocabulary)
        return tokens is not None and len(tokens) <= left

    def _begin_closing(self) -> None:
        answer = self.answer
        self._keep_unfinished(answer.offsets[self._budget])
        cursor = answer.cursor.copy()
        cursor.rollback(len(answer) - self._budget - 1)
        for count in range(self._budget, -1, -1):
            cursor.rollback(1)
            tokens = answer.endings.get(count) or ending(cursor, answer.vocabulary)
            if tokens is not None and count + len(tokens) <= self._budget:
                break
        else:  # Every ending takes a token terminal, which cannot be planned for.
            raise self._truncation(self._unfinished or "", None)
        answer.rewind(count)
        answer.endings[count] = tokens
        self._policy.reset()
        self._is_closing = True

    def _affordable(self, steps: list[Step]) -> list[Step]:
        """The steps if an ending fits after them, or else the next token of the ending that is known."""
        answer = self.answer
        known = answer.endings[len(answer)] or []
        ahead, written, rest = answer.cursor.copy(), answer.spelt(s.token for s in steps), answer.spelt(known)
        for step in steps:
            ahead.accept(step.token)
        endings = [ending(ahead, answer.vocabulary)]
        if rest.startswith(written):
            endings.append(answer.vocabulary.spell(rest[len(written) :]))
        best = min((tokens for tokens in endings if tokens is not None), key=len, default=None)
        if best is None or len(answer) + len(steps) + len(best) > self._budget:
            steps, best = [Step(token, Origin.CUT) for token in known[:1]], known[1:]
        answer.endings[len(answer) + len(steps)] = best
        return steps

    def _end_loop(self, value: Value) -> None:
        """Close a value where it stands, or after its last item, if the grammar allows that there."""
        answer = self.answer
        end = max(member.end or 0 for member in value.members) if value.members else len(answer.text)
        cursor = answer.cursor_at(end)
        closer = {"[": b"]", '"': b'"'}.get(value.kind) or (cursor.shortest_completion() or b"")[:1]
        if closer not in b'"],}' or cursor.fitting(closer) < len(closer):
            return
        self._keep_unfinished(len(answer.text))
        count = max(index for index, offset in enumerate(answer.offsets) if offset <= end)
        kept = bytes(answer.text[answer.offsets[count] : end])
        answer.rewind(count)
        for text, origin in ((kept, Origin.CHOSEN), (closer, Origin.CUT)):
            for token in answer.model.spell(text):
                answer.push(Step(token, origin))
        self._policy.reset()
        self.was_stopped = not closer

    def _keep_unfinished(self, size: int) -> None:
        if self._unfinished is None:
            self._unfinished = self.answer.text[:size].decode(errors="ignore")

    def _truncation(self, text: str, pointer: str | None) -> TruncationError:
        if not self._is_closing and pointer is not None:
            cause = "the model kept repeating itself; pass end_loops=False if that is right"
        elif self._budget < self._options.max_tokens:
            cause = f"the answer did not end in the {self._budget:,} tokens left in the context; raise n_ctx"
        else:
            cause = f"the answer did not end within max_tokens={self._budget:,}; raise it"
        return TruncationError(cause, text=text, pointer=pointer)
