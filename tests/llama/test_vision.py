import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from structgen import hub, llama
from structgen.errors import CacheFullError, ClosedError, ImageError, ModelError, OptionError
from structgen.llama.images import read_image
from tests.llama.driving import continue_greedily, feed, open_context


@pytest.fixture(scope="module")
def files():
    return hub.resolve("HuggingFaceTB/SmolVLM-256M-Instruct")


@pytest.fixture(scope="module")
def projector(files):
    with llama.Model(files.model) as model:
        yield llama.Projector(model, files.projector, max_tokens=64)


def sign(text):
    image = Image.new("RGB", (400, 300), "white")
    ImageDraw.Draw(image).text((30, 100), text, fill="black", font=ImageFont.load_default(60))
    return image


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def tiles(projector, image):
    return [chunk for chunk in projector.chunks(image) if isinstance(chunk, llama.ImageChunk)]


def test_the_model_reads_a_sign(projector):
    model, context = projector.model, open_context(projector.model)
    feed(context, model.tokenize("<|im_start|>User:", parse_special=True))
    for chunk in projector.chunks(sign("BAKERY 42")):
        if isinstance(chunk, llama.TokenChunk):
            feed(context, chunk.tokens)
        else:
            start = context.cache.positions().stop
            assert projector.decode(context, chunk, start) == start + 64 == context.cache.positions().stop
    question = model.tokenize("What does the sign say?<end_of_utterance>\nAssistant:", parse_special=True)
    assert "BAKERY" in continue_greedily(context, question, 10)


def test_a_chunk_gives_rows_that_a_batch_takes(projector, monkeypatch):
    chunk, context = tiles(projector, sign("A"))[0], open_context(projector.model)
    rows = projector.embed(chunk)
    assert rows.shape == (chunk.size, 576)
    assert not np.array_equal(rows[0], rows[20])
    batch = llama.Batch(200)
    for position in range(200):
        batch.add_embedding(rows[position % chunk.size], position)
    context.decode(batch)
    monkeypatch.setattr(projector, "embed", lambda _: rows)
    with pytest.raises(CacheFullError):
        projector.decode(context, chunk, 200)
    assert context.cache.positions() == range(200)


def test_keys_tell_images_and_tiles_apart(projector):
    first, again, other = (tiles(projector, image) for image in (sign("A"), saved(sign("A")), sign("B")))
    assert first == again
    assert len({chunk.key for chunk in first + other}) == len(first) + len(other) == 4


@pytest.mark.parametrize("size", [(1, 1), (5000, 1), (1, 5000)])
def test_any_shape_of_image_has_tiles(projector, size):
    unlimited = llama.Projector(projector.model, projector.path)
    assert len(tiles(unlimited, Image.new("RGB", size))) >= 5


def test_parts_that_do_not_belong_together_are_refused(projector, files, tiny_model, tmp_path):
    chunk = tiles(projector, sign("A"))[0]
    with pytest.raises(ModelError, match="made for this model"):
        llama.Projector(tiny_model, files.projector)
    with pytest.raises(ModelError, match="not a vision projector"):
        llama.Projector(projector.model, files.model)
    with pytest.raises(OptionError, match="another Model"):
        projector.decode(open_context(tiny_model), chunk, 0)
    with (
        llama.Projector(projector.model, files.projector) as other,
        pytest.raises(OptionError, match="another Proj"),
    ):
        other.embed(chunk)
    with pytest.raises(ClosedError):
        other.chunks(sign("A"))
    (tmp_path / "cut.gguf").write_bytes(files.projector.read_bytes()[:-100])
    with pytest.raises(ModelError, match="whole"):
        llama.Projector(projector.model, tmp_path / "cut.gguf")


def test_a_path_bytes_and_pillow_give_the_same_image(tmp_path):
    sign("A").save(path := tmp_path / "un reçu.bmp")
    digests = {read_image(source).digest for source in (path, str(path), saved(sign("A")), sign("A"))}
    assert len(digests) == 1
    assert read_image(Image.new("RGB", (2, 3))).digest != read_image(Image.new("RGB", (3, 2))).digest


def test_images_come_as_people_see_them():
    rotated = Image.Exif()
    rotated[0x0112] = 6
    photo = read_image(saved(Image.new("RGB", (4, 2)), "JPEG", exif=rotated))
    assert (photo.width, photo.height) == (2, 4)
    assert read_image(saved(Image.new("RGBA", (1, 1), (0, 0, 0, 0)))).pixels == b"\xff\xff\xff"
    assert read_image(saved(Image.new("I;16", (1, 1), 0x8000))).pixels == b"\x80\x80\x80"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.png", r"absent\.png: cannot read"),
        (b"plain text", "no image"),
        (saved(sign("A"))[:200], "cannot read"),
        ("https://example.invalid/a.png", "not fetched"),
        (Image.new("RGB", (0, 0)), "0 by 0"),
        (42, "not int"),
    ],
    ids=["absent", "text", "cut", "url", "empty", "number"],
)
def test_an_unreadable_image_is_explained(source, message):
    with pytest.raises(ImageError, match=message):
        read_image(source)


def test_an_image_that_one_pass_cannot_hold_is_scaled_down(projector, monkeypatch):
    """This projector's tiles are all of one size, so it stands in for one whose size follows the image."""
    tile, context = tiles(projector, sign("A"))[0], open_context(projector.model, n_ubatch=128)
    monkeypatch.setattr(
        projector, "chunks", lambda image: [replace(tile, size=image.width * image.height // 200)]
    )
    assert projector.fitting_chunks(sign("A"), context)[0].size == 600
    monkeypatch.setattr("llama_cpp.mtmd_cpp.mtmd_decode_use_non_causal", lambda *_: True)
    assert 100 < projector.fitting_chunks(sign("A"), context)[0].size <= 128
