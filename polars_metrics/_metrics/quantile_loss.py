"""Losses for a forecast of one quantile."""

import polars as pl

from polars_metrics._core import options, quantiles
from polars_metrics._core.inputs import Input
from polars_metrics._core.registry import Formula, metric
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat


def _loss(error: pl.Expr, level: float) -> pl.Expr:
    if level == 0.5:
        return error.abs() / 2
    return error * pl.when(error > 0).then(level).otherwise(level - 1)


def _d2(rows: Rows, level: float) -> Stat:
    y = rows.number("y_true")
    best_constant = quantiles.quantile(rows, y, level)
    return 1 - rows.mean_loss(_loss(rows.error, level)) / Stat(
        rows.mean(_loss(y - best_constant, level)).expr
    )


@metric("regression", better="lower", streams=True)
def pinball(
    y_true: Input, y_pred: Input, *, quantile: float = 0.5, weights: Input | None = None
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

    def compute(rows: Rows) -> Stat:
        return rows.mean_loss(_loss(rows.error, level))

    return Formula(compute, y_true=y_true, y_pred=y_pred, weights=weights)


@metric("regression", better="higher", streams=False)
def d2_pinball(
    y_true: Input, y_pred: Input, *, quantile: float = 0.5, weights: Input | None = None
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
    return Formula(lambda rows: _d2(rows, level), y_true=y_true, y_pred=y_pred, weights=weights)


@metric("regression", better="higher", streams=False)
def d2_absolute_error(y_true: Input, y_pred: Input, *, weights: Input | None = None) -> Formula:
    """Share of absolute error explained: 1 - MAE(yhat) / MAE(the group's median).

    Null for a constant truth. Prefer `r2` if the model predicts means rather than medians.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 4], "yhat": [2, 2, 4]})
    >>> df.select(pm.d2_absolute_error("y", "yhat")).item()
    0.667
    """
    return Formula(lambda rows: _d2(rows, 0.5), y_true=y_true, y_pred=y_pred, weights=weights)
