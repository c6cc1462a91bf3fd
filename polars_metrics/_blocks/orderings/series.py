"""A group's rows as a series in time."""

from collections.abc import Callable

import polars as pl

from polars_metrics._blocks.orderings.times import UNSORTED_TEXT, sorts_as_time
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, record
from polars_metrics._core.stat import Stat

REPEATS = "repeats within a group, so the rows have no order. Group by the series as well."
_GAPS = (
    "has gaps, so `season` rows back is not always the same time back. Add the missing times, as "
    "with .upsample(), with a null or a 0 for `y`. To count rows as they are, pass its .dt.epoch()."
)


def is_history(inputs: Inputs) -> pl.Expr:
    if "where" not in inputs.columns:
        return pl.lit(True)
    if inputs.dtype("where") not in (pl.Boolean, pl.Null):
        raise inputs.type_error("where", "must be a condition, such as pl.col('t') < cutoff.")
    return inputs.columns["where"].expr.cast(pl.Boolean)


def over_series(
    inputs: Inputs,
    rows: Rows,
    summary: Callable[[pl.Expr], pl.Expr],
    season: int,
    skip_leading_zeros: bool,
) -> Stat:
    """A summary of `y` in the order of time, with a null for each gap."""
    if (dtype := inputs.dtype("order_by")).is_nested():
        raise inputs.type_error("order_by", "must be a time, a number or text. Pass one column.")
    time, y = inputs.columns["order_by"].expr, item("y")

    # Rows without a time go first, as gaps, where they change nothing.
    series = record(y=rows.masked(inputs.number("y")), time=time).sort_by(time).implode()
    if skip_leading_zeros:
        series = series.list.eval(record(y=from_first_sale(y), time=item("time")))
    flaws = flaws_of_times(y, item("time"), dtype, season)
    flags = {f"flaw{i}": x for i, x in enumerate(flaws.values())}
    facts = record(value=summary(y), saw_nan=y.is_nan().any(), **flags)
    # The List stays out of the scope, which would copy it.
    found = rows.scope.hold(series.list.agg(facts)).struct
    saw_nan = found.field("saw_nan")
    if dtype.is_float():
        saw_nan |= rows.any(time.is_nan())
    value = Stat(found.field("value"), saw_nan=saw_nan)
    for flag, problem in zip(flags, flaws, strict=True):
        value = value.refused_if(found.field(flag), inputs.message("order_by", problem))
    return value


def from_first_sale(y: pl.Expr) -> pl.Expr:
    """Null until the first value other than 0."""
    return pl.when((y != 0).cum_sum() > 0).then(y)


def flaws_of_times(
    y: pl.Expr, time: pl.Expr, dtype: pl.DataType, season: int
) -> dict[str, pl.Expr]:
    """What may be wrong with a sorted series' times, each with the aggregate that shows it."""
    # Once sorted, equal times are neighbours, which is cheaper to see than with a hash table.
    later, earlier = _apart(time, 1)
    flaws = {REPEATS: (later == earlier).any()}
    if dtype in (pl.String, pl.Categorical):
        flaws[UNSORTED_TEXT] = ~sorts_as_time(time)
    if dtype in (pl.Date, pl.Datetime) and season > 1:
        flaws[_GAPS] = _has_uneven_seasons(y, time.to_physical().cast(pl.Int64), season)
    return flaws


def _has_uneven_seasons(y: pl.Expr, time: pl.Expr, season: int) -> pl.Expr:
    """Whether the pairs that are compared lie unequally far apart, by half a step or more.

    Months, leap years and changes of the clock are less uneven. Five weekdays are always a week.
    """
    spans = seasonal_changes(time, season).filter(seasonal_changes(y, season).is_not_null())
    return (spans.max() - spans.min() > (seasonal_changes(time, 1).min() - 1) // 2).fill_null(False)


def seasonal_changes(y: pl.Expr, season: int) -> pl.Expr:
    """y[t] - y[t - season]."""
    later, earlier = _apart(y, season)
    return later - earlier


def _apart(x: pl.Expr, steps: int) -> tuple[pl.Expr, pl.Expr]:
    """x[t] and x[t - steps]. Not by a shift, which Polars allocates however short the series."""
    pairs = (x.len().cast(pl.Int64) - steps).clip(0)
    return x.tail(pairs), x.head(pairs)
