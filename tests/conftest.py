"""The real model that the tests share. It is downloaded and converted once, then cached."""

import pytest

import structgen

TEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session", autouse=True)
def _no_prefixes_on_disk():
    """What a test evaluates must not depend on earlier runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRUCTGEN_PREFIX_CACHE_MB", "0")
        yield


@pytest.fixture(scope="session")
def model_path():
    from structgen import hub

    return hub.resolve(TEST_MODEL).model


@pytest.fixture(scope="session")
def llama_model(model_path):
    from structgen import llama

    with llama.Model(model_path) as loaded:
        yield loaded


@pytest.fixture(scope="session")
def model(model_path):
    with structgen.load(model_path, n_ctx=2048) as loaded:
        yield loaded
