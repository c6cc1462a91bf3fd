"""`per=`: a metric's value for each unit, and the mean of those values as a metric itself.

A frame of units has the keys, the units' keys and attributes, MODEL and `is_present`. For the i-th
metric it has `value{i}`, `cleared{i}`, and if asked for `baseline{i}` and counts of rows. Where
a model can forfeit a unit, it has `value forfeits{i}`, and the same of the baseline.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import polars as pl

from polars_metrics._blocks.orderings.hits import Ranking
from polars_metrics._core.columns import Column, Input
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.evidence import Evidence
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Call, Formula, Metric
from polars_metrics._core.roles import Prediction, Role
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import ColumnScope, Scope, Stage
from polars_metrics._core.stat import Stat, nonzero
from polars_metrics._engine import forfeits
from polars_metrics._engine.aggregation import Aggregation, Source
from polars_metrics._engine.blame import BASELINE_BITS, Blame, cleared
from polars_metrics._engine.observations import Observations, Whose, rows_scored
from polars_metrics._engine.request import MODEL, Entry, Request, Units, by_model
from polars_metrics._engine.roster import checked_constants, constants, for_every_model

SIDES = ("value", "baseline")
_DISCRETE = (Role.LABEL, Role.SCORE, Role.RANKING)


@dataclass(frozen=True, eq=False)
class UnitObservations(Observations):
    @property
    def is_stacked(self) -> bool:
        return True

    @property
    def cell(self) -> None:
        """The units are in memory already."""

    def is_present(self, estimate: Estimate) -> pl.Expr:
        return estimate.rows.how_many(pl.col("is_present")) > 0

    def cleared(self, entry: Entry, estimate: Estimate) -> pl.Expr:
        bits = pl.col(f"cleared{self._place(entry)}")
        return estimate.rows.scope.reduce(bits.bitwise_or()).fill_null(0)

    def rows_of(self, whose: Whose, entry: Entry, estimate: Estimate) -> pl.Expr:
        """A side loses a unit's rows where its value is undefined, unless the other's is too."""
        if self.request.units is not None and self.request.units.judgments is not None:
            # A null is an item that was not retrieved, and no row that is lacking.
            return super().rows_of(whose, entry, estimate)
        call = next(x for x in self.request.entries if x.metric == entry.metric).calls[0]
        # Such a query has no value only if nobody judged it, or if it has nothing relevant.
        is_excused = isinstance(call.formula, Ranking) and len(entry.calls) == 1
        scored = [
            x.inputs["score"].expr.is_not_null() | ~self._forfeits(side, entry).fill_null(True)
            for side, x in enumerate(entry.calls)
        ]
        own, other = scored[0] | is_excused, scored[1] if len(scored) > 1 else pl.lit(True)
        keeps = {"model": own | ~other, "baseline": other | ~own, "shared": own == other}[whose]
        rows = pl.col(f"{whose} rows{self._place(entry)}")
        return estimate.rows.scope.reduce(pl.when(keeps).then(rows).sum())

    def n_forfeited(self, side: int, entry: Entry, estimate: Estimate) -> pl.Expr:
        return estimate.rows.how_many(self._forfeits(side, entry))

    def _forfeits(self, side: int, entry: Entry) -> pl.Expr:
        if side >= len(entry.calls) or entry.metric not in forfeits.causes(self.request):
            return pl.lit(None, pl.Boolean)
        return pl.col(f"{SIDES[side]} forfeits{self._place(entry)}")

    def _place(self, entry: Entry) -> int:
        return list(self.request.choices).index(entry.metric)


def unit_query(request: Request, units: Units, counts_rows: bool) -> Aggregation:
    query, blame = Aggregation(), Blame(request)
    for number, entries in enumerate(by_model(request.entries)):
        scope, failures, values = ColumnScope(), [pl.lit(None, pl.String)], Stage()
        for i, entry in enumerate(entries):
            with blame.of(entry):
                estimate = Estimate(entry.calls, scope, has_copies=request.design.has_copies)
            # A ratio of 0 would decide a geometric mean. So it is left out, as an infinite one is.
            is_ratio = estimate.metric.kind == "ratio"
            sides = zip(
                SIDES, (nonzero(x) if is_ratio else x for x in estimate.values), strict=False
            )
            values |= {f"{side}{i}": value.cast(pl.Float64) for side, value in sides}
            values[f"cleared{i}"] = cleared(entry, estimate)
            for side in range(len(entry.calls)) if entry.metric in forfeits.causes(request) else ():
                values[f"{SIDES[side]} forfeits{i}"] = forfeits.is_forfeited(estimate, side)
            for whose in get_args(Whose) if counts_rows else ():
                count = rows_scored(whose, entry, estimate, request.design)
                values[f"{whose} rows{i}"] = count.cast(pl.Float64)
            failures += [] if estimate.failure is None else [estimate.failure]
        dtypes = (column.dtype for entry in entries for column in entry.columns)
        query.add(number, scope, {"failure": pl.coalesce(failures), **values}, dtypes)
    for reduction in constants(units.attributes).values():
        query.column_of(reduction)
    return query


def scored_units(
    request: Request, source: Source, counts_rows: bool, models: pl.LazyFrame | None
) -> list[pl.LazyFrame]:
    """The frame of the segments' units, and then that of the total's if there is one."""
    units, segments = request.units, [request.stored_keys]
    assert units is not None
    segments += [[]] * (request.has_total and bool(request.keys))
    query, blame = unit_query(request, units, counts_rows), Blame(request)
    named = {name: query.column_of(x) for name, x in constants(units.attributes).items()}
    groupings, frames = [[*keys, *request.grouping] for keys in segments], []
    for keys, reduced in zip(segments, query.reduced(source, *groupings), strict=True):
        reduced = checked_constants(
            request.caller, reduced.with_columns(**named), units.attributes, units.is_named
        )
        found = query.finish(reduced, [*keys, *request.grouping, *units.attributes])
        found = found.drop("number") if request.is_long else found.rename({"number": MODEL})
        found, unit = blame.failing(found).with_columns(is_present=True), [*keys, *units.keys]
        found = found.with_columns(pl.when(units.is_named).then(pl.col(r"^(value|baseline)\d+$")))
        if request.is_long:
            found = for_every_model(found, unit, units.attributes, models)
            found = _with_rows_due(request, found, unit) if counts_rows else found
        frames.append(found)
    return frames


def _with_rows_due(request: Request, units: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """Long rows are not paired, so each null of a model may be in a row that the other scores."""
    counts: Stage = {}
    for i in range(len(request.choices)):
        own, due = pl.col(f"model rows{i}").fill_null(0), pl.col(f"baseline rows{i}")
        nulls = due.fill_null(0) - own
        if isinstance(request.baseline, str):
            due = pl.when(pl.col(MODEL).cast(pl.String) == request.baseline).then(own)
        due = due.max().over(keys).fill_null(0)
        shared = pl.min_horizontal(own, (due - nulls).clip(0))
        counts |= {f"baseline rows{i}": due, f"shared rows{i}": shared}
    return units.with_columns(**counts)


def beside_baseline(
    units: pl.LazyFrame, is_baseline: pl.Expr, keys: Sequence[str], count: int
) -> pl.LazyFrame:
    """Each unit of each model, with the baseline's values for that unit beside its own."""
    units, places = units.cache(), range(count)
    theirs = {f"baseline{i}": pl.col(f"value{i}") for i in places}
    theirs |= {f"their bits{i}": pl.col(f"cleared{i}") * BASELINE_BITS for i in places}
    forfeited = pl.col(r"^value forfeits\d+$").name.replace("value", "baseline")
    baseline = units.filter(is_baseline).select(*keys, forfeited, **theirs)
    return units.join(baseline, on=keys, how="left", nulls_equal=True).with_columns(
        pl.col(f"cleared{i}").fill_null(0) | pl.col(f"their bits{i}").fill_null(0) for i in places
    )


def mean_entries(entries: Sequence[Entry], weights: Column | None) -> list[Entry]:
    """For each metric, the entry of its mean over the units of any model."""
    weighed, means = {} if weights is None else {"weights": weights}, []
    for i, metric in enumerate(dict.fromkeys(entry.metric for entry in entries)):
        calls = (call for entry in entries if entry.metric == metric for call in entry.calls)
        unlike = {tuple(x.dtype for x in call.inputs.values()): call for call in calls}
        mean = _mean_of(list(unlike.values()))
        means.append(
            Entry("", metric, [mean.with_inputs({"score": _score("value", i), **weighed})])
        )
    return means


def paired(means: Sequence[Entry]) -> list[Entry]:
    """The same means, each with that of the baseline's values."""
    found = []
    for i, entry in enumerate(means):
        [call] = entry.calls
        baseline = call.with_inputs({**call.inputs, "score": _score("baseline", i)})
        found.append(replace(entry, calls=[call, baseline]))
    return found


def _score(side: str, place: int) -> Column:
    return Column("per", pl.col(f"{side}{place}"), pl.Float64())


def _mean_of(calls: Sequence[Call[Column]]) -> Call[object]:
    """It has the name and direction of the metric, and a range that holds for all the calls."""
    own = calls[0].metric
    # Ranking metrics supply no Evidence, so skip building it.
    told = [
        Evidence() if x.unit() == "query" else Estimate([x], Scope()).stats[0].evidence
        for x in calls
    ]
    # The formula keeps these alone, as Dask could not pickle the whole of the evidence.
    is_discrete = any(x.is_discrete for x in told) or own.roles[own.predictions[0]] in _DISCRETE
    ranges, may_be_share = {x.bounds or own.bounds for x in told}, any(x.is_share for x in told)
    bounds = ranges.pop() if len(ranges) == 1 else own.bounds

    def mean(score: Prediction, *, weights: Input | None = None) -> Formula:
        def formula(inputs: Inputs, rows: Rows) -> Stat:
            values = inputs.number("score")
            if own.kind == "ratio":
                return rows.mean(values.log()).exp()
            is_share = (lambda: ~rows.any(~values.is_between(0, 1))) if may_be_share else None
            return rows.mean(values).with_evidence(is_discrete=is_discrete, is_share=is_share)

        return formula

    metric = Metric(own.name, mean, "units", own.better, bounds, streams=True)
    return metric.call(0)
