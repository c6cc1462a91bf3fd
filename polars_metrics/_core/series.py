"""A group's rows as a series in time."""

import polars as pl

from polars_metrics._core.rows import Rows


def seasonal_changes(rows: Rows, season: int, skip_leading_zeros: bool) -> pl.Expr:
    """A reference to the List of y[t] - y[t - season], with a null where either is a gap."""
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
    rows.reject_group(
        times.list.agg(value.n_unique() - value.has_nulls() < value.count()),
        "order_by",
        "repeats within a group, so the rows have no order. Group by the series as well.",
    )
    if skip_leading_zeros:
        started = (value != 0).cum_sum() > 0
        values = rows.scope.bind(values.list.eval(pl.when(started).then(value)))
    # Not a shift, which Polars allocates in whole, however short the series.
    pairs = (values.list.len().cast(pl.Int64) - season).clip(0)
    return values.list.slice(values.list.len() - pairs) - values.list.head(pairs)
