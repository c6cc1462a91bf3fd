"""The periods of one model and metric: a chart, and the numbers behind its alerts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from polars_metrics._report.drawing import Cell, Figure, Lines, Point, table
from polars_metrics._report.wording import Words, counted, number

# The characters that fit under a chart.
_AXIS = 42
_MOST_ROWS = 20
_RUNNING = "running_mean", "running_lower", "running_upper"


def figures(
    words: Words, time: str, rows: pl.DataFrame, shift: dict[str, Any] | None, *, has_table: bool
) -> Iterator[Figure]:
    """`rows` has the scores of each `key`, and what `as_periods` adds if they were judged."""
    model, metric = rows["model", "metric"].row(0)
    rows = rows.with_columns(x=_places(rows["key"]), name=pl.Series(words.names(time, rows["key"])))
    # An empty row after each period that has no neighbour breaks the lines there.
    breaks = rows.filter(pl.col("x").diff(-1) < -1).select(pl.col("x") + 1)
    drawn = pl.concat([rows, breaks], how="diagonal").sort("x")

    def line(name: str, source: pl.DataFrame = drawn) -> list[Point]:
        return source["x", name].rows() if name in source.columns else []

    alerts = rows.filter(verdict="worse") if "verdict" in rows.columns else rows.clear()
    is_monitored = "status" in rows.columns
    # An alert is drawn at the number that broke a limit.
    slow = alerts.filter(pl.col("alert") == "sustained") if is_monitored else alerts.clear()
    first = None if shift is None else rows["key"].index_of(shift["since"])
    chart = Lines(
        {model: line("value")},
        190,
        ticks=[(rows["x"][i], text) for i, text in words.ticks(rows["key"], _AXIS)],
        band=rows.select("x", *(_RUNNING[1:] if len(slow) else ("lower", "upper"))).rows(),
        dashed=line("reference"),
        alerts=line("value", alerts.join(slow, on="x", how="anti")) + line(_RUNNING[0], slow),
        running=[line(x) for x in (_RUNNING[0], "lower", "upper")] if len(slow) else [],
        reference=rows.filter("is_reference")["x"].to_list(),
        start=None if first is None else rows["x"][first],
    )
    figure = replace(chart.figure(words.metric(metric, model)), about=(model, metric))
    if shift is None:
        yield figure
        return
    value, usual, noun = shift["value"], shift["reference"], words.period(rows["key"])
    since = words.places(time, rows["key"])[first] if first is not None else "before these periods"
    note = (
        f"{counted(shift['periods'], noun)} from {since}: {number(value, usual)}, against a "
        f"usual {number(usual, value)}."
    )
    yield replace(figure, note=note)
    if has_table:
        is_in_spell = pl.int_range(pl.len()).is_between(
            first or 0, rows["key"].index_of(shift["until"]) or 0
        )
        is_listed = is_in_spell | (pl.col("verdict") == "worse") | (pl.col("x") == pl.max("x"))
        caption = f"{figure.caption}, {noun} by {noun}"
        yield _numbers(caption, noun, rows.filter(is_listed), len(slow) > 0)


def _numbers(caption: str, noun: str, rows: pl.DataFrame, has_running: bool) -> Figure:
    is_monitored, cells = "status" in rows.columns, []
    for x in rows.tail(_MOST_ROWS).to_dicts():
        own = [x["name"].removeprefix("week of "), f"{x['n']:,}"]
        if is_monitored:
            own += _beside_limit(x["value"], x["reference"], x["lower"], x["upper"])
            own += (
                _beside_limit(x[_RUNNING[0]], x["reference"], *(x[k] for k in _RUNNING[1:]))
                * has_running
            )
        else:
            own += [number(x["value"]), f"{number(x['lower'])} to {number(x['upper'])}"]
        status = x["verdict"] or "untested"
        cells.append([*own, Cell(status.replace("untested", "not tested"), f"verdict {status}")])
    heads = (
        ["Limit", *["Running mean", "Its limit"] * has_running] if is_monitored else ["Interval"]
    )
    note = f"These are the latest {_MOST_ROWS} of {len(rows)}." * (len(rows) > _MOST_ROWS)
    period = "Week of" if rows["name"][0].startswith("week of ") else noun.capitalize()
    figure = table(caption, [period, "Count", "Value", *heads, Cell("Status", "verdict")], cells)
    return replace(figure, note=note, is_wide=has_running)


def _beside_limit(
    value: float | None, usual: float | None, lower: float | None, upper: float | None
) -> list[str]:
    """A value, and the limit on its side of what is usual."""
    if value is None or usual is None or lower is None or upper is None:
        return ["" if value is None else number(value), ""]
    limit = upper if value > usual else lower
    return [number(value, limit), number(limit, value)]


def _places(periods: pl.Series) -> pl.Series:
    """Each period's place on the axis, which leaves room for those that are missing."""
    if len(periods) < 3 or not (periods.dtype.is_temporal() or periods.dtype.is_numeric()):
        return pl.int_range(len(periods), eager=True)
    gap = pl.first().to_physical().cast(pl.Float64).diff()
    steps = (gap / gap.quantile(0.5, "lower")).fill_nan(1).round().clip(1, len(periods))
    return periods.to_frame("x").select(steps.fill_null(0).cum_sum().cast(pl.Int64)).to_series()
