"""The parts agree with model-diagnostics and with scikit-learn's isotonic regression."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import unread
from model_diagnostics import scoring
from sklearn.isotonic import IsotonicRegression

import polars_metrics as pm

PARTS = ["value", "uncertainty", "discrimination", "miscalibration"]
RNG, N = np.random.default_rng(0), 900
P = RNG.integers(10, 40, N) / 50
ROWS = pl.DataFrame(
    {"p": P, "q": RNG.uniform(0.2, 0.8, N), "w": RNG.uniform(0.1, 1, N), "g": RNG.choice([1, 2], N)}
    | {"flag": RNG.random(N) < P, "amount": RNG.gamma(2, P)}
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("truth", "metric", "theirs"),
    [
        ("flag", "brier", scoring.SquaredError()),
        ("flag", "log_loss", scoring.LogLoss()),
        ("amount", "mse", scoring.SquaredError()),
        ("amount", "poisson_deviance", scoring.PoissonDeviance()),
        ("amount", "gamma_deviance", scoring.GammaDeviance()),
        ("amount", partial(pm.tweedie_deviance, power=1.5), scoring.HomogeneousExpectileScore(0.5)),
    ],
)
def test_each_segment_agrees_with_model_diagnostics(truth, metric, theirs):
    table = pm.decompose(ROWS, truth, ["p", "q"], metric, by="g", weights="w")
    assert len(table) == 4
    for g, model, *got in table.select("g", "model", *PARTS).rows():
        y, p, w = (x.to_numpy() * 1.0 for x in ROWS.filter(g=g)[truth, model, "w"])
        want = scoring.decompose(y, p, weights=w, scoring_function=theirs)
        assert got == pytest.approx(want.select("score", *PARTS[1:]).row(0), abs=1e-10)


def test_an_outlier_that_pools_one_neighbour_at_a_time():
    y, p = np.r_[1e5, np.arange(999.0)], np.arange(1000.0)
    [row] = pm.decompose(pl.DataFrame({"y": y, "p": p}), "y", "p", "mse").to_dicts()
    assert row["discrimination"] == pytest.approx(IsotonicRegression().fit_transform(p, y).var())


def test_segments_with_no_claims_no_rows_or_a_nan():
    rows = pl.DataFrame(
        {"g": [None, None, 1, 2, 3, 3], "y": [0, 0, None, math.nan, 0, 2], "p": 1.0}, strict=False
    )
    split = partial(pm.decompose, y_true="y", y_pred="p", metric="poisson_deviance", by="g")
    table = split(rows.lazy()).collect()
    assert table["g"].to_list() == [1, 2, 3, None]
    assert table["uncertainty"].to_list() == [None, None, pytest.approx(2 * math.log(2)), 0]
    assert table["miscalibration"].to_list() == [None, None, pytest.approx(0), 2]
    assert table["reason"].to_list() == [
        "no rows to score",
        "a NaN or an infinite value",
        None,
        None,
    ]
    assert split(unread(rows)).collect_schema() == table.schema == split(rows.clear()).schema


@pytest.mark.parametrize("metric", ["mae", "rmse", partial(pm.tweedie_deviance, power=-1)])
def test_a_metric_that_cannot_be_split_is_refused(metric):
    with pytest.raises(ValueError, match="cannot be split"):
        pm.decompose(ROWS.lazy(), "amount", "p", metric)
