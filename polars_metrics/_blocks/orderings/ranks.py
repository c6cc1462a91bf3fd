"""Ranks of a group's values, as Lists in the order of its counted rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from polars_metrics._core.inputs import Inputs
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope

# Chosen in the simulation: the step where nothing ties, times the number of rows.
_LEAST_STEP = 0.8


def read_ordered(inputs: Inputs, name: str) -> pl.Expr:
    """A number that is only compared. Long integers and Decimals keep all their digits."""
    as_float, column = inputs.bounded(name), inputs.columns[name]
    is_wide = column.dtype in (pl.Int64, pl.UInt64, pl.Int128, pl.UInt128, pl.Decimal)
    return column.expr.to_physical() if is_wide else as_float


@dataclass(frozen=True, eq=False)
class Ranks:
    """Each method gives a List with an entry for each of the values."""

    scope: Scope
    values: pl.Expr

    @staticmethod
    def of(rows: Rows, term: pl.Expr) -> "Ranks":
        return Ranks(rows.scope, rows.column(term))

    @property
    def below(self) -> pl.Expr:
        """How many values are lower, as UInt64."""
        return self._each(_rank("min") - 1)

    @property
    def above(self) -> pl.Expr:
        """How many values are higher, as UInt64."""
        return self._each(_rank("min", descending=True) - 1)

    def reversed(self) -> "Ranks":
        return Ranks(self.scope, self.above)

    def lead(self, masses: pl.Expr | None = None) -> pl.Expr:
        """The mass of the lower values less that of the higher: twice the centred midrank."""
        if masses is None:
            twice = self._each(2 * pl.element().rank("average") - 1)
            return self.scope.bind(twice - self.values.list.len())
        running = self._running(masses)
        higher = running.list.last() - running.list.gather(self._each(_rank("max")))
        return self.scope.bind(running.list.gather(self.below) - higher)

    def mass_below(self, masses: pl.Expr) -> pl.Expr:
        return self.scope.bind(self._running(masses).list.gather(self.below))

    def _running(self, masses: pl.Expr) -> pl.Expr:
        """The mass of the lowest 0, 1, 2 and so on of the values."""
        in_order = masses.list.gather(self._each(pl.element().arg_sort()))
        return self.scope.bind(pl.concat_list(0.0, in_order).list.eval(pl.element().cum_sum()))

    def _each(self, value: pl.Expr) -> pl.Expr:
        return self.scope.bind(self.values.list.eval(value))


def rank_step(
    rows: Rows, sides: Sequence[Ranks], row_weight: pl.Expr, *, halved: Ranks | None = None
) -> pl.Expr:
    """How far one more row could move a correlation of ranks, which runs from -1 to 1.

    A row on the wrong side of a large tie passes all of it at once, and a small sample may have
    no such row. Without ties, the sample shows its near misses, and less needs to be assumed.

    The metric divides by the untied pairs of its `sides`, so their ties magnify a row without
    limit. The ties of `halved` count half and stay in the divisor, so theirs do not.
    """
    shares, total = row_shares(rows), rows.total.expr.clip(row_weight)

    def untied_in(x: Ranks) -> pl.Expr:
        passed = floats(x.below) / total if shares is None else x.mass_below(shares)
        return 2 * list_mean(rows, passed)

    limited = [] if halved is None else [untied_in(halved).clip(0.5)]
    untied = rows.scope.bind(pl.min_horizontal(*map(untied_in, sides), *limited))
    odds_of_tie = (1 - untied).clip(0) / untied
    return ((2 * odds_of_tie.sqrt()).clip(_LEAST_STEP) * row_weight / total).clip(upper_bound=2)


def row_shares(rows: Rows) -> pl.Expr | None:
    """A List of each row's share of the weight, if there are weights."""
    if rows.weight is None:
        return None
    return rows.scope.bind(rows.column(rows.weight) / rows.total.expr)


def list_mean(rows: Rows, values: pl.Expr) -> pl.Expr:
    """The weighted mean of a List with an entry for each counted row."""
    shares = row_shares(rows)
    return values.list.mean() if shares is None else (values * shares).list.sum()


def floats(counts: pl.Expr) -> pl.Expr:
    return counts.cast(pl.List(pl.Float64))


def _rank(method: Literal["min", "max"], *, descending: bool = False) -> pl.Expr:
    return pl.element().rank(method, descending=descending).cast(pl.UInt64)
