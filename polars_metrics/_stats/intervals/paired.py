"""The methods for the difference between two models on the same rows."""

import functools
import math

import polars as pl

from polars_metrics._core.inputs import all_of
from polars_metrics._core.stat import ZERO, add_up, nonzero
from polars_metrics._stats.intervals.influence import FromInfluence
from polars_metrics._stats.intervals.interval import Ends
from polars_metrics._stats.skewness import losses_of, spread_and_skewness
from polars_metrics._stats.student import normal_quantile

# The weight of the prior, in observations on which the two models differ by a whole step.
_PRIOR = 1.0
# Chosen in the simulation. The samples that mislead show less skewness than there is.
_TILT = 1.8
# Chosen in the simulation: the prior weighs this many over the size of the rarer class, in
# observations, and never less than the second number.
_FEW, _LEAST_PRIOR = 6.0, 0.3


class Paired(FromInfluence):
    """The paired t interval and test, with a prior for the observations that a sample lacks."""

    name = "paired"

    def variance(self) -> pl.Expr:
        if not self._steps:
            return self._observed_variance
        own, baseline = self._steps[0], self._steps[-1]  # Booleans have one, and floats none.
        is_shared = self.sample.estimate.stats[0].evidence.step_is_shared
        step = own - baseline if is_shared else pl.max_horizontal(own, baseline)
        variance = self._observed_variance + _PRIOR * step**2
        own_bias, their_bias = (stat.evidence.inflation for stat in self.sample.estimate.stats)
        if own_bias is None or their_bias is None:
            return self.bind(variance)
        # The bounds reach further by as much as noise may have favoured one of the models.
        biases = [self.bind(x(self.sample.typical_weight)) for x in (own_bias, their_bias)]
        favour = (biases[0] - biases[1]).abs()
        ours, theirs = (stat.evidence.fineness for stat in self.sample.estimate.stats)
        if ours is not None and theirs is not None:
            # With r times the clusters, up to log r of the finer one's bias is its own.
            share = (ours - theirs).abs().clip(upper_bound=1.0)
            favour = favour.clip(share * pl.max_horizontal(biases))
        return self.bind((variance.sqrt() + favour / normal_quantile(self.settings.level)) ** 2)

    def _bounds(self) -> Ends:
        lower, upper = super()._bounds()
        evidence = [stat.evidence for stat in self.sample.estimate.stats]
        shares = [x.is_share() for x in evidence if x.is_share is not None]
        if not shares or any(x.is_share is None and x.bounds != (0, 1) for x in evidence):
            return lower, upper
        limit = self.bind(pl.when(all_of(shares)).then(1.0).otherwise(math.inf))
        return lower.clip(-limit), upper.clip(upper_bound=limit)

    def one_sided_bounds(self) -> dict[str, pl.Expr]:
        """A model that is seldom much worse looks better and steadier where those rows are absent.

        So each bound takes the variance that the difference would have there, as a score test does.
        """
        value, squared = self.sample.value, self._quantile() ** 2
        (low, high), reaches = self.sample.range, []
        for bound, growth in zip(self.bounds().values(), self._growths(), strict=True):
            pull = self.bind(squared * growth.fill_nan(0.0).fill_null(0.0).clip(0) / 2)
            reaches.append(pull + (pull**2 + (bound - value) ** 2).sqrt())
        return {
            "lower": (value - reaches[0]).clip(low),
            "upper": (value + reaches[1]).clip(None, high),
        }

    def _growths(self) -> Ends:
        """How fast the variance grows as the true difference moves down, and up."""
        sample, variance = self.sample, self.variance()
        own, baseline = map(losses_of, sample.estimate.stats)
        if len(own) == len(baseline) == 1 and sample.centre is None:
            _, skewness = spread_and_skewness(sample.rows, own[0].term - baseline[0].term)
            growth = (
                _TILT * skewness * own[0].value.sign() * (variance / sample.effective_units).sqrt()
            )
            return -growth, growth
        if not self._steps:
            return ZERO, ZERO
        # The models differ by whole steps, and one more observation may go either way.
        step = self.bind(pl.max_horizontal(self._steps))
        down, up = ((step + x) * step**2 / variance for x in (-sample.value, sample.value))
        return down.clip(upper_bound=step), up.clip(upper_bound=step)

    def _df(self) -> pl.Expr:
        if self._trials is None:
            return super()._df()
        # In an AUC, the trials are twice the members of a rare class.
        return pl.min_horizontal(super()._df(), (self._trials / 2).round().clip(1))


class PairedAuc(Paired):
    """DeLong's paired test of two AUCs, with a prior that grows with the models' disagreement.

    The prior is a member of the rarer class that the models rank as far apart as any seen.
    """

    can_lack_width = False

    def variance(self) -> pl.Expr:
        (low, high), support = self.sample.bounds, self.sample.estimate.stats[0].support
        assert low is not None and high is not None and support is not None
        rarer = self.bind(support().clip(1))
        prior = (_FEW / rarer).clip(_LEAST_PRIOR) * (high - low) ** 2 / rarer**2
        return self.bind(self._observed_variance + prior * self._disagreement)

    def _df(self) -> pl.Expr:
        return pl.lit(math.inf)  # Student's quantile would cost a tenth of the power.

    @functools.cached_property
    def _disagreement(self) -> pl.Expr:
        """Sum(d^4) / sum(d^2), where d is how far a row moves, as a share of all the rows."""
        sample, squares, fourths = self.sample, [], []
        ranks = (stat.evidence.midranks for stat in sample.estimate.stats)
        own, baseline = (of_model() for of_model in ranks if of_model is not None)
        for (mask, ours), (_, theirs) in zip(own, baseline, strict=True):
            squared = self.bind((ours - theirs).list.eval(pl.element() ** 2))
            weighted = sample.weighted(mask, squared)
            squares.append(weighted.list.sum())
            fourths.append((weighted * squared).list.sum())
        ratio = add_up(fourths) / nonzero(add_up(squares))
        return self.bind(ratio.fill_null(0.0) / sample.rows.total.expr**2)
