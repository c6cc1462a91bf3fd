"""A metric along a key, with its alerts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_metrics._charts.common import (
    INK,
    PURPLE,
    RED,
    TABLE_ORDER,
    UNTESTED,
    Table,
    altair,
    chart_of,
    collected,
    coloured,
    heading,
    panels,
    reasons,
    with_reach,
)
from polars_metrics._charts.labels import labels, repeats_an_hour
from polars_metrics._charts.tables import EVALUATED, bounds_of
from polars_metrics._core import options
from polars_metrics._core.columns import column
from polars_metrics._engine.directions import (
    by_name,
)
from polars_metrics._tables.outputs import keys_of, table_of_values

if TYPE_CHECKING:
    from polars_metrics._charts.common import Chart

_SECONDS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
_MOST_TICKS = 12


def over_time(
    table: Table,
    time: str | None = None,
    *,
    alerts: Table | None = None,
    limit: float | Mapping[str, float] | None = None,
) -> Chart:
    """Draw each model's metric over time, with a panel for each metric and each other segment.

    An interval becomes a band. An alert is a red mark, and its reference a dashed line. A time that
    could not be tested has a dotted line. Where a change of the clocks repeats an hour, the chart
    is drawn in UTC.

    Parameters
    ----------
    table
        The result of `pm.evaluate`, or of `pm.compare_groups`, which brings its own alerts.
    time
        The key of the table that holds the time. It is the first key by default.
    alerts
        The result of `pm.compare_groups` with the same keys. Its "worse" verdicts are marked.
    limit
        Draws a red line at this value, or at a value for each metric by name.
    """
    rows = collected("over_time", table, *EVALUATED)
    kind, alt = table_of_values(rows.columns), altair()
    keys = keys_of(rows, kind)
    time = next(iter(keys), None) if time is None else time
    if time is None or time not in keys:
        raise ValueError(f"plot.over_time: `time` must be one of the table's keys, {keys}.")
    rows, others = rows.filter(column(time).is_not_null()), [key for key in keys if key != time]
    is_tested, bounds = kind != "evaluate", bounds_of(rows)
    when, x = time_axis(rows[time])
    marks = rows.select("metric", "value", "n", *bounds, *reasons(rows)).with_columns(
        *_alerts(rows, keys, rows if is_tested and alerts is None else alerts),
        *_limits(rows, limit),
        time=when,
        model=labels(rows, ["model"]),
        segment=labels(rows, others),
    )

    chart = chart_of("over_time", with_reach(marks, "value", "metric"))
    base = chart.encode(x=x, color=coloured("model", marks, "model"))
    y = alt.Y("value:Q", title=None, scale={"zero": False}, axis={"tickCount": 5})
    dots = {"size": 24} if marks["time"].n_unique() <= 60 else False
    tooltip = ["model:N", "value:Q", "n:Q", *["reason:N"] * ("reason" in marks.columns)]
    layers = base.mark_line(point=dots).encode(y=y, tooltip=tooltip)
    if bounds:
        layers = base.mark_area(opacity=0.2).encode(y="from:Q", y2="to:Q") + layers
    if "limit" in marks.columns:
        layers += chart.mark_rule(color=RED).encode(y="max(limit):Q")
    if "is_alert" in marks.columns:
        line = {"strokeDash": [4, 3], "strokeWidth": 1}
        reference = chart.mark_line(color=INK, **line).encode(
            x=x, y="reference:Q", detail="model:N"
        )
        shape = alt.Shape("alert:N", title=None, scale={"domain": ["worse"], "range": ["diamond"]})
        flags = chart.transform_filter("datum.is_alert").transform_calculate(alert="'worse'")
        flags = flags.mark_point(color=RED, filled=True, opacity=1, size=110)
        layers += reference + flags.encode(x=x, y=y, shape=shape)
    if "is_untested" in marks.columns:
        # A line across the panel, since the row may have no value to put a mark at.
        untested = chart.transform_filter("datum.is_untested").transform_calculate(
            test="'untested'"
        )
        dashes = alt.StrokeDash("test:N", title=None, scale={"range": [[2, 2]]})
        layers += untested.mark_rule(color=PURPLE).encode(x=x, strokeDash=dashes, tooltip=tooltip)
    if not others:
        return panels(layers.properties(width=520, height=170), "y", row="metric")
    layers = layers.properties(width=300, height=110)
    grid = panels(layers, "y", row="segment", column="metric")
    return grid.properties(title=heading(*others))


def _alerts(rows: pl.DataFrame, keys: list[str], alerts: Table | None) -> list[pl.Series]:
    if alerts is None:
        return []
    on = [*keys, "model", "metric"]
    source = "as `alerts` the result of pm.compare_groups with the same keys"
    tested = collected("over_time", alerts, source, [*on, "difference", "verdict"])
    kind = table_of_values(tested.columns)
    if set(keys_of(tested, kind)) != set(keys):
        raise ValueError(f"plot.over_time: `alerts` must have the table's keys, {keys}, alone.")
    other = "reference" if kind == "compare_groups" else "baseline"
    same = {f"key{i}": column(name) for i, name in enumerate(on)}
    found = rows.select(**same).join(
        tested.select(**same, reference=other, verdict="verdict"),
        on=list(same),
        how="left",
        nulls_equal=True,
        maintain_order="left",
    )
    is_alert, is_untested = (found["verdict"].eq_missing(x) for x in ("worse", UNTESTED))
    flags = [is_alert.alias("is_alert"), *[is_untested.alias("is_untested")] * is_untested.any()]
    return [found["reference"], *flags]


def _limits(rows: pl.DataFrame, limit: object) -> list[pl.Expr]:
    if limit is None:
        return []
    given = by_name("plot.over_time", "limit", limit, set(rows["metric"]))
    checked = {k: options.real("plot.over_time", "limit", x) for k, x in given.items()}
    return [
        pl.col("metric")
        .replace_strict(checked, default=None, return_dtype=pl.Float64)
        .alias("limit")
    ]


def time_axis(times: pl.Series) -> tuple[pl.Series, Any]:
    alt, dtype, title = altair(), times.dtype, heading(times.name)
    if dtype in (pl.Date, pl.Datetime):
        # As wall-clock time on a UTC scale, so that no viewer's time zone moves a date.
        times = times.cast(pl.Datetime) if dtype == pl.Date else times
        if repeats_an_hour(times):
            times, title = times.dt.convert_time_zone("UTC"), f"{title} (UTC)"
        when = times.dt.replace_time_zone(None).dt.epoch("us") / 1000
        names = {
            "year": "%b %Y",
            "quarter": "%b",
            "month": "%b",
            "hours": "%H:%M",
            "minutes": "%H:%M",
        }
        axis: dict[str, object] = {
            "format": names | dict.fromkeys(("week", "date", "day"), "%d %b")
        }
        return when, alt.X("time:T", title=title, scale={"type": "utc"}, axis=axis)
    if dtype == pl.Duration:
        seconds = times.dt.total_seconds(fractional=True)
        longest = max(seconds.abs(), default=0)
        unit = next((name for name, size in _SECONDS.items() if longest >= 2 * size), "seconds")
        times, title = seconds / _SECONDS[unit], f"{title} ({unit})"
    elif not dtype.is_numeric():
        axis = {"labelOverlap": "parity"}
        text = labels(times.to_frame(), [times.name])
        return text, alt.X("time:O", title=title, sort=TABLE_ORDER, axis=axis)
    when = times.cast(pl.Float64)
    few = when.filter(when.is_finite()).unique().sort()
    ticks = {"values": few.to_list()} if len(few) <= _MOST_TICKS else {}
    scale = {"zero": False, "nice": False, "padding": 8}
    return when, alt.X("time:Q", title=title, scale=scale, axis={**ticks, "format": ".12~g"})
