"""Nadeau and Bengio's interval and test for the folds of a cross-validation."""

import polars as pl

from polars_metrics._core.stat import ZERO
from polars_metrics._stats.intervals.interval import Interval
from polars_metrics._stats.intervals.normal import Normal
from polars_metrics._stats.intervals.small_sample import SmallSample
from polars_metrics._stats.sample import Sample


class Folds(SmallSample, Normal):
    """Folds share their training rows, so their mean varies more than their spread suggests."""

    name = "corrected"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return sample.test_over_train is not None

    def variance(self) -> pl.Expr:
        sample = self.sample
        assert sample.test_over_train is not None
        ratio = sample.rows.max(sample.test_over_train)
        return self.bind(self._delta_variance * (1 + sample.size * ratio))

    def _raw_bounds(self) -> tuple[pl.Expr, pl.Expr]:
        return Interval._bounds(self)

    def _least_p(self) -> pl.Expr:
        return ZERO  # A fold's score is a mean of many rows, and no single sign.
