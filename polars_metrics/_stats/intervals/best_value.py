"""Two models' distances from a best value, such as a bias of 0, where either may be near it.

With a and b their gaps from that value, |a| - |b| has the sign of (a - b)(a + b), and the size of
the smaller of the two. So a verdict needs both of those to be clear of 0.
"""

import functools
from collections.abc import Callable

import polars as pl

from polars_metrics._stats.intervals.interval import Ends, Interval
from polars_metrics._stats.sample import Sample
from polars_metrics._stats.student import normal_quantile, t_quantile

# A model within this many standard errors of the best value may lie on either side of it.
_NEAR = 2.5


class AroundBest(Interval):
    """`seen` takes each model to lie on the side where it was seen, and so is of the smaller."""

    def __init__(self, seen: Interval, interval_of: Callable[[Sample], Interval]) -> None:
        super().__init__(seen.sample, seen.settings)
        self._seen, self._interval_of = seen, interval_of

    def method(self) -> pl.Expr:
        return self._seen.method()

    def variance(self) -> pl.Expr:
        return self._seen.variance()

    def df(self) -> pl.Expr:
        return self._seen.df()

    def least_p_of_classes(self) -> pl.Expr:
        return self._seen.least_p_of_classes()

    def bounds(self) -> dict[str, pl.Expr]:
        return self._on_either_side(self._seen.bounds())

    def one_sided_bounds(self) -> dict[str, pl.Expr]:
        return self._on_either_side(self._seen.one_sided_bounds())

    def test(self) -> dict[str, pl.Expr]:
        found, of_sum = self._seen.test(), self._sum / self._error_of_sum
        return found | {
            "t": self.bind(pl.when(of_sum < found["t"]).then(of_sum).otherwise(found["t"]))
        }

    def _on_either_side(self, seen: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
        level, value = self.settings.level, self.sample.value
        half = self.bind(t_quantile(level, self.df()) * self._error_of_sum)

        def extremes(stretch: pl.Expr) -> Ends:
            ends = [self.bind(value + (end - value) * stretch) for end in seen.values()]
            sums = [self.bind(self._sum + sign * half * stretch) for sign in (-1, 1)]
            corners = [((s + d).abs() - (s - d).abs()) / 2 for d in ends for s in sums]
            return self.bind(pl.min_horizontal(corners)), self.bind(pl.max_horizontal(corners))

        # Away from 0, either of the two may be the smaller by chance, so they share the error.
        sides = zip(self._distances, self._variances, strict=True)
        is_near = pl.any_horizontal(x**2 < _NEAR**2 * variance for x, variance in sides)
        shared = normal_quantile((1 + level) / 2) / normal_quantile(level)
        (lower, upper), (lowest, highest) = extremes(pl.lit(1.0)), extremes(pl.lit(shared))
        ends = {
            "lower": pl.when(is_near & (lower < 0)).then(lowest).otherwise(lower),
            "upper": pl.when(is_near & (upper > 0)).then(highest).otherwise(upper),
        }
        return {k: pl.when(x.is_finite()).then(ends[k]).otherwise(x) for k, x in seen.items()}

    @property
    def _distances(self) -> list[pl.Expr]:
        return [(value - self.sample.centre).abs() for value in self.sample.values]

    @property
    def _sum(self) -> pl.Expr:
        return self.bind(pl.sum_horizontal(self._distances))

    @functools.cached_property
    def _variances(self) -> list[pl.Expr]:
        sample = self.sample
        alone = (Sample(sample.estimate.of_side(side), sample.design) for side in (0, 1))
        return [self.bind(self._interval_of(x).variance().fill_nan(None)) for x in alone]

    @functools.cached_property
    def _error_of_sum(self) -> pl.Expr:
        """The noise that the models share adds up in it, where in their difference it cancels."""
        own, baseline = self._variances
        return self.bind((2 * (own + baseline) - self.variance()).clip(0).sqrt().fill_null(0.0))
