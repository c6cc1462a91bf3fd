"""A leaderboard of ratios to a baseline, on which units of unlike scale count alike."""

import math
from dataclasses import replace

import polars as pl

from polars_metrics._core.columns import Column, Input
from polars_metrics._core.metric import Call, Formula, Metric
from polars_metrics._core.roles import Prediction
from polars_metrics._engine import reasons
from polars_metrics._engine.aggregation import Source
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.observations import is_scored
from polars_metrics._engine.observe import observe, rows_of, with_baseline_named
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._tables.leaderboards.rivals import Entrants, beside, on_common, reading_common

# As in fev, so that no one unit decides the mean.
_WIDEST_RATIO = 100.0


def relative_entrants(
    request: Request, baseline: str, max_missing: float, fills_gaps: bool
) -> Entrants:
    """Each unit's value is the logarithm of its ratio. The standing gains `n_zeros`."""
    assert request.units is not None
    keys, is_baseline = request.stored_keys, request.model_name.eq_missing(baseline)
    unit, model = [*keys, *request.units.keys], [*keys, MODEL]
    entrants = _everyone(request, baseline) if fills_gaps else Entrants.of(request, max_missing)
    found, own, theirs = entrants.observations, pl.col("value0"), pl.col("divisor")
    units = found.source.frame
    units = with_baseline_named(request.caller, units, baseline) if request.is_long else units
    units = refuse(
        units,
        own < 0,
        f"{request.caller}: a unit's score is below 0, so it has no ratio to the `baseline`. Leave "
        "out `baseline`, or use a metric that is never negative.",
    )
    units = units.with_columns(
        divisor=pl.when(is_baseline).then(own).first(ignore_nulls=True).over(unit)
    )
    if fills_gaps:
        is_whole = own.is_not_null()
        if request.units.judgments is None:
            # A result on fewer rows than the baseline's may have skipped the hard ones.
            size = pl.col("model rows0")
            is_whole &= size >= pl.when(is_baseline).then(size).max().over(unit)
        units = units.with_columns(value0=pl.when(is_whole).then(own).otherwise(theirs))
    has_zero = ((own == 0) | (theirs == 0)) & (own + theirs).is_not_null() & pl.col("common")
    ratio = pl.when((own == 0) & (theirs == 0)).then(1.0).otherwise(own / theirs)
    log = ratio.log().clip(-math.log(_WIDEST_RATIO), math.log(_WIDEST_RATIO))
    units = units.with_columns(value0=log, has_zero=has_zero).cache()

    shared = _lack_of_baseline(is_baseline)
    counts = units.group_by(model).agg(n_zeros=pl.col("has_zero").sum(), has_any=theirs.count() > 0)
    standing = beside(entrants.standing, counts, model).with_columns(
        lacking=pl.coalesce("lacking", shared.over(keys) if keys else shared)
    )
    entries = [replace(x, calls=[_plain_mean(x.calls[0])]) for x in found.entries]
    return Entrants(replace(found, source=Source(units), entries=entries), standing)


def _lack_of_baseline(is_baseline: pl.Expr) -> pl.Expr:
    """A reason for all a segment's models, since each of their ratios needs the baseline."""
    of_baseline = pl.when(is_baseline).then("lacking").str.replace("model", "baseline").max()
    lacks_all = ~(is_baseline & pl.col("has_any")).any()
    return pl.coalesce(of_baseline, reasons.first_of((lacks_all, reasons.NO_BASELINE)))


def _everyone(request: Request, baseline: str) -> Entrants:
    """All the models, on the baseline's rows. None is out, whatever it lacks."""
    assert request.units is not None
    rows = rows_of(request, request.bound()).frame
    if not request.is_long and request.units.judgments is None:
        [call] = request.models[baseline].values()
        rows = rows.with_columns(common=pl.when(is_scored(call)).then(True))
        request = on_common(request)
    found = observe(request, Source(rows), counts_rows=True)
    units = found.source.frame.with_columns(common=True, is_out=False).cache()
    standing = units.select(*request.stored_keys, MODEL, "is_out").unique()
    return Entrants(
        replace(found, source=Source(units), entries=reading_common(found.entries)),
        standing.with_columns(lacking=pl.lit(None, pl.String)),
    )


def _plain_mean(call: Call[Column]) -> Call[Column]:
    """The mean of the same inputs, without the range or the geometric mean of their metric."""

    def mean(score: Prediction, *, weights: Input | None = None) -> Formula:
        return lambda inputs, rows: rows.mean(inputs.number("score"))

    metric = Metric(call.metric.name, mean, "units", call.metric.better, (None, None), streams=True)
    return metric.call(0).with_inputs(call.inputs)
