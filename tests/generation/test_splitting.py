import json
from itertools import pairwise

import pytest

from structgen.generation.driver.chunks import chunks, merge
from structgen.generation.result import Field, Reply


@pytest.mark.parametrize("source", ["One short sentence. " * 200, "字" * 3000, "x" * 3000, "tiny"])
def test_chunks_fit_overlap_and_cover_the_source(source):
    ranges = chunks(source, lambda text: len(text) <= 300)
    assert (ranges[0][0], ranges[-1][1]) == (0, len(source))
    assert all(end - start <= 300 for start, end in ranges)
    assert all(first[0] < second[0] < first[1] for first, second in pairwise(ranges))
    assert len(ranges) <= len(source) / 180 + 1


def reply(*spans, truncated=()):
    fields = {f"/{index}": Field(1.0, span=span) for index, (_, span) in enumerate(spans)}
    return Reply(json.dumps([text for text, _ in spans]), truncated=truncated, fields=fields)


def test_an_item_in_the_overlap_is_kept_once_and_a_later_mention_again():
    first = reply(("Al", (0, 2)), ("Bo", (8, 10)))
    second = reply(("Bo", (2, 4)), ("Al", (7, 9)), truncated=("/1",))
    merged = merge([(0, 10), (6, 16)], [first, second])
    assert json.loads(merged.text) == ["Al", "Bo", "Al"]
    assert [field.span for field in merged.fields.values()] == [(0, 2), (8, 10), (13, 15)]
    assert merged.truncated == ("/2",)
