"""The README, the manual and the examples run, and say what is so."""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import catalogue
import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
import sklearn.metrics

import polars_metrics as pm
from polars_metrics._core import registry

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def _frame_of_the_manual(n=360):
    rng, row = np.random.default_rng(0), np.arange(n)
    numbers = {name: rng.uniform(1, 9, n) for name in ("y", "yhat", "model_a", "model_b", "w")}
    shares = {name: rng.random(n) for name in ("p", "p_old", "cat")}
    animals = {name: rng.choice(["cat", "dog"], n) for name in ("animal", "guess")}
    keys = {"segment": row % 2, "month": row % 5, "user": row % 9, "series": row // 120}
    frame = pl.LazyFrame({**numbers, **shares, **animals, **keys, "t": row % 120})
    return frame.with_columns(dog=1 - pl.col("cat"), label=pl.col("y") > 5, low=2, high=8)


def _frames_of_the_jobs(lf):
    train = lf.select("y", unique_id="series", ds="t")
    ends = {
        f"{m}-{end}-80": x for m in ("ETS", "Naive") for end, x in [("lo", "low"), ("hi", "high")]
    }
    cv = lf.filter(pl.col("t") > 110).select(
        "y", unique_id="series", ds="t", cutoff=110, ETS="yhat", Naive="w", **ends
    )
    pairs = lf.with_columns(query=pl.col("t") % 12, doc=pl.int_range(pl.len()))
    ids = pl.col("t") % 7
    return {
        "train": train,
        "launch": lf.filter(pl.col("month") < 2),
        "cv": cv,
        "run": pairs.select("query", "doc", "segment", new="p", old="p_old"),
        "judgments": pairs.select("query", "doc", relevance=pl.col("y") // 4),
        "users": lf.select(
            "segment", "w", bought=pl.list(ids), new=pl.list(ids, 1), old=pl.list(2, 3)
        ),
        "results": lf.select(model="animal", benchmark="segment", question="user", passed="label"),
    }


def test_the_catalogue_is_current():
    assert catalogue.PAGE.read_text(encoding="utf-8") == catalogue.page()


def test_the_readme_prints_what_it_shows(capsys):
    names = {}
    for code in blocks(PAGES[0], "python")[:1]:
        exec(code, names)
    assert capsys.readouterr().out == blocks(PAGES[0], "text")[0]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"pl": pl, "cs": cs, "pm": pm, "partial": partial, "lf": _frame_of_the_manual()}
    names |= _frames_of_the_jobs(names["lf"])
    for code in blocks(page, "python"):
        exec(code, names)
        # The last statement is often a query, which only collecting would check.
        last = re.split(r"\n(?=\w)", code)[-1]
        is_query = not re.match(r"\w+ = |.*\.save\(", last)
        if is_query and isinstance(query := eval(last, names), pl.LazyFrame):
            assert query.collect().width > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("example", "shows"),
    [
        ("quickstart", "UA      ┆ 58665"),
        pytest.param("classifier", "very late", marks=pytest.mark.slow),
        pytest.param("backtest", "could_be_best", marks=pytest.mark.slow),
        pytest.param("recommend", "could_be_best", marks=pytest.mark.slow),
        pytest.param("compare_models", "month=12", marks=pytest.mark.slow),
        pytest.param("release_gate", "checks did not pass", marks=pytest.mark.slow),
        pytest.param("business_cost", "cost_per_flight", marks=pytest.mark.slow),
        pytest.param("monthly_review", "review.html", marks=pytest.mark.slow),
        pytest.param("daily_monitor", "sudden", marks=pytest.mark.slow),
        pytest.param("tune_pipeline", "verdict", marks=pytest.mark.slow),
        pytest.param("on_dask", "roc_auc", marks=pytest.mark.slow),
    ],
)
def test_example(example, shows, tmp_path):
    command = [sys.executable, "-X", "utf8", ROOT / "examples" / f"{example}.py"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert run.returncode == 0, run.stderr
    assert shows in run.stdout


def test_the_example_of_a_new_metric_is_right(monkeypatch):
    monkeypatch.setattr(registry, "METRICS", {})
    [code] = blocks(ROOT / "docs" / "adding-a-metric.md", "py")
    names = {}
    exec(code, names)
    frame = pl.DataFrame({"g": [0, 0, 0, 0, 1], "y": [0, 1, 1, 0, 0], "p": [9, 8, 3, 3, 1]})
    frame = frame.with_columns(w=pl.Series([2, 1, 3, 1, 1]))
    for weights, want in [(None, 2), ("w", 3)]:
        expr = names["false_alarms_to_find_all"]("y", "p", weights=weights)
        assert frame.group_by("g").agg(expr).sort("g").rows() == [(0, want), (1, None)]


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", PAGES[0].read_text(encoding="utf-8")))
    assert linked == {page.name for page in PAGES[1:]}


def test_the_map_of_scikit_learns_names_has_real_names_on_both_sides():
    text = (ROOT / "docs" / "scikit-learn.md").read_text(encoding="utf-8").split("\n## ")[1]
    sides = list(zip(*re.findall(r"^\| (`.*) \| (.*) \|$", text, re.M), strict=True))
    theirs, ours = ({*re.findall(r"`(\w+)`", " ".join(side))} for side in sides)
    assert len(ours) > 50 and ours - set(pm.__all__) == set()
    assert theirs - set(sklearn.metrics.__all__) == {"calibration_curve"}


def test_each_of_scikit_learns_names_is_mapped_or_has_a_reason_not_to_be():
    sections = (ROOT / "docs" / "scikit-learn.md").read_text(encoding="utf-8").split("\n## ")[1:3]
    mapped, left_out = (
        {*re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*) \| \S.* \|$", text, re.M)))}
        for text in sections
    )
    assert left_out == set(sklearn.metrics.__all__) - mapped
