import random
import re
from typing import Annotated

import pytest
import regress
from pydantic import Field
from pydantic_core import SchemaValidator, core_schema

import structgen
from structgen import regular
from structgen.gbnf.nodes import CharClass, Literal, Repeat, Sequence, complement_ranges
from structgen.limits import Limits
from tests.regular.generators import TEXTS, count_parses, random_pattern


def assert_agrees(language, expected, source, rng):
    rules = language.to_rules("root")
    language.automaton()
    assert [text for text in TEXTS if language.matches(text) != expected(text)] == [], source
    for text in rng.sample(TEXTS, 20):
        assert count_parses(rules, text) == expected(text), (source, text)


def rust_matcher(source):
    return SchemaValidator(core_schema.str_schema(pattern=source)).isinstance_python


@pytest.mark.parametrize("seed", range(4))
def test_ecma_patterns_agree_with_regress_and_have_one_parse(seed):
    rng = random.Random(seed)
    for _ in range(100):
        source = random_pattern(rng, assertions=("^", "$", r"\b", r"\B"), looks=("?=", "?!", "?<=", "?<!"))
        source = rng.choice(["", "^"]) + source + rng.choice(["", "$"])
        flags = rng.choice(["", "", "", "i", "m", "s"])
        find = regress.Regex(source, flags + "u").find
        language = regular.pattern(source, flags=flags)
        assert_agrees(language, lambda text, find=find: find(text) is not None, source, rng)
        for text in rng.sample(TEXTS, 0 if flags else 10):
            assert regular.search(source, text) == (find(text) is not None), (source, text)


@pytest.mark.parametrize("search", [True, False])
def test_python_patterns_agree_with_re(search):
    rng = random.Random(search)
    for _ in range(60):
        source = rng.choice(["", "", "(?i)", "(?m)", "(?s)", "(?a)"])
        source += random_pattern(rng, assertions=("^", "$", r"\b", r"\A", r"\Z"))
        run = re.compile(source).search if search else re.compile(source).fullmatch
        language = regular.pattern(source, dialect="python", search=search)
        assert_agrees(language, lambda text, run=run: run(text) is not None, source, rng)


def test_rust_patterns_agree_with_pydantic():
    rng = random.Random(0)
    for _ in range(60):
        source = rng.choice(["", "", "(?i)", "(?m)", "(?s)"])
        source += random_pattern(rng, assertions=("^", "$", r"\b", r"\A", r"\z", r"\<", r"\>"), looks=())
        assert_agrees(regular.pattern(source, dialect="rust"), rust_matcher(source), source, rng)


SYMBOLS = [
    *"aAkKsSzZ_09-]^&~\\{}cp/ \t\n\r\x00\x01\x08\x1c\x85\xa0éÉßſK٣\u2028\ufeff🍎αΣς",
    "{d}",
    r"\c",
    "a{,2}",
]


@pytest.mark.parametrize(
    "atom",
    r"""
    . \s \S \w \d [^] [] [\b] \cA [\c_] \0 \1 \01 \x41 \u00e9 \- \/ \_ ] } { \{d} a{,}
    [\w-a] [a-\d] [--a] [a-] [\]] [^\W\d] [[] [&&~]
    """.split(),  # noqa: SIM905
)
def test_annex_b_forms_agree_with_regress(atom):
    find = regress.Regex(f"^{atom}$").find
    language = regular.pattern(f"^{atom}$")
    assert [text for text in SYMBOLS if language.matches(text)] == [text for text in SYMBOLS if find(text)]


@pytest.mark.parametrize(
    ("foreign", "meant"),
    [
        (r"\Aa+\Z", "^a+$"),
        (r"b|a\z", "b|a$"),
        ("^a{,2}$", "^a{0,2}$"),
        ("^[[:alpha:]-]+$", "^[A-Za-z-]+$"),
        ("^[^[:^space:]b]", r"^[\t-\r ]"),
        ("^[]a]$", r"^[\]a]$"),
        ("^[^]a]$", r"^[^\]a]$"),
        ("^a(?#once or more)+$", "^a+$"),
    ],
)
def test_the_syntax_of_other_engines_keeps_its_meaning(foreign, meant):
    assert regular.pattern(foreign).automaton().same_language(regular.pattern(meant).automaton())


def test_a_posix_class_is_refused_where_re_would_read_letters():
    with pytest.raises(regular.PosixClassError, match=r"write \[A-Za-z\]"):
        regular.pattern("[[:alpha:]]", dialect="python")
    with pytest.raises(structgen.SchemaError, match="inside a class"):
        structgen.compile(Annotated[str, Field(pattern="^[:alpha:]+$")])


PIECES = r"""
    a b A - . ^ $ | ( ) (?: (?= (?! (?<= (?<! (?i: (?s: (?-i: (?#x) [ [^ ] * + ? { } , 1 2 {,2} {2} {1,}
    \A \Z \b \B \w \W \s \n \- \] \0 \141 \x61 #
    """.split()  # noqa: SIM905


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("flags", "count"), [("", 400), ("(?x)", 200), ("(?im)", 200)])
def test_any_syntax_that_re_takes_means_the_same(flags, count):
    rng = random.Random(flags)
    texts = [*rng.sample(TEXTS, 40), *SYMBOLS, "", "a{", "a{}", "a,", "a]", "aa", "ab", "a\n", "a#"]
    compared = 0
    for _ in range(count):
        source = flags + "".join(rng.choices([*PIECES, " ", "\n"], k=rng.randint(1, 6)))
        try:
            expected = re.compile(source).search
            language = regular.pattern(source, dialect="python")
        except (re.error, regular.IrregularError):
            continue
        compared += 1
        assert list(filter(language.matches, texts)) == list(filter(expected, texts)), source
    assert compared > count / 5


@pytest.mark.parametrize(
    "atom", [r"\p{L}", r"\P{Lu}", r"[\p{Nd}a]", r"\p{Script=Greek}", r"\u{1F34E}", r"\ud83c\udf4e", "(?i:k)"]
)
def test_unicode_forms_agree_with_regress(atom):
    find = regress.Regex(f"^{atom}$", "u").find
    matched = [text for text in SYMBOLS if regular.search(f"^{atom}$", text)]
    assert matched == [text for text in SYMBOLS if find(text)] != []


@pytest.mark.parametrize(
    "atom",
    [
        *[r"\w", r"\d", r"\s", ".", r"\pL", r"\p{Greek}", r"\p{lu}", r"\x{e9}", "[]a]", "[[:alpha:]0]"],
        *["[[:^digit:]]", r"[\w&&[^a]]", "[a-z--k]", "[a-k~~k-z]", "(?i)k", "(?i)[^s]", "(?i)σ", r"(?-u:\w)"],
        *[
            "(?x) a # b\n",
            "(?x)[a b]",
            "(?x)[ ^ a - k z- ]",
            "(?P<name>a)",
            "[.-[a]",
            "[--a]",
            "[]-a]",
            "[[a]-z]",
            "a**",
        ],
    ],
)
def test_rust_forms_agree_with_pydantic(atom):
    language = regular.pattern(f"^{atom}$", dialect="rust")
    assert list(filter(language.matches, SYMBOLS)) == list(filter(rust_matcher(f"^{atom}$"), SYMBOLS)) != []


@pytest.mark.parametrize(
    "atom",
    [
        r"\w",
        r"\d",
        r"\s",
        "[]a]",
        "a{,2}",
        "(?i:k)",
        "(?i:[^s])",
        r"(?a:\w)",
        r"\N{DIGIT NINE}",
        "(?#x)a",
        "{d(?#x)?}",
    ],
)
def test_python_forms_agree_with_re(atom):
    language = regular.pattern(atom, dialect="python", search=False)
    assert list(filter(language.matches, SYMBOLS)) == list(filter(re.compile(atom).fullmatch, SYMBOLS)) != []


@pytest.mark.parametrize(
    ("source", "column", "words"),
    [
        ("a(b", 2, "never closed"),
        ("a)b", 2, "closes nothing"),
        ("x[ab", 2, "never closed"),
        ("*.json", 1, "nothing here to repeat"),
        ("a++", 3, "nothing here to repeat"),
        ("a{3,2}", 2, "out of order"),
        ("[z-a]", 4, "out of order"),
        ("a\\", 2, "ends in a backslash"),
        (r"\p{Nope}", 1, "no Unicode property"),
        ("(?~a)", 1, "kind of group"),
        *(
            (f"a\\{escape}", 2, "not a known escape")
            for escape in ("h", "Qa", "x{41}", "pL", "U0001F600", "c", "8")
        ),
        (r"[\A]", 2, "not a known escape"),
        ("a{1, 3}", 2, "cannot have spaces"),
        ("^[:digit:]+", 2, r"inside a class; write \[0-9\]"),
        ("[[:letter:]]", 2, "POSIX classes are alnum"),
        ("[a-z&&[^k]]", 5, "intersected or subtracted"),
        ("[a-z-[k]]", 5, "intersected or subtracted"),
    ],
)
def test_a_malformed_pattern_names_its_column(source, column, words):
    with pytest.raises(regular.PatternError, match=words) as caught:
        regular.pattern(source)
    assert caught.value.column == column


@pytest.mark.parametrize("atom", [r"\w", r"\D", r"\p{Ll}"])
def test_rust_sets_are_those_of_pydantics_version_of_unicode(atom):
    (members,) = regular.pattern(atom, dialect="rust", search=False).to_rules("root").values()
    matches = rust_matcher(atom)
    assert all(matches(chr(code)) for pair in members.ranges for code in pair)
    assert not any(matches(chr(code)) for pair in complement_ranges(members.ranges) for code in pair)


def test_counts_stay_counts():
    letter = CharClass(((97, 122),))
    rules = regular.pattern("^id-[a-z]{1,1000000}$").to_rules("id")
    assert rules == {"id": Sequence((Literal("id-"), Repeat(letter, 1, 1_000_000)))}
    assert regular.pattern("^(?=[a-z]{3,300}$)").to_rules("word") == {"word": Repeat(letter, 3, 300)}


@pytest.mark.parametrize("source", [r"^(a|b)\1$", r"(?<x>a+)-\k<x>$", r"^(?!(.)\1)..", r"(a)?\1b(?<=(.)b)\2"])
def test_back_references_have_no_language_but_can_be_checked(source):
    with pytest.raises(regular.IrregularError, match="refers back"):
        regular.pattern(source)
    find = regress.Regex(source).find
    assert [text for text in TEXTS if regular.search(source, text)] == list(filter(find, TEXTS)) != []


def test_a_superset_keeps_what_is_regular():
    language = regular.superset(r"^<([a-z]+)>(?!x).*</\1>$")
    assert language.matches("<b>y</b>")
    assert language.matches("<b>x</i>")
    assert not language.matches("<1>y</1>")
    assert regular.superset("(") is regular.ANY


def test_an_exponential_automaton_is_not_needed_for_exact_rules():
    limits = Limits(automaton_states=500)
    language = regular.pattern("^(a|b)*a(a|b){40}$", limits=limits)
    rules = language.to_rules("root")
    assert count_parses(rules, "ba" + "b" * 40) == 1
    assert count_parses(rules, "ab" + "a" * 40) == 0
    assert language.matches("a" * 50)
    for _ in range(2):
        with pytest.raises(regular.TooLargeError, match="automaton_states"):
            language.complement(limits)


def test_rules_kept_as_written_have_no_loop_over_the_empty_text():
    source = "^(a?b?)*a[ab]{12}$"
    rules = regular.pattern(source, limits=Limits(automaton_states=200)).to_rules("root")
    assert count_parses(rules, "bba" + "b" * 12)
    assert not count_parses(rules, "ab" + "b" * 12)


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("(?=a)(a|b)*a(a|b){40}$", "automaton_states"),
        ("((a?){1000000}){1000000}a", "automaton_states"),
        ("(" * 5000 + ")" * 5000, "nesting"),
        ("a" * 30_000, "pattern_size"),
    ],
    ids=["exponential", "counts", "deep", "long"],
)
def test_a_pattern_over_a_limit_names_it(source, limit):
    with pytest.raises(regular.TooLargeError, match=limit):
        regular.pattern("^" + source, limits=Limits(automaton_states=300))


def test_checking_does_not_backtrack():
    assert not regular.search("^(a+)+$", "a" * 5000 + "!")
    assert not regular.search(r"^(\w+\s?)*$", "word " * 1000 + "!")
    with pytest.raises(regular.TooLargeError, match="matcher_work"):
        regular.search(r"^(a*)(a*)(a*)\1\2\3b$", "a" * 300, Limits(matcher_work=500_000))
