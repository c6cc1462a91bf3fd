"""Bounds on a gap between the best and the worst of several groups, which noise alone widens."""

import polars as pl

from polars_metrics._stats.intervals.small_sample import SmallSample
from polars_metrics._stats.sample import Sample
from polars_metrics._stats.student import normal_quantile


class Enclosed(SmallSample):
    """The bounds hold for all the groups at once, and so more often than their level says."""

    name = "conservative"
    can_lack_width = False

    @staticmethod
    def applies(sample: Sample) -> bool:
        return sample.stat.evidence.enclosure is not None  # A difference has none.

    def variance(self) -> pl.Expr:
        lower, upper = self._raw_bounds()
        return self.bind(((upper - lower) / (2 * normal_quantile(self.settings.level))) ** 2)

    def _raw_bounds(self) -> tuple[pl.Expr, pl.Expr]:
        sample, enclosure = self.sample, self.sample.stat.evidence.enclosure
        assert enclosure is not None
        # A cluster counts as one observation, as if its rows were all alike.
        one = self.bind(sample.rows.total.expr / sample.effective_units)
        return enclosure(one, normal_quantile(self.settings.level))
