"""Ranks of a group's values, as Lists in the order of its counted rows."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from polars_metrics._core.inputs import Inputs
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope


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


def floats(counts: pl.Expr) -> pl.Expr:
    return counts.cast(pl.List(pl.Float64))


def _rank(method: Literal["min", "max"], *, descending: bool = False) -> pl.Expr:
    return pl.element().rank(method, descending=descending).cast(pl.UInt64)
