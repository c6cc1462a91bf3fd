"""Forecasts of a distribution: intervals, quantiles and samples."""

from collections.abc import Iterable, Sequence
from itertools import islice

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.inputs import Input
from polars_metrics._core.registry import Formula, metric
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

MAX_QUANTILES = 10_000


def _interval(rows: Rows) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    y, lower, upper = map(rows.number, ("y", "lower", "upper"))
    crossed = (lower > upper) & lower.is_not_nan()
    rows.reject(crossed, "lower", "is above `upper` in some row. Swap or sort the bounds.")
    return y, lower, upper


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


@metric("forecasting", better=None, streams=True)
def coverage(y: Input, lower: Input, upper: Input, *, weights: Input | None = None) -> Formula:
    """Share of actuals with lower <= y <= upper. It should be near the interval's level.

    Null with no rows; crossed bounds raise. Any wide interval covers: prefer `interval_score` to
    rank models.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 5], "low": [0, 2], "high": [2, 4]})
    >>> df.select(pm.coverage("y", "low", "high")).item()
    0.5
    """

    def compute(rows: Rows) -> Stat:
        actual, low, high = _interval(rows)
        return rows.proportion((low <= actual) & (actual <= high))

    return Formula(compute, y=y, lower=lower, upper=upper, weights=weights)


@metric("forecasting", better="lower", streams=True)
def interval_score(
    y: Input, lower: Input, upper: Input, *, level: float, weights: Input | None = None
) -> Formula:
    """Winkler score: mean(width + 2 / (1 - level) * the distance by which y lies outside).

    `level` is the intended coverage, such as 0.9. Null with no rows; crossed bounds raise.
    Use `coverage` to see whether the intervals keep their promise.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 5], "low": [0, 2], "high": [2, 4]})
    >>> df.select(pm.interval_score("y", "low", "high", level=0.8)).item()
    7.0
    """
    penalty = 2 / (1 - options.real("interval_score", "level", level, 0, 1))

    def compute(rows: Rows) -> Stat:
        actual, low, high = _interval(rows)
        outside = (low - actual).clip(0) + (actual - high).clip(0)
        return rows.mean_loss(high - low + penalty * outside, of=("y", "lower", "upper"))

    return Formula(compute, y=y, lower=lower, upper=upper, weights=weights)


@metric("forecasting", better="lower", streams=True)
def crps(y_true: Input, y_pred: Input, *, weights: Input | None = None) -> Formula:
    """Continuous ranked probability score of samples: mean(E|X - y| - E|X - X'| / 2).

    `y_pred` is a List, Array or Struct of samples, taken as the whole distribution. One sample
    gives `mae`. Null with no rows. For forecasts of quantiles, use `quantile_score`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [2], "samples": [[1, 3]]})
    >>> df.select(pm.crps("y", "samples")).item()
    0.5
    """

    def compute(rows: Rows) -> Stat:
        # The i-th of m sorted samples forecasts the quantile (i - 1/2) / m. So a sort does it.
        samples = rows.vector("y_pred").to_list().list.sort()
        count = samples.list.len()
        levels = (pl.int_ranges(count) + 0.5) / count
        return rows.mean_loss(_twice_mean_pinball(samples - rows.number("y_true"), levels))

    return Formula(compute, y_true=y_true, y_pred=y_pred, weights=weights)


@metric("forecasting", better="lower", streams=True)
def quantile_score(
    y_true: Input,
    y_pred: Input,
    *,
    quantiles: Sequence[float],
    normalize: bool = False,
    weights: Input | None = None,
) -> Formula:
    """Twice the mean pinball loss over several quantiles, which approximates `crps`.

    `y_pred` is a List, Array or Struct with a forecast for each of `quantiles` (at most 10,000).
    `normalize` divides by mean(|y|), and is null if all actuals are 0. For samples, use `crps`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [2], "p10": [1], "p90": [5]})
    >>> df.select(pm.quantile_score("y", pl.struct("p10", "p90"), quantiles=[0.1, 0.9])).item()
    0.4
    """
    levels = _levels(quantiles)
    options.flag("quantile_score", "normalize", normalize)

    def compute(rows: Rows) -> Stat:
        y = rows.number("y_true")
        forecasts = rows.vector_of("y_pred", len(levels), "one forecast for each of `quantiles`")
        overshoots = forecasts.to_list() - y
        score = rows.mean_loss(_twice_mean_pinball(overshoots, pl.lit(levels)))
        return score / rows.mean(y.abs()) if normalize else score

    return Formula(compute, y_true=y_true, y_pred=y_pred, weights=weights)
