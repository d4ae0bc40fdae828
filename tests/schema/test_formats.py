import calendar
import ipaddress
import random

import pytest

import structgen
from structgen.grammar import Grammar
from structgen.schema import formats
from tests.compiler.cases import DRAFT_7
from tests.compiler.judging import assert_exact
from tests.regular.generators import count_parses

EXAMPLES = {
    "date": (
        ["2024-02-29", "0001-01-01"],
        ["2023-02-29", "1900-02-29", "0000-01-01", "2024-1-1", "２０２４-01-01"],
    ),
    "time": (
        ["08:30:06Z", "08:30:06.283+05:45", "23:59:60z"],
        ["08:30:06", "24:00:00Z", "12:00:60Z", "08:30:06+24:00"],
    ),
    "date-time": (
        ["1963-06-19t08:30:06.2Z"],
        ["1963-06-19 08:30:06Z", "1963-06-31T08:30:06Z", "1963-06-19T08:30:06Z\n"],
    ),
    "duration": (
        ["P4DT12H30M5S", "P2W", "PT0S", "P1Y2D"],
        ["P", "PT", "P1YT", "P1Y2W", "P2D1Y", "P1H", "PT1D"],
    ),
    "email": (
        ["a.b~@c-d.e", '"a b"@c', "a@[127.0.0.1]", "a@[IPv6:::1]"],
        ["a", ".a@b", "a..b@c", "a@b=c", "a@-b"],
    ),
    "hostname": (["www.example.com", "1host", "a--b", "a" * 63], ["", "-a", "a-", "a_b", "a..b", "a" * 64]),
    "ipv4": (["0.0.0.0", "255.249.199.9"], ["256.0.0.0", "1.2.3", "01.2.3.4"]),
    "ipv6": (["::", "1::d6:192.168.0.1"], ["1::2::3", "12345::", "fe80::a%eth1"]),
    "uuid": (["2EB8AA08-aa98-11ea-B4AA-73B441D16380"], ["2eb8aa08aa9811eab4aa73b441d16380"]),
    "uri": (
        ["http://u:p@[::1]:80/a//b?c#d", "urn:a:b", "file:///a", "a:", "mailto:a@b"],
        ["//a/b", "/a", "abc", "http://a b", "http://a/%zz", "http://é", "http://a:b"],
    ),
    "uri-reference": (["", "//a/b", "../a:b", "#top", "a:b"], ["\\a", "#a#b", "1:b"]),
    "json-pointer": (["", "/", "/a~0b//c d"], ["a", "/~", "/~2", "#/a"]),
    "iri": (["http://ƒøø.ßår/?∂=π#🍎"], ["/ƒøø", "http://a b"]),
    "iri-reference": (["/ƒøø"], ["\\ƒøø"]),
    "relative-json-pointer": (["0#", "12/a"], ["01/a", "/a", "0##"]),
    "uri-template": (["http://a/{term:1}/{+path*,b.c}"], ["{term", "{}", "a b"]),
    "regex": (["^[a-z]+$", r"(a)\1"], ["(a", "a**"]),
    "idn-hostname": (["실례.테스트", "example.com"], ["-a", "a..b", ""]),
    "idn-email": (["실례@실례.테스트"], ["2962", "a b@c"]),
}


def test_every_format_has_examples():
    assert set(EXAMPLES) == {*formats.ENFORCED, *formats.UNENFORCED}


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples(name):
    good, bad = EXAMPLES[name]
    assert [text for text in good + bad if formats.conforms(name, text)] == good


@pytest.mark.parametrize("name", formats.ENFORCED)
def test_rules_are_unambiguous(name):
    rules = formats.language(name).to_rules("root")
    grammar = Grammar(rules)
    for text in EXAMPLES[name][0] + [grammar.sample(seed) for seed in range(40)]:
        assert count_parses(rules, text) == 1, text


def test_dates_are_the_days_of_the_calendar():
    automaton = formats.language("date").automaton()
    assert automaton.count(10**7) == 365 * 9999 + calendar.leapdays(1, 10_000)
    for year in range(1, 10_000, 3):
        assert formats.conforms("date", f"{year:04}-02-29") == calendar.isleap(year)


def test_ipv6_agrees_with_the_standard_library():
    rng = random.Random(0)
    accepted = 0
    for _ in range(3000):
        groups = [rng.choice(["1", "aB09", "22", "0", "ffff", ""]) for _ in range(rng.randint(2, 9))]
        text = ":".join(groups + rng.choice([[], [], ["1.2.3.4"]]))
        try:
            expected = bool(ipaddress.IPv6Address(text))
        except ValueError:
            expected = False
        accepted += expected
        assert formats.conforms("ipv6", text) == expected, text
    assert accepted > 300


def test_other_names_are_annotations():
    assert formats.language("int32") is None
    assert formats.conforms("int32", "anything")


@pytest.mark.parametrize(
    ("keywords", "valid", "invalid"),
    [
        ({"format": "time"}, ["14:30:00", "14:30:00Z"], ["14:30", "25:00:00"]),
        ({"format": "time", **DRAFT_7}, ["14:30:00Z"], ["14:30:00"]),
        ({"format": "time", "pattern": r"^\d\d:\d\d$", **DRAFT_7}, ["14:30"], ["14:61", "14:30:00"]),
        ({"format": "date-time"}, ["2024-02-29T14:30:00Z"], ["2024-02-29T14:30:00"]),
        ({"format": "date-time", "pattern": "^2024"}, ["2024-02-29T14:30:00Z"], ["2024-02-29T14:30:00"]),
        (
            {"format": "date-time", "pattern": r"^[\d-]{10}[T ][\d:]{8}Z?$"},
            ["2024-02-29T14:30:00", "2024-02-29 14:30:00", "2024-02-29T14:30:00Z"],
            ["2023-02-29T14:30:00"],
        ),
    ],
)
def test_where_a_time_needs_no_offset(keywords, valid, invalid):
    assert_exact({"type": "string", **keywords}, valid, invalid)


def test_seconds_are_written_with_at_most_nine_places():
    grammar = structgen.compile({"type": "string", "format": "date-time"})
    nine, ten = (f'"2024-02-29T14:30:00.{"0" * count}Z"' for count in (9, 10))
    assert (grammar.matches(nine), grammar.matches(ten)) == (True, False)
    assert grammar.target.validate(ten)
