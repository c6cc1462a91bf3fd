"""Twins of the clustering scores, from the whole table of classes by clusters."""

import math

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import (
    Array,
    Weights,
    counted,
    nan_if_undefined,
    require,
    total,
)


def _pairs(y_true: ArrayLike, y_pred: ArrayLike, weights: Weights) -> list[float]:
    """TP, FP, FN and TN among all pairs of rows. A row of weight w has w (w - 1) with itself."""
    y, p, w = counted(weights, y_true, y_pred)
    pairs = np.outer(w, w)
    np.fill_diagonal(pairs, w * np.maximum(w - 1, 0))
    a, b = y[:, None] == y, p[:, None] == p
    return [total(pairs[cell]) for cell in (a & b, ~a & b, a & ~b, ~a & ~b)]


def _information(y_true: ArrayLike, y_pred: ArrayLike, weights: Weights) -> list[float]:
    """The mutual information, and the entropies of the truth and of the prediction."""
    y, p, w = counted(weights, y_true, y_pred)
    require(len(y) > 0)
    i, j = (np.unique(labels, return_inverse=True)[1] for labels in (y, p))
    joint = np.zeros((i.max() + 1, j.max() + 1))
    np.add.at(joint, (i, j), w / total(w))
    a, b, seen = joint.sum(axis=1), joint.sum(axis=0), joint > 0
    shared = total(joint[seen] * np.log(joint[seen] / np.outer(a, b)[seen]))
    return [shared, _entropy(a), _entropy(b)]


def _entropy(shares: Array) -> float:
    return -total(shares * np.log(shares)) if len(shares) > 1 else 0.0


def _mean(method: str, a: float, b: float) -> float:
    means = {"arithmetic": (a + b) / 2, "geometric": math.sqrt(a * b)}
    return {**means, "min": min(a, b), "max": max(a, b)}[method]


@nan_if_undefined
def rand_index(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """(TP + TN) / all pairs."""
    tp, fp, fn, tn = _pairs(y_true, y_pred, weights)
    return (tp + tn) / (tp + fp + fn + tn)


@nan_if_undefined
def adjusted_rand_index(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Cohen's kappa of the pairs."""
    tp, fp, fn, tn = _pairs(y_true, y_pred, weights)
    return 2 * (tp * tn - fp * fn) / ((tp + fn) * (fn + tn) + (tp + fp) * (fp + tn))


@nan_if_undefined
def fowlkes_mallows(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """TP / sqrt((TP + FP) (TP + FN))."""
    tp, fp, fn, _ = _pairs(y_true, y_pred, weights)
    return tp / math.sqrt((tp + fp) * (tp + fn))


@nan_if_undefined
def mutual_information(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """The sum over the cells of p log(p / (its row's p times its column's))."""
    return _information(y_true, y_pred, weights)[0]


@nan_if_undefined
def normalized_mutual_information(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average_method: str = "arithmetic",
    weights: Weights = None,
) -> float:
    """MI over a mean of the entropies."""
    shared, *entropies = _information(y_true, y_pred, weights)
    return shared / _mean(average_method, *entropies)


@nan_if_undefined
def adjusted_mutual_information(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average_method: str = "arithmetic",
    weights: Weights = None,
) -> float:
    """(MI - E) / (a mean of the entropies - E), where E is the mean MI of all shuffles."""
    shared, *entropies = _information(y_true, y_pred, weights)
    y, p, w = counted(weights, y_true, y_pred)
    if (w % 1).any():
        raise ValueError("adjusted_mutual_information: `weights` must be whole numbers.")
    classes, clusters = ([int(total(w[x == label])) for label in np.unique(x)] for x in (y, p))
    n = sum(classes)
    chance = math.fsum(
        math.comb(a, k) * math.comb(n - a, b - k) / math.comb(n, b) * k * math.log(k * n / (a * b))
        for a in classes
        for b in clusters
        for k in range(1, min(a, b) + 1)
    )
    room = _mean(average_method, *entropies) - chance / n
    require(room > 1e-12)
    return (shared - chance / n) / room


@nan_if_undefined
def homogeneity(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """MI / H(truth)."""
    shared, of_truth, _ = _information(y_true, y_pred, weights)
    return shared / of_truth


@nan_if_undefined
def completeness(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """MI / H(prediction)."""
    shared, _, of_prediction = _information(y_true, y_pred, weights)
    return shared / of_prediction


@nan_if_undefined
def v_measure(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """The harmonic mean of MI / H(truth) and MI / H(prediction), with MI cancelled."""
    shared, of_truth, of_prediction = _information(y_true, y_pred, weights)
    return 2 * shared / (of_truth + of_prediction)
