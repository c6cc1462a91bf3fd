"""`per=`: a metric's value for each unit, and the mean of those values as a metric itself.

A frame of units has the keys, `per`, `model`, a `value{i}` (and `baseline{i}`) for the i-th
metric, and the unit's attributes: `per_weights`, and `cluster` or `order_by`.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby

import polars as pl

from polars_metrics._core.columns import Column, Input
from polars_metrics._core.estimate import Estimate, passes
from polars_metrics._core.evidence import Evidence
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Call, Formula, Metric
from polars_metrics._core.roles import Prediction, Role
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope, record
from polars_metrics._core.stat import Stat
from polars_metrics._pipeline.arguments import Entry

SIDES = ("value", "baseline")
_DISCRETE = (Role.LABEL, Role.SCORE, Role.RANKING)


def by_model(entries: Sequence[Entry]) -> list[list[Entry]]:
    return [list(group) for _, group in groupby(entries, key=lambda entry: entry.model)]


def unit_aggregate(entries: Sequence[Entry]) -> pl.Expr:
    """An aggregate: List of Struct {model, failure, value0, ...}, with one for each model."""
    models = []
    for number, of_model in enumerate(by_model(entries)):
        scope, failures = Scope(), [pl.lit(None, pl.String)]
        values: dict[str, pl.Expr] = {}
        for i, entry in enumerate(of_model):
            estimate = Estimate(entry.calls, scope)
            sides = zip(SIDES, estimate.values, strict=False)
            values |= {f"{side}{i}": value.cast(pl.Float64) for side, value in sides}
            failures += [] if estimate.failure is None else [estimate.failure]
        fields = record(model=pl.lit(number, pl.UInt32), failure=pl.coalesce(failures), **values)
        models.append(scope.close(fields))
    return pl.list(models)


def score_units(
    caller: str,
    rows: pl.LazyFrame,
    keys: Sequence[str],
    aggregate: pl.Expr,
    attributes: Mapping[str, str],
) -> pl.LazyFrame:
    grouped = rows.group_by(keys).agg(*constants(caller, attributes), models=aggregate)
    units = checked(grouped, [f"{name} varies" for name in attributes])
    return checked(units.explode("models").unnest("models"), ["failure"])


def constants(caller: str, attributes: Mapping[str, str], unit: str = "unit") -> list[pl.Expr]:
    """Each stored column's value in a unit, and a message in `{name} varies` if it has two."""
    found = []
    for name, stored in attributes.items():
        hashed = pl.col(stored).hash()
        message = f"{caller}: `{name}` varies within a {unit} of `per`, and must be constant in it."
        varies = pl.when(hashed.min() != hashed.max()).then(pl.lit(message))
        found += [pl.col(stored).first().alias(name), varies.alias(f"{name} varies")]
    return found


def checked(frame: pl.LazyFrame, messages: Sequence[str]) -> pl.LazyFrame:
    """The frame without these columns, which fail the query where one holds a message."""
    return frame.filter(passes(pl.coalesce(messages))).drop(messages) if messages else frame


def refuse(frame: pl.LazyFrame, is_bad: pl.Expr, message: str) -> pl.LazyFrame:
    return frame.filter(passes(pl.when(is_bad).then(pl.lit(message))))


def against(
    units: pl.LazyFrame, is_baseline: pl.Expr, keys: Sequence[str], count: int
) -> pl.LazyFrame:
    """Each unit of each model, with the baseline's values for that unit beside its own."""
    theirs = {f"baseline{i}": pl.col(f"value{i}") for i in range(count)}
    baseline = units.filter(is_baseline).select(*keys, **theirs)
    return units.join(baseline, on=keys, how="left", nulls_equal=True)


def mean_entries(
    entries: Sequence[Entry], *, is_paired: bool, weights: Column | None
) -> list[Entry]:
    """For each of one model's entries, the entry of its mean over the units."""
    weighed = {} if weights is None else {"weights": weights.read_from(pl.col("per_weights"))}
    means = []
    for i, entry in enumerate(entries):
        call = _mean_of(entry.calls[0])
        values = (
            Column("per", pl.col(f"{side}{i}"), pl.Float64()) for side in SIDES[: 1 + is_paired]
        )
        calls = [call.reading({"score": x, **weighed}) for x in values]
        means.append(Entry("", entry.metric, calls))
    return means


def _mean_of(call: Call[Column]) -> Call[object]:
    """It has the name, direction and range of the metric."""
    # A ranking of rows has none, and takes milliseconds to build.
    own = Evidence() if call.unit() == "query" else Estimate([call], Scope()).stats[0].evidence
    is_discrete = own.is_discrete or call.metric.roles[call.metric.predictions[0]] in _DISCRETE
    # The formula keeps these alone, as Dask could not pickle the whole of the evidence.
    bounds, may_be_share = own.bounds or call.metric.bounds, own.is_share is not None

    def mean(score: Prediction, *, weights: Input | None = None) -> Formula:
        def formula(inputs: Inputs, rows: Rows) -> Stat:
            values = inputs.number("score")
            is_share = (lambda: ~rows.any(~values.is_between(0, 1))) if may_be_share else None
            return rows.mean(values).told(is_discrete=is_discrete, is_share=is_share)

        return formula

    metric = Metric(call.metric.name, mean, "units", call.metric.better, bounds, streams=True)
    return metric.call(0)
