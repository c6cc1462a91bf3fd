"""A group's rows as a series in time."""

from collections.abc import Callable

import polars as pl

from polars_metrics._core.inputs import Inputs
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, record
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
    time, y = inputs.columns["order_by"].expr, item("y")

    # Rows without a time go first, as gaps, where they change nothing.
    series = record(y=rows.masked(inputs.number("y")), time=time).sort_by(time).implode()
    if skip_leading_zeros:
        started = (y != 0).cum_sum() > 0
        series = series.list.eval(record(y=pl.when(started).then(y), time=item("time")))
    # Once sorted, equal times are neighbours, which is cheaper to see than with a hash table.
    later, earlier = _apart(item("time"), 1)
    facts = record(value=summary(y), saw_nan=y.is_nan().any(), repeats=(later == earlier).any())
    # The List stays out of the scope, which would copy it.
    found = rows.scope.hold(series.list.agg(facts)).struct
    saw_nan = found.field("saw_nan")
    if inputs.dtype("order_by").is_float():
        saw_nan |= rows.any(time.is_nan())
    problem = "repeats within a group, so the rows have no order. Group by the series as well."
    return Stat(found.field("value"), saw_nan=saw_nan).refused_if(
        found.field("repeats"), inputs.message("order_by", problem)
    )


def seasonal_changes(y: pl.Expr, season: int) -> pl.Expr:
    """y[t] - y[t - season]."""
    later, earlier = _apart(y, season)
    return later - earlier


def _apart(x: pl.Expr, steps: int) -> tuple[pl.Expr, pl.Expr]:
    """x[t] and x[t - steps]. Not by a shift, which Polars allocates however short the series."""
    pairs = (x.len().cast(pl.Int64) - steps).clip(0)
    return x.tail(pairs), x.head(pairs)
