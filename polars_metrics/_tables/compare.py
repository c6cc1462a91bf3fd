"""Is a model better than a baseline, and in which segments?"""

import math
from collections.abc import Mapping
from typing import Literal, Unpack, cast

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._engine import reasons
from polars_metrics._engine.arguments import EstimateOptions, Keys, Metrics, Models
from polars_metrics._engine.directions import Directions
from polars_metrics._engine.models import Model
from polars_metrics._engine.parse import parse
from polars_metrics._engine.table import MAX_MISSING, REASON, Pairs
from polars_metrics._frames.dask import AnyFrame
from polars_metrics._stats.settings import DEFAULTS
from polars_metrics._stats.student import t_quantile
from polars_metrics._tables.verdicts import adjusted_p, verdict

COLUMNS = (
    *("model", "metric", "value", "baseline", "difference", "lower", "upper"),
    *("p_value", "p_adjusted", "verdict", "n"),
)


@spelled_out(DEFAULTS)
def compare(
    frame: AnyFrame,
    y_true: Input | None,
    y_pred: Models,
    baseline: Input | Model,
    metrics: Metrics,
    *,
    by: Keys | None = None,
    total: bool = False,
    relative: bool = False,
    adjust: Literal["holm"] | None = "holm",
    better: Better | Mapping[str, Better] | None = None,
    max_missing: float = MAX_MISSING,
    level: float = 0.95,
    **options: Unpack[EstimateOptions],
) -> AnyFrame:
    """Test whether a model beats a baseline in each segment, on the rows that both score.

    The table has `*by`, `model`, `metric`, `value`, `baseline`, `difference`, `lower`, `upper`,
    `p_value`, `p_adjusted`, `verdict`, `n` and `reason`. `difference` is `value` minus `baseline`,
    and the test is paired. The verdict is "better" or "worse" where `p_adjusted < 1 - level`, and
    "untested" where `reason` says why. Otherwise it is "unclear", which does not show that the
    models are equal. The bounds are those of the difference, and are not corrected for the number
    of tests.

    Parameters
    ----------
    frame
        As in `pm.evaluate`, so it may be a Dask DataFrame.
    y_pred
        A column, a selector, a `pm.Model`, a list of these, or a mapping from model names. A
        selector skips the baseline column.
    baseline
        The model to compare with: a column, an expression, a number or a `pm.Model`. With
        `model_column`, its name.
    relative
        Give `difference` and its bounds as a share of the baseline's value, so that -0.05 is 5%
        lower. The bounds allow for the noise in that value too, and are infinite if it may be 0.
    better
        Which values are better: "lower", "higher", "zero", or a number that is the best value. It
        applies to the metrics that have no direction of their own, or to all if each has one. A
        mapping sets it by metric name. With "zero" or a number, `difference` compares the two
        models' distances from that value.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 8, 9], "new": [3, 6, 7, 9], "old": [1, 7, 4, 6]})
    >>> table = pm.compare(pl.concat([df, df]), "y", "new", "old", ["mae"])
    >>> table.select("difference", "verdict").row(0)
    (-2.25, 'better')
    """
    if baseline is None:
        raise TypeError("compare: `baseline` must be a model to compare with, not None.")
    check.flag("compare", "relative", relative)
    request = parse(
        "compare",
        frame,
        y_true,
        y_pred,
        metrics,
        options,
        level=level,
        by=by,
        baseline=baseline,
        total=total,
    )
    pairs = Pairs(request, Directions.of("compare", request.choices, better), max_missing)
    pairs = _as_shares(pairs) if relative else pairs
    return cast(AnyFrame, with_verdicts(pairs, adjust).table(COLUMNS))


def _as_shares(pairs: Pairs) -> Pairs:
    """Fieller's bounds: the shares r for which difference - r * baseline may be 0.

    At r = 0 they ask what the difference's own bounds do, so the two agree on its sign.
    """
    d, variance, base = pairs.difference, pairs.variance, pairs.directions.distance(pairs.baseline)
    size, of_base = base.abs(), pairs.variance_of_baseline.fill_null(0.0)
    covariance = ((pairs.variance_of_model - of_base - variance) / 2 * base.sign()).fill_null(0.0)

    def bound(own: pl.Expr, side: int) -> pl.Expr:
        reach = (own - d) ** 2
        # A skewed interval's nearer end is fewer standard errors away than t.
        t2 = pl.min_horizontal(pl.col("quantile") ** 2, (reach / variance).fill_nan(None))
        a, b, c = size**2 - t2 * of_base, d * size - t2 * covariance, d**2 - reach
        root = (b + side * (b**2 - a * c).clip(0).sqrt()) / a
        is_bounded = (a > 0) & own.is_finite()
        found = pl.when(is_bounded).then(root).otherwise(side * math.inf)
        return pl.when(own.is_not_null() & (size != 0)).then(found)

    quantile = t_quantile(pairs.request.settings.level, pairs.df)
    return pairs.with_columns(quantile=quantile).with_columns(
        difference=pl.when(size != 0).then(d / size),
        lower=bound(pairs.lower, -1),
        upper=bound(pairs.upper, 1),
        reason=pl.coalesce(REASON, reasons.first_of((size == 0, reasons.ZERO_BASELINE))),
    )


def with_verdicts(pairs: Pairs, adjust: str | None = "holm") -> Pairs:
    request = pairs.request
    tested = pairs.tested().with_columns(p_adjusted=adjusted_p(request.caller, adjust))
    return tested.decide(verdict=verdict(pairs.directions, request.settings.level))
