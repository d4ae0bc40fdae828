"""The reference's tables that are made from the code. `python -m tests.schema.manual` rewrites them."""

import ast
import inspect
import itertools
import re
from pathlib import Path

from structgen.limits import Limits
from structgen.schema import formats
from structgen.schema.json_schema.keywords import KEYWORDS, Draft

REFERENCE = Path(__file__).parents[2] / "docs" / "reference"
PAGES = [REFERENCE / "json-schema.md", REFERENCE / "settings.md"]


def drafts(first, last):
    if first == Draft.UNNAMED:
        return "no `$schema`"
    if last == Draft.UNNAMED:
        return "all" if first == Draft.DRAFT_4 else f"from {first.label}"
    return first.label if first == last else f"up to {last.label}"


def keyword_rows():
    yield "Keyword", "Drafts", "In the grammar"
    for keyword in KEYWORDS:
        yield f"`{keyword.name}`", drafts(keyword.since, keyword.until), keyword.grammar


def format_rows():
    yield "In the grammar", "Formats"
    for how, names in (("Exact", formats.ENFORCED), ("Listed", formats.UNENFORCED)):
        yield how, ", ".join(f"`{name}`" for name in names)


def limit_rows():
    yield "Limit", "Default", "What it bounds"
    for field, meaning in itertools.pairwise(ast.parse(inspect.getsource(Limits)).body[0].body):
        if isinstance(field, ast.AnnAssign):
            name = field.target.id
            yield f"`{name}`", f"{getattr(Limits(), name):,}", " ".join(meaning.value.value.split())


def with_current_tables(page):
    tables = {"keywords": keyword_rows, "formats": format_rows, "limits": limit_rows}

    def table(match):
        header, *lines = (f"| {' | '.join(row)} |\n" for row in tables[match[2]]())
        return "".join([match[1], header, "|---" * header.count(" |") + "|\n", *lines])

    page, count = re.subn(r"(<!-- generated: (\w+) -->\n\n)(\|.*\n)*", table, page)
    assert count, "the page has no generated table"
    return page


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_current_tables(path.read_text("utf-8")), "utf-8")
