"""The writer of content, during which the chat template may show the model tools."""

from __future__ import annotations

import numpy as np

from structgen.generation.decode.branches import evaluate
from structgen.generation.decode.loop import Decoder
from structgen.generation.decode.needs import Logits, Steps
from structgen.generation.outputs.values import ValueWriter
from structgen.generation.request import FREE_TEXT
from structgen.generation.result import Reply
from structgen.matching import Branch


class ContentWriter(ValueWriter):
    """Beside tools, a free text does not begin with a call. If a control token opens calls, the
    text ends at that token."""

    leads_to_calls = False
    """Whether it did, as "Let me look that up." may."""

    def _run(self, decoder: Decoder) -> Steps[Reply]:
        steps, form, model = super()._run(decoder), self._plan.prompt.form, self._model
        if form is None or self._request.grammar is not FREE_TEXT:
            return (yield from steps)
        answer, opening = decoder.answer, self._chat.opening(form)
        is_marker = opening in model.special_tokens.values() and model.eos is not None

        def changed(logits: Logits, length: int) -> Logits:
            if length > len(answer.prompt) and not is_marker:
                return logits
            logits = logits.copy()
            if length > len(answer.prompt):
                logits[model.eos] = np.logaddexp(logits[model.eos], logits[opening])
            logits[opening] = logits.min()
            return logits

        try:
            needs = next(steps)
            while True:
                results = zip(needs, (yield [need._replace(run=None) for need in needs]), strict=True)
                needs = steps.send([list(map(changed, rows, need.lengths)) for need, rows in results])
        except StopIteration as stop:
            reply: Reply = stop.value
        if is_marker and reply.text.strip() and not reply.truncated:
            yield from evaluate(end := Branch(), [*answer.prompt, *answer.tokens], [()])
            self.leads_to_calls = end.probability(opening) > sum(map(end.probability, model.end_tokens))
        return reply
