"""How much data would tell two models apart?"""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Unpack, cast

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._engine import reasons
from polars_metrics._engine.arguments import Keys, ManyModelOptions, Metrics, Models
from polars_metrics._engine.directions import Directions, of_metric
from polars_metrics._engine.models import Model
from polars_metrics._engine.parse import parse
from polars_metrics._engine.table import MAX_MISSING, REASON, Pairs
from polars_metrics._frames.dask import AnyFrame
from polars_metrics._stats.settings import DEFAULTS
from polars_metrics._stats.student import t_quantile
from polars_metrics._tables import margins
from polars_metrics._tables.limits import gaps, range_of

_CALLER = "sample_size"
_COLUMNS = ("model", "metric", "n", "n_needed", "detectable")


@spelled_out(DEFAULTS)
def sample_size(
    frame: AnyFrame,
    y_true: Input | None,
    y_pred: Models,
    baseline: Input | Model,
    metrics: Metrics,
    *,
    difference: float | Mapping[str, float],
    power: float = 0.8,
    by: Keys | None = None,
    better: Better | Mapping[str, Better] | None = None,
    max_missing: float = MAX_MISSING,
    level: float = 0.95,
    **options: Unpack[ManyModelOptions],
) -> AnyFrame:
    """Estimate from a pilot how many observations `pm.compare` needs to find a difference.

    The table has `*by`, `model`, `metric`, `n`, `n_needed`, `detectable` and `reason`. With
    `n_needed` observations like the pilot's, the unadjusted test finds `difference` with
    probability `power`. `detectable` is the difference that it finds as often with the pilot's `n`.
    Both are null where `reason` says why, as when the pilot has no variance or fewer than ten
    independent observations. With `cluster` or `order_by`, `n_needed` counts rows, and with
    frequency weights it is a sum of weights.

    Parameters
    ----------
    frame
        The pilot, as in `pm.evaluate`.
    y_pred
        A column, a selector, a `pm.Model`, a list of these, or a mapping from model names.
    baseline
        The model to compare with, as in `pm.compare`.
    difference
        The smallest difference that matters, in the metric's units: one number above 0, or a
        mapping from metric names.
    power
        The chance of finding that difference, above 0.5.

    Examples
    --------
    >>> df = pl.DataFrame({"y": 0, "new": [1, 2, 4, 2] * 25, "old": [2, 1, 3, 3] * 25})
    >>> pm.sample_size(df, "y", "new", "old", "mae", difference=0.1).row(0)
    ('new', 'mae', 100, 795, 0.284, None)
    """
    power = check.real(_CALLER, "power", power, 0.5, 1)
    if baseline is None:
        raise TypeError("sample_size: `baseline` must be a model to compare with, not None.")
    request = parse(
        _CALLER,
        frame,
        y_true,
        y_pred,
        metrics,
        options,
        level=level,
        by=by,
        baseline=baseline,
    )
    effect = of_metric(gaps(request, "difference", difference, ends="()"))
    pilot = Pairs(request, Directions.known(_CALLER, request.choices, better), max_missing)
    errors = t_quantile(level, pilot.df) + t_quantile(margins.two_sided(power), pilot.df)
    no_variance = reasons.first_of((pilot.variance <= 0, reasons.NO_VARIANCE))
    pilot = pilot.with_columns(
        reason=pl.coalesce(REASON, no_variance, margins.too_few_to_size(pilot))
    )
    pilot = pilot.decide(
        n_needed=_needed(pilot, effect, (1 + level) / 2, power),
        detectable=_detectable(pilot, errors),
    )
    return cast(AnyFrame, pilot.table(_COLUMNS))


def _needed(pilot: Pairs, effect: pl.Expr, level: float, power: float) -> pl.Expr:
    """Labels that lie further apart than the pilot's differ on more rows, and so vary more."""
    step, seen = pilot.step, pilot.difference.abs()
    added = step * (effect - seen).clip(0) * (1 - (effect + seen) / _width(pilot)).clip(0)
    # The test adds one such row to the variance, whose part fades faster than the rest.
    variance = (pilot.variance - step**2 + added).clip(step**2)
    of_level, of_power = map(NormalDist().inv_cdf, (level, power))
    for_prior = of_level / (of_level + of_power) * step**2 / variance
    # It also has only half as many degrees of freedom.
    for_freedom = (step > 0) * of_level**2 / 2 / pilot.units
    needed = margins.observations_needed(pilot, effect, variance, level, power)
    return needed + (pilot.size * (for_prior + for_freedom)).round().cast(pl.Int64, strict=False)


def _detectable(pilot: Pairs, errors: pl.Expr) -> pl.Expr:
    """The difference that lies so many standard errors from 0, by the variance that it has."""
    slope, seen, width = errors**2 * pilot.step, pilot.difference.abs(), _width(pilot)
    at_zero = (errors**2 * pilot.variance - slope * seen * (1 - seen / width)).clip(0)
    bend = 1 + slope / width
    with_growth = (slope + (slope**2 + 4 * bend * at_zero).sqrt()) / (2 * bend)
    return with_growth.clip(errors * pilot.variance.sqrt())


def _width(pilot: Pairs) -> pl.Expr:
    ranges = {name: range_of(pilot.request, name, 0) for name in pilot.request.choices}
    return of_metric({name: high - low for name, (low, high) in ranges.items()})
