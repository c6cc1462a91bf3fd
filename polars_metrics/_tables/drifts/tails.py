"""The upper tails of the chi-square and Kolmogorov distributions, as expressions."""

import math

import polars as pl

from polars_metrics._core.stat import add_up

# Below this the Kolmogorov tail is 1 to twelve digits, and above it these terms are enough.
_SMALLEST, _TERMS = 0.2, 20


def chi_square_tail(statistic: pl.Expr, df: pl.Expr) -> pl.Expr:
    """Of two aggregates, by the finite series for whole degrees of freedom. With none, it is 1."""
    half, is_odd = statistic / 2, (df % 2).cast(pl.Float64)
    power = pl.int_range(df // 2) + is_odd / 2
    # The logarithm of Gamma(power + 1), from that of 1/2 or of 1.
    factorial = power.replace(0, 1).log().cum_sum() + is_odd * math.log(math.pi) / 2
    series = (power * half.log() - half - factorial).exp().sum() + is_odd * half.sqrt().erfc()
    return pl.when((df > 0) & (statistic > 0)).then(series.clip(upper_bound=1.0)).otherwise(1.0)


def kolmogorov_tail(distance: pl.Expr, n: pl.Expr, m: pl.Expr) -> pl.Expr:
    """The chance of so wide a gap between samples of n and m values, from its limit."""
    scaled = distance * (1 / (1 / n + 1 / m)).sqrt()
    terms = [2 * (-1) ** (k - 1) * (-2 * k * k * scaled**2).exp() for k in range(1, _TERMS + 1)]
    return pl.when(scaled < _SMALLEST).then(1.0).otherwise(add_up(terms).clip(0, 1))
