"""The long tail of a metric's losses, which a small sample under-represents."""

import math

import polars as pl

from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import ONE, Slope, Stat, add_up

# Below this share of its mean square, a term's variance leaves no digits for its skewness.
_LEAST_SPREAD = 1e-8


def losses_of(stat: Stat) -> list[Slope]:
    slopes, declared = [] if stat.gradient is None else stat.gradient(), stat.evidence.losses
    slopes = [x for x in slopes if not (x.is_condition or x.term is ONE) and x.to_rows is None]
    if declared is None:
        return slopes
    return [x for x in slopes if any(x.term.meta.eq(term) for term in declared())]


def spread_and_skewness(rows: Rows, term: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    if rows.weight is not None and not rows.has_copies:
        return _of_weighted_influence(rows, rows.weight, term)
    first, second, third = (rows.mean(x).expr for x in (term, term**2, term**3))
    spread = rows.scope.bind(second - first * first)
    skewness = ((third - first * (3 * spread + first * first)) / spread**1.5).fill_nan(0.0)
    return spread, pl.when(spread > _LEAST_SPREAD * second).then(skewness).otherwise(0.0)


def _of_weighted_influence(rows: Rows, weight: pl.Expr, term: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """A sampled row pulls the mean by weight * (term - mean), so a light outlier pulls little.

    Both results are those of equal rows, as many as Kish's count, whose total would be as skewed.
    """
    bind = rows.scope.bind
    mean = bind(rows.mean(term).expr)

    def raw(power: int, of_term: int) -> pl.Expr:
        return rows.unweighted.sum(weight ** (power - of_term) * (weight * term) ** of_term).expr

    def central(power: int) -> pl.Expr:
        parts = range(power + 1)
        return add_up([math.comb(power, k) * raw(power, k) * (-mean) ** (power - k) for k in parts])

    squares, squared_weights = bind(central(2)), raw(2, 0)
    skewness = bind(central(3) / squares**1.5 * rows.total.expr / squared_weights.sqrt())
    is_known = (squares > _LEAST_SPREAD * raw(2, 2)) & skewness.is_finite()
    return squares / squared_weights, pl.when(is_known).then(skewness).otherwise(0.0)
