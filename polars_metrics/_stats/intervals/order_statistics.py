"""The interval of a median, from the values on either side of it."""

import functools

import polars as pl

from polars_metrics._core.evidence import Ranked
from polars_metrics._core.stat import add_up
from polars_metrics._stats.intervals.interval import Interval
from polars_metrics._stats.intervals.small_sample import SmallSample
from polars_metrics._stats.sample import Sample
from polars_metrics._stats.student import normal_quantile

# A slope is measured this many standard errors to each side, so that ties do not flatten it.
_SPAN = 3.0


class OrderStatistics(SmallSample):
    """Woodruff's method: an interval for the share of the rows below the median, read as values."""

    name = "order"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return sample.estimate.metric.variance == "order"

    def variance(self) -> pl.Expr:
        sample, influences = self.sample, list[pl.Expr]()
        for ranked, sides in self._sides:
            reach = self.bind((_SPAN * self._error_of_share(sides)).clip(upper_bound=0.45))
            lower, upper = (
                ranked.quantile(0.5 + x * reach, sample.typical_weight) for x in (-1, 1)
            )
            slope = (upper - lower) / (2 * reach)
            if sample.is_paired and sample.centre is not None:
                slope *= (sample.values[len(influences)] - sample.centre).sign()
            influences.append(sides * slope)
        influence = add_up([influences[0], *(-1 * baseline for baseline in influences[1:])])
        return self.bind(sample.variance_of_total((sample.rows.counted, self.bind(influence))))

    def _raw_bounds(self) -> tuple[pl.Expr, pl.Expr]:
        sample = self.sample
        if sample.is_paired:
            return Interval._bounds(self)
        [(ranked, sides)] = self._sides
        z = normal_quantile(self.settings.level) if sample.cluster is None else self._quantile()
        reach = self.bind(pl.when(sample.units > 1).then(z * self._error_of_share(sides)))
        lower, upper = (ranked.quantile(0.5 + x * reach, sample.typical_weight) for x in (-1, 1))
        return lower, upper

    def _error_of_share(self, sides: pl.Expr) -> pl.Expr:
        sample = self.sample
        variance = sample.typical_weight / sample.rows.total.expr / 4
        if sample.cluster is not None:
            variance = variance.clip(sample.variance_of_total((sample.rows.counted, sides)))
        return variance.sqrt()

    @functools.cached_property
    def _sides(self) -> list[tuple[Ranked, pl.Expr]]:
        """For each model, its values, and each row's influence on the share above the median."""
        rows, found = self.sample.rows, []
        for stat in self.sample.estimate.stats:
            ranked = stat.evidence.ranked
            assert ranked is not None
            above = (rows.column(ranked.values) - stat.expr).list.eval(pl.element().sign())
            centred = above - self.sample.weighted(rows.counted, above).list.sum() / rows.total.expr
            found.append((ranked, self.bind(centred / (2 * rows.total.expr))))
        return found
