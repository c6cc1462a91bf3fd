"""Student's t interval around the value, with the variance from the delta method."""

import polars as pl

from polars_metrics._uncertainty.delta import delta_variance
from polars_metrics._uncertainty.interval import Interval
from polars_metrics._uncertainty.sample import Sample

# A variance is lost where its rounding error is above this share of it, unless the standard
# error that the rounding could hide is below the second share of the metric.
_MOST_NOISE, _NEGLIGIBLE = 0.01, 1e-5


class Normal(Interval):
    name = "normal"
    needs = "a function of sums (for many classes, declare up to 32 with labels=)"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return sample.stat.gradient is not None

    def variance(self) -> pl.Expr:
        sample, gradient = self.sample, self.sample.stat.gradient
        assert gradient is not None
        variance, noise = sample.rows.scope.bind_all(delta_variance(sample, gradient()))
        is_lost = (noise > _MOST_NOISE * variance) & (noise.sqrt() > _NEGLIGIBLE * sample.magnitude)
        return self.bind(
            pl.when((variance <= noise) & self._is_zero())
            .then(0.0)
            .when(~is_lost)
            .then(variance.clip(noise))
        )

    def _t(self) -> pl.Expr:
        own, baseline = (stat.square for stat in self.sample.estimate.stats)
        squares = None if own is None or baseline is None else own - baseline
        if squares is None or squares.gradient is None:
            return super()._t()
        # Equal roots have equal squares, whose test stays honest under skewed errors.
        variance, noise = delta_variance(self.sample, squares.gradient())
        return squares.expr.abs() / variance.clip(noise).sqrt()
