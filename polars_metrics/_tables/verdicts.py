"""From differences and their p-values to verdicts."""

from collections.abc import Mapping

import polars as pl

from polars_metrics._core import options
from polars_metrics._engine.directions import Directions, of_metric
from polars_metrics._engine.reasons import first_of
from polars_metrics._engine.request import Request
from polars_metrics._stats.holm import holm


def adjusted_p(caller: str, adjust: str | None) -> pl.Expr:
    options.one_of(caller, "adjust", adjust, ("holm", None))
    return pl.col("p_value") if adjust is None else holm(pl.col("p_value"))


def verdict(
    directions: Directions, level: float, tolerances: Mapping[str, float] | None = None
) -> pl.Expr:
    """From `metric`, `difference` and `p_adjusted`."""
    difference, is_clear = pl.col("difference"), pl.col("p_adjusted") < 1 - level
    if tolerances is not None:
        is_clear &= difference.abs() >= of_metric(tolerances)
    is_better = directions.harm(difference) < 0
    return first_of((is_clear & is_better, "better"), (is_clear, "worse")).fill_null("unclear")


def check_comparable(request: Request) -> None:
    """That the metrics can be compared between segments of different sizes."""
    for choice in request.choices.values():
        if choice.metric.shape == "count" and request.units is None:
            raise ValueError(
                f"{request.caller}: `{choice.metric.name}` grows with the size of a slice. "
                "Use a rate, such as recall or specificity."
            )
