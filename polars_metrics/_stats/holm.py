"""Holm's correction for many tests."""

import polars as pl


def holm(p_values: pl.Expr) -> pl.Expr:
    """Adjusted p-values. A null or NaN is no test, and stays null."""
    p = p_values.fill_nan(None)
    not_yet_rejected = p.count() - p.rank("min") + 1
    return (not_yet_rejected * p).cum_max().over(order_by=p).clip(upper_bound=1.0)
