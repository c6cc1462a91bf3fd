"""Student's t distribution as expressions, for whole degrees of freedom. Infinity is normal."""

import functools
import math
from statistics import NormalDist

import polars as pl

from polars_metrics._core.stat import add_up

# Up to here quantiles are solved for. Past it, an expansion in 1/df is good to six digits.
_TABULATED = 40
# Up to here tails come from the finite series. Past it, Hill's transform is as good.
_BY_SERIES = 8


def normal_quantile(level: float) -> float:
    """The z with this much of the normal distribution between -z and z."""
    return -NormalDist().inv_cdf((1 - level) / 2)


def t_quantile(level: float, df: pl.Expr) -> pl.Expr:
    """The t with this much of the distribution between -t and t."""
    z = normal_quantile(level)
    # Abramowitz and Stegun, 26.7.5.
    coefficients = [
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    ]
    expansion = pl.lit(0.0)
    for coefficient in reversed(coefficients):
        expansion = coefficient + expansion / df
    place = df.clip(1, _TABULATED).fill_nan(None).cast(pl.Int64) - 1
    solved = pl.lit(_quantile_table(level)).list.get(place)
    return pl.when(df <= _TABULATED).then(solved).otherwise(expansion)


def t_tails(t: pl.Expr, df: pl.Expr) -> pl.Expr:
    """The chance of a value further from 0 than `t` is. Pass references, as both are repeated."""
    # G. W. Hill, Algorithm 395, Communications of the ACM 13 (1970).
    a = df - 0.5
    b, y = 48 * a * a, a * (t * t / df).log1p()
    correction = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3
    z = pl.when(df.is_infinite()).then(t.abs()).otherwise((correction / b + 1) * y.sqrt())
    tails = (z / math.sqrt(2)).erfc()

    angle = (t.abs() / df.sqrt()).arctan()
    odd = df % 2
    series, coefficient = [], pl.lit(1.0)
    for k in range(_BY_SERIES // 2):
        power = 2 * k + odd
        series.append(
            pl.when(power <= df - 2).then(coefficient * angle.cos() ** power).otherwise(0)
        )
        coefficient = coefficient * (power + 1) / (power + 2)
    within = (odd * angle + angle.sin() * add_up(series)) * (2 / math.pi) ** odd
    return pl.when(df <= _BY_SERIES).then((1 - within).clip(0)).otherwise(tails)


@functools.lru_cache(maxsize=16)
def _quantile_table(level: float) -> list[float]:
    table = []
    for df in range(1, _TABULATED + 1):
        low, high = 0.0, math.pi / 2
        for _ in range(52):
            middle = (low + high) / 2
            low, high = (middle, high) if _within(middle, df) < level else (low, middle)
        table.append(math.sqrt(df) * math.tan(low))
    return table


def _within(angle: float, df: int) -> float:
    """The chance that |t| < sqrt(df) tan(angle). Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    odd, cosine = df % 2, math.cos(angle)
    series, term = 0.0, cosine**odd
    for power in range(odd, df - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    return (odd * angle + math.sin(angle) * series) * (2 / math.pi) ** odd
