"""Tweedie deviances, with the Poisson and gamma as special cases."""

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.inputs import Input
from polars_metrics._core.moments import spread, variance
from polars_metrics._core.registry import Formula, metric
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat, choose

# Within this relative distance the closed forms cancel, and a series takes over.
_CLOSE = 1e-3


def _power(caller: str, power: float) -> float:
    power = options.real(caller, "power", power)
    if 0 < power < 1:
        raise options.invalid(caller, "power", power, "at most 0 or at least 1")
    return power


def _mean_deviance(rows: Rows, power: float) -> Stat:
    y, mu = rows.pair()
    if power == 0:
        return rows.mean_loss((y - mu) ** 2)
    cure = f"outside the domain of a deviance of power {power:g}. Clip it, or use another power."
    rows.reject(mu <= 0, "y_pred", f"holds a value <= 0, {cure}")
    if power >= 2:
        rows.reject(y <= 0, "y_true", f"holds a value <= 0, {cure}")
    elif power >= 1:
        rows.reject(y < 0, "y_true", f"holds a negative value, {cure}")

    gap = (y - mu) / mu
    tail = 1 - gap * (power + 1) / 4 * (1 - gap * (power + 2) / 5)
    series = gap * gap * (1 - gap * power / 3 * tail)
    unit = pl.when(gap.abs() < _CLOSE).then(series).otherwise(2 * _half_deviance(y / mu, power))
    return rows.mean_loss(unit if power == 2 else unit * mu ** (2 - power))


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


def _deviance_of_mean(rows: Rows, power: float) -> Stat:
    """The mean deviance of predicting mean(y), from sums alone."""
    y = rows.number("y_true")
    if power == 0:
        return spread(rows, y)
    mean, low, high = rows.mean(y), rows.min(y), rows.max(y)
    rows.undefined_if((low == high) | (mean.expr <= 0))
    if power == 1:
        at_mean = mean * mean.log()
    elif power == 2:
        at_mean = -mean.log()
    else:
        at_mean = mean ** (2 - power) / ((1 - power) * (2 - power))
    # For a nearly constant truth, the variance of y^(1 - power/3) matches to the third moment.
    root = 1 - power / 3
    near = variance(rows, y.abs() ** root / root if root else y.log()) * mean ** (-power / 3)
    exact = 2 * (rows.mean(_curve(y, power)) - at_mean)
    return choose(high - low < _CLOSE * mean.expr, near, exact)


@metric("regression", better="lower", streams=True)
def tweedie_deviance(
    y_true: Input, y_pred: Input, *, power: float = 0, weights: Input | None = None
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
    return Formula(
        lambda rows: _mean_deviance(rows, power), y_true=y_true, y_pred=y_pred, weights=weights
    )


@metric("regression", better="lower", streams=True)
def poisson_deviance(y_true: Input, y_pred: Input, *, weights: Input | None = None) -> Formula:
    """Mean Poisson deviance, for counts: mean(2 * (y * log(y / yhat) - y + yhat)).

    It needs y >= 0 and yhat > 0. Null with no rows. Prefer `gamma_deviance` for positive amounts.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 4], "yhat": [1, 4]})
    >>> df.select(pm.poisson_deviance("y", "yhat")).item()
    1.0
    """
    return Formula(
        lambda rows: _mean_deviance(rows, 1), y_true=y_true, y_pred=y_pred, weights=weights
    )


@metric("regression", better="lower", streams=True)
def gamma_deviance(y_true: Input, y_pred: Input, *, weights: Input | None = None) -> Formula:
    """Mean gamma deviance, a relative loss: mean(2 * (log(yhat / y) + y / yhat - 1)).

    It needs y > 0 and yhat > 0. Null with no rows. With zeros, prefer `tweedie_deviance`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [2, 4], "yhat": [1, 4]})
    >>> df.select(pm.gamma_deviance("y", "yhat")).item()
    0.307
    """
    return Formula(
        lambda rows: _mean_deviance(rows, 2), y_true=y_true, y_pred=y_pred, weights=weights
    )


@metric("regression", better="higher", streams=True)
def d2_tweedie(
    y_true: Input, y_pred: Input, *, power: float = 0, weights: Input | None = None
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

    def compute(rows: Rows) -> Stat:
        return 1 - _mean_deviance(rows, power) / _deviance_of_mean(rows, power)

    return Formula(compute, y_true=y_true, y_pred=y_pred, weights=weights)
