"""A group as a sample: what is estimated, and what counts as one observation of it."""

import functools
from dataclasses import replace

import polars as pl

from polars_metrics._blocks.orderings.times import UNSORTED_TEXT, sorts_as_time
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.evidence import Stratum
from polars_metrics._core.metric import Bounds
from polars_metrics._core.scope import item, listed, record
from polars_metrics._core.stat import ONE, Refusal, Stat, add_up, nonzero, side_of
from polars_metrics._stats.cosines import place_in_time, variance_in_time
from polars_metrics._stats.design import Clusters, Design, Folds, Times


class Sample:
    """An observation is a row, a unit of weight, a cluster or a stretch of time.

    With a baseline, what is estimated is the difference: of the distances from `centre`, if any.
    """

    def __init__(
        self, estimate: Estimate, design: Design | None = None, centre: float | None = None
    ) -> None:
        self.estimate, self.rows, self.centre = estimate, estimate.rows, centre
        self.is_paired = len(estimate.calls) == 2
        # The range of each model's metric.
        ranges = {stat.evidence.bounds or estimate.metric.bounds for stat in estimate.stats}
        self.bounds: Bounds = ranges.pop() if len(ranges) == 1 else estimate.metric.bounds
        self.design = design or Design()
        dependence, is_weighted = self.design.dependence, self.rows.weight is not None
        self.has_repeats = is_weighted and self.design.weight_kind == "frequency"
        self.has_sampling_weights = is_weighted and not self.has_repeats
        self.is_ordered = isinstance(dependence, Times)
        self.test_over_train = (
            dependence.test_over_train.expr if isinstance(dependence, Folds) else None
        )
        # Each row's cluster, which in time is its stretch.
        self.cluster: pl.Expr | None = None
        if isinstance(dependence, Clusters | Times):
            self.cluster = dependence.cluster_of(self.rows.masked(dependence.key.expr))
        # Each row's time, where the variance comes from waves.
        self._time: pl.Expr | None = None
        if isinstance(dependence, Times) and not dependence.has_long_stretches:
            self._time = dependence.key.expr

    def in_long_stretches(self) -> "Sample":
        """The sample for a method that takes each stretch of time as an independent cluster."""
        dependence = self.design.dependence
        if not isinstance(dependence, Times):
            return self
        design = replace(self.design, dependence=replace(dependence, has_long_stretches=True))
        sample = Sample(self.estimate, design, self.centre)
        sample.bounds = self.bounds
        return sample

    def refusals(self, caller: str) -> list[Refusal]:
        """Of a group whose design cannot be read."""
        key = self.design.key
        if not self.is_ordered or key is None or key.dtype not in (pl.String, pl.Categorical):
            return []
        is_sorted = self.rows.cell_keys(key.expr).list.agg(sorts_as_time(pl.element()))
        return [Refusal(~is_sorted, f"{caller}: `order_by` {UNSORTED_TEXT}")]

    @functools.cached_property
    def stat(self) -> Stat:
        """What is estimated, before the rules on NaN and bad data."""
        if not self.is_paired:
            return self.estimate.stats[0]
        own, baseline = (
            x if self.centre is None else abs(x - self.centre) for x in self.estimate.stats
        )
        return own - baseline

    @property
    def values(self) -> list[pl.Expr]:
        """The metric of each model. Even a count is Float64 here."""
        return [value.cast(pl.Float64) for value in self.estimate.values]

    @functools.cached_property
    def value(self) -> pl.Expr:
        if not self.is_paired:
            return self.values[0]
        own, baseline = (x if self.centre is None else (x - self.centre).abs() for x in self.values)
        return self.rows.scope.bind(own - baseline)

    @property
    def magnitude(self) -> pl.Expr:
        """The size of the values, against which rounding errors are judged."""
        return pl.sum_horizontal(value.abs() for value in self.values)

    @property
    def range(self) -> Bounds:
        """Of what is estimated."""
        low, high = self.bounds
        if not self.is_paired:
            return low, high
        return (None, None) if low is None or high is None else (low - high, high - low)

    @property
    def size(self) -> pl.Expr:
        """The number of observations."""
        return self.rows.total.expr if self.has_repeats else self.rows.size

    @property
    def typical_weight(self) -> pl.Expr:
        """The weight of one observation. Under sampling weights, that of a typical one."""
        if self.rows.weight is None or self.has_repeats:
            return ONE
        return self.rows.scope.bind(self.rows.mean(self.rows.weight).expr)

    @property
    def units(self) -> pl.Expr:
        """The number of independent units. A row with a null cluster is one by itself."""
        return self.size if self.cluster is None else self._distinct(self._cell_clusters)

    def units_with(self, condition: pl.Expr) -> pl.Expr:
        """The number of units that have a counted row which meets a condition.

        Under waves it counts times, since a model can win or tie at each time by itself.
        """
        if self.cluster is None:
            if condition is self.rows.counted:
                return self.size
            return (self.rows if self.has_repeats else self.rows.unweighted).count(condition).expr
        keys = self._cell_clusters
        if self._time is not None:
            times = self.rows.cell_keys(self._time)
            keys = self.rows.scope.bind(times.list.eval(place_in_time(pl.element())))
        if condition is not self.rows.counted:
            counts = self.rows.unweighted.cell_sums(condition.cast(pl.Float64))
            places = counts.list.eval((pl.element() > 0).arg_true())
            keys = self.rows.scope.bind(keys.list.gather(places))
        return self._distinct(keys)

    def _distinct(self, keys: pl.Expr) -> pl.Expr:
        named = keys.list.drop_nulls()
        count = keys.list.len() - named.list.len() + named.list.n_unique()
        return self.rows.scope.bind(count.cast(pl.Float64))

    @functools.cached_property
    def effective_units(self) -> pl.Expr:
        """Kish's count of the units, which is lower where a few of them hold most of the weight."""
        rows = self.rows
        if self.cluster is None:
            return rows.scope.bind(rows.total.expr / self.typical_weight)
        shares = self._by_cluster(rows.cell_sums(ONE), self._cell_clusters) / rows.total.expr
        return rows.scope.bind(1 / (shares * shares).list.sum())

    @property
    def relevant(self) -> pl.Expr:
        """The observations that bear on the result: for recall, the positives alone."""
        weight = self._relevant_weight_of(self.stat.trials)
        return self.size if weight is None else weight * self.size / nonzero(self.rows.total.expr)

    @property
    def relevant_weight(self) -> pl.Expr:
        """The weight of the rows that bear on the result. By it, segments' rates pool exactly."""
        weight = self._relevant_weight_of(self.stat.denominator)
        return self.rows.total.expr if weight is None else weight

    def _relevant_weight_of(self, trials: Stat | None) -> pl.Expr | None:
        support = self.estimate.stats[0].support
        return trials.expr if trials is not None else None if support is None else support()

    @property
    def degrees_of_freedom(self) -> pl.Expr:
        return (pl.min_horizontal(self.units, self.relevant).round() - 1).clip(1)

    @property
    def has_influence(self) -> bool:
        return all(stat.evidence.influence is not None for stat in self.estimate.stats)

    def influence(self) -> list[Stratum]:
        """Each row's influence on a metric of ranks."""
        # The order of the scores is faster, where nothing has to line up with the rows.
        in_row_order = self.is_paired or self.rows.weight is not None or self.cluster is not None
        sides = []
        for stat in self.estimate.stats:
            assert stat.evidence.influence is not None
            strata = stat.evidence.influence(in_row_order)
            sides.append(
                [
                    x if self.centre is None else x * side_of(stat.expr - self.centre)
                    for _, x in strata
                ]
            )
        influences = [a - b for a, b in zip(*sides, strict=True)] if self.is_paired else sides[0]
        bound = self.rows.scope.bind_all(influences)
        return [(mask, influence) for (mask, _), influence in zip(strata, bound, strict=True)]

    def variance_of_total(self, *strata: Stratum, lone_rows: bool = False) -> pl.Expr:
        """The variance of a weighted sum of row-wise values.

        A stratum of one row shows no variance: that gives null, or 0 if `lone_rows` are allowed.
        """
        if self.cluster is None:
            parts = (self._within(*stratum) for stratum in strata)
            return add_up([part.fill_null(0.0) if lone_rows else part for part in parts])
        values = pl.concat_list(self.weighted(*stratum) for stratum in strata)
        if self._time is not None:
            times = pl.concat_list(self.rows.column(self._time, mask) for mask, _ in strata)
            return variance_in_time(self.rows.scope, values, times)
        keys = pl.concat_list(self.rows.column(self.cluster, mask) for mask, _ in strata)
        return _variance_of_sum(self._by_cluster(values, keys))

    def variance_of_cells(self, sums: pl.Expr) -> pl.Expr:
        """The same under clusters, from a List such as `Rows.cell_sums` gives."""
        if self._time is not None:
            return variance_in_time(self.rows.scope, sums, self.rows.cell_keys(self._time))
        return _variance_of_sum(self._by_cluster(sums, self._cell_clusters))

    @functools.cached_property
    def _cell_clusters(self) -> pl.Expr:
        dependence = self.design.dependence
        assert isinstance(dependence, Clusters | Times)
        keys = self.rows.cell_keys(dependence.key.expr)
        if isinstance(dependence, Clusters):
            return keys
        return self.rows.scope.bind(keys.list.eval(dependence.cluster_of(pl.element())))

    def _by_cluster(self, values: pl.Expr, keys: pl.Expr) -> pl.Expr:
        """From Lists of values and of their clusters, the List of each cluster's total."""
        value, key = item("value"), item("key")
        summed = pl.when(key.is_null()).then(value).otherwise(value.sum().over(key))
        totals = summed.filter(key.is_null() | key.is_first_distinct())
        lists = pl.list(record(value=values, key=keys))
        table = lists.list.eval(record(value=listed("value"), key=listed("key")))
        return self.rows.scope.bind(table.list.eval(totals))

    def weighted(self, mask: pl.Expr, values: pl.Expr) -> pl.Expr:
        weight = self.rows.weight
        return values if weight is None else values * self.rows.column(weight, mask)

    def _within(self, mask: pl.Expr, values: pl.Expr) -> pl.Expr:
        if self.rows.weight is None or not self.has_repeats:
            return _variance_of_sum(self.rows.scope.bind(self.weighted(mask, values)))
        repeats = self.rows.column(self.rows.weight, mask)
        size = repeats.list.sum()
        centred = self.rows.scope.bind(values - (values * repeats).list.sum() / size)
        return (centred * centred * repeats).list.sum() * small_sample_factor(size)


def small_sample_factor(size: pl.Expr) -> pl.Expr:
    """n / (n - 1), and null for one observation, which shows no variance."""
    return pl.when(size > 1).then(size / (size - 1))


def _variance_of_sum(values: pl.Expr) -> pl.Expr:
    return values.list.len() * values.list.var()
