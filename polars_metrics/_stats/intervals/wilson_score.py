"""Wilson's interval for any metric of labels or scores, with trials that fit its variance."""

import functools

import polars as pl

from polars_metrics._stats.intervals.small_sample import FromInfluence, wilson_bounds
from polars_metrics._stats.sample import Sample

# The weight of the prior, in observations.
_PRIOR = 0.5


class WilsonScore(FromInfluence):
    """On a scale from 0 to 1, a share s of N trials has the variance s (1 - s) / N.

    Here 1 / N is the observed variance over s (1 - s), pulled towards the metric's step by a
    prior. The prior decides where the score is perfect, and fades as errors are seen.
    """

    name = "score"
    can_lack_width = False

    @staticmethod
    def applies(sample: Sample) -> bool:
        evidence = sample.estimate.stats[0].evidence
        is_rate = evidence.step is not None and not evidence.step_is_shared
        is_bounded = None not in sample.range
        return FromInfluence.applies(sample) and is_rate and is_bounded and not sample.is_paired

    def variance(self) -> pl.Expr:
        share, trials = self._share, self._effective_trials
        inside = (share * trials + 1) / (trials + 2)
        return self.bind(self._width**2 * inside * (1 - inside) / trials)

    def _raw_bounds(self) -> tuple[pl.Expr, pl.Expr]:
        lower, upper = wilson_bounds(self._share, self._effective_trials, self._quantile())
        low = self.sample.range[0]
        return low + self._width * lower, low + self._width * upper

    @property
    def _width(self) -> float:
        low, high = self.sample.range
        assert low is not None and high is not None
        return high - low

    @property
    def _share(self) -> pl.Expr:
        return self.bind(((self.sample.value - self.sample.range[0]) / self._width).clip(0, 1))

    @functools.cached_property
    def _effective_trials(self) -> pl.Expr:
        sample, share, trials = self.sample, self._share, self._trials
        assert trials is not None
        step, variance = 1 / trials, self._observed_variance / self._width**2
        of_unit = step
        if sample.cluster is None:
            variance = pl.when(sample.size > 1).then(variance).otherwise(0.0)
        else:  # Errors that were not seen may come a cluster at a time.
            of_unit = step + (
                1 / sample.effective_units - sample.typical_weight / sample.rows.total.expr
            ).clip(0)
        # One member of a class shows no variance.
        trust = self.bind((1 - 2 * step).clip(0))
        observed = trust * share * (1 - share) + _PRIOR * step
        return self.bind(observed / (trust * variance + _PRIOR * step * of_unit))
