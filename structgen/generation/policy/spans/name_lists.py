"""Adjacent lists of spans, such as `people` and `places`, filled together.

Written one after another, the first list takes the names of all. So each list is begun as if those before
it were empty, which gives the names that any of them would take. Then the model is asked where each
belongs, by how it would finish `"Oslo" is one of the`.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile

from structgen.compiler import Field
from structgen.generation.decode.answer import Step, Verdict
from structgen.generation.decode.branches import Branch
from structgen.generation.decode.needs import Steps, common_length
from structgen.generation.grounding.spans import spans_of
from structgen.generation.policy.lookahead import Lookahead
from structgen.generation.policy.mentions import plain_words
from structgen.generation.policy.scorer import TINY, Scorer
from structgen.generation.policy.site import Site
from structgen.generation.policy.spans.search import Copier, Span, located
from structgen.generation.policy.weights import CONFIDENT
from structgen.generation.request import separators

_LEAST = 0.007
"""A name is taken if its probabilities of coming first in each list add up to this."""
_EVEN = 0.03
"""At this sum, it is as likely to be a name as not."""
_STARTS = 8
_OWN_LIST = 0.7
"""The power of a list's probability of starting with a name, beside the answer to the question."""


def adjacent_lists(first: Field) -> dict[str, Field]:
    """By key, `first` and the unbounded lists of spans that come straight after it. Empty if it is alone."""
    members = list(first.parent.properties.items()) if first.parent else []
    at = next((index for index, (_, member) in enumerate(members) if member is first), len(members))
    found = dict(takewhile(lambda member: _holds_spans(member[1]), members[at:]))
    return found if len(found) > 1 else {}


def _holds_spans(place: Field) -> bool:
    arrays = [variant for variant in place.variants if variant.kind != "null"]
    items = arrays[0].items if len(arrays) == 1 and not (arrays[0].bounds or arrays[0].prefix) else None
    return items is not None and all(each.verbatim and not each.bounds for each in items.variants)


@dataclass(eq=False)
class _List:
    """A list as the model would write it alone."""

    pointer: str
    before: bytes
    """From the end of the answer to its `[`."""
    items: list[Span] = field(default_factory=list)
    firsts: dict[int, float] = field(default_factory=dict)
    """By the index of a word, the probability that the list starts with it."""
    sure: set[bytes] = field(default_factory=set)
    empty: float = 0.0


class NameLists:
    def __init__(self, site: Site, scorer: Scorer) -> None:
        self._site, self._answer, self._room, self._scorer = site, site.answer, site.room, scorer
        self._comma, self._colon = (separator.encode() for separator in separators(site.grammar))
        self._spans, self._cursor = spans_of(scorer.source), site.cursor()
        self._names: dict[Span, float] = {}

    def steps(self, fields: Mapping[str, Field]) -> Steps[list[Step]]:
        """Those that write all the lists. None of them if the grammar or the context does not allow it."""
        lists: dict[str, _List] = {}
        text = self._site.lead
        for key, place in fields.items():
            text += self._key(key) if lists else b""
            lists[key], text = _List(f"{place.pointer}/*", text), text + b"[]"
        if not self._allows(text) or len(self._answer) + len(text) >= self._room:
            return []
        if not self._cursor.accept_bytes(b'["'):  # The source has no words.
            return []
        growing = list(lists.values())
        while growing:
            growing = yield from self._grow(growing)
        hints = {key: self._scorer.hints(each.pointer) for key, each in lists.items()}
        names = self._distinct(list(hints.values()), {text for each in lists.values() for text in each.sure})
        return self._written(lists, (yield from self._classify(names, lists, hints)))

    def _grow(self, lists: list[_List]) -> Steps[list[_List]]:
        """Find the names that may come next in each list. Gives the lists that the model would go on with."""
        copiers = {each: self._copier(each) for each in lists}
        yield from self._answer.evaluate(p for c in copiers.values() for p in c.ahead.missing(c.lead))
        starts = {each: copier.starts() for each, copier in copiers.items()}
        totals: dict[Span, float] = {}
        wanted: set[tuple[_List, Span]] = set()
        for each, bounds in starts.items():
            copier = copiers[each]
            if not each.items:
                each.firsts = {span.first: bound for span, bound in bounds.items()}
                each.empty = max(0.0, 1 - copier.bound(b""))
                totals.update((span, totals.get(span, 0.0) + bound) for span, bound in bounds.items())
            if copier.bound(b"") > 0.5:  # The model would not end the list here, so its own choice counts.
                best = max(bounds.values(), default=0.0)
                wanted.update((each, span) for span, bound in bounds.items() if bound == best > _EVEN)
        own = set(wanted)
        for span in sorted(totals, key=totals.__getitem__, reverse=True)[:_STARTS]:
            if totals[span] >= _LEAST and not any(span == other for _, other in own):
                wanted.add((max(lists, key=lambda each: starts[each][span]), span))
        ends = yield from self._ends(
            {(each, span): copiers[each] for each, span in sorted(wanted, key=_order)}
        )
        going_on = {}
        for (each, start), (probability, name) in sorted(ends.items(), key=lambda end: end[1]):
            total = probability * totals.get(start, starts[each][start]) / max(starts[each][start], TINY)
            self._names[name] = max(self._names.get(name, 0.0), total)
            if probability >= CONFIDENT:
                each.sure.add(name.text)
            if (each, start) in own:
                more = copiers[each].ahead.estimate(copiers[each].lead + name.text + b'",').known
                is_new = all(name.text != item.text for item in each.items)
                going_on[each] = name if is_new and more > probability / 2 else None
        for each, last in going_on.items():
            each.items += [last] if last else []
        return [each for each, last in going_on.items() if last]

    def _ends(
        self, copiers: Mapping[tuple[_List, Span], Copier]
    ) -> Steps[dict[tuple[_List, Span], tuple[float, Span]]]:
        """The likeliest span from each start."""
        best: dict[tuple[_List, Span], tuple[float, Span]] = {}
        tips = {key: key[1] for key in copiers}
        while tips:
            runs = {key: copiers[key].run(tip, 2 * tip.last - tip.first + 1) for key, tip in tips.items()}
            yield from self._answer.evaluate(p for key in runs for p in copiers[key].missing(runs[key][-1]))
            tips = {}
            for key, run in runs.items():
                copier = copiers[key]
                found = max(best.get(key, (0.0, run[0])), *((copier.probability(s), s) for s in run))
                if found[0]:
                    best[key] = found
                bound, tip = max(((copier.bound(s.text), s) for s in copier.longer(run[-1])), default=found)
                if bound > max(found[0], _LEAST / 10):
                    tips[key] = tip
        return best

    def _copier(self, of: _List) -> Copier:
        """At the next item of a list. It branches off where the list could end instead."""
        text = of.before + b"[" + self._comma.join(item.value for item in of.items)
        more, spell = text + (self._comma if of.items else b"") + b'"', self._answer.model.spell
        base = spell(more)[: common_length(spell(more), spell(text + b"]"))]
        ahead = Lookahead(self._answer, self._room, base)
        return Copier(ahead, more[len(self._answer.spelt(base)) :], self._cursor, self._spans)

    def _distinct(self, hints: list[dict[bytes, float]], sure: set[bytes]) -> dict[Span, float]:
        """The likeliest names that do not overlap, in the order of the source."""
        scores = dict.fromkeys(located(self._spans, {value for each in hints for value in each}), _LEAST / 2)
        scores.update((name, max(score, scores.get(name, 0.0))) for name, score in self._names.items())
        for name in scores:
            scores[name] *= max((each[name.value] for each in hints if name.value in each), default=1.0)
        kept: dict[Span, float] = {}
        for name in sorted(scores, key=lambda name: (-scores[name], name)):
            apart = (name.text in sure or name.last < o.first or o.last < name.first for o in kept)
            if scores[name] >= _LEAST and all(apart) and all(name.text != other.text for other in kept):
                kept[name] = scores[name]
        return dict(sorted(kept.items()))

    def _classify(
        self, names: Mapping[Span, float], lists: Mapping[str, _List], hints: Mapping[str, dict[bytes, float]]
    ) -> Steps[dict[Span, dict[str, float]]]:
        """For each name, the probability that it belongs to each list."""
        spell, root = self._answer.model.spell, Branch()
        questions = {name: spell(name.value + b" is one of the")[-self._room :] for name in names}
        yield from root.evaluate(self._answer.prompt, questions.values())
        labels = [spell(f" {plain_words(key)}", errors="replace")[0] for key in lists]
        found = {}
        for name, total in names.items():
            scores = {
                key: max(float(said), TINY)
                * max(each.firsts.get(name.first, 0.0), TINY) ** _OWN_LIST
                * hints[key].get(name.value, 1.0)
                for (key, each), said in zip(
                    lists.items(), root.at(questions[name]).probabilities(labels), strict=True
                )
            }
            scale = total / (total + _EVEN) / sum(scores.values())
            sure = [key for key, each in lists.items() if name.text in each.sure]
            found[name] = {key: CONFIDENT * (key in sure) if sure else scores[key] * scale for key in lists}
        return found

    def _written(self, lists: Mapping[str, _List], shares: Mapping[Span, dict[str, float]]) -> list[Step]:
        text, verdicts = b"", []
        for key, each in lists.items():
            text += self._key(key) if text else b""
            items = [name for name in shares if shares[name][key] == max(shares[name].values())]
            if not items:
                support = self._unmissed(key, shares) * (9 + each.empty) / 10
                verdicts.append(Verdict(self._site.start + len(text), {}, {b"[]": each.empty}, support))
            text += b"["
            for number, name in enumerate(items):
                text += self._comma if number else b""
                raw = {name.value: each.firsts.get(name.first, 0.0)}
                verdicts.append(Verdict(self._site.start + len(text), {}, raw, shares[name][key]))
                text += name.value
            text += b"]"
        return self._site.steps(text, *verdicts) if self._allows(self._site.lead + text) else []

    def _unmissed(self, key: str, shares: Mapping[Span, dict[str, float]]) -> float:
        """How likely an empty list is right: less so in a longer text, or with names akin to it."""
        akin = sum(
            each[key] ** (1 / 3) / sum(p ** (1 / 3) for p in each.values()) for each in shares.values()
        )
        return math.exp(-akin * min(1.0, len(self._spans.words) / 100))

    def _key(self, key: str) -> bytes:
        return self._comma + json.dumps(key, ensure_ascii=False).encode(errors="replace") + self._colon

    def _allows(self, text: bytes) -> bool:
        return self._answer.cursor.fitting(text) == len(text)


def _order(wanted: tuple[_List, Span]) -> tuple[bytes, Span]:
    return wanted[0].before, wanted[1]
