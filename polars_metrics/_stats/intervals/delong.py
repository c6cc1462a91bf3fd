"""DeLong's interval for a binary AUC, or for the difference of two."""

import math

import polars as pl

from polars_metrics._stats.intervals.interval import Interval
from polars_metrics._stats.sample import Sample


class DeLong(Interval):
    name = "delong"
    needs = "the whole binary `roc_auc`, or `gini`"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return sample.estimate.metric.variance == "placements" and sample.has_influence

    def variance(self) -> pl.Expr:
        return self.bind(self.sample.variance_of_total(*self.sample.influence()))

    def _bounds(self) -> tuple[pl.Expr, pl.Expr]:
        lower, upper = super()._bounds()
        return lower.clip(*self.sample.range), upper.clip(*self.sample.range)

    def _df(self) -> pl.Expr:
        # DeLong published it with the normal distribution, which is too narrow for few clusters.
        return pl.lit(math.inf) if self.sample.cluster is None else super()._df()
