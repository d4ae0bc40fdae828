"""A list whose possible items a tuned folder has named, each with its log odds of being there.

The candidates are taken in their order. One is kept if those odds, times the model's odds that the list
goes on with it, are above 1. So a list without candidates costs no decode call.
"""

from __future__ import annotations

import math

from structgen.generation.decode.answer import Step, Verdict
from structgen.generation.decode.needs import Steps
from structgen.generation.decode.options import NULL
from structgen.generation.policy.lookahead import Lookahead
from structgen.generation.policy.scorer import TINY, Scorer
from structgen.generation.policy.site import Site
from structgen.generation.request import separators

_DOUBT = 1e-4
"""The model is never taken to be surer than this, so a strong hint always has the last word."""


def choose_items(site: Site, scorer: Scorer) -> Steps[list[Step]]:
    """The steps that write the list, or none if the grammar does not allow it.

    Of spans that contain each other, only the likeliest is kept.
    """
    answer, lead, comma = site.answer, site.lead, separators(site.grammar)[0].encode()
    ahead, hints = Lookahead(answer, site.room), scorer.hints(f"{site.pattern}/*")
    are_spans = not any(variant.items and variant.items.options for variant in site.variants)

    def allows(text: bytes) -> bool:
        return answer.cursor.fitting(text) == len(text)

    def are_rivals(one: bytes, other: bytes) -> bool:
        return one == other or (are_spans and (one[1:-1] in other or other[1:-1] in one))

    text, reached, waiting = lead + b"[", 1.0, list(hints)
    verdicts: list[Verdict] = []
    shares: dict[bytes, float] = {}
    while texts := {v: more for v in waiting if allows(more := text + comma * bool(verdicts) + v)}:
        yield from answer.evaluate(path for each in texts.values() for path in ahead.missing(each, len(each)))
        known = {value: ahead.estimate(each).known for value, each in texts.items()}
        raw = {value: min(max(known[value] / reached, _DOUBT), 1 - _DOUBT) for value in texts}
        shares = {value: p * hints[value] / (p * hints[value] + 1 - p) for value, p in raw.items()}
        if (first := next((value for value in texts if shares[value] > 0.5), None)) is None:
            break
        best = max((value for value in texts if are_rivals(value, first)), key=shares.__getitem__)
        text, reached = texts[best], max(known[best], TINY)
        offset = len(answer.text) + len(text) - len(best)
        verdicts.append(Verdict(offset, {}, {best: raw[best]}, shares[best]))
        waiting = [value for value in waiting[waiting.index(first) :] if not are_rivals(value, best)]
    text += b"]"
    if not verdicts:
        # Whether null or [] means "none" is a habit of the labels, which the model has seen.
        if allows(lead + NULL):
            yield from answer.evaluate(p for t in (text, lead + NULL) for p in ahead.missing(t, len(t)))
            text = max(text, lead + NULL, key=lambda each: ahead.estimate(each).known)
        support = math.prod(1 - share for share in shares.values())
        verdicts.append(Verdict(site.start, {}, {text[len(lead) :]: support}, support))
    return site.steps(text[len(lead) :], *verdicts) if allows(text) else []
