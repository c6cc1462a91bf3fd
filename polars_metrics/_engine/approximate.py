"""`approximate=True`: metrics of a score's order, from counts of its rounded values.

A cell is the rows of one segment with one truth and one rounded score. It stands for its rows as a
frequency weight would, and knows their lowest and highest score, which bound the error.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_metrics._blocks.labels.call_labels import options_of
from polars_metrics._blocks.labels.declared import is_positive
from polars_metrics._blocks.orderings.amounts import may_be_amount
from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Call
from polars_metrics._core.roles import Role
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat, nonzero
from polars_metrics._engine.aggregation import Source
from polars_metrics._engine.observations import Observations
from polars_metrics._engine.request import Entry, Request
from polars_metrics._stats.design import Design

# A score keeps this many bits of its distance from 0 or from 1, whichever is nearer. Each doubling
# of that distance then has 64 cells, so rare events are told apart as well as common ones.
_BITS = 6
_AMOUNTS = "holds amounts, but `approximate` bounds its error only for 0 and 1. Leave it out."
_TRUTH, _SCORE, _LOW, _HIGH = map(pl.col, ("truth", "score", "low", "high"))
_ROWS, _WEIGHT = pl.col("rows"), pl.col("weight")


def can_count(call: Call[Column]) -> bool:
    metric = call.metric
    is_of_order = metric.roles[metric.predictions[0]] == Role.SCORE and not metric.streams
    return is_of_order and not any(
        x.dtype.is_nested() or x.may_be_null for x in call.inputs.values()
    )


def check_can_count(request: Request, call: Call[Column], has_interval: bool) -> None:
    design, problem = request.design, None
    if has_interval:
        design.check_weights(request.caller, call)
    if request.units is not None:
        problem = "each unit of `per` or `folds` is scored on its own rows"
    elif design.key is not None:
        problem = f"`{design.key.argument}` needs each row"
    elif has_interval and "weights" in call.inputs and design.weight_kind == "sampling":
        problem = "an interval under sampling weights needs each row"
    elif request.binding.of_segment:
        problem = "an input that is computed within each segment needs each row"
    if problem:
        raise ValueError(
            f"{request.caller}: `approximate` keeps only counts of the scores for "
            f"`{call.metric.name}`, but {problem}. Leave one of the two out."
        )


def cells(rows: pl.LazyFrame, call: Call[Column], keys: Sequence[str]) -> pl.LazyFrame:
    inputs = Inputs(call.metric.name, call.inputs)
    score, truth = inputs.bounded("y_pred"), call.inputs["y_true"].expr
    length = pl.len().cast(pl.Int64)
    sums = {"length": length, "rows": length, "weight": length.cast(pl.Float64)}
    columns = {"truth": truth, "exact": score}
    if "weights" in call.inputs:
        weight = inputs.bounded("weights")
        # A bad weight must not cancel in a sum. A row of weight 0 leaves only its segment behind.
        is_void = weight.eq_missing(0) & truth.is_not_null() & score.is_not_null()
        columns["weight"] = pl.when(weight < 0).then(math.nan).otherwise(weight)
        columns["truth"] = pl.when(weight.is_not_null() & ~is_void).then(truth)
        columns["rows"] = (~is_void).cast(pl.Int64)
        sums["rows"] = _ROWS.sum()
        sums["weight"] = _WEIGHT.sum()
    exact = pl.col("exact")
    rows = rows.with_columns(**columns).with_columns(score=rounded(exact))
    return rows.group_by(*keys, _TRUTH, _SCORE).agg(low=exact.min(), high=exact.max(), **sums)


def merge(parts: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    return parts.group_by(*keys, _TRUTH, _SCORE).agg(
        _LOW.min(), _HIGH.max(), pl.col("length").sum(), _ROWS.sum(), _WEIGHT.sum()
    )


def rounded(score: pl.Expr) -> pl.Expr:
    """It never puts a lower score above a higher one."""
    nearer = (score > 0.5).cast(pl.Float64)
    bits = (score - nearer).reinterpret(dtype=pl.Int64) & -(2 ** (52 - _BITS))
    return nearer.add(bits.reinterpret(dtype=pl.Float64))


class CountedObservations(Observations):
    def n(self, estimate: Estimate) -> pl.Expr:
        return estimate.rows.unweighted.sum(_ROWS).expr

    def n_missing(self, estimate: Estimate) -> pl.Expr:
        return estimate.rows.scope.reduce(pl.when(~estimate.complete).then(_ROWS).sum())

    def error_bound(self, entry: Entry, estimate: Estimate) -> pl.Expr:
        """The exact value lies between those with every cell in its best and in its worst order."""
        [call], rows, value = entry.calls, estimate.rows, estimate.values[0]
        positive = is_positive(Inputs(call.metric.name, call.inputs), "y_true", options_of(call))

        def placed(of_positives: pl.Expr, of_negatives: pl.Expr) -> pl.Expr:
            score = pl.when(positive).then(of_positives).otherwise(of_negatives)
            moved = replace(call.inputs["y_pred"], expr=score)
            return Estimate(
                [call.with_inputs({**call.inputs, "y_pred": moved})], rows.scope
            ).values[0]

        best, worst = placed(_HIGH, _LOW), placed(_LOW, _HIGH)
        if estimate.stats[0].evidence.falls_when_untied:
            lost = _lost_when_untied(positive, rows.counted)
            worst -= rows.scope.hold(lost.implode()).list.sum() / nonzero(rows.count(positive).expr)
        return pl.max_horizontal((best - value).abs(), (worst - value).abs()) + 0 * value


def _lost_when_untied(positive: pl.Expr, counted: pl.Expr) -> pl.Expr:
    """A cell's positives get the precision at its end, but may have that at its start."""
    order = [pl.when(positive).then(-_LOW).otherwise(-_HIGH), positive]
    own, other, is_spread = (
        x.sort_by(order)
        for x in (
            pl.when(counted & positive).then(_WEIGHT).otherwise(0.0),
            pl.when(counted & ~positive).then(_WEIGHT).otherwise(0.0),
            _LOW < _HIGH,
        )
    )
    found, false = own.cum_sum(), other.cum_sum()
    fall = found / (found + false) - (found - own) / (found - own + false)
    return pl.when(is_spread & (false > 0)).then(own * fall)


def observe_cells(request: Request, counts: pl.LazyFrame) -> CountedObservations:
    """The request's calls, all of one truth and one score, as calls on the cells."""

    def on_cells(call: Call[Column]) -> Call[Column]:
        def formula(inputs: Inputs, rows: Rows) -> Stat:
            stat = call.formula(inputs, rows)  # Its own refusal of other labels comes first.
            if may_be_amount(inputs, options_of(call)):
                truth = inputs.bounded("y_true")
                inputs.reject((truth != 0) & (truth != 1) & truth.is_not_nan(), "y_true", _AMOUNTS)
            return stat

        return replace(call, formula=formula).with_inputs(
            {
                "y_true": call.inputs["y_true"].read_from(_TRUTH),
                "y_pred": Column("y_pred", _SCORE, pl.Float64()),
                "weights": Column("weights", _WEIGHT, pl.Float64()),
            }
        )

    entries = [replace(x, calls=[on_cells(x.calls[0])]) for x in request.entries]
    counts = counts.cache()
    source = Source(counts, whole=merge(counts, request.grouping))
    return CountedObservations(request, source, entries, Design("frequency"))
