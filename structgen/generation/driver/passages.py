"""A request that is answered from the passages that bear on its fields, and not from all of its source."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from structgen.compiler import CompiledGrammar, Field
from structgen.documents.excerpts import Excerpt
from structgen.documents.passages import NUMBER, YEAR
from structgen.documents.ranker import Query, Ranker
from structgen.errors import SchemaError
from structgen.generation.driver.chunks import with_source
from structgen.generation.driver.jobs import Waits
from structgen.generation.model import Job
from structgen.generation.request import Request


def from_passages(start: Callable[[Request], Job], request: Request, ranker: Ranker) -> Waits:
    """If a required value is in no passage, all of the source is read."""
    source = request.source
    request, passages = selected(request, ranker)
    for excerpt in dict.fromkeys([passages, Excerpt.of(source, [(0, len(source))])]):
        job = start(with_source(request, excerpt.text))
        try:
            yield [job]
        finally:
            job.cancel()
        assert job.result is not None
        result = job.result
        if not isinstance(result.error, SchemaError):
            break
    fields = {
        pointer: replace(field, span=field.span and excerpt.in_source(field.span))
        for pointer, field in result.fields.items()
    }
    share = sum(end - start for start, end in excerpt.spans) / max(1, len(source.strip()))
    warnings = (f"only passages were read, which are {int(100 * share)}% of the text",) * (share < 1)
    return replace(result, fields=fields, read=excerpt.spans, warnings=warnings)


def selected(request: Request, ranker: Ranker) -> tuple[Request, Excerpt]:
    """The request with its examples cut down to their passages, and the passages of its source."""
    assert isinstance(request.grammar, CompiledGrammar)
    wanted = list(queries(request.grammar.fields.root))
    examples = tuple((ranker.select(text, wanted).text, answer) for text, answer in request.options.examples)
    options = replace(request.options, examples=examples, split=True)
    return replace(request, options=options), ranker.select(request.source, wanted)


def queries(field: Field) -> Iterator[Query]:
    """One for each field. A list, or an object that may be null, is looked for as a whole."""
    (first, *others) = [each for each in field.variants if each.kind != "null"] or field.variants
    if first.properties and not first.repeats and not (field.pointer and (field.nullable or others)):
        for variant in (first, *others):
            for member in variant.properties.values():
                yield from queries(member)
        return
    inner = [each for variant in field.variants for each in variant.fields]
    members = [each for item in inner for variant in item.variants for each in variant.fields]
    words = [field.description, *(each.pointer.rpartition("/")[2] for each in members)]
    for each in (field, *inner):
        words += [
            f"{option.value} {option.meaning}" for option in each.options if isinstance(option.value, str)
        ]
    shapes = [YEAR] * (field.format.startswith("date") or field.grounded in ("date", "date-time"))
    shapes += [NUMBER] * any({"integer", "number"} & set(each.kinds) for each in (field, *inner))
    yield Query(field.pointer, " ".join(words), tuple(shapes), "array" in field.kinds and bool(members))
