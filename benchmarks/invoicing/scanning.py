"""A PDF as a scanner would return it."""

from __future__ import annotations

import io
import math
from random import Random

import pypdfium2
from PIL import Image, ImageChops, ImageFilter
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from benchmarks.invoicing.sheet import Box


def scan(pdf: bytes, size: tuple[float, float], degrees: float, rng: Random) -> bytes:
    """The pages as grey pictures at 200 dpi, turned anticlockwise about their centres."""
    out = io.BytesIO()
    canvas = Canvas(out, size, invariant=True)
    for page in pypdfium2.PdfDocument(pdf):
        image = page.render(200 / 72, grayscale=True).to_pil().convert("L")
        image = image.rotate(degrees, Image.Resampling.BICUBIC, fillcolor=255).filter(
            ImageFilter.GaussianBlur(0.5)
        )
        grain = Image.frombytes("L", image.size, rng.randbytes(image.width * image.height)).point(
            lambda level: level // 16
        )
        jpeg = io.BytesIO()
        ImageChops.subtract(image, grain).save(jpeg, "JPEG", quality=60)
        canvas.drawImage(ImageReader(jpeg), 0, 0, *size)
        canvas.showPage()
    canvas.save()
    return out.getvalue()


def fractions(box: Box, size: tuple[float, float], degrees: float) -> list[float]:
    """The upright box around one that was turned with its page."""
    (width, height), sin, cos = size, math.sin(math.radians(degrees)), math.cos(math.radians(degrees))
    corners = [(x - width / 2, y - height / 2) for x in box[::2] for y in box[1::2]]
    xs = [0.5 + (x * cos + y * sin) / width for x, y in corners]
    ys = [0.5 + (y * cos - x * sin) / height for x, y in corners]
    return [round(edge, 4) for edge in (min(xs), min(ys), max(xs), max(ys))]
