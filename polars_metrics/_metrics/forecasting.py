"""Point forecasts against a naive forecast or a baseline."""

from collections.abc import Callable

import polars as pl

from polars_metrics._blocks.orderings.series import is_history, over_series, seasonal_changes
from polars_metrics._blocks.scales import scaled_mean
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula, Restricted
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    Prediction,
    Scale,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat


def _naive(
    caller: str, loss: Callable[[pl.Expr], pl.Expr], season: int, skip_leading_zeros: bool
) -> Formula:
    season = options.whole(caller, "season", season, 1)
    options.flag(caller, "skip_leading_zeros", skip_leading_zeros)

    def mean_change(y: pl.Expr) -> pl.Expr:
        return loss(seasonal_changes(y, season)).mean()

    return Restricted(
        lambda inputs, rows: over_series(inputs, rows, mean_change, season, skip_leading_zeros),
        is_history,
    )


def _beside_baseline(inputs: Inputs, rows: Rows, loss: Callable[[pl.Expr], pl.Expr]) -> list[Stat]:
    return [rows.mean(loss(inputs.error(name))) for name in ("y_pred", "baseline")]


def _square(error: pl.Expr) -> pl.Expr:
    return error**2


@metric("forecasting", better="lower", bounds=(0, None), streams=True)
def mase(
    y_true: Truth, y_pred: Prediction, *, scale: Scale = "naive_mae", weights: Input | None = None
) -> Formula:
    """Mean absolute scaled error: mean(|y - yhat| / scale). Below 1 beats the naive forecast.

    `with_scales` adds the column that `scale` reads by default, from the history. Null where
    the scale is 0, as for a flat history, or is null, as for a history that is too short. Prefer
    `rmsse` for sparse series, where absolute errors reward a forecast of 0.

    Examples
    --------
    >>> df = pl.DataFrame({"t": [1, 2, 3, 4], "y": [1, 3, 5, 7], "yhat": [None, None, None, 6]})
    >>> scale = pm.naive_mae("y", order_by="t", where=pl.col("t") < 4)
    >>> df.select(pm.mase("y", "yhat", scale=scale)).item()
    0.5
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        return scaled_mean(inputs, rows, inputs.error().abs())

    return formula


@metric("forecasting", better="lower", bounds=(0, None), streams=True)
def rmsse(
    y_true: Truth, y_pred: Prediction, *, scale: Scale = "naive_mse", weights: Input | None = None
) -> Formula:
    """Root mean squared scaled error: sqrt(mean((y - yhat)^2 / scale)).

    `with_scales` adds the column that `scale` reads by default, from the history. Null where the
    scale is 0 or null. Prefer `mase` if a few large misses should not decide the score.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [7, 9], "yhat": [6, 10], "scale": [4, 4]})
    >>> df.select(pm.rmsse("y", "yhat", scale="scale")).item()
    0.5
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        return scaled_mean(inputs, rows, inputs.error() ** 2).sqrt()

    return formula


@metric("forecasting", better=None, bounds=(0, None), streams=False, unit="series")
def naive_mae(
    y: Truth,
    *,
    order_by: Input,
    season: int = 1,
    where: Input | None = None,
    skip_leading_zeros: bool = False,
) -> Formula:
    """MAE of the seasonal naive forecast: mean(|y[t] - y[t - season]|), the scale for `mase`.

    Null if no two rows are a season apart. For `rmsse`, use `naive_mse`.

    Parameters
    ----------
    order_by
        The time of each row, which must not repeat within a group.

    Examples
    --------
    >>> df = pl.DataFrame({"t": [3, 1, 2], "y": [7, 1, 3]})
    >>> df.select(pm.naive_mae("y", order_by="t")).item()
    3.0
    """
    return _naive("naive_mae", pl.Expr.abs, season, skip_leading_zeros)


@metric("forecasting", better=None, bounds=(0, None), streams=False, unit="series")
def naive_mse(
    y: Truth,
    *,
    order_by: Input,
    season: int = 1,
    where: Input | None = None,
    skip_leading_zeros: bool = False,
) -> Formula:
    """MSE of the seasonal naive forecast: mean((y[t] - y[t - season])^2), the scale for `rmsse`.

    Null if no two rows are a season apart. For `mase`, use `naive_mae`.

    Parameters
    ----------
    order_by
        The time of each row, which must not repeat within a group.

    Examples
    --------
    >>> df = pl.DataFrame({"t": [3, 1, 2], "y": [7, 1, 3]})
    >>> df.select(pm.naive_mse("y", order_by="t")).item()
    10.0
    """
    return _naive("naive_mse", _square, season, skip_leading_zeros)


@metric("forecasting", better="lower", bounds=(0, None), streams=True, kind="ratio")
def relative_mae(
    y_true: Truth, y_pred: Prediction, *, baseline: Input, weights: Input | None = None
) -> Formula:
    """MAE(yhat) / MAE(baseline), on the rows where both have a forecast.

    Null for a perfect baseline. On short horizons prefer `mase`, whose divisor is steadier.
    With `per`, a table takes the geometric mean of the units' ratios. A unit in which either
    forecast is perfect has no ratio, and is missing.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [4, 8], "yhat": [5, 7], "last": [2, 4]})
    >>> df.select(pm.relative_mae("y", "yhat", baseline="last")).item()
    0.333
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        own, baseline = _beside_baseline(inputs, rows, pl.Expr.abs)
        return (own / baseline).with_losses(own)

    return formula


@metric("forecasting", better="lower", bounds=(0, None), streams=True, kind="ratio")
def relative_rmse(
    y_true: Truth, y_pred: Prediction, *, baseline: Input, weights: Input | None = None
) -> Formula:
    """RMSE(yhat) / RMSE(baseline), on the rows where both have a forecast.

    Null for a perfect baseline. On short horizons prefer `rmsse`, whose divisor is steadier.
    With `per`, a table takes the geometric mean of the units' ratios. A unit in which either
    forecast is perfect has no ratio, and is missing.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [4, 8], "yhat": [5, 7], "last": [2, 4]})
    >>> df.select(pm.relative_rmse("y", "yhat", baseline="last")).item()
    0.316
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        own, baseline = _beside_baseline(inputs, rows, _square)
        return (own / baseline).sqrt().with_losses(own)

    return formula
