"""Schemas that are built to exhaust or to trip a compiler."""

import copy
import json
import warnings
from contextlib import suppress

import structgen
from structgen.schema.json_schema.keywords import ANNOTATIONS, KEYWORDS
from tests.compiler.cases import CASES
from tests.compiler.random_schemas import DRAFTS, random_schema, random_value


def nested(levels, wrap, innermost=None):
    schema = innermost or {"type": "string"}
    for level in range(levels):
        schema = wrap(schema, level)
    return schema


def chain(levels, link, last=None):
    """Definitions that each refer to the next, so that the schema is deep though its text is flat."""
    definitions = {f"d{level}": link({"$ref": f"#/$defs/d{level + 1}"}, level) for level in range(levels)}
    return {"$defs": {**definitions, f"d{levels}": last or {"type": "string"}}, "$ref": "#/$defs/d0"}


def holding(inner, key="a"):
    return {"type": "object", "properties": {key: inner}, "required": [key]}


def ring(length, name):
    return {
        f"{name}{step}": {"properties": {"a": {"$ref": f"#/$defs/{name}{(step + 1) % length}"}}}
        for step in range(length)
    }


PRIMES = (7, 11, 13, 17, 19, 23, 29)

HOSTILE = {
    "deep items": lambda: nested(10_000, lambda inner, _: {"items": inner}),
    "deep constant": lambda: {"const": nested(10_000, lambda inner, _: [inner])},
    "deepest allowed": lambda: nested(127, lambda inner, _: holding(inner)),
    "deepest allowed not": lambda: nested(127, lambda inner, _: {"not": inner, "type": ["string", "null"]}),
    "deepest allowed union": lambda: nested(
        63, lambda inner, _: {"anyOf": [holding(inner), holding({"type": "null"})]}
    ),
    "chain of aliases": lambda: chain(10_000, lambda inner, _: inner),
    "chain of objects": lambda: chain(10_000, lambda inner, _: holding(inner)),
    "empty cycle": lambda: chain(2, lambda inner, _: inner, {"$ref": "#/$defs/d0"}),
    "shared subschemas": lambda: nested(60, lambda inner, _: {"allOf": [inner, inner]}),
    "nested oneOf": lambda: nested(40, lambda inner, level: {"oneOf": [inner, {"minLength": level}]}),
    "nested oneOf of objects": lambda: nested(
        40, lambda inner, level: {"oneOf": [inner, holding({"type": "integer"}, f"k{level}")]}
    ),
    "oneOf under properties": lambda: nested(
        40, lambda inner, level: {"oneOf": [holding(inner), {"required": [f"k{level}"]}]}
    ),
    "doubling oneOf": lambda: chain(
        40, lambda inner, level: {"oneOf": [inner, {**inner, "required": [f"k{level}"]}]}, {"type": "object"}
    ),
    "product of unions": lambda: {
        "allOf": [{"anyOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]} for n in range(40)]
    },
    "product of cycles": lambda: {
        "$defs": {name: body for length in PRIMES for name, body in ring(length, f"r{length}-").items()},
        "allOf": [{"$ref": f"#/$defs/r{length}-0"} for length in PRIMES],
    },
    "overlapping key patterns": lambda: {
        "patternProperties": {letter: {"minLength": n} for n, letter in enumerate("abcdefghijklmnopqrst")}
    },
    "exponential pattern": lambda: {"type": "string", "pattern": "^(a|b)*a(a|b){40}$"},
    "negated exponential pattern": lambda: {"type": "string", "not": {"pattern": "(a|b)*a(a|b){40}$"}},
    "long string": lambda: {"type": "string", "minLength": 10**6, "maxLength": 10**9},
    "long pattern match": lambda: {"type": "string", "pattern": "^(ab|c)+d*$", "maxLength": 10**9},
    "long array": lambda: {"type": "array", "contains": {"const": 1}, "maxItems": 10**9},
    "large object": lambda: {"type": "object", "properties": {"a": {}}, "maxProperties": 10**9},
    "large enum": lambda: {"enum": [f"value {number}" for number in range(100_000)]},
    "negated large enum": lambda: {"not": {"enum": [*range(50_000), *map(str, range(50_000))]}},
    "large enum of objects": lambda: {"enum": [{"a": number, "b": number % 7} for number in range(20_000)]},
    "wide oneOf": lambda: {"oneOf": [holding({"const": number}, "kind") for number in range(2000)]},
    "many optional keys": lambda: {
        "properties": {f"key{number}": {"type": "integer"} for number in range(10_000)}
    },
    "fine multiple": lambda: {"type": "number", "multipleOf": 0.123456789},
    "huge bound": lambda: {"type": "integer", "minimum": -(10**3000), "maximum": 10**3000},
}


_NAMES = [keyword.name for keyword in KEYWORDS] + [*ANNOTATIONS, "name", "parameters", "function", "", 0]
_JUNK = [
    *(None, True, False, 0, 1, -1, 2.5, 1e308, 5e-324, 10**30, float("nan"), float("inf"), (1,), {1}, b"a"),
    *(
        "",
        "a",
        "string",
        "function",
        "date",
        "(",
        "\\",
        "\ud800",
        "\0",
        "#",
        "#a",
        "#/",
        "#/%",
        "#/not",
        "#/allOf/x",
    ),
    *("urn:a", "//[", "a.json", "#/definitions", "#/definitions/p", "#/type", *DRAFTS.values()),
    *(
        [],
        [[]],
        [{}],
        ["a", "a"],
        ["\ud800"],
        [1],
        {},
        {"a": []},
        {"a": 1},
        {1: {}},
        {"\ud800": {}},
        {"$ref": "#"},
    ),
]


def compile_mutant(random):
    """Mangle a schema and use it. Returns whether it compiled; only a `StructgenError` is caught."""
    known = copy.deepcopy(random.choice(list(CASES.values()))[0])
    schema = random.choice([known, random_schema(random)])
    for _ in range(random.randint(1, 3)):
        holder = random.choice(list(_containers(schema)))
        junk = copy.deepcopy(random.choice([*_JUNK, random.choice(list(_containers(schema)))]))
        if isinstance(holder, list):
            holder.insert(0, junk)
        else:
            holder[random.choice(random.choice([_NAMES, list(holder) or _NAMES]))] = junk
    with warnings.catch_warnings(action="ignore"):
        try:
            grammar = structgen.compile(schema, additional_properties=random.random() < 0.5)
        except structgen.StructgenError:
            return False
    assert grammar.gbnf.encode()
    for data in (random_value(random) for _ in range(3)):
        with suppress(structgen.StructgenError):
            grammar.target.validate(json.dumps(grammar.target.dump(data)))
            grammar.target.verbatim_pointers(data)
    with suppress(structgen.StructgenError):
        assert isinstance(grammar.target.json_schema, dict)
    return True


def _containers(value):
    if isinstance(value, dict | list):
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from _containers(item)
