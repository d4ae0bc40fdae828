"""How sure the model was of each leaf, from the choices that it made while writing it.

A choice counts against a leaf by the tokens that would have changed that leaf. Forced text holds no
choice, and other ways to spell the same text count for it, so neither moves the figure.
"""

from __future__ import annotations

import heapq
import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from structgen.generation.decode.answer import END, REST, Answer, Origin, Verdict, allowed_mass
from structgen.generation.decode.needs import common_length
from structgen.generation.decode.options import NULL, finite_options
from structgen.generation.decode.outline import Value
from structgen.generation.result import Alternative, Field, Repair
from structgen.matching import Cursor, share_of

_MOST_ALTERNATIVES = 100
_MOST_MENTIONS, _LEAST_MENTION = 5, 0.001
_MORE_NUMBER = frozenset(bytes([byte]) for byte in b"0123456789.eE")


class Departure(NamedTuple):
    """A token that the model could have taken, and that would have changed a stretch of the text."""

    step: int
    token: int
    probability: float

    def text(self, answer: Answer) -> bytes:
        """The whole answer up to and with that token."""
        return bytes(answer.text[: answer.offsets[self.step]]) + _piece(answer, self.token)


def departures(answer: Answer, start: int, end: int, *, is_number: bool) -> tuple[float, Iterator[Departure]]:
    """The probability of the text from `start` to `end`, given what is before, and its rivals."""
    text, kept = bytes(answer.text), 1.0
    scales: dict[int, float] = {}

    def compared(index: int) -> tuple[float, dict[int, float], float]:
        """The share of the tokens that agree with the stretch, its rivals, and the share of the unranked."""
        offset, ranking = answer.offsets[index], answer.steps[index].ranking
        shares, agreeing, rivals = ranking.shares() if ranking else {}, 0.0, {}
        for token, share in shares.items():
            piece = _piece(answer, token)
            at = offset + (same := common_length(piece, text[offset : offset + len(piece)]))
            if piece and same == len(piece):
                agreeing += share
            elif start <= at < end or (at == end and is_number and piece[same : same + 1] in _MORE_NUMBER):
                rivals[token] = share
            elif at >= end:
                agreeing += share
        return agreeing, rivals, max(0.0, 1 - sum(shares.values()))

    for index in range(bisect_right(answer.offsets, start) - 1, len(answer)):
        offset, ranking = answer.offsets[index], answer.steps[index].ranking
        if offset >= end + is_number:
            break
        if ranking is None:
            continue
        if start <= offset and not is_number:  # Then each token either agrees or is a rival.
            agreeing, total = share_of(ranking, answer.vocabulary, text, offset, end), 1.0
        else:
            agreeing, rivals, unranked = compared(index)
            total = agreeing + sum(rivals.values()) + unranked or 1.0
        scales[index] = kept / total
        kept *= agreeing / total
    return kept, (
        Departure(index, token, scale * share)
        for index, scale in scales.items()
        for token, share in compared(index)[1].items()
    )


def _piece(answer: Answer, token: int) -> bytes:
    return b"" if token in answer.model.end_tokens else answer.vocabulary.pieces[token]


def truncated_values(answer: Answer) -> list[str]:
    """The values in which a byte was written without the model, though the grammar had a choice."""
    cut = [index for index, step in enumerate(answer.steps) if step.origin is Origin.CUT]
    if not answer.is_json:
        return [""] if cut else []
    cursor, text = Cursor(answer.stage.grammar.program), bytes(answer.text)
    owners: set[Value | None] = set()
    read = 0
    for index in cut:
        for offset in range(answer.offsets[index], answer.offsets[index + 1]):
            cursor.accept_bytes(text[read:offset])
            read = offset
            if len(next_bytes := cursor.allowed_bytes().translate(None, b"\t\r\n")) > 1:
                before = answer.outline.owner(offset - 1)
                owner = answer.outline.owner(offset)
                if before and before.is_number and next_bytes.strip(b" ,]}"):
                    owners.add(before)
                if before is owner or not (before and before.is_number) or b"," in next_bytes:
                    owners.add(owner)
    return [value.pointer for value in answer.outline.values if value in owners]


def fields(answer: Answer, truncated: list[str], *, is_exhaustive: bool = False) -> dict[str, Field]:
    """An exhaustive field lists all options, however many they are."""
    text = bytes(answer.text)
    if not answer.is_json:
        probability = departures(answer, 0, len(text), is_number=False)[0]
        raw = probability * allowed_mass(answer.steps)
        return {"": Field(0.0 if truncated else probability, raw_probability=raw)}
    cursor, read, found = Cursor(answer.stage.grammar.program), 0, {}
    presences: dict[Value | None, float] = {None: 1.0}
    for value in answer.outline.values:
        verdict, presence = answer.verdict_on(value), presences[value.parent]
        if value.members:  # A row that is in doubt makes all of its values so.
            presences[value] = presence * (verdict.shares.get(REST, 1.0) if verdict else 1.0)
            continue
        end = value.end or len(text)
        cursor.accept_bytes(text[read : value.start])
        read, own = value.start, text[value.start : end]
        presence *= departures(answer, value.lead, value.start, is_number=False)[0]
        probability, rivals = departures(answer, value.start, end, is_number=value.is_number)
        first, last = bisect_right(answer.offsets, value.start) - 1, bisect_left(answer.offsets, end)
        raw = probability * allowed_mass(answer.steps[first:last])
        if (ending := answer.verdicts.get(f"{value.pointer}/0")) and ending.text == END:
            probability, raw = ending.shares.get(END, 0.0), ending.raw.get(END, 0.0)
        if verdict:
            confidence, shares = _compared(verdict, own, probability)
            raws = {own: raw * verdict.raw[REST] if value.is_container else raw, **verdict.raw}
        else:
            texts = ((rival.text(answer)[value.start :], rival.probability) for rival in rivals)
            shares, confidence = _shares(cursor, own, probability, texts), probability
            raws = {text: share * raw / (probability or 1.0) for text, share in shares.items()} | {own: raw}
        if verdict and value.parent and value.parent.kind == "[" and value is value.parent.members[0]:
            # A model that has begun a list with the wrong kind of thing is sure of more of that kind.
            presences[value.parent] *= confidence
        ranked = heapq.nlargest(
            len(shares) if is_exhaustive else _MOST_ALTERNATIVES, shares, key=shares.__getitem__
        )
        found[value.pointer] = Field(
            0.0 if value.pointer in truncated else min(1.0, presence * confidence),
            tuple(Alternative(json.loads(each), shares[each], raws.get(each)) for each in ranked),
            verdict.places.get(own) if verdict else None,
            raw_probability=raws[own],
        )
    return found


def roundings(answer: Answer) -> tuple[Repair, ...]:
    found = []
    for value in answer.outline.values:
        text = bytes(answer.text[value.start : value.end])
        if (verdict := answer.verdict_on(value)) and text in verdict.unrounded:
            before = float(verdict.unrounded[text])
            found.append(Repair(value.pointer, before, json.loads(text), "rounded to a whole number"))
    return tuple(found)


def _compared(verdict: Verdict, own: bytes, probability: float) -> tuple[float, dict[bytes, float]]:
    """A value's share, and its alternatives. `probability` is that of its tokens, if the model wrote them."""
    shares = verdict.shares
    left = 0.0 if verdict.text == own else shares.get(REST, 0.0)
    likely = (text for text in verdict.places if shares[text] >= _LEAST_MENTION)
    mentions = heapq.nlargest(_MOST_MENTIONS, likely, key=shares.__getitem__)
    listed = (text for text in shares if text not in verdict.places and text not in (END, REST))
    rivals = {text: shares[text] for text in (*listed, *mentions) if text != own}
    alternatives = {own: min(1.0, shares.get(own, 0.0) + left), **rivals} if rivals or own == NULL else {}
    return (shares.get(own, 0.0) + left * probability) * verdict.support, alternatives


def _shares(
    cursor: Cursor, own: bytes, probability: float, rivals: Iterable[tuple[bytes, float]]
) -> dict[bytes, float]:
    """A rival that was not followed far enough to tell its options apart is divided among them."""
    options = finite_options(cursor) or ([own, NULL] if cursor.fitting(NULL) == len(NULL) else [])
    if not options:
        return {}
    shares = dict.fromkeys(options, 0.0) | {own: probability}
    for text, share in rivals:
        fitting = [o for o in options if o != own and (o.startswith(text) or text.startswith(o))]
        for option in fitting:
            shares[option] += share / len(fitting)
    return shares
