"""A seeded bootstrap inside one group."""

import functools
import random
from collections.abc import Callable

import polars as pl

from polars_metrics._core.estimate import Estimate
from polars_metrics._core.scope import Scope, item, record
from polars_metrics._stats.intervals.interval import Interval
from polars_metrics._stats.intervals.small_sample import SmallSample
from polars_metrics._stats.sample import Sample, small_sample_factor
from polars_metrics._stats.student import normal_quantile

# A batch of resamples is in memory at once, and costs one copy of the metric in the plan.
_BATCH, _ROUND, _MOST_IN_ONE_PLAN = 8, 1000, 2000
_FEWEST_WHOLE = 0.1
_OUTCOMES = pl.List(pl.Struct({"value": pl.Float64, "classes": pl.UInt32}))


class Bootstrap(Interval):
    """Percentile bounds, and a p-value from the standard error."""

    name = "bootstrap"
    needs = "nothing"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return True

    def variance(self) -> pl.Expr:
        return self._replicates.list.var()

    def _bounds(self) -> tuple[pl.Expr, pl.Expr]:
        def percentile(share: float) -> pl.Expr:
            return self._replicates.list.agg(pl.element().quantile(share, "linear"))

        return percentile((1 - self.settings.level) / 2), percentile((1 + self.settings.level) / 2)

    @functools.cached_property
    def _replicates(self) -> pl.Expr:
        return _resampled(self.sample, self.settings.n_resamples, self.settings.seed)


class WidenedBootstrap(SmallSample, Bootstrap):
    """For "auto". Resamples of n units vary less than new samples would, so the bounds widen."""

    def variance(self) -> pl.Expr:
        return self.bind(Bootstrap.variance(self) * small_sample_factor(self._fewest()))

    def _raw_bounds(self) -> tuple[pl.Expr, pl.Expr]:
        value, z = self.sample.value, normal_quantile(self.settings.level)
        widening = self.bind(self._quantile() / z * small_sample_factor(self._fewest()).sqrt())
        lower, upper = (value + (end - value) * widening for end in Bootstrap._bounds(self))
        return lower, upper

    def _df(self) -> pl.Expr:
        return (self._fewest().round() - 1).clip(1)

    def _fewest(self) -> pl.Expr:
        return self.bind(pl.min_horizontal(self.sample.effective_units, self.relevant()).clip(2))


def _resampled(sample: Sample, n_resamples: int, seed: int) -> pl.Expr:
    """A List of the estimate in each resample. It is null if most leave that undefined."""
    rows = sample.rows
    # The cluster leads, so that sorting brings each cluster's rows together.
    fields = {} if sample.cluster is None else {"cluster": sample.cluster}
    calls = []
    for side, call in enumerate(sample.estimate.calls):
        columns = dict(call.inputs)
        for name, column in call.inputs.items():
            if name == "weights" or not column.is_literal:
                known = (key for key, x in fields.items() if key != "cluster" and x is column.expr)
                field = name if name == "weights" else next(known, f"{name}{side}")
                fields[field] = column.expr
                columns[name] = column.read_from(item(field))
        calls.append(call.with_inputs(columns))
    if rows.weight is not None:
        fields["weights"] = rows.weight
    drawn = record(**{field: rows.masked(values) for field, values in fields.items()})
    # Sorted, so that a seed gives the same resamples whatever the order of the rows.
    records = rows.scope.hold(drawn.filter(rows.counted).implode().list.sort())

    again = Sample(Estimate(calls, Scope()), centre=sample.centre)
    outcome = record(value=again.stat.expr.cast(pl.Float64), classes=_classes_seen(again))
    estimate = pl.element().list.agg(again.rows.scope.close(outcome))
    generator = random.Random(seed)
    seeds = [generator.getrandbits(63) for _ in range(n_resamples)]
    is_clustered = sample.cluster is not None
    estimates = functools.partial(_estimates, is_clustered, sample.has_repeats, estimate)

    if n_resamples <= _MOST_IN_ONE_PLAN:
        spans = records.list.eval(_cluster_spans())
        outcomes = estimates(records, rows.scope.bind(spans) if is_clustered else spans, seeds)
    else:
        in_rounds = functools.partial(_in_rounds, estimates, is_clustered, seeds)
        outcomes = records.map_batches(in_rounds, _OUTCOMES, is_elementwise=True)

    # A mean over classes is another metric in a resample that lost one. Such resamples are left
    # out, unless there are so many rare classes that hardly any resample has them all.
    is_whole = item("classes") == item("classes").max()
    is_kept = item("value").is_finite() & (is_whole | (is_whole.mean() < _FEWEST_WHOLE))
    outcomes = rows.scope.bind(outcomes)
    is_enough = outcomes.list.agg(item("value").is_finite().sum() >= n_resamples / 2)
    kept = outcomes.list.eval(item("value").filter(is_kept))
    return rows.scope.bind(pl.when(is_enough & (sample.units > 1)).then(kept))


def _classes_seen(sample: Sample) -> pl.Expr:
    call, rows = sample.estimate.calls[0], sample.rows
    if not sample.estimate.stats[0].evidence.averages_classes or call.metric.truth is None:
        return pl.lit(0, pl.UInt32)
    truth = call.inputs[call.metric.truth].expr
    return rows.scope.reduce(rows.masked(truth).drop_nulls().n_unique().cast(pl.UInt32))


def _estimates(
    is_clustered: bool,
    has_repeats: bool,
    estimate: pl.Expr,
    records: pl.Expr,
    spans: pl.Expr,
    seeds: list[int],
) -> pl.Expr:
    """A List of the estimate in a resample of the records for each seed."""

    def draw(batch: list[int]) -> pl.Expr:
        if is_clustered:
            flat = pl.element().explode(empty_as_null=False)
            drawn = (_with_replacement(spans, seed).list.eval(flat) for seed in batch)
            return pl.list([records.list.gather(places) for places in drawn])
        if has_repeats:
            return _reweighted(records, batch)
        return pl.list([_with_replacement(records, seed) for seed in batch])

    batches = (seeds[i : i + _BATCH] for i in range(0, len(seeds), _BATCH))
    return pl.concat_list(draw(batch).list.eval(estimate) for batch in batches)


def _in_rounds(
    estimates: Callable[[pl.Expr, pl.Expr, list[int]], pl.Expr],
    is_clustered: bool,
    seeds: list[int],
    records: pl.Series,
) -> pl.Series:
    """The same, as one small query after another. Polars has no loop, and a plan takes memory."""
    frame, held = records.to_frame("records"), pl.col("records")
    if is_clustered:
        frame = frame.with_columns(spans=held.list.eval(_cluster_spans()))
    rounds = (seeds[i : i + _ROUND] for i in range(0, len(seeds), _ROUND))
    parts = [frame.select(estimates(held, pl.col("spans"), part)).to_series() for part in rounds]
    return pl.select(pl.concat_list(parts)).to_series()


def _with_replacement(items: pl.Expr, seed: int) -> pl.Expr:
    return items.list.sample(fraction=1.0, with_replacement=True, seed=seed)


def _cluster_spans() -> pl.Expr:
    """For each cluster in sorted records, the List of its rows' places."""
    key = item("cluster")
    starts = (key.is_null() | key.is_first_distinct()).arg_true().cast(pl.Int64)
    return pl.int_ranges(starts, starts.shift(-1).fill_null(key.len()))


def _reweighted(records: pl.Expr, seeds: list[int]) -> pl.Expr:
    """Resamples of a table of counts, in which each count is a Poisson draw around itself.

    Tukey's lambda distribution turns a uniform into a near normal, and the Cornish-Fisher
    expansion turns that into a near Poisson.
    """
    row, mean = pl.element().struct, item("weights")
    place = pl.int_range(pl.element().len())
    seeded = pl.list([records.list.eval(row.with_fields(z=place.hash(seed))) for seed in seeds])
    uniform, z = item("z").hash().cast(pl.Float64) / 2.0**64, item("z")
    normal = row.with_fields(z=4.91 * (uniform**0.14 - (1 - uniform) ** 0.14))
    poisson = row.with_fields(weights=(mean + mean.sqrt() * z + (z * z - 1) / 6).round().clip(0))
    return seeded.list.eval(pl.element().list.eval(normal).list.eval(poisson))
