"""The test of one segment against others, from each one's own summary."""

from collections.abc import Callable

import polars as pl

from polars_metrics._uncertainty.student import t_quantile, t_tails

# What `against_reference` needs to know of a segment.
FIELDS = ("value", "lower", "upper", "variance", "inflation", "weight", "relevant", "units")
# A gap below this share of the value is rounding error.
ROUNDING = 1e-12
# Keeps t finite where there is no variance.
LARGEST_T = 1e9


def more_cautious(pooled: pl.Expr, welch: pl.Expr) -> pl.Expr:
    """Either variance alone raises false alarms: Welch's on skewed errors, the other on uneven."""
    return pl.when(pooled.fill_nan(None) > welch).then(pooled).otherwise(welch)


def pooled_variance(own: pl.Expr, m: pl.Expr, other: pl.Expr, n: pl.Expr) -> pl.Expr:
    """Of a difference, from the variances of two estimates and their numbers of observations."""
    return (squares(own, m) + squares(other, n)) / (m + n - 2) * (1 / m + 1 / n)


def squares(variance_of_mean: pl.Expr, size: pl.Expr) -> pl.Expr:
    return variance_of_mean * size * (size - 1)


def against_reference(
    summaries: pl.LazyFrame,
    add_up: Callable[[pl.Expr], pl.Expr],
    is_absolute: pl.Expr,
    level: float,
) -> pl.LazyFrame:
    """With `reference`, `difference`, `lower`, `upper` and `p_value`.

    `add_up` gives each row the sum of a term over the segments of its reference.
    """
    value, reference, difference = pl.col("value"), pl.col("reference"), pl.col("difference")

    def size(x: pl.Expr) -> pl.Expr:
        return pl.when(is_absolute).then(x.abs()).otherwise(x)

    def gaps(x: pl.Expr, lower: pl.Expr, upper: pl.Expr) -> list[pl.Expr]:
        """How far the size of a value may be below it, and above it."""
        is_turned = is_absolute & (x < 0)
        return [
            pl.when(is_turned).then(b).otherwise(a) for a, b in ((lower, upper), (upper, lower))
        ]

    own = gaps(value, value - pl.col("lower"), pl.col("upper") - value)
    theirs = gaps(reference, pl.col("their_below"), pl.col("their_above"))
    m, n = pl.col("relevant"), pl.col("their_relevant")
    a, b = pl.col("variance"), pl.col("their_variance")
    variance = more_cautious(pooled_variance(a, m, b, n), a + b)
    fewest = pl.min_horizontal(m, n, "units", "their_units")
    # What noise alone may have added to the higher side is no evidence.
    is_higher = difference > 0
    inflation = pl.when(is_higher).then("inflation").otherwise("their_inflation")
    is_gap = difference.abs() > ROUNDING * value.abs()
    t = (
        pl.when(is_gap)
        .then((difference.abs() - inflation).clip(0) / variance.sqrt())
        .fill_nan(None)
    )
    # Towards 0 the bound agrees with the test. Away from it, each side's own bounds add up.
    inward = inflation + t_quantile(level, pl.col("df")) * pl.col("error")
    down, up = ((x**2 + y**2).sqrt() for x, y in zip(own, reversed(theirs), strict=True))
    return (
        summaries.with_columns(**_reference(add_up))
        .with_columns(difference=size(value) - size(reference))
        .with_columns(
            error=pl.when(difference.is_finite()).then(variance.sqrt()),
            t=t.fill_null(0.0).clip(upper_bound=LARGEST_T),
            df=(fewest.round() - 1).clip(1),
        )
        .with_columns(
            lower=difference - pl.when(is_higher).then(inward).otherwise(down),
            upper=difference + pl.when(is_higher).then(up).otherwise(inward),
            # With no spread at all, the only evidence is that every observation is on one side.
            p_value=pl.when(pl.col("t") == LARGEST_T)
            .then(0.5 ** pl.col("df"))
            .otherwise(t_tails(pl.col("t"), pl.col("df"))),
        )
        .with_columns(
            pl.when(pl.col("error").is_not_null()).then(pl.col("lower", "upper", "p_value"))
        )
    )


def _reference(add_up: Callable[[pl.Expr], pl.Expr]) -> dict[str, pl.Expr]:
    """The summary of the weighted mean of some segments, without those that are undefined."""
    value, relevant = pl.col("value"), pl.col("relevant")
    weight = pl.when(value.is_not_null()).then("weight")
    whole = add_up(weight).replace(0, None)

    def of_mean(variance: pl.Expr) -> pl.Expr:
        """A segment that is too small to show a variance is taken to vary as the others do."""
        share, is_known = weight**2 / relevant.clip(1), variance.is_finite()
        known = add_up(pl.when(is_known).then(share)).replace(0, None)
        return (
            add_up(pl.when(is_known).then(weight**2 * variance)) * add_up(share) / known / whole**2
        )

    return {
        "reference": add_up(weight * value) / whole,
        "their_variance": of_mean(pl.col("variance")),
        "their_below": of_mean((value - pl.col("lower")) ** 2).sqrt().fill_null(float("inf")),
        "their_above": of_mean((pl.col("upper") - value) ** 2).sqrt().fill_null(float("inf")),
        "their_inflation": add_up(weight * pl.col("inflation")) / whole,
        **{f"their_{x}": add_up(pl.when(weight > 0).then(x)) for x in ("relevant", "units")},
    }
