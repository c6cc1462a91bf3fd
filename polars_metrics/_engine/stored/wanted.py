"""Which sums to store for an entry: all that any table could ask of it, under any design."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations_with_replacement

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.scope import ColumnScope, Stage
from polars_metrics._core.stat import ONE, Slope
from polars_metrics._engine import approximate
from polars_metrics._engine.aggregation import Source
from polars_metrics._engine.fields import FIELDS, Summary
from polars_metrics._engine.observations import Observations
from polars_metrics._engine.request import Entry, Request
from polars_metrics._engine.stored.names import Names
from polars_metrics._engine.stored.parts import stored_as
from polars_metrics._engine.sums import Sums
from polars_metrics._stats.delta import sum_of_products
from polars_metrics._stats.design import Clusters, Design, WeightKind

_ANY_CLUSTER = Clusters(Column("cluster", pl.col("cluster"), pl.Int64()))
_ANY_BEST_VALUE = 1.0


def wanted_sums(request: Request, entry: Entry) -> Stage:
    """The reductions of an entry `with_named_inputs`, by their stored names, in order."""
    naming, found = Names(entry), Stage()
    for place, sums in enumerate(_queries(request, entry)):
        if sums is None and place == 0:
            raise _holds_rows(request, entry)
        for reduction in sums.from_rows.values() if sums is not None else ():
            if stored_as(name := naming.of(reduction)) == [name]:
                found.setdefault(name, reduction)
    return dict(sorted(found.items()))


def _queries(request: Request, entry: Entry) -> Iterator[Sums | None]:
    """The value's, and then each interval's. None is for one that holds the rows."""
    kinds: list[WeightKind | None] = [request.design.weight_kind]
    if kinds == [None] and "weights" in entry.calls[0].inputs:
        kinds = ["frequency", "sampling"]
    for design in map(Design, kinds):
        yield _sums(request, entry, design, has_interval=False)
        if entry.calls[0].metric.variance not in ("sums", "bins"):
            continue
        yield _sums(request, entry, design)
        yield _sums(request, entry, replace(design, dependence=_ANY_CLUSTER))
        if len(entry.calls) > 1:
            yield _sums(request, entry, design, centre=_ANY_BEST_VALUE)


def _sums(
    request: Request,
    entry: Entry,
    design: Design,
    *,
    has_interval: bool = True,
    centre: float | None = None,
) -> Sums | None:
    scope, is_pair = ColumnScope(), len(entry.calls) > 1
    observed = Observations(request, Source(pl.LazyFrame()), [entry], design)
    summary = Summary(entry, observed, scope, has_interval, centre)
    for field in FIELDS.values():
        is_of_entry = field.is_stored and (is_pair or not field.is_of_pair)
        if scope.streams and is_of_entry and (has_interval or not field.needs_interval):
            field.of(summary)
    stat, rows = summary.sample.stat, summary.sample.rows
    if scope.streams and has_interval and not is_pair and stat.gradient is not None:
        # For the variance of a change between two periods.
        slopes = [Slope(ONE, rows.total.expr, ONE), *stat.gradient()]
        for a, b in combinations_with_replacement(slopes, 2):
            sum_of_products(summary.sample, a, b)
    summary.failures  # noqa: B018
    return Sums.of(scope.reductions, scope.by_cell, observed.cell) if scope.streams else None


def _holds_rows(request: Request, entry: Entry) -> ValueError:
    call, cure = entry.calls[0], "Keep the rows for it. pm.catalog() shows which metrics stream."
    if approximate.can_count(call):
        cure = "Pass approximate=True, which stores counts of its rounded scores."
    elif call.metric.streams and call.metric.takes("labels"):
        cure = "Declare its classes with labels=: 32 at most, or 16 with a baseline."
    return ValueError(
        f"{request.caller}: `{entry.metric}` is not made of sums here, but holds its rows. {cure}"
    )
