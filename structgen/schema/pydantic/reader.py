"""A core schema to a shape: the nodes that wrap or choose between others, and the way to all the rest."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from typing import Any

from pydantic_core import SchemaValidator, ValidationError

from structgen import regular
from structgen.errors import SchemaError
from structgen.limits import Limits
from structgen.schema.annotations import Annotations, Described
from structgen.schema.grounded import GroundedShapes
from structgen.schema.markers import GROUNDED, VERBATIM
from structgen.schema.pydantic import containers, library
from structgen.schema.pydantic.place import (
    ANY_LITERAL,
    HiddenError,
    Node,
    NoJsonError,
    Place,
    choices_of,
    is_hidden,
    is_marked,
)
from structgen.schema.pydantic.scalars import numbers, strings, temporal, urls
from structgen.schema.pydantic.scalars.embedded import embedded
from structgen.schema.shapes import (
    ANY,
    BOOLEAN,
    NULL,
    Ref,
    Shape,
    enumeration,
    union,
)

_NONE: frozenset[str] = frozenset()
_BOUNDS = frozenset(["ge", "gt", "le", "lt"])
_NUMERIC = _BOUNDS | {"multiple_of"}
_LENGTHS = frozenset(["min_length", "max_length"])

# Each type's reader, and the constraints that it understands.
_SCALARS: dict[str, tuple[Callable[[Node, Place], Shape], frozenset[str]]] = {
    "any": (lambda node, place: ANY, _NONE),
    "none": (lambda node, place: NULL, _NONE),
    "bool": (lambda node, place: BOOLEAN, _NONE),
    "int": (numbers.read_int, _NUMERIC),
    "float": (numbers.read_float, _NUMERIC),
    "decimal": (numbers.read_decimal, _NUMERIC | {"max_digits", "decimal_places"}),
    "fraction": (numbers.read_fraction, _NUMERIC),
    "complex": (numbers.read_complex, _NONE),
    "str": (strings.read_str, _LENGTHS | {"pattern"}),
    "bytes": (strings.read_bytes, _LENGTHS),
    "uuid": (strings.read_uuid, _NONE),
    "date": (temporal.read_date, _BOUNDS),
    "time": (temporal.read_time, _BOUNDS),
    "datetime": (temporal.read_datetime, _BOUNDS),
    "timedelta": (temporal.read_timedelta, _NUMERIC),
    "url": (urls.read_url, frozenset(["max_length"])),
    "multi-host-url": (urls.read_url, frozenset(["max_length"])),
}
_CONTAINERS: dict[str, tuple[Callable[[TypeReader, Node, Place], Shape], frozenset[str]]] = {
    **dict.fromkeys(["list", "deque", "generator"], (containers.read_list, _LENGTHS)),
    **dict.fromkeys(["set", "frozenset"], (containers.read_set, _LENGTHS)),
    **dict.fromkeys(["dict", "ordered-dict", "counter", "frozendict"], (containers.read_dict, _LENGTHS)),
    **dict.fromkeys(["model-fields", "typed-dict", "dataclass-args"], (containers.read_record, _NONE)),
    **dict.fromkeys(["named-tuple", "call"], (containers.read_named_tuple, _NONE)),
    "tuple": (containers.read_tuple, _LENGTHS),
}
_PLAIN_IN_PYTHON = frozenset(["any", "none", "bool", "int", "float", "str", "list", "dict", "literal"])
_RECORDS = frozenset(["model-fields", "typed-dict"])
"""With the types above, those that strict mode accepts as `json.loads` would give them."""


class TypeReader:
    """Given `annotations` by the `id` of each node, it wraps each node's shape in a `Described`."""

    def __init__(self, limits: Limits, annotations: Mapping[int, Annotations] | None = None) -> None:
        self._limits = limits
        self._annotations = annotations
        self._definitions: dict[str, Node] = {}
        self._refs: dict[Hashable, Ref | NoJsonError] = {}
        self._unions: dict[tuple[Shape, ...], Shape] = {}
        self._grounded = GroundedShapes()

    def root(self, node: Node) -> Shape:
        try:
            shape = self.read(node, Place(self._limits))
        except RecursionError:
            raise SchemaError("the type is nested too deeply to read; flatten it") from None
        self._grounded.check(
            self._limits,
            "Grounded takes int, float, Decimal, date, time or datetime",
            for_strings="for text, use Verbatim",
            for_containers="put it on the items or fields themselves, as in list[Grounded[int]]",
        )
        return shape

    def read(self, node: Node, place: Place) -> Shape:
        """Raises `NoJsonError` rather than giving a shape without values."""
        if is_hidden(node):
            raise HiddenError(
                "SkipJsonSchema hides this from the model, so nothing can fill it; give the field a default",
                pointer=place.pointer,
            )
        place = place.annotated(node)
        shape = self._definition(node, place) if "ref" in node else self._read(node, place)
        return self.annotated(shape, node, place)

    def annotated(self, shape: Shape, node: Node, place: Place) -> Shape:
        """`shape` with what the metadata of `node`, a type or a field, adds to it."""
        if is_marked(node, GROUNDED):
            if place.in_string:
                raise SchemaError(
                    "a value inside Json[...] cannot be Grounded; use the inner type without Json",
                    pointer=place.pointer,
                )
            shape = self._grounded.mark(shape, place.origin(GROUNDED))
        if self._annotations is None or place.in_string:
            return shape
        return Described("", shape, place.pointer, self._annotations.get(id(node)) or Annotations())

    def _definition(self, node: Node, place: Place) -> Shape:
        config = None if "config" in node else id(place.config)
        flags = place.after_python, place.verbatim, place.in_string
        key = node["ref"], config, repr(place.constraints), place.tags, flags
        if key not in self._refs:
            name = getattr(node.get("cls"), "__name__", node["ref"].partition(":")[0].rpartition(".")[2])
            self._refs[key] = ref = Ref(name, pointer=place.pointer)
            try:
                ref.target = self._read(node, place)
            except NoJsonError as error:
                self._refs[key] = error
        if isinstance(known := self._refs[key], NoJsonError):
            raise known
        return known

    def resolved(self, node: Node) -> Node:
        return self._definitions[node["schema_ref"]] if node["type"] == "definition-ref" else node

    def accepts(self, node: Node, data: Any, place: Place) -> bool:
        """Whether Pydantic takes `data` for `node`. For the few nodes whose rules are too odd to restate."""
        return bool(self._accepted(node, [data], place))

    def _accepted(self, node: Node, candidates: list[Any], place: Place) -> list[Any]:
        definitions = [other for name, other in self._definitions.items() if name != node.get("ref")]
        schema: Any = {
            "type": "definitions",
            "schema": node,
            "definitions": definitions if "keys_schema" in node else [],
        }
        validator = SchemaValidator(schema, {"strict": bool(place.config.get("strict"))})
        accepted = []
        for data in candidates:
            with suppress(ValidationError, TypeError, ValueError):
                validator.validate_json(json.dumps(data, allow_nan=False))
                accepted.append(data)
        return accepted

    def _read(self, node: Node, place: Place) -> Shape:
        kind = node["type"]
        if kind == "call" and not (
            isinstance(node["function"], type) and issubclass(node["function"], tuple)
        ):
            raise SchemaError(
                "validating a function as a type would call it; pass the function itself as the target",
                pointer=place.pointer,
            )
        if kind in _SCALARS or kind in _CONTAINERS:
            return self._if_strict(self._constrained(node, place), node, place)
        match kind:
            case "definitions":
                self._definitions |= {definition["ref"]: definition for definition in node["definitions"]}
                return self.read(node["schema"], place)
            case "definition-ref":
                return self.read(self.resolved(node), place)
            case "model" | "dataclass":
                inner = replace(place, config=node.get("config", {}))
                inner = replace(inner, after_python=True) if node.get("custom_init") else inner
                shape = self.read(node["schema"], inner)
                return (
                    self._if_strict(shape, node, replace(place, config=inner.config))
                    if kind == "dataclass"
                    else shape
                )
            case "default" | "custom-error":
                return self.read(node["schema"], place)
            case "json-or-python":
                return self.read(node["json_schema"], place)
            case "lax-or-strict":
                return self.read(
                    node["strict_schema" if place.setting(node, "strict") else "lax_schema"], place
                )
            case "nullable":
                return self._union([node["schema"], {"type": "none"}], place, is_optional=True)
            case "union":
                return self._union(choices_of(node), place)
            case "tagged-union":
                place = replace(place, tags=place.tags | _tag_keys(node["discriminator"]))
                return self._union(
                    list({id(each): each for each in node["choices"].values()}.values()), place
                )
            case "literal" | "enum":
                return self._if_strict(self._listed(node, place), node, place)
            case "json":
                inner = replace(place.child("contentSchema"), after_python=False, in_string=True)
                return embedded(self.read(node.get("schema", {"type": "any"}), inner), place)
            case "chain":
                return self._chain(node["steps"], place)
            case "function-after" | "function-before" | "function-wrap" | "function-plain":
                return self._function(node, place)
            case "is-instance" | "is-subclass" | "callable" | "missing-sentinel" | "ellipsis" | "invalid":
                what = getattr(node.get("cls"), "__name__", kind)
                if place.after_python:
                    return place.loose(ANY, "type", f"only a validator knows which JSON makes a {what}")
                raise place.no_json(f"no JSON validates as {what}; give the field a default, or another type")
        return place.loose(
            ANY, "type", f"Pydantic's {kind!r} schema is not known to this version of structgen"
        )

    def _constrained(self, node: Node, place: Place) -> Shape:
        kind = node["type"]
        _, supported = _SCALARS.get(kind) or _CONTAINERS[kind]
        node, left = place.merge_into(node, supported) if place.constraints else (node, [])
        if kind in _CONTAINERS:
            shape = _CONTAINERS[kind][0](self, node, place)
        else:
            try:
                shape = _SCALARS[kind][0](node, place)
            except regular.InexactError as error:
                shape = _SCALARS[kind][0]({"type": kind}, place)
                for origin in place.origins(node):
                    shape = place.loose(shape, origin.keyword, error.message)
        if kind == "none" and left:
            raise place.no_json(f"Pydantic cannot check {left[0]} of None; put it on the inner type")
        if place.verbatim and kind not in ("str", "none"):
            raise SchemaError(f"only a str can be {VERBATIM}; use Verbatim there", pointer=place.pointer)
        if place.verbatim and place.in_string:
            raise SchemaError(
                "a string inside Json[...] cannot be Verbatim; use the inner type without Json",
                pointer=place.pointer,
            )
        return _with_unenforced(shape, left, place)

    def _if_strict(self, shape: Shape, node: Node, place: Place) -> Shape:
        if (
            place.after_python
            and place.setting(node, "strict")
            and node["type"] not in _PLAIN_IN_PYTHON | _RECORDS
        ):
            reason = f"after a before or wrap validator, strict mode takes no JSON as a {node['type']}"
            return place.loose(shape, "strict", f"{reason}; convert it in the validator, or set strict=False")
        return shape

    def _union(self, nodes: list[Node], place: Place, *, is_optional: bool = False) -> Shape:
        options = []
        failures = []
        for node in nodes:
            try:
                options.append(self.read(node, place))
            except NoJsonError as error:
                if is_optional and isinstance(error, HiddenError):
                    raise  # Pydantic hides the null too.
                failures.append(error)
        if failures and not options:
            raise failures[0]
        shape = union(dict.fromkeys(options))
        if all(isinstance(option, Ref) for option in options):
            # Pydantic repeats a union of models wherever it is used. The grammar needs it once.
            return self._unions.setdefault(tuple(options), shape)
        return shape

    def _listed(self, node: Node, place: Place) -> Shape:
        members = node["expected" if node["type"] == "literal" else "members"]
        values = [member.value if isinstance(member, Enum) else member for member in members]
        if not all(
            type(member) in (str, int, bool) for member in (members if "expected" in node else values)
        ):
            accepted = self._accepted(node, values, place)
            if place.after_python and not accepted:
                scalars = [value for value in values if isinstance(value, str | int | float)]
                return place.loose(enumeration(scalars), "type", "a validator has to turn it into the member")
            values = accepted
        if not values:
            raise place.no_json(
                f"no JSON validates as {members[0]!r}; use values that JSON has, "
                "and derive an Enum from str or int to use its members in a Literal"
            )
        return _with_unenforced(enumeration(values), [name for name, _ in place.constraints], place)

    def _chain(self, steps: list[Node], place: Place) -> Shape:
        """Later steps check the result of the first. Those that Pydantic adds itself hold constraints."""
        first, *later = steps
        is_opaque = False
        for step in later:
            while step["type"] == "function-wrap":
                step = step["schema"]
            place = place.constrained(step)
            is_opaque |= step["type"] not in ("str", "int", "float", "dict") and "function" not in step
        shape = self.read(first, place)
        return place.loose(shape, "type", "its value passes through further types") if is_opaque else shape

    def _function(self, node: Node, place: Place) -> Shape:
        function = library.function_of(node)
        if (shape := library.known_type(function, place)) is not None:
            shape = library.with_text_lengths(shape, node, place)
            return _with_unenforced(shape, [name for name, _ in place.constraints], place)
        name = library.name_of(function)
        if name == "fraction_validator":  # Before Pydantic had a core schema for fractions.
            return self.read({"type": "fraction"}, place)
        declared = node.get("json_schema_input_schema")
        if declared is not None and declared["type"] != "any":
            replaced = node.get("schema") or node.get("serialization", {}).get("schema") or {}
            shape = self.read(declared, replace(place.child(), verbatim=place.verbatim).annotated(replaced))
            is_grounded = is_marked(replaced, GROUNDED)
            return self._grounded.mark(shape, place.origin(GROUNDED)) if is_grounded else shape
        if node["type"] == "function-plain":
            return place.loose(
                self._annotated_type(node, place), "type", f"only {name} knows what it accepts"
            )
        if node["type"] == "function-after":
            place = place.constrained(library.constraints_of(function))
        elif not name.startswith(("_BaseUrl", "_BaseMultiHostUrl")):
            place = replace(place, after_python=True)
        shape = self.read(node["schema"], place)
        return place.loose(shape, "type", f"{name} checks more") if library.checks_more(function) else shape

    def _annotated_type(self, node: Node, place: Place) -> Shape:
        """A plain validator replaces the type that it annotates, which only the serializer then knows."""
        original = node.get("serialization", {}).get("schema")
        with suppress(NoJsonError):
            return self.read(original, place) if original else ANY
        return ANY


def _with_unenforced(shape: Shape, constraints: list[str], place: Place) -> Shape:
    for name in constraints:
        shape = place.loose(shape, name, "it applies to what a validator returns, not to the JSON")
    return shape


def _tag_keys(discriminator: Any) -> frozenset[str]:
    if callable(discriminator):
        return frozenset([ANY_LITERAL])
    if isinstance(discriminator, str):
        return frozenset([discriminator])
    paths = discriminator if isinstance(discriminator[0], list) else [discriminator]
    return frozenset(path[0] for path in paths)
