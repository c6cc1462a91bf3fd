"""The methods for designs and metrics whose variance is not that of the rows' influence."""

import functools
import math

import polars as pl

from polars_metrics._core.evidence import Binned, Ranked
from polars_metrics._core.scope import item
from polars_metrics._core.stat import ZERO, add_up, side_of
from polars_metrics._stats.delta import delta_variance
from polars_metrics._stats.intervals.influence import Normal
from polars_metrics._stats.intervals.interval import Ends, SmallSample, wilson_bounds
from polars_metrics._stats.proxy import Assisted
from polars_metrics._stats.student import normal_quantile

# A slope is measured this many standard errors to each side, so that ties do not flatten it.
_SPAN = 3.0
# The mean size of a standard normal value.
_FOLDED_MEAN = math.sqrt(2 / math.pi)


class Folds(SmallSample, Normal):
    """Nadeau and Bengio's interval and test for the folds of a cross-validation.

    Folds share their training rows, so their mean varies more than their spread suggests.
    """

    name = "corrected"

    def variance(self) -> pl.Expr:
        sample = self.sample
        assert sample.test_over_train is not None
        ratio = sample.rows.max(sample.test_over_train)
        return self.bind(self._delta_variance * (1 + sample.size * ratio))

    def _least_p(self) -> pl.Expr:
        return ZERO  # A fold's score is a mean of many rows, and no single sign.


class PredictionPowered(SmallSample):
    """For a few true labels and a judge, with a prior for the judge's unseen errors."""

    name = "ppi"

    def variance(self) -> pl.Expr:
        return self._variance(1.0)

    def _variance(self, prior: float) -> pl.Expr:
        # Both the mean and the trust in the judge were fitted to the labels.
        labels = self.sample.effective_units
        observed = self._estimate.variance_of(self.sample.stat) * labels / self._df()
        variance = observed + self._prior(prior) * self._estimate.step**2
        return self.bind(pl.when(self.sample.units > 2).then(variance))

    def _raw_bounds(self) -> Ends:
        sample, (low, high) = self.sample, self.sample.range
        if sample.is_paired:
            return self._student_bounds()
        if low is not None and high is not None:
            return self._as_rate(low, high)
        lower, upper = self._student_bounds()
        if (limit := high if low is None else low) is not None:
            # On the scale of the logarithm of the distance from the limit.
            size = sample.value - limit
            ends = ((limit + size * ((x - sample.value) / size).exp(), x) for x in (lower, upper))
            lower, upper = (pl.when(size != 0).then(a).otherwise(b) for a, b in ends)
        if (is_share := sample.stat.evidence.is_share) is None:
            return lower, upper
        pairs = zip(self._as_rate(0, 1), (lower, upper), strict=True)
        lower, upper = (pl.when(is_share()).then(a).otherwise(b) for a, b in pairs)
        return lower, upper

    def _as_rate(self, low: float, high: float) -> Ends:
        """Wilson's interval, with as many trials as fit the variance."""
        width = high - low
        share = self.bind((self.sample.value - low) / width)
        spread = share * (1 - share) + self._prior(0.5) * self._estimate.step / width
        trials = self.bind(spread * width**2 / self._variance(0.5))
        lower, upper = wilson_bounds(share, trials, self._quantile())
        return low + width * lower, low + width * upper

    def _prior(self, of_labels: float) -> pl.Expr:
        """In observations: of the labels, and of the judge's errors as far as it is trusted."""
        return of_labels + self._estimate.unseen * self._estimate.trust**2

    def _df(self) -> pl.Expr:
        return (self.sample.effective_units.round() - 2).clip(1)

    def _least_p(self) -> pl.Expr:
        return ZERO

    @functools.cached_property
    def _estimate(self) -> Assisted:
        assert isinstance(self.sample.estimate, Assisted)
        return self.sample.estimate


class OrderStatistics(SmallSample):
    """Woodruff's method: an interval for the share of the rows below the median, read as values."""

    name = "order"

    def variance(self) -> pl.Expr:
        sample, influences = self.sample, list[pl.Expr]()
        for ranked, sides in self._sides:
            reach = self.bind((_SPAN * self._error_of_share(sides)).clip(upper_bound=0.45))
            lower, upper = (
                ranked.quantile(0.5 + x * reach, sample.typical_weight) for x in (-1, 1)
            )
            slope = (upper - lower) / (2 * reach)
            if sample.is_paired and sample.centre is not None:
                slope *= side_of(sample.values[len(influences)] - sample.centre)
            influences.append(sides * slope)
        influence = add_up([influences[0], *(-1 * baseline for baseline in influences[1:])])
        return self.bind(sample.variance_of_total((sample.rows.counted, self.bind(influence))))

    def _raw_bounds(self) -> Ends:
        sample = self.sample
        if sample.is_paired:
            return self._student_bounds()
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


class Conservative(SmallSample):
    """Bounds on a calibration error, which noise alone makes positive.

    No interval of the usual kind is honest here. These hold more often than their level says.
    """

    name = "conservative"

    def variance(self) -> pl.Expr:
        """Of a difference, as if the two models' noises pulled in opposite directions."""
        return self.bind(add_up([error for _, error in self._noise]) ** 2)

    def inflation(self) -> pl.Expr:
        return self._noise[0][0]

    def _raw_bounds(self) -> Ends:
        value, half = self.sample.value, self._quantile() * self.variance().sqrt()
        own, *baseline = (inflation for inflation, _ in self._noise)
        if baseline:
            return value - own - half, value + baseline[0] + half
        return value - own - math.sqrt(1 - _FOLDED_MEAN**2) * half, value + half

    def _t(self) -> pl.Expr:
        (own, _), (baseline, _) = self._noise
        value = self.sample.value
        beyond_noise = value.abs() - pl.when(value > 0).then(own).otherwise(baseline)
        return beyond_noise.clip(0) / self.variance().sqrt()

    @functools.cached_property
    def _noise(self) -> list[tuple[pl.Expr, pl.Expr]]:
        """For each model, the most that noise adds on average, and its standard error."""
        found = []
        for stat in self.sample.estimate.stats:
            binned, total = stat.evidence.binned, self.sample.rows.total.expr
            assert binned is not None
            predicted, observed = (item(x) / item("weight") for x in ("predicted", "observed"))
            spread = pl.max_horizontal(predicted * (1 - predicted), observed * (1 - observed))
            variances = binned.table().list.eval(item("weight") * spread.clip(0))
            errors = self.bind(
                (variances / total / self._size(binned)).list.eval(pl.element().sqrt())
            )
            found.append(
                (
                    self.bind(_FOLDED_MEAN * errors.list.sum()),
                    self.bind((errors * errors).list.sum().sqrt()),
                )
            )
        return found

    def _size(self, binned: Binned) -> pl.Expr:
        """The number of independent rows that would show as much."""
        sample, rows = self.sample, self.sample.rows
        size = rows.total.expr / sample.typical_weight
        if sample.cluster is None:
            return size
        mean = rows.mean(binned.residual)
        assert mean.gradient is not None
        spread = rows.mean(binned.residual**2).expr - mean.expr**2
        by_variance = (spread / delta_variance(sample, mean.gradient())[0]).fill_nan(size)
        return by_variance.clip(sample.effective_units, size)


class Enclosed(SmallSample):
    """Bounds on a gap between the best and the worst of several groups, which noise alone widens.

    They hold for all the groups at once, and so more often than their level says.
    """

    name = "conservative"
    can_lack_width = False

    def variance(self) -> pl.Expr:
        lower, upper = self._raw_bounds()
        return self.bind(((upper - lower) / (2 * normal_quantile(self.settings.level))) ** 2)

    def _raw_bounds(self) -> Ends:
        sample, enclosure = self.sample, self.sample.stat.evidence.enclosure
        assert enclosure is not None
        # A cluster counts as one observation, as if its rows were all alike.
        row_weight = self.bind(sample.rows.total.expr / sample.effective_units)
        return enclosure(row_weight, normal_quantile(self.settings.level))
