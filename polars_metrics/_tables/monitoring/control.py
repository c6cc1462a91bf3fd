"""Control limits: how far a period may stray from the reference periods of its series by chance.

A period's value varies by sampling, and because real periods differ. The reference shows both.
"""

import polars as pl

from polars_metrics._engine.directions import Directions
from polars_metrics._engine.fields import Columns
from polars_metrics._stats.student import t_quantile

# A number for each segment, model and metric. The rows of one are in order of time.
SERIES = "series"
# How much a period counts in the running mean, against the one after it.
_DECAY = 0.8
# In standard deviations. One bad period must not pass for a lasting shift.
_CAP = 2.5
_MOST_CORRELATION = 0.6
# A break in a few clusters raises a period's own variance as much as its value, and would hide
# itself. Limits five times as wide as usual are safe for any tails, by Chebyshev's inequality.
_MOST_VARIANCE = 25
# A spread below this share of the value is rounding error.
_ROUNDING = 1e-9
_VALUE, _ROWS, _EXPECTED = pl.col("value"), pl.col("relevant"), pl.col("expected")


def fitted(reference: pl.LazyFrame, of: Columns, level: float) -> pl.LazyFrame:
    """What each series' reference periods show. `expected` is null if they have no variance."""
    w, sampling, between = pl.col("w"), pl.col("per_row") / _ROWS, pl.col("between")

    def total(term: pl.Expr) -> pl.Expr:
        return term.sum().over(SERIES)

    mean = total(w * _VALUE) / total(w)
    rows = reference.select(SERIES, of.value, of.variance, of.relevant, of.inflation).with_columns(
        per_row=total(_ROWS**2 * pl.col("variance")) / total(_ROWS), w=_ROWS
    )
    # DerSimonian and Laird's variance between periods, and then again with the weights it gives.
    for _ in range(2):
        free = pl.col("free")
        excess = total(w * (_VALUE - _EXPECTED) ** 2 - free * sampling)
        rows = (
            rows.with_columns(expected=mean, free=w - w * w / total(w))
            .with_columns(between=(excess / total(free)).clip(0))
            .with_columns(w=1 / (between + sampling))
        )
    residual, count, r, rho = map(pl.col, ("residual", "n_reference", "r", "rho"))
    has_variance = (count / w).sqrt() > _ROUNDING * _EXPECTED.abs()
    return (
        rows.with_columns(expected=mean)
        .with_columns(residual=(_VALUE - _EXPECTED) * w.sqrt())
        .group_by(SERIES)
        .agg(
            pl.col("expected", "between", "per_row").first(),
            w.sum(),
            n_reference=pl.len(),
            their_inflation=(w * pl.col("inflation")).sum() / w.sum(),
            r=((residual * residual.shift()).sum() / (residual**2).sum()).fill_nan(0.0),
        )
        # A short series understates how much a period follows the one before it.
        .with_columns(rho=(r + (1 + 3 * r) / count).clip(0, _MOST_CORRELATION))
        .select(
            *(SERIES, "between", "per_row", "n_reference", "their_inflation", "rho"),
            expected=pl.when(has_variance & w.is_finite()).then(_EXPECTED),
            variance_of_expected=(1 + rho) / (1 - rho) / w,
            # Each of the two rules gets half of the false alarms.
            t=t_quantile((1 + level) / 2, count.cast(pl.Float64) - 1),
        )
    )


def with_alerts(
    rows: pl.LazyFrame, is_tested: pl.Expr, best: Directions, tolerance: pl.Expr
) -> pl.LazyFrame:
    """Periods beside their fit, with `lower`, `upper`, and each rule's verdict or null.

    `sudden` judges a period by itself, and `sustained` a running mean of those tested so far.
    """
    variance, gap, rho = pl.col("own_variance"), pl.col("gap"), pl.col("rho")
    usual = pl.col("between") + pl.col("per_row") / _ROWS
    own = (pl.col("between") + pl.col("variance")).clip(usual, _MOST_VARIANCE * usual)
    # What noise alone may have added to the higher side is no evidence.
    low, high = _EXPECTED - pl.col("their_inflation"), _EXPECTED + pl.col("inflation")
    cap = _CAP * variance.sqrt() + tolerance

    def reach(of_variance: pl.Expr) -> pl.Expr:
        by_chance = pl.col("t") * (of_variance + pl.col("variance_of_expected")).sqrt()
        return by_chance.clip(tolerance)

    def fading_sum(term: pl.Expr, decay: float) -> pl.Expr:
        # A series starts with periods that are not tested, so the sum starts from 0.
        return term.fill_null(0.0).ewm_mean(alpha=1 - decay, adjust=False) / (1 - decay)

    def verdict(shift: pl.Expr, limit: pl.Expr) -> pl.Expr:
        # A move may cross the best value, and end no nearer to it.
        worse_by = best.harm(best.distance(_EXPECTED + shift) - best.distance(_EXPECTED))
        is_worse = (shift.abs() > limit) & (worse_by > tolerance)
        return (
            pl.when(is_worse).then(pl.lit("worse")).when(-worse_by > limit).then(pl.lit("better"))
        )

    sums = pl.struct(
        weight=fading_sum(1 / variance, _DECAY),
        squares=fading_sum(1 / variance, _DECAY**2),
        gaps=fading_sum(pl.col("capped") / variance, _DECAY),
    )
    weight, half = pl.col("weight"), pl.col("half")
    of_mean = pl.col("squares") / weight / weight * (1 + _DECAY * rho) / (1 - _DECAY * rho)
    return (
        rows.with_columns(
            own_variance=pl.when(is_tested).then(own),
            gap=pl.when(is_tested).then(_VALUE - _VALUE.clip(low, high)),
        )
        .with_columns(half=reach(variance), capped=gap.clip(-cap, cap))
        .with_columns(sums=sums.over(SERIES))
        .unnest("sums")
        .with_columns(mean_gap=pl.when(is_tested).then(pl.col("gaps") / weight), far=reach(of_mean))
        .with_columns(
            lower=low - half,
            upper=high + half,
            sudden=verdict(gap, half),
            sustained=verdict(pl.col("mean_gap"), pl.col("far")),
        )
    )
