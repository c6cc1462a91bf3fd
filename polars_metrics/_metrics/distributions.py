"""Forecasts of a distribution: intervals, quantiles and samples."""

from collections.abc import Iterable, Sequence
from itertools import islice

import polars as pl

from polars_metrics._blocks.scales import scaled_mean
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.names import out_of_step
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    Lower,
    OptionalScale,
    Quantiles,
    Samples,
    Truth,
    Upper,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

MAX_QUANTILES = 10_000


def _interval(inputs: Inputs) -> list[pl.Expr]:
    """The truth and the two ends, in a dtype in which a value on an end equals it."""
    y, lower, upper = inputs.comparable("y", "lower", "upper")
    crossed = (lower > upper) & inputs.bounded("lower").is_not_nan()
    inputs.reject(crossed, "lower", "is above `upper` in some row. Swap or sort the bounds.")
    return [y, lower, upper]


def _twice_mean_pinball(overshoots: pl.Expr, levels: pl.Expr) -> pl.Expr:
    """For each row, from a List of yhat - y and a List of the quantiles that they forecast."""
    above = overshoots.list.eval(pl.element().clip(0)).list.mean()
    return 2 * (above - (overshoots * levels).list.mean())


def _levels(quantiles: object) -> list[float]:
    expected = f"a list of 1 to {MAX_QUANTILES:,} numbers"
    if isinstance(quantiles, str | set) or not isinstance(quantiles, Iterable):
        raise options.invalid("quantile_score", "quantiles", quantiles, expected)
    levels = list(islice(quantiles, MAX_QUANTILES + 1))
    if not 1 <= len(levels) <= MAX_QUANTILES:
        raise ValueError(f"quantile_score: `quantiles` must be {expected}.")
    return [options.real("quantile_score", "quantiles", level, 0, 1, "[]") for level in levels]


@metric("forecasting", better=None, bounds=(0, 1), streams=True)
def coverage(y: Truth, lower: Lower, upper: Upper, *, weights: Input | None = None) -> Formula:
    """Share of actuals with lower <= y <= upper. It should be near the interval's level.

    Null with no rows; a `lower` above `upper` raises. A very wide interval always covers the
    actual: prefer `interval_score` to rank models.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 5], "low": [0, 2], "high": [2, 4]})
    >>> df.select(pm.coverage("y", "low", "high")).item()
    0.5
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        actual, low, high = _interval(inputs)
        return rows.proportion(((low <= actual) & (actual <= high)).alias("covered"))

    return formula


@metric("forecasting", better="lower", bounds=(0, None), streams=True)
def interval_score(
    y: Truth,
    lower: Lower,
    upper: Upper,
    *,
    level: float,
    scale: OptionalScale = None,
    weights: Input | None = None,
) -> Formula:
    """Winkler score: mean(width + 2 / (1 - level) * the distance by which y lies outside).

    Null with no rows; a `lower` above `upper` raises. Use `coverage` to see whether the intervals
    keep their promise. With `scale="naive_mae"` it is the MSIS of the M4 competition.

    Parameters
    ----------
    level
        The coverage that the interval is meant to have, such as 0.9.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 5], "low": [0, 2], "high": [2, 4]})
    >>> df.select(pm.interval_score("y", "low", "high", level=0.8)).item()
    7.0
    """
    penalty = 2 / (1 - options.real("interval_score", "level", level, 0, 1))

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        _interval(inputs)
        actual, low, high = map(inputs.number, ("y", "lower", "upper"))
        outside = (low - actual).clip(0) + (actual - high).clip(0)
        return scaled_mean(inputs, rows, high - low + penalty * outside)

    return formula


@metric("forecasting", better="lower", bounds=(0, None), streams=True)
def crps(
    y_true: Truth, y_pred: Samples, *, scale: OptionalScale = None, weights: Input | None = None
) -> Formula:
    """Continuous ranked probability score of samples: mean(E|X - y| - E|X - X'| / 2).

    One sample gives `mae`. Null with no rows. For forecasts of quantiles, use `quantile_score`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [2], "samples": [[1, 3]]})
    >>> df.select(pm.crps("y", "samples")).item()
    0.5
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        # The i-th of m sorted samples forecasts the quantile (i - 1/2) / m. So a sort does it.
        samples = inputs.numbers("y_pred").to_list().list.sort()
        count = samples.list.len()
        levels = (pl.int_ranges(count) + 0.5) / count
        return scaled_mean(
            inputs, rows, _twice_mean_pinball(samples - inputs.number("y_true"), levels)
        )

    return formula


@metric("forecasting", better="lower", bounds=(0, None), streams=True)
def quantile_score(
    y_true: Truth,
    y_pred: Quantiles,
    *,
    quantiles: Sequence[float],
    normalize: bool = False,
    scale: OptionalScale = None,
    weights: Input | None = None,
) -> Formula:
    """Twice the mean pinball loss over several quantiles, which approximates `crps`.

    Null with no rows. With `scale="naive_mae"` it is the scaled quantile loss. For samples, use
    `crps`.

    Parameters
    ----------
    quantiles
        The levels that are forecast, such as [0.1, 0.5, 0.9]. At most 10,000.
    normalize
        Divide by mean(|y|). The result is then null if all actuals are 0.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [2], "p10": [1], "p90": [5]})
    >>> df.select(pm.quantile_score("y", pl.struct("p10", "p90"), quantiles=[0.1, 0.9])).item()
    0.4
    """
    levels = _levels(quantiles)
    options.flag("quantile_score", "normalize", normalize)
    if normalize and scale is not None:
        raise ValueError("quantile_score: `normalize` and `scale` both divide the loss. Keep one.")

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        y = inputs.number("y_true")
        vector, each = inputs.numbers("y_pred"), "one forecast for each of `quantiles`"
        if out_of_step(vector.names, [f"{100 * level:g}" for level in levels]):
            problem = f"has the fields {vector.names}, but `quantiles` is {levels}. Reorder one."
            raise ValueError(inputs.message("y_pred", problem))
        forecasts = inputs.of_width("y_pred", vector, len(levels), each)
        overshoots = forecasts.minus(y)
        losses = overshoots.sum(lambda overshoot: overshoot.clip(0)) - overshoots.dot(levels)
        score = scaled_mean(inputs, rows, losses * (2 / len(levels)))
        return (score / rows.mean(y.abs())).with_losses(score) if normalize else score

    return formula


@metric("forecasting", better="lower", bounds=(0, None), streams=True)
def interval_width(
    y: Truth, lower: Lower, upper: Upper, *, weights: Input | None = None
) -> Formula:
    """Mean width of a forecast interval: mean(upper - lower).

    It counts the rows that `coverage` does, so pass 0 as `y` to count those with no actual too.
    Null with no rows; a `lower` above `upper` raises. To rank models, prefer `interval_score`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 5], "low": [0, 2], "high": [2, 5]})
    >>> df.select(pm.interval_width("y", "low", "high")).item()
    2.5
    """

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        _interval(inputs)
        return rows.mean((inputs.number("upper") - inputs.number("lower")).clip(0).alias("width"))

    return formula
