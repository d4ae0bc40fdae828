import importlib.util
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import uvicorn
from fastapi.testclient import TestClient

from structgen.review.app import create_app
from structgen.review.entry import open_review
from structgen.serve import process
from tests.pipeline.support import require, write_lines
from tests.review.support import ROWS, Invoice, invoice, invoice_text, reply, run_extract


@pytest.fixture
def texts(tmp_path):
    """An output with a record that is sure, one that is doubtful, and one that failed."""
    records = [
        {"id": "sure", "input": invoice_text("Alder Ltd")},
        {"id": "doubtful", "input": invoice_text("🌳 Birch & Sons")},
        {"id": "misprinted", "input": invoice_text("Cedar Works", total="173.30")},
    ]
    replies = {
        "Alder": reply(invoice("Alder Ltd")),
        "Birch": reply(invoice("Birch", currency="EUR"), {"/supplier": [], "/currency": ["GBP"]}),
        "Cedar": reply(invoice("Cedar Works", ROWS, total="173.30")),
    }
    return run_extract(Invoice, write_lines(tmp_path / "in.jsonl", records), tmp_path / "out.csv", replies)


@pytest.fixture
def client():
    def client(target, output, **options):
        return TestClient(
            create_app(open_review(target, output, **options)), base_url="http://127.0.0.1:8642"
        )

    return client


@pytest.fixture
def serve():
    """Serves a review from a thread of this process, and gives its address."""
    running = []

    def serve(target, output):
        server = uvicorn.Server(uvicorn.Config(create_app(open_review(target, output)), log_level="warning"))
        listener = process.bind("127.0.0.1", 0)
        address = process.listen(listener).removesuffix("v1")
        running.append((server, threading.Thread(target=server.run, args=[[listener]])))
        running[-1][1].start()
        return address

    yield serve
    for server, thread in running:
        server.should_exit = True
        thread.join()


@pytest.fixture
def command():
    """`structgen review` as a process of its own, which is killed at the end of the block."""

    @contextmanager
    def command(output, port):
        arguments = ["review", "tests.review.support:Invoice", output, "--no-browser", "--port", str(port)]
        root = Path(__file__).parents[2]
        with subprocess.Popen(
            [sys.executable, "-m", "structgen", *arguments], cwd=root, stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                yield server.stderr.readline().removeprefix("reviewing at ").strip()
            finally:
                server.kill()

    return command


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium") and importlib.util.find_spec("playwright"), "Chromium or Playwright")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    # No host name resolves, so the browser cannot call home.
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic", *offline]
        )


@pytest.fixture
def tab(browser):
    """Opens an address in a new tab. No tab may have a script error, or ask any other server for anything."""
    context, errors, addresses, requests = (
        browser.new_context(viewport={"width": 1366, "height": 768}),
        [],
        [],
        [],
    )
    context.on("weberror", lambda error: errors.append(error.error.stack))
    context.on("request", lambda request: requests.append(request.url))

    def tab(address):
        addresses.append(address)
        page = context.new_page()
        page.goto(address)
        page.wait_for_selector("#form .chosen")
        return page

    yield tab
    context.close()
    assert errors == []
    assert [url for url in requests if not url.removeprefix("blob:").startswith(tuple(addresses))] == []
