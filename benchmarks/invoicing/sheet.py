"""Pages that remember where the labelled values are printed. Lengths are points, from the top left."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from reportlab.pdfbase.pdfmetrics import registerFont, stringWidth
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

Box = tuple[float, float, float, float]

registerFont(TTFont("Vera", "Vera.ttf"))
registerFont(TTFont("Vera-Bold", "VeraBd.ttf"))
MARK = re.compile("⟦(.*?)¦(.*?)⟧")


def mark(pointer: str, text: str) -> str:
    """Text whose place is recorded wherever it is printed."""
    return f"⟦{pointer}¦{text}⟧"


class Text(NamedTuple):
    x: float
    y: float
    text: str
    font: str
    size: float
    colour: str
    column: int


class Sheet:
    """The pages of a document, which remember where marked text stands."""

    def __init__(self, size: tuple[float, float], font: str, points: float, rotated: bool = False) -> None:
        self.size, self.font, self.points = size, font, points
        self.rotated = rotated  # stored upright, and shown on its side
        self.texts: list[list[Text]] = [[]]
        self.shapes: list[list[tuple[Box, str | None]]] = [[]]
        self.places: dict[str, list[tuple[int, Box]]] = {}
        self.page = 0

    def turn(self) -> None:
        self.texts.append([])
        self.shapes.append([])
        self.page += 1

    def each_page(self, words: dict[str, str]) -> Iterator[str]:
        """Go back to each page, and give its "Page 1 of 2"."""
        for page in range(len(self.texts)):
            self.page = page
            yield words["page"].format(page + 1, len(self.texts))

    def put(
        self,
        x: float,
        y: float,
        text: str,
        align: str = "<",
        size: float = 0,
        bold: bool = False,
        colour: str = "#000000",
        column: int = 0,
    ) -> None:
        font, size = self.font.removesuffix("-Roman") + "-Bold" if bold else self.font, size or self.points
        shown = MARK.sub(r"\2", text)
        x -= stringWidth(shown, font, size) * "<^>".index(align) / 2
        self.texts[self.page].append(Text(x, y, shown, font, size, colour, column))
        for match in (match for match in MARK.finditer(text) if match[1]):
            left = x + stringWidth(MARK.sub(r"\2", text[: match.start()]), font, size)
            box = (left, y - 0.78 * size, left + stringWidth(match[2], font, size), y + 0.22 * size)
            places = self.places.setdefault(match[1], [])
            if places and match[1].endswith("description"):  # its next line
                above = places.pop()[1]
                box = (above[0], above[1], max(above[2], box[2]), box[3])
            places.append((self.page, box))

    def lines(self, x: float, y: float, texts: Iterable[str], **style: Any) -> None:
        for i, text in enumerate(texts):
            self.put(x, y + i * 1.35 * style.get("size", self.points), text, **style)

    def pairs(
        self,
        left: float,
        right: float,
        y: float,
        pairs: list[tuple[str, str]],
        strong: bool = False,
        by_column: bool = False,
    ) -> float:
        """Labels with values on their right. If `strong`, the last is bold."""
        cells = [(i, side) for i in range(len(pairs)) for side in (0, 1)]
        for i, side in sorted(cells, key=lambda cell: -cell[1]) if by_column else cells:
            self.put(
                (left, right)[side],
                y + i * 1.6 * self.points,
                pairs[i][side],
                "<>"[side],
                bold=strong and i == len(pairs) - 1,
            )
        return y + len(pairs) * 1.6 * self.points

    def box(self, left: float, top: float, right: float, bottom: float, fill: str | None = None) -> None:
        """A filled or outlined rectangle. One with no height or width is a rule."""
        self.shapes[self.page].append(((left, top, right, bottom), fill))

    def pdf(self) -> bytes:
        out, height = io.BytesIO(), self.size[1]
        canvas = Canvas(out, self.size, invariant=True)
        for shapes, texts in zip(self.shapes, self.texts, strict=True):
            if self.rotated:
                canvas.setPageRotation(90)
                canvas.transform(0, 1, -1, 0, height, 0)
            canvas.setLineWidth(0.5)
            canvas.setStrokeGray(0.35)
            for (left, top, right, bottom), fill in shapes:
                canvas.setFillColor(fill or "#000000")
                canvas.rect(
                    left, height - bottom, right - left, bottom - top, stroke=not fill, fill=bool(fill)
                )
            for text in texts:
                canvas.setFont(text.font, text.size)
                canvas.setFillColor(text.colour)
                canvas.drawString(text.x, height - text.y, text.text)
            canvas.showPage()
        canvas.save()
        return out.getvalue()
