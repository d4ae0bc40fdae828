"""What a document adds to a result: where on its pages each value stands, and what of it was not read."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from structgen.documents.document import Document
from structgen.generation.result import Result

_LEGIBLE = 0.9
"""A value needs review if OCR is less sure of one of its characters."""


def placed(result: Result[Any], document: Document | None) -> Result[Any]:
    if document is None:
        return result
    fields = dict(result.fields)
    for pointer, field in result.fields.items():
        if field.span is not None:
            legibility = document.confidence(*field.span)
            fields[pointer] = replace(
                field,
                boxes=document.boxes(*field.span),
                confidence=None if field.confidence is None else field.confidence * legibility,
                needs_review=field.needs_review or legibility < _LEGIBLE,
            )
    return replace(result, fields=fields, warnings=(*document.warnings, *result.warnings))
