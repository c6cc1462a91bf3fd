"""Twins of the label-ranking metrics, from every pair of a row's labels."""

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import (
    Array,
    Weights,
    mean,
    nan_if_undefined,
    numbers,
    require,
)


def _rivals(
    y_true: ArrayLike, y_pred: ArrayLike, weights: Weights, *, needs_false: bool = False
) -> list[Array]:
    """The truth, how many true and how many false labels score as high as each, and the weights."""
    y = np.asarray(y_true, dtype=float)
    require(len(y))
    is_ranked = (y != 0).any(axis=1) & ((y != 1).any(axis=1) | (not needs_false))
    kept = np.where(is_ranked, 1.0 if weights is None else weights, 0.0)
    y, p, w = numbers(kept, y_true, y_pred)
    reaches = p[:, None, :] >= p[:, :, None]
    return [y, *((reaches * side[:, None, :]).sum(axis=2) for side in (y, 1 - y)), w]


@nan_if_undefined
def label_ranking_average_precision(
    y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None
) -> float:
    """The mean precision at a row's true labels, in the rows that have one."""
    y, true, false, w = _rivals(y_true, y_pred, weights)
    return mean((y * true / (true + false)).sum(axis=1) / y.sum(axis=1), w)


@nan_if_undefined
def label_ranking_loss(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """The share of a row's true and false pairs that are out of order, where it has any."""
    y, _, false, w = _rivals(y_true, y_pred, weights, needs_false=True)
    return mean((y * false).sum(axis=1) / y.sum(axis=1) / (1 - y).sum(axis=1), w)


@nan_if_undefined
def coverage_error(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """The last rank of a row's true labels, in the rows that have one."""
    y, true, false, w = _rivals(y_true, y_pred, weights)
    return mean((y * (true + false)).max(axis=1), w)
