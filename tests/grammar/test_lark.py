from itertools import product
from random import Random

import lark
import pytest

from structgen import Grammar, GrammarError
from structgen.errors import LimitError
from tests.regular.generators import random_pattern

SAME_AS_LARK = {
    "left recursion": ('start: start "+" term | term\nterm: term "*" "1" | "1"', "1+*"),
    "mutual left recursion": ('start: b "x" | "y"\nb: start "z" | b "y" | "x"', "xyz"),
    "hidden left recursion": ('start: gap start "x" | "y"\ngap: "z"?', "xyz"),
    "empty alternative": ('start: start "a" "b"? |', "abc"),
    "ignore": ('start: "(" INT* ")"\n%import common.INT\n%import common.WS\n%ignore WS', "(1) "),
    "comments": ('start: "a"+\nCOMMENT: /#[^;]*;/\n%ignore COMMENT', "a#;"),
    "counts": ('start: "a" ~ 2 ["b" ~ 1..2] C\nC: "c" ~ 0..1 "a"', "abc"),
    "ranges and flags": ('start: "a".."b" "c"i /d+/i', "bCDd"),
    "templates": ('start: list{"a", ","} list{B, ";"}?\nlist{x, s}: x (s x)*\nB: "b"', "a,b;"),
    "shaping marks": ('?start: _one -> alias\n  | two\n_one.2: "a" two\n!two: "b" | _C\n_C: "c"', "abc"),
    "names that collide": ('start: root a_b A_B\nroot: "a"\na_b: "b"+\nA_B: "c"', "abc"),
    "numbers": ("start: SIGNED_NUMBER\n%import common.SIGNED_NUMBER", "-1.e"),
    "lazy beside greedy": ("start: V\nV: ESCAPED_STRING | INT\n%import common (ESCAPED_STRING, INT)", '"1\\'),
    "greedy after lazy": ("start: /<.*?>a+/", "<>a"),
    "the first alternative wins": ('start: /a|ab|b+/ "c"?', "abc"),
    "word boundaries that always hold": ('start: (/\\ba+\\b/ ("," | ";"))+\n%ignore " "', "a,; "),
    "a look-ahead that the rule settles": ('start: /a+(?=b)/ "b" | /a(?!b)/ "b" "c"', "abc"),
    "a comment ends with its line": ('start: "a" "b"\n%ignore /#[^\\n]*/\n%ignore /\\s+/', "ab#\n"),
    "a comment that a terminal ends": ('start: ("a" /\\n/)+\n%ignore /#[^\\n]*| /', "a# \n"),
}


def parses(parser, text):
    try:
        parser.parse(text)
    except lark.UnexpectedInput:
        return False
    return True


@pytest.mark.parametrize("name", SAME_AS_LARK)
def test_the_language_is_larks(name):
    source, alphabet = SAME_AS_LARK[name]
    texts = ["".join(letters) for length in range(5) for letters in product(alphabet, repeat=length)]
    parser = lark.Lark(source, lexer="dynamic_complete")
    expected = [text for text in texts if parses(parser, text)]
    assert expected
    grammar = Grammar.from_lark(source)
    assert list(filter(grammar.matches, texts)) == expected
    assert list(filter(Grammar.from_gbnf(grammar.gbnf).matches, texts)) == expected


def check_random_terminals(seed):
    """Whether the grammar could be compared with Lark's parser."""
    rng = Random(seed)

    def terminal():
        source = random_pattern(rng, assertions=(), looks=("?=", "?!") * (rng.random() < 0.3), depth=3)
        source = "".join(each + "?" * (each in "+}" and rng.random() < 0.3) for each in source)
        return (
            "/" + rng.choice(["", "", "", r"\b", "(?<!a)"]) + source + rng.choice(["", "", "", r"\b"]) + "/"
        )

    shape = rng.choice(["A", "A", "A B", 'A "-" B', '"-" A "-"', "(A | B)+"])
    source = f"start: {shape}\nA: {terminal()}\nB: {terminal()}"
    try:
        parser = lark.Lark(source, lexer="dynamic_complete")
    except lark.GrammarError:  # A terminal can be empty.
        return False
    texts = ["".join(letters) for length in range(5) for letters in product("ab-", repeat=length)]
    expected = [text for text in texts if parses(parser, text)]
    try:
        found = list(filter(Grammar.from_lark(source).matches, texts))
    except GrammarError as error:
        if "look-around" in error.message:
            return False
        found = []
    assert found == expected, source
    return True


def test_random_terminals_have_larks_tokens():
    assert sum(map(check_random_terminals, range(80))) > 20


def test_a_lazy_terminal_ends_as_early_as_it_can():
    grammar = Grammar.from_lark(
        "start: ESCAPED_STRING | C_COMMENT\n%import common (ESCAPED_STRING, C_COMMENT)"
    )
    texts = ['"a\\"b"', '"a\\\\"', "/* a\n* */", '"a"b"', '"a\\"', "/* a */ */"]
    assert list(filter(grammar.matches, texts)) == texts[:3]


def test_left_recursion_reads_as_a_loop():
    grammar = Grammar.from_lark('sum: sum "+" N | N\nN: /[0-9]+/', start="sum")
    assert grammar.gbnf == 'root ::= sum\nsum ::= N ("+" N)*\nN ::= [0-9]+\n'


def test_windows_line_endings_and_a_byte_order_mark():
    assert Grammar.from_lark('\ufeffstart: a\r\n  | "b"\r\n\r\na: "a"').matches("b")


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ('start: "a"\nb: missing', 2, "not defined"),
        ('start: "a"\nb: ("a"', 2, "Unexpected"),
        ('other: "a"', None, "no rule called start"),
        ('start: "a"\n%import .tokens.WORD', 2, "paste"),
        ("start: X\n%import nowhere.X", None, "no library"),
        ("start: INDENT\n%declare INDENT", None, "only declared"),
        ("start: /(a+)\\1/", None, "cannot be used"),
        (
            'start: DROP /\\w+/\nDROP: /drop\\b/\n%ignore " "',
            None,
            "in DROP .* word boundary .* after the terminal",
        ),
        ('start: ("a" | "-") /(?<!a)b/', None, "look-around.* before the terminal"),
        ("start: /[[:alpha:]]+/", None, "POSIX"),
        ("start: /(/", None, "cannot be used"),
        ('start: "a" ~ 3..2', 1, "m <= n"),
        ('start: "ab".."c"', None, "single characters"),
        ('start: start "a"', None, "matches no text"),
    ],
)
def test_faults(source, line, words):
    with pytest.raises(GrammarError, match=words) as caught:
        Grammar.from_lark(source)
    assert caught.value.line == line


@pytest.mark.parametrize(
    "source",
    [
        "start: T0\n" + "".join(f"T{index}: T{index + 1} T{index + 1}\n" for index in range(40)) + 'T40: "a"',
        'start: grow{"a"}\ngrow{x}: x | grow{pair{x}}\npair{x}: x x',
        "start: " + '("a" ' * 3000 + ")?" * 3000,
    ],
    ids=["doubling terminals", "endless template", "deep nesting"],
)
def test_a_grammar_that_blows_up_is_refused(source):
    with pytest.raises(LimitError):
        Grammar.from_lark(source)
