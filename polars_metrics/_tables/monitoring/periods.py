"""Time as one more key: each row's period, the calendar of them all, and the empty ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.columns import Column
from polars_metrics._engine.arguments import Arguments
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.frames import plain_errors

PERIOD = "period"
MAX_PERIODS = 100_000
# A longer run of empty periods comes from a stray date, and would swamp the table.
_LONGEST_LISTED = 400
# Raw timestamps show themselves within this many rows, long before all are scored.
_FIRST_ROWS = 5 * MAX_PERIODS
# A reference is tried at so many moments of a period, which finds any day that it leaves out.
_PROBES, _ALL_PROBES = 500, 5_000_000
_SOME_DAY = datetime(2001, 1, 1)
_DURATION = re.compile(r"([1-9]\d{0,5}(ns|us|ms|s|mo|m|h|d|w|q|y))+")


@dataclass(frozen=True, eq=False)
class Periods:
    caller: str
    # The time column, under the name that the user knows it by.
    name: str
    time: Column
    every: str | None

    @staticmethod
    def of(caller: str, arguments: Arguments, time: object, every: str | None) -> "Periods":
        given = arguments.one("time", time)
        [name], dtype = arguments.keys(time, argument="time"), given.dtype
        if dtype in (pl.String, pl.Categorical):
            raise TypeError(
                f"{caller}: `time` is text, which has no order in time. Make it a date first, as "
                f"in frame.with_columns(pl.col({name!r}).str.to_date()), or with pd.to_datetime."
            )
        if every is not None and dtype not in (pl.Date, pl.Datetime):
            raise TypeError(
                f"{caller}: `every` needs a Date or a Datetime, but `time` is {dtype}. Leave it "
                "out, and each value is a period. Or make it a time, as with pl.from_epoch."
            )
        if given.is_literal or not (dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Enum):
            raise TypeError(f"{caller}: `time` must be a column of dates, times or numbers.")
        if every is not None and _length(caller, every) % timedelta(days=1) and dtype == pl.Date:
            raise options.invalid(caller, "every", every, "whole days, since `time` is a Date")
        return Periods(caller, name, given, every)

    @property
    def key(self) -> pl.Expr:
        """The start of each row's period."""
        time = self.time.expr.fill_nan(None) if self.time.dtype.is_float() else self.time.expr
        return (
            time if self.every is None else period_start(time, self.time.dtype, self.every)
        ).alias(PERIOD)

    def guarded(self, frame: Any) -> Any:
        """The user's frame, which fails at once if its first rows hold too many periods."""
        may_be_raw = self.every is None and self.time.dtype == pl.Datetime
        is_lazy = isinstance(frame, pl.LazyFrame)
        if not (isinstance(frame, pl.DataFrame) or (is_lazy and may_be_raw)):
            return frame
        name = "_" * (1 + max(map(len, frame.collect_schema())))
        first = frame.lazy().select(self.key).head(_FIRST_ROWS)
        count = first.select(pl.col(PERIOD).drop_nulls().n_unique().alias(name))
        guard = self._limited(count, pl.col(name))
        if is_lazy:
            # Polars holds the left side, and only then streams the right.
            return guard.join(frame, how="cross", maintain_order="right").drop(name)
        with plain_errors():
            guard.collect()
        return frame

    def calendar(self, found: pl.LazyFrame) -> pl.LazyFrame:
        """From a column PERIOD, all periods in order. With `every`, the empty ones are there."""
        period, dtype = pl.col(PERIOD), self.time.dtype
        found = self._limited(found.drop_nulls().unique(), pl.len())
        if self.every is None:
            return found.sort(PERIOD)
        # Periods begin at readings of the local clock.
        clock = period if dtype == pl.Date else period.dt.replace_time_zone(None)
        found = found.cache()
        ends = found.select(first=clock.min(), last=clock.max(), end=period.max()).drop_nulls()
        span = (pl.col("last") - pl.col("first")) / _length(self.caller, self.every)
        ranges = pl.date_ranges if dtype == pl.Date else pl.datetime_ranges
        readings = ranges("first", "last", self.every).alias(PERIOD)
        starts = self._limited(ends, span).select("end", readings).explode(PERIOD)
        if isinstance(dtype, pl.Datetime) and dtype.time_zone is not None:
            starts = starts.with_columns(_moments(period, dtype.time_zone)).explode(PERIOD)
        starts = starts.with_columns(period_start(period.cast(dtype), dtype, self.every))
        between = starts.filter(period < pl.col("end")).select(PERIOD)
        return pl.concat([found, between]).unique().sort(PERIOD)

    def check(self, reference: pl.Expr) -> None:
        """That an expression can pick periods."""
        example = f"such as pl.col({self.name!r}) < date(2024, 3, 1)"
        if others := set(reference.meta.root_names()) - {self.name, PERIOD}:
            raise ValueError(
                f"{self.caller}: `reference` reads {min(others)!r}, but it must be about `time` "
                f"alone, {example}."
            )
        problem = (
            f"{self.caller}: `reference` must be a Boolean expression that fits `time`, which is "
            f"{self.time.dtype}, {example}. A datetime needs the column's time zone."
        )
        times = pl.DataFrame(schema=dict.fromkeys([self.name, PERIOD], self.time.dtype)).clear(1)
        try:
            dtypes = times.select(reference).dtypes
        except pl.exceptions.PolarsError as error:
            raise TypeError(problem) from error
        if dtypes != [pl.Boolean]:
            raise TypeError(problem)

    def matching(self, calendar: pl.LazyFrame, reference: pl.Expr) -> pl.LazyFrame:
        """PERIOD and `is_reference`, which must hold from the period's first moment to its last."""
        period = pl.col(PERIOD)
        rows = calendar.select(start=period, moment=period)
        if self.every is not None:
            first = period.to_physical().cast(pl.Int64)
            last = (first.shift(-1) - 1).fill_null(first)
            count = (_ALL_PROBES // pl.len()).clip(1, _PROBES)
            probes = pl.int_ranges(first, last, ((last - first) // count).clip(1))
            rows = calendar.select(start=period, moment=pl.concat_list(probes, last))
            rows = rows.explode("moment").with_columns(pl.col("moment").cast(self.time.dtype))
        start = "_" * (1 + len(self.name))
        rows = rows.select(
            **{PERIOD: pl.col("start"), self.name: pl.col("moment"), start: pl.col("start")}
        )
        flags = rows.select(pl.col(start).alias(PERIOD), is_reference=reference.fill_null(False))
        return flags.group_by(PERIOD).agg(pl.col("is_reference").all())

    def _limited(self, frame: pl.LazyFrame, count: pl.Expr) -> pl.LazyFrame:
        cure = "Pass `every`, such as '1d'"
        if self.every is not None:
            cure = "Pass a longer `every`, or drop any stray times"
        problem = f"`time` has more periods than the limit of {MAX_PERIODS:,}. {cure}."
        return refuse(frame, count > MAX_PERIODS, f"{self.caller}: {problem}")


def with_empty_periods(
    summaries: pl.LazyFrame, calendar: pl.LazyFrame, series: str, kept: Sequence[str], period: str
) -> pl.LazyFrame:
    """With a row of `n` 0 for each period that a series lacks since its first, in no order.

    The summaries are in order of time. Such a row copies the columns `kept` from its series, and
    `empty_run` counts the periods that it stands for.
    """
    calendar = calendar.select(
        pl.col(PERIOD).alias(period), index=pl.int_range(pl.len()), end=pl.len()
    ).cache()
    index, run, none = pl.col("index"), pl.col("run"), pl.lit(0, pl.Int64)
    following = index.shift(-1).over(series).fill_null(pl.col("end"))
    is_long = run > _LONGEST_LISTED
    lacking = (
        summaries.select(series, *kept, period)
        .join(calendar, on=period, maintain_order="left")
        .with_columns(run=following - index - 1)
        .filter(run > 0)
        .select(
            series,
            *kept,
            index=pl.int_ranges(index + 1, index + 1 + pl.when(is_long).then(1).otherwise(run)),
            empty_run=pl.when(is_long).then(run).otherwise(1),
        )
        .explode("index")
        .join(calendar, on="index")
        .select(series, *kept, period, "empty_run", n=none, n_missing=none)
    )
    return pl.concat([summaries, lacking], how="diagonal")


def period_start(time: pl.Expr, dtype: pl.DataType, every: str) -> pl.Expr:
    """A day whose midnight comes twice, as the clocks go back, starts at the first."""
    zone, start = getattr(dtype, "time_zone", None), time.dt.truncate(every)
    if zone is None or not re.search("d|w|mo|q|y", every):
        return start
    return start.dt.replace_time_zone(zone, ambiguous="earliest")


def _moments(reading: pl.Expr, zone: str) -> pl.Expr:
    """A List: the clocks may show a reading twice, or skip to an hour later."""

    def at(reading: pl.Expr, which: Literal["earliest", "latest"]) -> pl.Expr:
        return reading.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")

    first = at(reading, "earliest").fill_null(at(reading.dt.offset_by("1h"), "earliest"))
    return pl.concat_list(first, at(reading, "latest"))


def _length(caller: str, every: object) -> timedelta:
    """Of a typical period."""
    problem = options.invalid(caller, "every", every, "a Polars duration, such as '1d' or '1mo'")
    if not isinstance(every, str) or not _DURATION.fullmatch(every):
        raise problem
    day = pl.lit(_SOME_DAY)
    try:
        end = pl.select(day.dt.offset_by(every), start=day.dt.truncate(every)).item(0, 0)
    except pl.exceptions.PolarsError as error:
        raise problem from error
    length: timedelta = end - _SOME_DAY
    return max(length, timedelta(microseconds=1))
