"""Twins of the correlations and of the concordance index. They look at every pair of rows."""

import math

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import (
    Array,
    Weights,
    counted,
    mean,
    nan_if_undefined,
    numbers,
    require,
    total,
)


def _signs(x: Array) -> Array:
    """1 where the row's value is above the column's, -1 where it is below, and else 0."""
    return np.asarray((x[:, None] > x).astype(float) - (x[:, None] < x))


def _correlation(x: Array, y: Array, w: Array) -> float:
    require(len(np.unique(x)) > 1 and len(np.unique(y)) > 1)
    x, y = x - mean(x, w), y - mean(y, w)
    r = mean(x * y, w) / math.sqrt(mean(x * x, w)) / math.sqrt(mean(y * y, w))
    return float(np.clip(r, -1, 1))


@nan_if_undefined
def pearson(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """The covariance over the product of the standard deviations."""
    return _correlation(*numbers(weights, y_true, y_pred))


@nan_if_undefined
def spearman(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """The correlation of the weight below each value plus half of the weight at it."""
    x, y, w = counted(weights, y_true, y_pred)
    rank_x, rank_y = (
        np.array([total(w[v < at]) + total(w[v == at]) / 2 for at in v]) for v in (x, y)
    )
    return _correlation(rank_x, rank_y, w)


@nan_if_undefined
def kendall_tau(y_true: ArrayLike, y_pred: ArrayLike) -> float:
    """The cosine between the signs of all differences in the truth and in the prediction."""
    x, y, _ = counted(None, y_true, y_pred)
    a, b = _signs(x), _signs(y)
    return total(a * b) / math.sqrt(total(a * a) * total(b * b))


@nan_if_undefined
def concordance_index(time: ArrayLike, risk: ArrayLike, *, event: ArrayLike) -> float:
    """The mean over comparable pairs of 1 for the right order, 1/2 for a tie and else 0."""
    t, r, e, _ = counted(None, time, risk, event)
    outlasts = (t[:, None] < t) | ((t[:, None] == t) & (e == 0))
    comparable = (e[:, None] == 1) & outlasts
    return total(comparable * (1 + _signs(r)) / 2) / total(comparable)
