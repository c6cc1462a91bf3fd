"""`approximate=True`, against the NumPy twins on the exact scores."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from calls import assert_same
from polars.testing import assert_frame_equal

import polars_metrics as pm
from polars_metrics._engine import batches

OPTIONS = {
    "roc_auc": {},
    "gini": {},
    "average_precision": {},
    "ks": {},
    "lift": {"top": 0.2},
    "recall_at_fpr": {"fpr": 0.2},
    "recall_at_precision": {"precision": 0.7},
    "precision_at_recall": {"recall": 0.6},
}
METRICS = {name: partial(getattr(pm, name), **options) for name, options in OPTIONS.items()}
SCALES = {
    "margins": lambda x: x,
    "probabilities": lambda x: 1 / (1 + np.exp(-x)),
    "rare events": lambda x: 1 / (1 + np.exp(14 - x)),
    "near certainties": lambda x: 1 / (1 + np.exp(-14 - x)),
}


def draw(n, scale=SCALES["probabilities"], seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.4
    return pl.DataFrame({"y": y, "p": scale(rng.normal(1.5 * y)), "w": rng.integers(0, 4, n)})


def errors(frame, weights=None, **options):
    table = pm.evaluate(
        frame.lazy(), "y", "p", METRICS, approximate=True, weights=weights, **options
    )
    table, arrays = table.collect(), [frame[x].to_numpy() for x in "yp"]
    more = {} if weights is None else {"weights": frame[weights].to_numpy()}
    exact = [getattr(pm.reference, name)(*arrays, **x, **more) for name, x in OPTIONS.items()]
    return (table["value"] - pl.Series(exact)).abs(), table["error_bound"]


@pytest.mark.costly
@pytest.mark.parametrize("scale", SCALES)
def test_the_rounding_suits_any_scale(scale):
    error, bound = errors(draw(3000, SCALES[scale]))
    assert error[0] < 1e-4 and error.max() < 0.01 and bound[0] < 0.003
    assert (error <= bound + 1e-12).all()


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("seed", range(8))
def test_the_bound_holds_where_many_scores_share_a_cell(seed, weights):
    frame = draw(40, lambda x: 100 + x.round(1) / (1 + seed % 4), seed)
    error, bound = errors(frame, weights)
    assert error.max() > 0 and (error <= bound + 1e-12).all()


def test_the_bound_allows_for_positives_that_are_untied():
    frame = pl.DataFrame({"y": [0, 1, 1, 1], "p": [200.0, 100.1, 100.2, 100.3]})
    error, bound = errors(frame)
    assert 0.1 < error[2] <= bound[2]


def test_few_distinct_scores_are_exact_with_their_counts_and_intervals():
    frame = draw(500, lambda x: x.round()).with_columns(
        pl.when(pl.int_range(500) % (9 + i) > 0).then(x) for i, x in enumerate("ypw")
    )
    frame = frame.with_columns(g=pl.int_range(500) % 2, q=-pl.col("p"))
    metrics = ["roc_auc", "mae", "average_precision"]
    for more in ({}, {"weights": "w", "weight_kind": "frequency"}):
        given = {"by": "g", "total": True, "ci": 0.9, "details": True, **more}
        score = partial(pm.evaluate, frame, "y", ["q", "p"], metrics, **given)
        got = score(approximate=True)
        assert_same(got["error_bound"].to_list(), [0] * 18)
        assert_frame_equal(got.drop("error_bound"), score())
    long = frame.unpivot(["p", "q"], index=["y", "g"])
    test = partial(
        pm.compare_groups, long, "y", "value", "roc_auc", by="g", model_column="variable"
    )
    assert_frame_equal(test(approximate=True).drop("error_bound"), test())


def test_the_counts_of_many_batches_are_merged(monkeypatch):
    frame = draw(400, lambda x: x.round(1)).lazy()
    score = partial(pm.evaluate, frame, "y", "p", "roc_auc", by="w", ci=0.9)
    monkeypatch.setattr(batches, "BATCH", 7)
    assert_frame_equal(score(approximate=True).drop("error_bound").collect(), score().collect())


def test_nan_bad_weights_and_crowded_scores_are_not_hidden():
    score = partial(pm.evaluate, y_true="y", y_pred="p", metrics="roc_auc", approximate=True)
    frame = pl.DataFrame({"y": [0, 0, 1], "p": [0.1, 0.1, 0.9], "w": [2, -1, 1]})
    assert math.isnan(score(frame.with_columns(pl.col("p").shift(fill_value=math.nan)))["value"][0])
    with pytest.raises(pl.exceptions.InvalidOperationError, match="`weights` holds a negative"):
        score(frame, weights="w")
    crowded = score(draw(200, lambda x: 1e6 + x))
    assert crowded["error_bound"].item() == 0.5 and "rounding" in crowded["reason"].item()


@pytest.mark.parametrize(
    "options",
    [{"per": "w"}, {"cluster": "w"}, {"weights": "w", "weight_kind": "sampling"}],
    ids=lambda options: min(options),
)
def test_what_needs_each_row_is_refused(options):
    with pytest.raises(ValueError, match=r"^evaluate: `approximate` keeps only counts"):
        pm.evaluate(draw(9), "y", "p", "roc_auc", approximate=True, ci=0.9, **options)


def test_monitor_gives_the_exact_alerts_and_no_bound_for_an_empty_period():
    frame = (
        draw(3000, lambda x: x.round()).with_columns(day=pl.int_range(3000) // 300).remove(day=7)
    )
    frame = frame.with_columns(pl.col("p") * pl.when(day=9).then(-1).otherwise(1))
    daily = {"time": pl.col("day").cast(pl.Date), "every": "1d", "reference": 6}
    watch = partial(pm.monitor, frame, "y", "p", "roc_auc", **daily)
    got = watch(approximate=True)
    assert_frame_equal(got.drop("error_bound"), watch())
    assert got["status"][-1] == "worse" and got["error_bound"].is_null().arg_true().to_list() == [7]
