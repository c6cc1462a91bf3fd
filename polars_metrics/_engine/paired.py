"""The test of a difference between two models on the same observations."""

import polars as pl

from polars_metrics._stats.intervals.interval import p_value

_STATISTICS = ("t", "df", "df_of_signs", "least_p")
FIELDS = ("difference", "least_p_of_classes", *_STATISTICS)


def with_p_value(summaries: pl.LazyFrame) -> pl.LazyFrame:
    """Two-sided, against no difference."""
    return summaries.with_columns(p_value=p_value(*map(pl.col, _STATISTICS)))
