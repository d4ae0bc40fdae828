"""Small PDFs for the tests. Positions are in points from the top left of a US Letter page."""

import io

from fpdf import FPDF

import structgen

WIDTH, HEIGHT = 612, 792


def table(top, columns, *rows, pitch=16):
    """A column is its left edge, or its right edge as a negative number. A cell may have several lines."""
    texts = []
    for row in rows:
        for x, cell in zip(columns, row, strict=True):
            texts += [(x, top + 12 * index, line) for index, line in enumerate(cell.split("\n")) if line]
        top += pitch + 12 * max(cell.count("\n") for cell in row)
    return texts


def pdf(*pages, password=None):
    """A page is a list of (x, y, text) with an optional size, or of pictures with their rectangles."""
    document = FPDF(unit="pt", format=(WIDTH, HEIGHT))
    document.set_font("Helvetica", size=10)
    if password:
        document.set_encryption(owner_password=password, user_password=password)
    for page in pages:
        document.add_page()
        for item in page:
            if len(item) == 5:
                document.image(*item)
            else:
                x, y, text, size = (*item, 10)[:4]
                document.set_font_size(size)
                document.text(x if x >= 0 else -x - document.get_string_width(text), y, text)
    return bytes(document.output())


def text_of(*pages):
    return structgen.read(pdf(*pages), format="pdf").text


def raw_pdf(content, page="", catalog="", *more):
    """With this content stream. Object 5 is the font /F, and `more` are numbered from 6."""
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Contents 4 0 R"
        f"/Resources<</Font<</F 5 0 R>>>>{page}>>",
        stream(content),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        *more,
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, start=1))
    return f"%PDF-1.7\n{body}trailer<</Root 1 0 R>>\n".encode()


def stream(data, entries=""):
    return f"<<{entries}/Length {len(data)}>>\nstream\n{data}\nendstream"


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def boxes_of(document, text):
    start = document.text.index(text)
    return document.boxes(start, start + len(text))


def has_ink(image, box):
    edges = (
        box.left * image.width,
        box.top * image.height,
        box.right * image.width,
        box.bottom * image.height,
    )
    return image.crop(edges).convert("L").getextrema()[0] < 128
