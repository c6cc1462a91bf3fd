"""Point forecasts against a naive forecast or a baseline."""

from collections.abc import Callable

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.inputs import Input
from polars_metrics._core.registry import Formula, metric
from polars_metrics._core.rows import Rows
from polars_metrics._core.series import seasonal_changes, series_of
from polars_metrics._core.stat import Stat

_NEGATIVE_SCALE = "is negative. A scale is a mean loss, such as naive_mae or naive_mse."


def _scaled_mean(rows: Rows, loss: pl.Expr) -> Stat:
    if rows.columns["scale"].is_scalar:
        constant = rows.per_group("scale")
        mean = rows.mean_loss(loss)
        rows.reject_group((constant.expr < 0) & mean.expr.is_not_null(), "scale", _NEGATIVE_SCALE)
        return mean / constant
    scale = rows.number("scale")
    rows.reject(scale < 0, "scale", _NEGATIVE_SCALE)
    rows.undefined_if(rows.any(scale == 0))
    scaled = loss / pl.when(scale != 0).then(scale).otherwise(1.0)
    return rows.mean_loss(scaled, of=("y_true", "y_pred", "scale"))


def _naive(
    caller: str, loss: Callable[[pl.Expr], pl.Expr], season: int, skip_leading_zeros: bool
) -> Callable[[Rows], Stat]:
    season = options.whole(caller, "season", season, 1)
    options.flag(caller, "skip_leading_zeros", skip_leading_zeros)

    def compute(rows: Rows) -> Stat:
        mean = loss(seasonal_changes(pl.element(), season)).mean()
        return Stat(series_of(rows, skip_leading_zeros).list.agg(mean))

    return compute


def _relative(rows: Rows, loss: Callable[[pl.Expr], pl.Expr]) -> Stat:
    baseline_error = rows.number("y_true") - rows.number("baseline")
    return rows.mean_loss(loss(rows.error)) / rows.mean_loss(loss(baseline_error), of=["baseline"])


def _square(error: pl.Expr) -> pl.Expr:
    return error**2


@metric("forecasting", better="lower", streams=True)
def mase(y_true: Input, y_pred: Input, *, scale: Input, weights: Input | None = None) -> Formula:
    """Mean absolute scaled error: mean(|y - yhat| / scale). Below 1 beats the naive forecast.

    `scale` is usually `naive_mae` of the history: an aggregate, or a column joined on. Null where
    it is 0 (a flat history) or null (too short a one). Prefer `rmsse` for sparse series, where
    absolute errors reward a forecast of 0.

    Examples
    --------
    >>> df = pl.DataFrame({"t": [1, 2, 3, 4], "y": [1, 3, 5, 7], "yhat": [None, None, None, 6]})
    >>> scale = pm.naive_mae("y", order_by="t", where=pl.col("t") < 4)
    >>> df.select(pm.mase("y", "yhat", scale=scale)).item()
    0.5
    """

    def compute(rows: Rows) -> Stat:
        return _scaled_mean(rows, rows.error.abs())

    return Formula(compute, y_true=y_true, y_pred=y_pred, scale=scale, weights=weights)


@metric("forecasting", better="lower", streams=True)
def rmsse(y_true: Input, y_pred: Input, *, scale: Input, weights: Input | None = None) -> Formula:
    """Root mean squared scaled error: sqrt(mean((y - yhat)^2 / scale)).

    `scale` is usually `naive_mse` of the history. Null where it is 0 or null.
    Prefer `mase` if a few large misses should not decide the score.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [7, 9], "yhat": [6, 10], "scale": [4, 4]})
    >>> df.select(pm.rmsse("y", "yhat", scale="scale")).item()
    0.5
    """

    def compute(rows: Rows) -> Stat:
        return _scaled_mean(rows, rows.error**2).sqrt()

    return Formula(compute, y_true=y_true, y_pred=y_pred, scale=scale, weights=weights)


@metric("forecasting", better=None, streams=False)
def naive_mae(
    y: Input,
    *,
    order_by: Input,
    season: int = 1,
    where: Input | None = None,
    skip_leading_zeros: bool = False,
) -> Formula:
    """MAE of the seasonal naive forecast: mean(|y[t] - y[t - season]|), the scale for `mase`.

    `season` counts rows in the order of `order_by`, whose values must not repeat. A null, or a row
    outside `where`, is a gap that keeps its place. `skip_leading_zeros` starts the series at its
    first value other than 0. Null if no pair is a season apart. For `rmsse`, use `naive_mse`.

    Examples
    --------
    >>> df = pl.DataFrame({"t": [3, 1, 2], "y": [7, 1, 3]})
    >>> df.select(pm.naive_mae("y", order_by="t")).item()
    3.0
    """
    compute = _naive("naive_mae", pl.Expr.abs, season, skip_leading_zeros)
    return Formula(compute, y=y, order_by=order_by, where=where)


@metric("forecasting", better=None, streams=False)
def naive_mse(
    y: Input,
    *,
    order_by: Input,
    season: int = 1,
    where: Input | None = None,
    skip_leading_zeros: bool = False,
) -> Formula:
    """MSE of the seasonal naive forecast: mean((y[t] - y[t - season])^2), the scale for `rmsse`.

    The options are those of `naive_mae`, which is the scale for `mase`.
    Null if no pair is a season apart.

    Examples
    --------
    >>> df = pl.DataFrame({"t": [3, 1, 2], "y": [7, 1, 3]})
    >>> df.select(pm.naive_mse("y", order_by="t")).item()
    10.0
    """
    compute = _naive("naive_mse", _square, season, skip_leading_zeros)
    return Formula(compute, y=y, order_by=order_by, where=where)


@metric("forecasting", better="lower", streams=True)
def relative_mae(
    y_true: Input, y_pred: Input, *, baseline: Input, weights: Input | None = None
) -> Formula:
    """MAE(yhat) / MAE(baseline), on the rows where both have a forecast.

    Null for a perfect baseline. On short horizons prefer `mase`, whose divisor is steadier.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [4, 8], "yhat": [5, 7], "last": [2, 4]})
    >>> df.select(pm.relative_mae("y", "yhat", baseline="last")).item()
    0.333
    """

    def compute(rows: Rows) -> Stat:
        return _relative(rows, pl.Expr.abs)

    return Formula(compute, y_true=y_true, y_pred=y_pred, baseline=baseline, weights=weights)


@metric("forecasting", better="lower", streams=True)
def relative_rmse(
    y_true: Input, y_pred: Input, *, baseline: Input, weights: Input | None = None
) -> Formula:
    """RMSE(yhat) / RMSE(baseline), on the rows where both have a forecast.

    Null for a perfect baseline. On short horizons prefer `rmsse`, whose divisor is steadier.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [4, 8], "yhat": [5, 7], "last": [2, 4]})
    >>> df.select(pm.relative_rmse("y", "yhat", baseline="last")).item()
    0.316
    """

    def compute(rows: Rows) -> Stat:
        return _relative(rows, _square).sqrt()

    return Formula(compute, y_true=y_true, y_pred=y_pred, baseline=baseline, weights=weights)
