"""What counts as one observation in a group: a row, a unit of weight or a cluster."""

import polars as pl

from polars_metrics._core.scope import item, listed, record
from polars_metrics._core.stat import nonzero
from polars_metrics._uncertainty.measurement import Measurement
from polars_metrics._uncertainty.settings import WeightKind


class Sample:
    def __init__(self, measurement: Measurement, weight_kind: WeightKind | None) -> None:
        self._measurement, rows = measurement, measurement.rows
        self.rows = rows
        self.cluster = rows.columns["cluster"].expr if "cluster" in rows.columns else None
        self.has_repeats = rows.weight is not None and weight_kind == "frequency"
        self.has_sampling_weights = rows.weight is not None and not self.has_repeats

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
        if (trials := self._measurement.estimate.trials) is not None:
            weight = trials.expr
        elif self.rows.support is not None:
            weight = self.rows.support()
        else:
            return self.size
        return weight * self.size / nonzero(self.rows.total.expr)

    @property
    def degrees_of_freedom(self) -> pl.Expr:
        return (pl.min_horizontal(self.units, self.relevant).round() - 1).clip(1)

    def column(self, term: pl.Expr, mask: pl.Expr) -> pl.Expr:
        """A List of a term in some of the rows, in their order."""
        return self.rows.scope.hold(pl.when(mask).then(term).filter(mask).implode())

    def variance_of_total(self, *strata: tuple[pl.Expr, pl.Expr]) -> pl.Expr:
        """The variance of a weighted sum of row-wise values.

        Each stratum is a mask and the List of the values in its rows.
        """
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
