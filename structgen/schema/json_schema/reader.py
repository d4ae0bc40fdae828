"""JSON Schema to shapes. Each draft is read by its own rules, and only what the root can reach is read.

The keywords of a subschema are one intersection, in the order in which they are written.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from typing import Any

from structgen.errors import SchemaError
from structgen.limits import Limits
from structgen.schema.algebra.signatures import Signatures
from structgen.schema.annotations import Described, annotations_of
from structgen.schema.grounded import GroundedShapes
from structgen.schema.json_schema import assertions, lint
from structgen.schema.json_schema.discriminators import Discriminators
from structgen.schema.json_schema.keywords import Draft, is_nullable, kinds_in
from structgen.schema.json_schema.references import Documents, Found, Scope
from structgen.schema.json_schema.subschema import Subschema, describe
from structgen.schema.shapes import (
    ANY,
    ARRAY,
    BOOLEAN,
    INTEGER,
    NOTHING,
    NULL,
    NUMBER,
    OBJECT,
    STRING,
    Array,
    Contains,
    ExactlyOne,
    Excluded,
    Members,
    Not,
    Object,
    Ref,
    Shape,
    Unevaluated,
    Union,
    child_pointer,
    constant,
    enumeration,
    intersection,
    source_mark_in,
    union,
)

_PLAIN: dict[str, Shape] = {
    "object": OBJECT,
    "array": ARRAY,
    "string": STRING,
    "number": NUMBER,
    "integer": INTEGER,
    "boolean": BOOLEAN,
    "null": NULL,
}
_EVERY_TYPE = [name for name in _PLAIN if name != "integer"]
_NOT_OBJECTS = (ARRAY, STRING, NUMBER, BOOLEAN, NULL)


class SchemaReader:
    """Reads one schema. `warnings` then holds a pointer and a message for each keyword that looks mistaken.

    Under `unevaluatedProperties` and `unevaluatedItems` it matters which branches hold, not only that
    one does. There the reader is `tracking`, and gives each set of branches an alternative of its own.

    With `describes`, each subschema's shape is wrapped in a `Described`.
    """

    def __init__(self, documents: Documents, limits: Limits, *, describes: bool = False) -> None:
        self._describes = describes
        self.warnings: list[tuple[str, str]] = []
        self.discriminators = Discriminators()
        self._documents = documents
        self._limits = limits
        self._refs: dict[Hashable, Ref] = {}
        self._unread: list[tuple[Ref, Found, bool]] = []
        self._tests: list[Shape] = []
        self._grounded = GroundedShapes()
        self._size = 0
        self._signature = Signatures()

    def read(self) -> Shape:
        root = self._ref(self._documents.root, "root", tracking=False)
        while self._unread:
            ref, found, tracking = self._unread.pop()
            ref.target = self._shape(found.schema, found.pointer, found.scope, 0, tracking)
        if origin := source_mark_in(union(self._tests)):
            raise SchemaError(
                f"{origin.keyword!r} cannot stand under 'propertyNames' or 'not', as only a value is copied "
                "from the source; remove it, or make such keys the values of a list of objects",
                pointer=child_pointer(*origin),
            )
        self.discriminators.settle(self._limits)
        self.warnings = self.warnings or list(lint.about_the_whole(self._documents.root))
        self._grounded.check(
            self._limits,
            "'x-grounded' needs the type integer or number, or string with the format date, time, "
            "date-time or decimal",
            for_strings="add the format, or use 'x-verbatim' for text",
            for_containers="give the type, or put it on the items or properties themselves",
        )
        return root

    def _ref(self, found: Found, name: str, tracking: bool) -> Ref:
        key = id(found.schema), found.dynamic_scope or None, tracking
        if key not in self._refs:
            self._refs[key] = Ref(name, pointer=found.pointer)
            self._unread.append((self._refs[key], found, tracking))
        return self._refs[key]

    def _shape(self, schema: Any, pointer: str, scope: Scope, depth: int, tracking: bool = False) -> Shape:
        if not isinstance(schema, dict):
            if isinstance(schema, bool):
                return ANY if schema else NOTHING
            remedy = f'; write {{"type": "{schema}"}}' if isinstance(schema, str) and schema in _PLAIN else ""
            raise SchemaError(
                f"a schema must be an object or a boolean, not {describe(schema)}{remedy}", pointer=pointer
            )
        self._size += 1
        if depth > self._limits.nesting:
            raise self._limits.exceeded("nesting", "the depth of the schema", pointer=pointer)
        if self._size > self._limits.rules:
            raise self._limits.exceeded("rules", "the number of subschemas", pointer=pointer)
        if "$schema" in schema or "$id" in schema or "id" in schema:
            scope = scope.within(schema, pointer, is_resolved=not depth)
        node = Subschema(schema, pointer, scope, depth + 1)
        if scope.draft <= Draft.DRAFT_7 and "$ref" in schema:
            if len(schema) > 1:
                self.warnings += lint.hidden_keywords(node)
            prose = {key: schema[key] for key in ("title", "description", "examples") if key in schema}
            shape: Shape = self._reference(node, "$ref", tracking)
            shape = union([shape, NULL]) if is_nullable(schema, scope.draft) else shape
            return self._described(shape, prose, pointer)
        known = kinds_in(scope.draft)
        kinds = set(map(known.get, schema))
        if None in kinds:
            self.warnings += lint.unknown_keywords(node)
        unevaluated = scope.draft >= Draft.DRAFT_2019 and (
            "unevaluatedProperties" in schema or "unevaluatedItems" in schema
        )
        shape = self._typed(node, kinds)
        if "applicator" in kinds:
            shape = intersection(self._conjuncts(node, shape, tracking or unevaluated))
        if "enum" in schema or "const" in schema:
            shape = intersection([*self._listed(node), shape])
        if "x-grounded" in schema and node.flag("x-grounded"):
            shape = self._grounded.mark(shape, node.origin("x-grounded"))
        if unevaluated:
            rests = [
                self._child(node, key) if key in schema else None
                for key in ("unevaluatedProperties", "unevaluatedItems")
            ]
            shape = Unevaluated(shape, rests[0], rests[1], pointer)
        if "nullable" in schema and scope.draft == Draft.UNNAMED:
            node.flag("nullable")
        if is_nullable(schema, scope.draft):
            shape = union([shape, NULL])
        return self._described(shape, schema, pointer)

    def _described(self, shape: Shape, keywords: dict[str, Any], pointer: str) -> Shape:
        return Described("", shape, pointer, annotations_of(keywords)) if self._describes else shape

    def _child(self, node: Subschema, keyword: str, tracking: bool = False) -> Shape:
        schema = node.keywords.get(keyword, True)
        return self._shape(schema, f"{node.pointer}/{keyword}", node.scope, node.depth, tracking)

    def _negated(self, node: Subschema, keyword: str) -> Not:
        """The values, or keys, that fail a subschema. No text is ever written from that subschema."""
        self._tests.append(shape := self._child(node, keyword))
        return Not(shape, node.origin(keyword))

    def _children(self, node: Subschema, keyword: str, tracking: bool = False) -> tuple[Shape, ...]:
        shapes = []
        for index, schema in enumerate(node.array(keyword, may_be_empty=keyword == "items")):
            shapes.append(
                self._shape(schema, f"{node.pointer}/{keyword}/{index}", node.scope, node.depth, tracking)
            )
        return tuple(shapes)

    def _branches(self, node: Subschema, keyword: str, tracking: bool) -> tuple[Shape, ...]:
        shapes = self._children(node, keyword, tracking)
        if "discriminator" in node.keywords:
            return self.discriminators.tagged(node, keyword, shapes)
        return shapes

    def _named_children(self, node: Subschema, keyword: str) -> dict[str, Shape]:
        shapes = {}
        pointer = f"{node.pointer}/{keyword}"
        for key, schema in node.mapping(keyword).items():
            shapes[key] = self._shape(schema, child_pointer(pointer, key), node.scope, node.depth)
        return shapes

    def _listed(self, node: Subschema) -> Iterator[Shape]:
        if "enum" in node.keywords:
            values = node.array("enum", may_be_empty=True)
            node.check_data("enum", self._limits)
            yield enumeration(values, node.origin("enum"))
        if "const" in node.keywords and node.scope.draft >= Draft.DRAFT_6:
            node.check_data("const", self._limits)
            yield constant(node.keywords["const"])

    def _typed(self, node: Subschema, kinds: set[str | None]) -> Shape:
        """What `type`, and the keywords for each type, allow."""
        if "type" in node.keywords:
            names = node.types()
            if "x-verbatim" in node.keywords and "string" not in names:
                warning = "'x-verbatim' has no effect on this type; put it on the strings themselves"
                self.warnings.append((f"{node.pointer}/x-verbatim", warning))
        elif kinds.isdisjoint(_PLAIN):
            return ANY
        else:
            names = _EVERY_TYPE
        options: list[Shape] = []
        for name in names:
            if name == "integer" and "number" in names:
                continue
            if ("number" if name == "integer" else name) not in kinds:
                options.append(_PLAIN[name])
            elif name == "object":
                options.append(self._object(node))
            elif name == "array":
                options.append(self._array(node))
            elif name == "string":
                options.append(assertions.string(node, self._limits))
            else:
                options.append(assertions.number(node, integer=name == "integer"))
        return options[0] if len(options) == 1 else union(options)

    def _object(self, node: Subschema) -> Shape:
        schema = node.keywords
        properties = self._named_children(node, "properties")
        shape = Object(properties, declared=tuple(properties) if "properties" in schema else None)
        shape.pointer = node.pointer
        if "required" in schema:
            shape.required = node.names("required", schema["required"])
        if "minProperties" in schema or "maxProperties" in schema:
            shape.min_properties = node.count("minProperties") or 0
            shape.max_properties = node.count("maxProperties")
            shape.origins = node.origins("minProperties", "maxProperties")
        # These hold for the declared keys too, so they are an object of their own.
        rules = []
        unmatched: Shape = ANY
        if "patternProperties" in schema:
            origin = node.origin("patternProperties")
            # Patterns with like values share a rule, as it does not matter where those overlap.
            alike: dict[int, tuple[list[Shape], Shape]] = {}
            for pattern, value in self._named_children(node, "patternProperties").items():
                patterns, _ = alike.setdefault(self._signature(value), ([], value))
                patterns.append(assertions.matching(pattern, origin, self._limits))
            rules += [Members(union(patterns, origin), value, origin) for patterns, value in alike.values()]
            unmatched = Not(union(rule.keys for rule in rules), origin)
        if "propertyNames" in schema and node.scope.draft >= Draft.DRAFT_6:
            others = self._negated(node, "propertyNames")
            rules.append(Members(others, NOTHING, others.origin, declares=False))
        if "additionalProperties" in schema:
            rest = self._child(node, "additionalProperties")
            shape.others = (Members(unmatched, rest, node.origin("additionalProperties")),)
        return intersection([shape, Object(others=tuple(rules))]) if rules else shape

    def _array(self, node: Subschema) -> Shape:
        schema, draft = node.keywords, node.scope.draft
        head, rest = "prefixItems", "items"
        if isinstance(schema.get("items"), list):
            if draft >= Draft.DRAFT_2020:
                raise node.wrong(
                    "items",
                    "one schema",
                    "write a tuple as 'prefixItems', or name an earlier draft in '$schema'",
                )
            head, rest = "items", "additionalItems"
        shape = Array(
            self._child(node, rest), min_items=node.count("minItems") or 0, max_items=node.count("maxItems")
        )
        if head in schema and head in kinds_in(draft):
            shape.prefix = self._children(node, head)
        shape.evaluated = math.inf if rest in schema else len(shape.prefix)
        if node.flag("uniqueItems"):
            shape.unique = node.origin("uniqueItems")
        if "contains" in schema and draft >= Draft.DRAFT_6:
            count = Contains(
                self._child(node, "contains"), node.origin("contains"), declares=draft >= Draft.DRAFT_2020
            )
            if draft >= Draft.DRAFT_2019:
                least = node.count("minContains")
                count = count._replace(
                    minimum=1 if least is None else least, maximum=node.count("maxContains")
                )
            shape.contains = (count,)
        return shape

    def _conjuncts(self, node: Subschema, typed: Shape, tracking: bool) -> list[Shape]:
        known = kinds_in(node.scope.draft)
        parts = [] if "properties" in node.keywords else [typed]
        for keyword in node.keywords:
            if keyword == "properties":
                parts.append(typed)
            elif known.get(keyword) == "applicator":
                parts += self._applicator(node, keyword, tracking)
        return parts

    def _applicator(self, node: Subschema, keyword: str, tracking: bool) -> tuple[Shape, ...]:
        origin = node.origin(keyword)
        match keyword:
            case "allOf":
                return self._children(node, keyword, tracking)
            case "anyOf":
                options = self._branches(node, keyword, tracking)
                also = [Union((ANY, option), origin) for option in options if tracking and len(options) > 1]
                return Union(options, origin), *also
            case "oneOf":
                return (ExactlyOne(self._branches(node, keyword, tracking), origin),)
            case "not":
                return (self._negated(node, keyword),)
            case "if":
                test, then, otherwise = (self._child(node, key, tracking) for key in ("if", "then", "else"))
                if then is ANY and otherwise is ANY and not tracking:
                    return ()
                return (
                    Union((intersection([test, then]), intersection([Not(test, origin), otherwise])), origin),
                )
            case "$ref" | "$dynamicRef" | "$recursiveRef":
                return (self._reference(node, keyword, tracking),)
        return tuple(self._dependencies(node, keyword, tracking))

    def _dependencies(self, node: Subschema, keyword: str, tracking: bool) -> Iterator[Shape]:
        origin = node.origin(keyword)
        excluded = []
        for key, demand in node.mapping(keyword).items():
            if keyword == "dependentRequired" or (keyword == "dependencies" and isinstance(demand, list)):
                needed = node.names(keyword, demand)
                excluded += [
                    Excluded(Object({name: NOTHING}, (key,)), origin) for name in needed if name != key
                ]
            else:
                pointer = child_pointer(f"{node.pointer}/{keyword}", key)
                then = self._shape(demand, pointer, node.scope, node.depth, tracking)
                present = intersection([Object(required=(key,)), then])
                yield Union((Object({key: NOTHING}), present, *_NOT_OBJECTS), origin)
        if excluded:
            yield Union((Object(excluded=tuple(excluded)), *_NOT_OBJECTS), origin)

    def _reference(self, node: Subschema, keyword: str, tracking: bool) -> Ref:
        reference = node.text(keyword)
        found = self._documents.follow(node.keywords, keyword, node.scope, f"{node.pointer}/{keyword}")
        return self._ref(found, reference.rstrip("#").rpartition("/")[2].removesuffix(".json"), tracking)
