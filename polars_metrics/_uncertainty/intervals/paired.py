"""The paired t interval and test, with a prior for the observations that a small sample lacks."""

import math

import polars as pl

from polars_metrics._core.inputs import all_of
from polars_metrics._uncertainty.intervals.interval import Interval
from polars_metrics._uncertainty.intervals.small_sample import FromInfluence
from polars_metrics._uncertainty.student import normal_quantile
from polars_metrics._uncertainty.variances.sample import Sample

# The weight of the prior, in observations on which the two models differ by a whole step.
_PRIOR = 1.0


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
        favour = (own_bias(self.sample.one) - their_bias(self.sample.one)).abs()
        return self.bind((variance.sqrt() + favour / normal_quantile(self.settings.level)) ** 2)

    def _bounds(self) -> tuple[pl.Expr, pl.Expr]:
        lower, upper = super()._bounds()
        told = [stat.evidence for stat in self.sample.estimate.stats]
        shares = [x.is_share() for x in told if x.is_share is not None]
        if not shares or any(x.is_share is None and x.bounds != (0, 1) for x in told):
            return lower, upper
        limit = self.bind(pl.when(all_of(shares)).then(1.0).otherwise(math.inf))
        return lower.clip(-limit), upper.clip(upper_bound=limit)

    def _raw_bounds(self) -> tuple[pl.Expr, pl.Expr]:
        return Interval._bounds(self)

    def _df(self) -> pl.Expr:
        if self._trials is None:
            return super()._df()
        # In an AUC, the trials are twice the members of a rare class.
        return pl.min_horizontal(super()._df(), (self._trials / 2).round().clip(1))
