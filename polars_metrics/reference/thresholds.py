"""Twins of the operating points, the cut points and the calibration fits."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import (
    Array,
    Table,
    Weights,
    counted,
    mean,
    nan_if_undefined,
    none_if_undefined,
    numbers,
    positives,
    require,
    total,
)
from polars_metrics.reference.scores import _amounts, _binary, _points, _roc, _sweep

_SLACK = 1 + 1e-12


@nan_if_undefined
def recall_at_fpr(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    fpr: float,
    pos_label: object = None,
    weights: Weights = None,
) -> float:
    """The highest point of the ROC curve up to `fpr`."""
    _, rates, tpr = _roc(*_binary(y_true, y_pred, pos_label, weights))
    return float(tpr[rates <= fpr * _SLACK].max())


@nan_if_undefined
def recall_at_precision(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    precision: float,
    pos_label: object = None,
    weights: Weights = None,
) -> float:
    """The highest recall among the thresholds that are precise enough."""
    _, tp, fp = _sweep(*_binary(y_true, y_pred, pos_label, weights))
    return float((tp / tp[-1])[tp / (tp + fp) * _SLACK >= precision].max(initial=0))


@nan_if_undefined
def precision_at_recall(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    recall: float,
    pos_label: object = None,
    weights: Weights = None,
) -> float:
    """The highest precision among the thresholds that find enough."""
    _, tp, fp = _sweep(*_binary(y_true, y_pred, pos_label, weights))
    return float((tp / (tp + fp))[tp / tp[-1] * _SLACK >= recall].max())


@nan_if_undefined
def expected_cost(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    cost_fp: ArrayLike,
    cost_fn: ArrayLike,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    weights: Weights = None,
) -> float:
    """Mean cost of the errors."""
    cut = 0 if threshold is None else threshold
    y, p, cut, fp, fn, w = counted(weights, y_true, y_pred, cut, cost_fp, cost_fn)
    actual = positives(y, pos_label)
    flagged = positives(p, pos_label) if threshold is None else p >= cut
    return mean(fp * (flagged & ~actual) + fn * (actual & ~flagged), w)


@none_if_undefined
def threshold_table(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    max_points: int | None = None,
    pos_label: object = None,
    weights: Weights = None,
) -> Table:
    """The four counts at each threshold."""
    y, s, w = _binary(y_true, y_pred, pos_label, weights)
    require(len(y))
    thresholds = np.unique(s)[::-1]
    flagged = s >= thresholds[:, None]
    cells = {"tp": flagged & y, "fp": flagged & ~y, "tn": ~flagged & ~y, "fn": ~flagged & y}
    return _points(max_points, threshold=thresholds, **{k: cell @ w for k, cell in cells.items()})


@none_if_undefined
def gains_table(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    n_bins: int = 10,
    edges: Sequence[float] | None = None,
    pos_label: object = None,
    weights: Weights = None,
) -> Table:
    """Each row's bin comes from the share of the weight that scores higher."""
    y, s, w = _amounts(y_true, y_pred, pos_label, weights)
    require(y.any())
    ahead = np.array([mean(s > score, w) for score in s])
    bins = np.minimum(np.floor(ahead * n_bins * _SLACK) + 1, n_bins)
    if edges is not None:
        bins = 1 + (s[:, None] <= np.asarray(edges)).sum(axis=1)
    return [
        {
            "bin": int(number),
            "lower": float(s[inside].min()),
            "upper": float(s[inside].max()),
            "count": total(w[inside]),
            "positives": total((w * y)[inside]),
            "rate": mean(y[inside], w[inside]),
            "lift": mean(y[inside], w[inside]) / mean(y, w),
            "gain": mean(bins <= number, w * y),
        }
        for number, inside in ((number, bins == number) for number in np.unique(bins))
    ]


@none_if_undefined
def best_cut_points(
    y_true: ArrayLike, y_pred: ArrayLike, *, labels: Sequence[float], weights: Weights = None
) -> dict[str, Any]:
    """The best of all sets of cuts, so only for a few distinct scores."""
    y, s, w = numbers(weights, y_true, y_pred)
    require(y.min() < y.max())
    grades, pairs = np.sort(np.asarray(labels, dtype=float)), np.outer(w, w)

    def kappa(cuts: tuple[float, ...]) -> float:
        p = grades[np.searchsorted(cuts, s, side="right")]
        return 1 - mean((y - p) ** 2, w) / mean((y[:, None] - p) ** 2, pairs)

    places = np.unique(np.r_[s, np.inf]).tolist()
    values = {cuts: kappa(cuts) for cuts in combinations_with_replacement(places, len(grades) - 1)}
    highest = max(values.values())
    best = max(cuts for cuts, value in values.items() if value >= highest - 1e-13)
    return {"cut_points": list(best), "value": values[best]}


def _logits(
    y_true: ArrayLike, y_pred: ArrayLike, pos_label: object, weights: Weights
) -> tuple[Array, Array, Array, bool]:
    """The rows whose logit is finite, and whether those are all."""
    y, p, w = _binary(y_true, y_pred, pos_label, weights)
    finite = (p > 0) & (p < 1)
    require((y == p)[~finite].all() and y[finite].any() and not y[finite].all())
    return y[finite], np.log(p / (1 - p))[finite], w[finite], bool(finite.all())


def _logistic_fit(y: Array, columns: Array, offset: Array, w: Array) -> Array:
    """Newton's method, with each step halved until the loss does not rise."""

    def loss(beta: Array) -> float:
        return mean(np.logaddexp(0, np.where(y, -1, 1) * (columns @ beta + offset)), w)

    beta = np.zeros(columns.shape[1])
    for _ in range(200):
        log_odds = columns @ beta + offset
        q, rest = 1 / (1 + np.exp(-log_odds)), 1 / (1 + np.exp(log_odds))
        curvature = (columns.T * w * q * rest) @ columns
        step = np.linalg.pinv(curvature) @ columns.T @ (w * np.where(y, rest, -q))
        if np.abs(step).max() < 1e-9:
            return np.asarray(beta + step)
        # A long step can land where the curve is too flat to show the way back.
        step *= min(1, (1 + np.abs(beta).max()) / np.abs(step).max())
        while loss(beta + step) > loss(beta) * _SLACK:
            step /= 2
        beta += step
    return np.full_like(beta, math.nan)


@nan_if_undefined
def calibration_slope(
    y_true: ArrayLike, y_pred: ArrayLike, *, pos_label: object = None, weights: Weights = None
) -> float:
    """The slope of a logistic regression on logit(p)."""
    y, x, w, all_finite = _logits(y_true, y_pred, pos_label, weights)
    require(x[y].min() < x[~y].max() and x[~y].min() < x[y].max())
    slope = float(_logistic_fit(y, np.c_[np.ones_like(x), x - mean(x, w)], 0 * x, w)[1])
    require(all_finite or slope > 1e-9)
    return slope


@nan_if_undefined
def calibration_intercept(
    y_true: ArrayLike, y_pred: ArrayLike, *, pos_label: object = None, weights: Weights = None
) -> float:
    """The intercept of a logistic regression with logit(p) as its offset."""
    y, x, w, _ = _logits(y_true, y_pred, pos_label, weights)
    return float(_logistic_fit(y, np.ones((len(x), 1)), x, w)[0])


@nan_if_undefined
def observed_expected_ratio(
    y_true: ArrayLike, y_pred: ArrayLike, *, pos_label: object = None, weights: Weights = None
) -> float:
    """sum(y) / sum(p)."""
    y, p, w = _amounts(y_true, y_pred, pos_label, weights)
    return total(w * y) / total(w * p)


@nan_if_undefined
def specificity_at_recall(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    recall: float,
    pos_label: object = None,
    weights: Weights = None,
) -> float:
    """From the leftmost point of the ROC curve that finds enough."""
    _, fpr, tpr = _roc(*_binary(y_true, y_pred, pos_label, weights))
    return float(1 - fpr[tpr * _SLACK >= recall].min())


@nan_if_undefined
def equal_error_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, pos_label: object = None, weights: Weights = None
) -> float:
    """Where the ROC curve meets the falling diagonal."""
    _, fpr, tpr = _roc(*_binary(y_true, y_pred, pos_label, weights))
    return float(np.interp(1, fpr + tpr, fpr))


@none_if_undefined
def operating_point(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    fpr: float | None = None,
    recall: float | None = None,
    precision: float | None = None,
    pos_label: object = None,
    weights: Weights = None,
) -> dict[str, float]:
    """The best of the thresholds that meet the target."""
    y, s, w = _binary(y_true, y_pred, pos_label, weights)
    require(y.any() and not y.all())
    points = [
        {
            "threshold": float(t),
            "precision": mean(y[s >= t], w[s >= t]),
            "recall": mean(s[y] >= t, w[y]),
            "fpr": mean(s[~y] >= t, w[~y]),
        }
        for t in np.unique(s[y])
    ]
    points = [
        x
        for x in points
        if x["fpr"] <= (1 if fpr is None else fpr) * _SLACK
        and x["recall"] * _SLACK >= (recall or 0)
        and x["precision"] * _SLACK >= (precision or 0)
    ]
    require(points)
    return max(points, key=lambda x: round(x["recall" if recall is None else "precision"], 11))


@nan_if_undefined
def net_benefit(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    threshold: ArrayLike,
    pos_label: object = None,
    weights: Weights = None,
) -> float:
    """True positives, less false ones at the odds of the threshold, for each row."""
    y, p, t, w = counted(weights, y_true, y_pred, threshold)
    return mean((p >= t) * np.where(positives(y, pos_label), 1, -t / (1 - t)), w)
