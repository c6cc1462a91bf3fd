"""`leaderboard`."""

import math

import numpy as np
import polars as pl
import pytest
from answers import BY_QUESTION, LONG, NAMED
from calls import assert_same, value
from polars.testing import assert_frame_equal
from scipy import stats

import polars_metrics as pm


def _race(n=80):
    rng = np.random.default_rng(4)
    errors = {name: rng.normal(0, size, 2 * n) for name, size in [("far", 3), ("a", 1), ("b", 1.1)]}
    frame = pl.DataFrame({"g": np.repeat([0, None], n).tolist(), "y": 0.0, **errors})
    return frame.with_columns(
        pl.col("b") * pl.when(g=0).then(1.2).otherwise(0.5),
        far=pl.when(pl.col("a") < 1).then("far"),
    )


def test_each_model_is_tested_against_its_segments_leader_on_the_common_rows():
    frame = _race()
    table = pm.leaderboard(frame, "y", ["far", "a", "b"], "mae", by="g", max_missing=1)
    assert table.columns == [
        "g",
        "rank",
        "model",
        "value",
        "lower",
        "upper",
        "p_adjusted",
        "could_be_best",
        "n",
        "n_missing",
        "reason",
    ]
    assert table.select("g", "rank", "model").rows() == [
        (0, 1, "a"),
        (0, 2, "b"),
        (0, 3, "far"),
        (None, 1, "b"),
        (None, 2, "a"),
        (None, 3, "far"),
    ]
    for row in table.iter_rows(named=True):
        rows = frame.filter(pl.col("g").eq_missing(row["g"])).drop_nulls("far")
        own, leader = rows[row["model"]].abs(), rows["a" if row["g"] == 0 else "b"].abs()
        p = (
            1
            if row["rank"] == 1
            else 2 * stats.ttest_rel(own, leader, alternative="greater").pvalue
        )
        assert_same(row["p_adjusted"], p, 1e-3)
        assert (row["n"], row["could_be_best"]) == (len(rows), p >= 0.05)
        assert_same(
            {k: row[k] for k in ("value", "lower", "upper")},
            value(rows, pm.confidence_interval("y", row["model"], "mae")),
        )


def test_ties_nans_directions_and_models_with_their_own_inputs():
    frame = _race().with_columns(copy="a", broken=math.nan)
    table = pm.leaderboard(frame.filter(g=0), "y", ["broken", "a", "copy"], "mae")
    assert table.select("rank", "model", "p_adjusted").rows() == [
        (1, "a", 1),
        (1, "copy", 1),
        (None, "broken", None),
    ]
    biased = {"high": pl.col("a") + 1, "near": "a", "low": pl.col("a") - 2}
    assert pm.leaderboard(frame, "y", biased, "mean_error")["model"].to_list() == [
        "near",
        "high",
        "low",
    ]
    cuts = {str(cut): pm.Model("a", threshold=cut) for cut in (1, 0, -0.05)}
    table = pm.leaderboard(frame, pl.col("a") > 0, cuts, "accuracy", details=True)
    assert table.select("model", "could_be_best", "method").rows() == [
        ("0", True, "wilson"),
        ("-0.05", True, "wilson"),
        ("1", False, "wilson"),
    ]


def test_a_unit_that_one_model_lacks_is_dropped_for_all_models():
    rows = LONG.remove(pl.col("model") == "weak", pl.col("question") < 20)
    table = pm.leaderboard(
        rows, None, "passed", "mean_score", max_missing=1, **BY_QUESTION, **NAMED
    )
    common = LONG.filter(pl.col("question") >= 20)
    want = pm.leaderboard(common, None, "passed", "mean_score", **BY_QUESTION, **NAMED)
    assert_frame_equal(table.drop("n_missing"), want.drop("n_missing"))
    assert table["n_missing"].sum() == 20 * LONG["model"].n_unique()
    spec = pm.plot.leaderboard(table).to_dict()
    [marks] = spec["datasets"].values() if "datasets" in spec else [spec["data"]["values"]]
    assert [mark["standing"] for mark in marks[:3]] == ["could be best"] * 2 + ["behind the leader"]


@pytest.mark.slow
def test_the_best_of_equal_models_is_seldom_ruled_out():
    rng, models = np.random.default_rng(0), list("abcdefhi")
    frame = pl.DataFrame(
        {"g": np.arange(50_000) // 50, **{x: rng.normal(size=50_000) for x in models}}
    )
    table = pm.leaderboard(frame, None, models, "mean_score", by="g")
    assert 0.95 <= table.filter(model="a")["could_be_best"].mean() < 0.99


def test_a_model_gains_nothing_by_skipping_the_hard_rows_of_a_unit():
    frame = pl.DataFrame({"u": [1, 1, 2, 2], "y": 0, "a": [1, 9, 1, 9], "b": [2, None, 2, None]})
    table = pm.leaderboard(frame.lazy(), "y", ["a", "b"], "mae", per="u", max_missing=1).collect()
    assert table["model", "value", "n"].rows() == [("a", 1, 2), ("b", 2, 2)]


@pytest.mark.parametrize("scale", [1, 2.0**-1000, 2.0**1000])
def test_values_that_differ_only_by_rounding_share_a_rank(scale):
    frame = pl.DataFrame({"a": [0.1 + 0.2], "b": 0.3, "c": 0.3000001, "d": 0.0}) * scale
    table = pm.leaderboard(frame.lazy(), 0, [*"abcd"], "mae").collect()
    assert table["model", "rank"].rows() == [("d", 1), ("a", 2), ("b", 2), ("c", 4)]


@pytest.mark.parametrize("is_long", [False, True])
def test_rows_that_a_model_lacks_within_its_units_count_against_it(is_long):
    def board(gap):
        row = pl.int_range(400)
        frame = pl.select(u=row // 40, a=row % 3, b=pl.when(row % gap > 0).then(row % 5))
        if is_long:
            return pm.leaderboard(
                frame.unpivot(index="u"), 0, "value", "mae", per="u", model_column="variable"
            )
        return pm.leaderboard(frame, 0, ["a", "b"], "mae", per="u")

    assert board(40)["reason"].to_list() == [None, None]
    assert board(10)["reason"].to_list() == [
        None,
        "the model leaves 40 of 400 rows unscored, past max_missing",
    ]
    assert board(10)["n"].to_list() == [10, 10]


def test_two_metrics_are_refused_and_so_is_a_chart_that_would_mix_them():
    frame = pl.DataFrame({"y": 0, "a": [1, 2] * 9, "b": [3, 1] * 9})
    with pytest.raises(TypeError, match="once for each"):
        pm.leaderboard(frame, "y", ["a", "b"], ["mae", "mse"])
    boards = {x: pm.leaderboard(frame, "y", ["a", "b"], x) for x in ("mae", "mse")}
    with pytest.raises(ValueError, match="two rows in one segment"):
        pm.plot.leaderboard(pl.concat(boards.values()))
    named = pl.concat(x.select(pl.lit(name).alias("of"), pl.all()) for name, x in boards.items())
    assert pm.plot.leaderboard(named).to_dict()["facet"]["title"] == "of"
