"""Ranking each row's labels by their scores."""

import math

import numpy as np
import polars as pl
import pytest
from calls import assert_same, by_group, value
from scipy import stats
from sklearn import metrics as sk

import polars_metrics as pm
from polars_metrics import reference

PEERS = {
    "label_ranking_average_precision": sk.label_ranking_average_precision_score,
    "label_ranking_loss": sk.label_ranking_loss,
    "coverage_error": sk.coverage_error,
}
pytestmark = pytest.mark.parametrize("name", PEERS)


def tagged(width, n=40):
    """With ties, a row with no true label and one with no false label."""
    rng = np.random.default_rng(width)
    y = rng.random((n, width)) < 0.4
    y[0], y[1] = False, True
    scores = rng.integers(0, 4, y.shape) + 1.0 * y
    return pl.DataFrame({"g": np.arange(n) % 2, "y": y, "p": scores, "w": rng.uniform(0, 3, n)})


def ranked(name, rows):
    """Without the rows to which scikit-learn gives the best value, whatever their scores."""
    rows = rows.filter(pl.col("y").arr.any())
    return rows.remove(pl.col("y").arr.all()) if name == "label_ranking_loss" else rows


def peer(name, rows, weights=None):
    rows = ranked(name, rows)
    w = weights and rows[weights].to_numpy()
    return PEERS[name](rows["y"].to_numpy(), rows["p"].to_numpy(), sample_weight=w)


# Few labels are compared in pairs, and more are ranked.
@pytest.mark.parametrize("width", [3, 13, pytest.param(300, marks=pytest.mark.slow)])
def test_it_equals_scikit_learn_with_ties_and_weights(name, width):
    frame, metric = tagged(width), getattr(pm, name)
    assert_same(pm.compute(name, frame["y"].to_numpy(), frame["p"].to_numpy()), peer(name, frame))
    assert_same(
        getattr(reference, name)(frame["y"].to_numpy(), frame["p"].to_numpy()), peer(name, frame)
    )
    want = {g: peer(name, rows, "w") for (g,), rows in frame.group_by("g")}
    fields = [f"tag{i}" for i in range(width)]
    named = frame.with_columns(pl.col("y", "p").arr.to_struct(fields))
    named = named.with_columns(p=named["p"].struct.unnest()[:, ::-1].to_struct())
    holes = frame.head(2).with_columns(pl.when(g=0).then("y"), pl.when(g=1).then("p"))
    lists = pl.concat([holes, frame]).with_columns(pl.col("p").arr.to_list())
    for rows in (named, lists):
        for engine in ("streaming", "in-memory"):
            assert_same(by_group(rows, metric("y", "p", weights="w"), engine), want)


@pytest.mark.parametrize("width", [3, 13])
def test_infinite_scores_are_ranked_and_tie(name, width):
    frame = tagged(width)
    ends = pl.col("p").arr.eval(pl.element().clip(1, 3).replace([1, 3], [-math.inf, math.inf]))
    want = peer(name, frame.with_columns(pl.col("p").arr.eval(pl.element().clip(1, 3))))
    assert_same(value(frame, getattr(pm, name)("y", ends)), want)


@pytest.mark.slow
@pytest.mark.parametrize("width", [3, 13])
def test_the_normal_interval_is_students_of_the_rows_values(name, width):
    frame = tagged(width)
    each = [peer(name, row) for row in ranked(name, frame).iter_slices(1)]
    want = stats.t.interval(0.95, len(each) - 1, np.mean(each), stats.sem(each))
    table = pm.evaluate(frame, "y", "p", name, ci=0.95, method="normal")
    assert_same(table.select("lower", "upper").row(0), list(map(float, want)), 1e-6)


def test_rows_with_no_true_label_do_not_flatter_the_worst_ranking(name):
    y = np.array([[1, 0, 0]] + [[0, 0, 0]] * 9)
    frame = pl.DataFrame({"y": y, "p": np.tile([0.1, 0.5, 0.9], (10, 1))})
    worst = {"label_ranking_average_precision": 1 / 3, "label_ranking_loss": 1, "coverage_error": 3}
    assert_same(
        pm.evaluate(frame.lazy(), "y", "p", name).collect()["value", "n"].row(0), [worst[name], 1]
    )
    assert value(frame[1:], getattr(pm, name)("y", "p")) is None


@pytest.mark.parametrize(
    ("y", "p", "says"),
    [
        (pl.col("y").arr.to_list(), "p", "Cast a List of 0s and 1s to an Array"),
        ("g", "p", "use top_k_accuracy"),
        ("y", "w", "`y_pred` is Float64, and must be a Struct or Array"),
        ("y", pl.struct("w", "g"), "3 in all"),
    ],
)
def test_other_shapes_are_refused(name, y, p, says):
    with pytest.raises(TypeError, match=says):
        value(tagged(3), getattr(pm, name)(y, p))
