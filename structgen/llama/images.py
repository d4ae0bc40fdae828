"""Users' images as plain RGB pixels, upright and without transparency."""

from __future__ import annotations

import base64
import hashlib
import io
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

from structgen.errors import ImageError

if TYPE_CHECKING:
    import PIL.Image

ImageSource: TypeAlias = "str | os.PathLike[str] | bytes | PIL.Image.Image | Image"


@dataclass(frozen=True, slots=True)
class Image:
    width: int
    height: int
    pixels: bytes = field(repr=False)
    """Three bytes for each, row by row."""
    digest: str = field(init=False, compare=False)
    """A hash of the size and the pixels, so the same whatever the file's format or name."""

    def __post_init__(self) -> None:
        if min(self.width, self.height) < 1 or len(self.pixels) != self.width * self.height * 3:
            raise ImageError(
                f"{len(self.pixels):,} bytes are no RGB image of {self.width} by {self.height} pixels"
            )
        digest = hashlib.sha256(f"{self.width}x{self.height}:".encode())
        digest.update(self.pixels)
        object.__setattr__(self, "digest", digest.hexdigest())

    def to_pillow(self) -> PIL.Image.Image:
        import PIL.Image

        return PIL.Image.frombytes("RGB", (self.width, self.height), self.pixels)

    def to_base64(self) -> str:
        """Of a PNG file, as servers take it."""
        self.to_pillow().save(file := io.BytesIO(), "PNG")
        return base64.b64encode(file.getvalue()).decode()


def read_image(source: ImageSource) -> Image:
    """An image from a path, the bytes of a file, or Pillow. Of an animation, the current frame."""
    import PIL.Image

    if isinstance(source, Image):
        return source
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    if path is not None and path.startswith(("http://", "https://", "data:")):
        raise ImageError("images are not fetched from a URL; pass a path or the bytes", path=path[:80])
    try:
        if isinstance(source, PIL.Image.Image):
            return _flatten(source)
        if isinstance(source, bytes | bytearray | str | os.PathLike):
            with PIL.Image.open(
                io.BytesIO(source) if isinstance(source, bytes | bytearray) else source
            ) as opened:
                return _flatten(opened)
    except PIL.UnidentifiedImageError:
        raise ImageError("this is no image that can be read; save it as PNG or JPEG", path=path) from None
    except ImageError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds of error for a damaged file.
        reason = getattr(error, "strerror", None) or error
        raise ImageError(f"cannot read the image ({reason}); check the file", path=path) from error
    raise ImageError(f"an image must be a path, bytes or a PIL image, not {type(source).__name__}")


def _flatten(image: PIL.Image.Image) -> Image:
    import PIL.Image
    import PIL.ImageOps

    image = PIL.ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # Converting would clip a scan's 16 bits instead of scaling them.
        image = image.convert("I").point(lambda value: value / 256)
    if image.has_transparency_data:  # Dark text on nothing would otherwise be black on black.
        image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return Image(image.width, image.height, image.convert("RGB").tobytes())
