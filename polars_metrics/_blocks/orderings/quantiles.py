"""Weighted quantiles of a term, where a whole-number weight equals repeating the row."""

import polars as pl

from polars_metrics._core.evidence import Ranked
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item
from polars_metrics._core.stat import Stat, divide

# A running weight this close to the target is on it: 0.1 + 0.2 is not 0.3 in Float64.
_ROUNDING = 1e-12


def sorted_rows(rows: Rows, value: pl.Expr, **others: pl.Expr) -> pl.Expr:
    """For `scope.hold`: List of Struct {value, weight, ...} of the counted rows, by value."""
    records = rows.gather(value=value, **others)
    return records.list.eval(pl.element().sort_by(item("value")))


def quantile(rows: Rows, term: pl.Expr, level: float) -> pl.Expr:
    """For `scope.hold`: a constant with the least pinball loss; the midpoint, for a median."""
    if rows.weight is None:
        masked = rows.masked(term)
        return masked.median() if level == 0.5 else masked.quantile(level, "equiprobable")
    running, target = item("weight").cum_sum(), level * item("weight").sum()
    low = item("value").filter(running >= target * (1 - _ROUNDING)).first()
    high = item("value").filter(running > target * (1 + _ROUNDING)).first()
    return sorted_rows(rows, term).list.agg(low / 2 + high.fill_null(item("value").last()) / 2)


def linear_quantiles(values: pl.Expr, weights: pl.Expr, steps: pl.Expr, count: int) -> pl.Expr:
    """The quantiles of sorted values at `steps / count`, as if each were repeated by its weight."""
    # Weights below 1 cannot be repeats, so then the lightest row counts as one.
    running = (weights / weights.min().clip(upper_bound=1)).cum_sum()
    place = steps * (running.last() - 1)
    whole = divide(place, count).floor()
    below, above = (
        values.append(values.last()).gather(running.search_sorted(whole + x, "right"))
        for x in (0, 1)
    )
    return between(below, above, place - whole * count, count)


def between(below: pl.Expr, above: pl.Expr, part: pl.Expr, count: int) -> pl.Expr:
    """`part / count` of the way up. It is exact for whole numbers, and never NaN for infinite."""
    return (below + divide((above - below) * part, count)).fill_nan(below)


def median(rows: Rows, term: pl.Expr) -> Stat:
    def interpolated(share: pl.Expr, row_weight: pl.Expr) -> pl.Expr:
        """As if a row of weight w were w / `row_weight` rows, with straight lines between them."""
        place = rows.scope.bind((share * rows.total.expr / row_weight - 0.5).clip(0))
        below, above = (_value_at(rows, term, (place.floor() + x) * row_weight) for x in (0.5, 1.5))
        below = rows.scope.bind(below)
        return rows.scope.bind(below + (above - below) * (place % 1))

    value = rows.scope.hold(quantile(rows, term, 0.5))
    return Stat(value).with_evidence(ranked=Ranked(interpolated, term))


def _value_at(rows: Rows, term: pl.Expr, weight: pl.Expr) -> pl.Expr:
    """The value of the row that has this much weight before it in the order, or the last."""
    if rows.weight is None:
        values, index = rows.scope.bind(rows.column(term).list.sort()), weight.floor()
    else:
        records = rows.scope.hold(sorted_rows(rows, term))
        values = rows.scope.bind(records.list.eval(item("value")))
        running = rows.scope.bind(records.list.eval(item("weight").cum_sum()))
        index = (running - weight).list.eval(pl.element() <= 0).list.sum()
    index = pl.min_horizontal(
        index.cast(pl.Int64, strict=False), values.list.len().cast(pl.Int64) - 1
    )
    return values.list.get(index, null_on_oob=True)
