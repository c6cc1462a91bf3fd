"""Wilson's score interval for a proportion."""

import polars as pl

from polars_metrics._stats.intervals.normal import Normal
from polars_metrics._stats.intervals.small_sample import wilson_bounds
from polars_metrics._stats.intervals.wilson_score import WilsonScore
from polars_metrics._stats.sample import Sample
from polars_metrics._stats.student import normal_quantile


class Wilson(Normal):
    name = "wilson"
    needs = "a single proportion, such as accuracy or recall"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return sample.stat.trials is not None

    def _bounds(self) -> tuple[pl.Expr, pl.Expr]:
        sample = self.sample
        assert sample.stat.trials is not None
        trials = sample.stat.trials.expr
        if sample.cluster is not None or sample.has_sampling_weights:
            trials = self.bind(self._effective(trials))
        is_plain = sample.cluster is None
        z = pl.lit(normal_quantile(self.settings.level)) if is_plain else self._quantile()
        return wilson_bounds(sample.value, trials, z)

    def _effective(self, trials: pl.Expr) -> pl.Expr:
        """How many plain trials would give the variance of a weighted or clustered proportion."""
        sample, rows, share = self.sample, self.sample.rows, self.sample.value
        units, variance = sample.units, self._delta_variance
        if sample.cluster is None and rows.weight is not None:
            units = rows.total.expr**2 / rows.sum(rows.weight).expr  # Kish's effective size.
            variance = variance * (sample.size - 1) / sample.size
        by_variance = pl.min_horizontal(share * (1 - share) / variance, sample.relevant)
        # A share of 0 or 1 has no variance to go by.
        by_size = units * trials / rows.total.expr
        is_mixed = share.is_between(0, 1, closed="none")
        return pl.when(variance.is_not_null()).then(
            pl.when(is_mixed).then(by_variance).otherwise(by_size)
        )


class PlainWilson(Wilson):
    """For "auto", where the rows are independent."""

    @staticmethod
    def applies(sample: Sample) -> bool:
        return sample.stat.trials is not None and sample.cluster is None

    def variance(self) -> pl.Expr:
        # For tests between segments, in which a share of 0 or 1 must not pass for a certain one.
        return WilsonScore(self.sample, self.settings).variance()
