"""Servers on loopback, each in a thread of this process."""

import json
import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from starlette.testclient import TestClient

from structgen.serve import create_app
from structgen.testing import FakeModel

KEY = "a-key-for-tests"


@contextmanager
def serving(model, **keywords):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(model, **keywords), log_level="warning"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="package")
def url(model):
    with serving(model, api_key=KEY) as address:
        yield address


@pytest.fixture(autouse=True)
def _no_tracing(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")


@contextmanager
def faked(answers=None, **keywords):
    """A client of an application with scripted answers, in this thread."""
    with TestClient(create_app(FakeModel(answers), **keywords), base_url="http://127.0.0.1") as client:
        yield client


def events_of(response):
    return [json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: {")]
