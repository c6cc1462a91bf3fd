"""The manual's site in headless Chromium. Run it by name, with `chromium` and the `docs` extra."""

import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright

import polars_metrics as pm

ROOT = Path(__file__).parents[1]
SITE = ROOT / "build" / "site"
WIDTHS = (390, 1280)
OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
SIDEWAYS = "document.documentElement.scrollWidth > document.documentElement.clientWidth"
UNLOADED = "[...document.images].filter(x => !x.naturalWidth).map(x => x.src)"
ON_TWO_LINES = "all => all.filter(x => x.getClientRects().length > 1).map(x => x.textContent)"
# The mean of red, green and blue, or null for a colour that lets the ground show through.
BRIGHTNESS = """(element, property) => {
    const pen = new OffscreenCanvas(1, 1).getContext('2d');
    pen.fillStyle = getComputedStyle(element)[property];
    pen.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha] = pen.getImageData(0, 0, 1, 1).data;
    return alpha > 128 ? (red + green + blue) / 3 : null;
}"""


@pytest.fixture(scope="module")
def address():
    subprocess.run([sys.executable, ROOT / "docs" / "build_site.py"], check=True)
    handler = partial(SimpleHTTPRequestHandler, directory=SITE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[OFFLINE])


@pytest.fixture(params=WIDTHS)
def page(request, browser, address):
    """A tab that must raise no error, and load nothing from another site."""
    size = {"width": request.param, "height": 800}
    with browser.new_context(viewport=size, base_url=address) as context:
        page, errors, requests = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert errors == [] and [url for url in requests if not url.startswith(address)] == []


@pytest.mark.parametrize("page", WIDTHS[:1], indirect=True)
def test_every_page_fits_and_shows_its_pictures(page):
    # To save time, each page is loaded once for both widths, and fetches no search index.
    page.add_init_script("XMLHttpRequest.prototype.send = () => {}")
    pictures = 0
    for path in sorted(SITE.rglob("*.html")):
        page.goto(path.relative_to(SITE).as_posix())
        for width in sorted(WIDTHS, key=lambda x: x != page.viewport_size["width"]):
            page.set_viewport_size({"width": width, "height": 800})
            assert not page.evaluate(SIDEWAYS), (path.name, width)
        assert page.evaluate(UNLOADED) == [], path.name
        pictures += page.evaluate("document.images.length")
    assert pictures >= len([*ROOT.glob("docs/**/*.png")]) > 0


def test_the_catalogue_keeps_names_whole_under_the_four_parts(page):
    page.goto("catalogue.html")
    parts = [text.strip() for text in page.locator(".md-tabs__link").all_text_contents()]
    assert parts == ["Start", "Guides", "Reference", "Background"]
    assert page.locator("td:first-child a code").count() == pm.catalog().height
    assert page.locator("td code").evaluate_all(ON_TWO_LINES) == []
    descriptions = page.locator("table:has(th:nth-child(5)) td:nth-child(2)")
    assert min(descriptions.evaluate_all("all => all.map(x => x.offsetWidth)")) > 250


def test_a_search_gives_the_metric_first(page):
    page.goto("index.html")
    page.locator(".md-search__button:visible, .md-header__button[for=__search]:visible").click()
    results = page.locator("ol a[href*='.html']:visible")
    for query, entry in {
        "mean_absolute_error": "regression.html#polars_metrics.mae",
        "roc_auc_score": "scores.html#polars_metrics.roc_auc",
        "matthews_corrcoef": "labels.html#polars_metrics.mcc",
        "sklearn.metrics.roc_auc_score": "scores.html#polars_metrics.roc_auc",
        "sklearn.metrics.classification_report": "labels.html#polars_metrics.class_report",
        "msis": "forecasting.html#polars_metrics.interval_score",
        "mape": "regression.html#polars_metrics.mape",
    }.items():
        page.get_by_role("combobox").fill(query)
        expect(results.first).to_have_attribute(
            "href", page.url.replace("index.html", f"api/{entry}")
        )
    expect(results.filter(has_text="reference.mape")).to_have_count(1)
    results.first.click()
    expect(page.locator("h2:target")).to_contain_text("mape")


def test_a_search_in_everyday_words_finds_the_guide(page):
    page.goto("index.html")
    page.locator(".md-search__button:visible, .md-header__button[for=__search]:visible").click()
    for query, guide in {
        "non-inferiority": "shipping",
        "error bars": "glossary",
        "n_needed": "shipping",
        "mix shift": "explaining-a-change",
        "pytest": "shipping",
        "continuous integration": "shipping",
        "installation": "install",
        "backtesting": "forecasting",
        "evaluation": "tables",
        "prompts": "model-evaluations",
    }.items():
        page.get_by_role("combobox").fill(query)
        expect(page.locator(f"ol a[href*='{guide}.html']").first).to_be_visible()


def test_the_dark_theme_follows_the_system_and_the_button(page):
    page.emulate_media(color_scheme="dark")
    page.goto("report.html")
    body, picture = page.locator("body"), page.locator("article img").first
    expect(body).to_have_attribute("data-md-color-scheme", "slate")
    assert body.evaluate(BRIGHTNESS, "backgroundColor") < 60
    assert page.locator("article p").first.evaluate(BRIGHTNESS, "color") > 160
    assert picture.evaluate(BRIGHTNESS, "backgroundColor") == 255
    page.get_by_title("Switch to the light theme").click()
    expect(body).to_have_attribute("data-md-color-scheme", "default")
    assert body.evaluate(BRIGHTNESS, "backgroundColor") > 240
