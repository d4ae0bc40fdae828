"""Keys, hosts, the disk, and clients that stall or leave."""

import asyncio
import subprocess
import sys

import pytest
from starlette.datastructures import Headers
from starlette.testclient import TestClient

import structgen
from structgen.serve import ServerLimits, create_app, grammars, uploads
from structgen.serve.failures import RequestError
from tests.generation.servers.mock_server import MockServer
from tests.serve.conftest import KEY, faked
from tests.serve.test_limits import chat, post


@pytest.mark.parametrize(
    ("settings", "host", "status"),
    [
        ({}, "localhost:8000", 200),
        ({}, "shop.example", 403),
        ({"allowed_hosts": ["shop.example"]}, "shop.example", 200),
        ({"api_key": KEY}, "shop.example", 200),
    ],
)
def test_without_a_key_loopback_answers_only_to_its_own_names(settings, host, status):
    with faked(**settings) as client:
        reply = client.get("/v1/models", headers={"Host": host, "Authorization": f"Bearer {KEY}"})
    assert reply.status_code == status


def test_the_clients_key_does_not_go_to_the_server_behind(monkeypatch):
    monkeypatch.setenv("STRUCTGEN_API_KEY", KEY)
    with MockServer() as behind:
        command = [sys.executable, "-m", "structgen", "serve", "--port", "0", "--model", behind.url]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert process.stderr.readline().startswith("serving")
            finally:
                process.kill()
    assert behind.keys == [None]


def test_no_clients_text_reaches_the_disk(model_path, tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_CACHE", str(tmp_path))
    monkeypatch.setenv("STRUCTGEN_PREFIX_CACHE_MB", "100")
    body = chat(max_tokens=1)
    body["messages"].insert(0, {"role": "system", "content": "secret " * 140})
    with structgen.load(model_path, n_ctx=512) as model:
        with TestClient(create_app(model)) as client:
            assert post(client, body).status_code == 200
        assert not list(tmp_path.glob("prefixes*/*"))
        structgen.generate(structgen.Grammar.from_regex("a|b"), "Hi", model=model, system="public " * 140)
        assert list(tmp_path.glob("prefixes*/*"))


def upload(reader, *chunks, ends=False):
    messages = [{"type": "http.request", "body": chunk, "more_body": True} for chunk in chunks]
    messages += [{"type": "http.request"}] * ends

    async def receive():
        return messages.pop(0) if messages else await asyncio.Future()

    return asyncio.create_task(reader.read(Headers(), receive))


def test_a_stalled_upload_gives_way_to_a_new_one_and_ends_by_itself(monkeypatch):
    monkeypatch.setattr(uploads, "_SILENT_SECONDS", 0.5)

    async def run():
        reader = uploads.Uploads(ServerLimits(body_bytes=100, queue=2))
        first, second = upload(reader, b"a" * 90), upload(reader, b"b" * 90)
        assert await upload(reader, b"c" * 40, b"c" * 40, ends=True) == b"c" * 80
        assert (await asyncio.wait([first, second], return_when=asyncio.FIRST_COMPLETED))[0] == {first}
        for stalled in (first, second):
            with pytest.raises(RequestError, match="too slowly"):
                await stalled

    asyncio.run(run())


def test_a_schema_is_compiled_only_while_a_client_waits_for_it(monkeypatch):
    compiling = []

    async def endless(*_):
        compiling.append(asyncio.current_task())
        await asyncio.Future()

    async def run():
        cache = grammars.Grammars(ServerLimits())
        clients = [asyncio.create_task(cache.get("schema", True, "x")) for _ in range(2)]
        for client, is_last in zip(clients, (False, True), strict=True):
            await asyncio.sleep(0.01)
            client.cancel()
            await asyncio.sleep(0.01)
            assert [task.cancelled() for task in compiling] == [is_last]

    monkeypatch.setattr(grammars.Grammars, "_compile", endless)
    asyncio.run(run())
