"""What a model's name stands for. A name that was resolved once needs no network again."""

from __future__ import annotations

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from structgen.errors import ModelError
from structgen.hub import cache, ollama
from structgen.hub.selection import ModelFiles, choose_model, choose_projector, gguf_models, is_draft
from structgen.llama.checks import check_path
from structgen.llama.files.metadata import shard_names, shards

if TYPE_CHECKING:
    from structgen.hub.repository import Repository

DEFAULT_MODEL = "ibm-granite/granite-4.0-350m"

_REPOSITORY = re.compile(r"(?P<id>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[^:\s]+))?(?::(?P<wanted>.+))?")
_CONVERTED_MODEL = "model-Q8_0.gguf"
_CONVERTED_PROJECTOR = "mmproj-Q8_0.gguf"
_DOWNLOADED = "downloaded.json"
_TOOL_TEMPLATE = "additional_chat_templates/tool_use.jinja"
_SETTINGS = (
    "config.json",
    "chat_template.jinja",
    "chat_template.json",
    "model.safetensors.index.json",
    "preprocessor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
)


def resolve(name: str | os.PathLike[str], *, mmproj: str | os.PathLike[str] | None = None) -> ModelFiles:
    """Find the GGUF files of a model, downloading and converting them if necessary. Nothing is loaded.

    `name` is a GGUF file, a `folder[:quantisation]`, an `org/repo[@revision][:quantisation]`, or an
    `[ollama:]model[:tag]` that Ollama has pulled. `mmproj` replaces the projector that would be found.
    """
    projector = None if mmproj is None else check_path("mmproj", mmproj).absolute()
    path = check_path("a model's name", name).absolute()
    try:
        if projector is not None and not projector.is_file():
            raise ModelError("there is no such projector file; check the path", path=str(projector))
        files = _from_path(path) if path.exists() else _from_name(name)
    except OSError as error:
        raise ModelError(f"cannot read the model ({error.strerror or error})", path=str(name)) from error
    return files if projector is None else replace(files, projector=projector)


def _from_path(path: Path) -> ModelFiles:
    if path.is_dir():
        return _from_folder(path, None)
    return _from_folder(path.parent, None) if _is_weights(path.name) else ModelFiles(shards(path)[0])


def _from_name(name: str | os.PathLike[str]) -> ModelFiles:
    if isinstance(name, str) and name.startswith(ollama.PREFIX):
        if files := ollama.pulled_model(name.removeprefix(ollama.PREFIX)):
            return files
        raise ModelError("Ollama has not pulled this model; pull it, or set OLLAMA_MODELS", path=name)
    if isinstance(name, str):
        prefix, _, wanted = name.rpartition(":")
        if prefix and (folder := check_path("a folder", prefix).absolute()).is_dir():
            return _from_folder(folder, wanted or None)
        # A mistyped path of a file is not worth a request.
        if (match := _REPOSITORY.fullmatch(name)) and not match["id"].endswith(".gguf"):
            return _from_repository(match["id"], match["revision"], match["wanted"])
        if files := ollama.pulled_model(name):
            return files
    raise ModelError(
        "there is no such model; give the path of a GGUF file or of a folder, "
        f"a model that Ollama has pulled, or a Hugging Face repository such as {DEFAULT_MODEL}",
        path=str(name),
    )


def _from_folder(folder: Path, wanted: str | None) -> ModelFiles:
    names = [path.name for path in folder.iterdir() if path.is_file()]
    if gguf_models(names) or not any(map(_is_weights, names)):
        names += [path.relative_to(folder).as_posix() for path in folder.glob("*/*.gguf")]
    if gguf_models(names):
        model = choose_model(names, wanted, str(folder))
        projector = choose_projector(names, model)
        return ModelFiles(shards(folder / model)[0], folder / projector if projector else None)
    _check_convertible(names, wanted, str(folder))
    folder = folder.resolve()
    inputs = {name: (folder / name).stat() for name in names if name in _SETTINGS or _is_weights(name)}
    stamps = sorted((name, status.st_size, status.st_mtime_ns) for name, status in inputs.items())
    # A conversion that was cached without this mark may hold the wrong one of the two templates.
    mark = ["chat_template.jinja"] if _has_two_templates(folder) else []
    entry = cache.entry(folder.name, str(folder), stamps, *mark)
    if files := _cached(entry):
        return files
    with cache.locked(entry):
        return _cached(entry) or _convert(folder, folder.name, entry)


def _has_two_templates(folder: Path) -> bool:
    file, settings = folder / "chat_template.jinja", folder / "tokenizer_config.json"
    return file.is_file() and settings.is_file() and b'"chat_template"' in settings.read_bytes()


def _from_repository(repository_id: str, revision: str | None, wanted: str | None) -> ModelFiles:
    entry = cache.entry(repository_id, repository_id, revision, wanted)
    files = _cached(entry)
    if files and (is_draft(wanted or "") or not is_draft(files.model.name)):
        return files
    from structgen.hub.repository import Repository

    repository = Repository(repository_id, revision)
    if gguf_models(repository.names):
        model = choose_model(repository.names, wanted, repository_id)
        with cache.locked(entry):
            return _download_gguf(repository, model, entry)
    _check_convertible(repository.names, wanted, repository_id)
    with cache.locked(entry):
        return _cached(entry) or _convert(_download_checkpoint(repository), repository_id, entry)


def _download_gguf(repository: Repository, model: str, entry: Path) -> ModelFiles:
    first, *_ = [repository.download(name) for name in shard_names(model)]
    projector_name = choose_projector(repository.names, model)
    projector = repository.download(projector_name) if projector_name else None
    with cache.publishing(entry / _DOWNLOADED) as partial:
        partial.write_text(json.dumps({"model": str(first), "projector": projector and str(projector)}))
    return ModelFiles(first, projector)


def _download_checkpoint(repository: Repository) -> Path:
    from structgen.hub.checkpoint import weight_files
    from structgen.hub.conversion import check_supported

    folder, *_ = [repository.download(name).parent for name in _SETTINGS if name in repository.names]
    if _TOOL_TEMPLATE in repository.names:
        repository.download(_TOOL_TEMPLATE)
    check_supported(folder, repository.id)  # Before gigabytes of weights are fetched in vain.
    for name in weight_files(folder, repository.names):
        repository.download(name)
    return folder


def _convert(folder: Path, label: str, entry: Path) -> ModelFiles:
    from structgen.hub.conversion import convert

    return convert(folder, label, entry / _CONVERTED_MODEL, entry / _CONVERTED_PROJECTOR)


def _cached(entry: Path) -> ModelFiles | None:
    try:
        if (entry / _CONVERTED_MODEL).exists():
            projector = entry / _CONVERTED_PROJECTOR
            return ModelFiles(entry / _CONVERTED_MODEL, projector if projector.exists() else None)
        record = json.loads((entry / _DOWNLOADED).read_bytes())
        files = ModelFiles(
            shards(Path(record["model"]))[0], record["projector"] and Path(record["projector"])
        )
        return files if all(path.exists() for path in (files.model, files.projector) if path) else None
    except (OSError, ValueError, LookupError, TypeError, ModelError):
        return None  # Never resolved, or the files have been removed since.


def _check_convertible(names: list[str], wanted: str | None, place: str) -> None:
    if "config.json" not in names or not any(map(_is_weights, names)):
        raise ModelError(
            "there is neither a GGUF file nor a config.json with safetensors weights here; "
            "look for a GGUF version of the model",
            path=place,
        )
    if wanted is not None and wanted.upper() != "Q8_0":
        raise ModelError(
            f"safetensors weights are converted to Q8_0 only; leave out ':{wanted}', "
            "or name a GGUF repository that has it",
            path=place,
        )


def _is_weights(name: str) -> bool:
    return name.endswith(".safetensors")
