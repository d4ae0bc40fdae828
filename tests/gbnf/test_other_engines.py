"""vLLM and SGLang read GBNF with llguidance or XGrammar, which must load ours and read it as we do."""

import json
from importlib.util import find_spec
from pathlib import Path
from random import Random

import pytest

import structgen
from structgen import Grammar
from structgen.gbnf.nodes import ANY_CHARACTER, Literal, Reference, char_class, choice, sequence
from tests.compiler.random_schemas import random_schema, random_value
from tests.compiler.test_properties import compile_quietly
from tests.pipeline.support import require

GALLERY = sorted(Path(__file__).parents[2].glob("schemas/*.json"))


def llguidance_reader():
    require(find_spec("llguidance"), "llguidance")
    import llguidance

    tokenizer = llguidance.LLTokenizer("byte")

    def read(gbnf):
        start = llguidance.LLMatcher(tokenizer, llguidance.grammar_from("gbnf", gbnf), log_level=0)
        assert not start.is_error(), start.get_error()

        def matches(text):
            matcher, data = start.deep_copy(), list(text.encode())
            return matcher.try_consume_tokens(data) == len(data) and matcher.is_accepting()

        return matches

    return read


def xgrammar_reader():
    require(find_spec("xgrammar"), "XGrammar")
    import xgrammar

    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([b"<end>"], stop_token_ids=[0]), max_threads=1)

    def read(gbnf):
        compiled = compiler.compile_grammar(gbnf)

        def matches(text):
            matcher = xgrammar.GrammarMatcher(compiled)
            return matcher.accept_string(text) and matcher.accept_token(0)

        return matches

    return read


@pytest.fixture(scope="module", params=[llguidance_reader, xgrammar_reader], ids=["llguidance", "XGrammar"])
def read(request):
    return request.param()


@pytest.fixture
def assert_same(read):
    def check(grammar, texts):
        assert list(filter(read(grammar.gbnf), texts)) == list(filter(grammar.matches, texts)), grammar.gbnf

    return check


def test_characters(assert_same):
    awkward = '\x01a\x1f0^b\t\n\r "#&-/[\\]~\x7f\x85\xa0é\u0100\u0600\u2028\uffff😀\U000e0001\U0010ffff'
    assert_same(Grammar({"root": Literal(awkward)}), [awkward, awkward[1:]])
    assert_same(Grammar({"root": ANY_CHARACTER}), [*awkward, ""])
    for start in range(len(awkward)):
        members = [(ord(each), ord(each)) for each in awkward[start : start + 2]]
        for negated in (False, True):
            assert_same(Grammar({"root": char_class(members, negated=negated)}), awkward)


def test_rule_names(assert_same):
    names = ["start", "Root", "true", "Token", "3d", "-a", "notA", "not-a", "NOT-A", "not-a-2", "start-2"]
    rules = {name: sequence(Literal(f"<{name}"), choice(Reference("root"), Literal(">"))) for name in names}
    grammar = Grammar({"root": choice(*map(Reference, names)), **rules})
    assert_same(grammar, ["<start", *(f"<{name}<true>" for name in names)])
    assert '\nnot-a-2 ::= "<not-a-2"' in grammar.gbnf


@pytest.mark.parametrize("key_order", ["declared", "any"])
def test_schemas(read, key_order):
    """llguidance's greedy tokens can lose a text where two branches of a union start alike."""
    ours, theirs = set(), set()
    for seed, schema in enumerate([*GALLERY, *(random_schema(Random(seed)) for seed in range(20))]):
        try:
            grammar = compile_quietly(schema, additional_properties=seed % 2 == 0, key_order=key_order)
        except structgen.SchemaError:
            continue
        random = Random(seed)
        texts = [json.dumps(random_value(random)) for _ in range(10)]
        texts += map(grammar.sample, range(3))
        ours |= {(seed, text) for text in filter(grammar.matches, texts)}
        theirs |= {(seed, text) for text in filter(read(grammar.gbnf), texts)}
    assert theirs <= ours
    assert all(seed >= len(GALLERY) for seed, _ in ours - theirs)
    assert len(theirs) > 0.98 * len(ours) > 100
