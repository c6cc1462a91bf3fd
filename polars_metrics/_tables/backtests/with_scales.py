"""The scales of a backtest: each series' naive errors, as they stood at each cutoff."""

from collections.abc import Sequence

import polars as pl

from polars_metrics._blocks.lists import running_sums
from polars_metrics._blocks.orderings.id_lists import common_id
from polars_metrics._blocks.orderings.series import REPEATS, flaws_of_times, from_first_sale
from polars_metrics._core import options
from polars_metrics._core.columns import Column, Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.parameters import documented
from polars_metrics._core.scope import listed, record
from polars_metrics._engine.arguments import Arguments, Keys, as_list
from polars_metrics._engine.checks import failing
from polars_metrics._engine.frames import Frame, converted, lazy, plain_errors
from polars_metrics._engine.judgments.adjacent import group_rows

SCALES = ("naive_mae", "naive_mse")


@documented
def with_scales(
    forecasts: Frame,
    history: pl.DataFrame | pl.LazyFrame,
    y: Input,
    *,
    per: Keys,
    order_by: str | pl.Expr,
    cutoff: str | pl.Expr | None = None,
    season: int = 1,
    skip_leading_zeros: bool = False,
) -> Frame:
    """Add the columns `naive_mae` and `naive_mse`, from each series' history up to each cutoff.

    They are the errors of the seasonal naive forecast, and the default `scale` of `mase` and
    `rmsse`. They are null where no two known values are a season apart. A series that the history
    lacks altogether raises an error, and so does a time that it holds twice.

    Parameters
    ----------
    forecasts
        The rows to score, which keep their order. A LazyFrame gives a LazyFrame, and any other
        frame gives a Polars DataFrame.
    history
        The series' actual values, in any order. With `cutoff`, it may run past the cutoffs.
    y
        The actual value in `history`. A null keeps its place in time.
    per
        The keys of a series, which both frames hold. The cutoff is not one of them.
    order_by
        The time in `history`: a date, a datetime or a number.
    cutoff
        The last time that each row of `forecasts` could know. With None all the history counts,
        so it must end before the forecasts begin.

    Examples
    --------
    >>> history = pl.DataFrame({"id": "a", "t": [1, 2, 3, 4], "y": [1, 3, 7, 8]})
    >>> cv = pl.DataFrame({"id": "a", "cutoff": [2, 3], "y": [7, 8], "ets": [6, 5]})
    >>> cv = pm.with_scales(cv, history, "y", per="id", order_by="t", cutoff="cutoff")
    >>> cv["naive_mae"].to_list(), cv.select(pm.mase("y", "ets")).item()
    ([2.0, 3.0], 0.75)
    """
    caller, ids = "with_scales", as_list(per)
    season = options.whole(caller, "season", season, 1)
    options.flag(caller, "skip_leading_zeros", skip_leading_zeros)
    rows = lazy(caller, forecasts, "forecasts")
    history, schema = converted(caller, history, y, ids, order_by, argument="history")
    of_rows = Arguments(caller, rows.collect_schema(), "`forecasts`")
    of_history = Arguments(caller, schema, "`history`")
    if not ids:
        raise ValueError(f"{caller}: `per` names no key. For one series, pass per=pl.lit(0).")

    own, theirs = (side.keys(ids, argument="per") for side in (of_rows, of_history))
    pairs = [_alike(*pair) for pair in zip(own.values(), theirs.values(), strict=True)]
    keys = [f"series{i}" for i in range(len(pairs))]
    fold, past = (dict(zip(keys, side, strict=True)) for side in zip(*pairs, strict=True))
    time = of_history.one("order_by", order_by)
    has_times = of_rows.has(time.expr)
    if cutoff is not None:
        fold["cutoff"], past["time"] = _times(of_rows.one("cutoff", cutoff), time)
        folds = rows.with_columns(**fold).select(list(fold)).unique().drop_nulls()
        wanted = folds.group_by(keys).agg("cutoff")
    else:
        start, past["time"] = _times(of_rows.one("order_by", order_by) if has_times else time, time)
        starts = rows.with_columns(**fold, start=start if has_times else pl.lit(None))
        wanted = starts.drop_nulls(keys).group_by(keys).agg(pl.col("start").min())
    past["y"] = Inputs(caller, {"y": of_history.one("y", y)}).bounded("y")
    points = lazy(caller, history, "history").with_columns(**past).select(list(past))

    in_order = [pl.col("y").sort_by("time"), pl.col("time").sort()]
    series = group_rows(points.drop_nulls("time"), keys, {}, in_order)
    series = wanted.join(series, on=keys, how="left")
    if skip_leading_zeros:
        series = series.with_columns(pl.col("y").list.eval(from_first_sale(pl.element())))
    is_late = pl.col("time").list.last() >= pl.col("start") if cutoff is None else pl.lit(False)
    series = _checked(series, keys, time.dtype, season, is_late)
    scales = _at_cutoffs(series, list(fold), season)

    # Longer than any of the user's names, so that none can clash.
    aside = {name: name + "_" * max(map(len, of_rows.schema), default=0) for name in fold}
    found = (
        rows.with_columns(x.alias(aside[name]) for name, x in fold.items())
        .drop(SCALES, strict=False)
        .join(scales.rename(aside), on=list(aside.values()), how="left", maintain_order="left")
        .drop(aside.values())
    )
    if isinstance(forecasts, pl.LazyFrame):
        return found
    with plain_errors():
        return found.collect()


def _at_cutoffs(series: pl.LazyFrame, fold: Sequence[str], season: int) -> pl.LazyFrame:
    """One pass of running sums over each series, which is read where each of its cutoffs falls."""
    y, change, has_cutoffs = pl.col("y").list, pl.col("change"), "cutoff" in fold
    known = pl.list(y.len())
    if has_cutoffs:
        search = listed("time").search_sorted(listed("cutoff"), "right")
        known = pl.list(record(time=pl.col("time"), cutoff=pl.col("cutoff"))).list.eval(search)
    last = known.list.eval(pl.element().cast(pl.Int64) - season - 1)
    count = (y.len().cast(pl.Int64) - season).clip(0)

    def total(term: pl.Expr) -> pl.Expr:
        terms = change.list.eval(term.fill_null(0))
        return running_sums(terms).list.gather(pl.col("last"), null_on_oob=True)

    each = pl.element()
    totals = {
        "n": each.is_not_null().cast(pl.UInt32),
        SCALES[0]: each.abs(),
        SCALES[1]: each * each,
    }
    return (
        series.select(
            *fold,
            change=y.tail(count) - y.head(count),
            last=last.list.eval(pl.when(each >= 0).then(each)),
        )
        .select(*fold, **{name: total(term) for name, term in totals.items()})
        .explode(*["cutoff"] * has_cutoffs, *totals)
        .select(*fold, *(pl.when(pl.col("n") > 0).then(pl.col(x) / pl.col("n")) for x in SCALES))
    )


def _checked(
    series: pl.LazyFrame, keys: Sequence[str], dtype: pl.DataType, season: int, is_late: pl.Expr
) -> pl.LazyFrame:
    y, time = listed("y"), listed("time")
    lists = pl.list(record(y=pl.col("y"), time=pl.col("time")))
    problems = {
        "`history` has no rows of the series {}. Spell `per` alike in both frames. If the series "
        "is new, leave out its forecasts, or give it a row of history with a null `y`.": (
            pl.col("time").is_null()
        ),
        "the history of the series {} reaches its forecasts, whose actual values would then be "
        "part of their own scale. Pass cutoff=, or end the history earlier.": is_late,
    }
    for text, flaw in flaws_of_times(y, time, dtype, season).items():
        text = (
            "repeats. Keep one row for each time, or add keys to `per`."
            if text == REPEATS
            else text
        )
        is_flawed = lists.list.eval(flaw).list.first()
        problems[f"in the history of the series {{}}, `order_by` {text}"] = is_flawed
    name = pl.concat_str((pl.col(key).cast(pl.String) for key in keys), separator=", ")
    messages = (
        pl.when(is_bad).then(pl.format(f"with_scales: {text}", "'" + name + "'"))
        for text, is_bad in problems.items()
    )
    return failing(series, pl.coalesce(messages))


def _alike(own: Column, theirs: Column) -> tuple[pl.Expr, pl.Expr]:
    if (dtype := common_id(own.dtype, theirs.dtype)) is None:
        raise TypeError(
            f"with_scales: `per` is {own.dtype} in `forecasts` and {theirs.dtype} in `history`, so "
            "no series could match. Cast one of them."
        )
    return own.expr.cast(dtype), theirs.expr.cast(dtype)


def _times(own: Column, time: Column) -> tuple[pl.Expr, pl.Expr]:
    """A time of the forecasts and that of the history, in one dtype."""
    dtypes = own.dtype, time.dtype
    if all(x.is_integer() for x in dtypes):
        return own.expr.cast(pl.Int64), time.expr.cast(pl.Int64)
    if all(x.is_numeric() for x in dtypes):
        return own.expr.cast(pl.Float64).fill_nan(None), time.expr.cast(pl.Float64).fill_nan(None)
    is_naive = {getattr(x, "time_zone", None) is None for x in dtypes}
    if all(x in (pl.Date, pl.Datetime) for x in dtypes) and len(is_naive) == 1:
        return own.expr.cast(time.dtype), time.expr
    raise TypeError(
        f"with_scales: `{own.argument}` is {own.dtype}, and the history's time is {time.dtype}. "
        "Make both numbers, or both dates or datetimes, with a time zone in both or in neither."
    )
