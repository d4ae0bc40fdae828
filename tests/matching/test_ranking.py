import numpy as np
import pytest

from structgen import Grammar
from structgen.errors import OptionError
from structgen.matching import Cursor, Vocabulary, rank, share_of, step_greedily

PIECES = [b"", b"a", b"b", b"ab", b'"', b"abc", b"c"]
VOCABULARY = Vocabulary(PIECES, [0])


def cursor_of(gbnf):
    return Cursor(Grammar.from_gbnf(gbnf).program, VOCABULARY)


def preferring(*pieces):
    return np.array([-pieces.index(each) if each in pieces else -9 for each in PIECES], np.float32)


@pytest.mark.parametrize("size", [1, 31, 32, 33, 1000])
@pytest.mark.parametrize("handicap", [0, 30, 300])
def test_a_ranking_is_the_softmax_of_the_allowed_tokens(size, handicap):
    rng = np.random.default_rng(size)
    logits = rng.normal(0, 4, size).round(1).astype(np.float32)
    allowed = np.sort(rng.permutation(size)[: size // 2 + 1])
    logits[allowed] -= handicap
    weights = np.exp(logits.astype(float) - logits.max())
    best = allowed[np.argsort(-logits[allowed], kind="stable")[:16]]

    ranking = rank(allowed, logits)
    assert [ranking.best, *ranking.shares()] == [best[0], *best]
    np.testing.assert_allclose(list(ranking.shares().values()), weights[best] / weights[allowed].sum(), 1e-4)
    np.testing.assert_allclose(ranking.mass, weights[allowed].sum() / weights.sum(), 1e-4)


@pytest.mark.parametrize("logits", [[0, np.nan], [np.nan, 0], [0, np.inf], [-np.inf, 0]], ids=str)
def test_logits_that_give_no_probabilities_give_no_ranking(logits):
    assert rank(np.array([0]), np.array(logits, np.float32)) is None


def test_a_greedy_step_goes_on_only_while_the_model_has_a_choice_within_a_value():
    cases = {
        'root ::= [ab"]+': (preferring(b"c", b"ab"), b"ab", True),
        'root ::= ["ab]+': (preferring(b'"'), b'"', False),
        'root ::= [ab] "c"': (preferring(b"abc", b"b"), b"b", False),
        "root ::= [ab]*": (preferring(b""), b"", False),
    }
    cursors, logits = list(map(cursor_of, cases)), np.stack([case[0] for case in cases.values()])
    steps = step_greedily(cursors[::-1], logits, range(len(cases))[::-1])[::-1]
    assert [(PIECES[ranking.best], goes_on) for ranking, goes_on in steps] == [c[1:] for c in cases.values()]
    assert cursors[2].forced_bytes() == b"c"


def test_a_row_outside_the_logits_is_refused():
    with pytest.raises(OptionError, match="too few logits"):
        step_greedily([cursor_of('root ::= "a"')], preferring(), [1])


def test_the_share_of_a_text_counts_every_way_to_spell_it():
    ranking = rank(np.arange(len(PIECES)), np.zeros(len(PIECES), np.float32))
    assert share_of(ranking, VOCABULARY, b"cabb", 1, 3) == pytest.approx(3 / 7)
    assert share_of(ranking, VOCABULARY, b"cabb", 1, 4) == pytest.approx(2 / 7)
