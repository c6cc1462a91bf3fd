"""A seeded bootstrap inside one group."""

import functools
import itertools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from polars_metrics._core.estimate import Estimate
from polars_metrics._core.scope import Scope, item, record
from polars_metrics._core.stat import ONE
from polars_metrics._stats.intervals.interval import Ends, Interval, SmallSample
from polars_metrics._stats.sample import Sample, small_sample_factor
from polars_metrics._stats.settings import Settings
from polars_metrics._stats.student import normal_quantile

# A batch of resamples is in memory at once, and costs one copy of the metric in the plan.
_BATCH, _ROUND, _MOST_IN_ONE_PLAN = 8, 1000, 2000
_FEWEST_WHOLE = 0.1
_OUTCOMES = pl.List(pl.Struct({"value": pl.Float64, "classes": pl.UInt32}))


@dataclass(frozen=True, eq=False)
class _Records:
    """A group's counted rows as a List of Struct, and the way to score other such Lists."""

    rows: pl.Expr
    # For each model, the field of each input that is not a literal.
    fields: list[dict[str, str]]
    # Inside `list.eval` of a List of such Lists: Struct {value, classes}.
    estimate: pl.Expr


class Bootstrap(Interval):
    """Percentile bounds, and a p-value from the standard error."""

    name = "bootstrap"

    def __init__(self, sample: Sample, settings: Settings) -> None:
        super().__init__(sample.in_long_stretches(), settings)

    def variance(self) -> pl.Expr:
        return self._replicates.list.var()

    def _bounds(self) -> Ends:
        def percentile(share: float) -> pl.Expr:
            return self._replicates.list.agg(pl.element().quantile(share, "linear"))

        return percentile((1 - self.settings.level) / 2), percentile((1 + self.settings.level) / 2)

    @functools.cached_property
    def _replicates(self) -> pl.Expr:
        return _resampled(self.sample, self._records, self.settings.n_resamples, self.settings.seed)

    @functools.cached_property
    def _records(self) -> _Records:
        return _records_of(self.sample)


class WidenedBootstrap(SmallSample, Bootstrap):
    """For "auto". Resamples of n units vary less than new samples would, so the bounds widen."""

    def variance(self) -> pl.Expr:
        return self.bind(Bootstrap.variance(self) * small_sample_factor(self._fewest()))

    def _raw_bounds(self) -> Ends:
        value, z = self.sample.value, normal_quantile(self.settings.level)
        widening = self.bind(self._quantile() / z * small_sample_factor(self._fewest()).sqrt())
        lower, upper = (value + (end - value) * widening for end in Bootstrap._bounds(self))
        return lower, upper

    def _df(self) -> pl.Expr:
        return (self._fewest().round() - 1).clip(1)

    def _fewest(self) -> pl.Expr:
        return self.bind(pl.min_horizontal(self.sample.effective_units, self.relevant()).clip(2))


class ProbedBootstrap(WidenedBootstrap):
    """For a plain function, which declares no step. No resample has a miss that the sample lacks.

    Where the truth has two classes, the bounds reach the value that z^2 more hits or misses in
    either class would give. For a perfect rate, that is Wilson's bound.
    """

    def variance(self) -> pl.Expr:
        least, most = self._probes
        reach = pl.max_horizontal(self.sample.value - least, most - self.sample.value)
        return self.bind(super().variance().clip((reach / self._quantile()) ** 2))

    def _raw_bounds(self) -> Ends:
        (lower, upper), (least, most) = super()._raw_bounds(), self._probes
        return lower.clip(upper_bound=least), upper.clip(most)

    @functools.cached_property
    def _probes(self) -> Ends:
        sample, records = self.sample, self._records
        inputs = [(call.inputs["y_true"], call.inputs["y_pred"]) for call in sample.estimate.calls]
        if any(x.is_literal or x.dtype.is_nested() for pair in inputs for x in pair):
            return sample.value, sample.value
        truths = [fields["y_true"] for fields in records.fields]
        own, *baseline = (fields["y_pred"] for fields in records.fields)
        count = math.ceil(normal_quantile(self.settings.level) ** 2)
        weight = {}
        if sample.rows.weight is not None:
            weight["weights"] = ONE if sample.has_repeats else item("weights").mean()

        def answers(name: str) -> pl.Expr:
            """A model that always gave one answer might yet give its rival's."""
            are_alike = baseline and inputs[0][1].dtype == inputs[1][1].dtype
            return item(own).append(item(baseline[0])) if are_alike else item(name)

        ends, padded = (pl.Expr.min, pl.Expr.max), []
        for of_truth, (of_own, of_baseline) in itertools.product(ends, (ends, ends[::-1])):
            row = {name: of_baseline(answers(name)) for name in baseline}
            row[own] = of_own(answers(own))
            row |= {name: of_truth(item(name)) for name in truths}
            extra = records.rows.list.eval(pl.element().struct.with_fields(**row, **weight).head(1))
            padded.append(pl.concat_list(records.rows, *[self.bind(extra)] * count))
        # Bound, since Polars 2.0 panics on a List of Lists of Structs under a `when`.
        outcomes = self.bind(pl.list(padded).list.eval(records.estimate))
        values = outcomes.list.eval(item("value").filter(item("value").is_finite()))
        is_binary = records.rows.list.agg(item(truths[0]).n_unique() == 2)
        values = self.bind(pl.when(is_binary).then(values))
        return (
            pl.min_horizontal(values.list.min(), sample.value),
            pl.max_horizontal(values.list.max(), sample.value),
        )


def _records_of(sample: Sample) -> _Records:
    rows = sample.rows
    # The cluster leads, so that sorting brings each cluster's rows together.
    fields = {} if sample.cluster is None else {"cluster": sample.cluster}
    calls, names = [], list[dict[str, str]]()
    for side, call in enumerate(sample.estimate.calls):
        columns = dict(call.inputs)
        names.append({})
        for name, column in call.inputs.items():
            if name == "weights" or not column.is_literal:
                known = (key for key, x in fields.items() if key != "cluster" and x is column.expr)
                field = name if name == "weights" else next(known, f"{name}{side}")
                fields[field], names[side][name] = column.expr, field
                columns[name] = column.read_from(item(field))
        calls.append(call.with_inputs(columns))
    if rows.weight is not None:
        fields["weights"] = rows.weight
    drawn = record(**{field: rows.masked(values) for field, values in fields.items()})
    # Sorted, so that a seed gives the same resamples whatever the order of the rows.
    records = rows.scope.hold(drawn.filter(rows.counted).implode().list.sort())

    again = Sample(Estimate(calls, Scope(), has_copies=rows.has_copies), centre=sample.centre)
    outcome = record(value=again.stat.expr.cast(pl.Float64), classes=_classes_seen(again))
    estimate = pl.element().list.agg(again.rows.scope.close(outcome))
    return _Records(records, names, estimate)


def _resampled(sample: Sample, source: _Records, n_resamples: int, seed: int) -> pl.Expr:
    """A List of the estimate in each resample. It is null if most leave that undefined."""
    rows, records, estimate = sample.rows, source.rows, source.estimate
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
    frame, column = records.to_frame("records"), pl.col("records")
    if is_clustered:
        frame = frame.with_columns(spans=column.list.eval(_cluster_spans()))
    rounds = (seeds[i : i + _ROUND] for i in range(0, len(seeds), _ROUND))
    parts = [frame.select(estimates(column, pl.col("spans"), part)).to_series() for part in rounds]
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
