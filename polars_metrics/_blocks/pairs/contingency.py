"""Two clusterings of a group's rows, crossed. Only the cells that occur are kept."""

import functools
from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._blocks.by_row import slope_with_itself, with_influence, with_itself
from polars_metrics._blocks.labels.declared import is_text
from polars_metrics._blocks.tally import tally
from polars_metrics._core.inputs import Inputs, is_number
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, record
from polars_metrics._core.stat import ONE, Stat, nonzero


@dataclass(frozen=True, eq=False)
class Partition:
    """A split of the rows into parts: by one clustering, by both at once, or not at all."""

    rows: Rows
    # A List of Struct {weight, own}: each part's weight, and its pairs of a row with itself.
    parts: pl.Expr
    # A List with, for each counted row, the weight of its part. Only an interval computes it.
    at_rows: pl.Expr

    @property
    def count(self) -> pl.Expr:
        return self.parts.list.len().cast(pl.Float64)

    @property
    def pairs(self) -> Stat:
        """The ordered pairs of observations that share a part. As floats they cannot wrap."""
        rows, weight = self.rows, item("weight")
        pairs = self.parts.list.agg((weight * weight - item("own")).sum())

        def influence() -> pl.Expr:
            own = ONE if rows.weight is None else rows.column(slope_with_itself(rows, rows.weight))
            return self.at_rows * 2 - own

        return with_influence(rows, pairs, influence)

    @property
    def entropy(self) -> Stat:
        """In nats. A difference of logarithms makes it exactly 0 for one part."""
        weight, total = item("weight"), nonzero(self.rows.total.expr)
        nats = self.parts.list.agg((weight * (weight.sum().log() - weight.log())).sum())
        entropy = self.rows.scope.bind(nats / total)
        surprise = (self.at_rows / total).list.eval(-pl.element().log())
        return with_influence(self.rows, entropy, lambda: (surprise - entropy) / total)


class Contingency:
    def __init__(self, inputs: Inputs, rows: Rows) -> None:
        self.rows = rows
        labels = {name: rows.masked(_cluster(inputs, name)) for name in ("y_true", "y_pred")}
        self._labels = labels
        self._records = rows.scope.hold(rows.gather(**labels))
        self.cells = self._split_by("y_true", "y_pred")
        self.classes, self.clusters = self._split_by("y_true"), self._split_by("y_pred")

    @property
    def whole(self) -> Partition:
        sums = record(weight=item("weight").sum(), own=item("own").sum())
        at_rows = self.rows.column(ONE) * self.rows.total.expr
        return Partition(self.rows, self.classes.parts.list.eval(sums), at_rows)

    def entropy_given(self, known: Partition) -> Stat:
        """What is left of the other clustering's entropy. Exactly 0 where no part is divided."""
        left = self.cells.entropy - known.entropy
        exact = left.expr.clip(0) * (self.cells.count > known.count)
        return replace(left, expr=self.rows.scope.bind(exact))

    def _split_by(self, *keys: str) -> Partition:
        rows = self.rows
        if rows.weight is None:
            labels = {key: self._labels[key] for key in keys}
            key = labels[keys[0]] if len(keys) == 1 else record(**labels)
            sizes = rows.scope.hold(key.filter(rows.counted).unique_counts().implode())
            size = pl.element().cast(pl.Float64)
            parts = sizes.list.eval(record(weight=size, own=size))
        elif len(keys) == 2:
            parts = self._weighted_cells
        else:
            parts = tally(self._weighted_cells, keys, ["weight", "own"])
        at_rows = self._records.list.eval(item("weight").sum().over(list(map(item, keys))))
        return Partition(rows, rows.scope.bind(parts), rows.scope.bind(at_rows))

    @functools.cached_property
    def _weighted_cells(self) -> pl.Expr:
        with_own = pl.element().struct.with_fields(own=with_itself(self.rows, item("weight")))
        cells = tally(self._records.list.eval(with_own), list(self._labels), ["weight", "own"])
        return self.rows.scope.bind(cells)


def _cluster(inputs: Inputs, name: str) -> pl.Expr:
    label, dtype = inputs.columns[name].expr, inputs.dtype(name)
    if not is_text(dtype) and not is_number(dtype):
        raise inputs.type_error(
            name, "must name each row's cluster with a Boolean, a number or text. Cast it first."
        )
    if dtype.is_float():
        label = label.cast(pl.Float64)
    if dtype.is_float() or dtype.is_decimal():
        is_fraction = label != label.floor()
        inputs.reject(
            is_fraction | label.is_infinite() if dtype.is_float() else is_fraction,
            name,
            "holds a value that is not a whole number, so it names no cluster. "
            "Put a measurement into bins first, as with qcut.",
        )
    return label.cast(pl.Int8) if dtype == pl.Null else label
