"""One-sided tests against a margin, and the observations that they would need."""

from statistics import NormalDist

import polars as pl

from polars_metrics._engine import reasons
from polars_metrics._engine.table import Pairs
from polars_metrics._stats.student import t_quantile, t_tails

# From fewer independent observations, a variance is often off by a factor of three or more.
_FEWEST_TO_SIZE = 10
_LARGEST_T = 1e9
# Chosen in the simulation, for a baseline with log-normal losses.
UNSEEN_SKEW = 2.5


def two_sided(level: float) -> float:
    """The level of an interval whose bounds are each one-sided at this level."""
    return 2 * level - 1


def against_target(pairs: Pairs, target: pl.Expr) -> Pairs:
    """One model's summaries as those of a pair, whose baseline is a number."""
    best = pairs.directions
    ends, centre = [best.distance(x) for x in (pairs.floor, pairs.ceiling)], best.best_value
    holds_best = centre.is_between("floor", "ceiling")
    nearest = pl.when(holds_best).then(0.0).otherwise(pl.min_horizontal(ends))
    goal = best.distance(target)
    return pairs.with_columns(
        baseline=target,
        difference=best.distance(pairs.value) - goal,
        floor=nearest - goal,
        ceiling=pl.max_horizontal(ends) - goal,
    )


def noise_of_share(pairs: Pairs, share: pl.Expr) -> pl.Expr:
    """What a margin that is a share of the baseline's value adds to the variance.

    The test is then of a - k b, whose variance follows from those of a, b and a - b.
    """
    k = 1 + pairs.directions.harm(share) * pairs.directions.distance(pairs.baseline).sign()
    a, b = pairs.variance_of_model, pairs.variance_of_baseline
    return ((k - 1) * (pairs.variance - a + k * b)).clip(0).fill_null(0.0)


def against_margin(
    pairs: Pairs, level: float, more_variance: pl.Expr, unseen_skew: pl.Expr
) -> Pairs:
    """With `bound`, the worst difference that the data allows, and `p_value`.

    The p-value is one-sided, for a difference that is worse than `margin`.
    """
    best, difference, t, df = pairs.directions, pairs.difference, pl.col("statistic"), pairs.df
    below, above = difference - pairs.floor, pairs.ceiling - difference
    is_rise_bad, quantile = best.harm(pl.lit(1.0)) > 0, pl.col("quantile")

    def reach(if_rise_is_bad: pl.Expr, otherwise: pl.Expr) -> pl.Expr:
        own = pl.when(is_rise_bad).then(if_rise_is_bad).otherwise(otherwise)
        return (own**2 + quantile**2 * pl.col("more_variance")).sqrt()

    # The bound on the good side stands for the standard error, so the test has its caution.
    excess, good_side = pl.col("excess"), pl.col("good_side")
    statistic = (excess * quantile / good_side).clip(-_LARGEST_T, _LARGEST_T)
    if pairs.request.baseline is not None:
        # An absurd loss puts the difference far from its bound. The test that capped it says more.
        nearest = excess - good_side
        is_capped = (pairs.t * pairs.variance.sqrt() > 2 * difference.abs()) & (nearest > 0)
        capped = quantile + (pairs.t - quantile) * nearest / (nearest + pl.col("margin"))
        statistic = pl.when(is_capped).then(capped.clip(statistic, _LARGEST_T)).otherwise(statistic)
    # A sample that lacks the baseline's worst rows makes the model look steadily worse. As in
    # Bernstein's inequality, the variance is taken to grow with the excess.
    cautious = t / (1 + unseen_skew * t.clip(0) / pairs.size.sqrt()).sqrt()
    tail = pl.col("p_value")
    return (
        pairs.with_columns(quantile=t_quantile(two_sided(level), df), more_variance=more_variance)
        .with_columns(
            excess=best.harm(difference) - pl.col("margin"), good_side=reach(below, above)
        )
        .with_columns(statistic=statistic)
        .with_columns(
            bound=(difference + best.harm(reach(above, below))).fill_nan(None),
            statistic=pl.when(excess == 0).then(0.0).otherwise(cautious.fill_nan(None)),
            variance=pairs.variance + pl.col("more_variance"),
        )
        .with_columns(p_value=t_tails(t, df) / 2)
        .with_columns(p_value=pl.when(t > 0).then(tail).otherwise(1 - tail))
    )


def too_few_to_size(pairs: Pairs) -> pl.Expr:
    """The reason where the variance is too rough to say how much data is needed."""
    return reasons.first_of((pairs.units < _FEWEST_TO_SIZE, reasons.too_few(pairs.request.design)))


def observations_needed(
    pairs: Pairs, effect: pl.Expr, variance: pl.Expr, level: float, power: float
) -> pl.Expr:
    """For a one-sided test at `level` to find an effect, if the variance falls as 1 / n."""
    of_level, of_power = map(NormalDist().inv_cdf, (level, power))
    growth = variance * ((of_level + of_power) / effect) ** 2
    # Student's t takes about z^2 / 2 more independent observations than the normal does.
    needed = pairs.size * (growth + of_level**2 / 2 / pairs.units)
    is_known = (effect > 0) & (variance > 0)
    return pl.when(is_known).then(needed.ceil()).cast(pl.Int64, strict=False)
