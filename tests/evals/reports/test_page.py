"""The page, in a real browser."""

import shutil
from itertools import pairwise

import pytest
from playwright.sync_api import expect, sync_playwright

from ctxkit_evals.reports import page as packs
from ctxkit_evals.reports import write_reports

MARKUP = '</script><!--<b id="made">$name & "x"</b>'
BROWSER = next(filter(shutil.which, ["chromium", "chromium-browser", "google-chrome"]), "chromium")

pytestmark = pytest.mark.needs(program=BROWSER)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which(BROWSER), args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def visit(browser):
    page = browser.new_page(offline=True, viewport={"width": 375, "height": 700})
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.endswith("/report.html") or trouble.append(request.url))

    def visit(results):
        page.goto(write_reports(results).as_uri())
        return page

    yield visit
    page.close()
    assert not trouble


def test_a_reader_filters_to_a_miss_and_sees_its_query_facts_and_pack_as_text(record, visit):
    marks = {("a", 100): "+-+", ("a", 400): "+++", ("b", 100): "+--", ("b", 400): "++-"}
    results = record(marks, labels={"b": f"b {MARKUP}"}, text=MARKUP)
    page = visit(results)
    assert page.locator(".task").count() == 3
    page.check("#misses")
    assert page.locator(".task").count() == 2
    page.select_option("#provider", "b")
    page.select_option("#budget", "400")
    assert page.text_content("#count") == "1 of 3 tasks"

    page.click(".task summary")
    assert page.text_content(".pack") == results.shown(results.rows[-1]).text
    assert page.text_content(".query") == f"{MARKUP}query 2"
    assert page.text_content(".facts") == f"{MARKUP}a.py:1: not retrieved"
    assert page.text_content(".task h3") == f"b {MARKUP}: 399 of 400 tokens"
    assert page.locator("#made").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_page_at_its_bound_keeps_the_misses_and_says_what_it_left_out(record, visit, monkeypatch):
    monkeypatch.setattr(packs, "MOST_BYTES", 400)
    page = visit(record({("a", 100): "++-", ("b", 100): "+++"}))
    assert "leaves out the pack text of 2 tasks" in page.text_content("#browser > .notice")
    kept, dropped = page.locator(".task").last, page.locator(".task").first
    kept.click()
    kept.locator("button").last.click()
    expect(kept).to_contain_text("b at 100 for 2")
    dropped.click()
    expect(dropped).to_contain_text("a.py:1: shownThis pack's text was left out")


def test_ten_labels_at_one_rate_neither_collide_nor_leave_the_plot(record, visit):
    marks = {(f"provider-{at}" + " (without its own model)" * (at % 2), 100): "+-" for at in range(10)}
    page = visit(record(marks))
    for figure, width in ((".narrow", 375), (".wide", 1200)):
        page.set_viewport_size({"width": width, "height": 700})
        edges = "all => all.map(one => one.getBoundingClientRect().toJSON())"
        (plot,) = page.locator(f"{figure} svg").evaluate_all(edges)
        labels = sorted(page.locator(f"{figure} .label").evaluate_all(edges), key=lambda box: box["top"])
        assert len(labels) == 10
        assert all(upper["bottom"] <= lower["top"] for upper, lower in pairwise(labels))
        assert plot["top"] < labels[0]["top"] and labels[-1]["bottom"] < plot["bottom"]
        assert all(plot["left"] < label["left"] < label["right"] <= plot["right"] for label in labels)
