"""Summaries: the keys, MODEL, `model`, `metric`, its `place`, and the fields asked for."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from polars_metrics._core.metric import Better
from polars_metrics._core.scope import ColumnScope, record
from polars_metrics._engine.arguments import Entry, by_model
from polars_metrics._engine.checks import checked
from polars_metrics._engine.directions import best_value
from polars_metrics._engine.fields import FIELDS, Summary
from polars_metrics._engine.observations import Observations
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._engine.sums import Aggregation
from polars_metrics._stats.proxy import LABEL


def summarise(
    observations: Observations, fields: Iterable[str], best: Mapping[str, Better] | None = None
) -> pl.LazyFrame:
    """The summaries of each segment, and of the whole if that is observed too, in no order."""
    summariser = Summariser(observations, fields, best)
    parts = [summariser.of(observations.frame, observations.keys).with_columns(is_total=False)]
    if observations.whole is not None:
        parts.append(summariser.of(observations.whole, []).with_columns(is_total=True))
    return pl.concat(parts, how="diagonal")


def in_order(summaries: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """By key, with the total last, and then by model and metric."""
    return summaries.sort("is_total", *keys, MODEL, "place", nulls_last=True)


def with_every_model(request: Request, summaries: pl.LazyFrame) -> pl.LazyFrame:
    """Sorted summaries, in which a model with none of a segment's long rows has `n` 0 there."""
    if not request.is_long:
        return summaries
    summaries, segment = summaries.cache(), ["is_total", *request.stored_keys]
    entry = [MODEL, "model", "metric", "place"]
    grid = summaries.select(segment).unique().join(summaries.select(entry).unique(), how="cross")
    full = grid.join(summaries, on=[*segment, *entry], how="left", nulls_equal=True)
    return in_order(full.with_columns(pl.col("n").fill_null(0)), request.stored_keys)


class Summariser:
    """One query for the metrics that stream, and one for those that hold rows.

    They are apart, since one aggregate that cannot stream takes all the others into memory.
    A model's metrics share a scope, and so their sums, class counts and sorts.
    """

    def __init__(
        self,
        observations: Observations,
        fields: Iterable[str],
        best: Mapping[str, Better] | None = None,
    ) -> None:
        self._observations, self._best = observations, best or {}
        has_proxy = LABEL in observations.entries[0].calls[0].inputs
        self._fields = list(dict.fromkeys([*fields, *["imbalance"] * has_proxy]))
        self._models = [MODEL] * observations.is_stacked
        self._queries: dict[bool, Aggregation] = {}
        for number, entries in enumerate(by_model(observations.entries)):
            self._add(number, entries)

    @property
    def queries(self) -> list[Aggregation]:
        return list(self._queries.values())

    def of(self, frame: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        groups, are_sums = [*keys, *self._models], self._observations.are_sums
        return self._rows(
            x.finish(x.reduced(frame, groups, are_sums), groups) for x in self.queries
        )

    def _add(self, number: int, entries: Sequence[Entry]) -> None:
        names = ColumnScope()
        branches: dict[bool, tuple[ColumnScope, list[pl.Expr]]] = {}
        for place, entry in enumerate(entries):
            own, centre = ColumnScope(names), best_value(self._best.get(entry.metric))
            summary = Summary(entry, self._observations, own, self._fields, centre)
            fields = {x: FIELDS[x].of(summary).cast(FIELDS[x].dtype) for x in self._fields}
            failure = summary.estimate.failure
            fields["failure"] = pl.lit(None, pl.String) if failure is None else failure
            scope, rows = branches.setdefault(own.streams, (ColumnScope(names), []))
            scope.absorb(own)
            rows.append(record(place=pl.lit(place, pl.UInt32), **fields))
        dtypes = [column.dtype for entry in entries for column in entry.columns]
        for streams, (scope, rows) in branches.items():
            query = self._queries.setdefault(streams, Aggregation())
            query.add(number, scope, {"rows": pl.list(rows)}, dtypes)

    def _rows(self, parts: Iterable[pl.LazyFrame]) -> pl.LazyFrame:
        rows = pl.concat(parts).explode("rows").unnest("rows")
        rows = rows.drop("number") if self._models else rows.rename({"number": MODEL})
        metrics = [entry.metric for entry in by_model(self._observations.entries)[0]]
        # Bad data fails here, since Polars would append a whole aggregate to the error.
        return checked(rows, ["failure"]).with_columns(
            model=self._observations.model_name, metric=pl.lit(metrics).list.get(pl.col("place"))
        )
