"""`structgen info`: what this machine can run on, and what a model is."""

import json
from dataclasses import asdict
from importlib.metadata import version
from typing import Annotated, Any

from typer import Argument, Option

import structgen
from structgen import hub, llama
from structgen.cli.terminal import printable, write
from structgen.errors import OptionError
from structgen.generation.loading import base_name, default_name, is_url
from structgen.llama.hardware import usable_cores
from structgen.llama.installation import is_installed


def info_command(
    model: Annotated[
        str | None, Argument(metavar="MODEL", help="A GGUF file, a folder or a repository to describe.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the devices that llama.cpp can use, and describe a model without loading its weights."""
    facts: dict[str, Any] = {
        "structgen": structgen.__version__,
        "llama-cpp-python": version("llama-cpp-python") if is_installed() else None,
        "default model": default_name(),
        "cache": str(hub.cache_folder()),
        "threads": usable_cores(),
    }
    devices, described = (
        llama.devices() if is_installed() else (),
        None if model is None else _describe(model),
    )
    if as_json:
        data = facts | {"devices": [asdict(device) for device in devices], "model": described}
        write(json.dumps(data, indent=2, ensure_ascii=False) + "\n")
        return
    memory = {
        f"device {device.name}": f"{device.description}, "
        f"{device.free_memory / 2**30:.1f} of {device.total_memory / 2**30:.1f} GiB free"
        for device in devices
    }
    write("\n".join(_aligned(section) for section in (facts | memory, described) if section))


def _describe(model: str) -> dict[str, Any]:
    if is_url(base := base_name(model)):
        raise OptionError("info reads a model's file; a server lists its own at /v1/models")
    files = hub.resolve(base)
    summary = llama.read_summary(files.model)
    return {
        "path": str(summary.path),
        "name": summary.name,
        "architecture": summary.architecture,
        "quantisation": summary.quantisation,
        "parameters": summary.parameters,
        "bytes": summary.size,
        "trained context": summary.n_ctx_train,
        "layers": summary.n_layer,
        "embedding size": summary.n_embd,
        "vocabulary": summary.n_vocab,
        "chat template": summary.chat_template is not None,
        "projector": files.projector and str(files.projector),
    }


def _aligned(facts: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        return f"{value:,}" if isinstance(value, int) else printable(str(value or "none"))

    return "".join(f"{name:<17} {shown(value)}\n" for name, value in facts.items())
