"""A group's rows as a series in time."""

from collections.abc import Callable

import polars as pl

from polars_metrics._core.inputs import Inputs
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat


def is_history(inputs: Inputs) -> pl.Expr:
    if "where" not in inputs.columns:
        return pl.lit(True)
    if inputs.dtype("where") not in (pl.Boolean, pl.Null):
        raise inputs.type_error("where", "must be a condition, such as pl.col('t') < cutoff.")
    return inputs.columns["where"].expr.cast(pl.Boolean)


def over_series(
    inputs: Inputs, rows: Rows, summary: Callable[[pl.Expr], pl.Expr], skip_leading_zeros: bool
) -> Stat:
    """A summary of `y` in the order of time, with a null for each gap."""
    if inputs.dtype("order_by").is_nested():
        raise inputs.type_error("order_by", "must be a time, a number or text. Pass one column.")
    time, value = inputs.columns["order_by"].expr, pl.element()

    # Rows without a time go first, as gaps, where they change nothing.
    values = rows.scope.hold(rows.masked(inputs.number("y")).sort_by(time).implode())
    saw_nan = values.list.eval(value.is_nan()).list.any()
    if inputs.dtype("order_by").is_float():
        saw_nan |= rows.any(time.is_nan())
    if skip_leading_zeros:
        started = (value != 0).cum_sum() > 0
        values = rows.scope.bind(values.list.eval(pl.when(started).then(value)))
    times = rows.scope.hold(time.drop_nulls().implode(maintain_order=False))
    problem = "repeats within a group, so the rows have no order. Group by the series as well."
    return Stat(rows.scope.bind(values.list.agg(summary(value))), saw_nan=saw_nan).refused_if(
        times.list.n_unique() < times.list.len(),
        inputs.message("order_by", problem),
    )


def seasonal_changes(y: pl.Expr, season: int) -> pl.Expr:
    """y[t] - y[t - season]. Not by a shift, which Polars allocates however short the series."""
    pairs = (y.len().cast(pl.Int64) - season).clip(0)
    return y.tail(pairs) - y.head(pairs)
