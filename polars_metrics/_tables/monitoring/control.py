"""Control limits: how far a period may stray from the reference periods of its series by chance."""

import polars as pl

from polars_metrics._engine.directions import Directions
from polars_metrics._tables.monitoring import scale
from polars_metrics._tables.monitoring.fit import ROW, SERIES

# How much a period counts in the running mean, against the one after it.
_DECAY = 0.8
# In standard deviations. One bad period must not pass for a lasting shift.
_CAP = 2.5
# A period that ties with the furthest of the reference must not pass it by rounding error.
_TIE = 1 + 1e-9
_VALUE, _EXPECTED, _CENTRE = pl.col("value"), pl.col("expected"), pl.col("centre")


def with_alerts(
    rows: pl.LazyFrame, is_tested: pl.Expr, best: Directions, tolerance: pl.Expr
) -> pl.LazyFrame:
    """Periods beside their fit, with each rule's limits, and its verdict or null.

    `sudden` judges a period by itself, and `sustained` a running mean of those tested so far.
    `z` is a period's gap in standard deviations, and `side` the sign of an alert's change.
    """
    usual, gap, shift, rho = map(pl.col, ("usual", "gap", "shift", "rho"))
    # What noise or rounding alone may have added to one side is no evidence.
    rounding = pl.col("rounding") + pl.col("their_rounding")
    low = _EXPECTED - pl.col("their_inflation") - rounding
    high = _EXPECTED + pl.col("inflation") + rounding
    cap = _CAP * usual.sqrt() + tolerance / scale.unit(_EXPECTED)

    def by_chance(variance: pl.Expr) -> pl.Expr:
        return pl.col("t") * (variance + pl.col("variance_of_centre")).sqrt()

    def reach(sign: int, on_scale: pl.Expr) -> pl.Expr:
        """In the metric's own units."""
        return (scale.unscaled(_CENTRE + sign * on_scale) - _EXPECTED).abs().clip(tolerance)

    def of_period(sign: int, furthest: str) -> pl.Expr:
        half = pl.col("half")
        # Only the sampling part of the variance is known to be skewed.
        skew = pl.col("skew") * (1 - pl.col("between") / usual)
        skewed = half + (sign * skew).clip(0) * half**2
        # Real periods have heavy tails, and what the reference has seen is no news.
        return reach(sign, skewed.clip(_TIE * pl.col(furthest) * usual.sqrt()))

    def fading_sum(term: pl.Expr, decay: float) -> pl.Expr:
        # A stretch starts with a period that is not tested, so the sum starts from 0.
        return term.fill_null(0.0).ewm_mean(alpha=1 - decay, adjust=False) / (1 - decay)

    def verdict(shift: pl.Expr, down: str, up: str) -> pl.Expr:
        limit = pl.when(shift > 0).then(up).otherwise(down)
        # A move may cross the best value, and end no nearer to it.
        worse_by = best.harm(best.distance(_EXPECTED + shift) - best.distance(_EXPECTED))
        is_worse = (shift.abs() > limit) & (worse_by > tolerance)
        return (
            pl.when(is_worse).then(pl.lit("worse")).when(-worse_by > limit).then(pl.lit("better"))
        )

    sums = pl.struct(
        weight=fading_sum(1 / usual, _DECAY),
        squares=fading_sum(1 / usual, _DECAY**2),
        gaps=fading_sum(pl.col("capped") / usual, _DECAY),
    )
    weight, drift = pl.col("weight"), pl.col("running_mean") - _EXPECTED
    of_mean = pl.col("squares") / weight / weight * (1 + _DECAY * rho) / (1 - _DECAY * rho)
    is_long_gap = (pl.col("empty_run") > 1).fill_null(False)
    return (
        rows.with_columns(
            # A period's own variance is not used, since a break would raise it and so hide itself.
            usual=pl.when(is_tested).then(
                pl.col("between") + pl.col("per_row") / pl.col("relevant")
            ),
            shift=pl.when(is_tested).then(_VALUE - _VALUE.clip(low, high)),
            # Nothing is left of the running mean after a gap so long that it has one row.
            # Each stretch between such gaps has a number of its own.
            stretch=pl.when(is_long_gap)
            .then(pl.col(ROW).cast(pl.Int64))
            .forward_fill()
            .over(SERIES)
            .fill_null(-1 - pl.col(SERIES).cast(pl.Int64)),
        )
        .with_columns(gap=scale.scaled(_EXPECTED + shift) - _CENTRE, half=by_chance(usual))
        .with_columns(capped=gap.clip(-cap, cap), z=gap / usual.sqrt())
        .with_columns(sums=sums.over("stretch"))
        .unnest("sums")
        .with_columns(
            mean_gap=pl.when(is_tested).then(pl.col("gaps") / weight),
            far=pl.when(is_tested).then(by_chance(of_mean)),
        )
        .with_columns(
            running_mean=scale.unscaled(_CENTRE + pl.col("mean_gap")),
            down=of_period(-1, "furthest_down"),
            up=of_period(1, "furthest_up"),
            running_down=reach(-1, pl.col("far")),
            running_up=reach(1, pl.col("far")),
        )
        .with_columns(
            lower=low - pl.col("down"),
            upper=high + pl.col("up"),
            running_lower=_EXPECTED - pl.col("running_down"),
            running_upper=_EXPECTED + pl.col("running_up"),
            sudden=verdict(shift, "down", "up"),
            sustained=verdict(drift, "running_down", "running_up"),
        )
        .with_columns(
            side=pl.when(pl.col("sudden").is_not_null())
            .then(shift.sign())
            .when(pl.col("sustained").is_not_null())
            .then(drift.sign())
        )
    )
