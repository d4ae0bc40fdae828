"""Documents in a prompt, and what they add to its result: where each value stands, and what was not read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from structgen.documents.document import Document, joined
from structgen.generation.result import Result

_LEGIBLE = 0.9
"""A value needs review if OCR is less sure of one of its characters."""


def with_texts(prompt: Any, documents: list[Document]) -> Any:
    """A prompt, or a message in it, with each document moved to the list and its text in its place."""
    match prompt:
        case Document():
            documents.append(prompt)
            return prompt.text
        case {"content": Document() as document}:
            return {**prompt, "content": with_texts(document, documents)}
        case list() | tuple():
            return [with_texts(each, documents) if isinstance(each, Mapping) else each for each in prompt]
    return prompt


def as_document(source: str, documents: list[Document]) -> Document | None:
    """The source as a document, with the places of those that it holds."""
    parts, rest = [], source
    for document in documents:
        if document.text and document.text in rest:
            before, _, rest = rest.partition(document.text)
            parts += [Document(before), document]
    return joined("", [*parts, Document(rest)]) if parts else None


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
