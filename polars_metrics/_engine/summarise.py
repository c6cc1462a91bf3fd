"""From observations to a row for each segment, model and metric.

It has `is_total`, the keys, MODEL, `model`, `metric`, its `place`, and the fields asked for.
"""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_metrics._core.metric import Better
from polars_metrics._core.scope import ColumnScope, record
from polars_metrics._engine.aggregation import Aggregation, Source
from polars_metrics._engine.blame import Blame
from polars_metrics._engine.directions import best_value
from polars_metrics._engine.fields import FIELDS, Summary
from polars_metrics._engine.observations import Observations
from polars_metrics._engine.request import MODEL, Entry, by_model


def summarise(
    observations: Observations, fields: Sequence[str], best: Mapping[str, Better] | None = None
) -> pl.LazyFrame:
    """The summaries of each segment, and of the whole if that is asked for too, in no order."""
    request = observations.request
    summariser = Summariser.of(observations, fields, best)
    has_total = request.has_total and bool(request.keys)
    return summariser.summaries(observations.source, request.stored_keys, has_total)


def in_order(summaries: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """By key, with the total last, and then by model and metric."""
    return summaries.sort("is_total", *keys, MODEL, "place", nulls_last=True)


class Summariser:
    """One query for the metrics that stream, and one for those that hold rows.

    They are apart, since one aggregate that cannot stream takes all the others into memory.
    A model's metrics share a scope, and so their sums, class counts and sorts.
    """

    @staticmethod
    def of(
        observations: Observations, fields: Sequence[str], best: Mapping[str, Better] | None = None
    ) -> "Summariser":
        """Built once for a request and its copies, since that takes as long as a small query."""
        request, best = observations.request, best or {}
        calls = tuple(call for entry in observations.entries for call in entry.calls)
        key = calls, observations.design, request.settings, tuple(fields), tuple(best.items())
        if key not in request.plans:
            request.plans[key] = Summariser(observations, fields, best)
        found: Summariser = request.plans[key]
        return found

    def __init__(
        self, observations: Observations, fields: Sequence[str], best: Mapping[str, Better]
    ) -> None:
        request, models = observations.request, by_model(observations.entries)
        self._blame, self._models = Blame(request), [MODEL] * observations.is_stacked
        metric = pl.lit([entry.metric for entry in models[0]]).list.get(pl.col("place"))
        self._names = {"model": request.model_name, "metric": metric}
        self._queries = {True: Aggregation(observations.cell), False: Aggregation()}
        for number, entries in enumerate(models):
            self._add(number, entries, observations, fields, best)
        self.queries = [query for query in self._queries.values() if query.reductions]

    def summaries(
        self, source: Source, keys: Sequence[str], has_total: bool = False
    ) -> pl.LazyFrame:
        groups, parts = [*keys, *self._models], []
        for query in self.queries:
            reduced = query.reduced(source, groups, self._models if has_total else None)
            flagged = (x.with_columns(is_total=bool(place)) for place, x in enumerate(reduced))
            together = pl.concat(flagged, how="diagonal_relaxed")
            parts.append(query.finish(together, ["is_total", *groups]))
        rows = pl.concat(parts)
        rows = rows.drop("number") if self._models else rows.rename({"number": MODEL})
        # Before the fields are columns, so that no filter on one can pass over a failure.
        return self._blame.failing(rows).explode("rows").unnest("rows").with_columns(**self._names)

    def _add(
        self,
        number: int,
        entries: Sequence[Entry],
        observations: Observations,
        fields: Sequence[str],
        best: Mapping[str, Better],
    ) -> None:
        names, has_interval = ColumnScope(), any(FIELDS[name].needs_interval for name in fields)
        branches: dict[bool, tuple[ColumnScope, list[pl.Expr], list[pl.Expr]]] = {}
        for place, entry in enumerate(entries):
            own, centre = ColumnScope(names), best_value(best.get(entry.metric))
            with self._blame.of(entry):
                summary = Summary(entry, observations, own, has_interval, centre)
            values = {x: FIELDS[x].of(summary).cast(FIELDS[x].dtype) for x in fields}
            messages = summary.failures
            scope, rows, failures = branches.setdefault(own.streams, (ColumnScope(names), [], []))
            scope.absorb(own)
            rows.append(record(place=pl.lit(place, pl.UInt32), **values))
            failures += messages
        dtypes = [column.dtype for entry in entries for column in entry.columns]
        for streams, (scope, rows, failures) in branches.items():
            failure = pl.coalesce(*failures, pl.lit(None, pl.String))
            self._queries[streams].add(
                number, scope, {"rows": pl.list(rows), "failure": failure}, dtypes
            )
