"""A mean loss, in units of a series' own scale."""

import polars as pl

from polars_metrics._core.inputs import Inputs
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat


def scaled_mean(inputs: Inputs, rows: Rows, loss: pl.Expr) -> Stat:
    """The mean of loss / `scale`, or of the loss itself in a call with no scale."""
    if "scale" not in inputs.columns:
        return rows.mean(loss.alias("loss"))
    scale = inputs.number("scale")
    problem = "is negative. A scale is a mean loss, such as naive_mae or naive_mse."
    if inputs.columns["scale"].is_of_group:
        mean, divisor = rows.mean_loss(loss), rows.scope.reduce(scale)
        is_negative = (divisor < 0) & mean.expr.is_not_null()
        scaled = mean / Stat.constant(divisor)
        return scaled.refused_if(is_negative, inputs.message("scale", problem))
    inputs.reject(scale < 0, "scale", problem)
    inputs.undefined_where(scale == 0)
    return rows.mean_loss((loss / pl.when(scale != 0).then(scale).otherwise(1.0)).alias("loss"))
