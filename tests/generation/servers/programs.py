"""Real servers, which the tests start on loopback."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from tests.pipeline.support import require


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@contextmanager
def running(name, arguments, port, log, **environment):
    """Gives the address once the port takes connections. `load` itself waits while a model is being read."""
    require(program := shutil.which(name), name)
    command, variables = [program, *map(str, arguments)], os.environ | environment
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=variables) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _answers(port):
                assert process.poll() is None, log.read_text(errors="replace")
                assert time.monotonic() < deadline, f"{name} did not start"
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()  # So that it stops the processes that hold its models.
            try:
                process.wait(30)
            finally:
                process.kill()


@contextmanager
def llama_server(folder, *arguments, **environment):
    port = free_port()
    common = ["--host", "127.0.0.1", "--port", port, "--threads", 1, "--no-warmup"]
    with running("llama-server", [*common, *arguments], port, folder / "log", **environment) as url:
        yield url


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
