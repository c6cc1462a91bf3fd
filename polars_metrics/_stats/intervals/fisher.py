"""Intervals for a correlation, whose variance is itself uncertain where the tails are long."""

import functools

import polars as pl

from polars_metrics._stats.intervals.interval import Interval
from polars_metrics._stats.intervals.small_sample import FromInfluence
from polars_metrics._stats.sample import Sample

# A correlation that leaves less than this share unexplained is 1 or -1 but for rounding.
_PERFECT = 1e-14


class Fisher(FromInfluence):
    """Student's t on the scale of atanh, or on the plain scale for a difference.

    The degrees of freedom fall with the kurtosis of the rows' influence, since a variance that
    rests on a few rows is a poor guess.
    """

    name = "fisher"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return sample.has_influence and sample.estimate.stats[0].evidence.is_correlation

    def variance(self) -> pl.Expr:
        # The rows pull the line towards themselves, and so hide some of their influence.
        size = self.sample.size.clip(3)
        return self.bind(self._observed_variance * (size / (size - 2)) ** 2)

    def _raw_bounds(self) -> tuple[pl.Expr, pl.Expr]:
        if self.sample.is_paired:
            return Interval._bounds(self)
        r = self.sample.value
        half = self._quantile() * self.variance().sqrt() / (1 - r * r)
        half = self.bind(pl.when(1 - r * r < _PERFECT).then(0.0).otherwise(half))
        lower, upper = ((r.arctanh() + by).tanh() for by in (-half, half))
        return lower, upper

    def _without_spread(self) -> tuple[pl.Expr, pl.Expr]:
        """Any two points lie on a line, so they tell nothing."""
        (lower, upper), (low, high) = super()._without_spread(), self.sample.range
        is_blind = pl.when(self.sample.size <= 2)
        return is_blind.then(low).otherwise(lower), is_blind.then(high).otherwise(upper)

    def _df(self) -> pl.Expr:
        size = self.sample.size
        by_kurtosis = 2 * size / (self._kurtosis - (size - 3) / (size - 1))
        return pl.min_horizontal(super()._df(), by_kurtosis.fill_nan(None).round()).clip(1)

    @functools.cached_property
    def _kurtosis(self) -> pl.Expr:
        """Of the observations' influence, whose mean is 0."""
        sample = self.sample
        [(mask, influence)] = sample.influence()
        if sample.has_sampling_weights:
            influence = self.bind(sample.weighted(mask, influence))
        # Scaled, so that the fourth power of a small influence does not vanish.
        scaled = self.bind(influence / (influence.list.max() - influence.list.min()))
        squares = self.bind(scaled * scaled)
        repeats = sample.weighted(mask, squares) if sample.has_repeats else squares
        return self.bind(sample.size * (repeats * squares).list.sum() / repeats.list.sum() ** 2)
