"""The scale on which a metric's periods vary about as much upwards as downwards."""

from collections.abc import Mapping

import polars as pl

from polars_metrics._engine.choices import MetricChoice
from polars_metrics._engine.directions import of_metric

# The ends of each row's metric, or null where it has none.
LOWEST, HIGHEST = pl.col("lowest"), pl.col("highest")
SPAN = HIGHEST - LOWEST
_END, _INWARDS = pl.coalesce(LOWEST, HIGHEST), pl.when(LOWEST.is_null()).then(-1.0).otherwise(1.0)


def with_ends(rows: pl.LazyFrame, choices: Mapping[str, MetricChoice]) -> pl.LazyFrame:
    lowest, highest = (
        of_metric({name: choice.metric.bounds[end] for name, choice in choices.items()})
        for end in (0, 1)
    )
    return rows.with_columns(lowest=lowest, highest=highest)


def has_logarithm(value: pl.Expr) -> pl.Expr:
    """Whether the metric has one end, as a loss has, and this value is not at it."""
    return (SPAN.is_null() & (_from_end(value) > 0)).fill_null(False)


def skew(value: pl.Expr, margin: pl.Expr) -> pl.Expr:
    """How much further a limit lies from the nearer end, for each squared unit of its reach.

    This is the second term of a step on the arcsine scale, or with one end on that of the square
    root. The value counts as at least `margin` from each end.
    """
    below, above = ((1 / x.clip(margin)).fill_null(0.0) for x in (value - LOWEST, HIGHEST - value))
    return (below - above) / 4


def scaled(value: pl.Expr) -> pl.Expr:
    """Where `is_log`, the logarithm of the distance from the metric's end. It keeps the order."""
    return pl.when("is_log").then(_INWARDS * _from_end(value).clip(0).log()).otherwise(value)


def unscaled(place: pl.Expr) -> pl.Expr:
    return pl.when("is_log").then(_END + _INWARDS * (_INWARDS * place).exp()).otherwise(place)


def unit(value: pl.Expr) -> pl.Expr:
    """What a small step on the scale is in the metric's own units."""
    return pl.when("is_log").then(_from_end(value)).otherwise(1.0)


def _from_end(value: pl.Expr) -> pl.Expr:
    return _INWARDS * (value - _END)
