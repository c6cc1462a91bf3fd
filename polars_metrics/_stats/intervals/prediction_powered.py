"""The interval of a few true labels and a judge, with a prior for the judge's unseen errors."""

import functools

import polars as pl

from polars_metrics._core.stat import ZERO
from polars_metrics._stats.intervals.interval import Interval
from polars_metrics._stats.intervals.small_sample import SmallSample, wilson_bounds
from polars_metrics._stats.proxy import Assisted
from polars_metrics._stats.sample import Sample


class PredictionPowered(SmallSample):
    name = "ppi"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return isinstance(sample.estimate, Assisted)

    def variance(self) -> pl.Expr:
        return self._variance(1.0)

    def _variance(self, prior: float) -> pl.Expr:
        # Both the mean and the trust in the judge were fitted to the labels.
        labels = self.sample.effective_units
        observed = self._estimate.variance_of(self.sample.stat) * labels / self._df()
        variance = observed + self._prior(prior) * self._estimate.step**2
        return self.bind(pl.when(self.sample.units > 2).then(variance))

    def _raw_bounds(self) -> tuple[pl.Expr, pl.Expr]:
        sample, (low, high) = self.sample, self.sample.range
        if sample.is_paired:
            return Interval._bounds(self)
        if low is not None and high is not None:
            return self._as_rate(low, high)
        lower, upper = Interval._bounds(self)
        if (limit := high if low is None else low) is not None:
            # On the scale of the logarithm of the distance from the limit.
            size = sample.value - limit
            ends = ((limit + size * ((x - sample.value) / size).exp(), x) for x in (lower, upper))
            lower, upper = (pl.when(size != 0).then(a).otherwise(b) for a, b in ends)
        if (is_share := sample.stat.evidence.is_share) is None:
            return lower, upper
        pairs = zip(self._as_rate(0, 1), (lower, upper), strict=True)
        lower, upper = (pl.when(is_share()).then(a).otherwise(b) for a, b in pairs)
        return lower, upper

    def _as_rate(self, low: float, high: float) -> tuple[pl.Expr, pl.Expr]:
        """Wilson's interval, with as many trials as fit the variance."""
        width = high - low
        share = self.bind((self.sample.value - low) / width)
        spread = share * (1 - share) + self._prior(0.5) * self._estimate.step / width
        trials = self.bind(spread * width**2 / self._variance(0.5))
        lower, upper = wilson_bounds(share, trials, self._quantile())
        return low + width * lower, low + width * upper

    def _prior(self, of_labels: float) -> pl.Expr:
        """In observations: of the labels, and of the judge's errors as far as it is trusted."""
        return of_labels + self._estimate.unseen * self._estimate.trust**2

    def _df(self) -> pl.Expr:
        return (self.sample.effective_units.round() - 2).clip(1)

    def _least_p(self) -> pl.Expr:
        return ZERO

    @functools.cached_property
    def _estimate(self) -> Assisted:
        assert isinstance(self.sample.estimate, Assisted)
        return self.sample.estimate
