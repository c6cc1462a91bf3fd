"""Draw report.png, the first screen of the example's report. It needs the `browser` extra."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parent

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    example = DOCS.parent / "examples" / "monthly_review.py"
    subprocess.run([sys.executable, example], cwd=folder, check=True)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 900, "height": 600}, device_scale_factor=1.5)
    page.goto(Path(folder, "review.html").as_uri())
    findings = page.locator("#findings").bounding_box()
    assert findings is not None
    page.set_viewport_size({"width": 900, "height": round(findings["y"] + findings["height"]) + 16})
    page.screenshot(path=DOCS / "report.png")
