"""What the reference periods of a series show: its usual value, and how much a period varies.

A period's value varies by sampling, and because real periods differ. The reference shows both.
"""

import polars as pl

from polars_metrics._engine.fields import Columns
from polars_metrics._stats.student import t_quantile
from polars_metrics._tables.monitoring import scale
from polars_metrics._tables.monitoring.scale import HIGHEST, LOWEST, SPAN

# A number for each segment, model and metric, whose rows are in order of time, and for each row.
SERIES, ROW = "series", "row"
_MOST_CORRELATION = 0.6
# In robust standard deviations. Under ten periods show their spread poorly, and get more room.
_FAR, _FEW = 6, 10
# If more than one period in so many is far out, they are part of the pattern, as Sundays may be.
_RARE = 10
# The standard deviation of normal values, over their median distance from the middle.
_MAD_TO_SD = 1.4826
# A spread below this share of the value is rounding error.
_ROUNDING = 1e-9
_VALUE, _SCALED, _ROWS, _CENTRE = map(pl.col, ("value", "scaled", "relevant", "centre"))
_IS_KEPT = pl.col("is_kept")
_IS_AT_END = SPAN.is_not_null() & ((_VALUE == LOWEST) | (_VALUE == HIGHEST))


def fitted(reference: pl.LazyFrame, of: Columns, level: float, **more: pl.Expr) -> pl.LazyFrame:
    """A row for each series. `expected` is null if its periods have no variance.

    `centre` and the variances are on the series' scale. `left_out` lists the rows that are ignored.
    """
    w, sampling, between = pl.col("w"), pl.col("per_row") / _ROWS, pl.col("between")

    def total(term: pl.Expr) -> pl.Expr:
        return term.sum().over(SERIES)

    def mean(term: pl.Expr) -> pl.Expr:
        return (w * term).sum() / w.sum()

    # A rate with no error yet varies as if the whole reference had held one.
    least = pl.when((_IS_AT_END | ~_IS_KEPT).all()).then(SPAN.first() ** 2 / w.sum()).otherwise(0.0)
    # A period that is left out has a null weight, so that no sum counts it.
    rows = (
        _with_outliers(reference, of)
        .with_columns(w=pl.when(_IS_KEPT).then(_ROWS.cast(pl.Float64)))
        .with_columns(per_row=pl.max_horizontal(mean(pl.col("of_row")), least).over(SERIES))
    )
    # DerSimonian and Laird's variance between periods, and then again with the weights it gives.
    for _ in range(2):
        free = pl.col("free")
        excess = (w * (_SCALED - _CENTRE) ** 2 - free * sampling).sum() / free.sum()
        rows = (
            rows.with_columns(centre=mean(_SCALED).over(SERIES), free=w - w * w / total(w))
            .with_columns(between=excess.over(SERIES).clip(0))
            .with_columns(w=pl.when(_IS_KEPT).then(1 / (between + sampling)))
        )
    residual, count, r, rho = map(pl.col, ("residual", "n_kept", "r", "rho"))
    kept, size = residual.drop_nulls(), pl.when("is_log").then(1.0).otherwise(_CENTRE.abs())
    has_variance = ((count / w).sqrt() > _ROUNDING * size) & w.is_finite()
    # No rate with this variance could be nearer to an end.
    margin = (pl.col("per_row") / SPAN).fill_null(0.0)
    return (
        rows.with_columns(centre=mean(_SCALED).over(SERIES))
        .with_columns(residual=(_SCALED - _CENTRE) * w.sqrt())
        .group_by(SERIES)
        .agg(
            pl.col("centre", "between", "per_row", "is_log", "lowest", "highest").first(),
            w.sum(),
            n_reference=pl.len(),
            n_kept=_IS_KEPT.sum(),
            left_out=pl.col(ROW).filter(~_IS_KEPT),
            their_inflation=mean(of.inflation),
            their_rounding=mean(pl.col("rounding")),
            furthest_down=-residual.min(),
            furthest_up=residual.max(),
            r=((kept * kept.shift()).sum() / (residual**2).sum()).fill_nan(0.0),
            **more,
        )
        # A short series understates how much a period follows the one before it.
        .with_columns(rho=(r + (1 + 3 * r) / count).clip(0, _MOST_CORRELATION))
        .with_columns(
            expected=pl.when(has_variance).then(scale.unscaled(_CENTRE)),
            variance_of_centre=(1 + rho) / (1 - rho) / w,
            skew=pl.when("is_log").then(0.0).otherwise(scale.skew(_CENTRE, margin)),
            # Each of the two rules gets half of the false alarms.
            t=t_quantile((1 + level) / 2, count.cast(pl.Float64) - 1),
        )
        .drop("w", "r", "n_kept", "lowest", "highest")
    )


def _with_outliers(reference: pl.LazyFrame, of: Columns) -> pl.LazyFrame:
    """With each period's `scaled` value, the variance `of_row` on that scale, and `is_kept`.

    One placeholder in the reference would otherwise widen the limits for good.
    """
    off, is_far, count = pl.col("off"), pl.col("is_far"), pl.len().over(SERIES)
    spread = pl.max_horizontal(
        _MAD_TO_SD * off.median().over(SERIES),
        (pl.col("of_row").median().over(SERIES) / _ROWS).sqrt(),
        SPAN / _ROWS,  # A rate moves by whole rows.
        _ROUNDING * _SCALED.abs(),
    )
    # The variance of a period with no error is only an allowance for errors that it did not see.
    variance = pl.when(_IS_AT_END).then(0.0).otherwise(of.variance)
    is_pattern = is_far.sum() > (pl.len() / _RARE).clip(1)
    return (
        reference.with_columns(is_log=scale.has_logarithm(of.value).all().over(SERIES))
        .with_columns(
            scaled=scale.scaled(_VALUE), of_row=of.relevant * variance / scale.unit(_VALUE) ** 2
        )
        .with_columns(off=(_SCALED - _SCALED.median().over(SERIES)).abs())
        .with_columns(is_far=off > _FAR * (_FEW / count).clip(1) * spread)
        .with_columns(is_kept=~is_far | is_pattern.over(SERIES))
    )
