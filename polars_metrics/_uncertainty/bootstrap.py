"""A seeded bootstrap inside one group."""

import functools
import math
import random
from collections.abc import Callable

import polars as pl

from polars_metrics._core.estimate import Estimate
from polars_metrics._core.scope import Scope, item, record
from polars_metrics._uncertainty.interval import Interval
from polars_metrics._uncertainty.sample import Sample


class Bootstrap(Interval):
    """Percentile bounds, and a p-value from the standard error."""

    name = "bootstrap"
    needs = "nothing"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return True

    def variance(self) -> pl.Expr:
        return self._estimates.list.var()

    def _bounds(self) -> tuple[pl.Expr, pl.Expr]:
        def percentile(share: float) -> pl.Expr:
            return self._estimates.list.agg(pl.element().quantile(share, "linear"))

        return percentile((1 - self.settings.level) / 2), percentile((1 + self.settings.level) / 2)

    @functools.cached_property
    def _estimates(self) -> pl.Expr:
        return _resampled(self.sample, self.settings.n_resamples, self.settings.seed)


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
        calls.append(call.reading(columns))
    if rows.weight is not None:
        fields["weights"] = rows.weight
    drawn = record(**{field: rows.masked(values) for field, values in fields.items()})
    # Sorted, so that a seed gives the same resamples whatever the order of the rows.
    records = rows.scope.hold(drawn.filter(rows.counted).implode().list.sort())

    again = Sample(Estimate(calls, Scope()), absolute=sample.absolute)
    estimate = pl.element().list.agg(again.rows.scope.close(again.stat.expr))

    draw, generator = _drawing(sample, records), random.Random(seed)
    seeds = [generator.getrandbits(63) for _ in range(n_resamples)]
    # A batch is in memory at once, and costs one copy of the metric in the plan.
    size = min(max(math.ceil(n_resamples / 200), 8), 25)
    batches = (draw(seeds[i : i + size]) for i in range(0, n_resamples, size))
    estimates = pl.concat_list(batch.list.eval(estimate) for batch in batches)
    defined = pl.element().filter(pl.element().is_finite())
    kept = rows.scope.bind(estimates.list.eval(defined))
    is_enough = (kept.list.len() >= n_resamples / 2) & (sample.units > 1)
    return rows.scope.bind(pl.when(is_enough).then(kept))


def _drawing(sample: Sample, records: pl.Expr) -> Callable[[list[int]], pl.Expr]:
    """The function from seeds to a List that holds a resample of the records for each."""
    if sample.cluster is not None:
        spans = sample.rows.scope.bind(records.list.eval(_cluster_spans()))
        flat = pl.element().explode(empty_as_null=False)
        return lambda seeds: pl.list(
            [records.list.gather(_with_replacement(spans, seed).list.eval(flat)) for seed in seeds]
        )
    if sample.has_repeats:
        return lambda seeds: _reweighted(records, seeds)
    return lambda seeds: pl.list([_with_replacement(records, seed) for seed in seeds])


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
