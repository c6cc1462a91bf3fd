"""Charts of the List results: a frame with such a column, and a row for each segment."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_metrics._charts.common import MAX_MARKS, TABLE_ORDER, Table, altair, chart_of, label
from polars_metrics._core.columns import column
from polars_metrics._core.scope import item

if TYPE_CHECKING:
    from polars_metrics._charts.common import Chart

_POINTS_IN_A_CURVE = 400
_UNIT = {"domain": [0, 1]}


def roc_curve(table: Table) -> Chart:
    """A line for each `pm.roc_curve` in the table, thinned to what a chart can show."""
    titles = "false positive rate", "true positive rate"
    base = _lines("roc_curve", table, "fpr", "tpr", "threshold", titles)
    return _square(_diagonal() + base.mark_line())


def pr_curve(table: Table) -> Chart:
    """A line for each `pm.pr_curve` in the table, thinned to what a chart can show."""
    base = _lines("pr_curve", table, "recall", "precision", "threshold", ("recall", "precision"))
    return _square(base.mark_line(interpolate="step-before"))


def calibration_curve(table: Table) -> Chart:
    """A line for each `pm.calibration_curve` in the table. A dot's area is its bin's count."""
    titles = "predicted probability", "observed frequency"
    base = _lines("calibration_curve", table, "predicted", "observed", "count", titles)
    dots = base.mark_circle().encode(size=altair().Size("count:Q", scale={"range": [10, 300]}))
    return _square(_diagonal() + base.mark_line() + dots)


def confusion_matrix(table: Table) -> Chart:
    """A panel for each `pm.confusion_matrix` in the table, shaded by share of the true class."""
    lists, title = _lists("confusion_matrix", table, ("actual", "predicted", "count"))
    cells = lists.explode("points").unnest("points")
    seen = pl.concat([cells["actual"], cells["predicted"]]).unique(maintain_order=True)
    classes = seen if seen.dtype == pl.String else seen.sort()
    places = {name: f"{name}_place" for name in ("actual", "predicted")}
    marks = cells.select(
        "line",
        "count",
        *(label([name]).alias(name) for name in places),
        **{
            place: pl.col(name).replace_strict(classes, range(len(classes)))
            for name, place in places.items()
        },
        share=pl.col("count") / pl.col("count").sum().over("line", "actual"),
    )
    alt = altair()
    base = chart_of("confusion_matrix", marks).encode(
        x=alt.X(
            "predicted:N", sort={"field": places["predicted"], "op": "min"}, axis={"labelAngle": 0}
        ),
        y=alt.Y("actual:N", sort={"field": places["actual"], "op": "min"}),
    )
    shade = alt.Color("share:Q", scale={**_UNIT, "scheme": "blues"}, title="share of actual")
    ink = alt.when(alt.datum.share > 0.6).then(alt.value("white")).otherwise(alt.value("black"))
    counts = base.mark_text().encode(text=alt.Text("count:Q", format=",.1~f"), color=ink)
    panel = (base.mark_rect().encode(color=shade) + counts).properties(
        width={"step": 56}, height={"step": 40}
    )
    chart: Chart = panel.facet(alt.Facet("line:N", sort=TABLE_ORDER, title=title), columns=3)
    return chart


def _lists(caller: str, table: Table, fields: Collection[str]) -> tuple[pl.DataFrame, str]:
    """A frame of {line, points} with a row for each list, and a title for the lines.

    A line is named by the columns that hold keys, and by its own column if there are several.
    """
    schema = table.collect_schema()
    found = [name for name, dtype in schema.items() if set(fields) <= _fields(dtype)]
    if not found:
        raise ValueError(
            f"plot.{caller}: the table has no such column. Pass the result of "
            f"frame.select(pm.{caller}(...)) or of group_by(...).agg(...), before any explode."
        )
    keys = [name for name, dtype in schema.items() if not (dtype.is_nested() or dtype.is_float())]
    rows = table.lazy().collect()
    rows = rows.sort(map(column, keys), nulls_last=True) if keys else rows
    parts = []
    for name in found:
        words = [pl.lit(name.removesuffix(f"_{caller}"))] * (len(found) > 1)
        words += [label(keys)] * (bool(keys) or not words)
        points = column(name).list.eval(pl.struct(map(item, fields)))
        parts.append(rows.select(line=pl.concat_str(words, separator=", "), points=points))
    lists = pl.concat(parts, how="vertical_relaxed").drop_nulls("points")
    if lists["line"].is_duplicated().any():
        raise ValueError(f"plot.{caller}: two rows have the same keys. Cast a float key to text.")
    return lists, ", ".join(["model"] * (len(found) > 1) + keys)


def _fields(dtype: pl.DataType) -> set[str]:
    inner = dtype.inner if isinstance(dtype, pl.List) else None
    return {field.name for field in inner.fields} if isinstance(inner, pl.Struct) else set()


def _lines(caller: str, table: Table, x: str, y: str, extra: str, titles: tuple[str, str]) -> Any:
    lists, title = _lists(caller, table, (x, y, extra))
    most = max(min(_POINTS_IN_A_CURVE, MAX_MARKS // max(len(lists), 1)), 20)
    # Evenly along the line rather than by threshold, which would skip a rare class's steep rise.
    travelled = (item(x).diff().abs() + item(y).diff().abs()).fill_null(0).cum_sum()
    stop = (travelled / travelled.last() * (most - 2)).floor()
    kept = stop.is_first_distinct() | (pl.int_range(pl.len()) == pl.len() - 1) | (pl.len() <= most)
    marks = lists.with_columns(pl.col("points").list.eval(pl.element().filter(kept)))
    alt = altair()
    return chart_of(caller, marks.explode("points").unnest("points")).encode(
        x=alt.X(f"{x}:Q", title=titles[0], scale=_UNIT),
        y=alt.Y(f"{y}:Q", title=titles[1], scale=_UNIT),
        color=alt.Color("line:N", sort=TABLE_ORDER, title=title, legend={} if title else None),
        order="order:Q",
        tooltip=["line:N", *(f"{name}:Q" for name in (x, y, extra))],
    )


def _diagonal() -> Any:
    ends = altair().Chart({"values": [{"at": 0}, {"at": 1}]})
    return ends.mark_line(color="#999999", strokeDash=[4, 4], strokeWidth=1).encode(
        x="at:Q", y="at:Q"
    )


def _square(layers: Any) -> Chart:
    chart: Chart = layers.properties(width=320, height=320)
    return chart
