"""The long tail of a metric's losses, which a small sample under-represents."""

import polars as pl

from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import ONE, Slope, Stat

# Below this share of its mean square, a term's variance leaves no digits for its skewness.
_LEAST_SPREAD = 1e-8


def losses_of(stat: Stat) -> list[Slope]:
    slopes, declared = [] if stat.gradient is None else stat.gradient(), stat.evidence.losses
    slopes = [x for x in slopes if not (x.is_condition or x.term is ONE) and x.to_rows is None]
    if declared is None:
        return slopes
    return [x for x in slopes if any(x.term.meta.eq(term) for term in declared())]


def spread_and_skewness(rows: Rows, term: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    first, second, third = (rows.mean(x).expr for x in (term, term**2, term**3))
    spread = rows.scope.bind(second - first * first)
    skewness = ((third - first * (3 * spread + first * first)) / spread**1.5).fill_nan(0.0)
    return spread, pl.when(spread > _LEAST_SPREAD * second).then(skewness).otherwise(0.0)
