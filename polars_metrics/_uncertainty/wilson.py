"""Wilson's score interval for a proportion."""

import polars as pl

from polars_metrics._core.stat import Stat
from polars_metrics._uncertainty.sample import Sample


def effective_trials(sample: Sample, share: pl.Expr, trials: Stat, variance: pl.Expr) -> pl.Expr:
    """How many plain trials would give the variance of a weighted or clustered proportion."""
    rows = sample.rows
    if sample.cluster is None and rows.weight is not None:
        kish = rows.total.expr**2 / rows.sum(rows.weight).expr
        units, variance = kish, variance * (sample.size - 1) / sample.size
    else:
        units = sample.units
    # A share of 0 or 1 has no variance to go by.
    by_size = units * trials.expr / rows.total.expr
    by_variance = pl.min_horizontal(share * (1 - share) / variance, sample.relevant)
    is_mixed = share.is_between(0, 1, closed="none")
    return (
        pl.when(variance.is_null()).then(None).when(is_mixed).then(by_variance).otherwise(by_size)
    )


def wilson_bounds(share: pl.Expr, trials: pl.Expr, z: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    pull = z * z / trials
    centre = share + pull / 2
    half = (pull * share * (1 - share) + pull * pull / 4).sqrt()
    lower, upper = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
    return lower.clip(0, share), upper.clip(share, 1)
