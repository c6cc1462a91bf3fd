"""The README, the manual and the examples run, and say what is so."""

import inspect
import re
import subprocess
import sys

import catalogue
import manual
import polars as pl
import pytest
import sklearn.metrics

import polars_metrics as pm
from polars_metrics._core import registry

ROOT, PAGES = manual.ROOT, manual.PAGES


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def run_example(folder, name, *arguments):
    # A MetricsWarning is a UserWarning that points to the script's own line.
    python = [sys.executable, "-X", "utf8", "-W", "error::UserWarning:__main__"]
    command = [*python, ROOT / "examples" / f"{name}.py", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")


@pytest.mark.slow
def test_the_daily_monitor_dates_both_planted_faults(tmp_path):
    run = run_example(tmp_path, "daily_monitor")
    assert run.returncode == 0, run.stderr
    assert "on 2013-10-15. First alert: 2013-10-15, since 2013-10-15." in run.stdout
    assert "on 2013-07-01. First alert: 2013-07-16, since 2013-07-01." in run.stdout


def test_the_tutorial_gives_no_warning():
    """Its page shows any warning as output, and another test keeps the outputs current."""
    assert "Warning:" not in (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def test_the_catalogue_is_current():
    assert catalogue.PAGE.read_text(encoding="utf-8") == catalogue.page()


@pytest.mark.costly
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_a_page_runs_as_pasted_and_shows_what_it_gives(page):
    text = page.read_text(encoding="utf-8")
    assert manual.current(page) == text, "run tests/manual.py"
    assert blocks(page, "text") and "![](" not in text


def test_every_picture_is_shown():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert {x.name for x in manual.PICTURES.iterdir()} == {*re.findall(r"pictures/(.*?)\)", text)}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("example", "shows"),
    [
        ("quickstart", "UA      ┆ 58665"),
        pytest.param("nightly", "EWR    ┆ 2013-03-1", marks=pytest.mark.slow),
        pytest.param("classifier", "very late", marks=pytest.mark.slow),
        pytest.param("backtest", "could_be_best", marks=pytest.mark.slow),
        pytest.param("recommend", "could_be_best", marks=pytest.mark.slow),
        pytest.param("compare_models", "< dep_delay <=", marks=pytest.mark.slow),
        pytest.param("release_gate", "Every check passed", marks=pytest.mark.slow),
        pytest.param("business_cost", "cost_per_flight", marks=pytest.mark.slow),
        pytest.param("monthly_review", "review.html", marks=pytest.mark.slow),
        pytest.param("tune_pipeline", "verdict", marks=pytest.mark.slow),
        pytest.param("language_models", "best_rank", marks=pytest.mark.slow),
        pytest.param("pricing", "Mispriced: vehicle=van\n", marks=pytest.mark.slow),
        pytest.param("on_dask", "roc_auc", marks=pytest.mark.slow),
    ],
)
def test_example(example, shows, tmp_path):
    run = run_example(tmp_path, example)
    assert run.returncode == 0, run.stderr
    assert shows in run.stdout


@pytest.mark.slow
def test_the_release_gate_stops_a_pipeline(tmp_path):
    run = run_example(tmp_path, "release_gate", "carrier")
    assert run.returncode == 1 and "checks did not pass" in run.stderr


@pytest.mark.slow
def test_the_guides_test_of_a_release_fails_as_it_shows(tmp_path):
    page = ROOT / "docs" / "shipping.md"
    [code], [shown] = blocks(page, "py"), blocks(page, "console")
    for margin, exit_code in ("0.1", 0), ("0.02", 1):
        (tmp_path / "test_release.py").write_text(code.replace("0.02", margin))
        command = [sys.executable, "-B", "-X", "utf8", "-m", "pytest", "test_release.py"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert run.returncode == exit_code, run.stdout
    printed = " ".join(run.stdout.split())
    assert all(" ".join(line.split()) in printed for line in shown.splitlines()), run.stdout


def test_every_twin_says_what_it_is():
    assert [x for x in pm.reference.__all__ if not getattr(pm.reference, x).__doc__] == []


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


def test_the_rules_say_which_table_takes_which_option():
    text = (ROOT / "docs" / "rules.md").read_text(encoding="utf-8").split("## What each table")[1]
    header, _, *rows = (re.findall(r"\w+", x) for x in text.split("\n\n")[2].splitlines())
    assert len(rows) > 10
    for table, *cells, _ in rows:
        takes = inspect.signature(getattr(pm, table)).parameters
        assert cells == ["yes" if x in takes else "no" for x in header[1:-1]], table
