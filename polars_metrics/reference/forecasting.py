"""Twins of the forecasting metrics."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import (
    Array,
    Weights,
    mean,
    nan_if_undefined,
    numbers,
    require,
    scaled_numbers,
)


def _changes(
    y: ArrayLike,
    order_by: ArrayLike,
    season: int,
    where: ArrayLike | None,
    skip_leading_zeros: bool,
) -> Array:
    order = np.argsort(np.asarray(order_by))
    values = np.asarray(y, dtype=float)[order]
    inside = np.broadcast_to(True if where is None else np.asarray(where), len(values))[order]
    require(not np.isnan(values[inside]).any())
    if skip_leading_zeros:
        inside = inside & (np.cumsum(inside & (values != 0)) > 0)
    later = [t for t in range(season, len(values)) if inside[t] and inside[t - season]]
    require(later)
    return np.array([values[t] - values[t - season] for t in later])


@nan_if_undefined
def mase(
    y_true: ArrayLike, y_pred: ArrayLike, *, scale: ArrayLike, weights: Weights = None
) -> float:
    """Mean absolute scaled error."""
    y, p, s, w = scaled_numbers(weights, scale, y_true, y_pred)
    return mean(np.abs(y - p) / s, w)


@nan_if_undefined
def rmsse(
    y_true: ArrayLike, y_pred: ArrayLike, *, scale: ArrayLike, weights: Weights = None
) -> float:
    """Root mean squared scaled error."""
    y, p, s, w = scaled_numbers(weights, scale, y_true, y_pred)
    return math.sqrt(mean((y - p) ** 2 / s, w))


@nan_if_undefined
def naive_mae(
    y: ArrayLike,
    *,
    order_by: ArrayLike,
    season: int = 1,
    where: ArrayLike | None = None,
    skip_leading_zeros: bool = False,
) -> float:
    """MAE of the seasonal naive forecast."""
    return float(np.mean(np.abs(_changes(y, order_by, season, where, skip_leading_zeros))))


@nan_if_undefined
def naive_mse(
    y: ArrayLike,
    *,
    order_by: ArrayLike,
    season: int = 1,
    where: ArrayLike | None = None,
    skip_leading_zeros: bool = False,
) -> float:
    """MSE of the seasonal naive forecast."""
    return float(np.mean(_changes(y, order_by, season, where, skip_leading_zeros) ** 2))


@nan_if_undefined
def relative_mae(
    y_true: ArrayLike, y_pred: ArrayLike, *, baseline: ArrayLike, weights: Weights = None
) -> float:
    """MAE over the baseline's."""
    y, p, b, w = numbers(weights, y_true, y_pred, baseline)
    return mean(np.abs(y - p), w) / mean(np.abs(y - b), w)


@nan_if_undefined
def relative_rmse(
    y_true: ArrayLike, y_pred: ArrayLike, *, baseline: ArrayLike, weights: Weights = None
) -> float:
    """RMSE over the baseline's."""
    y, p, b, w = numbers(weights, y_true, y_pred, baseline)
    return math.sqrt(mean((y - p) ** 2, w) / mean((y - b) ** 2, w))


@nan_if_undefined
def coverage(y: ArrayLike, lower: ArrayLike, upper: ArrayLike, *, weights: Weights = None) -> float:
    """Share of actuals within their bounds."""
    actual, low, high, w = numbers(weights, y, lower, upper)
    return mean((low <= actual) & (actual <= high), w)


@nan_if_undefined
def interval_score(
    y: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    level: float,
    scale: ArrayLike | None = None,
    weights: Weights = None,
) -> float:
    """Winkler score."""
    actual, low, high, s, w = scaled_numbers(weights, scale, y, lower, upper)
    below, above = (low - actual) * (actual < low), (actual - high) * (actual > high)
    return mean((high - low + 2 / (1 - level) * (below + above)) / s, w)


@nan_if_undefined
def crps(
    y_true: ArrayLike, y_pred: ArrayLike, *, scale: ArrayLike | None = None, weights: Weights = None
) -> float:
    """CRPS of the samples in each row of `y_pred`, over all their pairs."""
    y, p, s, w = scaled_numbers(weights, scale, y_true, y_pred)
    miss = np.abs(p - y[:, None]).mean(axis=1)
    spread = np.abs(p[:, :, None] - p[:, None, :]).mean(axis=(1, 2))
    return mean((miss - spread / 2) / s, w)


@nan_if_undefined
def quantile_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    quantiles: Sequence[float],
    normalize: bool = False,
    scale: ArrayLike | None = None,
    weights: Weights = None,
) -> float:
    """Twice the mean pinball loss over the columns of `y_pred`."""
    y, p, s, w = scaled_numbers(weights, scale, y_true, y_pred)
    e, q = y[:, None] - p, np.asarray(quantiles)
    score = 2 * mean(np.maximum(q * e, (q - 1) * e).mean(axis=1) / s, w)
    return score / mean(np.abs(y), w) if normalize else score


@nan_if_undefined
def interval_width(
    y: ArrayLike, lower: ArrayLike, upper: ArrayLike, *, weights: Weights = None
) -> float:
    """Mean width."""
    _, low, high, w = numbers(weights, y, lower, upper)
    return mean(high - low, w)
