"""Why a row has no value, no bounds or no test. docs/reasons.md explains each to users."""

import polars as pl

from polars_metrics._stats.design import Design

NO_ROWS = "no rows to score"
NOT_FINITE = "a NaN or an infinite value"
UNDEFINED = "the metric is undefined"
NO_RIVAL = "nothing to compare with"
NO_VARIANCE = "no variance to go by"
RARE_CLASS = "too few rows of one class"
NO_BASELINE = "the baseline scores none of these rows"
NOT_STORED = "some of the stored sums lack this metric or model"
NOT_RANDOM = "the labelled rows are no random sample"
ROUNDED = "rounding the scores may have moved the value by over 0.01"
ZERO_BASELINE = "the baseline's value is 0"
ZERO_SCORES = "a score of 0 leaves {} of {} units with no true ratio"
INVENTED_TEXT = "the {} leaves {} of {} units unscored, by text where the references have none"
FEW_ATTEMPTS = "the {} leaves {} of {} units unscored, by fewer than k attempts"


def too_few(design: Design) -> str:
    return f"too few {design.dependence.observations}"


def unscored(whose: str, scored: pl.Expr, due: pl.Expr, most: float) -> pl.Expr:
    """The reason where more than a share of the rows that are due were not scored, or null."""
    counts = (x.round().cast(pl.Int64, strict=False) for x in (due - scored, due))
    text = pl.format(f"the {whose} leaves {{}} of {{}} rows unscored, past max_missing", *counts)
    return pl.when(due - scored > most * due).then(text)


def forfeited(cause: str, whose: str, lost: pl.Expr, due: pl.Expr, most: float) -> pl.Expr:
    """The same for units that the model itself left with no value."""
    return pl.when(lost > most * due).then(pl.format(cause, pl.lit(whose), lost, due))


def first_of(*cases: tuple[pl.Expr, str | pl.Expr]) -> pl.Expr:
    """The text of the first condition that holds, or null."""
    found = pl.lit(None, pl.String)
    for condition, text in reversed(cases):
        text = pl.lit(text) if isinstance(text, str) else text
        found = pl.when(condition).then(text).otherwise(found)
    return found


def of_value(value: pl.Expr, n: pl.Expr) -> pl.Expr:
    """Why a value is no finite number, or null."""
    return first_of(
        (n == 0, NO_ROWS), (~value.is_finite(), NOT_FINITE), (value.is_null(), UNDEFINED)
    )


def of_difference(difference: pl.Expr) -> pl.Expr:
    """The same for its difference from another."""
    return first_of((~difference.is_finite(), NOT_FINITE), (difference.is_null(), NO_RIVAL))


def of_interval(design: Design, units: pl.Expr, *parts: pl.Expr) -> pl.Expr:
    """Why a sound value lacks some part of its interval or test, or null."""
    is_lacking = pl.any_horizontal(False, *(x.fill_nan(None).is_null() for x in parts))
    return first_of((is_lacking & (units <= 1), too_few(design)), (is_lacking, NO_VARIANCE))
