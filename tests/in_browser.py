"""The report and a saved chart in headless Chromium, offline. Run it by name, with `chromium`."""

import shutil

import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from reviewed import HOSTILE, LAUNCH, year

import polars_metrics as pm

YEAR = year()
TASKS = {"rare": ("fraud", "risk"), "classes": ("kind", "guess"), "regression": ("amount", "new")}
# Whatever reaches past the page's edge, unless it scrolls within a box of its own.
STICKING_OUT = """() => [...document.querySelectorAll('li, p, figure')]
    .filter(x => x.getBoundingClientRect().right > innerWidth).length"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def opened(browser, path, width=1200):
    """The page, and a list of all that it loads, raises or pops up."""
    context = browser.new_context(viewport={"width": width, "height": 800}, offline=True)
    page, events = context.new_page(), []
    for event in ("request", "pageerror", "dialog"):
        page.on(event, events.append)
    page.goto(path.as_uri())
    return page, events


@pytest.mark.parametrize("task", TASKS)
def test_a_report_opens_offline_fits_and_prints(browser, task, tmp_path):
    options = {"by": "region", "time": "day", "reference": LAUNCH, "features": ["age", "region"]}
    pm.report(YEAR, *TASKS[task], **options, title=HOSTILE).save(tmp_path / "review.html")
    for width in (1200, 375):
        page, events = opened(browser, tmp_path / "review.html", width)
        assert [event.url for event in events] == [(tmp_path / "review.html").as_uri()]
        assert page.inner_text("h1") == page.title() == HOSTILE
        assert page.locator("img, script").count() == 0
        assert page.locator(".findings li").first.bounding_box()["y"] < 500
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate(STICKING_OUT) == 0
        sizes = [chart.bounding_box() for chart in page.locator("figure svg").all()]
        assert len(sizes) >= 7 and min(size["width"] for size in sizes) > 250
        for link in page.locator(".findings a").all():
            assert page.locator(link.get_attribute("href")).count() == 1
    assert 2 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 8


def test_a_label_in_a_saved_chart_stays_text(browser, tmp_path):
    table = pm.evaluate(YEAR, "amount", "new", "mae", by=pl.col("region").alias(HOSTILE))
    chart = pm.plot.by_segment(table)
    chart.save(tmp_path / "chart.html", inline=True, embed_options={"renderer": "svg"})
    page, events = opened(browser, tmp_path / "chart.html")
    page.wait_for_selector("svg.marks")
    assert len(events) == 1 and page.locator("img").count() == 0
    assert HOSTILE[:30] in page.locator("svg.marks").text_content()
