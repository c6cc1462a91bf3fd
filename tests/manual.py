"""Runs the manual's examples, and writes their outputs and pictures into its pages.

`python tests/manual.py` rewrites every page, and `python tests/manual.py docs/tables.md` rewrites
one. The `python` blocks of a page run in order, with nothing defined beforehand. What a block
prints or warns goes in a `text` block after it. A chart that it saves as a PNG goes in
docs/pictures, and its picture is shown after that.
"""

import contextlib
import hashlib
import io
import json
import re
import sys
import tempfile
import warnings
from pathlib import Path
from unittest.mock import patch

import altair as alt
import polars as pl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PICTURES = ROOT / "docs" / "pictures"
EXAMPLE = re.compile(
    r"^(?P<block>```python\n(?P<code>.*?)^```\n)(?:\n```text\n.*?^```\n)?"
    r"(?P<pictures>(?:\n!\[[^\n]*\]\([\w/]*pictures/[^\n]*\n)*)",
    re.S | re.M,
)
SAVE = alt.TopLevelMixin.save


def fingerprint(chart):
    """Changes with what a chart shows. Its pixels would also change with the machine's fonts."""
    spec = json.loads(chart.to_json(), parse_float=lambda x: round(float(x), 5) + 0.0)
    spec |= {
        "$schema": None,
        "datasets": sorted(map(json.dumps, spec.get("datasets", {}).values())),
    }
    text = re.sub(r"data-[0-9a-f]{32}|(?:view|param)_\w+", "", json.dumps(spec))
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def run(code, names):
    """What the code prints or warns, and the charts that it saves as PNG."""
    printed, charts = io.StringIO(), {}
    with (
        contextlib.redirect_stdout(printed),
        warnings.catch_warnings(action="always"),
        patch.object(alt.TopLevelMixin, "save", lambda x, name, **_: charts.update({name: x})),
    ):
        warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
        exec(code, names)
    text = re.sub(r" +$", "", printed.getvalue(), flags=re.M)
    return text, {name: x for name, x in charts.items() if name.endswith(".png")}


def current(page, draw=False):
    """The page's text, with the outputs that its examples give now."""
    names, folder = {"__name__": "__main__"}, PICTURES.relative_to(page.parent).as_posix()

    def with_output(example):
        printed, charts = run(example["code"], names)
        text = example["block"] + f"\n```text\n{printed}```\n" * bool(printed)
        captions = re.findall(r"!\[(.*)\]\(", example["pictures"])
        for caption, (name, chart) in zip(
            captions + [""] * len(charts), charts.items(), strict=False
        ):
            line = f"![{caption}]({folder}/{name})<!-- {fingerprint(chart)} -->\n"
            if draw and (line not in example["pictures"] or not (PICTURES / name).exists()):
                SAVE(chart, PICTURES / name, scale_factor=1.5)
            text += f"\n{line}"
        return text

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), pl.Config():
        pl.Config.set_tbl_width_chars(100)  # Or it would be the terminal's.
        return EXAMPLE.sub(with_output, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    for path in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        path.write_text(current(path, draw=True), encoding="utf-8")
