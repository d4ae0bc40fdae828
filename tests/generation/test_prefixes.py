import os

import pytest

import structgen
from structgen.errors import OptionError
from tests.llama import tiny

SYSTEM = "hello world " * 80


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_CACHE", str(tmp_path))
    monkeypatch.delenv("STRUCTGEN_PREFIX_CACHE_MB")
    return tmp_path / "prefixes-v1"


@pytest.fixture
def is_cached(folder, tmp_path):
    path = tiny.write_layered_model(tmp_path / "model.gguf", "full")

    def ask(system=SYSTEM, **parameters):
        with structgen.load(path, n_ctx=1024, **parameters) as model:
            return (
                structgen.complete(
                    bool, "private", model=model, system=system, calibrate=False
                ).usage.cached_tokens
                > 0
            )

    return ask


def test_a_prefix_serves_only_the_same_weights_parameters_and_text(is_cached, tmp_path):
    assert [is_cached(), is_cached(), is_cached(n_threads=3)] == [False, True, True]
    assert not is_cached(f"or {SYSTEM}")
    assert not is_cached(rope_freq_base=500)
    os.utime(tmp_path / "model.gguf", (0, 0))
    assert not is_cached()


@pytest.mark.parametrize("options", [{}, {"text_first": True}, {"examples": [("he", True)]}], ids=str)
def test_the_users_text_is_never_saved(folder, tmp_path, options):
    chat = [{"role": role, "content": SYSTEM} for role in ("user", "assistant", "user")]
    with structgen.load(tiny.write_layered_model(tmp_path / "model.gguf", "full")) as model:
        structgen.complete(bool, chat, model=model, calibrate=False, **options)
    assert not folder.exists()


def test_a_prefix_serves_only_the_same_adapter(folder, tmp_path):
    path, found = tiny.write_model(tmp_path / "model.gguf"), []
    for is_rewritten in (True, False, True):
        if is_rewritten:
            adapter = tiny.write_adapter(tmp_path / "adapter.gguf", tiny.WIDTH, seed=len(found))
        with structgen.load(path, adapters=adapter, n_ctx=1024) as model:
            found.append(
                structgen.complete(bool, "x", model=model, system=SYSTEM, calibrate=False).usage.cached_tokens
                > 0
            )
    assert found == [False, True, False]


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: b"", lambda data: data[:-1] + b"?"])
def test_a_damaged_file_is_replaced(is_cached, folder, damage):
    is_cached()
    [file] = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [is_cached(), is_cached()] == [False, True]


def test_the_least_recently_used_go_at_the_limit(is_cached, folder, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_PREFIX_CACHE_MB", "1")
    for number in range(12):
        is_cached(f"{number} {SYSTEM}")
        assert is_cached(f"0 {SYSTEM}")
    assert 500_000 < sum(file.stat().st_size for file in folder.iterdir()) <= 1_000_000
    assert not is_cached(f"1 {SYSTEM}")


def test_the_cache_can_be_unwritable_or_off(is_cached, folder, monkeypatch):
    folder.write_text("A file is in the way.")
    assert [is_cached(), is_cached()] == [False, False]
    folder.unlink()
    monkeypatch.setenv("STRUCTGEN_PREFIX_CACHE_MB", "0")
    assert not is_cached()
    assert not folder.exists()
    monkeypatch.setenv("STRUCTGEN_PREFIX_CACHE_MB", "1 GB")
    with pytest.raises(OptionError, match="STRUCTGEN_PREFIX_CACHE_MB"):
        is_cached()
