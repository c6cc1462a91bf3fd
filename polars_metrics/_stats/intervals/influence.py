"""The methods that start from each row's influence on a metric, as its gradient gives it."""

import copy
import functools
import math

import polars as pl

from polars_metrics._core.stat import ONE, Slope, add_up
from polars_metrics._stats.delta import delta_variance
from polars_metrics._stats.intervals.interval import Ends, Interval, SmallSample, wilson_bounds
from polars_metrics._stats.sample import small_sample_factor
from polars_metrics._stats.skewness import losses_of, spread_and_skewness
from polars_metrics._stats.student import normal_quantile

# A variance is lost where its rounding error is above this share of it, unless the standard
# error that the rounding could hide is below the second share of the metric.
_MOST_NOISE, _NEGLIGIBLE = 0.01, 1e-5
# A value within this share of its highest is there but for rounding.
_PERFECT = 1e-13
# The weight of the prior in Wilson's score, in observations.
_SCORE_PRIOR = 0.5
# Chosen in the simulation: the widening for each unit of skewness. In a share explained, the part
# of the variance that comes from the loss, and the skewness that stands for the truth's part.
_TILT = 0.8
_SHARE_OF_LOSS, _SKEWNESS_OF_SQUARES = 0.4, 0.8
# Up to ten clusters, a bound reaches 1 + 3 / sqrt(clusters) times as far as Student's at most.
_MOST_TILT, _FEW = 3.0, 10
# A correlation that leaves less than this share unexplained is 1 or -1 but for rounding.
_NONE_UNEXPLAINED = 1e-14


class Normal(Interval):
    """Student's t interval around the value, with the variance from the delta method."""

    name = "normal"

    def variance(self) -> pl.Expr:
        return self._delta_variance

    @functools.cached_property
    def _delta_variance(self) -> pl.Expr:
        sample, gradient = self.sample, self.sample.stat.gradient
        assert gradient is not None
        variance, noise = sample.rows.scope.bind_all(delta_variance(sample, gradient()))
        # An agreement or an R2 near 0 is no small quantity: it is measured from its best, 1.
        low, high = sample.estimate.metric.bounds
        scale = sample.magnitude if low == 0 or high is None else sample.magnitude.clip(high)
        is_lost = (noise > _MOST_NOISE * variance) & (noise.sqrt() > _NEGLIGIBLE * scale)
        # Rounding must not pass for a variance at 0, nor where every score is perfect.
        is_flat = self._is_zero()
        if low == 0 and high is not None and not sample.is_paired:
            is_flat |= sample.value >= high * (1 - _PERFECT)
        if sample.estimate.stats[0].evidence.terms:  # A user need not say what is perfect.
            is_flat |= ~is_lost
        return self.bind(
            pl.when((variance <= noise) & is_flat)
            .then(0.0)
            .when(~is_lost)
            .then(variance.clip(noise))
        )

    def _t(self) -> pl.Expr:
        own, baseline = (stat.square for stat in self.sample.estimate.stats)
        squares = None if own is None or baseline is None else own - baseline
        if squares is None or squares.gradient is None or self.sample.centre:
            return super()._t()
        # Equal roots have equal squares, whose test stays honest under skewed errors.
        variance, noise = delta_variance(self.sample, squares.gradient())
        return squares.expr.abs() / variance.clip(noise).sqrt()


class Wilson(Normal):
    """Wilson's score interval for a proportion."""

    name = "wilson"

    def _bounds(self) -> Ends:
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


class DeLong(Interval):
    """DeLong's interval for a binary AUC, or for the difference of two."""

    name = "delong"

    def variance(self) -> pl.Expr:
        return self.bind(self.sample.variance_of_total(*self.sample.influence()))

    def _bounds(self) -> Ends:
        lower, upper = self._student_bounds()
        return lower.clip(*self.sample.range), upper.clip(*self.sample.range)

    def _df(self) -> pl.Expr:
        # DeLong published it with the normal distribution, which is too narrow for few clusters.
        return pl.lit(math.inf) if self.sample.cluster is None else super()._df()


class FromInfluence(SmallSample, Normal):
    """A method that starts from the variance of each row's influence on the metric."""

    def variance(self) -> pl.Expr:
        return self._observed_variance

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


class WilsonScore(FromInfluence):
    """Wilson's interval for any metric of labels or scores, with trials that fit its variance.

    On a scale from 0 to 1, a share s of N trials has the variance s (1 - s) / N.
    Here 1 / N is the observed variance over s (1 - s), pulled towards the metric's step by a
    prior. The prior decides where the score is perfect, and fades as errors are seen.
    """

    name = "score"
    can_lack_width = False

    def variance(self) -> pl.Expr:
        share, trials = self._share, self._effective_trials
        inside = (share * trials + 1) / (trials + 2)
        return self.bind(self._width**2 * inside * (1 - inside) / trials)

    def _raw_bounds(self) -> Ends:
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
        observed = trust * share * (1 - share) + _SCORE_PRIOR * step
        return self.bind(observed / (trust * variance + _SCORE_PRIOR * step * of_unit))


class PlainWilson(Wilson):
    """For "auto", where the rows are independent."""

    def variance(self) -> pl.Expr:
        # For tests between segments, in which a share of 0 or 1 must not pass for a certain one.
        return WilsonScore(self.sample, self.settings).variance()


class Transformed(FromInfluence):
    """Student's t on a scale that the metric's range gives, widened towards a long tail.

    The scale is the logarithm of the distance from a limit, or the logit between two.
    """

    name = "transformed"

    def _bounds(self) -> Ends:
        is_share = self.sample.stat.evidence.is_share
        if is_share is None or self.sample.bounds == (0, 1):
            return super()._bounds()
        within = copy.copy(self.sample)
        within.bounds = 0, 1
        pairs = zip(Transformed(within, self.settings)._bounds(), super()._bounds(), strict=True)
        lower, upper = (pl.when(is_share()).then(share).otherwise(other) for share, other in pairs)
        return lower, upper

    def _raw_bounds(self) -> Ends:
        value, (low, high), quantile = self.sample.value, self.sample.range, self._quantile()
        half = self.bind(quantile * self.variance().sqrt())
        down, up = self._widenings(quantile)
        lower, upper = self._moved(-half * down), self._moved(half * up)
        if self.sample.cluster is not None:
            # Student's t is large for a few clusters, and the scale would raise e to its power.
            units = self.sample.effective_units
            most = half * (1 + _MOST_TILT * (units / _FEW).clip(1) / units.sqrt())
            lower, upper = lower.clip(value - most), upper.clip(upper_bound=value + most)
        for step in self._steps:
            # The score bound of a count, for the rare rows that may not be in the sample at all.
            pull = self.bind(quantile * quantile * step / 2)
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
            widest = wilson_bounds(share, self.sample.effective_units, quantile)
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

    def _widenings(self, quantile: pl.Expr) -> Ends:
        """For each side. A sample that lacks its rare large values has too small a variance too."""
        sample = self.sample
        if not (losses := losses_of(sample.stat)):
            return ONE, ONE
        per_skewness = _TILT * quantile / sample.effective_units.sqrt()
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


class Fisher(FromInfluence):
    """For a correlation: Student's t on the scale of atanh, or on the plain scale for a difference.

    The degrees of freedom fall with the kurtosis of the rows' influence, since a variance that
    rests on a few rows is a poor guess.
    """

    name = "fisher"

    def variance(self) -> pl.Expr:
        # The rows pull the line towards themselves, and so hide some of their influence.
        size = self.sample.size.clip(3)
        return self.bind(self._observed_variance * (size / (size - 2)) ** 2)

    def _raw_bounds(self) -> Ends:
        if self.sample.is_paired:
            return self._student_bounds()
        r = self.sample.value
        half = self._quantile() * self.variance().sqrt() / (1 - r * r)
        half = self.bind(pl.when(1 - r * r < _NONE_UNEXPLAINED).then(0.0).otherwise(half))
        lower, upper = ((r.arctanh() + by).tanh() for by in (-half, half))
        return lower, upper

    def _without_spread(self) -> Ends:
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
