"""A photograph or a scan as pages. Only a TIFF has several."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from structgen.documents.layout.glyphs import MARK
from structgen.documents.pdf import PageText
from structgen.errors import InputError, StructgenError
from structgen.limits import Limits

_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP")


class Pictures:
    """An open file, with the methods of `Pdf`."""

    def __init__(self, data: bytes, limits: Limits) -> None:
        self._limits = limits
        with _decoding():
            self._image = Image.open(io.BytesIO(data), formats=_FORMATS)
            self.count: int = getattr(self._image, "n_frames", 1) if self._image.format == "TIFF" else 1

    def close(self) -> None:
        self._image.close()

    def size(self, number: int) -> tuple[float, float]:
        """A fax has pixels that are twice as tall as wide, and a camera notes how it was held."""
        with _decoding():
            self._image.seek(number - 1)
            across, down = (float(each) for each in self._image.info.get("dpi", (1, 1)))
            is_turned = (
                self._image.format != "TIFF" and self._image.getexif().get(ExifTags.Base.Orientation, 1) > 4
            )
        width, height = (
            self._image.width,
            self._image.height * (across / down if 0 < down < across <= 4 * down else 1),
        )
        return (height, width) if is_turned else (width, height)

    def render(self, number: int, longest: int, *, with_text: bool = True) -> Image.Image:
        width, height = self.size(number)
        if self._image.width * self._image.height > self._limits.pixels:
            raise self._limits.exceeded("pixels", f"the number of pixels of page {number}")
        scale = longest / max(width, height)
        with _decoding():
            image = ImageOps.exif_transpose(self._image)
            if image.mode.startswith("I"):
                image = image.convert("I").point(lambda level: level / 257)
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return image.convert("RGB").resize((max(1, round(width * scale)), max(1, round(height * scale))))

    def text(self, number: int) -> PageText:
        return PageText(np.zeros(0, MARK), is_scan=True)


@contextmanager
def _decoding() -> Iterator[None]:
    """Pillow's decoders raise errors of many kinds for a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            yield
    except StructgenError:
        raise
    except UnidentifiedImageError:
        raise InputError(f"the image is damaged, or is none of {', '.join(_FORMATS)}") from None
    except Exception as error:
        raise InputError(f"cannot read the image ({error})") from None
