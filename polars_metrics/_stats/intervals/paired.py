"""The methods for the difference between two models on the same rows."""

import functools
import math

import polars as pl

from polars_metrics._core.inputs import all_of, any_of
from polars_metrics._core.stat import ZERO, Slope, add_up, nonzero
from polars_metrics._stats.delta import delta_variance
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
# Where the models mostly tie, this many disagreements are taken to have gone unseen.
_UNSEEN = 2.0
# Until some are seen, one is taken to span this many standard deviations of the rows' own losses.
# Where most grades are the top one, a single step down is about that far.
_FIRST_STEP = 4.0
# Capped differences are used only where the few that the cap cuts hold the rest of the variance.
# In fewer observations than the second number, that happens by chance.
_MOST_CAPPED, _FEWEST_CAPPED = 0.1, 10
_TIE = 1e-12


class Paired(FromInfluence):
    """The paired t interval and test, with a prior for the observations that a sample lacks."""

    name = "paired"

    def variance(self) -> pl.Expr:
        if not self._steps:
            return self.bind(self._observed_variance + self._unseen_variance)
        own, baseline = self._steps[0], self._steps[-1]  # Booleans have one, and floats none.
        is_shared = self.sample.estimate.stats[0].evidence.step_is_shared
        step = own - baseline if is_shared else pl.max_horizontal(own, baseline)
        variance = self._observed_variance + _PRIOR * step**2 + self._unseen_variance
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
        if self._differs is not None:
            # Two models that give one and the same value throughout show no scale to go by.
            lower, upper = self.bind(lower), self.bind(upper)
            lower, upper = (pl.when(upper > lower).then(end) for end in (lower, upper))
        evidence = [stat.evidence for stat in self.sample.estimate.stats]
        shares = [x.is_share() for x in evidence if x.is_share is not None]
        if not shares or any(x.is_share is None and x.bounds != (0, 1) for x in evidence):
            return lower, upper
        limit = self.bind(pl.when(all_of(shares)).then(1.0).otherwise(math.inf))
        return lower.clip(-limit), upper.clip(upper_bound=limit)

    def step(self) -> pl.Expr:
        is_shared = self.sample.estimate.stats[0].evidence.step_is_shared
        if not self._steps or is_shared or self.sample.has_influence:
            return ZERO
        return self.bind(pl.max_horizontal(self._steps))

    def _raw_bounds(self) -> Ends:
        lower, upper = self._student_bounds()
        if self._capped is None:
            return lower, upper
        value, (capped, error) = self.sample.value, self._capped
        inner = capped - value.sign() * self._quantile() * error
        return lower.clip(pl.when(value > 0).then(inner)), upper.clip(
            upper_bound=pl.when(value < 0).then(inner)
        )

    def _t(self) -> pl.Expr:
        t = super()._t()
        if self._differs is not None:  # The test of a root's square has no allowance of its own.
            t *= (
                (1 - self._unseen_variance / self.variance()).clip(0).sqrt() if self._is_root else 1
            )
        if self._capped is None:
            return t
        capped, error = self._capped
        return t.clip(capped * self.sample.value.sign() / error)

    def _least_p(self) -> pl.Expr:
        if self._differs is None:
            return super()._least_p()
        rows = self.sample.rows if self.sample.has_repeats else self.sample.rows.unweighted
        by_signs = (2 ** (1 - rows.count(self._differs).expr)).clip(upper_bound=1.0)
        return self.bind(pl.max_horizontal(super()._least_p(), by_signs))

    def _shows_no_spread(self, width: pl.Expr) -> pl.Expr:
        return super()._shows_no_spread(
            width * (1 - self._unseen_variance / self.variance()).fill_nan(0.0).sqrt()
        )

    @property
    def _is_root(self) -> bool:
        return not self.sample.centre and all(
            x.square is not None for x in self.sample.estimate.stats
        )

    @functools.cached_property
    def _differs(self) -> pl.Expr | None:
        """Whether the models' terms differ in a row. None where a prior stands for such rows."""
        stats = self.sample.estimate.stats
        if self.sample.has_influence or (self._steps and not stats[0].evidence.step_is_shared):
            return None
        own, baseline = ([] if stat.gradient is None else stat.gradient() for stat in stats)
        if len(own) != len(baseline) or any(x.to_rows is not None for x in (*own, *baseline)):
            return None
        pairs = zip(own, baseline, strict=True)
        unlike = [_differ(a, b) for a, b in pairs if not a.term.meta.eq(b.term)]
        return (any_of(unlike) if unlike else pl.lit(False)).alias("pair.differs")

    @functools.cached_property
    def _unseen_variance(self) -> pl.Expr:
        """Ties show no spread. An unseen disagreement is as large as those seen, or as the rows'.

        It is 0 where no observation ties.
        """
        if self._differs is None:
            return ZERO
        sample, stats = self.sample, self.sample.estimate.stats
        alone = [delta_variance(sample, x.gradient())[0].clip(0) for x in stats if x.gradient]
        size, differ = map(sample.units_with, (sample.rows.counted, self._differs))
        seen = self._observed_variance + sample.value**2 / size
        of_rows = add_up(alone) / 2 / size * (_FIRST_STEP / (differ + 1)).clip(1) ** 2
        squared_step = (seen + of_rows) / (differ + 1)
        unseen = (_UNSEEN * (1 - differ / size) * squared_step).fill_nan(0.0).fill_null(0.0)
        return self.bind(pl.when(differ < size).then(unseen).otherwise(0.0))

    @functools.cached_property
    def _capped(self) -> Ends | None:
        """The difference and its error, with the loser's loss capped at twice the other's.

        A few absurd losses swell the variance until no test can tell. A cap can only bring the
        difference nearer to 0, so what it shows holds without it. Both are null elsewhere.
        """
        sample, rows = self.sample, self.sample.rows
        if (losses := self._only_losses) is None:
            return None
        own, baseline = (loss.term for loss in losses)
        gap, cap = own - baseline, pl.min_horizontal(own.abs(), baseline.abs())
        # Where no loss is negative, the smaller one is known, which saves a pass over the rows.
        above, below = (baseline, own) if sample.bounds[0] == 0 else (cap, cap)
        sides = {"above": pl.min_horizontal(gap, above), "below": pl.max_horizontal(gap, -below)}
        mean = self.bind((losses[0].sum - losses[1].sum) / rows.total.expr)
        found = []
        for name, capped in sides.items():
            stat = rows.mean(capped.alias(f"pair.gap_capped_{name}"))
            assert stat.gradient is not None
            found.append((stat.expr, delta_variance(sample, stat.gradient())[0].clip(0)))
        value, variance = (
            pl.when(mean > 0).then(a).otherwise(b) for a, b in zip(*found, strict=True)
        )
        scale = self.bind((sample.value / mean).fill_nan(None))
        variance = self.bind(variance * scale**2 + self._unseen_variance)
        is_swollen = pl.when(
            variance < _MOST_CAPPED * self._observed_variance, sample.units >= _FEWEST_CAPPED
        )
        return self.bind(is_swollen.then(value * scale)), self.bind(
            is_swollen.then(variance.sqrt())
        )

    @property
    def _only_losses(self) -> tuple[Slope, Slope] | None:
        """Each model's one loss, where that has no limit and nothing else sets the two apart."""
        sample, stats = self.sample, self.sample.estimate.stats
        if (
            self._steps
            or self._differs is None
            or sample.centre is not None
            or None not in sample.bounds
        ):
            return None
        own, baseline = ([] if stat.gradient is None else stat.gradient() for stat in stats)
        unlike = [(a, b) for a, b in zip(own, baseline, strict=True) if not a.term.meta.eq(b.term)]
        return unlike[0] if len(unlike) == 1 and not unlike[0][0].is_condition else None

    def one_sided_bounds(self) -> dict[str, pl.Expr]:
        """A model that is seldom much worse looks better and steadier where those rows are absent.

        So each bound takes the variance that the difference would have there, as a score test does.
        """
        value, squared = self.sample.value, self._quantile() ** 2
        (low, high), reaches = self.sample.range, []
        for bound, growth in zip(self.bounds().values(), self._growths(), strict=True):
            if self._capped is not None:  # The tail that would widen it has been cut.
                growth = pl.when(self._capped[0].is_null() | ((bound - value) * value > 0)).then(
                    growth
                )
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
            gap = (own[0].term - baseline[0].term).alias("pair.gap")
            _, skewness = spread_and_skewness(sample.rows, gap)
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


def _differ(a: Slope, b: Slope) -> pl.Expr:
    """By more than rounding, since two equal scores may have been summed in different orders."""
    return a.term != b.term if a.is_condition else (a.term - b.term).abs() > _TIE * a.term.abs()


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
