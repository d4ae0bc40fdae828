"""A Ray to run on, and each worker's share of it. Ray is imported only when it is needed."""

from __future__ import annotations

import logging
import math
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from structgen.errors import ModelError, OptionError

_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


def import_ray() -> Any:
    try:
        return import_module("ray")
    except ImportError:
        raise OptionError("Ray is not installed; install structgen with its `ray` extra") from None


@dataclass(frozen=True, slots=True)
class Shares:
    """A number of workers, and the resources of each."""

    workers: int
    cpus: float
    gpus: float

    @classmethod
    def of(cls, nodes: list[Mapping[str, float]], workers: int | None) -> Shares:
        """By default a worker on each node. The shares fit the smallest node, so that every worker starts."""
        if workers is not None and (type(workers) is not int or workers < 1):
            raise OptionError(f"the number of Ray workers must be 1 or more, not {workers!r}")
        nodes = [node for node in nodes if node.get("GPU")] or [node for node in nodes if node.get("CPU")]
        if not nodes:  # A cluster that will scale up once something asks for a core.
            return cls(workers or 1, cpus=1, gpus=0)
        per_node = math.ceil((workers or 1) / len(nodes))

        def share(resource: str) -> float:
            amount = min(node.get(resource, 0) for node in nodes)
            if amount >= per_node or not amount:
                return amount // per_node
            # Ray takes fractions only below 1, and a fraction has to lie within one GPU or core.
            return math.floor(10_000 * min(amount, 1) / math.ceil(per_node / max(amount // 1, 1))) / 10_000

        return cls(workers or len(nodes), share("CPU"), share("GPU"))

    def threads(self, node_cpus: float, physical_cores: int) -> int:
        """Its share of a node's physical cores. Ray counts logical ones, on which threads only contend."""
        return max(1, int(self.cpus * min(1, physical_cores / max(1, node_cpus))))


def node_resources(ray: Any) -> list[Mapping[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def own_node_cpus(ray: Any) -> float:
    own = ray.get_runtime_context().get_node_id()
    return float(next(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["NodeID"] == own))


@contextmanager
def connection() -> Iterator[Any]:
    """The program's own Ray, else the cluster at RAY_ADDRESS, else a private one for the time being."""
    if "ray" in sys.modules and import_ray().is_initialized():
        yield import_ray()
        return
    address = os.environ.get("RAY_ADDRESS") or "local"
    with ExitStack() as stack:
        try:
            if address == "local":
                stack.enter_context(_private_ray())
            else:
                stack.enter_context(import_ray().init(address, **_QUIET))
        except OptionError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise ModelError(
                f"cannot use Ray at {address!r} ({error}); check RAY_ADDRESS and Ray's logs"
            ) from None
        yield import_ray()


@contextmanager
def _private_ray() -> Iterator[None]:
    settings = {
        # Despite its name, this is Ray's switch for listening on loopback alone. It is read on import.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    if not os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}:
        # Ray would look for its token in each of the two homes below. A process keeps its first token.
        saved = Path.home() / ".ray" / "auth_token"
        os.environ["RAY_AUTH_TOKEN"] = saved.read_text().strip() if saved.is_file() else secrets.token_hex(32)
    workers = {"env_vars": {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(sys.path)}}
    with _environment(settings), tempfile.TemporaryDirectory(prefix="structgen-ray-") as home:
        ray = import_ray()
        # Even with usage statistics off, Ray asks the clouds' metadata services where it runs, unless a file
        # in the home folder says so. Its daemons get a home with that file, and its workers the real one.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        with _environment({"HOME": home}):
            started = ray.init("local", include_dashboard=False, runtime_env=workers, **_QUIET)
        with started:
            yield


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
