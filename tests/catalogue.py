"""The tables of docs/catalogue.md, from the registry. Run this file to rewrite them."""

from itertools import groupby
from pathlib import Path

from polars_metrics._core.registry import METRICS

PAGE = Path(__file__).parents[1] / "docs" / "catalogue.md"
MARKER = "<!-- From here on, written by tests/catalogue.py. -->\n"
FAMILIES = [
    *("rowwise", "regression", "forecasting", "labels"),
    *("probabilities", "scores", "curves", "ranking", "items", "text"),
    *("correlation", "survival"),
    *("raters", "clustering", "parity", "drift"),
]


def _row(metric):
    summary = metric.define.__doc__.splitlines()[0].replace("|", r"\|").replace("*", r"\*")
    cells = [f"`{metric.name}`", summary, metric.better or "", _range(metric)]
    return f"| {' | '.join(cells)} | {'yes' if metric.streams else 'no'} |"


def _range(metric):
    low, high = metric.bounds
    if low is None or high is None:
        return f"≥ {low}" if low is not None else f"≤ {high}" if high is not None else ""
    return f"{low} to {high}"


def page():
    metrics = sorted(METRICS.values(), key=lambda m: (FAMILIES.index(m.family), m.name))
    lines = []
    for family, members in groupby(metrics, lambda metric: metric.family):
        lines += ["", f"## {family.capitalize()}", ""]
        lines += ["| Name | What it is | Better | Range | Streams |", "|---|---|---|---|---|"]
        lines += map(_row, members)
    introduction, _ = PAGE.read_text(encoding="utf-8").split(MARKER)
    return introduction + MARKER + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
