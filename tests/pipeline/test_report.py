import importlib.util
import itertools
import random
import shutil
from dataclasses import replace

import pytest

from structgen.pipeline import score
from structgen.pipeline.metrics.alignment import Comparison
from structgen.pipeline.report import auroc, bands
from tests.pipeline.support import require

HOSTILE = (
    """</p></script><script>document.title = 'run'</script><img src=x onerror="alert(1)">{{ 7*7 }}&amp;"""
)
SOURCE = "😀 Ada Lovelace,\n  of London"


def with_details(record, source, **details):
    leaves = tuple(replace(leaf, **details.get(leaf.field[1:], {})) for leaf in record.comparisons)
    return replace(record, source=source, comparisons=leaves)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    labels = [{"name": "Ada Lovelace", "city": "London"}, {HOSTILE: HOSTILE}, {"name": "Bo"}, {"name": "Cy"}]
    (folder / "baseline.json").write_text(score(labels, [labels[0], {}, ValueError(), labels[3]]).to_json())
    values = [{"name": "Ada Lovelace", "city": "Lovelace"}, {HOSTILE: HOSTILE * 2}, ValueError(HOSTILE)]
    result = score(labels, [*values, labels[3]])
    ada, hostile, failed, exact = result.records
    spans = {"name": {"span": (2, 14), "confidence": 0.95}, "city": {"span": (6, 14), "confidence": 0.2}}
    ada = with_details(ada, SOURCE, **spans)
    hostile = replace(hostile, id=HOSTILE, source=HOSTILE, truncated=(HOSTILE,))
    result = replace(result, records=(ada, hostile, failed, exact), seconds=2.0)
    path = folder / "report.html"
    path.write_text(result.to_html(HOSTILE, drift=result.since(folder / "baseline.json")), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium") and importlib.util.find_spec("playwright"), "Chromium or Playwright")
    from playwright.sync_api import sync_playwright

    # No host name resolves, so the browser cannot call home.
    offline = ["--disable-background-networking", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)


@pytest.fixture
def page(browser, report):
    page, complaints, requests = browser.new_page(), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    yield page
    page.close()
    assert (complaints, requests) == ([], [report.as_uri()])


def shown(page):
    return page.locator(".record:not([hidden]) bdi").all_text_contents()


def test_users_text_stays_text(page):
    assert page.title() == HOSTILE
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    for selector in ("h1", "bdi", ".source", ".error"):
        assert HOSTILE in page.locator(selector).all_text_contents()
    assert f"“{HOSTILE * 2}”" in page.locator(".values td").all_text_contents()


def test_overlapping_spans_are_highlighted_beside_the_values(page):
    record = page.locator(".record").first
    assert record.locator(".source").text_content() == SOURCE
    marks = record.locator("mark").evaluate_all("all => all.map(m => [m.textContent, m.className, m.title])")
    assert marks == [["Ada ", "right", "/name"], ["Lovelace", "wrong", "/name, /city"]]
    assert record.locator("tr.wrong td").all_text_contents() == ["/city", "“London”", "“Lovelace”", "0.20"]


def test_the_chart_draws_accuracy_against_confidence(page):
    unsure, sure = (bar.bounding_box() for bar in page.locator("svg rect").all())
    assert unsure["x"] < sure["x"]
    assert unsure["height"] < sure["height"] / 50
    assert "AUROC is 1.000" in page.locator("#confidence").inner_text()


def test_records_can_be_filtered(page):
    for choice, ids in {
        "differs": ["1", HOSTILE, "3"],
        "failed": ["3"],
        "truncated": [HOSTILE],
        "changed": ["1", HOSTILE],
        "record": ["1", HOSTILE, "3", "4"],
    }.items():
        page.select_option("#show", choice)
        assert shown(page) == ids
    page.fill("#search", "OF LONDON")
    assert shown(page) == ["1"]
    page.fill("#search", "")
    page.get_by_role("button", name="/name").click()
    assert shown(page) == ["3"]
    assert page.locator(".record:visible").count() == 1
    assert page.inner_text("#count") == "1 of 4, where /name differs"


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 3000})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_auroc_and_bands_follow_their_definitions():
    generator = random.Random(0)
    leaves = [
        Comparison("", "", 1, 1, generator.random() < 0.6, confidence=generator.randint(0, 20) / 20)
        for _ in range(200)
    ]
    right, wrong = ([leaf.confidence for leaf in leaves if leaf.correct is kind] for kind in (True, False))
    wins = [(a > b) + (a == b) / 2 for a, b in itertools.product(right, wrong)]
    assert auroc(leaves) == pytest.approx(sum(wins) / len(wins))
    assert auroc([leaf for leaf in leaves if leaf.correct]) is None
    top = [leaf.correct for leaf in leaves if leaf.confidence >= 0.9]
    *_, last = bands(leaves)
    assert (last.low, last.count, last.accuracy) == (0.9, len(top), sum(top) / len(top))
