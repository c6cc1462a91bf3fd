"""Paired tests on ties, near a best value and past an absurd loss, alike in every table."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats

import polars_metrics as pm

RNG = np.random.default_rng(0)
SCORES = {"y_true": None, "y_pred": "new", "baseline": "old"}


def grades(size, lost):
    old = RNG.integers(1, 6, size) * 1.0
    return pl.DataFrame({"old": old, "new": old - (np.arange(size) < lost)})


@pytest.mark.parametrize("lost", [0, 1, 8, 40])
def test_the_variance_allows_for_disagreements_that_ties_hide(lost):
    rows, n = grades(40, lost), 40
    if lost == n:
        rows = rows.with_columns(pl.col("new") - RNG.random(n))
    gaps, spread = (
        (rows["new"] - rows["old"]).to_numpy(),
        (rows["new"].var() + rows["old"].var()) / 2,
    )
    seen = gaps.var(ddof=1) * n + gaps.mean() ** 2 * n
    step = (seen + spread * max(4 / (lost + 1), 1) ** 2) / (lost + 1)
    error = np.sqrt(gaps.var(ddof=1) / n + 2 * (1 - lost / n) * step / n**2)
    found = rows.select(pm.difference(None, "new", "old", "mean_score")).item()
    assert found["lower"] == pytest.approx(gaps.mean() - stats.t.ppf(0.975, n - 1) * error, 1e-5)
    table = pm.compare(rows, **SCORES, metrics="mean_score")
    assert table.select(list(found)[1:]).row(0) == pytest.approx(list(found.values())[1:])


def test_few_tied_grades_seldom_pass_at_the_margin():
    old = RNG.choice([3.0, 4, 5], 20_000, p=[0.02, 0.08, 0.9])
    rows = pl.DataFrame(
        {"g": np.arange(20_000) // 20, "old": old, "new": old - (RNG.random(20_000) < 0.05)}
    )
    checks = pm.gate(rows, **SCORES, metrics="mean_score", margin=0.05, by="g")
    assert (checks["status"] == "pass").mean() < 0.08
    assert (
        pm.gate(grades(2000, 0), **SCORES, metrics="mean_score", margin=0.05)["status"][0] == "pass"
    )


def test_one_value_throughout_gives_no_scale():
    rows = pl.DataFrame({"new": [5.0] * 300, "old": 5.0})
    checks = pm.gate(rows, **SCORES, metrics="mean_score", margin=0.01)
    assert checks.select("status", "reason").row(0) == ("untested", "no variance to go by")


@pytest.mark.parametrize(
    ("wins", "status", "verdict"), [(4, False, "untested"), (6, True, "better")]
)
def test_no_verdict_is_surer_than_the_signs_allow(wins, status, verdict):
    rows = pl.DataFrame(
        {"old": np.arange(wins) * 1.0, "new": np.arange(wins) + 1 + RNG.random(wins) / 9}
    )
    table = pm.compare(rows, **SCORES, metrics="mean_score")
    assert table.select("p_value", "verdict").row(0) == (
        stats.binomtest(wins, wins).pvalue,
        verdict,
    )
    assert (table["lower"][0] > 0) == status
    assert (
        pm.gate(rows, **SCORES, metrics="mean_score", margin=0)["status"][0] == "pass"
    ) == status


@pytest.mark.parametrize(("mean", "verdict"), [(0.15, "unclear"), (3, "worse"), (-3, "better")])
def test_the_nearer_of_two_biases_needs_their_side_to_be_clear(mean, verdict):
    truth = np.tile([-1.0, 1.0], 25) + mean
    rows = pl.DataFrame({"y": truth, "new": 0.0, "old": RNG.normal(0.1, 0.01, 50)})
    row = pm.compare(rows, "y", "new", "old", "mean_error").row(0, named=True)
    of_sum = stats.ttest_1samp(2 * truth - rows["old"], 0).pvalue
    assert row["verdict"] == verdict and (row["lower"] < 0 < row["upper"]) == (verdict == "unclear")
    assert row["p_value"] == pytest.approx(of_sum, rel=1e-3, abs=1e-12)
    board = pm.leaderboard(rows, "y", ["new", "old"], "mean_error")
    assert board["could_be_best"].all() == (verdict == "unclear")
    status = pm.gate(rows, "y", "new", "old", "mean_error", margin=0)["status"][0]
    assert status == {"unclear": "unclear", "worse": "fail", "better": "pass"}[verdict]


@pytest.mark.parametrize("metric", ["mae", "rmse", "wape"])
def test_absurd_losses_do_not_save_a_model_that_always_loses(metric):
    good = np.linspace(1, 2, 50)
    bad = np.r_[good[:-2] + RNG.uniform(0.2, 0.5, 48), 1e9, 1e7]
    rows = pl.DataFrame({"y": 1.0, "good": 1 + good, "bad": 1 + bad})
    table = pm.compare(rows, "y", "bad", "good", metric)
    assert table["verdict"][0] == "worse" and table["lower"][0] > 0
    assert pm.leaderboard(rows, "y", ["good", "bad"], metric)["could_be_best"].to_list() == [
        True,
        False,
    ]
    assert pm.gate(rows, "y", "good", "bad", metric, margin=0)["status"][0] == "pass"
    assert pm.gate(rows, "y", "bad", "good", metric, margin=0)["status"][0] == "fail"
    if metric == "mae":
        capped = stats.ttest_1samp(np.minimum(bad - good, good), 0).confidence_interval()
        assert table["lower"][0] == pytest.approx(capped.low, rel=1e-5)


def test_an_absurd_loss_does_not_speak_for_the_other_model_either():
    """The rows favour `new`, and its one blunder turns the mean. Neither is shown to be better."""
    old = np.linspace(1, 2, 50)
    rows = pl.DataFrame({"old": old, "new": np.r_[old[:-1] - 0.5, 1e9]})
    assert pm.compare(rows, 0, "new", "old", "mae")["verdict"][0] == "unclear"


@pytest.mark.parametrize("gap", [0.05, 0.2, 0.5])
def test_a_size_from_a_pilot_of_equals_has_its_power(gap):
    def draw(size, lead):
        kind = RNG.choice(3, size, p=[0.05 + lead, 0.05, 0.9 - lead])
        return pl.DataFrame({"y": True, "new": kind != 1, "old": kind != 0})

    sized = partial(pm.sample_size, y_true="y", y_pred="new", baseline="old", metrics="accuracy")
    pilot = draw(20_000, 0)
    size = sized(pilot, difference=gap)["n_needed"][0]
    studies = draw(1000 * size, gap).with_columns(g=pl.int_range(pl.len()) // size)
    found = pm.compare(studies, "y", "new", "old", "accuracy", by="g", adjust=None)
    assert 0.73 < (found["verdict"] == "better").mean() < 0.87
    small = pilot.head(400)
    detectable = sized(small, difference=gap)["detectable"][0]
    assert sized(small, difference=detectable)["n_needed"][0] == pytest.approx(400, rel=0.05)


def test_a_target_is_the_best_value_of_a_metric_with_no_direction():
    rows, model = pl.DataFrame({"y": np.arange(2000) % 10}), pm.Model(lower=1, upper=8)
    check = partial(pm.gate, rows, "y", model, None, "coverage", margin=0.05)
    assert [check(target=x)["status"][0] for x in (0.7, 0.8, 0.9)] == ["fail", "pass", "fail"]


def test_rounding_widens_bounds_and_earns_no_verdict():
    y = RNG.random(300_000) < 0.3
    z = RNG.normal(size=300_000) + y
    rows = pl.concat(
        pl.DataFrame({"g": g, "y": y, "s": 0.5 + z * x}) for g, x in enumerate([0.1, 0.018])
    )
    rough, exact = (
        pm.evaluate(rows, "y", "s", "roc_auc", by="g", ci=0.95, approximate=x)
        for x in (True, False)
    )
    assert (rough["lower"] <= exact["lower"]).all() and (rough["upper"] >= exact["upper"]).all()
    table = pm.compare_groups(rows, "y", "s", "roc_auc", by="g", approximate=True, level=0.5)
    assert set(table["p_value"]) == {1}
