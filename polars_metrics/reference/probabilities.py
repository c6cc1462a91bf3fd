"""Twins of the scores of probabilities."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import (
    Array,
    Table,
    Weights,
    classes_of,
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


def _read(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    pos_label: object,
    labels: Sequence[Any] | None,
    weights: Weights,
) -> list[Array]:
    """One-hot truth and probabilities, with a column for each class, and the weights."""
    y, p, w = counted(weights, y_true, np.asarray(y_pred, dtype=float))
    require(len(y) > 0)
    if p.ndim == 2 and pos_label is None:
        return [one_hot(y, p, labels), p, w]
    positive, p = positives(y, pos_label), of_positive(y, p, pos_label, labels)
    return [np.column_stack([~positive, positive]), np.column_stack([1 - p, p]), w]


def _log_loss(truth: Array, p: Array, w: Array) -> float:
    epsilon = np.finfo(float).eps
    return mean(-(truth * np.log(np.clip(p, epsilon, 1 - epsilon))).sum(axis=1), w)


def _brier(truth: Array, p: Array, w: Array) -> float:
    return mean(((truth - p) ** 2).sum(axis=1), w) / (2 if truth.shape[1] == 2 else 1)


def _skill(loss: Callable[[Array, Array, Array], float], truth: Array, p: Array, w: Array) -> float:
    require(truth.any(axis=0).sum() > 1)
    return 1 - loss(truth, p, w) / loss(truth, np.average(truth, axis=0, weights=w), w)


def _quantile_edges(p: Array, w: Array, n_bins: int) -> Array:
    order = np.argsort(p)
    ends = np.cumsum(w[order] / min(w.min(), 1))
    place = np.arange(n_bins + 1) * (ends[-1] - 1) / n_bins
    low, high = (
        p[order][np.minimum((ends <= at[:, None]).sum(axis=1), len(p) - 1)]
        for at in (np.floor(place), np.floor(place) + 1)
    )
    return np.asarray(low + (high - low) * (place % 1))


@nan_if_undefined
def log_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Cross-entropy."""
    return _log_loss(*_read(y_true, y_pred, pos_label, labels, weights))


@nan_if_undefined
def brier(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Mean squared error of probabilities."""
    return _brier(*_read(y_true, y_pred, pos_label, labels, weights))


@nan_if_undefined
def d2_log_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Share of log loss explained."""
    return _skill(_log_loss, *_read(y_true, y_pred, pos_label, labels, weights))


@nan_if_undefined
def d2_brier(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Brier skill score."""
    return _skill(_brier, *_read(y_true, y_pred, pos_label, labels, weights))


@none_if_undefined
def calibration_curve(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    n_bins: int = 10,
    strategy: str = "uniform",
    edges: Sequence[float] | None = None,
    pos_label: object = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> Table:
    """Mean prediction and observed rate in each bin that holds rows."""
    y, p, w = counted(weights, y_true, np.asarray(y_pred, dtype=float))
    require(len(y) > 0)
    if p.ndim == 2 and pos_label is None:
        came_true, p = y == classes_of(y, p, labels)[p.argmax(axis=1)], p.max(axis=1)
    elif pos_label is None:
        came_true = y.astype(float)
    else:
        came_true, p = positives(y, pos_label), of_positive(y, p, pos_label, labels)
    ends = (
        np.arange(n_bins + 1) / n_bins if strategy == "uniform" else _quantile_edges(p, w, n_bins)
    )
    if edges is not None:
        ends = np.r_[-np.inf, edges, np.inf]
    index = (p[:, None] > ends[1:-1]).sum(axis=1)
    return [
        {
            "lower": float(ends[i]),
            "upper": float(ends[i + 1]),
            "predicted": mean(p, w * (index == i)),
            "observed": mean(came_true, w * (index == i)),
            "count": total(w[index == i]),
        }
        for i in np.unique(index)
    ]


@nan_if_undefined
def ece(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    n_bins: int = 10,
    strategy: str = "uniform",
    edges: Sequence[float] | None = None,
    pos_label: object = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Expected calibration error."""
    bins = calibration_curve(
        y_true,
        y_pred,
        n_bins=n_bins,
        strategy=strategy,
        edges=edges,
        pos_label=pos_label,
        labels=labels,
        weights=weights,
    )
    gaps = np.array([abs(b["observed"] - b["predicted"]) for b in bins or []])
    return mean(gaps, np.array([b["count"] for b in bins or []]))
