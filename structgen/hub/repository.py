"""One commit of a Hugging Face repository. Its files go to Hugging Face's own cache."""

from __future__ import annotations

from pathlib import Path

from huggingface_hub import HfApi, constants, errors, scan_cache_dir

from structgen.errors import ModelError
from structgen.hub.selection import gguf_models

_LISTING_SECONDS = 30


class Repository:
    def __init__(self, repository_id: str, revision: str | None) -> None:
        self.id = repository_id
        self._api = HfApi(library_name="structgen")
        self._snapshot: Path | None = None
        try:
            info = self._api.model_info(repository_id, revision=revision, timeout=_LISTING_SECONDS)
        # Which HTTP library's errors come through depends on the version of huggingface_hub.
        except Exception as error:
            self._snapshot = _snapshot_on_disk(repository_id, revision)
            if self._snapshot is None:
                raise self._explain(error, "the list of files") from error
            self.names = _names(self._snapshot)
        else:
            self._commit = info.sha or revision
            self.names = [sibling.rfilename for sibling in info.siblings or ()]

    def download(self, name: str) -> Path:
        if self._snapshot is not None:
            if name not in self.names:
                raise ModelError(f"{name} has not been downloaded; try again with a connection", path=self.id)
            return self._snapshot / name
        try:
            return Path(self._api.hf_hub_download(self.id, name, revision=self._commit)).absolute()
        except Exception as error:
            raise self._explain(error, name) from error

    def _explain(self, error: Exception, what: str) -> ModelError:
        if isinstance(error, errors.GatedRepoError):
            message = "the repository is gated; accept its terms on its page, and set HF_TOKEN"
        elif isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
            message = (
                "there is no such folder or repository; check the name, or set HF_TOKEN if it is private"
            )
        elif isinstance(error, errors.RevisionNotFoundError):
            message = "the repository has no such revision; check what follows the '@'"
        elif constants.HF_HUB_OFFLINE:
            message = "the model has not been downloaded, and HF_HUB_OFFLINE is set; unset it once"
        elif isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            message = (
                f"cannot save {what} in {constants.HF_HUB_CACHE} ({error.strerror}); "
                "make room there, or set HF_HOME to a folder that you can write to"
            )
        else:
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            message = f"cannot download {what} ({reason}); check the name and the connection, and try again"
        return ModelError(message, path=self.id)


def _snapshot_on_disk(repository_id: str, revision: str | None) -> Path | None:
    """A model that another program has downloaded. With no revision: main's, or else the latest."""
    try:
        repositories = scan_cache_dir(constants.HF_HUB_CACHE).repos
    except (OSError, ValueError, errors.CacheNotFound):
        return None
    snapshots = [
        snapshot
        for repository in repositories
        if (repository.repo_type, repository.repo_id) == ("model", repository_id)
        for snapshot in repository.revisions
        if revision in (None, snapshot.commit_hash, *snapshot.refs) and _has_model(snapshot.snapshot_path)
    ]
    best = max(snapshots, key=lambda each: ("main" in each.refs, each.last_modified), default=None)
    return None if best is None else best.snapshot_path


def _has_model(snapshot: Path) -> bool:
    names = _names(snapshot)
    return bool(gguf_models(names)) or (
        "tokenizer_config.json" in names and any(snapshot.glob("*.safetensors"))
    )


def _names(snapshot: Path) -> list[str]:
    return [path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*") if path.is_file()]
