"""Edits the built site's search index, which ranks a match by how early in a title it comes."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

# Words that people search for, which the page itself spells another way.
OTHER_WORDS = {
    "install.html": "installation setup",
    "forecasting.html": "backtesting statsforecast",
    "tables.html": "evaluation",
    "shipping.html": "continuous integration, CI",
    "stored-sums.html": "nightly incremental",
}
# Metrics that go by another name in the literature.
OTHER_NAMES = {"interval_score": "MSIS, mean scaled interval score"}


def aliases(page: Path) -> Iterator[tuple[str, str]]:
    """Each of scikit-learn's names with one of ours, from the page's first table of names.

    A row pairs its names by position. A name that is alone, or left over, stands for all of ours.
    """
    section = page.read_text(encoding="utf-8").split("\n## ")[1]
    for row in re.findall(r"^\| (`.*) \| (.*) \|$", section, re.M):
        theirs, ours = (re.findall(r"`([\w.]+)`", cell) for cell in row)
        for place, alias in enumerate(theirs):
            is_paired = len(theirs) > 1 and place < len(ours)
            yield from ((alias, name) for name in ([ours[place]] if is_paired else ours))


def improve_search(index: Path, map_of_names: Path) -> None:
    search = json.loads(index.read_text(encoding="utf-8"))
    entries = {
        item["location"].partition("#polars_metrics.")[2]: item
        for item in search["items"]
        if "#polars_metrics." in item["location"]
    }
    # With its module in front, `reference.mape` ranks after `mape`, and can be told from it.
    for name, item in entries.items():
        item["title"] = name
    search["items"] += [
        entries[name] | {"title": f"{alias} in scikit-learn: see {name}"}
        for alias, name in aliases(map_of_names)
        if alias != name
    ]
    search["items"] += [
        entries[name] | {"title": f"sklearn.metrics.{alias}: see {name}"}
        for alias, name in aliases(map_of_names)
    ]
    search["items"] += [
        entries[name] | {"title": f"{words}: see {name}"} for name, words in OTHER_NAMES.items()
    ]
    pages = {item["location"].partition("#")[0]: item for item in reversed(search["items"])}
    search["items"] += [
        pages[page] | {"title": f"{words}: see {pages[page]['title']}"}
        for page, words in OTHER_WORDS.items()
    ]
    index.write_text(json.dumps(search), encoding="utf-8")
