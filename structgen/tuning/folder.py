"""A tuned folder on disk. It holds JSON, a plain array and a GGUF file, and so nothing that can run."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pydantic

from structgen.errors import ModelError
from structgen.files import decode_text
from structgen.generation.loading import MANIFEST
from structgen.tuning.examples import Example, as_json
from structgen.tuning.manifest import FORMAT, VERSION, Manifest
from structgen.tuning.neighbours import Vector
from structgen.tuning.tagger import TaggerWeights

EXAMPLES = "examples.jsonl"
TAGGER = "tagger.json"
EMBEDDINGS = "embeddings.npy"
ADAPTER = "adapter.gguf"


@dataclass(frozen=True, slots=True)
class Contents:
    """All of a folder but its adapter."""

    manifest: Manifest
    examples: tuple[Example, ...]
    tagger: TaggerWeights | None
    embeddings: Vector
    """A row for each example, and no columns where there is no encoder."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        with _reading(folder / MANIFEST) as path:
            header = json.loads(text := _text(path))
            if (found := (header["format"], header["version"])) != (FORMAT, VERSION):
                raise ModelError(
                    f"this is version {found[1]!r} of {found[0]!r}, and version {VERSION} of {FORMAT!r} "
                    "can be read; upgrade structgen",
                    path=str(path),
                )
            manifest = _parsed(Manifest, text)
        with _reading(folder / EXAMPLES) as path:
            lines = [line for line in _text(path).split("\n") if line.strip()]
            examples = _parsed(tuple[Example, ...], f"[{','.join(lines)}]")
            if len(examples) < manifest.settings.fixed:
                raise ValueError("it has fewer lines than the manifest says")
        with _reading(folder / TAGGER) as path:
            tagger = _parsed(TaggerWeights | None, _text(path))
        with _reading(folder / EMBEDDINGS) as path:
            embeddings = np.load(path, allow_pickle=False).astype(np.float32)
            if embeddings.ndim != 2 or not 0 < len(embeddings) == len(examples):
                raise ValueError(f"it does not have a row for each line of {EXAMPLES}")
        return cls(manifest, examples, tagger, embeddings)

    def write(self, folder: Path) -> None:
        for name, text in self._texts().items():
            (folder / name).write_text(text, encoding="utf-8", newline="\n")
        np.save(folder / EMBEDDINGS, self.embeddings.astype(np.float16), allow_pickle=False)

    def digest(self, folder: Path) -> str:
        """Of all that bears on the answers, wherever the folder is."""
        hashed = hashlib.sha256("".join(self._texts().values()).encode())
        if self.manifest.settings.adapter:
            hashed.update((folder / ADAPTER).read_bytes())
        return hashed.hexdigest()[:16]

    def _texts(self) -> dict[str, str]:
        return {
            MANIFEST: json.dumps(asdict(self.manifest), ensure_ascii=False, indent=2) + "\n",
            EXAMPLES: "".join(as_json(asdict(example)) + "\n" for example in self.examples),
            TAGGER: pydantic.TypeAdapter(Any).dump_json(self.tagger).decode() + "\n",
        }


def _text(path: Path) -> str:
    return decode_text(path.read_bytes(), str(path))


def _parsed(kind: Any, text: str) -> Any:
    try:
        return pydantic.TypeAdapter(kind).validate_json(text)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise ValueError(": ".join([*map(str, first["loc"]), first["msg"]])) from None


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except (OSError, EOFError, ValueError, LookupError, TypeError, RecursionError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else getattr(error, "strerror", error)
        raise ModelError(
            f"this part of the tuned folder cannot be read ({reason}); copy the folder again, or tune again",
            path=str(path),
        ) from None
