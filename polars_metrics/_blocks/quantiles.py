"""Weighted quantiles of a term, where a whole-number weight equals repeating the row."""

import polars as pl

from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item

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
