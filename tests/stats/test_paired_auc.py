"""The paired test of two AUCs, against its formula worked out on all the pairs."""

import math
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest

import polars_metrics as pm


def sample(seed, positives, negatives, digits=9):
    rng = np.random.default_rng(seed)
    y = rng.permutation(positives + negatives) < positives
    b = y + rng.normal(size=len(y))
    a = b + 0.2 * y + 0.3 * rng.normal(size=len(y))
    return pl.DataFrame({"y": y, "a": a.round(digits), "b": b.round(digits)})


def by_hand(frame):
    """The difference, DeLong's variance, and the prior's part."""
    y, a, b = (column.to_numpy() for column in frame.select("y", "a", "b"))
    ahead = (np.sign(a[:, None] - a) - np.sign(b[:, None] - b)) / 2
    pairs, d, m = ahead[y][:, ~y], ahead.mean(axis=1), min(y.sum(), (~y).sum())
    delong = sum(x.var(ddof=1) / len(x) for x in (pairs.mean(axis=0), pairs.mean(axis=1)))
    return pairs.mean(), delong, max(0.3, 6 / m) * (d**4).sum() / (d**2).sum() / m**2


def difference(frame, metric="roc_auc", **options):
    return frame.select(pm.difference("y", "a", "b", metric, **options)).item()


@pytest.mark.parametrize(("metric", "scale"), [("roc_auc", 1), ("gini", 2)])
@pytest.mark.parametrize("sizes", [(8, 12, 9), (12, 200, 1), (150, 40, 0), (60, 60, 9)], ids=str)
def test_it_is_its_formula(metric, scale, sizes):
    frame = sample(0, *sizes)
    value, delong, prior = by_hand(frame)
    error = math.sqrt(delong + prior)
    half, p = NormalDist().inv_cdf(0.975) * error, 2 * NormalDist().cdf(-abs(value) / error)
    want = [scale * value, scale * (value - half), scale * (value + half), p]
    assert list(difference(frame, metric).values()) == pytest.approx(want, rel=1e-9)
    unscored = pl.DataFrame({"y": [True, False], "a": [None, 9.0], "b": [-9.0, None]})
    table = pm.compare(pl.concat([unscored, frame]), "y", "a", "b", metric)
    assert table.select("difference", "lower", "upper", "p_value").row(0) == pytest.approx(want)


def test_models_that_rank_alike_differ_by_exactly_0():
    frame = sample(1, 20, 380).with_columns(a=pl.col("b") * 2)
    assert difference(frame) == {"value": 0, "lower": 0, "upper": 0, "p_value": 1}


def test_five_positives_never_give_a_verdict():
    frame = sample(2, 5, 500).with_columns(a=pl.col("y") + pl.col("a") / 100, b=-pl.col("a"))
    assert difference(frame)["p_value"] == 2**-4


def test_frequency_weights_equal_repeated_rows():
    frame = sample(3, 10, 50, 1).with_columns(w=np.random.default_rng(0).integers(0, 4, 60))
    repeated = frame[np.repeat(np.arange(60), frame["w"])]
    weighted = difference(frame, weights="w", weight_kind="frequency")
    assert weighted == pytest.approx(difference(repeated))


@pytest.mark.parametrize(
    "options", [{"cluster": "row"}, {"weights": 1.0, "weight_kind": "sampling"}], ids=str
)
def test_clusters_and_sampling_weights_keep_the_fixed_prior(options):
    frame = sample(1, 20, 380).with_columns(a=pl.col("b") * 2).with_row_index("row")
    # Student's t on 19 degrees of freedom, times half a member of each class.
    want = 2.093024 * (0.5 / 20 + 0.5 / 380)
    assert difference(frame, **options)["upper"] == pytest.approx(want, rel=1e-6)
