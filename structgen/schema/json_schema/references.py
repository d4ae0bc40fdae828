"""Where a `$ref` leads. Nothing is fetched: other documents come from a registry or from local files.

A pointer within the document is followed directly. Whatever involves a base URI is left to
`referencing`, which is imported only then.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

from structgen.errors import OptionError, SchemaError, StructgenError
from structgen.limits import Limits
from structgen.schema.json_schema.keywords import Draft, draft_of
from structgen.schema.shapes import child_pointer

if TYPE_CHECKING:
    from referencing import Registry, Resource
    from referencing._core import Resolver


@dataclass(eq=False, slots=True)
class Scope:
    """The draft and the base URI in force. Resolvers are made on first use, from `parent` and `schema`."""

    draft: Draft
    parent: Scope | None = None
    schema: Any = None
    resolver: Resolver[Any] | None = None

    def within(self, schema: dict[str, Any], pointer: str, *, is_resolved: bool) -> Scope:
        """The scope inside a subschema. If a reference led to it, its base URI is in force already."""
        draft = draft_of(schema, self.draft, pointer)
        if (keyword := _id_keyword(draft)) in schema and not _is_uri(schema[keyword]):
            raise SchemaError(
                f"{keyword!r} must be a URI; correct or remove it", pointer=f"{pointer}/{keyword}"
            )
        if not is_resolved and _has_base(schema, draft):
            return Scope(draft, self, schema)
        return self if draft == self.draft else Scope(draft, self, {})


class Found(NamedTuple):
    schema: Any
    pointer: str
    scope: Scope
    dynamic_scope: Hashable = None
    """Whatever else decides where the `$dynamicRef`s inside it lead."""


def _id_keyword(draft: Draft) -> str:
    return "id" if draft == Draft.DRAFT_4 else "$id"


def _is_uri(value: Any) -> bool:
    with suppress(ValueError):
        return isinstance(value, str) and bool(urlsplit(value))
    return False


def _has_base(schema: dict[str, Any], draft: Draft) -> bool:
    identifier = schema.get(_id_keyword(draft))
    return isinstance(identifier, str) and not identifier.startswith("#")


class Documents:
    """A schema, and the documents that it may refer to."""

    def __init__(self, schema: Any, pointer: str, path: Path | None, registry: Any, limits: Limits) -> None:
        self.root = Found(schema, pointer, Scope(draft_of(schema, Draft.UNNAMED, pointer)))
        self._path = path
        self._given = registry
        self._limits = limits
        self._files: dict[str, Resource[Any]] = {}
        self._places: dict[int, tuple[str, Draft]] = {}
        self._followed: dict[int, tuple[str, Found]] = {}
        self.is_dynamic = False
        if not (registry is None or isinstance(registry, Mapping)):
            raise OptionError(
                "registry must be a referencing.Registry or a mapping from URIs to schemas, "
                f"not {type(registry).__name__}"
            )

    def follow(self, schema: dict[str, Any], keyword: str, scope: Scope, pointer: str) -> Found:
        """Where the reference under `keyword` of `schema` leads."""
        reference = schema[keyword]
        if scope is self.root.scope and keyword == "$ref" and (found := self._follow_pointer(reference)):
            return found
        from referencing.exceptions import InvalidAnchor, NoSuchAnchor, PointerToNowhere, Unresolvable
        from referencing.jsonschema import lookup_recursive_ref

        try:
            resolver = self.resolver(scope)
            resolved = (
                lookup_recursive_ref(resolver) if keyword == "$recursiveRef" else resolver.lookup(reference)
            )
            found = self._found(resolved.contents, resolved.resolver, reference)
            self._followed.setdefault(id(schema), (keyword, found))
            return found
        except (PointerToNowhere, NoSuchAnchor, InvalidAnchor):
            reason = "leads nowhere; define it, or correct the reference"
        except Unresolvable as error:
            cause = error.__cause__ and error.__cause__.__cause__
            if isinstance(cause, StructgenError):
                raise cause from None
            reason = (
                "names a document that is not at hand, and nothing is fetched; "
                "pass it as registry={uri: schema}, or give the schema as a path if it is a file beside it"
            )
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            reason = f"cannot be followed ({error}); check it, and each $id and $anchor"
        raise SchemaError(f"{keyword} {reference!r} {reason}", pointer=pointer)

    def _follow_pointer(self, reference: str) -> Found | None:
        schema, pointer, scope, _ = self.root
        if reference == "#":
            return self.root
        if not reference.startswith("#/"):
            return None
        fragment = unquote(reference[1:])
        for segment in fragment[1:].split("/"):
            key = segment.replace("~1", "/").replace("~0", "~")
            if type(schema) is not dict or key not in schema:
                return None
            schema = schema[key]
            if type(schema) is dict and _has_base(schema, scope.draft):
                return None
        return Found(schema, pointer + fragment, scope)

    def _found(self, schema: Any, resolver: Resolver[Any], reference: str) -> Found:
        if isinstance(schema, dict) and id(schema) not in self._places:
            document = reference.partition("#")[0]
            self._note_places(resolver.lookup("").contents, f"{document}#")
        pointer, draft = self._places.get(id(schema), (reference, self.root.scope.draft))
        visited = [uri for uri, _ in resolver.dynamic_scope()] if self.is_dynamic else []
        return Found(
            schema, pointer, Scope(draft, resolver=resolver), tuple(dict.fromkeys(reversed(visited)))
        )

    def _note_places(self, document: Any, pointer: str) -> None:
        pending = [(document, pointer, self.root.scope.draft)]
        while pending:
            value, pointer, draft = pending.pop()
            if id(value) in self._places:
                continue
            if isinstance(value, dict):
                draft = draft_of(value, draft, pointer)
                self.is_dynamic |= "$dynamicAnchor" in value or "$recursiveAnchor" in value
            self._places[id(value)] = pointer, draft
            members = (
                value.items()
                if isinstance(value, dict)
                else enumerate(value)
                if isinstance(value, list)
                else ()
            )
            pending += [
                (item, child_pointer(pointer, key), draft)
                for key, item in members
                if isinstance(item, dict | list)
            ]

    def bundled(self) -> Any:
        """A copy of the schema in which every `$ref` that was followed is a pointer into that copy."""
        extra: dict[str, Any] = {}
        names: dict[int, str] = {}

        def local(found: Found) -> str:
            if found.pointer[:1] in ("", "/") and found.pointer.startswith(self.root.pointer):
                return f"#{found.pointer.removeprefix(self.root.pointer)}"
            if id(found.schema) not in names:
                stem = found.pointer.rstrip("#").rpartition("/")[2].partition(".")[0]
                name = names[id(found.schema)] = f"{stem}-{len(names) + 1}"
                extra[name] = copy(found.schema)
            return f"#/$defs/{names[id(found.schema)]}"

        def copy(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(copy, value))
            if not isinstance(value, dict):
                return value
            members = {key: copy(item) for key, item in value.items()}
            if self._followed and isinstance(members.get("$id"), str):
                del members["$id"]
            if id(value) in self._followed:
                keyword, found = self._followed[id(value)]
                del members[keyword]
                members["$ref"] = local(found)
            return members

        try:
            schema = copy(self.root.schema)
        except RecursionError:
            raise self._limits.exceeded("nesting", "the depth of the schema") from None
        if extra:
            schema["$defs"] = schema.get("$defs", {}) | extra
        return schema

    def resolver(self, scope: Scope) -> Resolver[Any]:
        if scope.resolver is None:
            if scope.parent is None:
                scope.resolver = self._root_resolver
            else:
                scope.resolver = self.resolver(scope.parent).in_subresource(
                    _resource(scope.schema, scope.draft)
                )
        return scope.resolver

    @cached_property
    def _root_resolver(self) -> Resolver[Any]:
        from referencing import Registry

        self._note_places(self.root.schema, self.root.pointer)
        root = _resource(self.root.schema, self.root.scope.draft)
        base = "" if self._path is None else self._path.resolve().as_uri()
        registry: Registry[Any] = Registry(retrieve=self._retrieve)  # type: ignore[call-arg]
        registry = registry.with_resource(base, root)
        # If a part is malformed, only a reference that needs the identifiers will fail, and be reported.
        with suppress(AttributeError, TypeError, ValueError):
            registry = registry.crawl()
        return registry.resolver(base).in_subresource(root)

    def _retrieve(self, uri: str) -> Resource[Any]:
        if uri not in self._files:
            document = self._document(uri)
            self._files[uri] = _resource(document, draft_of(document, self.root.scope.draft))
            self._note_places(document, f"{uri.rpartition('/')[2] if uri.startswith('file:') else uri}#")
        return self._files[uri]

    def _document(self, uri: str) -> Any:
        from jsonschema_specifications import REGISTRY as METASCHEMAS
        from referencing import Registry, Resource
        from referencing.exceptions import NoSuchResource

        for registry in (self._given or {}, METASCHEMAS):
            for name in (uri, f"{uri}#"):
                if name in registry:
                    document = registry[name]
                    return document.contents if isinstance(document, Resource) else document
        if (file := self._file_for(uri)) is not None:
            from structgen.schema.json_schema.documents import load_document

            return load_document(file, self._limits)
        if isinstance(self._given, Registry):
            return self._given.get_or_retrieve(uri).value.contents
        raise NoSuchResource(ref=uri)  # type: ignore[call-arg]

    def _file_for(self, uri: str) -> Path | None:
        """For a schema from a file, the file that a URI means: by its path, or relative to the `$id`."""
        if self._path is None:
            return None
        if uri.startswith("file:"):
            from urllib.request import url2pathname

            return Path(url2pathname(urlsplit(uri).path))
        base = (_resource(self.root.schema, self.root.scope.draft).id() or "").rpartition("/")[0]
        if not base or not uri.startswith(f"{base}/"):
            return None
        beside = self._path.parent / unquote(uri[len(base) + 1 :])
        return beside if beside.is_file() else None


def _resource(schema: Any, draft: Draft) -> Resource[Any]:
    from referencing.jsonschema import specification_with

    return specification_with(draft.uri).create_resource(schema)
