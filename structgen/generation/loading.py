"""A model's name to a model. Every name passes through `load`, where a test harness can step in."""

from __future__ import annotations

import gc
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from structgen import hub
from structgen.generation.driver.model import DrivenModel
from structgen.generation.model import LanguageModel
from structgen.llama.installation import check_installed

if TYPE_CHECKING:
    from structgen.matching import Vocabulary

Loader: TypeAlias = Callable[[str | None, Mapping[str, Any]], LanguageModel]
"""It is given None for the name where the user has named no model."""

MANIFEST = "structgen-tuned.json"
"""The file that makes a folder a tuned one."""

_KEPT_MODELS = 2

_interceptors: list[Loader] = []
_kept: OrderedDict[tuple[str | int, Loader | None, object], tuple[LanguageModel, object]] = OrderedDict()
"""By name, or by the identity of the user's weights, which are held so that it stays theirs."""
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # A thread that is loading a model does not exist in a forked child.
    os.register_at_fork(after_in_child=lambda: globals().update(_lock=threading.RLock()))


def load(model: str | os.PathLike[str] | Any = None, **parameters: Any) -> LanguageModel:
    """Load a model: a GGUF file, a plain or tuned folder, `org/repo[:QUANT]`, or a server's `URL[#name]`.

    The default is `STRUCTGEN_MODEL`, or else structgen's own. Given a `structgen.llama.Model` or a
    `llama_cpp.Llama`, the new model shares its weights. A local model takes the fields of `ModelParams` and
    `ContextParams` from `structgen.llama` as parameters, and `mmproj`, `max_image_tokens` and `adapters`.
    """
    model = named(model)
    if not isinstance(model, str | os.PathLike | None):
        check_installed()
        from structgen.generation.backends.local.backend import LocalBackend

        return DrivenModel(LocalBackend.share(model, parameters))
    name = None if model is None else os.fspath(model)
    return (_interceptors[-1] if _interceptors else load_directly)(name, parameters)


def load_behind(model: Any = None, **parameters: Any) -> LanguageModel:
    """`load` for a model behind another or behind our server, whose key `STRUCTGEN_API_KEY` is."""
    return load(model, **_keyed(named(model), parameters))


def _keyed(name: Any, parameters: Mapping[str, Any]) -> Mapping[str, Any]:
    """A server gets only a key that was given for it."""
    if not is_url(name) or parameters.get("api_key") is not None:
        return parameters
    from structgen.generation.backends.remote.address import listed_key

    return {**parameters, "api_key": listed_key(name)}


def load_directly(name: str | None, parameters: Mapping[str, Any]) -> LanguageModel:
    """`load`, past any interceptor."""
    name = hub.DEFAULT_MODEL if name is None else name
    if is_tuned(name):
        from structgen.tuning.model import TunedModel

        return TunedModel.open(name, parameters, load_named_base)
    return _load_base(name, parameters)


def load_named_base(name: str, parameters: Mapping[str, Any]) -> LanguageModel:
    """The model that a tuned folder names. The user did not name it, so it gets no key meant for another."""
    return _load_base(name, _keyed(name, parameters))


def _load_base(name: str, parameters: Mapping[str, Any]) -> LanguageModel:
    if is_url(name):
        from structgen.generation.backends.remote.discovery import open_server

        return DrivenModel(open_server(name, **parameters))
    check_installed()
    from structgen.generation.backends.local.backend import LocalBackend

    return DrivenModel(LocalBackend.open(name, parameters))


def load_vocabulary(model: str | os.PathLike[str]) -> Vocabulary:
    """Read the vocabulary of a local model, for a `Matcher`, without loading the model's weights."""
    from structgen import llama

    with llama.Model(hub.resolve(base_name(model)).model, llama.ModelParams(vocab_only=True)) as loaded:
        return loaded.vocabulary


def base_name(model: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """The name of a tuned folder's base model, and any other name as it is."""
    if not (isinstance(model, str | os.PathLike) and is_tuned(model)):
        return model
    from structgen.tuning.folder import Contents

    return Contents.read(Path(model).expanduser()).manifest.base.name


def named(model: Any) -> Any:
    """The model that the user has named, in the call or in the environment. None leaves the choice to us."""
    return (os.environ.get("STRUCTGEN_MODEL") or None) if model is None else model


def default_name() -> str:
    return named(None) or hub.DEFAULT_MODEL


def is_tuned(name: str | os.PathLike[str]) -> bool:
    """The name may be a URL or any other text, for some of which pathlib would raise."""
    return os.path.isfile(os.path.join(os.path.expanduser(name), MANIFEST))  # noqa: PTH111, PTH113, PTH118


def is_url(name: str | os.PathLike[str]) -> bool:
    return str(name).startswith(("http://", "https://"))


def resolve_model(model: Any, loader: Callable[[Any], LanguageModel] = load) -> LanguageModel:
    """The model that the `model` option stands for. The last few that had to be loaded stay so."""
    if isinstance(model, LanguageModel):
        model.check_open()
        return model
    model = named(model) if _interceptors or model is not None else default_name()
    with _lock:
        name = os.fspath(model) if isinstance(model, str | os.PathLike) else id(model)
        key = (
            name,
            _interceptors[-1] if _interceptors else None,
            loader if is_url(model) else _tuning_stamp(name),
        )
        if key not in _kept or _kept[key][0].closed:
            _kept[key] = loader(model), model
        _kept.move_to_end(key)
        if len(_kept) > _KEPT_MODELS:
            _kept.popitem(last=False)  # It is freed once no call uses it.
            gc.collect()  # Its parts refer to each other, and the collector cannot see how large they are.
        return _kept[key][0]


def _tuning_stamp(name: str | int) -> object:
    """Changes whenever a folder is tuned again, which replaces its manifest."""
    if isinstance(name, int) or not is_tuned(name):
        return None
    status = (Path(name).expanduser() / MANIFEST).stat()
    return status.st_ino, status.st_mtime_ns


@contextmanager
def intercept(loader: Loader) -> Iterator[None]:
    """Have `loader(name, parameters)` stand in for `load_directly`, in every thread."""
    _interceptors.append(loader)
    try:
        yield
    finally:
        with _lock:
            _interceptors.remove(loader)
            for key in [key for key in _kept if key[1] is loader]:
                del _kept[key]
