import numpy as np
import pytest

from structgen.errors import OptionError
from structgen.matching import Branch, Estimator, Vocabulary

PIECES = [b"", b"a", b"b", b"ab", b"abb", b" a", b'"', b"}", b'"}', b"1", b","]
VOCABULARY = Vocabulary(PIECES, [0])


def tokens(*pieces):
    return [PIECES.index(piece) for piece in pieces]


def trie(known):
    """By the pieces of a path, the probabilities of the pieces after it."""
    root = Branch()
    for path, shares in known.items():
        root.at(tokens(*path)).logits = np.log(
            [shares.get(piece, 1e-20) for piece in PIECES], dtype=np.float32
        )
    return root


def estimate(root, text, is_number=False):
    known, waiting, frontier, unread = Estimator(VOCABULARY, VOCABULARY.spell).estimate(root, text, is_number)
    return round(known, 4), round(waiting, 4), [PIECES[token] for token in frontier], unread


def test_a_word_counts_in_its_usual_tokens_and_in_those_that_run_past_it():
    root = trie({(): {b"a": 0.4, b"ab": 0.3, b"abb": 0.2, b"b": 0.1}, (b"a",): {b"b": 1}})
    assert estimate(root, b"ab") == (0.5, 0, [], b"")
    assert estimate(root, b"ab a") == (0, 0.3, [b"ab"], b" a")


def test_punctuation_counts_in_every_spelling():
    known = {(): {b'"': 0.6, b'"}': 0.3, b"a": 0.1}}
    assert estimate(trie(known), b'"}') == (0.3, 0.6, [b'"'], b"}")
    assert estimate(trie(known | {(b'"',): {b"}": 0.5, b",": 0.5}}), b'"}') == (0.6, 0, [], b"")


def test_a_number_has_to_end_and_a_comma_before_a_digit_does_not_end_it():
    known = {(): {b"1": 1}}
    assert estimate(trie(known), b"1", True) == (0, 1, [b"1"], b"")
    known[b"1",] = {b"1": 0.2, b",": 0.5, b"}": 0.2, b"": 0.1}
    assert estimate(trie(known), b"1", True) == (0.8, 0, [], b"")
    known[b"1", b","] = {b"1": 0.8, b" a": 0.2}
    assert estimate(trie(known), b"1", True) == (0.4, 0, [], b"")


def test_many_texts_are_estimated_at_once_and_grouped_by_what_they_wait_for():
    root = trie({(): {b'"': 1}, (b'"',): {b"a": 0.5, b"b": 0.25, b"1": 0.25}})
    texts = [(b"a", False), (b"a a", False), (b"1", True), (b"a a a", False)]
    estimator = Estimator(VOCABULARY, VOCABULARY.spell)
    known, unknown, groups, unread = estimator.estimate_all(root, b'"', texts)
    assert known == pytest.approx([0.5, 0, 0, 0], abs=1e-4)
    assert unknown == pytest.approx([0, 0.5, 0.25, 0.5], abs=1e-4)
    assert (groups, unread) == ([0, 1, 2, 1], [0, 2, 0, 4])


def test_a_branch_gives_the_softmax_of_its_latest_logits():
    branch = trie({(): {b"a": 0.25, b"b": 0.75}})
    assert branch.probability(1) == pytest.approx(0.25, rel=1e-4)
    branch.logits = np.zeros(4, np.float32)
    assert branch.mass(np.array([1, 3])) == pytest.approx(0.5)
    with pytest.raises(OptionError, match="no logit for token 4"):
        branch.probability(4)
    with pytest.raises(OptionError, match="no logit"):
        branch.at([1]).probability(0)
