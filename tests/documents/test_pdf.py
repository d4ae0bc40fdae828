import threading
import time
from dataclasses import astuple

import pypdfium2
import pytest
from PIL import Image

import structgen
from structgen import Limits, OptionError
from structgen.documents import ocr, page_sizes, render_page
from structgen.errors import InputError, LimitError
from structgen.testing import FakeModel
from tests.documents.pages import HEIGHT, WIDTH, boxes_of, has_ink, pdf, raw_pdf, stream, table

SCAN = (Image.new("L", (8, 8), 200), 0, 0, WIDTH, HEIGHT)


def read(data, **options):
    return structgen.read(data, format="pdf", **options)


@pytest.fixture
def no_ocr(monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)


def test_a_span_has_a_box_for_each_of_its_lines():
    document = read(pdf([(50, 50, "Cover")], [(100, 200, "Harbour Rope"), (100, 212, "and Sail")]))
    first, second = boxes_of(document, "Rope\nand")
    assert astuple(first) == pytest.approx(
        (2, 138 / WIDTH, 191 / HEIGHT, 162 / WIDTH, 202 / HEIGHT), abs=0.003
    )
    assert (second.left, second.bottom) == pytest.approx((100 / WIDTH, 214 / HEIGHT), abs=0.003)
    assert [document.text[slice(*word.span)] for word in document.words(2)] == [
        "Harbour",
        "Rope",
        "and",
        "Sail",
    ]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_turned_and_cropped_page_is_read_upright_and_boxed_as_it_is_shown(rotation):
    content = "BT/F 10 Tf 60 150 Td(Tax)Tj 90 0 Td(16.00)Tj -90 -14 Td(Total)Tj 90 0 Td(96.00)Tj ET"
    data = raw_pdf(f"{content} BT/F 10 Tf 2 5 Td(Off)Tj ET", f"/Rotate {rotation}/CropBox[40 30 280 190]")
    document, image = read(data), render_page(data, 1, 480, format="pdf")
    assert document.text == "Tax | 16.00\nTotal | 96.00"
    assert page_sizes(data, format="pdf") == [(160, 240) if rotation % 180 else (240, 160)]
    assert all(has_ink(image, word.box) for word in document.words(1))


def test_a_superscript_joins_no_number_and_a_value_may_end_before_it():
    document = read(raw_pdf("BT/F 11 Tf 20 150 Td(It employs 340)Tj/F 7 Tf 4 Ts(2)Tj ET"))
    assert document.text == "It employs 340²"
    for target, value in ((structgen.Grounded[int], 340), (structgen.Verbatim, "340")):
        assert structgen.generate(target, document, model=FakeModel([value])) == value


def test_text_that_is_drawn_twice_for_bold_is_read_once():
    assert read(pdf([(50, 50, "Total 96.00"), (50.3, 50, "Total 96.00")])).text == "Total 96.00"


@pytest.mark.parametrize("look", ["/AP<</N 8 0 R>>", "/DA(/F 10 Tf)"])
def test_a_filled_form_has_its_values_and_ticks_beside_their_labels(look):
    name = f"<</Subtype/Widget/FT/Tx/T(name)/V(Mira Holt)/Rect[100 146 250 162]/F 4{look}>>"
    tick = "<</Subtype/Widget/FT/Btn/T(ok)/V/Yes/AS/Yes/Rect[100 128 110 138]/F 4/AP<</N<</Yes 8 0 R>>>>>>"
    drawn = stream("BT/F 10 Tf 2 4 Td(Mira Holt)Tj ET", "/Subtype/Form/BBox[0 0 150 16]")
    content, fields = "BT/F 10 Tf 20 150 Td(Name:)Tj 0 -20 Td(Member:)Tj ET", "[6 0 R 7 0 R]"
    data = raw_pdf(content, f"/Annots{fields}", f"/AcroForm<</Fields{fields}>>", name, tick, drawn)
    assert read(data).text == "Name: | Mira Holt\nMember: | ☒"


def test_without_the_extra_a_scan_is_an_error_even_with_a_stamp(no_ocr):
    with pytest.raises(InputError, match=r"page 1: a scan .* `ocr` extra"):
        read(pdf([SCAN, (400, 780, "Scanned with PocketScan")]))


def test_the_pages_that_were_not_read_are_named(no_ocr):
    document = read(pdf([(50, 50, "Overleaf")], [SCAN], [SCAN], [], [SCAN]))
    assert [each.partition(":")[0] for each in document.warnings] == ["pages 2-3, 5", "page 4"]


def test_a_text_on_a_background_picture_is_no_scan(no_ocr):
    rows = [(f"A line of the letter, which is number {n} of them all", "12.00") for n in range(25)]
    assert read(pdf([SCAN, *table(100, (50, 400), *rows)])).warnings == ()


@pytest.mark.parametrize(
    ("data", "options", "error", "words"),
    [
        (pdf([(50, 50, "x")], password="secret"), {}, InputError, "encrypted"),
        (pdf([(50, 50, "x")])[:200], {}, InputError, "damaged"),
        (pdf([], [], []), {"limits": Limits(pages=2)}, LimitError, r"pages=\.\.\."),
        (pdf([(50, 50, "x")]), {"limits": Limits(document_bytes=99)}, LimitError, "document_bytes"),
        (pdf([(50, 50, "too long")]), {"limits": Limits(record_bytes=5)}, LimitError, "record_bytes"),
        (pdf([SCAN]), {"limits": Limits(pixels=63)}, LimitError, "pixels"),
        (b"", {"ocr": True}, OptionError, "auto, never, always"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(data, options, error, words):
    with pytest.raises(error, match=words):
        read(data, **options)


def test_bytes_need_a_format_and_an_error_names_its_file(tmp_path):
    with pytest.raises(OptionError, match="format must be"):
        structgen.read(pdf([]))
    with pytest.raises(InputError, match=r"gone\.pdf: cannot read the file"):
        structgen.read(tmp_path / "gone.pdf")


def test_two_threads_are_never_in_pdfium_at_once(monkeypatch):
    inside, most, get_page = [], [], pypdfium2.PdfDocument.get_page

    def watched(*arguments):
        inside.append(None)
        time.sleep(0.02)
        most.append(len(inside))
        inside.pop()
        return get_page(*arguments)

    monkeypatch.setattr(pypdfium2.PdfDocument, "get_page", watched)
    data = pdf([(50, 50, "Hello")])
    threads = [
        threading.Thread(target=each)
        for each in (lambda: read(data), lambda: render_page(data, 1, 50, format="pdf"))
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert most == [1, 1, 1]
