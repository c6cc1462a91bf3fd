"""Student's t interval on a scale that the metric's range gives, widened towards a long tail."""

import copy

import polars as pl

from polars_metrics._core.stat import ONE, Slope, add_up
from polars_metrics._stats.intervals.small_sample import FromInfluence, wilson_bounds
from polars_metrics._stats.sample import Sample
from polars_metrics._stats.skewness import losses_of, spread_and_skewness

# Chosen in the simulation: the widening for each unit of skewness. In a share explained, the part
# of the variance that comes from the loss, and the skewness that stands for the truth's part.
_TILT = 0.8
_SHARE_OF_LOSS, _SKEWNESS_OF_SQUARES = 0.4, 0.8
# Up to ten clusters, a bound reaches 1 + 3 / sqrt(clusters) times as far as Student's at most.
_MOST_TILT, _FEW = 3.0, 10


class Transformed(FromInfluence):
    """The scale is the logarithm of the distance from a limit, or the logit between two."""

    name = "transformed"

    @staticmethod
    def applies(sample: Sample) -> bool:
        return not sample.is_paired and FromInfluence.applies(sample)

    def variance(self) -> pl.Expr:
        return self._observed_variance

    def _bounds(self) -> tuple[pl.Expr, pl.Expr]:
        is_share = self.sample.stat.evidence.is_share
        if is_share is None or self.sample.bounds == (0, 1):
            return super()._bounds()
        within = copy.copy(self.sample)
        within.bounds = 0, 1
        pairs = zip(Transformed(within, self.settings)._bounds(), super()._bounds(), strict=True)
        lower, upper = (pl.when(is_share()).then(share).otherwise(other) for share, other in pairs)
        return lower, upper

    def _raw_bounds(self) -> tuple[pl.Expr, pl.Expr]:
        value, (low, high), t = self.sample.value, self.sample.range, self._quantile()
        half = self.bind(t * self.variance().sqrt())
        down, up = self._widenings(t)
        lower, upper = self._moved(-half * down), self._moved(half * up)
        if self.sample.cluster is not None:
            # Student's t is large for a few clusters, and the scale would raise e to its power.
            units = self.sample.effective_units
            most = half * (1 + _MOST_TILT * (units / _FEW).clip(1) / units.sqrt())
            lower, upper = lower.clip(value - most), upper.clip(upper_bound=value + most)
        for step in self._steps:
            # The score bound of a count, for the rare rows that may not be in the sample at all.
            pull = self.bind(t * t * step / 2)
            reach = self.bind(pull + (pull * pull + half * half).sqrt())
            padded = (half * half + pull * step).sqrt()
            if low is None:
                lower, upper = lower.clip(upper_bound=value - reach), self._moved(padded)
            elif self.sample.stat.evidence.step_is_shared:
                upper = upper.clip(value + reach)
            else:  # For a count, the logarithm overshoots and the square root does not.
                by_root = (value + half * (1 + half / value / 4)).fill_nan(0.0)
                lower = self._moved(-padded)
                upper = by_root.clip(value + reach)
        if low is not None and high is not None and self._is_mean:
            # No mean of values in a range varies more than a proportion does.
            share = self.bind(((value - low) / (high - low)).clip(0, 1))
            widest = wilson_bounds(share, self.sample.effective_units, t)
            lower = lower.clip(low + (high - low) * widest[0])
            upper = upper.clip(upper_bound=low + (high - low) * widest[1])
        return lower, upper

    def _moved(self, by: pl.Expr) -> pl.Expr:
        """The value, moved on the scale by what `by` amounts to there."""
        value, (low, high), by = self.sample.value, self.sample.range, self.bind(by)
        if low is not None and high is not None:
            odds = (value - low) / (high - value) * (by / (value - low) + by / (high - value)).exp()
            moved = high - (high - low) / (1 + odds)
        elif low is not None:
            moved = low + (value - low) * (by / (value - low)).exp()
        elif high is not None:
            moved = high - (high - value) * (-by / (high - value)).exp()
        else:
            return value + by
        # On a limit the scale has no slope.
        return moved.fill_nan(value + by)

    @property
    def _is_mean(self) -> bool:
        gradient = self.sample.stat.gradient
        terms = [] if gradient is None else gradient()
        return sum(not slope.is_condition and slope.term is not ONE for slope in terms) == 1

    def _widenings(self, t: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        """For each side. A sample that lacks its rare large values has too small a variance too."""
        sample = self.sample
        if not (losses := losses_of(sample.stat)):
            return ONE, ONE
        per_skewness = _TILT * t / sample.effective_units.sqrt()
        tilt = self.bind(per_skewness * self._skewness(losses))
        down, up = 1 - tilt.clip(upper_bound=0), 1 + tilt.clip(0)
        if sample.range[0] is not None or sample.range[1] is None:
            return down, up
        # In a share explained, the truth's own spread has a long tail too, on the other side.
        return 1 + (down - 1) * _SHARE_OF_LOSS, 1 + per_skewness * _SKEWNESS_OF_SQUARES

    def _skewness(self, losses: list[Slope]) -> pl.Expr:
        """Positive where the long tail raises the metric. Each loss counts by its variance."""
        rows, signed, variances = self.sample.rows, [], []
        for loss in losses:
            spread, skewness = spread_and_skewness(rows, loss.term)
            signed.append(skewness * loss.value.sign())
            variances.append(loss.value**2 * spread.clip(0))
        if len(losses) == 1:
            return signed[0]
        variances = rows.scope.bind_all(variances)
        weighted = add_up([x * variance for x, variance in zip(signed, variances, strict=True)])
        return (weighted / add_up(variances)).fill_nan(0.0)
