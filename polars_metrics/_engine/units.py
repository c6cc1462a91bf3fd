"""`per=`: a metric's value for each unit, and the mean of those values as a metric itself.

A frame of units has the keys, the unit's keys and attributes, MODEL, and a `value{i}` (and
`baseline{i}`) for the i-th metric.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, get_args

import polars as pl

from polars_metrics._core.columns import Column, Input
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.evidence import Evidence
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Call, Formula, Metric
from polars_metrics._core.roles import Prediction, Role
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import ColumnScope, Scope, Stage
from polars_metrics._core.stat import Stat
from polars_metrics._engine.arguments import Entry, by_model
from polars_metrics._engine.checks import checked
from polars_metrics._engine.observations import (
    COMMON,
    RIVAL,
    Observations,
    Whose,
    rows_scored,
)
from polars_metrics._engine.request import MODEL, Request, Unit
from polars_metrics._engine.roster import checked_constants, constants, for_every_model
from polars_metrics._engine.rows import with_common
from polars_metrics._engine.sums import Aggregation

SIDES = ("value", "baseline")
_DISCRETE = (Role.LABEL, Role.SCORE, Role.RANKING)


@dataclass(frozen=True, eq=False)
class UnitObservations(Observations):
    unit_keys: Sequence[str]
    # The request and its bound rows, from which the units were scored.
    request: Request
    rows: pl.LazyFrame

    def rows_of(self, whose: Whose, entry: Entry, estimate: Estimate) -> pl.Expr:
        if not self.request.counts_rows:
            return super().rows_of(whose, entry, estimate)
        rows = pl.col(f"{whose} rows{list(self.request.choices).index(entry.metric)}")
        if whose == "shared":  # An undefined value loses its unit, unless the baseline's is too.
            own, other = (entry.calls[i].inputs["score"].expr.is_null() for i in (0, -1))
            rows = pl.when(own == other if len(entry.calls) > 1 else ~own).then(rows)
        if self.common is not None:  # Among many models, it is lost where any one lacks it.
            score = self.common if whose == "shared" else entry.calls[0].inputs["score"]
            rows = pl.when(score.expr.is_not_null()).then(rows)
        return estimate.rows.scope.reduce(rows.sum())

    def shared_by_all(self) -> Self:
        value, shared = pl.col("value0"), pl.col("shared")
        allows = shared.is_not_null() | ~self.in_segment(value.is_not_null().any(), MODEL)
        is_common = self.in_segment(pl.col("common").all(), *self.unit_keys)
        frame = self._with_shared_value().with_columns(common=allows)
        # A unit that does not count keeps its own value, which shows that the model scored it.
        frame = frame.with_columns(
            common=pl.when(is_common).then(True), value0=pl.coalesce(shared, value)
        )
        return replace(self, frame=frame.drop("shared").cache(), common=COMMON)

    def _with_shared_value(self) -> pl.LazyFrame:
        """With `shared`: each unit's value on those of its rows that all the models score."""
        request, unit = self.request, self.request.unit
        if request.is_long or unit is None or unit.judgments is not None:
            # Here each model has rows of its own, or a null is an item that it did not retrieve.
            return self.frame.with_columns(shared="value0")
        rows = request.binding.within(self.rows, [*self.keys, *request.grouping])
        rows = with_common(rows, request.entries, self.keys)
        models = {
            model: {
                name: x.with_inputs({**x.inputs, "common": COMMON}) for name, x in calls.items()
            }
            for model, calls in request.models.items()
        }
        units = scored_units(replace(request, models=models), unit, rows, self.keys, pl.LazyFrame())
        on = [*self.keys, *self.unit_keys, MODEL]
        counts = ["shared rows0"] * request.counts_rows
        shared = units.select(*on, *counts, shared="value0")
        return self.frame.drop(counts).join(shared, on=on, nulls_equal=True)

    def against(self, rivals: pl.LazyFrame) -> Sequence[Self]:
        is_rival, unit = pl.col(MODEL).eq_missing(pl.col(RIVAL)), [*self.keys, *self.unit_keys]
        frame = beside_baseline(self.with_rivals(rivals), is_rival, unit, len(self.entries))
        return [replace(self, frame=frame, entries=paired(self.entries))]


def unit_query(request: Request, unit: Unit) -> Aggregation:
    query = Aggregation()
    for number, entries in enumerate(by_model(request.entries)):
        scope, failures, values = ColumnScope(), [pl.lit(None, pl.String)], Stage()
        for i, entry in enumerate(entries):
            estimate = Estimate(entry.calls, scope)
            sides = zip(SIDES, estimate.values, strict=False)
            values |= {f"{side}{i}": value.cast(pl.Float64) for side, value in sides}
            if request.counts_rows:
                for whose in get_args(Whose):
                    count = rows_scored(whose, entry, estimate, request.settings)
                    values[f"{whose} rows{i}"] = count.cast(pl.Float64)
            failures += [] if estimate.failure is None else [estimate.failure]
        dtypes = (column.dtype for entry in entries for column in entry.columns)
        query.add(number, scope, {"failure": pl.coalesce(failures), **values}, dtypes)
    for reduction in constants(unit.attributes).values():
        query.column_of(reduction)
    return query


def scored_units(
    request: Request, unit: Unit, rows: pl.LazyFrame, keys: Sequence[str], models: pl.LazyFrame
) -> pl.LazyFrame:
    query, groups = unit_query(request, unit), [*keys, *request.grouping]
    named = {name: query.column_of(x) for name, x in constants(unit.attributes).items()}
    reduced = query.reduced(rows, groups, request.is_summed).with_columns(**named)
    reduced = checked_constants(request.caller, reduced, unit.attributes)
    units = query.finish(reduced, [*groups, *unit.attributes])
    units = checked(units, ["failure"])
    if not request.is_long:
        return units.rename({"number": MODEL})
    units = for_every_model(units.drop("number"), [*keys, *unit.keys], unit.attributes, models)
    return _with_rows_due(request, units, [*keys, *unit.keys]) if request.counts_rows else units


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
    units, theirs = units.cache(), {f"baseline{i}": pl.col(f"value{i}") for i in range(count)}
    baseline = units.filter(is_baseline).select(*keys, **theirs)
    return units.join(baseline, on=keys, how="left", nulls_equal=True)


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
            is_share = (lambda: ~rows.any(~values.is_between(0, 1))) if may_be_share else None
            return rows.mean(values).with_evidence(is_discrete=is_discrete, is_share=is_share)

        return formula

    metric = Metric(own.name, mean, "units", own.better, bounds, streams=True)
    return metric.call(0)
