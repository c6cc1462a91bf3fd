"""Errors relative to the size of the truth."""

import math
from collections.abc import Callable
from typing import Literal

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula, Restricted
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    Prediction,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

Zeros = Literal["null", "skip"]


def _mean_relative(caller: str, mean: Callable[[Rows, pl.Expr], Stat], zeros: Zeros) -> Formula:
    options.one_of(caller, "zeros", zeros, ("null", "skip"))

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        y = inputs.number("y_true")
        if zeros == "null":
            inputs.undefined_where(y == 0)
        # Any divisor will do for a zero, as long as 0/0 does not pass for a NaN in the data.
        share = inputs.error() / pl.when(y != 0).then(y).otherwise(1.0)
        return mean(rows, share.alias("relative_error"))

    if zeros == "null":
        return formula
    return Restricted(formula, lambda inputs: inputs.number("y_true") != 0)


def _msle(inputs: Inputs, rows: Rows) -> Stat:
    y, p = inputs.pair()
    for name, value in (("y_true", y), ("y_pred", p)):
        inputs.reject(value <= -1, name, "holds a value <= -1, which has no log1p. Clip it first.")
    # |log1p(y) - log1p(p)|, as one logarithm that keeps its digits when y and p are close.
    return rows.mean_loss(
        ((y - p).abs() / (1 + pl.min_horizontal(y, p))).log1p().alias("log_error") ** 2
    )


@metric("regression", better="lower", bounds=(0, None), streams=True)
def msle(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Mean squared log error: mean((log1p(y) - log1p(yhat))^2).

    It punishes an under-prediction more than an over-prediction of the same size. Null with no
    rows; a value <= -1 raises. Prefer `mse` if errors cost the same at every level.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [100], "under": [50], "over": [150]})
    >>> df.select(pm.msle("y", pl.col("under", "over"))).row(0)
    (0.467, 0.162)
    """
    return _msle


@metric("regression", better="lower", bounds=(0, None), streams=True)
def rmsle(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Root mean squared log error: sqrt(MSLE), roughly the typical relative error.

    Like `msle`, it punishes under-prediction more. Null with no rows; a value <= -1 raises.
    Prefer `rmse` if errors cost the same at every level.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [100, 1000], "yhat": [110, 1100]})
    >>> df.select(pm.rmsle("y", "yhat")).item()
    0.095
    """
    return lambda inputs, rows: _msle(inputs, rows).sqrt()


@metric("regression", better="zero", bounds=(None, None), streams=True, kind="fraction")
def mpe(
    y_true: Truth, y_pred: Prediction, *, zeros: Zeros = "null", weights: Input | None = None
) -> Formula:
    """Mean percentage error: mean((y - yhat) / y), as a fraction.

    On positive data, a positive value means under-prediction. A zero actual makes the group null,
    unless `zeros="skip"` leaves such rows out. Signs cancel: use `mape` for the size.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [10, 20], "yhat": [8, 22]})
    >>> df.select(pm.mpe("y", "yhat")).item()
    0.05
    """
    return _mean_relative("mpe", Rows.mean, zeros)


@metric("regression", better="lower", bounds=(0, None), streams=True, kind="fraction")
def mape(
    y_true: Truth, y_pred: Prediction, *, zeros: Zeros = "null", weights: Input | None = None
) -> Formula:
    """Mean absolute percentage error: mean(|y - yhat| / |y|), as a fraction.

    It explodes near zero, since each error is divided by its own actual: missing 0.01 by 1 counts
    as 10,000%. A zero actual makes the group null, unless `zeros="skip"` leaves such rows out.
    Prefer `wape` or `mase` where actuals can be small.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [10, 20, 0], "yhat": [8, 22, 1]})
    >>> df.select(pm.mape("y", "yhat"), skip=pm.mape("y", "yhat", zeros="skip")).row(0)
    (None, 0.15)
    """
    return _mean_relative("mape", lambda rows, share: rows.mean_loss(share.abs()), zeros)


@metric("regression", better="lower", bounds=(0, 2), streams=True)
def smape(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Symmetric MAPE: mean(2 * |y - yhat| / (|y| + |yhat|)), from 0 to 2, with 0/0 as 0.

    Null with no rows. Any miss of a zero scores the full 2: prefer `wape` for sparse series.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 6], "yhat": [0, 2]})
    >>> df.select(pm.smape("y", "yhat")).item()
    0.5
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        # Halves, whose sum cannot overflow. The smallest positive float turns 0/0 into 0.
        y, p = (x * 0.5 for x in inputs.pair())
        share = (y - p).abs() / (y.abs() + p.abs()).clip(math.ulp(0.0))
        return 2 * rows.mean_loss(share.alias("half_loss"))

    return formula


@metric("regression", better="lower", bounds=(0, None), streams=True, kind="fraction")
def wape(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Weighted absolute percentage error: sum(|y - yhat|) / sum(|y|).

    Null with no rows, or if every actual is 0. Large rows decide it: prefer `mape` to weigh all
    rows alike.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [10, 30, 0], "yhat": [8, 31, 1]})
    >>> df.select(pm.wape("y", "yhat")).item()
    0.1
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        loss = rows.mean(inputs.error().abs())
        return (loss / rows.mean(inputs.number("y_true").abs())).with_losses(loss)

    return formula
