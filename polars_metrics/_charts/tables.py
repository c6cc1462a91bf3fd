"""Charts of the tables, with a line for each segment or model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from polars_metrics._charts.common import (
    BLUE,
    GREY,
    INK,
    RED,
    TABLE_ORDER,
    VERDICTS,
    Table,
    altair,
    chart_of,
    collected,
    coloured,
    heading,
    panels,
    tooltip,
    with_reach,
)
from polars_metrics._charts.labels import TOTAL, labels
from polars_metrics._core.columns import column

if TYPE_CHECKING:
    from polars_metrics._charts.common import Chart

EVALUATED = "the result of pm.evaluate", ("model", "metric", "value", "n")
_STANDINGS = ["could be best", "behind the leader"]


def by_segment(table: Table) -> Chart:
    """Draw each model's metric in each segment, with the segment's size and any interval.

    Parameters
    ----------
    table
        The result of `pm.evaluate`.
    """
    rows = collected("by_segment", table, *EVALUATED)
    keys, alt = keys_of(rows), altair()
    marks = rows.select("metric", "value", "n", *bounds_of(rows)).with_columns(
        model=labels(rows, ["model"]), segment=_with_size(segments_of(rows, keys), rows["n"])
    )
    marks = with_reach(marks, "value", "metric")
    base = chart_of("by_segment", marks).encode(
        y=segment_axis(keys),
        yOffset=alt.YOffset("model:N", sort=TABLE_ORDER),
        color=coloured("model", marks, "model"),
    )
    step = 10 if marks["model"].n_unique() > 1 else 14
    layers = dots(base, "value", marks, None)
    return panels(
        layers.properties(width=240, height={"step": step, "for": "offset"}), "x", column="metric"
    )


def differences(table: Table, *, baseline: str | None = None) -> Chart:
    """Draw each difference with its interval, coloured by the verdict.

    Parameters
    ----------
    table
        The result of `pm.compare` or `pm.compare_groups`.
    baseline
        The name of the baseline or the reference, for the axis. The table does not hold it.
    """
    shown = ("metric", "difference", "lower", "upper", "p_adjusted", "verdict", "n")
    source = "the result of pm.compare or pm.compare_groups"
    rows = collected("differences", table, source, ("model", *shown))
    models = labels(rows, ["model"]).unique()
    keys = keys_of(rows) + ["model"] * (len(models) > 1)
    other = "reference" if "ratio" in rows.columns[len(keys_of(rows)) :] else "baseline"
    title = f"{models[0] if len(models) == 1 else 'model'} minus {baseline or other}"
    marks = rows.select(shown).with_columns(segment=segments_of(rows, keys))
    marks = with_reach(marks, "difference", "metric")
    chart = chart_of("differences", marks)
    color = altair().Color("verdict:N", scale=VERDICTS)
    base = chart.encode(y=segment_axis(keys), color=color)
    zero = (
        chart.transform_aggregate(marks="count()").mark_rule(color=INK).encode(x=altair().datum(0))
    )
    layers = zero + dots(base, "difference", marks, heading(title))
    return panels(layers.properties(width=240, height={"step": 17}), "x", column="metric")


def leaderboard(table: Table) -> Chart:
    """Draw the models from the best down, with their intervals, and a panel for each segment.

    Parameters
    ----------
    table
        The result of `pm.leaderboard` or `pm.bradley_terry`.
    """
    source = "the result of pm.leaderboard or pm.bradley_terry"
    is_of_votes = "best_rank" in table.collect_schema()
    value, test = ("rating", "best_rank") if is_of_votes else ("value", "could_be_best")
    shown = ["rank", value, "lower", "upper", "n"]
    shown += ["best_rank", "worst_rank"] if is_of_votes else ["p_adjusted"]
    rows = collected("leaderboard", table, source, (*shown, "model", test))
    keys, alt = keys_of(rows, "rank"), altair()
    standing = (pl.col(test) == 1).replace_strict({True: _STANDINGS[0], False: _STANDINGS[1]})
    marks = rows.select(*shown, standing=standing).with_columns(
        model=labels(rows, ["model"]), segment=labels(rows, keys)
    )
    if rows.select(*map(column, keys), "model").is_duplicated().any():
        raise ValueError(
            "plot.leaderboard: a model has two rows in one segment. To draw several leaderboards, "
            "put a column that tells them apart before `rank`."
        )
    marks = with_reach(marks, value, "segment")
    base = chart_of("leaderboard", marks).encode(
        y=alt.Y("model:N", sort=TABLE_ORDER, title=None),
        color=alt.Color(
            "standing:N", scale={"domain": _STANDINGS, "range": [BLUE, GREY]}, title=None
        ),
    )
    layers = dots(base, value, marks, value).properties(width=320, height={"step": 18})
    if keys:
        facet = alt.Facet("segment:N", sort=TABLE_ORDER, title=heading(*keys))
        layers = layers.facet(facet, columns=2).resolve_scale(x="independent", y="independent")
    chart: Chart = layers
    return chart


def drift(table: Table) -> Chart:
    """Draw a cell for each column and segment, with its value. Those that drifted are red.

    Parameters
    ----------
    table
        The result of `pm.drift`.
    """
    shown = ("metric", "value", "p_adjusted", "n")
    rows = collected("drift", table, "the result of pm.drift", ("column", "drifted", *shown))
    keys, alt = keys_of(rows, "column"), altair()
    states = {True: "drifted", False: "no clear drift", None: "undefined"}
    marks = rows.select(shown).with_columns(
        column=labels(rows, ["column"]),
        segment=labels(rows, keys),
        state=pl.Series([states[x] for x in rows["drifted"]], dtype=pl.String),
        text=pl.Series([_short(x) for x in rows["value"]], dtype=pl.String),
    )
    is_long = max(map(len, marks["segment"]), default=0) > 5
    axis = {"labelAngle": -40 if is_long else 0, "orient": "top", "labelLimit": 140}
    base = chart_of("drift", marks).encode(
        x=alt.X("segment:N", sort=TABLE_ORDER, title=heading(*keys), axis=axis if keys else None),
        y=alt.Y("column:N", sort=TABLE_ORDER, title=None),
        tooltip=tooltip(marks),
    )
    seen = [x for x in states.values() if x != "undefined" or x in marks["state"]]
    scale = {"domain": seen, "range": [RED, "#e4e9ee", "#fafafa"]}
    cells = base.mark_rect(stroke="white").encode(
        color=alt.Color("state:N", scale=scale, title=None)
    )
    ink = alt.when(alt.datum.state == "drifted").then(alt.value("white")).otherwise(alt.value(INK))
    layers = cells + base.mark_text(fontSize=10).encode(text="text:N", color=ink)
    return panels(layers.properties(width={"step": 44}, height={"step": 20}), "x", row="metric")


def keys_of(rows: pl.DataFrame, first_output: str = "model") -> list[str]:
    return rows.columns[: rows.get_column_index(first_output)]


def bounds_of(rows: pl.DataFrame) -> list[str]:
    return [name for name in ("lower", "upper") if name in rows.columns[len(keys_of(rows)) :]]


def totals_of(rows: pl.DataFrame) -> pl.Series:
    """Whether each row is one for the whole frame."""
    has_totals = "is_total" in rows.columns[len(keys_of(rows)) :]
    return rows["is_total"] if has_totals else pl.repeat(False, len(rows), eager=True)


def segments_of(rows: pl.DataFrame, keys: list[str]) -> pl.Series:
    whole = pl.repeat(TOTAL, len(rows), eager=True)
    if "model" in keys:
        whole = whole + ", " + labels(rows, ["model"])
    return whole.zip_with(totals_of(rows), labels(rows, keys))


def _with_size(segments: pl.Series, sizes: pl.Series) -> pl.Series:
    n = pl.col("n")
    ends = pl.DataFrame({"segment": segments, "n": sizes}).select(
        "segment", least=n.min().over("segment"), most=n.max().over("segment")
    )
    texts = [f"{x} (n={a:,}{f' to {b:,}' * (b > a)})" for x, a, b in ends.iter_rows()]
    return pl.Series(texts, dtype=pl.String)


def segment_axis(keys: list[str]) -> Any:
    return altair().Y("segment:N", sort=TABLE_ORDER, title=heading(*keys), axis={"labelLimit": 260})


def dots(base: Any, field: str, marks: pl.DataFrame, title: str | None, missing: str = "") -> Any:
    """A dot for each row, between any bounds, or else a word or the text of the field `missing`."""
    alt = altair()
    x = alt.X(f"{field}:Q", title=title, scale={"zero": False}, axis={"tickCount": 5})
    layers = base.mark_point(filled=True, opacity=1, size=40).encode(x=x, tooltip=tooltip(marks))
    if "lower" in marks.columns:
        rules = base.transform_filter("isValid(datum.from) && isValid(datum.to)")
        layers = rules.mark_rule(strokeWidth=1.5).encode(x="from:Q", x2="to:Q") + layers
        for end, bound, side in [("from", "lower", "left"), ("to", "upper", "right")]:
            if (marks[end] != marks[bound]).any():  # An arrow says that the interval goes on.
                arrows = rules.transform_filter(f"datum.{end} !== datum.{bound}")
                style = {"shape": f"triangle-{side}", "filled": True, "opacity": 1, "size": 45}
                layers += arrows.mark_point(**style).encode(x=f"{end}:Q")
    if marks[field].is_finite().fill_null(False).all():
        return layers
    words = base.transform_filter(f"!isValid(datum.{field})").mark_text(
        align="left", fontSize=10, fontStyle="italic"
    )
    text = f"{missing}:N" if missing else alt.value("undefined")
    return layers + words.encode(x=alt.value(4), text=text)


def _short(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.2f}" if value < 10 else f"{value:.0f}" if value < 1e5 else f"{value:.0e}"
