"""Formulas in two stages: costly statistics of each row, and then arithmetic on their sums.

Polars computes an expression again in each sum that reads it. So a table stores the statistics as
a column first, and hands them to the formula as one more input.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._core.columns import Column, gathered
from polars_metrics._core.inputs import Inputs, all_of
from polars_metrics._core.metric import Call, Selective
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

STATISTICS = "statistics"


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
