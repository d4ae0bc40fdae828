"""Decide: from a search's shares to the value, its alternatives and its confidence."""

from __future__ import annotations

from typing import NamedTuple

from structgen.generation.choosing.candidates import is_text
from structgen.generation.choosing.free_text import Meaning, free_text, meanings
from structgen.generation.choosing.lookahead import TINY, Lookahead
from structgen.generation.choosing.position import Position
from structgen.generation.choosing.search import Search
from structgen.generation.choosing.slot import Candidate, Evidence
from structgen.generation.decode.answer import REST, Verdict
from structgen.generation.decode.needs import Steps
from structgen.generation.grounding.spans import Span

_WORTH_FOLLOWING = 0.3
"""Where all values are listed, forbidden text is followed while each of its tokens is this likely."""


class Decision(NamedTuple):
    verdict: Verdict
    evidence: Evidence


def decide(search: Search, position: Position, ahead: Lookahead, locale: str | None) -> Steps[Decision]:
    evidence, meant, support = search.evidence(), list[Meaning](), 1.0
    is_wanted = evidence.value[-1] > 0.5 or search.shares()[-1] > 0.5
    if is_wanted and _has_form(position):
        meant, support = yield from _read_free_text(search, position, ahead, locale)
        evidence = search.evidence()

    candidates, found = search.candidates, search.shares()
    shares = dict.fromkeys([*(each.text for each in meant), *(each.text for each in candidates)], 0.0)
    places: dict[bytes, Span] = {}
    for index in found.argsort(kind="stable").tolist():
        shares[candidates[index].text] += found.item(index)
        if span := candidates[index].span:
            places[candidates[index].text] = span
    if meant:
        rest = shares.pop(REST)
        shares |= {each.text: shares[each.text] + rest / len(meant) for each in meant}
    elif candidates[-1].kind == "other" and len(shares) > 1:
        del shares[REST]
        support = sum(shares.values()) + TINY
        shares = {text: share / support for text, share in shares.items()}
    text = max(shares, key=shares.__getitem__)
    if meant and all(text != each.text for each in meant):
        support = 1.0
    raw = dict(zip((each.text for each in candidates), evidence.value.tolist(), strict=True))
    rounded = {each.text: each.unrounded for each in meant if each.unrounded is not None}
    return Decision(Verdict(position.start, text, shares, raw, places, rounded, support), evidence)


def _has_form(position: Position) -> bool:
    """Whether the grammar can forbid what the model means. It cannot in free prose, or for a container."""
    is_prose = (
        is_text(v) and not (v.verbatim or v.format or "pattern" in v.bounds) for v in position.variants
    )
    return not (position.is_nested or any(is_prose))


def _read_free_text(
    search: Search, position: Position, ahead: Lookahead, locale: str | None
) -> Steps[tuple[list[Meaning], float]]:
    """Give the probability of the model's own text to the candidates that it means.

    Returns the values that it means if none is a candidate, and how sure the model was of them.
    """
    *listed, rest = search.candidates
    found = yield from free_text(position, ahead, _WORTH_FOLLOWING * (rest.kind == "other"))
    text = found.text.encode()
    if any(text in (each.text, *each.synonyms) for each in listed):
        return [], 1.0
    if text and (position.allows(text) if found.is_whole else position.may_begin(text)):
        yield from search.admit(text if found.is_whole else None, locale)
        return [], 1.0
    meant = meanings(found.text, position, listed, locale)
    texts = {each.text for each in listed}
    if known := [each.text for each in meant if each.text in texts and each.unrounded is None]:
        unclaimed = min(found.probability, float(search.evidence().value[-1]))
        search.meant = dict.fromkeys(known, unclaimed / len(known))
        if len(known) == len(meant):
            return [], 1.0
        search.meant = {}
    if rest.kind == "other":
        return [], 1.0
    if not meant:
        search.replace([*listed, Candidate("other", REST)])
    return meant, found.probability if meant else 1 - found.probability
