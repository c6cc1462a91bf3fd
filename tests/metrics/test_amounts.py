"""Gini and its kin of a truth that is an amount, and the threshold for a target."""

import numpy as np
import polars as pl
import pytest
from calls import assert_same, value

import polars_metrics as pm

RNG, N = np.random.default_rng(0), 300
P = RNG.gamma(2, size=N).round(1)
ROWS = pl.DataFrame(
    {"p": P, "q": P + RNG.normal(0, 3, N), "y": RNG.poisson(P) * RNG.gamma(3, size=N)}
)
ROWS = ROWS.with_columns(flag=pl.col("y") > 3, w=RNG.uniform(0.2, 1, N))


@pytest.mark.parametrize("shift", [0, 2])
def test_the_interval_of_a_gini_is_as_wide_as_the_jackknifes(shift):
    rows = ROWS.with_columns(pl.col("y") + shift)
    y, p, w = (x.to_numpy() for x in rows["y", "p", "w"])
    gaps = np.outer(w, w) * (y[:, None] - y)
    signed, whole = gaps * np.sign(p[:, None] - p), np.abs(gaps)
    without = (signed.sum() - 2 * signed.sum(0)) / (whole.sum() - 2 * whole.sum(0))
    table = pm.evaluate(rows, "y", "p", "gini", ci=0.95, weights="w", weight_kind="sampling")
    assert_same(table["value"][0], signed.sum() / whole.sum())
    width = (table["upper"] - table["lower"]).item()
    assert width == pytest.approx(2 * 1.97 * np.sqrt((N - 1) * without.var()), rel=0.05)


def test_two_ginis_of_amounts_can_be_compared():
    assert pm.compare(ROWS, "y", "p", "q", "gini")["verdict"].item() == "better"


@pytest.mark.parametrize("metric", ["gini", "observed_expected_ratio"])
def test_ones_and_zeros_get_the_interval_of_booleans(metric):
    truths = pl.col("flag"), pl.col("flag").cast(float)
    tables = (pm.evaluate(ROWS, y, pl.col("p") / 20, metric, ci=0.95).row(0) for y in truths)
    assert_same(*tables)


@pytest.mark.parametrize("metric", [pm.gini, pm.lift, pm.gains_table, pm.observed_expected_ratio])
def test_a_negative_amount_is_refused(metric):
    with pytest.raises(pl.exceptions.InvalidOperationError, match="holds a negative or infinite"):
        ROWS.select(metric(pl.col("y") - 1, "p"))


def test_rounded_scores_take_no_amounts():
    with pytest.raises(pl.exceptions.InvalidOperationError, match="holds amounts"):
        pm.evaluate(ROWS, "y", "p", "gini", approximate=True)


@pytest.mark.parametrize(
    ("gives", "target"), [("recall", "fpr"), ("recall", "precision"), ("precision", "recall")]
)
def test_an_operating_point_delivers_what_it_says(gives, target):
    point = value(ROWS, pm.operating_point("flag", "p", **{target: 0.7}))
    assert_same(
        point[gives], value(ROWS, getattr(pm, f"{gives}_at_{target}")("flag", "p", **{target: 0.7}))
    )
    assert_same(
        point[gives], value(ROWS, getattr(pm, gives)("flag", "p", threshold=point["threshold"]))
    )


def test_an_operating_point_has_one_target_that_may_be_out_of_reach():
    assert value(ROWS, pm.operating_point("flag", -pl.col("p"), precision=0.99)) is None
    with pytest.raises(ValueError, match="just one of"):
        pm.operating_point("flag", "p", fpr=0.1, recall=0.5)
