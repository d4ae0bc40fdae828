"""An enum's or a boolean's options, scored whole by a best-first search of their trie."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

from structgen.compiler import Option
from structgen.generation.decode.answer import Step, Verdict
from structgen.generation.decode.needs import Steps, common_length
from structgen.generation.decode.options import NULL
from structgen.generation.policy.free_text import free_text, meant_options
from structgen.generation.policy.lookahead import Lookahead, Path
from structgen.generation.policy.scorer import Scorer, normalised
from structgen.generation.policy.site import UNWANTED, Site
from structgen.generation.request import json_text

_Probabilities = dict[bytes, float]

_ROUNDS = 3
_ROUND_TOKENS = 8
_NEGLIGIBLE = 0.15
"""An option is followed only while its score can be this share of the best one's."""
_PRIOR_TOKENS = 256


def choose_option(site: Site, scorer: Scorer) -> Steps[list[Step]]:
    """The steps that write the best option. There are none unless it has a rival."""
    listed = {
        json_text(site.grammar, option.value).encode(errors="surrogatepass"): option
        for variant in site.variants
        for option in variant.options
    }
    if len(texts := site.additions([*listed, NULL])) < 2:
        return []
    place, options = (site.pattern, tuple(texts)), {text: listed[text] for text in texts if text != NULL}
    factors, ahead = scorer.factors(place, options), Lookahead(site.answer, site.room)
    score = partial(scorer.shares, place, factors=factors, stray=scorer.weights.forbidden_option)
    raw = yield from _probabilities(ahead, texts, None if scorer.is_measuring else score)
    shares, mass = score(raw), sum(raw.values())
    if mass < UNWANTED and scorer.weights.free_text and not scorer.is_measuring:
        text, probability = yield from free_text(site)
        if meant := meant_options(text, options | {NULL: Option(None)} if NULL in texts else options):
            shares = normalised(
                {each: raw[each] + (each in meant) * probability / len(meant) for each in raw}
            )
            mass += probability
    verdict = Verdict(site.start, shares, raw, min(1.0, mass / UNWANTED))
    return site.steps(max(shares, key=shares.__getitem__), verdict)


def _probabilities(
    ahead: Lookahead, texts: Mapping[bytes, bytes], score: Callable[[_Probabilities], _Probabilities] | None
) -> Steps[dict[bytes, float]]:
    """`texts` has what each option adds to the answer.

    The search follows the options that can get the best `score`, and with none all of them.
    Options that it has not told apart share the probability of their common start.
    """
    sizes = _telling_sizes(texts)
    values = [text for option, text in texts.items() if option != NULL]
    shared = values[0][: common_length(min(values), max(values))]
    yield from ahead.answer.evaluate(ahead.missing(shared, min(len(shared) + 1, max(sizes.values()))))
    settled: set[bytes] = set()
    for number in range(_ROUNDS + 1):
        estimates = {option: ahead.estimate(text, sizes[option]) for option, text in texts.items()}
        bounds = {
            option: each.known if option in settled else each.bound for option, each in estimates.items()
        }
        scores = score(bounds) if score else bounds
        floor, most = (max(scores.values()) * _NEGLIGIBLE, _ROUND_TOKENS) if score else (0.0, _PRIOR_TOKENS)
        paths: set[Path] = set()
        for option in sorted(scores, key=scores.__getitem__, reverse=True):
            if scores[option] < floor or len(paths) >= most:
                break
            if missing := ahead.missing(texts[option], sizes[option]):
                paths |= missing
            else:
                settled.add(option)
        if not paths or number == _ROUNDS:
            break
        yield from ahead.answer.evaluate(paths)
    reaches = {each.reach for each in estimates.values()}
    sharing = Counter(text[:reach] for text in texts.values() for reach in reaches if reach <= len(text))
    return {
        option: each.known + (option not in settled) * each.open / sharing[texts[option][: each.reach]]
        for option, each in estimates.items()
    }


def _telling_sizes(texts: Mapping[bytes, bytes]) -> dict[bytes, int]:
    """How many bytes tell each option from the others. A number must be seen to end, as 1 starts 10."""
    sizes = dict.fromkeys(texts, 1)
    for one, other in pairwise(sorted(texts)):
        size = common_length(texts[one], texts[other]) + 1
        sizes[one], sizes[other] = max(sizes[one], size), size
    for option, text in texts.items():
        if option[-1:].isdigit():
            sizes[option] = len(text) + 1
        elif option.startswith(b'"'):  # A quote alone is the start of forbidden strings too.
            sizes[option] = max(sizes[option], len(text) - len(option) + 2)
    return sizes
