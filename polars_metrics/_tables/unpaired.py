"""The test of one segment against others, from each one's own summary."""

import functools
from collections.abc import Callable

import polars as pl

from polars_metrics._core.stat import ZERO
from polars_metrics._engine.fields import Columns
from polars_metrics._engine.table import Summaries
from polars_metrics._stats.student import t_quantile, t_tails

# A gap below this share of the value is rounding error.
_ROUNDING = 1e-12
# Keeps t finite where there is no variance.
_LARGEST_T = 1e9
_WEIGHT = pl.when(pl.col("value").is_not_null()).then("weight")


def with_test(
    sides: pl.LazyFrame, rounding: pl.Expr = ZERO, *, rough: bool = False
) -> pl.LazyFrame:
    """With the two-sided `p_value` of `difference`, its `error`, `pooled_error`, `bias` and `df`.

    One side is `value`, `variance`, `inflation`, `relevant` and `units`. The other is `their_...`.
    `rounding` is the most by which approximate values can have moved the difference.
    A `rough` p-value is the normal one. It is never above Student's, and far quicker to plan.
    """
    stages = _stages(rough)
    # What noise alone may have added to the higher side is no evidence.
    bias = pl.when(pl.col("difference") > 0).then("inflation").otherwise("their_inflation")
    for stage in ({"bias": bias + rounding, **stages[0]}, *stages[1:]):
        sides = sides.with_columns(**stage)
    return sides


@functools.cache
def _stages(rough: bool) -> list[dict[str, pl.Expr]]:
    difference, error, t, df = map(pl.col, ("difference", "error", "t", "df"))
    m, n = pl.col("relevant"), pl.col("their_relevant")
    a, b = pl.col("variance"), pl.col("their_variance")
    pooled = ((squares(a, m) + squares(b, n)) / (m + n - 2) * (1 / m + 1 / n)).fill_nan(None)
    # Either variance alone raises false alarms: Welch's on skewed errors, the other on uneven.
    variance = pl.when(pooled > a + b).then(pooled).otherwise(a + b)
    is_gap = difference.abs() > _ROUNDING * pl.col("value").abs()
    ratio = pl.when(is_gap).then((difference.abs() - pl.col("bias")).clip(0) / error)
    # With no spread at all, the only evidence is that every observation is on one side.
    tails = (t / 2**0.5).erfc() if rough else t_tails(t, df)
    p_value = pl.when(t == _LARGEST_T).then(0.5**df).otherwise(tails)
    return [
        {
            "error": pl.when(difference.is_finite()).then(variance.sqrt()),
            "pooled_error": pooled.sqrt(),
            "df": (pl.min_horizontal(m, n, "units", "their_units").round() - 1).clip(1),
        },
        {"t": ratio.fill_nan(None).fill_null(0.0).clip(upper_bound=_LARGEST_T)},
        {"p_value": pl.when(error.is_not_null()).then(p_value)},
    ]


def squares(variance_of_mean: pl.Expr, size: pl.Expr) -> pl.Expr:
    return variance_of_mean * size * (size - 1)


def against_reference(
    summaries: pl.LazyFrame, of: Summaries, add_up: Callable[[pl.Expr], pl.Expr]
) -> pl.LazyFrame:
    """With `reference`, `difference`, `lower`, `upper` and `p_value`.

    `add_up` gives each row the sum of a term over the segments of its reference.
    """
    best, level = of.directions, of.request.settings.level
    value, reference, difference = of.value, pl.col("reference"), pl.col("difference")

    def gaps(x: pl.Expr, lower: pl.Expr, upper: pl.Expr) -> list[pl.Expr]:
        """How far the size of a value may be below it, and above it."""
        is_turned = x < best.best_value
        return [
            pl.when(is_turned).then(b).otherwise(a) for a, b in ((lower, upper), (upper, lower))
        ]

    own = gaps(value, value - of.lower, of.upper - value)
    theirs = gaps(reference, pl.col("their_below"), pl.col("their_above"))
    # Towards 0 the bound agrees with the test. Away from it, each side's own bounds add up.
    inward = pl.col("bias") + t_quantile(level, pl.col("df")) * pl.col("error")
    down, up = ((x**2 + y**2).sqrt() for x, y in zip(own, reversed(theirs), strict=True))
    is_higher, has_test = difference > 0, pl.col("error").is_not_null()
    reaches = {"their_below": value - pl.col("lower"), "their_above": pl.col("upper") - value}
    sides = summaries.with_columns(
        **mean_of(of, add_up),
        **{k: _of_mean(add_up, x**2).sqrt().fill_null(float("inf")) for k, x in reaches.items()},
    )
    rounding = ZERO
    if of.request.is_approximate:
        sides = sides.with_columns(their_error=add_up(_WEIGHT * of.error_bound) / add_up(_WEIGHT))
        rounding = (of.error_bound + pl.col("their_error")).fill_nan(0.0).fill_null(0.0)
    return with_test(
        sides.with_columns(difference=best.distance(value) - best.distance(reference)), rounding
    ).with_columns(
        lower=pl.when(has_test).then(difference - pl.when(is_higher).then(inward).otherwise(down)),
        upper=pl.when(has_test).then(difference + pl.when(is_higher).then(up).otherwise(inward)),
    )


def mean_of(of: Columns, add_up: Callable[[pl.Expr], pl.Expr]) -> dict[str, pl.Expr]:
    """The summary of the weighted mean of some segments, without those that are undefined."""
    whole, has_weight = (
        add_up(_WEIGHT).replace(0, None),
        pl.when(of.value.is_not_null() & (of.weight > 0)),
    )
    return {
        "reference": add_up(_WEIGHT * of.value) / whole,
        "their_variance": _of_mean(add_up, of.variance),
        "their_inflation": add_up(_WEIGHT * of.inflation) / whole,
        "their_relevant": add_up(has_weight.then(of.relevant)),
        "their_units": add_up(has_weight.then(of.units)),
    }


def _of_mean(add_up: Callable[[pl.Expr], pl.Expr], variance: pl.Expr) -> pl.Expr:
    """A segment that is too small to show a variance is taken to vary as the others do."""
    share, is_known = _WEIGHT**2 / pl.col("relevant").clip(1), variance.is_finite()
    known = add_up(pl.when(is_known).then(share)).replace(0, None)
    total = add_up(pl.when(is_known).then(_WEIGHT**2 * variance))
    return total * add_up(share) / known / add_up(_WEIGHT).replace(0, None) ** 2
