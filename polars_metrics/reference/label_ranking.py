"""Twins of the label-ranking metrics, from every pair of a row's labels."""

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import Array, Weights, mean, nan_if_undefined, numbers


def _rivals(y_true: ArrayLike, y_pred: ArrayLike, weights: Weights) -> list[Array]:
    """The truth, how many true and how many false labels score as high as each, and the weights."""
    y, p, w = numbers(weights, y_true, y_pred)
    reaches = p[:, None, :] >= p[:, :, None]
    return [y, *((reaches * side[:, None, :]).sum(axis=2) for side in (y, 1 - y)), w]


@nan_if_undefined
def label_ranking_average_precision(
    y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None
) -> float:
    """The mean precision at a row's true labels, or 1 if it has none."""
    y, true, false, w = _rivals(y_true, y_pred, weights)
    return mean(np.nan_to_num((y * true / (true + false)).sum(axis=1) / y.sum(axis=1), nan=1), w)


@nan_if_undefined
def label_ranking_loss(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """The share of a row's true and false pairs that are out of order, or 0 if it has none."""
    y, _, false, w = _rivals(y_true, y_pred, weights)
    return mean(np.nan_to_num((y * false).sum(axis=1) / y.sum(axis=1) / (1 - y).sum(axis=1)), w)


@nan_if_undefined
def coverage_error(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """The last rank of a row's true labels, or 0 if it has none."""
    y, true, false, w = _rivals(y_true, y_pred, weights)
    return mean((y * (true + false)).max(axis=1), w)
