"""What a command line names as a target: a schema, a grammar file, or a type in Python code."""

import dataclasses
import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from typer import Argument, Option

import structgen
from structgen.cli.terminal import tell
from structgen.errors import InputError, OptionError, StructgenError
from structgen.files import read_text
from structgen.limits import Limits

if TYPE_CHECKING:
    from structgen.grammar import Grammar
    from structgen.pipeline.task import Recipe

FORMS = (
    "a JSON or YAML schema, a .gbnf or .lark grammar, module:Class, file.py:Class, JSON text, or - for stdin"
)
SCHEMA_SUFFIXES = (".json", ".yaml", ".yml")
PYTHON_NAME = re.compile(r"(?P<module>.+\.py|[\w.]+):(?P<name>[^\W\d][\w.]*)")

Whitespace = Literal["compact", "spaced", "flexible"]
WhitespaceFlag = Annotated[Whitespace, Option(help="The layout of the JSON.")]
TargetArgument = Annotated[str, Argument(metavar="TARGET", help=f"{FORMS[0].upper()}{FORMS[1:]}.")]


class SchemaFlags(NamedTuple):
    strict: Annotated[
        bool, Option("--strict", help="Refuse a schema that the grammar cannot enforce in full.")
    ] = False
    additional_properties: Annotated[
        bool,
        Option(
            "--additional-properties", help="Allow undeclared keys wherever the schema does not forbid them."
        ),
    ] = False
    key_order: Annotated[
        Literal["declared", "any"], Option(help="The order in which an object's keys may come.")
    ] = "declared"
    ref: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A schema that a remote $ref names by its $id. May be repeated."),
    ] = None
    limit: Annotated[
        list[str] | None, Option(metavar="NAME=N", help="Change a size limit. May be repeated.")
    ] = None

    @property
    def limits(self) -> Limits:
        names = [field.name for field in dataclasses.fields(Limits)]
        changed = {}
        for setting in self.limit or ():
            name, _, value = setting.partition("=")
            if name not in names or not (value.isdecimal() and len(value) < 19):
                raise OptionError(f"--limit takes NAME=N, not {setting!r}; the names are {', '.join(names)}")
            changed[name] = int(value)
        return Limits(**changed)

    def compile(self, target: str, whitespace: Whitespace) -> "Grammar":
        with _naming(target):
            return structgen.compile(load_target(target, self.limits), **self._keywords(whitespace))

    def recipe(self, target: str, whitespace: Whitespace) -> "Recipe":
        from structgen.pipeline.task import Recipe

        with _naming(target):
            return Recipe(load_target(target, self.limits), self._keywords(whitespace))

    def _keywords(self, whitespace: Whitespace) -> dict[str, Any]:
        return {
            "whitespace": whitespace,
            "additional_properties": self.additional_properties,
            "key_order": self.key_order,
            "strict": self.strict,
            "registry": self._registry(),
            "limits": self.limits,
        }

    def _registry(self) -> Any:
        if not self.ref:
            return None
        from structgen.schema.json_schema.documents import load_document

        registry = {}
        for path in self.ref:
            schema = load_document(path, self.limits)
            address = schema.get("$id", schema.get("id")) if isinstance(schema, dict) else None
            if not isinstance(address, str):
                raise InputError("a schema given by --ref needs the $id that refers to it", path=str(path))
            registry[address.removesuffix("#")] = schema
        return registry


def target_name(target: str) -> str | None:
    return "standard input" if target == "-" else None if _is_json_text(target) else target


@contextmanager
def _naming(target: str) -> Iterator[None]:
    try:
        yield
    except StructgenError as error:
        if error.path is None and not isinstance(error, OptionError):
            error.path = target_name(target)
        raise


def is_file(argument: str) -> bool:
    """Pipes count, and an argument that is too long to be a path does not."""
    return os.path.exists(argument) and not os.path.isdir(argument)  # noqa: PTH110, PTH112


def load_target(target: str, limits: Limits) -> Any:
    """What `structgen.compile` takes. A schema's file stays a path, so that files beside it are found."""
    if target == "-":
        return Path(target)
    if _is_json_text(target):
        from structgen.schema.json_schema.documents import parse_document

        return parse_document(target, "the schema", limits)
    if not is_file(target):
        if named := PYTHON_NAME.fullmatch(target):
            return _import(named["module"], named["name"])
        raise OptionError(f"there is no file {target[:200]!r}; the target comes first, and is {FORMS}")
    match Path(target).suffix.lower():
        case ".gbnf":
            return structgen.Grammar.from_gbnf(read_text(target, limits), limits=limits)
        case ".lark":
            return structgen.Grammar.from_lark(read_text(target, limits), limits=limits)
        case ".py":
            raise OptionError(f"name a class in the file, as in {target}:Invoice")
        case ".jsonl" | ".ndjson" | ".csv" | ".tsv" | ".gguf":
            raise OptionError(f"{target} is not a schema; the target comes first, and is {FORMS}")
    return Path(target)


def tell_unenforced(grammar: "Grammar", target: str) -> None:
    prefix = f"{name}: " if (name := target_name(target)) else ""
    for entry in grammar.unenforced:
        tell(f"{prefix}unenforced: {entry.keyword} at {entry.pointer or 'the root'}: {entry.reason}")


def _is_json_text(target: str) -> bool:
    return target.lstrip().startswith("{") and not is_file(target)


def _import(where: str, name: str) -> Any:
    try:
        with redirect_stdout(sys.stderr):  # What the user's code prints is not data.
            module = _run_file(Path(where)) if where.endswith(".py") else _import_module(where)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import it ({type(error).__name__}: {error})", path=where) from None
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        own = [
            key for key, item in vars(module).items() if getattr(item, "__module__", "") == module.__name__
        ]
        raise InputError(
            f"it has no {name!r}; it defines {', '.join(own) or 'no class'}", path=where
        ) from None


def _import_module(name: str) -> ModuleType:
    sys.path.insert(0, str(Path.cwd()))
    return importlib.import_module(name)


def _run_file(path: Path) -> ModuleType:
    """As a script would run: its folder is on the path. It takes no other module's name."""
    name = path.stem if path.stem not in sys.modules.keys() | sys.stdlib_module_names else f"_{path.stem}_"
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification is not None and specification.loader is not None  # noqa: PT018
    sys.path.append(str(path.resolve().parent))
    # Pydantic looks a class's module up to resolve its annotations.
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module
