"""The writer of one text or JSON value, under its grammar."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Sequence

from structgen.compiler import CompiledGrammar
from structgen.errors import Problem
from structgen.generation.choosing.chooser import Chooser, Setting
from structgen.generation.choosing.scorer import Scorer
from structgen.generation.choosing.walking import Walker
from structgen.generation.decode.answer import Answer, Origin
from structgen.generation.decode.confidence import fields, roundings, truncated_values
from structgen.generation.decode.drafts import Drafter
from structgen.generation.decode.endings import best_ending, ending
from structgen.generation.decode.lengths import cut_texts
from structgen.generation.decode.logprobs import scored_tokens
from structgen.generation.decode.loop import Decoder
from structgen.generation.decode.needs import Item, Steps, cell_count
from structgen.generation.decode.policy import TokenPolicy
from structgen.generation.outputs.plan import Plan
from structgen.generation.outputs.writer import Runtime, Writer
from structgen.generation.result import ChatDetails, Reply, Usage
from structgen.grammar.leading_space import allowing_space, embedded
from structgen.sampling import GrammarStage


class ValueWriter(Writer):
    """An embedded value is a call's arguments, whose prompt ends within the answer."""

    def __init__(self, plan: Plan, runtime: Runtime, *, is_embedded: bool = False) -> None:
        super().__init__(plan, runtime)
        self._is_embedded = is_embedded
        self._decoder: Decoder | None = None

    @property
    def text(self) -> str:
        text = b"" if self._decoder is None or self._plan.walk else self._decoder.settled_text
        return self._without_space(codecs.getincrementaldecoder("utf-8")("replace").decode(text))

    @property
    def tokens(self) -> list[int]:
        return self._decoder.answer.tokens if self._decoder else []

    def _least_tokens(self, room: int) -> int:
        whole, narrowed, options = self._request.grammar, self._plan.grammar, self._options
        if self._is_embedded or self._model.adds_space:
            whole, narrowed = map(embedded if self._is_embedded else allowing_space, (whole, narrowed))
        self._stage = GrammarStage(
            whole,
            self._model,
            start=0,
            masks=options.masks,
            narrowed=narrowed.program,
            cross_check=options.cross_check,
        )
        self._shortest = ending(self._stage.cursor, self._model.vocabulary)
        if self._shortest is not None and len(self._shortest) > room:
            self._shortest = best_ending(self._stage.cursor, self._model.vocabulary)
        return 1 if self._shortest is None else len(self._shortest)

    def _write(self, prompt: list[Item]) -> Steps[Reply]:
        request, room = self._request, self._runtime.n_ctx - cell_count(prompt)
        is_json = request.target is not None
        answer = Answer(self._model, prompt, self._stage, self._sampler(prompt), is_json=is_json)
        answer.endings[0], answer.ignores_forbidden = self._shortest, request.is_learnt
        # Drafts change the batches, and so the last bits of the logits, which a seeded sampler would show.
        # A wrong draft would cost a recurrent model the right ones before it too.
        drafts = self._options.sampler.is_greedy and not self._model.is_recurrent
        share = self._runtime.share if drafts else lambda: 0
        policy = self._chooser(answer, room, share) if self._plan.compares_values else TokenPolicy(answer)
        drafter = Drafter(answer, request.source, self._options.examples, share)
        self._decoder = Decoder(answer, request, room, policy, drafter)
        return self._run(self._decoder)

    def _repaired(self, problems: Sequence[Problem]) -> Steps[Reply] | None:
        decoder = self._decoder
        return self._run(decoder) if decoder is not None and decoder.repair(problems) else None

    def _chooser(self, answer: Answer, room: int, share: Callable[[], float]) -> Chooser:
        plan, request, options = self._plan, self._request, self._options
        scorer = plan.scorer or Scorer.of(request.grammar, options.examples, options.locale)
        setting = Setting(request, room, scorer, plan.blanks, share)
        return Walker(answer, setting, plan.walk) if plan.walk else Chooser(answer, setting)

    def _run(self, decoder: Decoder) -> Steps[Reply]:
        yield from decoder.run()
        answer, top_count = decoder.answer, self._options.logprobs
        truncated = truncated_values(answer) or [""] * decoder.was_stopped
        truncated += [each for each in (yield from cut_texts(self._request, answer)) if each not in truncated]
        forced = sum(step.origin is Origin.FORCED for step in answer.steps)
        self.usage += Usage(completion_tokens=len(answer), forced_tokens=forced)
        if self._is_embedded:
            value = answer.outline.values[0]
            text = answer.text[value.start : value.end].decode()
        else:
            text = self._without_space(answer.text.decode())
        tokens = [] if top_count is None else (yield from scored_tokens(answer, top_count))
        if tokens and len(text.encode()) < len(answer.text):
            tokens[0] = tokens[0]._replace(piece=tokens[0].piece.removeprefix(b" "))
        return Reply(
            text,
            truncated=tuple(truncated),
            fields=fields(answer, truncated, is_exhaustive=self._options.probabilities),
            repairs=roundings(answer),
            chat=ChatDetails(tuple(tokens)),
        )

    def _without_space(self, text: str) -> str:
        if not (self._model.adds_space and text.startswith(" ")):
            return text
        grammar = self._request.grammar
        is_own = not isinstance(grammar, CompiledGrammar) and grammar.mismatch(text) is None
        return text if is_own and not grammar.matches(text[1:]) else text[1:]
