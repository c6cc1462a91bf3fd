"""Scores that are already computed: `mean_score` and `pass_at_k`."""

import math
from functools import partial

import numpy as np
import polars as pl
from calls import assert_same, value
from statsmodels.stats.proportion import proportion_confint

import polars_metrics as pm


def test_a_mean_of_booleans_is_a_proportion_and_of_shares_stays_in_range():
    frame = pl.DataFrame({"passed": [True] * 19 + [False]}).with_columns(
        share=pl.col("passed") * 1.0
    )
    found = value(frame, pm.confidence_interval(None, "passed", "mean_score"))
    assert_same([found["lower"], found["upper"]], proportion_confint(19, 20, method="wilson"))
    for rows in (frame, frame[:19]):
        found = value(rows, pm.confidence_interval(None, "share", "mean_score"))
        assert 0.7 < found["lower"] < 0.9 and found["upper"] <= 1
    assert (
        value(frame, pm.confidence_interval(None, pl.col("share") * 100, "mean_score"))["upper"]
        > 100
    )


def test_a_score_is_better_higher_unless_told():
    frame = pl.DataFrame({"new": [0.9, 0.8, 0.95, 0.85] * 3, "old": [0.1, 0.2, 0.15, 0.1] * 3})
    compare = partial(pm.compare, frame, None, "new", "old", "mean_score")
    assert (compare()["verdict"].item(), compare(better="lower")["verdict"].item()) == (
        "better",
        "worse",
    )


def test_pass_at_k_does_not_overflow():
    frame = pl.DataFrame({"passed": np.arange(5000) < 3})
    assert_same(
        value(frame, pm.pass_at_k("passed", k=2000)),
        1 - math.comb(4997, 2000) / math.comb(5000, 2000),
    )
    assert value(frame, pm.pass_at_k("passed", k=5001)) is None
