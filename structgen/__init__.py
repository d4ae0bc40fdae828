"""Structured output from local language models.

Names are imported on first use, so that `import structgen` costs next to nothing.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from structgen.compiler import SchemaWarning as SchemaWarning
    from structgen.compiler import compile as compile
    from structgen.documents import Box as Box
    from structgen.documents import Document as Document
    from structgen.documents import read as read
    from structgen.errors import BudgetError as BudgetError
    from structgen.errors import GrammarError as GrammarError
    from structgen.errors import ModelError as ModelError
    from structgen.errors import OptionError as OptionError
    from structgen.errors import SchemaError as SchemaError
    from structgen.errors import StructgenError as StructgenError
    from structgen.errors import TruncationError as TruncationError
    from structgen.errors import TruncationWarning as TruncationWarning
    from structgen.errors import ValidationError as ValidationError
    from structgen.generation.asynchronous import acomplete as acomplete
    from structgen.generation.asynchronous import agenerate as agenerate
    from structgen.generation.asynchronous import astream as astream
    from structgen.generation.calls import complete as complete
    from structgen.generation.calls import generate as generate
    from structgen.generation.calls import generate_many as generate_many
    from structgen.generation.calls import render_prompt as render_prompt
    from structgen.generation.loading import load as load
    from structgen.generation.loading import load_vocabulary as load_vocabulary
    from structgen.generation.model import LanguageModel as LanguageModel
    from structgen.generation.request import Prompt as Prompt
    from structgen.generation.result import Result as Result
    from structgen.generation.streaming import stream as stream
    from structgen.grammar import Grammar as Grammar
    from structgen.grammar import Matcher as Matcher
    from structgen.grammar import Unenforced as Unenforced
    from structgen.limits import Limits as Limits
    from structgen.matching import Vocabulary as Vocabulary
    from structgen.schema.markers import Grounded as Grounded
    from structgen.schema.markers import Verbatim as Verbatim
    from structgen.schema.tools import ToolCall as ToolCall
    from structgen.schema.toolset import Tools as Tools

__version__ = "0.1.0"

_EXPORTS = {
    "compiler": ("SchemaWarning", "compile"),
    "documents": ("Box", "Document", "read"),
    "errors": (
        "BudgetError",
        "GrammarError",
        "ModelError",
        "OptionError",
        "SchemaError",
        "StructgenError",
        "TruncationError",
        "TruncationWarning",
        "ValidationError",
    ),
    "generation.asynchronous": ("acomplete", "agenerate", "astream"),
    "generation.calls": ("complete", "generate", "generate_many", "render_prompt"),
    "generation.loading": ("load", "load_vocabulary"),
    "generation.model": ("LanguageModel",),
    "generation.request": ("Prompt",),
    "generation.result": ("Result",),
    "generation.streaming": ("stream",),
    "grammar": ("Grammar", "Matcher", "Unenforced"),
    "limits": ("Limits",),
    "matching": ("Vocabulary",),
    "schema.markers": ("Grounded", "Verbatim"),
    "schema.tools": ("ToolCall",),
    "schema.toolset": ("Tools",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:  # Hidden from type checkers, which would take any misspelt name for an export.
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'structgen' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"structgen.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
