"""From differences and their p-values to verdicts."""

from collections.abc import Mapping

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.metric import Better
from polars_metrics._engine.choices import MetricChoice
from polars_metrics._engine.directions import harm, of_metric
from polars_metrics._stats.holm import holm


def adjusted_p(caller: str, adjust: str | None) -> pl.Expr:
    options.one_of(caller, "adjust", adjust, ("holm", None))
    return pl.col("p_value") if adjust is None else holm(pl.col("p_value"))


IS_CLEAR = pl.col("verdict") != "unclear"


def with_verdicts(
    tested: pl.LazyFrame,
    best: Mapping[str, Better],
    adjusted: pl.Expr,
    level: float,
    tolerances: Mapping[str, float] | None = None,
) -> pl.LazyFrame:
    """With `p_adjusted` and `verdict`, from `metric` and `difference`."""
    difference = pl.col("difference")
    verdict = pl.when(harm(difference, best) < 0).then(pl.lit("better")).otherwise(pl.lit("worse"))
    is_clear = pl.col("p_adjusted") < 1 - level
    if tolerances is not None:
        is_clear &= difference.abs() >= of_metric(tolerances)
    return tested.with_columns(p_adjusted=adjusted).with_columns(
        verdict=pl.when(is_clear).then(verdict).otherwise(pl.lit("unclear"))
    )


def check_comparable(choice: MetricChoice, *, of_units: bool) -> None:
    """Whether the metric can be compared between segments of different sizes."""
    if choice.metric.shape == "count" and not of_units:
        raise ValueError(
            f"{choice.caller}: `{choice.metric.name}` grows with the size of a slice. "
            "Use a rate, such as recall or specificity."
        )
