"""A table with a row for each segment, model and metric."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from polars_metrics._analysis.arguments import Task
from polars_metrics._core.inputs import Column, column
from polars_metrics._core.scope import Scope, record
from polars_metrics._uncertainty.measurement import Measurement


class TidyTable:
    """Tasks as aggregates: one for those that stream, and one for those that hold rows.

    Apart, since one aggregate that cannot stream takes all the others into memory with it.
    Within each, tasks share their sums, class counts and sorts.
    """

    def __init__(
        self, tasks: Sequence[Task], fields: Callable[[Measurement], Mapping[str, pl.Expr]]
    ) -> None:
        self._tasks = tasks
        names = Scope()
        branches: dict[bool, tuple[Scope, list[pl.Expr]]] = {}
        for place, task in enumerate(tasks):
            measurement = task.measure(Scope(names))
            # Until the table is sorted, `metric` holds the task's place. No key has that name.
            row = record(metric=pl.lit(place, pl.UInt32), **fields(measurement))
            scope, rows = branches.setdefault(measurement.rows.streams, (Scope(names), []))
            scope.absorb(measurement.rows.scope)
            rows.append(row)
        self._aggregates = [scope.close(pl.list(rows)) for scope, rows in branches.values()]

    def over(self, frame: pl.LazyFrame, keys: Mapping[str, Column]) -> pl.LazyFrame:
        """The rows, sorted by key and then in the order of the tasks."""
        by = [key.expr.alias(name) for name, key in keys.items()]
        parts = [
            frame.group_by(by).agg(value=rows) if by else frame.select(value=rows)
            for rows in self._aggregates
        ]
        table = pl.concat(parts).explode("value").unnest("value")
        models = pl.lit([task.model for task in self._tasks])
        metrics = pl.lit([task.metric for task in self._tasks])
        place = pl.col("metric")
        return table.sort(*map(column, keys), place, nulls_last=True).with_columns(
            model=models.list.get(place), metric=metrics.list.get(place)
        )


def row_count(measurement: Measurement) -> pl.Expr:
    return measurement.rows.size.cast(pl.Int64)
