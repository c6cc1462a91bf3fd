"""What a report says, holds and refuses. in_browser.py checks how it looks."""

import html
import re
from functools import partial

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from calls import assert_same
from reviewed import HOSTILE, LAUNCH, year

import polars_metrics as pm
from polars_metrics._report import page as pages

YEAR = year()
SMALL = YEAR.head(600)


def page(report):
    return html.unescape(re.search(r'srcdoc="([^"]*)"', report._repr_html_())[1])


def sections(report):
    return [x for x in re.findall(r'<section id="(\w+)"', page(report))[1:-1] if x != "untested"]


@pytest.fixture(scope="module")
def full():
    return pm.report(
        YEAR.lazy(),
        "amount",
        "new",
        "mae",
        by="region",
        time="day",
        baseline="old",
        reference=LAUNCH,
        features=["age", "height"],
        title=HOSTILE,
    )


def test_the_sections_and_their_tables(full, tmp_path):
    assert sections(full) == [
        "overall",
        "baseline",
        "segments",
        "time",
        "worst",
        "expected",
        "curves",
        "drift",
    ]
    want = pm.evaluate(YEAR, "amount", ["new", "old"], "mae", by="region", cluster="day", ci=0.95)
    assert_same(full.tables["scores by region"].rows(), want.rows())
    parts = [x for name, x in full.tables.items() if "verdict" in x and " by " in name]
    tested = pl.concat(x["p_value", "p_adjusted"] for x in parts)
    least = tested.filter(pl.col("p_value") > 0).sort("p_value").row(0)
    assert least[1] == pytest.approx(least[0] * (tested["p_value"] > 0).sum(), rel=1e-9, abs=0)
    assert_same(
        full.tables["baseline"].rows(),
        pm.compare(YEAR, "amount", "new", "old", "mae", cluster="day").rows(),
    )
    full.save(tmp_path / "review.html")
    assert (tmp_path / "review.html").read_text(encoding="utf-8") == page(full)


def test_it_loads_nothing_and_users_text_stays_text(full):
    assert not re.search(r"<(script|img|iframe)|@import|https?:|url\((?!#)", page(full))
    assert html.escape(HOSTILE) in page(full)


def test_a_section_with_no_inputs_is_left_out():
    assert sections(pm.report(SMALL, "kind", "guess", "accuracy")) == ["overall", "curves"]
    assert sections(pm.report(SMALL, None, "risk", "mean_score")) == ["overall"]


def test_a_sound_model_has_no_bad_news():
    frame = YEAR.with_columns(old=(pl.col("old") + 2 * pl.col("amount")) / 3)
    report = pm.report(
        frame, "amount", "old", "mae", by="region", time="day", reference=LAUNCH, features="height"
    )
    assert set(report.findings["severity"]) == {"note"}


def test_a_reference_frame_is_scored_if_it_can_be():
    review = partial(pm.report, YEAR.remove(LAUNCH), "amount", "new", "mae", time="day")
    scored = review(reference=YEAR.filter(LAUNCH).drop("day")).tables["changes by day"]
    assert scored.filter(verdict="worse")["day"].dt.month().to_list() == [9]
    inputs_alone = review(reference=YEAR.filter(LAUNCH).select("age"), features="age")
    assert {"groups by day", "drift by day"} <= inputs_alone.tables.keys()


CLASS_SCORES = pl.struct(**{x: (pl.col("guess") == x) / 2 + 0.1 for x in YEAR["kind"].unique()})


@pytest.mark.parametrize(
    ("truth", "prediction", "options", "task", "metrics"),
    [
        (
            "fraud",
            "risk",
            {},
            "binary classification from predicted probabilities",
            "roc_auc average_precision log_loss",
        ),
        (
            pl.col("fraud").cast(float),
            "age",
            {"threshold": 1},
            "binary classification from predicted scores",
            "roc_auc average_precision f1 precision recall",
        ),
        (
            "fraud",
            pl.col("risk") > 0.1,
            {},
            "binary classification from predicted labels",
            "f1 precision recall",
        ),
        (
            "kind",
            "guess",
            {"pos_label": "elm"},
            "binary classification from predicted labels",
            "f1 precision recall",
        ),
        (
            "kind",
            CLASS_SCORES,
            {},
            "multiclass classification from predicted probabilities",
            "accuracy macro_f1 mcc log_loss",
        ),
        (
            pl.col("age").cast(int),
            pl.col("height").cast(int),
            {},
            "multiclass classification from predicted labels",
            "accuracy macro_f1 mcc",
        ),
        (pl.col("age").cast(int), "height", {}, "regression", "mae rmse r2 mean_error"),
    ],
)
def test_the_task_is_assumed_from_the_dtypes(truth, prediction, options, task, metrics):
    report = pm.report(SMALL, truth, {"m": prediction}, **options)
    assert f"assumed to be {task}," in page(report)
    assert report.tables["overall"]["metric"].to_list() == metrics.split()


def test_it_stays_small_and_shows_no_row():
    rng, n = np.random.default_rng(0), 20_000
    frame = pl.DataFrame(rng.normal(size=(n, 40))).with_columns(
        user=pl.format("user{}", pl.int_range(n)),
        shop=pl.format("{}{}", pl.lit("x" * 500), pl.int_range(n) % 700),
        step=pl.int_range(n),
    )
    report = pm.report(
        frame,
        "column_0",
        "column_1",
        "mae",
        by=["user", "shop"],
        time="step",
        reference=pl.col("step") < 5000,
        features=cs.float(),
    )
    assert len(page(report).encode()) < 1_000_000
    assert not re.search(r"user\d", page(report))
    assert report.tables["scores by shop"]["shop"].n_unique() == 20
    assert report.tables["scores by step"]["step"].to_list() == list(range(0, n, 1000))
    assert "Of 700, these 20" in page(report) and "the 30 of 40 that moved most" in page(report)


def test_figures_past_the_budget_are_left_out(monkeypatch):
    monkeypatch.setattr(pages, "_BUDGET", 12_000)
    text = page(pm.report(SMALL, "fraud", "risk", by="region"))
    assert len(text.encode()) < 20_000 and "left out here, to keep the file small" in text


def test_an_unusable_score_and_a_warning_reach_the_reader():
    spoiled = SMALL.with_columns(pl.col("new").shift(fill_value=float("nan")))
    with pytest.warns(UserWarning, match="^report: `y_pred` names 'nope'") as caught:
        report = pm.report(spoiled, "amount", pm.Model("new", lower="nope"), "mae", by="region")
    assert len(caught) == 1
    untested = report.findings.filter(severity="untested")["text"]
    assert untested.str.contains("no slice can be compared with its rest").any()
    problems = report.findings.filter(severity="problem")["text"]
    assert problems[0] == "There is no usable MAE for the model."
    assert problems[1].startswith("Take care: `y_pred` names")


def test_a_model_is_called_once_and_a_metric_with_no_direction_is_shown_alone():
    calls = []
    model = pl.col("risk").map_batches(lambda x: calls.append(len(x)) or x, pl.Float64)
    report = pm.report(
        SMALL, "fraud", model, ["brier", "selection_rate"], by="region", threshold=0.1
    )
    assert calls == [len(SMALL)]
    assert set(report.tables["groups by region"]["metric"]) == {"brier"}


def test_units_and_weights():
    frame = SMALL.with_columns(user=pl.int_range(600) % 50, w=pl.col("risk") + 1)
    options = {"per": "user", "weights": "w", "weight_kind": "sampling"}
    report = pm.report(frame, "amount", "new", "mae", baseline="old", **options)
    want = pm.evaluate(frame, "amount", ["new", "old"], "mae", ci=0.95, **options)
    assert_same(report.tables["overall"].rows(), want.rows())


def test_the_level_reaches_the_intervals_and_the_tests():
    scored = SMALL, "amount", "new"
    tables = pm.report(*scored, "mae", by="region", baseline="old", level=0.6).tables
    both = SMALL, "amount", ["new", "old"], "mae"
    want = [
        pm.evaluate(*both, ci=0.6),
        pm.evaluate(*both, by="region", ci=0.6),
        pm.compare(*scored, "old", "mae", level=0.6),
        pm.compare_groups(*scored, "mae", by="region", level=0.6),
    ]
    names = ["overall", "scores by region", "baseline", "groups by region"]
    for name, table in zip(names, want, strict=True):
        assert_same(tables[name]["lower", "upper"].rows(), table["lower", "upper"].rows())


def test_progress(capsys):
    pm.report(SMALL, None, "risk", "mean_score")
    assert capsys.readouterr().err == ""
    pm.report(SMALL, None, "risk", "mean_score", progress=True)
    pm.worst_segments(SMALL, "amount", "new", "mae", by=["region", "kind"], progress=True)
    assert re.search(r"(?s)report: 100%.*worst_segments: 100%.* 3/3", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"reference": pl.col("age") > 99}, "`reference` matches no row"),
        ({"reference": pl.col("age") < 99}, "`reference` matches every row"),
        ({"reference": SMALL.clear()}, "`reference` has no rows"),
        ({"reference": SMALL.select("age")}, "`reference` lacks 'amount'"),
        ({"reference": SMALL.drop("age"), "features": "age"}, "lacks the column 'age'"),
        ({"y_pred": ["new", "guess"]}, "do not show one task"),
        ({"time": ["day", "age"]}, "must each be one column"),
        ({"frame": SMALL.clear()}, "`frame` has no rows"),
        ({"by": [pl.lit(i).alias(str(i)) for i in range(21)]}, "20 keys"),
    ],
)
def test_bad_input(options, says):
    with pytest.raises(ValueError, match=says):
        pm.report(**{"frame": SMALL, "y_true": "amount", "y_pred": "new", **options})
