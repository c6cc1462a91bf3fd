"""Charts of the List results: a frame with such a column, and a row for each segment."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_metrics._charts.common import (
    GREY,
    MAX_MARKS,
    TABLE_ORDER,
    Table,
    altair,
    chart_of,
    coloured,
    heading,
    tooltip,
)
from polars_metrics._charts.labels import labels, texts
from polars_metrics._core import options
from polars_metrics._core.columns import column
from polars_metrics._core.scope import item
from polars_metrics._stats.intervals.interval import wilson_bounds
from polars_metrics._stats.student import normal_quantile

if TYPE_CHECKING:
    from polars_metrics._charts.common import Chart

_POINTS_IN_A_CURVE = 400
_UNIT = {"domain": [0, 1]}
# So many colours can be told apart. Further lines have dashes too.
_MOST_SOLID = 10
_DASHES = [[1, 0], [6, 3], [2, 2], [8, 3, 2, 3]]
_DASHED = {"strokeDash": [4, 4], "strokeWidth": 1}


def roc_curve(table: Table) -> Chart:
    """Draw ROC curves. Each is named with the area under it, and thinned to 400 points.

    Parameters
    ----------
    table
        A frame with a column from `pm.roc_curve`, and a row for each segment. If that curve was
        made with `max_points`, the area is that under the points that were kept.
    """
    lists, title = _lists("roc_curve", table, ("fpr", "tpr", "threshold"))
    area = (item("fpr").diff() * (item("tpr") + item("tpr").shift()) / 2).sum()
    areas = lists.select("line", pl.col("points").list.agg(area)).iter_rows()
    named = [f"{line} (AUC {auc:.3f})" if title else f"AUC {auc:.3f}" for line, auc in areas]
    lists = lists.with_columns(line=pl.Series(named, dtype=pl.String))
    titles = "false positive rate", "true positive rate"
    base = _lines("roc_curve", thinned(lists, "points", "fpr", "tpr"), titles, title)
    return _square(_diagonal(1) + base.mark_line())


def pr_curve(table: Table) -> Chart:
    """Draw precision-recall curves. A dashed line marks the precision of a random guess.

    Parameters
    ----------
    table
        A frame with a column from `pm.pr_curve`, and a row for each segment.
    """
    lists, title = _lists("pr_curve", table, ("recall", "precision", "threshold"))
    rates = lists.select("line", rate=pl.col("points").list.last().struct.field("precision"))
    alt, is_shared = altair(), rates["rate"].n_unique() == 1
    if not is_shared:
        named = [f"{line} (base rate {100 * rate:.3g}%)" for line, rate in rates.iter_rows()]
        lists, rates = (
            x.with_columns(line=pl.Series(named, dtype=pl.String)) for x in (lists, rates)
        )
    base = _lines(
        "pr_curve",
        thinned(lists, "points", "recall", "precision"),
        ("recall", "precision"),
        title or None,
    )
    chance = chart_of("pr_curve", rates.head(1) if is_shared else rates).encode(y="rate:Q")
    rules = chance.mark_rule(color=GREY, **_DASHED)
    if is_shared:
        words = alt.value(f"base rate {100 * rates['rate'][0]:.3g}%")
        rules += chance.mark_text(align="left", dy=-7, color="#666666").encode(
            x=alt.value(5), text=words
        )
    else:
        rules = rules.encode(color=coloured("line", rates, title))
    return _square(rules + base.mark_line(interpolate="step-before"))


def gain_curve(table: Table) -> Chart:
    """Draw gain curves: the share of all the positives that the highest scores catch.

    Parameters
    ----------
    table
        A frame with a column from `pm.gain_curve`, and a row for each segment.
    """
    lists, title = _lists("gain_curve", table, ("share", "gain", "lift"))
    origin = pl.struct(share=0.0, gain=0.0, lift=pl.lit(None, pl.Float64))
    lists = lists.with_columns(pl.col("points").list.eval(origin.append(pl.element())))
    titles = "share of rows, from the highest score", "share of positives found"
    base = _lines("gain_curve", thinned(lists, "points", "share", "gain"), titles, title or None)
    return _square(_diagonal(1) + base.mark_line())


def calibration_curve(table: Table, *, level: float = 0.95) -> Chart:
    """Draw calibration curves, with Wilson's interval for each bin, on axes that fit the data.

    Where most rows have small probabilities, the axes are on the scale of the square root. A
    weighted curve has no intervals, since its weights need not be counts.

    Parameters
    ----------
    table
        A frame with a column from `pm.calibration_curve`, and a row for each segment.
    level
        The confidence level of the intervals.
    """
    z = normal_quantile(options.real("plot.calibration_curve", "level", level, 0, 1))
    lists, title = _lists("calibration_curve", table, ("predicted", "observed", "count"))
    marks = thinned(lists, "points", "predicted", "observed")
    p, observed, count = map(pl.col, ("predicted", "observed", "count"))
    highest = pl.max_horizontal(p, observed).max().fill_null(1.0)
    top, typical = marks.select(
        top=(highest * 1.15).clip(1e-9, pl.when(highest <= 1).then(1)),
        mean=p.dot(count) / count.sum(),
    ).row(0)
    scale = {"domain": [0, top], "type": "sqrt" if typical < top / 5 else "linear", "nice": False}
    # Amounts are no counts of hits, so Wilson's interval does not fit them.
    hits = observed * count
    are_hits = marks.select(((hits - hits.round()).abs() < 1e-3).all() & (highest <= 1)).item()
    if has_counts := marks.schema["count"].is_integer() and are_hits:
        lower, upper = wilson_bounds(observed, count, pl.lit(z))
        marks = marks.with_columns(lower=lower, upper=upper.clip(upper_bound=top))
    titles = (
        ("predicted probability", "observed frequency") if top <= 1 else ("predicted", "observed")
    )
    base = _lines("calibration_curve", marks, titles, title or None, scale)
    layers = _diagonal(top) + base.mark_line(strokeWidth=1.5)
    if has_counts:
        layers += base.mark_rule(opacity=0.6).encode(y="lower:Q", y2="upper:Q")
    return _square(layers + base.mark_circle(size=36, opacity=1))


def confusion_matrix(table: Table) -> Chart:
    """Draw confusion matrices. Each cell is shaded by its share of the true class.

    Parameters
    ----------
    table
        A frame with a column from `pm.confusion_matrix`, and a row for each segment.
    """
    lists, title = _lists("confusion_matrix", table, ("actual", "predicted", "count"))
    cells = lists.explode("points").unnest("points")
    seen = pl.concat([cells["actual"], cells["predicted"]]).unique(maintain_order=True)
    classes = seen if seen.dtype == pl.String else seen.sort()
    places = {name: f"{name}_place" for name in ("actual", "predicted")}
    marks = cells.select(
        "line",
        "count",
        *(pl.Series(name, texts(cells[name]), pl.String) for name in places),
        **{
            place: pl.col(name).replace_strict(classes, range(len(classes)))
            for name, place in places.items()
        },
        share=pl.col("count") / pl.col("count").sum().over("line", "actual"),
    )
    alt, is_long = altair(), max(map(len, marks["predicted"]), default=0) > 7
    base = chart_of("confusion_matrix", marks).encode(
        x=alt.X(
            "predicted:N",
            sort={"field": places["predicted"], "op": "min"},
            axis={"labelAngle": -40 * is_long},
        ),
        y=alt.Y("actual:N", sort={"field": places["actual"], "op": "min"}),
    )
    shade = alt.Color("share:Q", scale={**_UNIT, "scheme": "blues"}, title="share of actual")
    ink = alt.when(alt.datum.share > 0.6).then(alt.value("white")).otherwise(alt.value("black"))
    counts = base.mark_text().encode(text=alt.Text("count:Q", format=",.1~f"), color=ink)
    width, height = (56, 40) if len(classes) <= 6 else (44, 24)
    panel = (base.mark_rect().encode(color=shade) + counts).properties(
        width={"step": width}, height={"step": height}
    )
    header = {} if title else {"labelExpr": "''"}
    facet = alt.Facet("line:N", sort=TABLE_ORDER, title=title, header=header)
    chart: Chart = panel.facet(facet, columns=3)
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
    rows = table.lazy().collect()
    keys = [name for name, dtype in schema.items() if not (dtype.is_nested() or dtype.is_float())]
    if len(rows) > 1 and not keys:  # Then the key must be what otherwise looks like a metric.
        keys = [name for name, dtype in schema.items() if not _fields(dtype)][:1]
    rows = rows.sort(map(column, keys), nulls_last=True) if keys else rows
    segments, parts = labels(rows, keys), []
    for name in found:
        model = name.removesuffix(f"_{caller}")
        lines = segments if len(found) == 1 else f"{model}, " + segments if keys else pl.lit(model)
        points = column(name).list.eval(pl.struct(map(item, fields)))
        parts.append(rows.select(line=lines, points=points))
    lists = pl.concat(parts, how="vertical_relaxed").drop_nulls("points")
    if lists["line"].is_duplicated().any():
        raise ValueError(f"plot.{caller}: two rows have the same keys. Cast a float key to text.")
    return lists, heading(*["model"] * (len(found) > 1), *keys)


def _fields(dtype: pl.DataType) -> set[str]:
    inner = dtype.inner if isinstance(dtype, pl.List) else None
    return {field.name for field in inner.fields} if isinstance(inner, pl.Struct) else set()


def thinned(lists: pl.DataFrame, name: str, x: str, y: str) -> pl.DataFrame:
    """A row for each point that is drawn, of the curves in the column `name`."""
    most = max(min(_POINTS_IN_A_CURVE, MAX_MARKS // max(len(lists), 1)), 20)
    # Evenly along the line rather than by threshold, which would skip a rare class's steep rise.
    travelled = (item(x).diff().abs() + item(y).diff().abs()).fill_null(0).cum_sum()
    stop = (travelled / travelled.last() * (most - 2)).floor()
    kept = stop.is_first_distinct() | (pl.int_range(pl.len()) == pl.len() - 1) | (pl.len() <= most)
    return (
        lists.with_columns(pl.col(name).list.eval(pl.element().filter(kept)))
        .explode(name)
        .unnest(name)
    )


def _lines(
    caller: str,
    marks: pl.DataFrame,
    titles: tuple[str, str],
    legend: str | None,
    scale: Mapping[str, Any] = _UNIT,
) -> Any:
    """From a frame of `line`, then x and y, and then more for the tooltip."""
    alt, (_, x, y, *_), count = altair(), marks.columns, marks["line"].n_unique()
    axis: dict[str, object] = {"format": "~%", "tickCount": 6, "labelOverlap": "greedy"}
    if scale.get("type") == "sqrt":
        ticks = [step / 10**power for power in range(6, -1, -1) for step in (1, 2, 5)]
        axis["format"] = ".4~%"
        values = [0, *(x for x in ticks if 0.004 < x / scale["domain"][1] <= 1)]
        axis |= {"values": values, "tickCount": len(values), "labelSeparation": 6}
    base = chart_of(caller, marks).encode(
        x=alt.X(f"{x}:Q", title=titles[0], scale=scale, axis=axis),
        y=alt.Y(f"{y}:Q", title=titles[1], scale=scale, axis=axis),
        color=coloured("line", marks, legend, symbolType="stroke"),
        order="order:Q",
        tooltip=tooltip(marks),
    )
    if count <= _MOST_SOLID:
        return base
    dashes = {"range": [_DASHES[i // _MOST_SOLID % len(_DASHES)] for i in range(count)]}
    return base.encode(
        strokeDash=alt.StrokeDash("line:N", sort=TABLE_ORDER, scale=dashes, title=legend)
    )


def _diagonal(end: float, start: float = 0) -> Any:
    ends = altair().Chart({"values": [{"at": start}, {"at": end}]})
    return ends.mark_line(color=GREY, **_DASHED).encode(x="at:Q", y="at:Q")


def _square(layers: Any) -> Chart:
    chart: Chart = layers.properties(width=320, height=320)
    return chart
