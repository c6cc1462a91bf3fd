"""The paired t interval and test, with a prior for the observations that a small sample lacks."""

import math

import polars as pl

from polars_metrics._core.inputs import all_of
from polars_metrics._core.stat import ZERO
from polars_metrics._stats.intervals.interval import Interval
from polars_metrics._stats.intervals.small_sample import FromInfluence
from polars_metrics._stats.sample import Sample
from polars_metrics._stats.skewness import losses_of, spread_and_skewness
from polars_metrics._stats.student import normal_quantile

# The weight of the prior, in observations on which the two models differ by a whole step.
_PRIOR = 1.0
# Chosen in the simulation. The samples that mislead show less skewness than there is.
_TILT = 1.8


class Paired(FromInfluence):
    name = "paired"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return sample.is_paired and FromInfluence.applies(sample)

    def variance(self) -> pl.Expr:
        if not self._steps:
            return self._observed_variance
        own, baseline = self._steps[0], self._steps[-1]  # Booleans have one, and floats none.
        is_shared = self.sample.estimate.stats[0].evidence.step_is_shared
        step = own - baseline if is_shared else pl.max_horizontal(own, baseline)
        variance = self._observed_variance + _PRIOR * step**2
        own_bias, their_bias = (stat.evidence.inflation for stat in self.sample.estimate.stats)
        if own_bias is None or their_bias is None:
            return self.bind(variance)
        # The bounds reach further by as much as noise may have favoured one of the models.
        favour = (
            own_bias(self.sample.typical_weight) - their_bias(self.sample.typical_weight)
        ).abs()
        return self.bind((variance.sqrt() + favour / normal_quantile(self.settings.level)) ** 2)

    def _bounds(self) -> tuple[pl.Expr, pl.Expr]:
        lower, upper = super()._bounds()
        told = [stat.evidence for stat in self.sample.estimate.stats]
        shares = [x.is_share() for x in told if x.is_share is not None]
        if not shares or any(x.is_share is None and x.bounds != (0, 1) for x in told):
            return lower, upper
        limit = self.bind(pl.when(all_of(shares)).then(1.0).otherwise(math.inf))
        return lower.clip(-limit), upper.clip(upper_bound=limit)

    def one_sided_bounds(self) -> dict[str, pl.Expr]:
        """A model that is seldom much worse looks better and steadier where those rows are absent.

        So each bound takes the variance that the difference would have there, as a score test does.
        """
        value, squared = self.sample.value, self._quantile() ** 2
        (low, high), reaches = self.sample.range, []
        for bound, growth in zip(self.bounds().values(), self._growths(), strict=True):
            pull = self.bind(squared * growth.fill_nan(0.0).fill_null(0.0).clip(0) / 2)
            reaches.append(pull + (pull**2 + (bound - value) ** 2).sqrt())
        return {
            "lower": (value - reaches[0]).clip(low),
            "upper": (value + reaches[1]).clip(None, high),
        }

    def _growths(self) -> tuple[pl.Expr, pl.Expr]:
        """How fast the variance grows as the true difference moves down, and up."""
        sample, variance = self.sample, self.variance()
        own, baseline = map(losses_of, sample.estimate.stats)
        if len(own) == len(baseline) == 1 and sample.centre is None:
            _, skewness = spread_and_skewness(sample.rows, own[0].term - baseline[0].term)
            growth = (
                _TILT * skewness * own[0].value.sign() * (variance / sample.effective_units).sqrt()
            )
            return -growth, growth
        if not self._steps:
            return ZERO, ZERO
        # The models differ by whole steps, and one more observation may go either way.
        step = self.bind(pl.max_horizontal(self._steps))
        down, up = ((step + x) * step**2 / variance for x in (-sample.value, sample.value))
        return down.clip(upper_bound=step), up.clip(upper_bound=step)

    def _raw_bounds(self) -> tuple[pl.Expr, pl.Expr]:
        return Interval._bounds(self)

    def _df(self) -> pl.Expr:
        if self._trials is None:
            return super()._df()
        # In an AUC, the trials are twice the members of a rare class.
        return pl.min_horizontal(super()._df(), (self._trials / 2).round().clip(1))
