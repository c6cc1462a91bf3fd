"""Student's t interval around the value, with the variance from the delta method."""

import functools

import polars as pl

from polars_metrics._stats.delta import delta_variance
from polars_metrics._stats.intervals.interval import Interval
from polars_metrics._stats.sample import Sample

# A variance is lost where its rounding error is above this share of it, unless the standard
# error that the rounding could hide is below the second share of the metric.
_MOST_NOISE, _NEGLIGIBLE = 0.01, 1e-5
# A value within this share of its highest is there but for rounding.
_PERFECT = 1e-13


class Normal(Interval):
    name = "normal"
    needs = "a function of sums"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return sample.stat.gradient is not None

    def variance(self) -> pl.Expr:
        return self._delta_variance

    @functools.cached_property
    def _delta_variance(self) -> pl.Expr:
        sample, gradient = self.sample, self.sample.stat.gradient
        assert gradient is not None
        variance, noise = sample.rows.scope.bind_all(delta_variance(sample, gradient()))
        # An agreement or an R2 near 0 is no small quantity: it is measured from its best, 1.
        low, high = sample.estimate.metric.bounds
        scale = sample.magnitude if low == 0 or high is None else sample.magnitude.clip(high)
        is_lost = (noise > _MOST_NOISE * variance) & (noise.sqrt() > _NEGLIGIBLE * scale)
        # Rounding must not pass for a variance at 0, nor where every score is perfect.
        is_flat = self._is_zero()
        if low == 0 and high is not None and not sample.is_paired:
            is_flat |= sample.value >= high * (1 - _PERFECT)
        return self.bind(
            pl.when((variance <= noise) & is_flat)
            .then(0.0)
            .when(~is_lost)
            .then(variance.clip(noise))
        )

    def _t(self) -> pl.Expr:
        own, baseline = (stat.square for stat in self.sample.estimate.stats)
        squares = None if own is None or baseline is None else own - baseline
        if squares is None or squares.gradient is None or self.sample.centre:
            return super()._t()
        # Equal roots have equal squares, whose test stays honest under skewed errors.
        variance, noise = delta_variance(self.sample, squares.gradient())
        return squares.expr.abs() / variance.clip(noise).sqrt()
