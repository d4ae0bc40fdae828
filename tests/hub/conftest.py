"""Caches of the test's own, and a mock of Hugging Face on loopback."""

import socket

import pytest
from huggingface_hub import constants

from tests.hub.mock_hub import MockHub


def only_for(address):
    """A `getaddrinfo` that fails the test before a request can go anywhere but to `address`."""
    look_up = socket.getaddrinfo

    def guarded(host, port, *arguments, **keywords):
        if (host, port) != address:
            pytest.fail(f"a request for {host}:{port} got past the mock")
        return look_up(host, port, *arguments, **keywords)

    return guarded


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))
    return tmp_path / "cache"


@pytest.fixture
def mock_hub(cache, tmp_path, monkeypatch):
    with MockHub() as hub:
        # Both are fixed when huggingface_hub is imported, so HF_ENDPOINT would come too late.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(socket, "getaddrinfo", only_for(hub.server_address))
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield hub
