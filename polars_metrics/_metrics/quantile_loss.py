"""Losses for a forecast of one quantile."""

import polars as pl

from polars_metrics._blocks.orderings import quantiles
from polars_metrics._blocks.scales import scaled_mean
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    OptionalScale,
    Prediction,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat


def _loss(error: pl.Expr, level: float) -> pl.Expr:
    if level == 0.5:
        return error.abs() / 2
    return error * pl.when(error > 0).then(level).otherwise(level - 1)


def _d2(inputs: Inputs, rows: Rows, level: float) -> Stat:
    y = inputs.number("y_true")
    best_constant = quantiles.quantile(rows, y, level)
    of_constant = rows.scope.hold(rows.weighted(_loss(y - best_constant, level)).sum())
    return 1 - rows.sum(_loss(inputs.error(), level)) / Stat(of_constant)


@metric("regression", better="lower", bounds=(0, None), streams=True)
def pinball(
    y_true: Truth,
    y_pred: Prediction,
    *,
    quantile: float = 0.5,
    scale: OptionalScale = None,
    weights: Input | None = None,
) -> Formula:
    """Mean pinball loss: quantile * e where e = y - yhat > 0, and (quantile - 1) * e elsewhere.

    The true quantile has the least loss. Null with no rows. For several quantiles at once, use
    `quantile_score`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 2]})
    >>> df.select(pm.pinball("y", "yhat", quantile=0.9)).item()
    0.633
    """
    level = options.real("pinball", "quantile", quantile, 0, 1, "[]")

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if scale is not None:
            return scaled_mean(inputs, rows, _loss(inputs.error(), level))
        # At either end a weight of 0 would turn an error that overflows into NaN.
        mean = rows.mean if level in (0, 1) else rows.mean_loss
        return mean(_loss(inputs.error(), level).alias("loss"))

    return formula


@metric("regression", better="higher", bounds=(None, 1), streams=False, variance="resampling")
def d2_pinball(
    y_true: Truth, y_pred: Prediction, *, quantile: float = 0.5, weights: Input | None = None
) -> Formula:
    """Share of pinball loss explained: 1 - pinball(yhat) / pinball(the group's own quantile).

    Null where that constant has no loss, as for a constant truth. Prefer `pinball` to stream.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 4]})
    >>> df.select(pm.d2_pinball("y", "yhat", quantile=0.9)).item()
    0.8
    """
    level = options.real("d2_pinball", "quantile", quantile, 0, 1, "[]")
    return lambda inputs, rows: _d2(inputs, rows, level)


@metric("regression", better="higher", bounds=(None, 1), streams=False, variance="resampling")
def d2_absolute_error(
    y_true: Truth, y_pred: Prediction, *, weights: Input | None = None
) -> Formula:
    """Share of absolute error explained: 1 - MAE(yhat) / MAE(the group's median).

    Null for a constant truth. Prefer `r2` if the model predicts means rather than medians.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 4]})
    >>> df.select(pm.d2_absolute_error("y", "yhat")).item()
    0.667
    """
    return lambda inputs, rows: _d2(inputs, rows, 0.5)
