"""Twins of the row-wise and regression metrics."""

import math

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
    total,
)


def _variance(x: Array, w: Array) -> float:
    return 0.0 if x.min() == x.max() else mean((x - mean(x, w)) ** 2, w)


def _relative_errors(
    y_true: ArrayLike, y_pred: ArrayLike, zeros: str, weights: Weights
) -> tuple[Array, Array]:
    skipped = (np.asarray(y_true) == 0) & (zeros == "skip")
    y, p, w = numbers(np.where(skipped, 0.0, 1.0 if weights is None else weights), y_true, y_pred)
    require(np.all(y != 0))
    return (y - p) / y, w


def error(y_true: ArrayLike, y_pred: ArrayLike) -> Array:
    """y - yhat for each row."""
    return np.asarray(np.asarray(y_true, dtype=float) - np.asarray(y_pred, dtype=float))


def absolute_error(y_true: ArrayLike, y_pred: ArrayLike) -> Array:
    """|y - yhat| for each row."""
    return np.asarray(np.abs(error(y_true, y_pred)))


@nan_if_undefined
def mae(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Mean absolute error."""
    y, p, w = numbers(weights, y_true, y_pred)
    return mean(np.abs(y - p), w)


@nan_if_undefined
def mse(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Mean squared error."""
    y, p, w = numbers(weights, y_true, y_pred)
    return mean((y - p) ** 2, w)


@nan_if_undefined
def rmse(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Root mean squared error."""
    return math.sqrt(mse(y_true, y_pred, weights=weights))


@nan_if_undefined
def mean_error(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Mean of y - yhat."""
    y, p, w = numbers(weights, y_true, y_pred)
    return mean(y - p, w)


@nan_if_undefined
def max_error(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Largest absolute error."""
    y, p, _ = numbers(weights, y_true, y_pred)
    return float(np.max(np.abs(y - p)))


@nan_if_undefined
def median_absolute_error(
    y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None
) -> float:
    """Midpoint of the errors that have at most half the weight on either side."""
    y, p, w = numbers(weights, y_true, y_pred)
    e, half = np.abs(y - p), total(w) / 2 * (1 + 1e-12)
    medians = [x for x in e if total(w[e < x]) <= half and total(w[e > x]) <= half]
    return float(min(medians) + max(medians)) / 2


@nan_if_undefined
def msle(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Mean squared log error."""
    y, p, w = numbers(weights, y_true, y_pred)
    return mean((np.log1p(y) - np.log1p(p)) ** 2, w)


@nan_if_undefined
def rmsle(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Root mean squared log error."""
    return math.sqrt(msle(y_true, y_pred, weights=weights))


@nan_if_undefined
def mpe(
    y_true: ArrayLike, y_pred: ArrayLike, *, zeros: str = "null", weights: Weights = None
) -> float:
    """Mean of (y - yhat) / y."""
    return mean(*_relative_errors(y_true, y_pred, zeros, weights))


@nan_if_undefined
def mape(
    y_true: ArrayLike, y_pred: ArrayLike, *, zeros: str = "null", weights: Weights = None
) -> float:
    """Mean of |y - yhat| / |y|."""
    errors, w = _relative_errors(y_true, y_pred, zeros, weights)
    return mean(np.abs(errors), w)


@nan_if_undefined
def smape(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Symmetric MAPE, from 0 to 2."""
    y, p, w = numbers(weights, y_true, y_pred)
    size = np.abs(y) + np.abs(p)
    return mean(np.where(size == 0, 0, 2 * np.abs(y - p) / size), w)


@nan_if_undefined
def wape(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Sum of absolute errors over sum of absolute actuals."""
    y, p, w = numbers(weights, y_true, y_pred)
    return total(w * np.abs(y - p)) / total(w * np.abs(y))


@nan_if_undefined
def r2(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Coefficient of determination."""
    y, p, w = numbers(weights, y_true, y_pred)
    return 1 - mean((y - p) ** 2, w) / _variance(y, w)


@nan_if_undefined
def adjusted_r2(
    y_true: ArrayLike, y_pred: ArrayLike, *, n_features: int, weights: Weights = None
) -> float:
    """R2 with a charge for each feature."""
    y, p, w = numbers(weights, y_true, y_pred)
    n = len(y)
    require(n > n_features + 1)
    return 1 - (1 - r2(y, p, weights=w)) * (n - 1) / (n - n_features - 1)


@nan_if_undefined
def explained_variance(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """1 - var(error) / var(y)."""
    y, p, w = numbers(weights, y_true, y_pred)
    return 1 - _variance(y - p, w) / _variance(y, w)


@nan_if_undefined
def huber(
    y_true: ArrayLike, y_pred: ArrayLike, *, delta: float = 1.0, weights: Weights = None
) -> float:
    """Mean Huber loss."""
    y, p, w = numbers(weights, y_true, y_pred)
    e = np.abs(y - p)
    return mean(np.where(e <= delta, e**2 / 2, delta * (e - delta / 2)), w)


@nan_if_undefined
def log_cosh(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Mean of log(cosh(error))."""
    y, p, w = numbers(weights, y_true, y_pred)
    return mean(np.logaddexp(y - p, p - y) - math.log(2), w)


@nan_if_undefined
def pinball(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    quantile: float = 0.5,
    scale: ArrayLike | None = None,
    weights: Weights = None,
) -> float:
    """Mean pinball loss."""
    y, p, s, w = scaled_numbers(weights, scale, y_true, y_pred)
    return mean(np.maximum(quantile * (y - p), (quantile - 1) * (y - p)) / s, w)


@nan_if_undefined
def d2_pinball(
    y_true: ArrayLike, y_pred: ArrayLike, *, quantile: float = 0.5, weights: Weights = None
) -> float:
    """Share of pinball loss explained. The best constant is one of the actuals."""
    y, p, w = numbers(weights, y_true, y_pred)
    best = min(pinball(y, constant, quantile=quantile, weights=w) for constant in np.unique(y))
    return 1 - pinball(y, p, quantile=quantile, weights=w) / best


@nan_if_undefined
def d2_absolute_error(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Share of absolute error explained."""
    return d2_pinball(y_true, y_pred, quantile=0.5, weights=weights)


@nan_if_undefined
def tweedie_deviance(
    y_true: ArrayLike, y_pred: ArrayLike, *, power: float = 0, weights: Weights = None
) -> float:
    """Mean Tweedie deviance."""
    y, p, w = numbers(weights, y_true, y_pred)
    if power == 0:
        return mean((y - p) ** 2, w)
    if power == 1:
        return 2 * mean(np.where(y == 0, 0, y * np.log(y / p)) - y + p, w)
    if power == 2:
        return 2 * mean(np.log(p / y) + y / p - 1, w)
    a, b = 1 - power, 2 - power
    return 2 * mean(np.maximum(y, 0) ** b / (a * b) - y * p**a / a + p**b / b, w)


@nan_if_undefined
def poisson_deviance(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Tweedie deviance of power 1."""
    return tweedie_deviance(y_true, y_pred, power=1, weights=weights)


@nan_if_undefined
def gamma_deviance(y_true: ArrayLike, y_pred: ArrayLike, *, weights: Weights = None) -> float:
    """Tweedie deviance of power 2."""
    return tweedie_deviance(y_true, y_pred, power=2, weights=weights)


@nan_if_undefined
def d2_tweedie(
    y_true: ArrayLike, y_pred: ArrayLike, *, power: float = 0, weights: Weights = None
) -> float:
    """Share of Tweedie deviance explained."""
    y, p, w = numbers(weights, y_true, y_pred)
    require(y.min() < y.max() and (power == 0 or mean(y, w) > 0))
    of_mean = tweedie_deviance(y, mean(y, w), power=power, weights=w)
    return 1 - tweedie_deviance(y, p, power=power, weights=w) / of_mean


@nan_if_undefined
def nrmse(
    y_true: ArrayLike, y_pred: ArrayLike, *, normalize: str = "mean", weights: Weights = None
) -> float:
    """RMSE over a scale of the truth."""
    y, p, w = numbers(weights, y_true, y_pred)
    deviation = mean((y - mean(y, w)) ** 2, w) ** 0.5 if np.ptp(y) else 0.0
    scale = {"mean": abs(mean(y, w)), "range": float(np.ptp(y)), "std": deviation}[normalize]
    return float(mean((y - p) ** 2, w) ** 0.5 / scale)
