"""The real OCR models, on small pictures."""

import json

import numpy as np
import pytest
from PIL import Image

import structgen
from structgen.documents import ocr, page_sizes, render_page
from structgen.documents.ocr import models, page, perspective
from structgen.generation.backends.base import Abilities, FinishedAttempt
from structgen.generation.driver.model import DrivenModel
from structgen.generation.result import Field, Reply
from structgen.pipeline import extract
from tests.documents.pages import HEIGHT, WIDTH, boxes_of, has_ink, pdf, saved, table
from tests.pipeline.support import Replying, read_lines

ROWS = [("Description", "Qty", "Amount"), ("Hemp rope", "1", "12.80"), ("Storm lamp", "7", "83.30")]
TEXT = "\n".join(" | ".join(row) for row in ROWS)


@pytest.fixture(autouse=True)
def small_pictures(monkeypatch):
    """The pages are a third of the usual size, so their text is as large to OCR as a real page's."""
    monkeypatch.setattr(ocr, "LONGEST_SIDE", 800)
    monkeypatch.setattr(models, "_DETECTION_SIDE", 360)


@pytest.fixture(scope="module")
def picture():
    return scan(*table(60, (20, -150, -230), *ROWS, pitch=18))


@pytest.mark.parametrize("degrees", [0, 5, 90, 182])
def test_a_skewed_or_turned_picture_is_read_upright_and_boxed_as_it_is_shown(picture, degrees):
    turned = picture.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    document = structgen.read(saved(turned), format="png")
    assert document.text == TEXT
    assert all(has_ink(turned, word.box) for word in document.words(1))


def test_a_photograph_is_shown_as_the_camera_was_held(picture):
    exif = Image.Exif()
    exif[274] = 6
    data = saved(picture.rotate(90, expand=True), "JPEG", exif=exif, quality=95)
    assert page_sizes(data, format="jpg") == [picture.size]
    assert has_ink(picture, *boxes_of(structgen.read(data, format="jpg"), "83.30"))


def test_only_the_scanned_page_is_recognised_and_its_stamp_is_read_once(picture, monkeypatch):
    monkeypatch.setattr(models, "_DETECTION_SIDE", 560)
    scanned = [(picture, 0, 100, WIDTH, WIDTH * 420 / 780), (400, 780, "Received 3 May")]
    document = structgen.read(pdf([(50, 50, "Overleaf")], scanned), format="pdf")
    assert (document.text, document.warnings) == (f"Overleaf\n\n{TEXT}\n\nReceived 3 May", ())
    assert document.confidence(0, 8) == 1 > document.confidence(10, 10 + len(TEXT))


def test_each_page_of_a_tiff_is_read(picture):
    blank = Image.new("RGB", picture.size, "white")
    document = structgen.read(saved(blank, "TIFF", save_all=True, append_images=[picture]), format="tiff")
    assert boxes_of(document, "83.30")[0].page == 2
    assert document.warnings == ("page 1: OCR found no text in a scan or picture",)


@pytest.mark.parametrize("sees", [True, False])
def test_an_image_is_read_by_ocr_only_for_a_model_that_cannot_see(picture, tmp_path, sees):
    backend = Replying(lambda request: Reply(json.dumps([len(request.images), request.source])), "scripted")
    backend.abilities = Abilities(images=sees)
    picture.save(tmp_path / "a.png")
    extract(tuple[int, str], tmp_path / "a.png", tmp_path / "out.jsonl", model=DrivenModel(backend))
    ((images, source),) = (line["value"] for line in read_lines(tmp_path / "out.jsonl"))
    assert (images, source == TEXT) == ((1, False) if sees else (0, True))


def test_the_doubt_of_ocr_lowers_the_confidence_and_asks_for_review():
    document = structgen.read(pdf([(50, 50, "Total 96.00")]), format="pdf")
    document.places["confidence"][7] = 0.75
    backend = Replying(None, "sure")
    backend.attempt = lambda _: FinishedAttempt(Reply("96.0", fields={"": Field(0.8)}))
    field = structgen.complete(structgen.Grounded[float], document, model=DrivenModel(backend)).fields[""]
    assert (field.confidence, field.needs_review) == (pytest.approx(0.6), True)


def scan(*texts):
    return render_page(pdf(texts), 1, 3 * HEIGHT, format="pdf").crop((0, 0, 780, 420))


def test_a_script_that_the_model_lacks_gives_a_warning_and_doubtful_values(monkeypatch):
    def digits_only(line):
        """As the model reads Cyrillic or Hangul."""
        reading = models.read(line)
        kept = [at for at, character in enumerate(reading.text) if not character.isalpha()]
        return models.Reading("".join(reading.text[at] for at in kept), *(each[kept] for each in reading[1:]))

    monkeypatch.setattr(page, "read", digits_only)
    document = structgen.read(saved(scan((20, 60, "The sum of this invoice is 12.80"))), format="png")
    assert (document.text, document.confidence(0, 5)) == ("12.80", 0.5)
    assert document.warnings[0].startswith("page 1: OCR could not read most lines; it needs")


def test_cells_that_nearly_touch_stay_apart_and_a_large_title_stays_one_word():
    rows = [("Item", "Qty", "Unit"), ("Hemp rope", "12", "coil"), ("Storm lamp", "7", "each")]
    picture = scan((20, 35, "FACTURE", 22), *table(70, (20, -150, 159), *rows, pitch=18))
    assert structgen.read(saved(picture), format="png").text == "FACTURE\n\n" + "\n".join(
        map(" | ".join, rows)
    )


def test_the_rows_and_columns_of_a_photograph_taken_at_an_angle_are_made_parallel():
    grid = np.array([[(x, y), (x + 300, y)] for x in (0, 500, 1000) for y in range(0, 1400, 100)], float)
    camera = np.array([[1, 0.04, 0], [0.02, 1, 0], [6e-5, 9e-5, 1]])

    def seen(points):
        projected = np.insert(points, 2, 1, axis=-1) @ camera.T
        return projected[..., :2] / projected[..., 2:]

    quads = seen(grid[:, [0, 1, 1, 0]] + [(0, -30), (0, -30), (0, 10), (0, 10)])
    starts = perspective.flattening(quads, seen(grid), 0)(seen(grid[:, 0])).reshape(3, -1, 2)
    assert np.ptp(starts[..., 0], axis=1).max() < 8
    assert np.ptp(starts[..., 1], axis=0).max() < 4
