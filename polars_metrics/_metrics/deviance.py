"""Tweedie deviances, with the Poisson and gamma as special cases."""

import polars as pl

from polars_metrics._blocks.moments import spread, variance
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.estimate import overflow
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    Prediction,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat, choose

# Within this relative distance the closed forms cancel, and a series takes over.
_CLOSE = 1e-3


def _power(caller: str, power: float) -> float:
    power = options.real(caller, "power", power)
    if 0 < power < 1:
        raise options.invalid(caller, "power", power, "at most 0 or at least 1")
    return power


def _mean_deviance(inputs: Inputs, rows: Rows, power: float) -> Stat:
    y, mu = inputs.pair()
    if power == 0:
        return rows.mean(inputs.error() ** 2)
    cure = f"outside the domain of a deviance of power {power:g}. Clip it, or use another power."
    inputs.reject(mu <= 0, "y_pred", f"holds a value <= 0, {cure}")
    if power >= 2:
        inputs.reject(y <= 0, "y_true", f"holds a value <= 0, {cure}")
    elif power >= 1:
        inputs.reject(y < 0, "y_true", f"holds a negative value, {cure}")

    gap = (y - mu) / mu
    tail = 1 - gap * (power + 1) / 4 * (1 - gap * (power + 2) / 5)
    series = gap * gap * (1 - gap * power / 3 * tail)
    unit = pl.when(gap.abs() < _CLOSE).then(series).otherwise(2 * _half_deviance(y / mu, power))
    return rows.mean((unit if power == 2 else unit * mu ** (2 - power)).alias("loss"))


def _half_deviance(ratio: pl.Expr, power: float) -> pl.Expr:
    """Half the deviance of an actual `ratio` from a prediction of 1."""
    if power == 1:
        return _curve(ratio, power) - ratio + 1
    if power == 2:
        return _curve(ratio, power) + ratio - 1
    return _curve(ratio, power) - ratio / (1 - power) + 1 / (2 - power)


def _curve(y: pl.Expr, power: float) -> pl.Expr:
    """The part of half the deviance that is not linear in the actual."""
    if power == 1:
        return y * pl.when(y != 0).then(y).otherwise(1.0).log()
    if power == 2:
        return -y.log()
    return y.clip(0) ** (2 - power) / ((1 - power) * (2 - power))


def _deviance_of_mean(inputs: Inputs, rows: Rows, power: float) -> Stat:
    """The mean deviance of predicting mean(y), from sums alone."""
    y = inputs.number("y_true")
    if power == 0:
        return spread(inputs, rows, y)
    mean, low, high = rows.mean(y), rows.min(y), rows.max(y)
    if power == 1:
        at_mean = mean * mean.log()
    elif power == 2:
        at_mean = -mean.log()
    else:
        at_mean = mean ** (2 - power) / ((1 - power) * (2 - power))
    # For a nearly constant truth, the variance of y^(1 - power/3) matches to the third moment.
    root = 1 - power / 3
    levelled = y.abs() ** root / root if root else y.log()
    near = variance(rows, levelled.alias("root_of_truth")) * mean ** (-power / 3)
    exact = 2 * (rows.mean(_curve(y, power).alias("curve_of_truth")) - at_mean)
    deviance = choose(high - low < _CLOSE * mean.expr, near, exact)
    return deviance.null_if((low == high) | (mean.expr <= 0)).refused_if(
        mean.expr.is_infinite() & (high - low).is_finite(), overflow(inputs.metric)
    )


@metric("regression", better="lower", bounds=(0, None), streams=True)
def tweedie_deviance(
    y_true: Truth, y_pred: Prediction, *, power: float = 0, weights: Input | None = None
) -> Formula:
    """Mean Tweedie deviance: the loss for data whose variance grows as mean^power.

    With p = power, it is the mean of
    2 * (max(y, 0)^(2-p) / ((1-p) * (2-p)) - y * yhat^(1-p) / (1-p) + yhat^(2-p) / (2-p)).
    Power 0 is `mse`, 1 is Poisson and 2 is gamma; between 1 and 2 suits amounts with many zeros.
    Unless power is 0, yhat must be > 0; y must be >= 0 from power 1, and > 0 from power 2.
    Null with no rows. Prefer `d2_tweedie` for a score without units.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 4], "yhat": [1, 4]})
    >>> df.select(pm.tweedie_deviance("y", "yhat", power=1.5)).item()
    2.0
    """
    power = _power("tweedie_deviance", power)
    return lambda inputs, rows: _mean_deviance(inputs, rows, power)


@metric("regression", better="lower", bounds=(0, None), streams=True)
def poisson_deviance(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Mean Poisson deviance, for counts: mean(2 * (y * log(y / yhat) - y + yhat)).

    It needs y >= 0 and yhat > 0. Null with no rows. Prefer `gamma_deviance` for positive amounts.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 4], "yhat": [1, 4]})
    >>> df.select(pm.poisson_deviance("y", "yhat")).item()
    1.0
    """
    return lambda inputs, rows: _mean_deviance(inputs, rows, 1)


@metric("regression", better="lower", bounds=(0, None), streams=True)
def gamma_deviance(y_true: Truth, y_pred: Prediction, *, weights: Input | None = None) -> Formula:
    """Mean gamma deviance, a relative loss: mean(2 * (log(yhat / y) + y / yhat - 1)).

    It needs y > 0 and yhat > 0. Null with no rows. With zeros, prefer `tweedie_deviance`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [2, 4], "yhat": [1, 4]})
    >>> df.select(pm.gamma_deviance("y", "yhat")).item()
    0.307
    """
    return lambda inputs, rows: _mean_deviance(inputs, rows, 2)


@metric("regression", better="higher", bounds=(None, 1), streams=True)
def d2_tweedie(
    y_true: Truth, y_pred: Prediction, *, power: float = 0, weights: Input | None = None
) -> Formula:
    """Share of Tweedie deviance explained: 1 - deviance(yhat) / deviance(the group's mean).

    The domain is that of `tweedie_deviance`. Null for a constant truth, or a mean outside the
    domain. Power 0 is `r2`, which is the one to prefer for errors of constant variance.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 4], "yhat": [1, 4]})
    >>> df.select(pm.d2_tweedie("y", "yhat", power=1)).item()
    0.639
    """
    power = _power("d2_tweedie", power)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        loss = _mean_deviance(inputs, rows, power)
        return (1 - loss / _deviance_of_mean(inputs, rows, power)).with_losses(loss)

    return formula
