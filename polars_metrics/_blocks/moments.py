"""Variances and correlations that stream, and survive a large offset or very uneven weights."""

import sys
from collections.abc import Sequence

import polars as pl

from polars_metrics._core.inputs import Inputs
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import ONE, ZERO, Slope, Stat, add_up, nonzero

# A result whose rounding error may be above this share of it is refused.
_MOST_ROUNDING = 1e-4
_TOO_UNEVEN = (
    "are too uneven for the variance to be computed in one pass. Subtract "
    "y_true.max_by(weights) from the truth and the prediction, or drop the lightest rows."
)


def variance(rows: Rows, term: pl.Expr) -> Stat:
    """The weighted population variance of a term."""
    value, _ = _variance(rows, term)
    return Stat(value, lambda: _gradient(rows, [term], value))


def spread(inputs: Inputs, rows: Rows, *terms: pl.Expr, plus: Stat | None = None) -> Stat:
    """A sum of variances that is fit to divide by: exactly 0 for constants, and never noise."""
    parts, errors = [], []
    for term in terms:
        # The variance of [0.1] * 3 is not always 0.
        varies = (rows.min(term) != rows.max(term)).cast(pl.Float64)
        part, error = _variance(rows, term)
        parts.append(part * varies)
        errors.append(error * varies)
    value = add_up(parts)
    result = Stat(value, lambda: _gradient(rows, terms, value))
    result = result if plus is None else result + plus
    if rows.weight is None:
        return result
    is_noise = result.expr.is_finite() & (add_up(errors) > _MOST_ROUNDING * result.expr)
    return result.refused_if(is_noise, inputs.message("weights", _TOO_UNEVEN))


def correlation(inputs: Inputs, rows: Rows, x: pl.Expr, y: pl.Expr) -> Stat:
    """The weighted correlation of two terms, and null if either is constant."""
    of_x, of_y = (spread(inputs, rows, term).bound_in(rows.scope).sqrt() for term in (x, y))
    if rows.weight is None:
        value, error = rows.scope.reduce(pl.cov(rows.masked(x), rows.masked(y), ddof=0)), None
    else:
        value, error = _weighted_covariance(rows, x, y, rows.weight)

    def gradient() -> list[Slope]:
        slopes = (rows.mean(x * y) - rows.mean(x) * rows.mean(y)).gradient
        assert slopes is not None
        return slopes()

    scale = (of_x * of_y).bound_in(rows.scope)
    result = Stat(value, gradient) / scale
    if error is None:
        return result
    is_noise = (scale.expr > 0) & error.is_finite() & (error > _MOST_ROUNDING * scale.expr)
    return result.refused_if(is_noise, inputs.message("weights", _TOO_UNEVEN))


def _gradient(rows: Rows, terms: Sequence[pl.Expr], variances: pl.Expr) -> list[Slope]:
    """The slopes of a sum of variances, each of which is mean(x^2) - mean(x)^2."""
    means, weight = [rows.mean(x).expr for x in terms], nonzero(rows.total.expr)
    squared_means = add_up([mean * mean for mean in means])
    return [
        Slope(add_up([x * x for x in terms]), (variances + squared_means) * weight, 1 / weight),
        *(Slope(x, m * weight, -2 * m / weight) for x, m in zip(terms, means, strict=True)),
        Slope(ONE, weight, (squared_means - variances) / weight),
    ]


def _variance(rows: Rows, term: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """The variance, and an estimate of its rounding error."""
    if rows.weight is None:
        return rows.scope.reduce(rows.masked(term).var(ddof=0)), ZERO
    return _weighted_covariance(rows, term, term, rows.weight)


def _weighted_covariance(rows: Rows, x: pl.Expr, y: pl.Expr, w: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """The better of two formulas, as Polars has no weighted covariance.

    Raw sums cancel under a large offset. Covariances are taken about the unweighted mean, so
    they cancel where light rows pull that mean away from the weighted one.
    """

    def co_sum(a: pl.Expr, b: pl.Expr) -> pl.Expr:
        return rows.size * rows.scope.reduce(pl.cov(rows.masked(a), rows.masked(b), ddof=0))

    weight = nonzero(rows.total.expr)
    raw = rows.sum(x * y).expr - rows.mean(x).expr * rows.mean(y).expr * weight
    squares = rows.sum(x * x).expr
    if x is not y:  # No sum of products is above this, whatever their signs.
        squares = squares.sqrt() * rows.sum(y * y).expr.sqrt()

    centre = rows.scope.reduce(rows.masked(x).mean())
    cross, tilt = co_sum(w * x, y), co_sum(w, y)
    tilts = co_sum(w, x) * (tilt / weight)
    centred = cross - centre * tilt - tilts
    cancelled = cross.abs() + (centre * tilt).abs() + tilts.abs()

    better = pl.when(squares <= cancelled).then(raw).otherwise(centred)
    value, magnitude = rows.scope.bind_all(
        [
            (better.clip(0) if x is y else better) / weight,
            pl.min_horizontal(squares, cancelled) / weight,
        ]
    )
    return value, sys.float_info.epsilon * magnitude
