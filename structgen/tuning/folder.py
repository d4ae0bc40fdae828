"""A tuned folder on disk. It holds JSON, a plain array and a GGUF file, and so nothing that can run."""

from __future__ import annotations

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pydantic

from structgen.errors import ModelError
from structgen.files import decode_text
from structgen.generation.choosing.features.model import LOG_PROBABILITY
from structgen.generation.choosing.weights import ANY, Weights
from structgen.generation.loading import MANIFEST
from structgen.tuning import version_1
from structgen.tuning.examples import Example, as_json
from structgen.tuning.manifest import FORMAT, VERSION, Manifest
from structgen.tuning.neighbours import Vector

EXAMPLES = "examples.jsonl"
WEIGHTS = "weights.json"
EMBEDDINGS = "embeddings.npy"
ADAPTER = "adapter.gguf"
REPORT = "report.html"


@dataclass(frozen=True, slots=True)
class Contents:
    """All of a folder but its adapter and its report."""

    manifest: Manifest
    examples: tuple[Example, ...]
    embeddings: Vector
    """A row for each example, and no columns where there is no encoder."""
    weights: Weights | None
    """None if the base model chooses as it does for any call with examples."""
    digest: str | None = None
    """Of all that bears on the answers, wherever the folder is. Only a folder that was read has one."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """A folder of any version."""
        with _reading(folder / MANIFEST) as path:
            header = json.loads(text := _text(path))
            if header["format"] != FORMAT or header["version"] not in (1, VERSION):
                raise ModelError(
                    f"this is version {header['version']!r} of {header['format']!r}, and versions up to "
                    f"{VERSION} of {FORMAT!r} can be read; upgrade structgen",
                    path=str(path),
                )
            if is_first := header["version"] == 1:
                manifest, weights = _from_version_1(header, folder)
            else:
                manifest = _parsed(Manifest, text)
        with _reading(folder / EXAMPLES) as path:
            lines = [line for line in _text(path).split("\n") if line.strip()]
            examples = _parsed(tuple[Example, ...], f"[{','.join(lines)}]")
            if len(examples) < manifest.settings.fixed:
                raise ValueError("it has fewer lines than the manifest says")
        with _reading(folder / EMBEDDINGS) as path:
            embeddings = np.load(path, allow_pickle=False).astype(np.float32)
            if embeddings.ndim != 2 or not 0 < len(embeddings) == len(examples):
                raise ValueError(f"it does not have a row for each line of {EXAMPLES}")
        with _reading(folder / (version_1.TAGGER if is_first else WEIGHTS)) as path:
            hashed = hashlib.sha256((text + _text(folder / EXAMPLES) + (learnt := _text(path))).encode())
            if not is_first:
                weights = None if json.loads(learnt) is None else Weights.from_json(learnt)
        if manifest.settings.adapter:
            with _reading(folder / ADAPTER) as path:
                hashed.update(adapter := path.read_bytes())
                if hashlib.sha256(adapter).hexdigest() != manifest.settings.adapter:
                    raise ValueError("it is damaged, or is not the adapter that was trained")
        return cls(manifest, examples, embeddings, weights, hashed.hexdigest()[:16])

    def files(self) -> dict[str, bytes]:
        lines = (
            {k: v for k, v in asdict(each).items() if v or k in ("input", "expected")}
            for each in self.examples
        )
        texts = {
            EXAMPLES: "".join(as_json(line) + "\n" for line in lines),
            WEIGHTS: self.weights.to_json() if self.weights else "null\n",
            MANIFEST: json.dumps(asdict(self.manifest), ensure_ascii=False, indent=2) + "\n",
        }
        np.save(array := io.BytesIO(), self.embeddings.astype(np.float16), allow_pickle=False)
        return {EMBEDDINGS: array.getvalue(), **{name: text.encode() for name, text in texts.items()}}


def starting_weights(*, has_adapter: bool) -> Weights:
    """The shipped weights make up for faults of a general model, which training an adapter has removed."""
    return Weights({LOG_PROBABILITY: {ANY: 1.0}}) if has_adapter else Weights.shipped()


def adapter_digest(path: Path) -> str:
    with _reading(path):
        return hashlib.sha256(path.read_bytes()).hexdigest()


def written_files(folder: Path) -> set[str]:
    """The files that the manifest says tuning put there. There are none if it cannot be read."""
    try:
        header = json.loads(_text(folder / MANIFEST))
        learnt = version_1.TAGGER if header["version"] == 1 else WEIGHTS
        return {
            MANIFEST,
            EXAMPLES,
            EMBEDDINGS,
            REPORT,
            learnt,
            *[ADAPTER] * bool(header["settings"]["adapter"]),
        }
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return set()


def _from_version_1(header: dict[str, Any], folder: Path) -> tuple[Manifest, Weights | None]:
    has_adapter = header["settings"]["adapter"]
    settings = header["settings"] | {"adapter": adapter_digest(folder / ADAPTER) if has_adapter else None}
    manifest = _parsed(Manifest, json.dumps(header | {"settings": settings}))
    weights = version_1.weights_of(header, starting_weights(has_adapter=has_adapter))
    return replace(manifest, base=version_1.FirstBase(**asdict(manifest.base))), weights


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
    except (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else getattr(error, "strerror", error)
        raise ModelError(
            f"this part of the tuned folder cannot be read ({reason}); copy the folder again, or tune again",
            path=str(path),
        ) from None
