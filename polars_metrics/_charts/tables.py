"""Charts of the tables from `evaluate`, `compare` and `leaderboard`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from polars_metrics._charts.common import TABLE_ORDER, Table, altair, chart_of, collected, label
from polars_metrics._core.columns import column

if TYPE_CHECKING:
    from polars_metrics._charts.common import Chart

_EVALUATED = "the result of pm.evaluate", ("model", "metric", "value", "n")
_STANDINGS = ["could be best", "behind the leader"]
_VERDICTS = {"domain": ["better", "unclear", "worse"], "range": ["#0072b2", "#999999", "#d55e00"]}


def by_segment(table: Table) -> Chart:
    """Each model's metric in each segment, with its interval if `evaluate` was given `ci`."""
    rows = collected("by_segment", table, *_EVALUATED)
    keys = _keys(rows)
    marks = rows.select(
        "model", "metric", "value", "n", *_bounds(rows), segment=_segment(rows, keys)
    )
    base = chart_of("by_segment", marks).encode(
        y=_segment_axis(keys),
        yOffset=altair().YOffset("model:N", sort=TABLE_ORDER),
        color=altair().Color("model:N", sort=TABLE_ORDER),
    )
    layers = _dots(base, "value", marks)
    return _panels(layers.properties(width=240, height={"step": 9, "for": "offset"}), "column", "x")


def over_time(table: Table, time: str | None = None) -> Chart:
    """Each model's metric along the key `time`, which is the first by default.

    Any other keys get a line each, and an interval becomes a band.
    """
    rows = collected("over_time", table, *_EVALUATED)
    keys, alt = _keys(rows), altair()
    time = next(iter(keys), None) if time is None else time
    if time is None or time not in keys:
        raise ValueError(f"plot.over_time: `time` must be one of the table's keys, {keys}.")
    others, dtype = [key for key in keys if key != time], rows.schema[time]
    if dtype in (pl.Date, pl.Datetime):
        # As wall-clock time on a UTC scale, so that no viewer's time zone moves a date.
        wall_clock = column(time).cast(pl.Datetime) if dtype == pl.Date else column(time)
        when = wall_clock.dt.replace_time_zone(None).dt.epoch("ms")
        x = alt.X("time:T", title=time, scale={"type": "utc"})
    elif dtype.is_numeric():
        when, x = column(time).cast(pl.Float64), alt.X("time:Q", title=time, scale={"zero": False})
    else:
        when, x = label([time]), alt.X("time:O", title=time, sort=TABLE_ORDER)
    marks = rows.filter(column(time).is_not_null()).select(
        "metric", "value", "n", *_bounds(rows), time=when, line=label(["model", *others])
    )
    legend = {"title": ", ".join(["model", *others]), "symbolOpacity": 1}
    color = alt.Color("line:N", sort=TABLE_ORDER, legend=legend)
    base = chart_of("over_time", marks).encode(x=x, color=color)
    y = alt.Y("value:Q", title=None, scale={"zero": False})
    layers = base.mark_line(point=True).encode(y=y, tooltip=["line:N", "value:Q", "n:Q"])
    if _bounds(rows):
        layers = base.mark_area(opacity=0.2).encode(y="lower:Q", y2="upper:Q") + layers
    return _panels(layers.properties(width=520, height=170), "row", "y")


def differences(table: Table) -> Chart:
    """Each model's difference from the baseline, with its interval, coloured by the verdict."""
    shown = ("model", "metric", "difference", "lower", "upper", "p_adjusted", "verdict", "n")
    rows = collected("differences", table, "the result of pm.compare", shown)
    keys = _keys(rows) + ["model"] * (rows["model"].n_unique() > 1)
    marks = rows.select(*shown, segment=_segment(rows, keys))
    chart = chart_of("differences", marks)
    color = altair().Color("verdict:N", scale=_VERDICTS)
    layers = _dots(chart.encode(y=_segment_axis(keys), color=color), "difference", marks)
    zero = chart.mark_rule(color="#444444").encode(x=altair().datum(0))
    return _panels((zero + layers).properties(width=240, height={"step": 17}), "column", "x")


def leaderboard(table: Table) -> Chart:
    """The models from the best down, with their intervals, and a panel for each segment."""
    shown = ("rank", "model", "value", "lower", "upper", "p_adjusted", "could_be_best", "n")
    rows = collected("leaderboard", table, "the result of pm.leaderboard", shown)
    keys, alt = rows.columns[: rows.get_column_index("rank")], altair()
    standing = pl.col("could_be_best").replace_strict({True: _STANDINGS[0], False: _STANDINGS[1]})
    marks = rows.select(*shown[:-2], "n", standing=standing, segment=label(keys))
    colors = {"domain": _STANDINGS, "range": ["#0072b2", "#999999"]}
    base = chart_of("leaderboard", marks).encode(
        y=alt.Y("model:N", sort=TABLE_ORDER, title=None),
        color=alt.Color("standing:N", scale=colors, title=None),
    )
    layers = _dots(base, "value", marks).properties(width=320, height={"step": 18})
    if keys:
        panels = alt.Facet("segment:N", sort=TABLE_ORDER, title=", ".join(keys))
        layers = layers.facet(panels, columns=2).resolve_scale(x="independent", y="independent")
    chart: Chart = layers
    return chart


def _keys(rows: pl.DataFrame) -> list[str]:
    return rows.columns[: rows.get_column_index("model")]


def _segment(rows: pl.DataFrame, keys: list[str]) -> pl.Expr:
    if "is_total" not in rows.columns[len(_keys(rows)) :]:
        return label(keys)
    whole = pl.concat_str(pl.lit("(total)"), *["model"] * ("model" in keys), separator=", ")
    return pl.when("is_total").then(whole).otherwise(label(keys))


def _bounds(rows: pl.DataFrame) -> list[str]:
    return [name for name in ("lower", "upper") if name in rows.columns[len(_keys(rows)) :]]


def _segment_axis(keys: list[str]) -> Any:
    return altair().Y("segment:N", sort=TABLE_ORDER, title=", ".join(keys))


def _dots(base: Any, field: str, marks: pl.DataFrame) -> Any:
    """A dot for each row, on a line between its bounds if it has any."""
    x = altair().X(f"{field}:Q", title=field, scale={"zero": False})
    tooltip = [f"{name}:{'Q' if t.is_numeric() else 'N'}" for name, t in marks.schema.items()]
    dots = base.mark_point(filled=True, opacity=1, size=40).encode(x=x, tooltip=tooltip)
    if "lower" not in marks.columns:
        return dots
    return base.mark_rule(strokeWidth=1.5).encode(x="lower:Q", x2="upper:Q") + dots


def _panels(layers: Any, along: str, own_scale: str) -> Chart:
    header = {"labelFontSize": 12, "labelFontWeight": "bold"}
    panel = {"field": "metric", "type": "nominal", "sort": TABLE_ORDER, "title": None}
    faceted = layers.facet(**{along: {**panel, "header": header}})
    chart: Chart = faceted.resolve_scale(**{own_scale: "independent"})
    return chart
