"""Formulas in two stages: costly statistics of each row, and then arithmetic on their sums.

Polars computes an expression again in each sum that reads it. So a table stores the statistics as
a column first, and hands them to the formula as one more input.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._core.columns import Column, gathered
from polars_metrics._core.inputs import Inputs, all_of
from polars_metrics._core.metric import Call, Selective
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

STATISTICS = "statistics"
# The n-grams of a text take some fifty times its own room.
_BYTES_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class Staged(Selective):
    # Element-wise. It is also computed for the rows that are not counted, and must not fail there.
    of_row: Callable[[Inputs], pl.Expr]
    of_sums: Callable[[pl.Expr, Inputs, Rows], Stat]
    # Whether a row has an input, given its name.
    is_present: Callable[[Inputs, str], pl.Expr]
    # Whether so many sums read the statistics that a bare expression had better hold them.
    has_many_sums: bool = False
    # Whether it counts errors over the length of the truth, and so is undefined for empty texts.
    is_error_rate: bool = False

    def __call__(self, inputs: Inputs, rows: Rows) -> Stat:
        stored = inputs.columns.get(STATISTICS)
        return self.of_sums(self.of_row(inputs) if stored is None else stored.expr, inputs, rows)

    def complete(self, inputs: Inputs) -> pl.Expr:
        needed = (name for name, x in inputs.columns.items() if not x.may_be_null)
        return all_of(self.is_present(inputs, name) for name in needed)

    def condition(self, inputs: Inputs) -> None:
        return None


def statistics_of(call: Call[Column]) -> Column | None:
    if not isinstance(call.formula, Staged):
        return None
    of_row = call.formula.of_row(Inputs(call.metric.name, call.inputs))
    return Column(STATISTICS, of_row, pl.Unknown(), may_be_null=True)


def with_statistics_stored(rows: pl.LazyFrame, statistics: Mapping[str, pl.Expr]) -> pl.LazyFrame:
    """The rows with a column for each of some statistics, worked out a few rows at a time.

    Polars sizes its batches by rows, so one batch of long texts would take gigabytes.
    """
    dtypes = rows.select(**statistics).collect_schema()

    def stored(name: str, of_row: pl.Expr) -> pl.Expr:
        read = sorted(set(of_row.meta.root_names()) & set(rows.collect_schema()))
        if not read:
            return of_row
        compute = functools.partial(_in_slices, of_row)
        return pl.struct(read).map_batches(compute, dtypes[name], is_elementwise=True)

    return rows.with_columns(**{name: stored(name, x) for name, x in statistics.items()})


def _in_slices(of_row: pl.Expr, batch: pl.Series) -> pl.Series:
    rows = batch.struct.unnest()
    step = max(len(rows) * _BYTES_AT_ONCE // max(int(rows.estimated_size()), 1), 1)
    starts = range(0, max(len(rows), 1), step)
    return pl.concat([rows.slice(start, step).select(of_row).to_series() for start in starts])


def with_statistics_held(
    calls: Sequence[Call[Column]],
    others: Mapping[str, Column],
    aggregate: Callable[[Sequence[Call[Column]], Mapping[str, Column]], pl.Expr],
) -> pl.Expr:
    """An aggregate of calls and other columns. Only holding the rows lets it store statistics."""
    columns: dict[tuple[int | None, str], Column] = {(None, k): x for k, x in others.items()}
    for side, call in enumerate(calls):
        if (statistics := statistics_of(call)) is None:
            return aggregate(calls, others)
        columns |= {(side, k): x for k, x in {**call.inputs, STATISTICS: statistics}.items()}

    def of_stored(stored: Mapping[tuple[int | None, str], Column]) -> pl.Expr:
        def of(side: int | None) -> dict[str, Column]:
            return {name: x for (own, name), x in stored.items() if own == side}

        return aggregate([replace(x, inputs=of(side)) for side, x in enumerate(calls)], of(None))

    return gathered(columns, of_stored)
