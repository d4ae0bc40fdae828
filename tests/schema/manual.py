"""The tables of docs/schemas.md, made from the code. `python -m tests.schema.manual` rewrites them."""

import ast
import inspect
import itertools
import re
from pathlib import Path

from structgen.limits import Limits
from structgen.schema import formats
from structgen.schema.json_schema.keywords import KEYWORDS, Draft

PAGE = Path(__file__).parents[2] / "docs" / "schemas.md"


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
    for name, rows in {"keywords": keyword_rows, "formats": format_rows, "limits": limit_rows}.items():
        header, *lines = (f"| {' | '.join(row)} |\n" for row in rows())
        marker = f"<!-- generated: {name} -->\n"
        before, after = page.split(marker)
        page = "".join(
            [
                before,
                marker,
                header,
                "|---" * header.count(" |") + "|\n",
                *lines,
                re.sub(r"\A(\|.*\n)*", "", after),
            ]
        )
    return page


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text("utf-8")), "utf-8")
