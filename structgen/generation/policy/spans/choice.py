"""A verbatim value: first whether it is null, by the model's probabilities, and then which span."""

from __future__ import annotations

import math

from structgen.generation.decode.answer import Step, Verdict
from structgen.generation.decode.needs import Steps
from structgen.generation.decode.options import NULL
from structgen.generation.grounding.spans import spans_of
from structgen.generation.policy.lookahead import Lookahead
from structgen.generation.policy.scorer import TINY, Scorer, normalised
from structgen.generation.policy.site import UNWANTED, Site
from structgen.generation.policy.spans.resemblance import Resemblance
from structgen.generation.policy.spans.search import Copier, SpanSearch, located
from structgen.generation.policy.weights import CONFIDENT

_QUOTE = b'"'
_RIVALS = 5
_SURE_OF_NULL = 0.9
"""Below this share the first word is evaluated even so, as null's confidence depends on it."""


def choose_span(site: Site, scorer: Scorer) -> Steps[list[Step]]:
    """The steps that write the best value. There are none if the budget has no room to find one."""
    answer, weights, leads = site.answer, scorer.weights, site.additions([_QUOTE, NULL])
    if _QUOTE not in leads:
        return []
    ahead, place, hints = (
        Lookahead(answer, min(site.room, site.options.max_tokens + 1)),
        (site.pattern, (_QUOTE, NULL)),
        scorer.hints(site.pattern),
    )
    yield from answer.evaluate(path for lead in leads.values() for path in ahead.missing(lead, len(lead)))
    null = ahead.estimate(leads[NULL]).known if NULL in leads else 0.0
    quote = ahead.estimate(leads[_QUOTE]).known if leads[_QUOTE] else 1.0
    factors = scorer.factors(place, {})
    factors[_QUOTE] *= weights.span

    def null_share(mass: float) -> float:
        return scorer.shares(place, {_QUOTE: mass, NULL: null}, factors)[NULL] if NULL in leads else 0.0

    def as_null(share: float) -> list[Step]:
        return site.steps(NULL, Verdict(site.start, {_QUOTE: 1 - share, NULL: share}, {NULL: null}))

    # The probability of a span has three upper bounds, each tighter and dearer than the last.
    hope = max((1.0, *(factor for text, factor in hints.items() if text != NULL)))
    if (share := null_share(quote * hope)) > _SURE_OF_NULL:
        return as_null(share)
    yield from answer.evaluate(ahead.missing(leads[_QUOTE]))
    cursor, spans = site.cursor(), spans_of(scorer.source)
    cursor.accept_bytes(_QUOTE)
    copier = Copier(ahead, leads[_QUOTE], cursor, spans)
    starts = copier.starts()
    if (share := null_share(max(starts.values(), default=0.0) * hope)) > 0.5:
        return as_null(share)
    resemblance = Resemblance(site.grammar, site.options.examples, site.pattern, spans, weights.resemblance)
    hinted = located(spans, (text for text, factor in hints.items() if factor > 1))
    search = SpanSearch(copier, resemblance)
    if not (found := (yield from search.run(starts, hinted, lambda mass: null_share(mass * hope) > 0.5))):
        return []

    raw = {span.value: probability for span, (probability, _) in found.items()}
    scores = masses = {text: probability * hints.get(text, 1.0) for text, probability in raw.items()}
    gains = {span.value: gain for span, (_, gain) in sorted(found.items(), key=lambda item: item[1][1])}
    if max(raw.values()) < CONFIDENT:
        scores = {text: mass * math.exp(gains[text] - max(gains.values())) for text, mass in masses.items()}
    if (share := null_share(sum(masses.values()))) > 0.5:
        return as_null(share)
    ranked = sorted(normalised(scores).items(), key=lambda item: item[1], reverse=True)[:_RIVALS]
    shares = {text: (1 - share) * part for text, part in ranked} | ({NULL: share} if NULL in leads else {})
    # A model may want `2018-05-16` for `16 MAY 2018`. The examples can vouch for a span that it does not.
    vouched = sum(probability * math.exp(max(0.0, gains[text])) for text, probability in raw.items())
    support = min(1.0, vouched / max(quote, TINY) / UNWANTED)
    return site.steps(ranked[0][0], Verdict(site.start, shares, raw | {NULL: null}, support))
