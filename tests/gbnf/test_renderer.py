"""What llama.cpp cannot take as it is must be lowered so that it loads there and means the same."""

from random import Random

import pytest

from structgen import Grammar, gbnf
from structgen.gbnf import lowering
from structgen.gbnf.nodes import (
    ANY_CHARACTER,
    NOTHING,
    Literal,
    Reference,
    Unlisted,
    char_class,
    choice,
    optional,
    repeat,
    sequence,
)
from structgen.llama.grammar import NativeGrammar
from tests.gbnf.oracle import TEXTS, language, one_of, random_rules

A = Literal("a")


@pytest.fixture(scope="module")
def accepted(llama_model):
    """Which of some texts llama.cpp accepts under the rendered rules. Our own parser has to agree."""

    def accepts(text, candidate):
        native = NativeGrammar(llama_model, text)
        return all(map(native.accept, [*llama_model.spell(candidate), llama_model.eos]))

    def select(rules, candidates):
        text = gbnf.render(rules)
        found = [candidate for candidate in candidates if accepts(text, candidate)]
        assert found == list(filter(Grammar(rules).matches, candidates))
        if found:
            assert found == list(filter(Grammar.from_gbnf(text).matches, candidates))
        return found

    return select


def test_random_rules_mean_the_same_in_llama_cpp(accepted):
    for seed in range(60):
        rules = random_rules(Random(seed))
        assert set(accepted(rules, TEXTS[:40])) == language(rules) & set(TEXTS[:40]), rules


@pytest.mark.parametrize(
    ("minimum", "maximum"), [(0, 2000), (0, 2001), (2001, 2001), (2500, None), (1999, 4000), (3, 10**9)]
)
def test_large_counts_stay_exact(accepted, minimum, maximum):
    counts = sorted({0, 3, 999, 1000, 1998, 1999, 2000, 2001, 2002, 2499, 2500, 3000, 4000, 4001})
    found = accepted({"root": repeat(one_of("ab"), minimum, maximum)}, ["a" * count for count in counts])
    assert list(map(len, found)) == [count for count in counts if minimum <= count <= (maximum or count)]


def test_a_count_of_a_billion_stays_small():
    assert len(gbnf.render({"root": repeat(A, 0, 10**9)})) < 300


@pytest.mark.parametrize(
    ("minimum", "maximum"), [(0, 100), (0, 81), (1, 80), (29, 200), (85, 85), (64, None)]
)
def test_blocks_of_blocks_stay_exact(monkeypatch, minimum, maximum):
    monkeypatch.setattr(lowering, "MOST_REPETITIONS", 6)
    monkeypatch.setattr(lowering, "_BLOCK", 3)
    grammar = Grammar(lowering.lower({"root": repeat(A, minimum, maximum)}))
    assert len(grammar.rules) > 3
    counts = [count for count in range(210) if grammar.matches("a" * count)]
    assert counts == list(range(minimum, 210 if maximum is None else maximum + 1))


def test_nested_counts_load(accepted):
    rules = {"root": repeat(sequence(repeat(A, 0, 100), Literal(",")), 1, 100)}
    assert accepted(rules, ["a,aa,", "a" * 101 + ",", "," * 100, "," * 101]) == ["a,aa,", "," * 100]


@pytest.mark.parametrize(
    "link",
    [
        lambda word, rest: choice(word, rest),
        lambda word, rest: sequence(optional(word), rest),
        lambda word, rest: choice(word, sequence(rest, optional(Literal("!")))),
    ],
)
def test_long_chains_of_rules_load(accepted, link):
    rules = {f"r{index}": link(Literal(f"{index};"), Reference(f"r{index + 1}")) for index in range(300)}
    rules |= {"r300": Literal("end"), "root": Reference("r0")}
    found = accepted(rules, ["end", "0;", "299;", "0;end", "150;end", "7;250;end", "250;7;end", "300;"])
    assert "end" in found
    assert len(found) > 2


def test_a_chain_renders_in_about_linear_size():
    def size(length):
        rules = {
            f"r{index}": choice(Literal(f"{index:05}"), Reference(f"r{index + 1}")) for index in range(length)
        }
        entries = sequence(*map(Reference, rules))
        return len(gbnf.render(rules | {f"r{length}": A, "root": entries}))

    assert size(3000) < 14 * size(300)


def test_deep_nesting_loads(accepted):
    body = A
    for _ in range(3000):
        body = sequence(Literal("("), optional(body), Literal(")"))
    deepest = "(" * 3000 + "a" + ")" * 3000
    assert accepted({"root": body}, ["(())", "(a)", deepest]) == ["(())", deepest]


def test_unlisted_words(accepted):
    plain = char_class([(ord("\\"), ord("\\"))], negated=True)
    rules = {"root": Unlisted(("name", "names", "né", "x" * 400), plain, Literal("\\n"))}
    others = ["", "n", "nam", "name\\n", "namex", "nè", "néé", "x" * 399, "x" * 401]
    assert accepted(rules, [*others, "name", "names", "né", "x" * 400, "a\\"]) == others


def test_what_matches_nothing_is_left_out(accepted):
    endless = {"root": choice(A, sequence(Literal("b"), Reference("x"))), "x": sequence(A, Reference("x"))}
    assert gbnf.render(endless) == 'root ::= "a"\n'
    assert accepted({"root": NOTHING}, ["", "a", "é"]) == []


def test_every_awkward_character_is_escaped(accepted):
    awkward = '\t\n\r "#-[\\]^\x7f\x85é\u2028😀'
    assert accepted({"root": Literal(awkward)}, [awkward, awkward[1:]]) == [awkward]
    for members in ("^a", "-", "+-a", ",-.", "-./", "[\\]", awkward):
        candidates = sorted({*awkward, *"+,./aZ"})
        assert accepted({"root": one_of(members)}, candidates) == sorted(members)


def test_a_negated_class_takes_wide_characters_byte_by_byte(llama_model):
    rules = {"root": char_class([(0x2028, 0x2028)], negated=True)}
    native = NativeGrammar(llama_model, gbnf.render(rules))
    assert all(native.accept(*llama_model.vocabulary.spell(bytes([byte]))) for byte in "…".encode())


def test_sets_of_tokens_that_start_alike_do_not_abort_llama_cpp(llama_model):
    rules = gbnf.parse('root ::= <[500-502]> | <[500-503]> "a" | <[500,504]> | <[500,509]>')
    mask = NativeGrammar(llama_model, gbnf.render(rules)).mask()
    assert mask.nonzero()[0].tolist() == [500, 501, 502, 503, 504, 509]


def test_the_text_is_tidy():
    rules = {
        "unused": A,
        "colour": choice(*(Literal(f"colour {index}") for index in range(10))),
        "root": sequence(repeat(Reference("colour"), 1), optional(choice(A, ANY_CHARACTER)), repeat(A, 2)),
    }
    assert gbnf.render(rules).splitlines() == [
        'root ::= colour+ ("a" | [\\x00-\\uD7FF\\uE000-\U0010ffff])? "a"{2,}',
        "colour ::=",
        "  " + " ".join(f'"colour {index}" |' for index in range(8)),
        '  "colour 8" | "colour 9"',
    ]
