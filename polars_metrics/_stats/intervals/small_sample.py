"""The promises that every method behind "auto" keeps, however few the rows."""

import abc
import functools
import math

import polars as pl

from polars_metrics._blocks.labels.call_labels import disagreeing_rows, label_inputs, positive_rows
from polars_metrics._core.stat import ZERO
from polars_metrics._stats.intervals.interval import Interval
from polars_metrics._stats.intervals.normal import Normal
from polars_metrics._stats.sample import Sample, small_sample_factor
from polars_metrics._stats.student import normal_quantile

# Bounds closer together than this share of the value differ by rounding alone.
_NO_WIDTH = 1e-9


class SmallSample(Interval):
    """Bounds lie in the metric's range, hold its value and have a width.

    A p-value is never lower than flipping the signs of the observations could make it.
    """

    can_lack_width = True

    @abc.abstractmethod
    def _raw_bounds(self) -> tuple[pl.Expr, pl.Expr]: ...

    def _bounds(self) -> tuple[pl.Expr, pl.Expr]:
        value, (low, high) = self.sample.value, self.sample.range
        lower, upper = self.sample.rows.scope.bind_all(self._raw_bounds())
        if self.can_lack_width:
            is_point = self.bind(upper - lower <= _NO_WIDTH * self.sample.magnitude)
            below, above = self._without_spread()
            lower = pl.when(is_point).then(below).otherwise(lower)
            upper = pl.when(is_point).then(above).otherwise(upper)
        inflation = self.sample.stat.evidence.inflation  # A difference has none.
        if inflation is not None:
            lower = lower - inflation(self.sample.typical_weight)
        lower, upper = lower.clip(low, high), upper.clip(low, high)
        return lower.clip(upper_bound=value), upper.clip(lower_bound=value)

    def _without_spread(self) -> tuple[pl.Expr, pl.Expr]:
        """Bounds where n observations are all alike. Some z^2 / n of others may still differ."""
        sample, (low, high) = self.sample, self.sample.range
        value, squared = sample.value, normal_quantile(self.settings.level) ** 2
        unseen = self.bind(squared / (self._df() + 1 + squared))
        if low is not None and high is not None and (not sample.is_paired or self._is_of_classes):
            return value - unseen * (value - low), value + unseen * (high - value)
        # They are taken to differ by as much as the value lies from its limit. Nothing tells the
        # size of errors where none was seen, though two models that never differ are the same.
        limit = 0.0 if sample.is_paired else low if low is not None else high or 0.0
        size = (value - limit).abs()
        shares = [x.evidence.is_share() for x in sample.estimate.stats if x.evidence.is_share]
        if len(shares) == 2:  # Pass marks that agree so far may yet differ by a whole mark.
            size = pl.when(*shares).then(1.0).otherwise(size)
        half = self.bind(unseen * (size if sample.is_paired else size.replace(0.0, math.inf)))
        return value - half, value + half

    def _least_p(self) -> pl.Expr:
        if not self._is_of_classes:
            return ZERO
        if (differ := disagreeing_rows(*self.sample.estimate.calls)) is None:
            return ZERO
        return pl.max_horizontal(self._by_signs(differ), self.least_p_of_classes())

    def least_p_of_classes(self) -> pl.Expr:
        calls = self.sample.estimate.calls
        if not self.sample.is_paired or calls[0].metric.takes("threshold"):
            return ZERO
        found = positive_rows(calls[0], self.sample.rows)
        if found is None or disagreeing_rows(*calls) is None:
            return ZERO
        return pl.max_horizontal(self._by_signs(found[0]), self._by_signs(~found[0]))

    def _by_signs(self, condition: pl.Expr) -> pl.Expr:
        """The lowest p-value that flipping the signs of these rows' units could give."""
        return self.bind((2 ** (1 - self.sample.units_with(condition))).clip(upper_bound=1.0))

    def _df(self) -> pl.Expr:
        return (self.sample.effective_units.round() - 1).clip(1)

    @property
    def _is_of_classes(self) -> bool:
        estimate = self.sample.estimate
        return bool(label_inputs(estimate.calls[0])) or estimate.stats[0].evidence.is_discrete


class FromInfluence(SmallSample, Normal):
    """A method that starts from the variance of each row's influence on the metric."""

    @staticmethod
    def applies(sample: Sample) -> bool:
        has_gradient = sample.stat.gradient is not None
        return sample.estimate.metric.variance != "resampling" and (
            has_gradient or sample.has_influence
        )

    @functools.cached_property
    def _observed_variance(self) -> pl.Expr:
        sample = self.sample
        if sample.has_influence:
            variance = sample.variance_of_total(*sample.influence(), lone_rows=True)
        else:
            variance = self._delta_variance
        if sample.cluster is None and not sample.has_sampling_weights:
            return self.bind(variance)
        # The usual n / (n - 1) is too small where a few units hold most of the weight.
        factor = small_sample_factor(sample.effective_units.clip(1.5))
        return self.bind(variance * (factor / small_sample_factor(sample.units)).clip(1))

    @functools.cached_property
    def _steps(self) -> list[pl.Expr]:
        """How far one more observation could move each model's metric, where the formula says."""
        steps = [stat.evidence.step for stat in self.sample.estimate.stats]
        return [self.bind(step(self.sample.typical_weight)) for step in steps if step is not None]

    @functools.cached_property
    def _trials(self) -> pl.Expr | None:
        """The observations that bear on a metric of labels or scores: its range over a step."""
        low, high = self.sample.bounds
        is_loss = self.sample.estimate.stats[0].evidence.step_is_shared
        if low is None or high is None or is_loss or not self._steps:
            return None
        return self.bind((high - low) / pl.max_horizontal(self._steps))

    def relevant(self) -> pl.Expr:
        size = self.sample.size
        return size if self._trials is None else pl.min_horizontal(self._trials, size)


def wilson_bounds(share: pl.Expr, trials: pl.Expr, z: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    pull = z * z / trials
    centre = share + pull / 2
    half = (pull * share * (1 - share) + pull * pull / 4).sqrt()
    lower, upper = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
    return lower.clip(0, share), upper.clip(share, 1)
