"""Shapes to a grammar of JSON texts, with the list of what that grammar does not enforce."""

from structgen.compiler.compilation import CompiledGrammar, SchemaWarning, compile
from structgen.compiler.field_table import Field, FieldTable, Option, Variant
from structgen.compiler.scalars import GroundedRule, VerbatimRule
from structgen.compiler.syntax import KeyOrder, Whitespace

__all__ = [
    "CompiledGrammar",
    "Field",
    "FieldTable",
    "GroundedRule",
    "KeyOrder",
    "Option",
    "SchemaWarning",
    "Variant",
    "VerbatimRule",
    "Whitespace",
    "compile",
]
