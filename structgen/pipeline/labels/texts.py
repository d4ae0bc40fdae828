"""The records that labels refer to by id. They are read only if a label has no text of its own."""

from __future__ import annotations

from collections.abc import Container

from structgen.errors import InputError, OptionError
from structgen.pipeline.inputs.documents import load
from structgen.pipeline.inputs.records import Layout, Record, Row
from structgen.pipeline.inputs.sources import Origin, Source
from structgen.pipeline.inputs.stored_digests import is_among
from structgen.pipeline.outputs.journal import noted_source, provenance

_SHARED_LAYOUT = ("field", "id_field", "image_field", "locale_field", "ocr")


class Texts:
    """They are in `inputs`, or where a label's `read_from` says, or where the run that wrote it read them."""

    def __init__(self, labels: Source, inputs: Origin | None) -> None:
        self._labels, self._limits = labels, labels.layout.limits
        layout = Layout(
            limits=self._limits, **{name: getattr(labels.layout, name) for name in _SHARED_LAYOUT}
        )
        self._inputs = None if inputs is None else Source(inputs, layout)
        self._run = provenance(labels.path, self._limits) if labels.path and inputs is None else None
        self._by_source: dict[Source | None, dict[str, Record]] = {}

    @property
    def is_known(self) -> bool:
        return bool(self._inputs or self._run)

    def find(self, row: Row, identifier: str | int) -> Record | None:
        """None if nothing says where to look."""
        if self._inputs is not None:
            return self._find(self._inputs, identifier, None)
        if (note := row.values.get("read_from")) is None:
            return self._run and self._find(self._run[0], identifier, self._run[1])
        try:
            source, digest = noted_source(note, self._labels.folder.resolve(), self._limits), note["digest"]
            hash(source)
        except (LookupError, TypeError, ValueError):
            return Record(identifier, error=InputError("'read_from' is damaged; pass --inputs instead"))
        return self._find(source, identifier, [digest])

    def _find(self, source: Source, identifier: str | int, digests: Container[str] | None) -> Record:
        key = None if source is self._inputs else source  # The user's may be a list, which has no hash.
        if key not in self._by_source:
            self._by_source[key] = _by_id(source)
        record = self._by_source[key].get(str(identifier))
        record = record and load(record)
        if record is None:
            problem = f"the input has no record with the id {identifier!r}"
        elif record.error is not None:
            problem = f"its text cannot be read: {record.error}"
        elif digests is not None and not is_among(record, digests):
            problem = f"the record {identifier!r} has changed since the run; to use it anyway, pass --inputs"
        else:
            return record
        return Record(identifier, error=InputError(problem))


def _by_id(source: Source) -> dict[str, Record]:
    records: dict[str, Record] = {}
    try:
        for record in source.listed():
            if str(record.id) in records:
                record = Record(record.id, error=InputError("two records have this id; give each its own"))
            records[str(record.id)] = record
    except (InputError, OptionError) as error:
        error.message += "; this was read for the labels' texts, and --inputs says where those are"
        raise
    return records
