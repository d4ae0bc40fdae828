"""The page in Chromium, worked as a person would."""

from datetime import date
from typing import Literal
from urllib.parse import urlsplit

import openpyxl
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from pydantic import BaseModel

from structgen.pipeline import evaluate
from structgen.testing import FakeModel
from tests.pipeline.support import read_lines
from tests.review.support import ROWS, Invoice, invoice, reply, run_extract, write_invoice


def labels(output):
    path = output.with_suffix(".labels.jsonl")
    return {line["id"]: line["expected"] for line in read_lines(path)} if path.exists() else {}


def value(page, name):
    return page.get_by_label(name, exact=True).and_(page.locator("textarea, select, input"))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def expect_record(page, name):
    expect(page.locator("#record-id")).to_have_text(name)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag_over(page, left, right, top):
    """In millimetres of the page that `write_invoice` makes."""
    sheet = page.locator(".page").bounding_box()
    scale = sheet["width"] / 148
    page.mouse.move(sheet["x"] + left * scale, sheet["y"] + top * scale)
    page.mouse.down()
    page.mouse.move(sheet["x"] + right * scale, sheet["y"] + top * scale, steps=2)
    page.mouse.up()


def serious_violations(page):
    found = Axe().run(page).response["violations"]
    return [
        (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
    ]


def test_a_pdf_with_rows_is_corrected_by_mouse(tmp_path, serve, tab):
    (tmp_path / "pdfs").mkdir()
    write_invoice(tmp_path / "pdfs" / "a.pdf", "Alder Timber Ltd")
    rows = [ROWS[1], ROWS[0], ("Total", 4, "9.80")]
    answer = reply(invoice("Timber", rows, currency="EUR"), {"/supplier": [], "/currency": ["GBP"]})
    output = run_extract(Invoice, tmp_path / "pdfs", tmp_path / "out.xlsx", {"Alder": answer})
    page = tab(serve(Invoice, output))
    expect(page.locator(".page img")).to_have_js_property("naturalWidth", 2000)
    expect(page.locator(".value.doubtful")).to_have_count(2)

    value(page, "Amount, row 1").click()
    where = centre(page.locator(".box.chosen"))
    value(page, "Supplier").click()
    assert centre(page.locator(".box.chosen")) != where
    page.mouse.click(*where)
    expect(value(page, "Amount, row 1")).to_be_focused()

    value(page, "Supplier").click()
    drag_over(page, 11, 60, 12.5)
    page.get_by_role("button", name="Use for Supplier").click()
    value(page, "Currency").focus()
    page.get_by_role("button", name="GBP").click()

    page.get_by_label("Move down: Rows, row 1").click()
    expect(value(page, "Amount, row 2")).to_have_value("7.50")
    value(page, "Amount, row 2").click()
    assert centre(page.locator(".box.chosen")) == where  # The box has moved with its row.
    page.get_by_label("Delete: Rows, row 3").click()
    expect(page.locator("#record-problem")).to_have_text("The rows do not add up to the total")
    page.get_by_label("Add a row: Rows").click()
    value(page, "Item, row 3").fill("Wood glue")
    value(page, "Quantity, row 3").fill("0")
    value(page, "Amount, row 3").fill("£9.80")
    expect(page.get_by_text("Quantity, row 3: Should be greater than 0")).to_be_visible()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert serious_violations(page) == []
    page.locator("#accept").click()
    expect(value(page, "Quantity, row 3")).to_be_focused()
    assert labels(output) == {}

    value(page, "Quantity, row 3").fill("2")
    page.locator("#accept").click()
    expect(page.locator("#progress-text")).to_have_text("1 of 1 record checked")
    assert labels(output) == {"a.pdf": invoice("Alder Timber Ltd")}
    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Excel workbook").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    assert openpyxl.load_workbook(tmp_path / "out.corrected.xlsx")["rows"]["C4"].value == "Wood glue"
    model = FakeModel([invoice("Alder Timber Ltd")])
    assert evaluate(Invoice, tmp_path / "out.labels.jsonl", model=model).f1 == 1


def test_a_scan_is_corrected_by_keyboard(tmp_path, serve, tab):
    (tmp_path / "scans").mkdir()
    write_invoice(tmp_path / "scans" / "a.pdf", "Alder Timber Ltd", is_scan=True)
    answer = reply(invoice("Alder Timber Ltd", issued="2025-03-28"), {"/issued": []})
    output = run_extract(Invoice, tmp_path / "scans", tmp_path / "out.jsonl", {"Alder": answer})
    page = tab(serve(Invoice, output))
    expect(value(page, "Issued")).to_be_focused()
    press(page, "Alt+w")
    expect(page.locator("#picked")).to_have_text("28 March 2025")
    press(page, *["ArrowLeft"] * 4, "Shift+ArrowLeft", "Shift+ArrowLeft")
    expect(page.locator("#picked")).to_have_text("14 March 2025,")
    press(page, "Enter")
    expect(value(page, "Issued")).to_have_value("2025-03-14")
    press(page, "Control+Enter")
    expect(page.locator("#status")).to_have_text("Accepted")
    assert labels(output) == {"a.pdf": invoice("Alder Timber Ltd")}


def test_texts_are_worked_by_keyboard_alone(texts, serve, tab):
    page = tab(serve(Invoice, texts))
    assert page.locator("#records .name").all_text_contents() == ["misprinted", "doubtful", "sure"]
    expect(page.locator("#remarks")).to_contain_text("the rows do not add up")
    expect(value(page, "Total")).to_have_value("173.30")
    press(page, "Alt+m")
    page.keyboard.type("The total is misprinted\n")

    expect_record(page, "doubtful")
    press(page, "Alt+w")
    expect(page.locator("#picked")).to_have_text("Birch")  # After a character that JavaScript counts as two.
    press(page, "Shift+ArrowRight", "Shift+ArrowRight", "Enter")
    expect(value(page, "Supplier")).to_have_value("Birch & Sons")
    press(page, "Enter", "Alt+1", "Tab", "ArrowDown", "Alt+Shift+K")
    expect(value(page, "Item, row 1")).to_have_value("Brass screws")
    press(page, "Alt+x", "Alt+n")
    expect(value(page, "Item, row 2")).to_be_focused()
    for text in ("Brass screws", "50", "7,50"):
        page.keyboard.type(text)
        press(page, "Tab")
    press(page, "Enter")
    expect(page.locator("#accept")).to_be_focused()
    press(page, "Enter")
    expect_record(page, "sure")
    assert labels(texts) == {"doubtful": invoice("Birch & Sons")}

    press(page, "Control+z")
    expect_record(page, "doubtful")
    expect(page.locator("#status")).to_have_text("Edited")
    assert labels(texts) == {}
    press(page, "Control+Shift+Z")
    expect(page.locator("#status")).to_have_text("Accepted")
    assert list(labels(texts)) == ["doubtful"]

    press(page, "Alt+s")
    page.keyboard.type("MISPRINTED total\n")
    expect_record(page, "misprinted")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(1)
    expect(page.locator("#remarks")).to_contain_text("The total is misprinted")
    page.get_by_label("Show", exact=True).select_option(label="Accepted (1)")
    expect(page.get_by_text("No record matches.")).to_be_visible()
    press(page, "Alt+h")
    expect(page.get_by_role("dialog")).to_contain_text("Select words in the document")
    assert serious_violations(page) == []


def test_a_killed_server_loses_nothing(texts, command, tab):
    with command(texts, 0) as address:
        page = tab(address)
        press(page, "Alt+j")
        expect_record(page, "doubtful")
        press(page, "Control+Enter")
        expect_record(page, "sure")
        value(page, "Currency").select_option("EUR")
        expect(page.locator("#status")).to_have_text("Edited")
    assert list(labels(texts)) == ["doubtful"]

    value(page, "Supplier").fill("Typed while it was down")
    press(page, "Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    expect(page.locator("#status")).to_have_text("Edited")
    page.close()

    with command(texts, urlsplit(address).port):
        page = tab(address)
        expect_record(page, "sure")
        expect(page.locator("#progress-text")).to_have_text("1 of 3 records checked")
        press(page, "Control+Enter")
        expect_record(page, "misprinted")
    assert labels(texts)["sure"] == invoice("Typed while it was down", currency="EUR")


def test_two_tabs_do_not_overwrite_each_other(texts, serve, tab):
    first = tab(address := serve(Invoice, texts))
    second = tab(address)
    value(first, "Total").fill("137.30")
    first.locator("#accept").click()
    expect_record(first, "doubtful")

    value(second, "Supplier").fill("Cedar")
    expect(second.get_by_role("alert")).to_contain_text("changed in another tab")
    second.get_by_role("button", name="Keep my edits").click()
    expect(second.locator("#status")).to_have_text("Edited")
    second.reload()
    second.get_by_role("option", name="misprinted").click()
    expect(value(second, "Supplier")).to_have_value("Cedar")
    assert labels(texts) == {"misprinted": invoice("Cedar Works")}


class Card(BaseModel):
    kind: Literal["card"]
    holder: str
    digits: int


class Transfer(BaseModel):
    kind: Literal["transfer"]
    holder: str
    due: date | None


class Part(BaseModel):
    name: str
    parts: list["Part"]


class Order(BaseModel):
    serial: int
    payment: Card | Transfer
    gift: bool | None
    part: Part | None
    sizes: dict[str, float]
    tags: list[str]


MARKUP = '<img src=x onerror="alert(1)"><script>alert(1)</script>'


def test_the_form_follows_the_schema_and_text_stays_text(tmp_path, serve, tab):
    card = {"kind": "card", "holder": MARKUP, "digits": 7}
    order = {"serial": 2**70 + 1, "payment": card, "gift": True, "part": None, "sizes": {}, "tags": []}
    records = [{"id": MARKUP, "input": f"{MARKUP} is due 04/12/2025"}]
    output = run_extract(Order, records, tmp_path / "out.jsonl", {"due": reply(order, {"/tags": []})})
    page = tab(serve(Order, output))
    expect(page.locator(".text")).to_have_text(records[0]["input"])
    expect_record(page, MARKUP)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)

    expect(page.get_by_label("Add an item: Tags")).to_be_focused()
    press(page, "Enter")  # It passes the empty list, and adds nothing.
    expect(page.locator("#accept")).to_be_focused()

    value(page, "Kind of Payment").select_option(label="Transfer")
    value(page, "Due").click()
    page.locator(".text").evaluate(
        "({firstChild: text}) => getSelection().setBaseAndExtent(text, text.length - 14, text, text.length)"
    )
    page.locator(".text").dispatch_event("mouseup")
    page.get_by_role("button", name="Use for Due").click()
    expect(page.locator("#form")).to_contain_text("This may be")
    page.get_by_role("button", name="2025-12-04").click()
    value(page, "Gift").select_option(label="none")
    page.get_by_label("Fill in: Part").click()
    page.keyboard.type("frame")
    page.get_by_label("Add an item: Parts").click()
    page.keyboard.type("bolt")
    page.get_by_label("Add a name: Sizes").click()
    page.keyboard.type("1.5")
    value(page, "Name of Sizes 1").fill("width/mm")
    page.get_by_label("Add an item: Tags").click()
    page.keyboard.type("007")
    assert serious_violations(page) == []
    page.locator("#accept").click()
    expect(page.locator("#status")).to_have_text("Accepted")
    assert labels(output)[MARKUP] == order | {
        "payment": {"kind": "transfer", "holder": MARKUP, "due": "2025-12-04"},
        "gift": None,
        "part": {"name": "frame", "parts": [{"name": "bolt", "parts": []}]},
        "sizes": {"width/mm": 1.5},
        "tags": ["007"],
    }
