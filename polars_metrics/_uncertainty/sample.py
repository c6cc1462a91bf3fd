"""A group as a sample: what is estimated, and what counts as one observation of it."""

import functools

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.metric import Bounds
from polars_metrics._core.scope import item, listed, record
from polars_metrics._core.stat import Stat, Stratum, nonzero
from polars_metrics._uncertainty.settings import WeightKind


class Sample:
    """An observation is a row, a unit of weight or a cluster.

    With a baseline, what is estimated is the difference: of the absolute values if `absolute`.
    """

    def __init__(
        self,
        estimate: Estimate,
        weight_kind: WeightKind | None = None,
        cluster: Column | None = None,
        absolute: bool = False,
    ) -> None:
        self.estimate, self.rows, self.absolute = estimate, estimate.rows, absolute
        self.cluster = None if cluster is None else cluster.expr
        self.is_paired = len(estimate.calls) == 2
        self.has_repeats = self.rows.weight is not None and weight_kind == "frequency"
        self.has_sampling_weights = self.rows.weight is not None and not self.has_repeats

    @functools.cached_property
    def stat(self) -> Stat:
        """What is estimated, before the rules on NaN and bad data."""
        if not self.is_paired:
            return self.estimate.stats[0]
        own, baseline = (abs(x) if self.absolute else x for x in self.estimate.stats)
        return own - baseline

    @property
    def values(self) -> list[pl.Expr]:
        """The metric of each model. Even a count is Float64 here."""
        return [value.cast(pl.Float64) for value in self.estimate.values]

    @functools.cached_property
    def value(self) -> pl.Expr:
        if not self.is_paired:
            return self.values[0]
        own, baseline = (x.abs() if self.absolute else x for x in self.values)
        return self.rows.scope.bind(own - baseline)

    @property
    def magnitude(self) -> pl.Expr:
        """The size of the values, against which rounding errors are judged."""
        return pl.sum_horizontal(value.abs() for value in self.values)

    @property
    def range(self) -> Bounds:
        low, high = self.estimate.metric.bounds
        if not self.is_paired:
            return low, high
        return (None, None) if low is None or high is None else (low - high, high - low)

    @property
    def size(self) -> pl.Expr:
        """The number of observations."""
        return self.rows.total.expr if self.has_repeats else self.rows.size

    @property
    def units(self) -> pl.Expr:
        """The number of independent units. A row with a null cluster is one by itself."""
        if self.cluster is None:
            return self.size
        keys = self.column(self.cluster, self.rows.counted)
        named = keys.list.drop_nulls()
        return (keys.list.len() - named.list.len() + named.list.n_unique()).cast(pl.Float64)

    @property
    def relevant(self) -> pl.Expr:
        """The observations that bear on the result: for recall, the positives alone."""
        if (trials := self.stat.trials) is not None:
            weight = trials.expr
        elif (support := self.estimate.stats[-1].support) is not None:
            weight = support()
        else:
            return self.size
        return weight * self.size / nonzero(self.rows.total.expr)

    @property
    def degrees_of_freedom(self) -> pl.Expr:
        return (pl.min_horizontal(self.units, self.relevant).round() - 1).clip(1)

    def column(self, term: pl.Expr, mask: pl.Expr) -> pl.Expr:
        """A List of a term in some of the rows, in their order."""
        return self.rows.scope.hold(pl.when(mask).then(term).filter(mask).implode())

    def placements(self) -> list[Stratum]:
        """Each row's influence on a metric of ranks, for the positives and the negatives."""
        # The order of the scores is faster, where nothing has to line up with the rows.
        in_row_order = self.is_paired or self.rows.weight is not None or self.cluster is not None
        sides = []
        for stat in self.estimate.stats:
            assert stat.placements is not None
            strata = stat.placements(in_row_order)
            sides.append([x * stat.expr.sign() if self.absolute else x for _, x in strata])
        influences = [a - b for a, b in zip(*sides, strict=True)] if self.is_paired else sides[0]
        bound = self.rows.scope.bind_all(influences)
        return [(mask, influence) for (mask, _), influence in zip(strata, bound, strict=True)]

    def variance_of_total(self, *strata: Stratum) -> pl.Expr:
        """The variance of a weighted sum of row-wise values."""
        if self.cluster is None:
            return sum((self._within(*stratum) for stratum in strata), start=pl.lit(0.0))
        lists = record(
            value=pl.concat_list(self.weighted(*stratum) for stratum in strata),
            key=pl.concat_list(self.column(self.cluster, mask) for mask, _ in strata),
        )
        value, key = item("value"), item("key")
        summed = pl.when(key.is_null()).then(value).otherwise(value.sum().over(key))
        totals = summed.filter(key.is_null() | key.is_first_distinct())
        table = pl.list(lists).list.eval(record(value=listed("value"), key=listed("key")))
        return _variance_of_sum(self.rows.scope.bind(table.list.eval(totals)))

    def weighted(self, mask: pl.Expr, values: pl.Expr) -> pl.Expr:
        weight = self.rows.weight
        return values if weight is None else values * self.column(weight, mask)

    def _within(self, mask: pl.Expr, values: pl.Expr) -> pl.Expr:
        if self.rows.weight is None or not self.has_repeats:
            return _variance_of_sum(self.rows.scope.bind(self.weighted(mask, values)))
        repeats = self.column(self.rows.weight, mask)
        size = repeats.list.sum()
        centred = self.rows.scope.bind(values - (values * repeats).list.sum() / size)
        return (centred * centred * repeats).list.sum() * small_sample_factor(size)


def small_sample_factor(size: pl.Expr) -> pl.Expr:
    """n / (n - 1), and null for one observation, which shows no variance."""
    return pl.when(size > 1).then(size / (size - 1))


def _variance_of_sum(values: pl.Expr) -> pl.Expr:
    return values.list.len() * values.list.var()
