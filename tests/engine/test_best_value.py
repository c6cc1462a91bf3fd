"""A number as `better=` is the same as "zero" for the metric less that number."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import assert_same
from sklearn.linear_model import LinearRegression

import polars_metrics as pm

RNG, GROUP = np.random.default_rng(0), np.arange(600) % 3
ROWS = pl.DataFrame(
    {"g": GROUP, "a": RNG.normal(np.array([0.1, -0.2, -1])[GROUP]), "b": RNG.normal(0.5, 1, 600)}
)
TABLES = {
    "compare": partial(pm.compare, y_pred="a", baseline="b", metrics="mean_score"),
    "gate": partial(pm.gate, y_pred="a", baseline="b", metrics="mean_score", margin=0.2),
    "leaderboard": partial(pm.leaderboard, y_pred=["a", "b"], metric="mean_score"),
    "compare_groups": partial(pm.compare_groups, y_pred="a", metrics="mean_score"),
    "worst_segments": partial(pm.worst_segments, y_pred="a", metric="mean_score"),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_table(name):
    table = partial(TABLES[name], y_true=None, by="g")
    want, got = table(ROWS, better="zero"), table(ROWS.with_columns(pl.col("a", "b") + 7), better=7)
    shifted = {"value", "baseline", "reference", "rest"}
    shifted |= {"lower", "upper"} if name == "worst_segments" else set()
    shifted |= {"lower", "upper"} if name == "leaderboard" else set()
    got = got.with_columns(pl.col(x) - 7 for x in shifted & set(got.columns))
    assert len(want) > 0
    assert_same(*(x.drop("ratio", strict=False).rows() for x in (got, want)), 1e-6)


@pytest.mark.parametrize("metric", ["calibration_slope", "observed_expected_ratio"])
def test_calibration_is_best_at_one(metric):
    p = RNG.uniform(0.05, 0.95, 3000)
    frame = pl.DataFrame({"y": RNG.random(3000) < p, "true": p, "low": p**3, "high": p**0.3})
    table = pm.compare(frame, "y", ["low", "high"], "true", metric)
    assert table["verdict"].to_list() == ["worse", "worse"]
    distances = (table["value"] - 1).abs() - (table["baseline"] - 1).abs()
    assert_same(table["difference"].to_list(), distances.to_list())
    assert pm.catalog().filter(name=metric)["better"].item() is None


def test_a_scorer_and_a_metric_of_ones_own():
    ratio = pm.define("ratio", lambda y, p: p / y, better=1)
    model = LinearRegression().fit([[0], [1]], [0, 1])
    assert_same([pm.scorer(ratio)(model, [[x]], [4]) for x in (3, 6)], [-0.25, -0.5])


@pytest.mark.parametrize("better", [True, float("nan"), "best"])
def test_what_is_no_direction(better):
    with pytest.raises(ValueError, match=r"^compare: `better` must be"):
        TABLES["compare"](ROWS, None, better=better)
