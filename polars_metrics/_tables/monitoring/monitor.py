"""Has the model got worse, beyond how it always varies?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack, cast

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._engine import reasons
from polars_metrics._engine.arguments import (
    Arguments,
    Keys,
    ManyModelOptions,
    Metrics,
    Models,
    as_list,
)
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.directions import Directions, of_metric
from polars_metrics._engine.frames import converted
from polars_metrics._engine.parse import parse
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._engine.stored.frame import check_keys
from polars_metrics._engine.summarise import in_order
from polars_metrics._engine.table import REASON, Summaries
from polars_metrics._frames.dask import AnyFrame
from polars_metrics._stats.settings import DEFAULTS
from polars_metrics._tables.limits import gaps
from polars_metrics._tables.monitoring import control, fit, onset, scale
from polars_metrics._tables.monitoring.fit import ROW, SERIES
from polars_metrics._tables.monitoring.periods import (
    MAX_PERIODS,
    PERIOD,
    Periods,
    with_empty_periods,
)
from polars_metrics._tables.verdicts import check_comparable

_CALLER, _LEAST_REFERENCE = "monitor", 5
_COLUMNS = (
    *("model", "metric", "value", "expected", "lower", "upper"),
    *("status", "reason", "since", "n", "n_missing"),
    *("running_mean", "running_lower", "running_upper"),
)
_LEFT_OUT = "left out of the reference: far from its other periods"
# A period is incomplete below this share of the rows that the reference would have scored.
_LEAST_SCORED = 0.9
_IS_REFERENCE, _IS_LATER, _FLAW = pl.col("is_reference"), pl.col("is_later"), pl.col("flaw")
_N, _ROWS = pl.col("n"), pl.col("n") + pl.col("n_missing")
# These count a frequency weight as so many rows.
_SCORED, _ALL = pl.col("size"), pl.col("size_with_missing")


@spelled_out(DEFAULTS)
def monitor(
    frame: AnyFrame,
    y_true: Input | None,
    y_pred: Models,
    metrics: Metrics,
    *,
    time: str | pl.Expr,
    reference: int | pl.Expr,
    every: str | None = None,
    by: Keys | None = None,
    tolerance: float | Mapping[str, float] = 0,
    better: Better | Mapping[str, Better] | None = None,
    level: float = 0.99,
    approximate: bool = False,
    **options: Unpack[ManyModelOptions],
) -> AnyFrame:
    """Alert when a metric moves further than it did in the reference periods, when all was well.

    The table has `*by`, `period`, `model`, `metric`, `value`, `expected`, `lower`, `upper`,
    `status`, `reason`, `since`, `n`, `n_missing`, `running_mean`, `running_lower` and
    `running_upper`. The status is "reference", "ok", "worse", "better" or "untested". An alert's
    `reason` is "sudden" if the value is outside `lower` and `upper`, and "sustained" if the running
    mean of recent periods is outside its own limits. `since` is the period in which an alert's
    change most likely began. An untested row's `reason` says what it lacks. Each segment is judged
    by its own past. A period's row does not change when later periods arrive.

    Parameters
    ----------
    frame
        As in `pm.evaluate`. A Dask DataFrame needs no `by`.
    y_pred
        A column, a selector, a `pm.Model`, a list of these, or a mapping from model names.
    time
        Each row's date, datetime or number. It may hold up to 100,000 periods.
    reference
        The periods in which all was well. A number such as 30 takes each segment's first 30
        periods. A Boolean expression on `time`'s column takes the periods for which it holds from
        start to end. A segment needs five such periods, and about thirty to catch a small shift.
    every
        The length of a period, as a Polars duration such as "1d", "1w" or "1mo". An empty period
        then has a row too, and a run of over 400 has one between them.
        With None, each value of `time` is a period.
    tolerance
        The least change that raises an alert: one number, or a mapping from metric names.
    level
        At 0.99, each row of the table has a 1% chance of a false alarm. That is not corrected for
        the number of rows.

    Examples
    --------
    >>> errors = [1, 2, 2, 3, 1, 3, 2, 2, 1, 2, 3, 2, 19, 18]
    >>> df = pl.DataFrame({"day": [i // 2 for i in range(14)], "y": 0, "p": errors})
    >>> table = pm.monitor(df, "y", "p", "mae", time="day", reference=5)
    >>> table.select("period", "value", "status", "reason", "since").rows()[-2:]
    [(5, 2.5, 'ok', None, None), (6, 18.5, 'worse', 'sudden', 6)]
    """
    _, schema = converted(_CALLER, frame, time)
    check_keys(_CALLER, schema, time)
    periods = Periods.of(_CALLER, Arguments(_CALLER, schema), time, every)
    request = parse(
        _CALLER,
        frame,
        y_true,
        y_pred,
        metrics,
        options,
        level=level,
        by=cast(Keys, [*as_list(by), periods.key]),
        no_models=[periods.name],
        approximate=approximate,
    )
    _check_reference(periods, reference)
    if periods.name in request.keys.keys() - {PERIOD}:
        raise ValueError(f"monitor: {periods.name!r} is the `time`, so leave it out of `by`.")
    best = Directions.of(_CALLER, request.choices, better)
    least = of_metric(gaps(request, "tolerance", tolerance, default=0))
    check_comparable(request)
    summaries = Summaries(replace(request, frame=periods.guarded(request.frame)), best)
    request = summaries.request

    def with_alerts(rows: pl.LazyFrame) -> pl.LazyFrame:
        rows = _with_flaws(summaries, _in_series(request, rows, periods, reference))
        rows = scale.with_ends(rows, request.choices).with_row_index(ROW).cache()
        usable = rows.filter(_IS_REFERENCE & _FLAW.is_null())
        fits = fit.fitted(usable, summaries, level, usual_share=_SCORED.sum() / _ALL.sum())
        rows = rows.join(fits, on=SERIES, how="left", maintain_order="left")
        rows = rows.with_columns(untested=_why_untested())
        is_tested = _IS_LATER & pl.col("untested").is_null()
        rows = rows.with_columns(tolerance=least)
        rows = control.with_alerts(rows, is_tested, best, pl.col("tolerance"))
        return _with_status(onset.with_since(rows, request.keys[PERIOD]))

    return cast(AnyFrame, summaries.pipe(with_alerts, adds=["lower", "upper"]).table(_COLUMNS))


def _check_reference(periods: Periods, reference: object) -> None:
    if isinstance(reference, pl.Expr):
        periods.check(reference)
    elif hasattr(reference, "__index__") and not isinstance(reference, pl.Series):
        check.whole(_CALLER, "reference", reference, _LEAST_REFERENCE, MAX_PERIODS)
    else:
        raise TypeError(
            "monitor: `reference` must be a number of first periods, or a Boolean expression such "
            f"as pl.col({periods.name!r}) < date(2024, 3, 1), not {type(reference).__name__}."
        )


def _in_series(
    request: Request, summaries: pl.LazyFrame, periods: Periods, reference: int | pl.Expr
) -> pl.LazyFrame:
    """Sorted, with SERIES, and whether each period `is_reference` or `is_later` than all those."""
    *segment, stored = request.stored_keys
    period, series = pl.col(stored), [*segment, MODEL, "place"]
    rows = summaries.with_row_index(SERIES).with_columns(pl.col(SERIES).first().over(series))
    rows = rows.cache()
    calendar = periods.calendar(rows.select(period.alias(PERIOD))).cache()
    if periods.every is not None:
        kept = [*series, "model", "metric", "is_total"]
        rows = with_empty_periods(rows, calendar, SERIES, kept, stored)
        rows = in_order(rows, request.stored_keys)
    else:
        rows = rows.with_columns(empty_run=0)
    if isinstance(reference, pl.Expr):
        flags = periods.matching(calendar, reference)
        problem = "monitor: `reference` matches no whole period. Check its values."
        flags = refuse(flags, ~_IS_REFERENCE.any(), problem).sort(PERIOD)
        flags = flags.with_columns(is_later=_IS_REFERENCE.cum_sum(reverse=True) == 0)
    else:
        # This join adds nothing, but the calendar then checks its limit.
        flags = calendar
    rows = rows.join(flags, left_on=stored, right_on=PERIOD, how="left", maintain_order="left")
    if not isinstance(reference, pl.Expr):
        age = (_N > 0).cum_max().cum_sum().over(SERIES)
        rows = rows.with_columns(age=pl.when(period.is_not_null()).then(age)).with_columns(
            is_reference=pl.col("age").is_between(1, reference), is_later=pl.col("age") > reference
        )
    rows = rows.with_columns(pl.col("is_reference", "is_later").fill_null(False))
    problem = (
        "monitor: `reference` matches every period, or the last one, so none is left to test. "
        "Use a shorter reference, or shorter periods."
    )
    return refuse(rows, _IS_REFERENCE.any() & ~_IS_LATER.any(), problem)


def _with_flaws(of: Summaries, rows: pl.LazyFrame) -> pl.LazyFrame:
    """With `flaw`: why a period can neither be tested nor serve in the reference."""
    request = of.request
    if request.design.key is not None:
        # What a period's one cluster shares is part of how periods differ, which is fitted.
        rows = rows.with_columns(pl.coalesce(of.variance, of.variance_if_independent))
    return rows.with_columns(
        size_with_missing=of.size + of.size_missing,
        rounding=of.error_bound.fill_nan(0.0) if request.is_approximate else 0.0,
        flaw=reasons.first_of(
            (pl.col(request.keys[PERIOD]).is_null(), "these rows have no time"),
            (pl.col("empty_run") > 1, pl.format("no rows in these {} periods", "empty_run")),
            (of.not_stored.is_not_null(), reasons.NOT_STORED),
            (_ROWS == 0, "no rows in this period"),
            (_N == 0, "no row has both a label and a prediction yet"),
            (pl.col("size") <= 1, "only one observation in this period: use a longer `every`"),
            (
                ~(of.value + of.variance).is_finite().fill_null(False),
                REASON.fill_null(reasons.NO_VARIANCE),
            ),
        ),
    )


def _why_untested() -> pl.Expr:
    share, count = pl.col("usual_share"), pl.col("n_reference").fill_null(0)
    due = share * _ALL
    noise = (due * (1 - share)).sqrt()
    # The labels that come first are seldom a fair sample.
    is_incomplete = (_LEAST_SCORED * due > _SCORED) & (due - _SCORED > 3 * noise)
    lacking = "{} of {} lack a label or a prediction, far more than in the reference"
    # Text is costly to write, so it is written only where it is shown.
    counts = (pl.when(is_incomplete).then(x).cast(pl.Int64) for x in (_ALL - _SCORED, _ALL))
    is_short = count < _LEAST_REFERENCE
    too_few = f"too few reference periods: {{}} of the {_LEAST_REFERENCE} needed"
    return reasons.first_of(
        (pl.col("left_out").list.contains(pl.col(ROW)), _LEFT_OUT),
        (_FLAW.is_not_null() | _IS_REFERENCE, _FLAW),
        (~_IS_LATER, "before the end of the reference"),
        (is_short, pl.format(too_few, pl.when(is_short).then(count))),
        (pl.col("expected").is_null(), "the reference has no variance to go by"),
        (is_incomplete, pl.format(lacking, *counts)),
    )


def _with_status(rows: pl.LazyFrame) -> pl.LazyFrame:
    untested, sudden, sustained = map(pl.col, ("untested", "sudden", "sustained"))
    limits = pl.col("lower", "upper", "running_lower", "running_upper")
    has_fit = _IS_LATER & (pl.col("n_reference") >= _LEAST_REFERENCE)
    return rows.with_columns(
        limits.clip(scale.LOWEST, scale.HIGHEST),
        expected=pl.when(has_fit).then("expected"),
        status=reasons.first_of(
            (untested.is_not_null(), "untested"),
            (_IS_REFERENCE, "reference"),
            (_IS_LATER, pl.coalesce(sudden, sustained, pl.lit("ok"))),
        ),
        reason=reasons.first_of(
            (untested.is_not_null(), untested),
            (sudden.is_not_null(), "sudden"),
            (sustained.is_not_null(), "sustained"),
        ),
    )
