"""Stats whose derivative is a List with a value for each counted row."""

from collections.abc import Callable

import polars as pl

from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import ONE, Slope, Stat


def with_influence(rows: Rows, value: pl.Expr, influence: Callable[[], pl.Expr]) -> Stat:
    """A value, and how it moves with each row's weight. The List is built only for an interval."""
    value = rows.scope.bind(value)
    return Stat(value, lambda: [Slope(rows.scope.bind(influence()), value, ONE, to_rows=_as_is)])


def sum_of_rows(rows: Rows, terms: pl.Expr) -> Stat:
    """The weighted sum of a List with a term for each counted row."""
    terms = rows.scope.bind(terms)
    weighted = terms if rows.weight is None else terms * rows.column(rows.weight)
    return with_influence(rows, weighted.list.sum(), lambda: terms)


def with_itself(rows: Rows, weight: pl.Expr) -> pl.Expr:
    """Of the weight^2 ordered pairs within one row, those that pair an observation with itself.

    A whole number w is w repeats, which make w (w - 1) pairs. A lighter row than 1 makes none,
    and nor does one with a sampling weight.
    """
    return weight * rows.one_copy(weight)


def slope_with_itself(rows: Rows, weight: pl.Expr) -> pl.Expr:
    """The derivative of `with_itself`."""
    return pl.when(weight < 1).then(2 * weight).otherwise(1.0) if rows.has_copies else 2 * weight


def _as_is(influences: pl.Expr) -> pl.Expr:
    return influences
