"""The control chart."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from polars_metrics._charts.common import (
    BLUE,
    GREY,
    INK,
    RED,
    Table,
    altair,
    chart_of,
    collected,
    heading,
    panels,
    with_reach,
)
from polars_metrics._charts.labels import labels
from polars_metrics._charts.over_time import time_axis
from polars_metrics._tables.outputs import keys_of

if TYPE_CHECKING:
    from polars_metrics._charts.common import Chart

_RUNNING = ("running_mean", "running_lower", "running_upper")
_SHOWN = ("value", "expected", "lower", "upper", "status", "reason", "n", *_RUNNING)
_PURPLE = "#7b3294"
# The colour, shape and size of each kind of period.
_MARKS = {
    "reference": (GREY, "circle", 14),
    "ok": (INK, "circle", 14),
    "worse, sudden": (RED, "diamond", 70),
    "worse, sustained": (RED, "circle", 30),
    "better, sudden": (BLUE, "diamond", 70),
    "better, sustained": (BLUE, "circle", 30),
    "untested": ("#e69f00", "cross", 45),
}


def monitor(table: Table) -> Chart:
    """Draw each period against its limits, with a panel for each segment, model and metric.

    The band holds the limits of one period, and the dashed line is the expected value. An alert is
    a coloured mark, and an upright line shows when its change most likely began. A sudden alert
    lies outside the band. A sustained one lies on the purple running mean, outside the dotted
    purple limits of that mean. An untested period is a cross, or a dotted line if it has no
    value.

    Parameters
    ----------
    table
        The result of `pm.monitor`.
    """
    needs = ["period", "model", "metric", "since", *_SHOWN]
    rows = collected("monitor", table, "the result of pm.monitor", needs).drop_nulls("period")
    keys, alt = keys_of(rows, "monitor"), altair()
    keys += ["model"] * (rows["model"].n_unique() > 1)
    when, x = time_axis(rows["period"])
    status, is_alert = pl.col("status"), pl.col("status").is_in(["worse", "better"])
    marks = rows.select("metric", *_SHOWN).with_columns(
        time=when,
        start=labels(rows, ["period"]),
        since=labels(rows, ["since"]),
        place=rows["period"].rank("dense"),
        began=rows["period"].unique().sort().search_sorted(rows["since"]) + 1,
        segment=labels(rows, keys),
        kind=pl.when(is_alert).then(status + ", " + pl.col("reason")).otherwise(status),
    )
    marks = marks.with_columns(panel=pl.struct("segment", "metric").rank("dense"))
    # Each change is marked on the period in which it began, with the colour of its alerts.
    changes = marks.filter(is_alert).select("panel", place="began", change="status")
    changes = changes.unique(["panel", "place"], keep="first")
    marks = marks.join(changes, on=["panel", "place"], how="left", maintain_order="left")
    marks = marks.with_columns(since=pl.when(is_alert).then("since")).drop("place", "began")
    # A band needs two periods side by side, so a lone one has a bar.
    is_lone = pl.col("lower").shift().is_null() & pl.col("lower").shift(-1).is_null()
    marks = with_reach(marks, "value", "panel").with_columns(is_lone=is_lone.over("panel"))
    base = chart_of("monitor", marks.drop("panel")).encode(x=x)
    band, limits = {"color": GREY, "opacity": 0.25}, {"y": "from:Q", "y2": "to:Q"}

    y = alt.Y("value:Q", title=None, scale={"zero": False}, axis={"tickCount": 5})
    found = set(marks["kind"])
    kinds = {name: look for name, look in _MARKS.items() if name in found}
    looks = {
        channel: {
            "field": "kind",
            "type": "nominal",
            "title": None,
            "scale": {
                "type": "ordinal",
                "domain": list(kinds),
                "range": [look[i] for look in kinds.values()],
            },
        }
        for i, channel in enumerate(("color", "shape", "size"))
    }
    numbers = [f"{name}:Q" for name in ("value", "expected", "lower", "upper", "n")]
    details = ["start:N", "status:N", "reason:N", "since:N", *numbers]
    # An alert is drawn at the number that broke a limit.
    judged = "datum.reason == 'sustained' ? datum.running_mean : datum.value"
    points = (
        base.transform_calculate(judged=judged)
        .mark_point(filled=True, opacity=1)
        .encode(**looks, y="judged:Q", tooltip=details)
    )
    running = [
        base.mark_line(color=_PURPLE, strokeWidth=1, strokeDash=dash).encode(y=f"{name}:Q")
        for name, dash in zip(_RUNNING, ([1, 0], [1, 2], [1, 2]), strict=True)
    ]
    onsets = [
        base.transform_filter(f"datum.change == '{way}'")
        .mark_rule(color=colour, opacity=0.5)
        .encode(tooltip=alt.Tooltip("start:N", title=f"{way} since"))
        for way, colour in (("worse", RED), ("better", BLUE))
    ]
    width, height = (380, 120) if keys and rows["metric"].n_unique() > 1 else (640, 160)
    layers = alt.layer(
        base.mark_area(**band, interpolate="step").encode(**limits),
        base.transform_filter("datum.is_lone").mark_rule(**band, strokeWidth=8).encode(**limits),
        base.mark_line(color=INK, strokeDash=[4, 3], strokeWidth=1).encode(y="expected:Q"),
        base.mark_line(color=GREY, strokeWidth=1).encode(y=y),
        *onsets,
        *running,
        points,
        # A mark anywhere in the panel would read as a value.
        base.transform_filter("!isValid(datum.value)")
        .mark_rule(strokeDash=[2, 2])
        .encode(color=looks["color"], tooltip=["start:N", "status:N", "reason:N"]),
    ).properties(width=width, height=height)
    if not keys:
        return panels(layers, "y", row="metric")
    return panels(layers, "y", row="segment", column="metric").properties(title=heading(*keys))
