"""Twins of the score metrics and curves, by trying every threshold or every pair."""

import math
from collections.abc import Callable, Sequence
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
    of_positive,
    one_hot,
    positives,
    require,
    total,
)
from polars_metrics.reference.labels import accuracy, f1, mcc, recall, specificity


def _binary(
    y_true: ArrayLike, y_pred: ArrayLike, pos_label: object, weights: Weights
) -> list[Array]:
    y, s, w = counted(weights, y_true, np.asarray(y_pred, dtype=float))
    return [positives(y, pos_label), s, w]


def _amounts(
    y_true: ArrayLike, y_pred: ArrayLike, pos_label: object, weights: Weights
) -> list[Array]:
    y, s, w = counted(weights, y_true, np.asarray(y_pred, dtype=float))
    return [(y if pos_label is None else positives(y, pos_label)).astype(float), s, w]


def _gains(y: Array, s: Array, w: Array) -> list[Array]:
    """The distinct scores from the highest down, with the share of the rows and of the amount."""
    require(y.any())
    thresholds = np.unique(s)[::-1]
    return [thresholds, *(np.array([mean(s >= t, x) for t in thresholds]) for x in (w, w * y))]


def _sweep(y: Array, s: Array, w: Array) -> list[Array]:
    """The distinct scores from the highest down, and TP and FP at each as the threshold."""
    require(y.any())
    thresholds = np.unique(s)[::-1]
    return [
        thresholds,
        *(np.array([total(w[side & (s >= t)]) for t in thresholds]) for side in (y, ~y)),
    ]


def _roc(y: Array, s: Array, w: Array) -> list[Array]:
    thresholds, tp, fp = _sweep(y, s, w)
    require(not y.all())
    return [np.r_[np.inf, thresholds], np.r_[0, fp / fp[-1]], np.r_[0, tp / tp[-1]]]


def _auc(y: Array, s: Array, w: Array) -> float:
    wins = (s[y, None] > s[~y]) + (s[y, None] == s[~y]) / 2
    return mean(wins, np.outer(w[y], w[~y]))


def _partial_auc(y: Array, s: Array, w: Array, limit: float) -> float:
    _, fpr, tpr = _roc(y, s, w)
    xs = np.r_[fpr[fpr <= limit], limit]
    ys = np.r_[tpr[fpr <= limit], np.interp(limit, fpr, tpr)]
    area = total(np.diff(xs) * (ys[1:] + ys[:-1]) / 2)
    return (1 + (area - limit**2 / 2) / (limit - limit**2 / 2)) / 2


def _average_precision(y: Array, s: Array, w: Array) -> float:
    _, tp, fp = _sweep(y, s, w)
    return total(np.diff(tp, prepend=0) / tp[-1] * tp / (tp + fp))


def _over_classes(
    binary: Callable[[Array, Array, Array], float],
    truth: Array,
    s: Array,
    w: Array,
    average: str,
    one_vs_one: bool = False,
) -> float:
    if average == "micro":
        return binary(truth.ravel(), s.ravel(), np.repeat(w, s.shape[1]))
    present = np.flatnonzero(truth.any(axis=0))
    # Each problem is a positive class, and the rows that take part.
    problems = [(j, np.full(len(w), True)) for j in present]
    if one_vs_one:
        problems = [(j, truth[:, j] | truth[:, k]) for j in present for k in present if j != k]
    values = np.array([binary(truth[part, j], s[part, j], w[part]) for j, part in problems])
    sizes = np.array([total(w[part if one_vs_one else truth[:, j]]) for j, part in problems])
    return mean(values, sizes if average == "weighted" else np.ones(len(values)))


def _points(max_points: int | None, **columns: Array) -> Table:
    n = len(columns["threshold"])
    kept = min(n, max_points or n)
    rows = (round(i * (n - 1) / max(kept - 1, 1)) for i in range(kept))
    return [{name: float(column[row]) for name, column in columns.items()} for row in rows]


@nan_if_undefined
def roc_auc(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    max_fpr: float | None = None,
    multi_class: str = "ovr",
    average: str = "macro",
    pos_label: object = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Area under the ROC curve."""
    y, p, w = counted(weights, y_true, np.asarray(y_pred, dtype=float))
    p = p if pos_label is None else of_positive(y, p, pos_label, labels)
    if p.ndim == 2:
        varies = ~y.all(axis=0) if y.ndim == 2 and average != "micro" else slice(None)
        return _over_classes(
            _auc, one_hot(y, p, labels)[:, varies], p[:, varies], w, average, multi_class == "ovo"
        )
    if max_fpr is None:
        return _auc(positives(y, pos_label), p, w)
    return _partial_auc(positives(y, pos_label), p, w, max_fpr)


@nan_if_undefined
def average_precision(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: str = "macro",
    pos_label: object = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Sum of precision times the step in recall."""
    y, p, w = counted(weights, y_true, np.asarray(y_pred, dtype=float))
    p = p if pos_label is None else of_positive(y, p, pos_label, labels)
    if p.ndim == 2:
        # Of many labels, one with no positives counts as 0.
        share = (
            float(np.mean(y.any(axis=0))) if y.ndim == 2 and average == "macro" and len(y) else 1
        )
        return share and share * _over_classes(
            _average_precision, one_hot(y, p, labels), p, w, average
        )
    return _average_precision(positives(y, pos_label), p, w)


@nan_if_undefined
def gini(
    y_true: ArrayLike, y_pred: ArrayLike, *, pos_label: object = None, weights: Weights = None
) -> float:
    """The area between the gain curve and the diagonal, over that of the best order."""
    y, s, w = _amounts(y_true, y_pred, pos_label, weights)
    require(len(np.unique(y)) > 1)

    def area(scores: Array) -> float:
        share, gain = (np.r_[0, x] for x in _gains(y, scores, w)[1:])
        return total(np.diff(share) * (gain[1:] + gain[:-1] - share[1:] - share[:-1]))

    return area(s) / area(y)


@nan_if_undefined
def ks(
    y_true: ArrayLike, y_pred: ArrayLike, *, pos_label: object = None, weights: Weights = None
) -> float:
    """Largest gap between TPR and FPR."""
    _, fpr, tpr = _roc(*_binary(y_true, y_pred, pos_label, weights))
    return float(np.max(np.abs(tpr - fpr)))


@nan_if_undefined
def lift(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    top: float = 0.1,
    pos_label: object = None,
    weights: Weights = None,
) -> float:
    """The gain curve at `top`, over `top`."""
    _, share, gain = _gains(*_amounts(y_true, y_pred, pos_label, weights))
    return float(np.interp(top, np.r_[0, share], np.r_[0, gain])) / top


@nan_if_undefined
def hinge(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Mean hinge loss."""
    y, p, w = counted(weights, y_true, np.asarray(y_pred, dtype=float))
    if p.ndim == 1:
        return mean(np.maximum(0, 1 - np.where(positives(y, pos_label), p, -p)), w)
    truth = one_hot(y, p, labels)
    return mean(np.maximum(0, 1 - p[truth] + np.where(truth, -np.inf, p).max(axis=1)), w)


@nan_if_undefined
def top_k_accuracy(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    k: int = 2,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Share of rows whose true class is among the `k` highest scores."""
    y, p, w = counted(weights, y_true, np.asarray(y_pred, dtype=float))
    own = p[one_hot(y, p, labels)][:, None]
    first, last = (p > own).sum(axis=1) + 1, (p >= own).sum(axis=1)
    hits = [np.mean(np.arange(a, b + 1) <= k) for a, b in zip(first, last, strict=True)]
    return mean(np.array(hits), w)


@none_if_undefined
def roc_curve(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    max_points: int | None = None,
    pos_label: object = None,
    weights: Weights = None,
) -> Table:
    """FPR and TPR at each threshold."""
    threshold, fpr, tpr = _roc(*_binary(y_true, y_pred, pos_label, weights))
    return _points(max_points, threshold=threshold, fpr=fpr, tpr=tpr)


@none_if_undefined
def det_curve(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    max_points: int | None = None,
    pos_label: object = None,
    weights: Weights = None,
) -> Table:
    """FPR and FNR at each threshold."""
    threshold, fpr, tpr = _roc(*_binary(y_true, y_pred, pos_label, weights))
    return _points(max_points, threshold=threshold, fpr=fpr, fnr=1 - tpr)


@none_if_undefined
def pr_curve(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    max_points: int | None = None,
    pos_label: object = None,
    weights: Weights = None,
) -> Table:
    """Precision and recall at each threshold."""
    threshold, tp, fp = _sweep(*_binary(y_true, y_pred, pos_label, weights))
    return _points(max_points, threshold=threshold, precision=tp / (tp + fp), recall=tp / tp[-1])


@none_if_undefined
def gain_curve(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    max_points: int | None = None,
    pos_label: object = None,
    weights: Weights = None,
) -> Table:
    """Share of rows and of positives at each threshold."""
    threshold, share, gain = _gains(*_amounts(y_true, y_pred, pos_label, weights))
    return _points(max_points, threshold=threshold, share=share, gain=gain, lift=gain / share)


def _cheapest(y: Array, s: Array, if_wrong: Array, w: Array) -> dict[str, float]:
    costs = {float(t): mean(if_wrong * ((s >= t) != y), w) for t in np.r_[s, np.inf]}
    enough = min(costs.values()) + 1e-14 * mean(if_wrong * y, w)
    best = max(t for t, cost in costs.items() if cost <= enough * (1 + 1e-14))
    return {"threshold": best, "value": costs[best]}


@none_if_undefined
def best_threshold(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    metric: str = "f1",
    cost_fp: ArrayLike | None = None,
    cost_fn: ArrayLike | None = None,
    pos_label: object = None,
    weights: Weights = None,
) -> dict[str, float]:
    """The highest of the scores that give the best `metric`."""
    if cost_fp is not None and cost_fn is not None:
        y, s, fp, fn, w = counted(weights, y_true, np.asarray(y_pred, float), cost_fp, cost_fn)
        y = positives(y, pos_label)
        return _cheapest(y, s, np.where(y, fn, fp), w)
    y, s, w = _binary(y_true, y_pred, pos_label, weights)
    require(y.any() and not y.all())

    def youden(y: Array, p: Array, weights: Array) -> float:
        return recall(y, p, weights=weights) + specificity(y, p, weights=weights) - 1

    criteria: dict[str, Callable[..., float]] = {
        "f1": f1,
        "mcc": mcc,
        "youden": youden,
        "accuracy": accuracy,
    }
    values = {float(t): criteria[metric](y, s >= t, weights=w) for t in np.unique(s)}
    defined = {t: value for t, value in values.items() if not math.isnan(value)}
    require(defined)
    best = max(t for t, value in defined.items() if value >= max(defined.values()) - 1e-14)
    return {"threshold": best, "value": defined[best]}
