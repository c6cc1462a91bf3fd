"""From differences and their p-values to verdicts."""

from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.metric import Better
from polars_metrics._pipeline.arguments import direction
from polars_metrics._pipeline.decide.holm import holm
from polars_metrics._uncertainty.scorers import Scorer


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
    metric, difference = pl.col("metric"), pl.col("difference")
    improves = (difference > 0) == (metric.replace_strict(best) == "higher")
    verdict = pl.when(improves).then(pl.lit("better")).otherwise(pl.lit("worse"))
    is_clear = pl.col("p_adjusted") < 1 - level
    if tolerances is not None:
        is_clear &= difference.abs() >= metric.replace_strict(tolerances)
    return tested.with_columns(p_adjusted=adjusted).with_columns(
        verdict=pl.when(is_clear).then(verdict).otherwise(pl.lit("unclear"))
    )


def directions(caller: str, scorers: Mapping[str, Scorer], better: object) -> dict[str, Better]:
    """One `better` goes to the metrics that have no direction, or to all if there are none such."""
    open_ended = [name for name, scorer in scorers.items() if scorer.metric.better is None]
    names = scorers if isinstance(better, Mapping) else open_ended or scorers
    given = by_name(caller, "better", better, names)
    return {name: direction(scorer, given.get(name)) for name, scorer in scorers.items()}


def by_name(caller: str, option: str, value: object, names: Collection[str]) -> Mapping[str, Any]:
    """An option that is one value for all the metrics, or a mapping from some of their names."""
    if not isinstance(value, Mapping):
        return dict.fromkeys(names, value)
    if unknown := value.keys() - set(names):
        raise ValueError(f"{caller}: `{option}` names {min(unknown)!r}, which is not in `metrics`.")
    return value


def check_comparable(scorer: Scorer, *, of_units: bool) -> None:
    """Whether the metric can be compared between segments of different sizes."""
    if scorer.metric.shape == "count" and not of_units:
        raise ValueError(
            f"{scorer.caller}: `{scorer.metric.name}` grows with the size of a slice. "
            "Use a rate, such as recall or specificity."
        )
