"""The ways from bound rows to summaries. Each may go by sums of parts, which Dask merges."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._core.metric import Better
from polars_metrics._engine import approximate
from polars_metrics._engine.aggregation import Aggregation, Source
from polars_metrics._engine.batches import Query, summed
from polars_metrics._engine.fields import FIELDS
from polars_metrics._engine.observe import observe, rows_of
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._engine.stored.reading import each_entry, summaries_of
from polars_metrics._engine.summarise import Summariser, summarise
from polars_metrics._engine.units import unit_query


@dataclass(frozen=True, eq=False)
class Route:
    """Some of a request's metrics and models, which are summarised together and exactly."""

    request: Request
    fields: Sequence[str]
    best: Mapping[str, Better]

    def of_rows(self, rows: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        return self._summaries(rows_of(self.request, rows), models)

    def of_sums(self, sums: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        return self._summaries(Source(sums, are_sums=True), models)

    def merging(self) -> tuple[Query, Query] | None:
        """From bound rows to their sums, and from the sums of several parts to those of all."""
        query, *others = self._queries()
        if others or (sums := query.sums) is None:
            return None
        keys = [*self.request.stored_keys, *self.request.grouping]
        return functools.partial(sums.of_rows, keys=keys), functools.partial(sums.merge, keys=keys)

    def why_no_merge(self) -> str:
        request = self.request
        alone = (
            replace(self, request=request.narrowed(request.keys, [x])) for x in request.choices
        )
        [name] = next(each for each in alone if each.merging() is None).request.choices
        cure = "Use pl.scan_parquet."
        if all(approximate.can_count(calls[name]) for calls in request.models.values()):
            cure = "In evaluate, compare_groups and monitor, pass approximate=True."
        elif request.choices[name].metric.streams:
            cure = "Declare a few classes with labels=, and leave `method` as it is."
        return f"`{name}` is not made of sums here. {cure}"

    @property
    def _counts_rows(self) -> bool:
        return any(FIELDS[name].counts_rows for name in self.fields)

    def _summaries(self, source: Source, models: pl.LazyFrame | None) -> pl.LazyFrame:
        observed = observe(self.request, source, counts_rows=self._counts_rows, models=models)
        return summarise(observed, self.fields, self.best)

    def _queries(self) -> Sequence[Aggregation]:
        """Those that read the rows."""
        request = self.request
        if request.units is not None:
            return [unit_query(request, request.units, self._counts_rows)]
        observed = observe(request, Source(pl.LazyFrame()))
        return Summariser.of(observed, self.fields, self.best).queries


class Counted(Route):
    """The metrics of one score, from counts of its rounded values."""

    def of_rows(self, rows: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        """In batches, since each segment has thousands of counts."""
        sums_of, merge = self.merging()
        read = [x.expr for x in self.request.entries[0].columns if not x.is_literal]
        names = {name for expr in read for name in expr.meta.root_names()}
        rows = rows.select(*self.request.stored_keys, *self.request.grouping, *sorted(names))
        counts = functools.partial(summed, rows, sums_of, merge)
        return self.of_sums(pl.defer(counts, schema=sums_of(rows).collect_schema()))

    def of_sums(self, sums: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        return summarise(approximate.observe_cells(self.request, sums), self.fields, self.best)

    def merging(self) -> tuple[Query, Query]:
        keys, call = (
            [*self.request.stored_keys, *self.request.grouping],
            self.request.entries[0].calls[0],
        )
        cells = functools.partial(approximate.cells, call=call, keys=keys)
        return cells, functools.partial(approximate.merge, keys=keys)


class _OfStored(Route):
    """One metric of one model, from its stored sums."""

    def of_rows(self, rows: pl.LazyFrame, models: pl.LazyFrame | None = None) -> pl.LazyFrame:
        return summaries_of(self.request, rows, self.fields, self.best)


def routes(request: Request, fields: Sequence[str], best: Mapping[str, Better]) -> list[Route]:
    """With `approximate`, each score that is counted has a route of its own."""
    if request.stored is not None:
        return [_OfStored(each, fields, best) for each in each_entry(request)]
    if not request.is_approximate:
        return [Route(request, fields, best)]
    models, has_interval = request.models.values(), any(FIELDS[x].needs_interval for x in fields)
    rough = [x for x in request.choices if all(approximate.can_count(calls[x]) for calls in models)]
    exact = [name for name in request.choices if name not in rough]
    found = [Route(request.narrowed(request.keys, exact), fields, best)] if exact else []
    alike: dict[tuple[str, str], list[str]] = {}
    for model, calls in request.models.items():
        for name in rough:
            approximate.check_can_count(request, calls[name], has_interval)
            inputs = str([x.expr for x in calls[name].inputs.values()])
            alike.setdefault((model, inputs), []).append(name)
    for (model, _), names in alike.items():
        found.append(Counted(request.narrowed(request.keys, names, [model]), fields, best))
    return found


def in_place(request: Request, summaries: pl.LazyFrame) -> pl.LazyFrame:
    """Several routes' summaries, with the places of their metrics and models in the request."""
    if not request.is_approximate and request.stored is None:
        return summaries

    def place(name: str, order: Mapping[str, object]) -> pl.Expr:
        return pl.col(name).replace_strict(list(order), range(len(order))).cast(pl.UInt32)

    models = {} if request.is_long else {MODEL: place("model", request.models)}
    return summaries.with_columns(place=place("metric", request.choices), **models)
