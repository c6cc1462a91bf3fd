"""Errors in the units of the truth, and the share of its variation that a model explains."""

import math
from typing import Literal

import polars as pl

from polars_metrics._blocks.moments import spread, variance
from polars_metrics._blocks.orderings.quantiles import median
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.estimate import overflow
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    Prediction,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat


def _mae(inputs: Inputs, rows: Rows) -> Stat:
    return rows.mean_loss(inputs.error().abs())


def _mse(inputs: Inputs, rows: Rows) -> Stat:
    return rows.mean_loss(inputs.error() ** 2)


def _r2(inputs: Inputs, rows: Rows) -> Stat:
    y, mse = inputs.number("y_true"), _mse(inputs, rows)
    of_truth = spread(inputs, rows, y)
    is_finite = mse.expr.is_not_nan() & rows.min(y).is_finite() & rows.max(y).is_finite()
    overflows = is_finite & ~of_truth.expr.is_finite()
    return (1 - mse / of_truth).with_losses(mse).refused_if(overflows, overflow(inputs.metric))


@metric("regression", better="lower", bounds=(0, None), streams=True)
def mae(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Mean absolute error: mean(|y - yhat|).

    It is not the mean absolute deviation, which measures how far the truth lies from its own
    mean and involves no model. Null with no rows. Prefer `rmse` if large misses cost more.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 2]})
    >>> df.select(pm.mae("y", "yhat")).item()
    1.0
    """
    return _mae


@metric("regression", better="lower", bounds=(0, None), streams=True)
def mse(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Mean squared error: mean((y - yhat)^2).

    Null with no rows. Prefer `rmse` to report in the units of the truth.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 2]})
    >>> df.select(pm.mse("y", "yhat")).item()
    1.667
    """
    return _mse


@metric("regression", better="lower", bounds=(0, None), streams=True)
def rmse(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Root mean squared error: sqrt(mean((y - yhat)^2)).

    Null with no rows. A few outliers can decide it: prefer `mae` or `huber` if they should not.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 2]})
    >>> df.select(pm.rmse("y", "yhat")).item()
    1.291
    """
    return lambda inputs, rows: _mse(inputs, rows).sqrt()


@metric("regression", better="lower", bounds=(0, None), streams=True)
def nrmse(
    y_true: Truth,
    y_pred: Prediction,
    *,
    normalize: Literal["mean", "range", "std"] = "mean",
    weights: Input | None = None,
) -> Formula:
    """Normalised RMSE: `rmse` over the mean, the range or the standard deviation of the truth.

    Null where that is 0. For a scale that is the same in every segment, prefer `rmse`.

    Parameters
    ----------
    normalize
        "mean" divides by |mean(y)|, "range" by max(y) - min(y), and "std" by the standard deviation
        of the population. A range grows with the rows, and an interval takes it as given.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 2]})
    >>> df.select(pm.nrmse("y", "yhat")).item()
    0.553
    """
    options.one_of("nrmse", "normalize", normalize, ("mean", "range", "std"))

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        y, mse = inputs.number("y_true"), rows.mean(inputs.error() ** 2)
        if normalize == "range":
            return mse.sqrt() / Stat.constant(rows.max(y) - rows.min(y))
        scale = abs(rows.mean(y)) if normalize == "mean" else spread(inputs, rows, y).sqrt()
        return (mse.sqrt() / scale).with_losses(mse)

    return formula


@metric("regression", better="zero", bounds=(None, None), streams=True)
def mean_error(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Bias: mean(y - yhat). Positive means that the model predicts too low.

    Null with no rows. Errors of opposite sign cancel, so use `mae` for their size.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 2]})
    >>> df.select(pm.mean_error("y", "yhat")).item()
    0.333
    """
    return lambda inputs, rows: rows.mean(inputs.error())


@metric(
    "regression",
    better="lower",
    bounds=(0, None),
    streams=True,
    variance="resampling",
    kind="extreme",
)
def max_error(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Largest error: max(|y - yhat|). Weights are ignored, but 0 leaves a row out.

    Null with no rows. It grows with a group's size: prefer `rmse` to compare groups.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 2]})
    >>> df.select(pm.max_error("y", "yhat")).item()
    2.0
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        return Stat(rows.max(inputs.without_nan(inputs.error().abs())))

    return formula


@metric("regression", better="lower", bounds=(0, None), streams=False, variance="order")
def median_absolute_error(
    y_true: Truth, y_pred: Prediction, *, weights: Input | None = None
) -> Formula:
    """Typical error: median(|y - yhat|).

    If exactly half of the weight lies on each side of a gap, it is the middle of that gap. Null
    with no rows. It ignores how bad the worse half is: prefer `mae` if that matters.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 400], "yhat": [2, 2, 2]})
    >>> df.select(pm.median_absolute_error("y", "yhat")).item()
    1.0
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        return median(rows, inputs.without_nan(inputs.error().abs()))

    return formula


@metric("regression", better="lower", bounds=(0, None), streams=True)
def huber(
    y_true: Truth, y_pred: Prediction, *, delta: float = 1.0, weights: Input | None = None
) -> Formula:
    """Mean Huber loss: e^2 / 2 up to |e| = delta, and delta * (|e| - delta / 2) beyond.

    Null with no rows. Prefer `mae` or `mse` if no error size marks where outliers begin.

    Parameters
    ----------
    delta
        The error size at which the loss turns from squared to linear.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 2]})
    >>> df.select(pm.huber("y", "yhat", delta=1.0)).item()
    0.667
    """
    delta = options.real("huber", "delta", delta, 0)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        size = inputs.error().abs()
        near = size.clip(upper_bound=delta)
        return rows.mean_loss((near * (size - near / 2)).alias("loss"))

    return formula


@metric("regression", better="lower", bounds=(0, None), streams=True)
def log_cosh(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Mean of log(cosh(y - yhat)): squared for small errors, absolute for large ones.

    Null with no rows. It turns from squared to absolute at an error of about 1: prefer `huber` to
    choose that point.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 2]})
    >>> df.select(pm.log_cosh("y", "yhat")).item()
    0.586
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        size = inputs.error().abs()
        # cosh overflows at 710 and rounds to 1 near 0. Past 20, the asymptote is exact.
        near = (2 * (size / 2).sinh() ** 2).log1p()
        loss = pl.when(size < 20).then(near).otherwise(size - math.log(2))
        return rows.mean_loss(loss.alias("loss"))

    return formula


@metric("regression", better="higher", bounds=(None, 1), streams=True)
def r2(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Coefficient of determination: 1 - MSE / var(y).

    1 is perfect, 0 is no better than the group's mean, and worse is negative. Null for a constant
    truth. It is low wherever the truth varies little: prefer `rmse` to compare segments.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 3], "yhat": [1, 2, 4]})
    >>> df.select(pm.r2("y", "yhat")).item()
    0.5
    """
    return _r2


@metric("regression", better="higher", bounds=(None, 1), streams=True)
def adjusted_r2(
    y_true: Truth, y_pred: Prediction, *, n_features: int, weights: Input | None = None
) -> Formula:
    """R2 with a charge for each feature: 1 - (1 - R2) * (n - 1) / (n - n_features - 1).

    On training data any new feature raises R2, even noise; this rises only if the feature does
    better than chance. n is the number of rows with a weight above 0. Null for a constant truth
    or n <= n_features + 1. On held-out data, prefer `r2`.

    Parameters
    ----------
    n_features
        The number of the model's features, without the intercept.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 3, 4], "yhat": [1, 2, 3, 5]})
    >>> df.select(pm.adjusted_r2("y", "yhat", n_features=1)).item()
    0.7
    """
    features = options.whole("adjusted_r2", "n_features", n_features, 0)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        charge = Stat.constant((rows.size - 1) / (rows.size - features - 1))
        adjusted = 1 - (1 - _r2(inputs, rows)) * charge
        return adjusted.with_losses(_mse(inputs, rows)).null_if(rows.size <= features + 1)

    return formula


@metric("regression", better="higher", bounds=(None, 1), streams=True)
def explained_variance(
    y_true: Truth, y_pred: Prediction, *, weights: Input | None = None
) -> Formula:
    """Share of the variance explained: 1 - var(y - yhat) / var(y).

    Null for a constant truth. It forgives a constant bias: prefer `r2`, which does not.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 3], "yhat": [11, 12, 13]})
    >>> df.select(pm.explained_variance("y", "yhat")).item()
    1.0
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        error = inputs.error()
        explained = 1 - variance(rows, error) / spread(inputs, rows, inputs.number("y_true"))
        return explained.with_losses(rows.mean(error * error))

    return formula
