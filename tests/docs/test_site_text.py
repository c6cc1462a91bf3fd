"""What the site says of each table's columns, and the code and links that it makes."""

import inspect
import json
import runpy
from functools import partial

import manual
import polars as pl
import pytest

import polars_metrics as pm

COLUMNS, TEXT = (runpy.run_path(manual.ROOT / "docs" / f"site_{x}.py") for x in ("columns", "text"))
ROWS = pl.DataFrame({"g": [0, 1] * 20, "t": range(40), "y": 1.0, "a": 1.5, "b": 2.0})
ONE, PAIR = (ROWS, "y", "a", "mae"), (ROWS, "y", "a", "b", "mae")
CALLS = {
    "evaluate": partial(pm.evaluate, *ONE, ci=0.9),
    "compare": partial(pm.compare, *PAIR),
    "gate": partial(pm.gate, *PAIR, margin=1),
    "sample_size": partial(pm.sample_size, *PAIR, difference=1),
    "compare_groups": partial(pm.compare_groups, *ONE, by="g"),
    "monitor": partial(pm.monitor, *ONE, time="t", reference=9),
    "explain_change": partial(
        pm.explain_change, ROWS, "y", ["a", "b"], "mae", by="g", reference=ROWS
    ),
    "leaderboard": partial(pm.leaderboard, ROWS, "y", ["a", "b"], "mae", per="t"),
    "worst_segments": partial(pm.worst_segments, *ONE, by="g", min_rows=5),
    "actual_vs_expected": partial(pm.actual_vs_expected, *ONE[:3], by="g"),
    "drift": partial(pm.drift, ROWS, ROWS, "a"),
    "drift_bins": partial(pm.drift_bins, ROWS, ROWS, "a"),
    "decompose": partial(pm.decompose, *ONE[:3], "mse"),
    "bradley_terry": partial(
        pm.bradley_terry, pl.DataFrame({"a": ["x", "y"], "b": ["y", "x"], "w": 1}), "a", "b", "w"
    ),
    "summarize": partial(pm.summarize, *ONE),
}


def test_every_table_has_its_columns_listed():
    takes_frame = {
        name
        for name in set(pm.__all__) - {"MetricsWarning"}
        if callable(x := getattr(pm, name))
        and next(iter(inspect.signature(x).parameters), "") == "frame"
    }
    assert takes_frame - {"report", "forecast_models"} <= set(COLUMNS["TABLES"]) == set(CALLS)


@pytest.mark.parametrize("name", CALLS)
def test_the_listed_columns_are_those_of_the_schema(name):
    options = {"details", "approximate", "total"} & {
        *inspect.signature(getattr(pm, name)).parameters
    }
    table = CALLS[name](**dict.fromkeys(options, True)).drop("g", strict=False)
    assert sorted(table.columns) == sorted(COLUMNS["columns_of"](name, options))


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in pm.__all__ if ">>>" in (getattr(pm, x).__doc__ or "")])
def test_the_code_that_is_copied_from_an_entry_runs(name, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = TEXT["as_script"](inspect.getdoc(getattr(pm, name)))
    if "# Traceback" in code:
        with pytest.raises((pm.MetricsWarning, AssertionError)):
            exec(code, {})
    else:
        exec(code, {})
        assert capsys.readouterr().out


def test_names_are_linked_in_prose_alone():
    text = "# `mae`\n\n`mae`, `pm.mae(1)`, [`mae`](x), `report`, `maes`\n\n```python\n`mae`\n```\n"
    assert TEXT["with_links"](text, {"mae": "A", "report": "B"}) == text.replace(
        "`mae`, `pm.mae(1)`", "[`mae`](A), [`pm.mae(1)`](A)"
    )


def test_the_search_index_leads_from_msis_to_the_interval_score(tmp_path):
    search = runpy.run_path(manual.ROOT / "docs" / "site_search.py")
    entry = "api/forecasting.html#polars_metrics.interval_score"
    items = [{"location": x, "title": ""} for x in [entry, *search["OTHER_WORDS"]]]
    index, names = tmp_path / "search.json", tmp_path / "names.md"
    index.write_text(json.dumps({"items": items}))
    names.write_text("\n## Names")
    search["improve_search"](index, names)
    found = json.loads(index.read_text())["items"]
    assert [x["location"] for x in found if x["title"].startswith("MSIS")] == [entry]
