"""Intervals for rows in order of time, for light outliers, and for a risk that has gone flat."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import assert_same, value
from sampled import FRAME, LOSS, OLD_LOSS, bounds
from scipy import fft, stats

import polars_metrics as pm

HARRELL = partial(pm.concordance_index, event="event")


def error_by_waves(totals, waves):
    """The standard error of the sum of a series."""
    return math.sqrt(len(totals) * np.mean(fft.dct(totals, norm="ortho")[1 : waves + 1] ** 2))


def test_rows_in_time_are_tested_by_their_slowest_waves():
    frame, gaps = FRAME[:280].with_columns(t=pl.int_range(280) // 10), (LOSS - OLD_LOSS)[:280]
    error = error_by_waves(gaps.reshape(28, 10).sum(axis=1), 4) / 280
    want = [
        *stats.t.interval(0.95, 4, gaps.mean(), error),
        2 * stats.t.sf(abs(gaps.mean()) / error, 4),
    ]
    expr = pm.difference("y", "new", "old", "mae", order_by="t", method="normal")
    # More series at the same times tell no more.
    for rows in (frame, frame.sample(fraction=1.0, shuffle=True, seed=0), pl.concat([frame] * 5)):
        assert_same(list(value(rows, expr).values())[1:], want, 1e-6)
    table = pm.compare(frame, "y", "new", "old", "mae", order_by="t", method="normal", details=True)
    assert_same(list(table.select("lower", "upper", "p_value", "n_units").row(0)), [*want, 5], 1e-6)


@pytest.mark.parametrize(("times", "waves"), [(200, 16), (5000, 32)])
def test_summing_neighbouring_times_first_hardly_changes_the_interval(times, waves):
    loss = 100 + np.random.default_rng(0).normal(size=times)
    frame = pl.DataFrame({"t": np.arange(times), "y": 0.0, "p": loss})
    ends = bounds(pm.confidence_interval("y", "p", "mae", order_by="t", method="normal"), frame)
    half = stats.t.ppf(0.975, waves) * error_by_waves(loss, waves) / times
    assert np.ptp(ends) / 2 == pytest.approx(half, rel=0.05)


def test_an_auc_in_time_takes_the_waves_of_its_placements():
    rng, t = np.random.default_rng(0), np.arange(560) % 28
    y = rng.random(560) < 0.4
    score = rng.normal(y)
    wins = score[y][:, None] > score[~y]
    pulls = np.empty(560)
    pulls[y] = (wins.mean(axis=1) - wins.mean()) / y.sum()
    pulls[~y] = (wins.mean(axis=0) - wins.mean()) / (~y).sum()
    want = stats.t.interval(0.95, 4, wins.mean(), error_by_waves(np.bincount(t, pulls), 4))
    expr = pm.confidence_interval("y", "p", "roc_auc", order_by="t", method="delong")
    assert_same(bounds(expr, pl.DataFrame({"t": t, "y": y, "p": score})), list(want), 1e-6)


@pytest.mark.parametrize(("days", "verdict"), [(range(28), "better"), (range(3, 28, 6), "unclear")])
def test_the_floor_on_a_p_value_counts_the_times_at_which_models_differ(days, verdict):
    row = pl.int_range(2800)
    frame = pl.select(t=row // 100, y=row % 2 == 0, is_missed=row % 100 < 30)
    frame = frame.with_columns(
        new="y", old=pl.col("y") ^ (pl.col("is_missed") & pl.col("t").is_in(list(days)))
    )
    table = pm.compare(frame, "y", "new", "old", "accuracy", order_by="t")
    assert table["verdict"].item() == verdict
    assert table["p_value"].item() >= 2 ** (1 - len(days))


def test_the_bootstrap_draws_a_few_long_stretches_and_widens_for_them():
    frame = FRAME[:216].with_columns(t=pl.int_range(216))
    test = stats.ttest_1samp((LOSS - OLD_LOSS)[:216].reshape(6, 36).mean(axis=1), 0)
    options = {"order_by": "t", "method": "bootstrap", "n_resamples": 500, "details": True}
    row = pm.compare(frame, "y", "new", "old", "mae", **options).row(0, named=True)
    assert row["upper"] - row["lower"] == pytest.approx(np.ptp(test.confidence_interval()), rel=0.1)
    assert row["n_units"] == 6


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_under_sampling_weights_the_skewness_is_that_of_the_weighted_influence(scale):
    exposure = np.r_[np.ones(300), 0.003]
    rate = np.r_[np.arange(300) % 10 == 0, 1.0] / exposure
    frame = pl.DataFrame({"y": 0.0, "p": rate, "w": exposure * scale})
    mean = np.average(rate, weights=exposure)
    pulls = exposure * (rate - mean) / exposure.sum()
    t = stats.t.ppf(0.975, 299)
    half = t * math.sqrt(pulls @ pulls * 300 / 299)
    widening = 1 + 0.8 * t * np.sum(pulls**3) / (pulls @ pulls) ** 1.5
    expr = pm.confidence_interval("y", "p", "mae", weights="w", weight_kind="sampling")
    want = [mean * math.exp(-half / mean), mean * math.exp(half / mean * widening)]
    assert_same(bounds(expr, frame), want, 1e-5)


def patients(size):
    time = np.arange(size) % 200 + 1.0
    risk = np.random.default_rng(0).normal(-time, 40)
    return pl.DataFrame({"time": time, "good": risk, "event": True, "day": np.arange(size) // 200})


@pytest.mark.parametrize("flat", [pl.lit(1.0), (pl.int_range(pl.len()) == 7).cast(pl.Float64)])
def test_a_flat_risk_is_worse_than_a_good_one(flat):
    frame = patients(200).with_columns(flat=flat)
    assert pm.compare(frame, "time", "flat", "good", HARRELL)["verdict"].item() == "worse"
    assert np.ptp(bounds(pm.confidence_interval("time", "flat", HARRELL), frame)) < 0.1


def test_monitor_sees_a_risk_go_flat():
    frame = patients(4200).with_columns(risk=pl.when(pl.col("day") < 20).then("good").otherwise(1))
    table = pm.monitor(frame, "time", "risk", HARRELL, time="day", reference=20)
    assert table.filter(period=20)["status"].item() == "worse"


def test_one_time_for_all_still_tells_events_from_the_censored():
    frame = patients(200).with_columns(event=pl.col("time") <= 100, time=1)
    assert np.ptp(bounds(pm.confidence_interval("time", "good", HARRELL), frame)) < 0.15
