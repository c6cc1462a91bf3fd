"""The report and a saved chart in headless Chromium, offline, and the print in Firefox too.

Run it by name, with `chromium`, `firefox-esr` and `pdftotext`.
"""

import base64
import json
import re
import shutil
import socket
import subprocess
import time

import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from reviewed import HOSTILE, LAUNCH, year

import polars_metrics as pm

YEAR = year()
MANY = (pl.col("amount") * 1.5).round().clip(8, 22).cast(int)
TASKS = {
    "rare": ("fraud", "risk", pl.col("risk").sqrt()),
    "classes": ("kind", "guess", pl.col("guess").shift().over("region")),
    "many classes": (MANY, MANY.shuffle(0).alias("guess"), None),
    "regression": (pl.col("amount") * 1e6, pl.col("new") * 1e6, pl.col("old") * 1e6),
}
# Whatever reaches past the page's edge or its own figure's, or scrolls within a box.
CLIPPED = """() => [...document.querySelectorAll('li, p, figure, figure *')].filter(x => {
    const box = x.getBoundingClientRect();
    const outer = (x.closest('svg, figure') || document.body).getBoundingClientRect();
    const right = Math.min(outer.right, innerWidth);
    return box.width && (box.right > right + 1 || box.left < outer.left - 1);
}).map(x => x.outerHTML.slice(0, 80))"""
# The pairs of texts whose lines lie on each other.
OVERLAPS = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const lines = [], found = [];
    while (walker.nextNode()) {
        const node = walker.currentNode, range = document.createRange();
        range.selectNodeContents(node);
        if (node.data.trim()) for (const box of range.getClientRects()) lines.push([node, box]);
    }
    for (const [i, [a, x]] of lines.entries()) for (const [b, y] of lines.slice(0, i)) {
        const across = Math.min(x.right, y.right) - Math.max(x.left, y.left);
        const down = Math.min(x.bottom, y.bottom) - Math.max(x.top, y.top);
        if (a !== b && across > 1 && down > 2) found.push([a.data, b.data]);
    }
    return found;
}"""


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
    y_true, y_pred, baseline = TASKS[task]
    review = pm.report(YEAR, y_true, y_pred, baseline=baseline, **options, title=HOSTILE)
    review.save(tmp_path / "review.html")
    for width in (390, 1280):
        page, events = opened(browser, tmp_path / "review.html", width)
        assert [event.url for event in events] == [(tmp_path / "review.html").as_uri()]
        assert page.inner_text("h1") == page.title() == HOSTILE
        assert page.locator("img, script").count() == 0
        assert page.locator(".findings li").first.bounding_box()["y"] < 320
        assert page.locator(".findings li:visible").count() == 5
        page.click("summary")
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate(CLIPPED) == [] and page.evaluate(OVERLAPS) == []
        sizes = [chart.bounding_box() for chart in page.locator("figure svg").all()]
        assert len(sizes) >= 3 and min(size["width"] for size in sizes) > 250
        links = page.locator(".findings a:visible").all()
        assert len(links) == len(review.findings)
        for link in links:
            link.click()
            assert -1 <= page.locator(":target").bounding_box()["y"] < 800
    assert 2 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 14


def printed_by_firefox(path, profile):
    """Playwright drives only its own Firefox, so this speaks Marionette: JSON after its length."""
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    command = ["firefox-esr", "--headless", "--offline", "--marionette", "--profile", profile]
    with subprocess.Popen(command) as firefox:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + 90
            while not (port.exists() and port.read_text()) and time.monotonic() < deadline:
                time.sleep(0.2)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 90) as link:
                answers = link.makefile("rb")

                def answer():
                    return json.loads(
                        answers.read(int(b"".join(iter(lambda: answers.read(1), b":"))))
                    )

                answer()
                steps = {"NewSession": {}, "Navigate": {"url": path.as_uri()}, "Print": {}}
                for step, options in steps.items():
                    message = json.dumps([0, 1, f"WebDriver:{step}", options]).encode()
                    link.sendall(b"%d:%s" % (len(message), message))
                    *_, error, result = answer()
                    assert error is None
                return base64.b64decode(result["value"])
        finally:
            firefox.terminate()


@pytest.mark.parametrize("printer", ["chromium", "firefox"])
def test_the_print_has_every_finding_and_no_heading_ends_a_page(browser, printer, tmp_path):
    options = {"by": "region", "time": "day", "reference": LAUNCH, "features": ["age", "height"]}
    review, path = pm.report(YEAR, "amount", "new", baseline="old", **options), tmp_path / "a.html"
    review.save(path)
    page, _ = opened(browser, path)
    pdf = page.pdf() if printer == "chromium" else printed_by_firefox(path, tmp_path / "profile")
    (tmp_path / "a.pdf").write_bytes(pdf)
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "a.pdf", "-"], text=True)

    def letters(words):
        return re.sub(r"[^a-z0-9]", "", words.lower())

    assert len(review.findings) > 5
    assert all(letters(x) + "see" in letters(text) for x in review.findings["text"])
    assert "seeovertime" in letters(text) and "seethefigure" not in letters(text)
    leading = page.locator("h2, h3, figcaption, thead, h2 + p").all_inner_texts()
    ends = [letters(sheet.strip().splitlines()[-1]) for sheet in text.split("\f")[:-1]]
    assert len(ends) > 3 and not set(ends) & set(map(letters, leading))


def test_a_label_in_a_saved_chart_stays_text(browser, tmp_path):
    table = pm.evaluate(YEAR, "amount", "new", "mae", by=pl.col("region").alias(HOSTILE))
    chart = pm.plot.by_segment(table)
    chart.save(tmp_path / "chart.html", inline=True, embed_options={"renderer": "svg"})
    page, events = opened(browser, tmp_path / "chart.html")
    page.wait_for_selector("svg.marks")
    assert len(events) == 1 and page.locator("img").count() == 0
    assert HOSTILE[:30] in page.locator("svg.marks").text_content()
