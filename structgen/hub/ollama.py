"""The models that Ollama has pulled. Their files are used where they lie, and Ollama need not run."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from structgen.errors import ModelError
from structgen.hub.selection import ModelFiles

PREFIX = "ollama:"

_NAME = re.compile(r"(?P<path>\w[\w.-]*(?:/\w[\w.-]*){0,2})(?::(?P<tag>\w[\w.-]*))?")
_DEFAULT_FOLDERS = ("registry.ollama.ai", "library")
"""The host and the namespace of a name that leaves them out."""
_LAYER = "application/vnd.ollama.image."
_SERVICE_STORE = Path("/usr/share/ollama/.ollama/models")
"""Where Ollama's service on Linux keeps them."""


def pulled_model(name: str) -> ModelFiles | None:
    """The files of `[[host/]namespace/]model[:tag]`, or None if it has not been pulled."""
    if not (match := _NAME.fullmatch(name)):
        return None
    parts = [*_DEFAULT_FOLDERS[: 2 - match["path"].count("/")], match["path"], match["tag"] or "latest"]
    for store in _stores():
        if os.path.isfile(manifest := store.joinpath("manifests", *parts)):  # noqa: PTH113 (never raises)
            return _files(manifest, store, name)
    return None


def _stores() -> list[Path]:
    if chosen := os.environ.get("OLLAMA_MODELS"):
        return [Path(chosen).expanduser().absolute()]
    return [Path.home() / ".ollama" / "models", _SERVICE_STORE]


def _files(manifest: Path, store: Path, name: str) -> ModelFiles:
    try:
        blobs = {
            layer["mediaType"].removeprefix(_LAYER): store / "blobs" / layer["digest"].replace(":", "-")
            for layer in json.loads(manifest.read_bytes())["layers"] or ()
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ModelError(f"the manifest is damaged; run `ollama pull {name}`", path=str(manifest)) from None
    if "model" not in blobs:
        raise ModelError("Ollama has no GGUF file for this model; load it by its server's URL", path=name)
    if not blobs["model"].is_file():
        raise ModelError(f"the weights are missing; run `ollama pull {name}`", path=str(blobs["model"]))
    if "adapter" in blobs:
        raise ModelError(
            f"this model has a LoRA adapter; load {blobs['model']} with adapters={str(blobs['adapter'])!r}",
            path=name,
        )
    return ModelFiles(blobs["model"], blobs.get("projector"))
