"""Many models' scopes as one query: their reductions, and then the arithmetic on them."""

import copy
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from polars_metrics._core.scope import ColumnScope, Stage, record
from polars_metrics._engine.merging import merged


@dataclass(frozen=True, eq=False)
class _Stack:
    """Models whose arithmetic is the same, so that it is planned once."""

    stages: list[Stage]
    reads: dict[str, list[str]]
    # For each model, its number and the column of each of its reductions.
    models: list[Stage] = field(default_factory=list)


class Aggregation:
    def __init__(self) -> None:
        # What several models need, such as a sum of the truth, is here once.
        self.reductions: Stage = {}
        self._names: dict[object, str] = {}
        self._stacks: dict[object, _Stack] = {}

    def add(
        self, number: int, scope: ColumnScope, results: Stage, dtypes: Iterable[object]
    ) -> None:
        """One model's results. Models stack only if their inputs have the same `dtypes`."""
        reductions, stages, reads = scope.stages(results)
        arithmetic = tuple((name, x.meta) for stage in stages for name, x in stage.items())
        stack = self._stacks.setdefault((arithmetic, *dtypes), _Stack(stages, reads))
        columns = {name: pl.col(self.column_of(x)) for name, x in reductions.items()}
        stack.models.append({"number": pl.lit(number, pl.UInt32), **columns})

    def column_of(self, reduction: pl.Expr) -> str:
        name = self._names.setdefault(reduction.meta, f"sum{len(self._names)}")
        self.reductions[name] = reduction
        return name

    def reduced(self, frame: pl.LazyFrame, keys: Sequence[str], are_sums: bool) -> pl.LazyFrame:
        """The reductions of each group: from its rows, or from the sums of its parts."""
        if not are_sums:
            return reduce(frame, keys, self.reductions)
        assert self.merging is not None
        return reduce(frame, keys, self.merging[1])

    @functools.cached_property
    def merging(self) -> tuple[Stage, Stage] | None:
        """The reductions of a part, with those that merging needs, and the way to merge each."""
        sums, ways = copy.copy(self), Stage()
        sums.reductions, sums._names = dict(self.reductions), dict(self._names)
        while new := {name: x for name, x in sums.reductions.items() if name not in ways}:
            for name, reduction in new.items():
                if (way := merged(reduction, sums.column_of)) is None:
                    return None
                ways[name] = way
        return sums.reductions, ways

    def finish(self, reduced: pl.LazyFrame, kept: Sequence[str]) -> pl.LazyFrame:
        """A row for each row of the reductions and each model: `kept`, `number` and the results."""
        reduced = reduced.cache() if len(self._stacks) > 1 else reduced
        return pl.concat(_results(reduced, kept, stack) for stack in self._stacks.values())


def reduce(frame: pl.LazyFrame, keys: Sequence[str], reductions: Stage) -> pl.LazyFrame:
    return frame.group_by(keys).agg(**reductions) if keys else frame.select(**reductions)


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
