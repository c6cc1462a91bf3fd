"""Bounds on a calibration error, which noise alone makes positive.

No interval of the usual kind is honest here. These bounds hold more often than their level says.
"""

import functools
import math

import polars as pl

from polars_metrics._core.evidence import Binned
from polars_metrics._core.scope import item
from polars_metrics._core.stat import add_up
from polars_metrics._stats.delta import delta_variance
from polars_metrics._stats.intervals.small_sample import SmallSample
from polars_metrics._stats.sample import Sample

# The mean size of a standard normal value.
_FOLDED_MEAN = math.sqrt(2 / math.pi)


class Conservative(SmallSample):
    name = "conservative"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return sample.estimate.metric.variance == "bins"

    def variance(self) -> pl.Expr:
        """Of a difference, as if the two models' noises pulled in opposite directions."""
        return self.bind(add_up([error for _, error in self._noise]) ** 2)

    def inflation(self) -> pl.Expr:
        return self._noise[0][0]

    def _raw_bounds(self) -> tuple[pl.Expr, pl.Expr]:
        value, half = self.sample.value, self._quantile() * self.variance().sqrt()
        own, *baseline = (inflation for inflation, _ in self._noise)
        if baseline:
            return value - own - half, value + baseline[0] + half
        return value - own - math.sqrt(1 - _FOLDED_MEAN**2) * half, value + half

    def _t(self) -> pl.Expr:
        (own, _), (baseline, _) = self._noise
        value = self.sample.value
        beyond_noise = value.abs() - pl.when(value > 0).then(own).otherwise(baseline)
        return beyond_noise.clip(0) / self.variance().sqrt()

    @functools.cached_property
    def _noise(self) -> list[tuple[pl.Expr, pl.Expr]]:
        """For each model, the most that noise adds on average, and its standard error."""
        found = []
        for stat in self.sample.estimate.stats:
            binned, total = stat.evidence.binned, self.sample.rows.total.expr
            assert binned is not None
            predicted, observed = (item(x) / item("weight") for x in ("predicted", "observed"))
            spread = pl.max_horizontal(predicted * (1 - predicted), observed * (1 - observed))
            variances = binned.table().list.eval(item("weight") * spread.clip(0))
            errors = self.bind(
                (variances / total / self._size(binned)).list.eval(pl.element().sqrt())
            )
            found.append(
                (
                    self.bind(_FOLDED_MEAN * errors.list.sum()),
                    self.bind((errors * errors).list.sum().sqrt()),
                )
            )
        return found

    def _size(self, binned: Binned) -> pl.Expr:
        """The number of independent rows that would show as much."""
        sample, rows = self.sample, self.sample.rows
        size = rows.total.expr / sample.typical_weight
        if sample.cluster is None:
            return size
        mean = rows.mean(binned.residual)
        assert mean.gradient is not None
        spread = rows.mean(binned.residual**2).expr - mean.expr**2
        by_variance = (spread / delta_variance(sample, mean.gradient())[0]).fill_nan(size)
        return by_variance.clip(sample.effective_units, size)
