"""A group's rows as a series in time."""

import polars as pl

from polars_metrics._core.rows import Rows


def series_of(rows: Rows, skip_leading_zeros: bool) -> pl.Expr:
    """A reference to the List of `y` in the order of time, with a null for each gap."""
    time = rows.columns["order_by"]
    if time.dtype.is_nested():
        raise rows.type_error("order_by", "must be a time, a number or text. Pass one column.")
    if "where" in rows.columns:
        if rows.columns["where"].dtype not in (pl.Boolean, pl.Null):
            raise rows.type_error("where", "must be a condition, such as pl.col('t') < cutoff.")
        rows.keep(rows.columns["where"].expr.cast(pl.Boolean))
    y = rows.masked(rows.number("y"))

    # Rows without a time go first, as gaps, where they change nothing.
    times = rows.scope.hold(time.expr.implode())
    values = rows.scope.hold(y.sort_by(time.expr).implode())
    value = pl.element()
    rows.nan_if(values.list.agg(value.is_nan().any()), of=["y"])
    rows.reject_group(
        times.list.agg(value.n_unique() - value.has_nulls() < value.count()),
        "order_by",
        "repeats within a group, so the rows have no order. Group by the series as well.",
    )
    if skip_leading_zeros:
        started = (value != 0).cum_sum() > 0
        values = rows.scope.bind(values.list.eval(pl.when(started).then(value)))
    return values


def seasonal_changes(y: pl.Expr, season: int) -> pl.Expr:
    """y[t] - y[t - season]. Not by a shift, which Polars allocates however short the series."""
    pairs = (y.len().cast(pl.Int64) - season).clip(0)
    return y.tail(pairs) - y.head(pairs)
