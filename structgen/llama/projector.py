"""Vision through llama.cpp's mtmd: an image becomes chunks of tokens and of embeddings."""

from __future__ import annotations

import ctypes
import math
import os
from dataclasses import dataclass, field
from typing import Any

import llama_cpp
import numpy as np
import PIL.ImageOps
from llama_cpp import mtmd_cpp
from numpy.typing import NDArray

from structgen.errors import BatchError, ImageError, ModelError, OptionError
from structgen.llama.checks import MAX_POSITION, check_integer, check_kind, check_path
from structgen.llama.context import Context
from structgen.llama.files.validation import validate_projector
from structgen.llama.hardware import usable_cores
from structgen.llama.images import Image, ImageSource, read_image
from structgen.llama.model import Model
from structgen.llama.native import fork, library
from structgen.llama.native.handles import Pointer, Resource
from structgen.llama.params import MAX_THREADS

_MAX_ASPECT_RATIO = 100
"""Scaling a thinner image leaves it no pixels, so it gets a margin."""
_LEAST_SHRINKING = 0.9

mtmd_cpp.mtmd_helper_log_set(library.LOG_CALLBACK, ctypes.c_void_p())


@dataclass(frozen=True, slots=True)
class TokenChunk:
    """Tokens that the model wants around or between the parts of an image."""

    tokens: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class ImageChunk:
    """An image, or one tile of it, not yet encoded. Chunks are equal if their pixels are."""

    key: str
    size: int
    """The embeddings that it gives, which is the cells of the cache that it takes."""
    positions: int
    """How far it moves the position: `size`, or fewer for models that number rows and columns."""
    _source: Pointer = field(repr=False, compare=False)
    _projector: Projector = field(repr=False, compare=False)


class Projector(Resource):
    """A model's image encoder. `max_tokens` asks it to scale images down to about so many embeddings."""

    def __init__(
        self,
        model: Model,
        path: str | os.PathLike[str],
        *,
        n_threads: int | None = None,
        max_tokens: int | None = None,
    ) -> None:
        check_kind("model", model, Model).check_weights()
        self.model = model
        self.path = check_path("a projector's path", path)
        self._lock = fork.lock()  # mtmd has one buffer for its output.
        settings = mtmd_cpp.mtmd_context_params_default()
        settings.use_gpu = model.uses_gpu
        settings.print_timings = settings.warmup = False
        settings.n_threads = (
            usable_cores() if n_threads is None else check_integer("n_threads", n_threads, 1, MAX_THREADS)
        )
        if max_tokens is not None:
            settings.image_max_tokens = check_integer("max_tokens", max_tokens, 1, 1 << 16)
        validate_projector(self.path)
        owner = model.pointer
        with library.held_interrupts():
            address = mtmd_cpp.mtmd_init_from_file(os.fsencode(self.path), owner, settings)
            if not address:
                raise ModelError(
                    f"llama.cpp cannot load this projector ({library.failure_reason()}); "
                    "check that it is whole and was made for this model",
                    path=str(self.path),
                )
            super().__init__(Pointer(address, mtmd_cpp.mtmd_free, owner), model)
        if not mtmd_cpp.mtmd_support_vision(self.pointer):
            self.close()
            raise ImageError(
                "this projector is not for images; pass the vision one as mmproj=", path=str(self.path)
            )

    def chunks(self, image: ImageSource) -> list[TokenChunk | ImageChunk]:
        """What stands for one image in a prompt, in order. Nothing is encoded yet."""
        projector, picture = self.pointer, read_image(image)
        bitmap = _bitmap(picture)
        marker = mtmd_cpp.mtmd_default_marker()
        text = mtmd_cpp.mtmd_input_text(
            text=marker, text_len=len(marker), add_special=False, parse_special=True
        )
        owner: Any = Pointer(mtmd_cpp.mtmd_input_chunks_init(), mtmd_cpp.mtmd_input_chunks_free)
        with library.held_interrupts():
            bitmaps = (mtmd_cpp.mtmd_bitmap_p_ctypes * 1)(bitmap._as_parameter_)
            if mtmd_cpp.mtmd_tokenize(projector, owner, ctypes.pointer(text), bitmaps, 1):
                raise ImageError(f"the model cannot take this image ({library.failure_reason()}); resize it")
        return [
            self._chunk(
                Pointer(mtmd_cpp.mtmd_input_chunks_get(owner, index), None, owner),
                f"{picture.digest}:{index}",
            )
            for index in range(mtmd_cpp.mtmd_input_chunks_size(owner))
        ]

    def fitting_chunks(self, image: ImageSource, context: Context) -> list[TokenChunk | ImageChunk]:
        """`chunks`, of the image scaled down as far as the context needs to see each part in one pass."""
        picture = read_image(image)
        while True:
            chunks = self.chunks(picture)
            sizes = (c.size for c in chunks if isinstance(c, ImageChunk) and self._needs_one_pass(c))
            excess = max(sizes, default=0) / context.n_ubatch
            if excess <= 1 or max(picture.width, picture.height) == 1:
                return chunks
            scale = min(excess**-0.5, _LEAST_SHRINKING)
            size = max(1, int(picture.width * scale)), max(1, int(picture.height * scale))
            picture = read_image(picture.to_pillow().resize(size))

    def _needs_one_pass(self, chunk: ImageChunk) -> bool:
        return bool(mtmd_cpp.mtmd_decode_use_non_causal(self.pointer, self._source(chunk)))

    def embed(self, chunk: ImageChunk) -> NDArray[np.float32]:
        """Run the encoder: one row for each of the chunk's embeddings."""
        projector, source = self.pointer, self._source(chunk)
        shape = chunk.size, llama_cpp.llama_model_n_embd_inp(self.model.pointer)
        fork.check()
        fork.forbid()
        with self._lock, library.held_interrupts():
            if mtmd_cpp.mtmd_encode_chunk(projector, source):
                raise ImageError(
                    f"the image cannot be encoded ({library.failure_reason()}); try a smaller one"
                )
            output: Any = mtmd_cpp.mtmd_get_output_embd(projector)
            return np.ctypeslib.as_array(output, shape).copy()

    def decode(self, context: Context, chunk: ImageChunk, position: int, sequence: int = 0) -> int:
        """Encode a chunk and add it to a sequence, with the attention and positions that its model needs.

        Returns the position that follows it. It leaves no logits, so a token has to be decoded next.
        """
        projector, source = self.pointer, self._source(chunk)
        if check_kind("context", context, Context).model is not self.model:
            raise OptionError(
                "the context belongs to another Model than the projector; use the same for both"
            )
        sequence = context.check_sequence(sequence)
        position = check_integer("position", position, 0, MAX_POSITION - chunk.positions)
        if self._needs_one_pass(chunk) and chunk.size > context.n_ubatch:
            raise BatchError(
                f"this model sees an image in one pass; raise n_batch and n_ubatch to {chunk.size:,}"
            )
        rows = self.embed(chunk)

        def call(pointer: Any) -> Any:
            values: Any = rows.ctypes.data_as(ctypes.POINTER(ctypes.c_float))
            end: Any = ctypes.pointer(llama_cpp.llama_pos())
            no_callback = mtmd_cpp.mtmd_helper_post_decode_callback()
            return mtmd_cpp.mtmd_helper_decode_image_chunk(
                projector,
                pointer,
                source,
                values,
                position,
                sequence,
                context.n_batch,
                end,
                no_callback,
                None,
            )

        context.evaluate(call, chunk.size, {sequence: position})
        return position + chunk.positions

    def _chunk(self, source: Any, key: str) -> TokenChunk | ImageChunk:
        size = mtmd_cpp.mtmd_input_chunk_get_n_tokens(source)
        if mtmd_cpp.mtmd_input_chunk_get_type(source) != mtmd_cpp.MTMD_INPUT_CHUNK_TYPE_TEXT:
            return ImageChunk(key, size, mtmd_cpp.mtmd_input_chunk_get_n_pos(source), source, self)
        pointer: Any = mtmd_cpp.mtmd_input_chunk_get_tokens_text(source, ctypes.pointer(ctypes.c_size_t()))
        # mtmd writes -1 for a marker of its template that is no single token of the vocabulary.
        return TokenChunk(tuple(token for token in pointer[:size] if token >= 0))

    def _source(self, chunk: ImageChunk) -> Any:
        if check_kind("chunk", chunk, ImageChunk)._projector is not self:
            raise OptionError("the chunk comes from another Projector; get it from this one's `chunks`")
        return chunk._source

    def __repr__(self) -> str:
        return f"Projector({str(self.path)!r})"


def _bitmap(image: Image) -> Pointer:
    shortest = max(2, math.ceil(max(image.width, image.height) / _MAX_ASPECT_RATIO))
    if min(image.width, image.height) < shortest:
        margins = 0, 0, max(0, shortest - image.width), max(0, shortest - image.height)
        image = read_image(PIL.ImageOps.expand(image.to_pillow(), margins, fill="white"))
    pixels = (ctypes.c_uint8 * len(image.pixels)).from_buffer_copy(image.pixels)
    return Pointer(mtmd_cpp.mtmd_bitmap_init(image.width, image.height, pixels), mtmd_cpp.mtmd_bitmap_free)
