"""Reductions that merge: those of a whole group follow from those of its parts.

The parts may be the segments of a total, the partitions of Dask, or the clusters of an interval.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_metrics._core.scope import ByCell, Stage
from polars_metrics._engine.batches import Query, bounded

_CELL, _LONE = "cell", "lone row"


@dataclass(frozen=True, eq=False)
class Sums:
    """Counts, sums, extremes, means and centred moments, by the names of their columns."""

    from_rows: Stage
    from_parts: Stage
    # The Lists with an entry for each cell, and the cluster or time that makes the cells.
    from_cells: Stage
    cell: pl.Expr | None

    @staticmethod
    def of(
        reductions: Stage,
        by_cell: Mapping[str, ByCell],
        cell: pl.Expr | None = None,
        times: pl.Expr | None = None,
    ) -> "Sums | None":
        """None if some reduction needs the rows. With `times`, a part counts that many times."""
        by_cell = {} if cell is None else by_cell
        own = {name: x for name, x in reductions.items() if name not in by_cell}
        names = {x.meta: name for name, x in own.items()}

        def column_of(reduction: pl.Expr) -> pl.Expr:
            name = names.setdefault(reduction.meta, f"part{len(names)}")
            own[name] = reduction
            return pl.col(name)

        lists = {
            name: (pl.col(_CELL) if entry is None else column_of(entry))
            .filter(column_of(count) > 0)
            .implode()
            for name, (count, entry) in by_cell.items()
        }
        merged = Stage()
        # Merging a variance asks for a count and a mean, which must be merged too.
        while new := {name: x for name, x in own.items() if name not in merged}:
            for name, reduction in new.items():
                if (way := _merged(reduction, column_of, times)) is None:
                    return None
                merged[name] = way
        return Sums(own, merged, lists, cell if lists else None)

    def of_rows(self, rows: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """A row for each group, or for each of its cells."""
        return reduce(self._in_cells(rows), self._with_cell(keys), self.from_rows)

    def of_scan(self, rows: pl.LazyFrame, keys: Sequence[str], at_once: Query) -> pl.LazyFrame:
        """Like `at_once(rows)`, which gives some of the columns of `of_rows`, for any groups."""
        group = [*map(pl.col, keys), *([] if self.cell is None else [self.cell.alias(_CELL)])]
        read = [*group, *self.from_rows.values()]
        rows = rows.select(sorted({name for x in read for name in x.meta.root_names()}))
        sums_of, merge = (functools.partial(x, keys=keys) for x in (self.of_rows, self.merge))
        return bounded(rows, keys, pl.struct(group).hash(), at_once, sums_of, merge)

    def of_parts(self, parts: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """The same from parts that know nothing of cells, though each lies within one."""
        return parts if self.cell is None else self.merge(self._in_cells(parts), keys)

    def merge(self, parts: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """The same, from several such frames in one."""
        return reduce(parts, self._with_cell(keys), self.from_parts)

    def of_groups(self, parts: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """All the reductions of each group, from its parts."""
        return reduce(parts, keys, self.from_parts | self.from_cells)

    def _in_cells(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        if self.cell is None:
            return rows
        lone = pl.col(_CELL).is_null().map_batches(_apart, pl.UInt64, is_elementwise=True)
        return rows.with_columns(self.cell.alias(_CELL)).with_columns(lone.alias(_LONE))

    def _with_cell(self, keys: Sequence[str]) -> Sequence[str]:
        return keys if self.cell is None else [*keys, _CELL, _LONE]


def reduce(frame: pl.LazyFrame, keys: Sequence[str], reductions: Stage) -> pl.LazyFrame:
    return frame.group_by(keys).agg(**reductions) if keys else frame.select(**reductions)


def _apart(is_lone: pl.Series) -> pl.Series:
    """A key of its own for each row with no cluster, in any batch or partition.

    A row index would do in one query, but would keep a filter from reaching the scan.
    """
    if not is_lone.any():
        return pl.zeros(len(is_lone), pl.UInt64, eager=True)
    keys = np.random.default_rng().integers(1, 2**64, len(is_lone), np.uint64)
    return pl.Series(keys) * is_lone.cast(pl.UInt64)


def _merged(
    reduction: pl.Expr, column_of: Callable[[pl.Expr], pl.Expr], times: pl.Expr | None
) -> pl.Expr | None:
    """An aggregate over the parts, or None. `column_of` gives a reduction of each part."""

    def repeated(amount: pl.Expr) -> pl.Expr:
        return amount if times is None else amount * times

    own, is_same = column_of(reduction), reduction.meta.eq
    if is_same(pl.len()):
        return repeated(own.cast(pl.Int64)).sum()
    operands = reduction.meta.pop()
    x, y = operands[-1], operands[0]
    if is_same(x.count()):
        return repeated(own.cast(pl.Int64)).sum()
    if is_same(x.sum()):
        return repeated(own).sum()
    for way in (pl.Expr.min, pl.Expr.max, pl.Expr.first):
        if is_same(way(x)):
            return way(own)
    is_mean = is_same(x.mean())
    if not (is_mean or is_same(x.var(ddof=0)) or is_same(pl.cov(x, y, ddof=0))):
        return None
    count = repeated(column_of(x.count()).cast(pl.Float64))
    size = count.sum().replace(0, None)
    if is_mean:
        # From sums, which cost less than means where there are very many parts.
        return repeated(column_of(x.cast(pl.Float64).sum())).sum() / size

    def mean(of_parts: pl.Expr) -> pl.Expr:
        return pl.when(count > 0).then(of_parts * count).sum() / size

    # Taken about the mean of the whole, so that a large offset costs no digits.
    a, b = (column_of(operand.mean()) for operand in (x, y))
    return mean(own + (a - mean(a)) * (b - mean(b)))
