"""Whether llama.cpp is here at all. The light distribution comes without it."""

from __future__ import annotations

from importlib.util import find_spec

from structgen.errors import ModelError


def is_installed() -> bool:
    return find_spec("llama_cpp") is not None


def check_installed() -> None:
    if not is_installed():
        raise ModelError(
            "a local model needs llama.cpp, which is not installed; run "
            "`pip install 'llama-cpp-python>=0.3.38'`, which takes some minutes to compile, "
            "or give a server's URL as the model"
        )
