"""Many models' scopes as one query: their reductions, and then the arithmetic on them."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_metrics._core.scope import ByCell, ColumnScope, Stage, record
from polars_metrics._engine.batches import Query
from polars_metrics._engine.sums import Sums, reduce


@dataclass(frozen=True, eq=False)
class Source:
    """What a query reads: rows, or the Sums of parts of them."""

    frame: pl.LazyFrame
    are_sums: bool = False
    # The rows of the total, where they are not those of the segments.
    whole: pl.LazyFrame | None = None
    is_large_scan: bool = False


@dataclass(frozen=True, eq=False)
class _Stack:
    """Models whose arithmetic is the same, so that it is planned once."""

    stages: list[Stage]
    reads: dict[str, list[str]]
    # For each model, its number and the column of each of its reductions.
    models: list[Stage] = field(default_factory=list)


class Aggregation:
    def __init__(self, cell: pl.Expr | None = None) -> None:
        """With the cluster or time of each row as `cell`, the rows are summed by it first."""
        # What several models need, such as a sum of the truth, is here once.
        self.reductions: Stage = {}
        self._names: dict[object, str] = {}
        self._stacks: dict[object, _Stack] = {}
        self._cell, self._by_cell = cell, dict[str, ByCell]()

    def add(
        self, number: int, scope: ColumnScope, results: Stage, dtypes: Iterable[object]
    ) -> None:
        """One model's results. Models stack only if their inputs have the same `dtypes`."""
        reductions, stages, reads = scope.stages(results)
        arithmetic = tuple((name, x.meta) for stage in stages for name, x in stage.items())
        stack = self._stacks.setdefault((arithmetic, *dtypes), _Stack(stages, reads))
        names = {name: self.column_of(x) for name, x in reductions.items()}
        self._by_cell |= {names[name]: x for name, x in scope.by_cell.items() if name in names}
        columns = {name: pl.col(stored) for name, stored in names.items()}
        stack.models.append({"number": pl.lit(number, pl.UInt32), **columns})

    def column_of(self, reduction: pl.Expr) -> str:
        name = self._names.setdefault(reduction.meta, f"sum{len(self._names)}")
        self.reductions[name] = reduction
        return name

    @functools.cached_property
    def sums(self) -> Sums | None:
        return Sums.of(self.reductions, self._by_cell, self._cell)

    def reduced(
        self, source: Source, keys: Sequence[str], of_total: Sequence[str] | None = None
    ) -> list[pl.LazyFrame]:
        """The reductions of each group of `keys`, and then of each group of the total's keys.

        The source is read once, so that the total agrees with its segments.
        """
        if source.whole is not None and of_total is not None:
            whole = Source(source.whole, source.are_sums)
            return [*self.reduced(source, keys), *self.reduced(whole, of_total)]
        groupings, frame = [keys] if of_total is None else [keys, of_total], source.frame
        has_parts = source.are_sums or of_total is not None or self._cell is not None
        sums = self.sums if has_parts else None
        if sums is None and of_total is None:
            return [self._of_rows(source, keys, lambda rows: reduce(rows, keys, self.reductions))]
        if sums is None:
            frame = frame.cache()
            return [reduce(frame, each, self.reductions) for each in groupings]
        if not source.are_sums:
            frame = self._of_rows(source, keys, functools.partial(sums.of_rows, keys=keys))
        frame = frame if of_total is None else frame.cache()
        return [sums.of_groups(frame, each) for each in groupings]

    def _of_rows(self, source: Source, keys: Sequence[str], query: Query) -> pl.LazyFrame:
        sums = self.sums if source.is_large_scan else None
        if sums is None or (not keys and sums.cell is None):
            return query(source.frame)
        return sums.of_scan(source.frame, keys, query)

    def finish(self, reduced: pl.LazyFrame, kept: Sequence[str]) -> pl.LazyFrame:
        """A row for each row of the reductions and each model: `kept`, `number` and the results."""
        reduced = reduced.cache() if len(self._stacks) > 1 else reduced
        return pl.concat(_results(reduced, kept, stack) for stack in self._stacks.values())


def stacked(frame: pl.LazyFrame, kept: Sequence[str], rows: Sequence[Stage]) -> pl.LazyFrame:
    """Each of the frame's rows as several."""
    if len(rows) == 1:
        return frame.with_columns(**rows[0]).select(*kept, *rows[0])
    records = pl.list([record(**row) for row in rows])
    return frame.select(*kept, records=records).explode("records").unnest("records")


def _results(reduced: pl.LazyFrame, kept: Sequence[str], stack: _Stack) -> pl.LazyFrame:
    frame, present = stacked(reduced, kept, stack.models), set(stack.models[0]) - {"number"}
    last_read = {
        read: place
        for place, stage in enumerate(stack.stages)
        for name in stage
        for read in stack.reads[name]
    }
    for place, stage in enumerate(stack.stages[:-1]):
        present |= stage.keys()
        # A List of a group's rows is freed as soon as nothing reads it.
        spent = sorted(name for name in present if last_read.get(name, 0) <= place)
        frame, present = frame.with_columns(**stage).drop(spent), present - set(spent)
    return frame.select(*kept, "number", **stack.stages[-1])
