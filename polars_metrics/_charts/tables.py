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
    UNTESTED,
    Table,
    altair,
    chart_of,
    collected,
    coloured,
    heading,
    panels,
    reasons,
    states,
    tooltip,
    with_reach,
)
from polars_metrics._charts.labels import TOTAL, labels
from polars_metrics._core.columns import column
from polars_metrics._tables.outputs import keys_of, optional_outputs, table_of_values

if TYPE_CHECKING:
    from polars_metrics._charts.common import Chart

EVALUATED = "the result of pm.evaluate", ("model", "metric", "value", "n")
_VERDICTS = {"better": BLUE, "unclear": GREY, "worse": RED}
_STANDINGS = {"could be best": BLUE, "behind the leader": GREY}


def by_segment(table: Table) -> Chart:
    """Draw each model's metric in each segment, with the segment's size and any interval.

    Parameters
    ----------
    table
        The result of `pm.evaluate`.
    """
    rows = collected("by_segment", table, *EVALUATED)
    keys, alt = keys_of(rows, table_of_values(rows.columns)), altair()
    marks = rows.select("metric", "value", "n", *bounds_of(rows), *reasons(rows)).with_columns(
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
    kind = table_of_values(rows.columns)
    keys = keys_of(rows, kind) + ["model"] * (len(models) > 1)
    other = "reference" if kind == "compare_groups" else "baseline"
    title = f"{models[0] if len(models) == 1 else 'model'} minus {baseline or other}"
    # A dot would read as a finding, so an untested row shows its reason in place of one.
    tested = pl.when(pl.col("verdict") != UNTESTED).then(pl.col("difference", "lower", "upper"))
    marks = rows.select(*shown, *reasons(rows)).with_columns(
        tested, segment=segments_of(rows, keys)
    )
    marks = with_reach(marks, "difference", "metric")
    chart = chart_of("differences", marks)
    color = altair().Color("verdict:N", scale=states(_VERDICTS, marks["verdict"]))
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
    keys, alt = keys_of(rows, "bradley_terry" if is_of_votes else "leaderboard"), altair()
    could_be_best = pl.col(test) == 1
    if is_of_votes:  # Without bounds, a model was ranked against no other.
        could_be_best = pl.when(pl.col("lower").is_not_null()).then(could_be_best)
    standing = could_be_best.replace_strict([True, False], list(_STANDINGS), default=UNTESTED)
    marks = rows.select(*shown, *reasons(rows), standing=standing).with_columns(
        model=labels(rows, ["model"]), segment=labels(rows, keys)
    )
    if rows.select(*map(column, keys), "model").is_duplicated().any():
        raise ValueError(
            "plot.leaderboard: a model has two rows in one segment. To draw several leaderboards, "
            "add a column that tells them apart."
        )
    marks = with_reach(marks, value, "segment")
    base = chart_of("leaderboard", marks).encode(
        y=alt.Y("model:N", sort=TABLE_ORDER, title=None),
        color=alt.Color("standing:N", scale=states(_STANDINGS, marks["standing"]), title=None),
    )
    layers = dots(base, value, marks, value).properties(width=320, height={"step": 18})
    if keys:
        facet = alt.Facet("segment:N", sort=TABLE_ORDER, title=heading(*keys))
        layers = layers.facet(facet, columns=2).resolve_scale(x="independent", y="independent")
    chart: Chart = layers
    return chart


def drift(table: Table) -> Chart:
    """Draw a cell for each column and segment, with its value. Those that drifted are red.

    A cell that could not be tested shows "?", and its tooltip has the reason.

    Parameters
    ----------
    table
        The result of `pm.drift`.
    """
    shown = ("metric", "value", "p_adjusted", "n")
    rows = collected("drift", table, "the result of pm.drift", ("column", "drifted", *shown))
    keys, alt = keys_of(rows, "drift"), altair()
    names = {True: "drifted", False: "no clear drift", None: UNTESTED}
    marks = rows.select(*shown, *reasons(rows)).with_columns(
        column=labels(rows, ["column"]),
        segment=labels(rows, keys),
        state=pl.Series([names[x] for x in rows["drifted"]], dtype=pl.String),
        text=pl.Series(
            [
                "?" if drifted is None else _short(x)
                for x, drifted in rows["value", "drifted"].rows()
            ],
            dtype=pl.String,
        ),
    )
    is_long = max(map(len, marks["segment"]), default=0) > 5
    axis = {"labelAngle": -40 if is_long else 0, "orient": "top", "labelLimit": 140}
    base = chart_of("drift", marks).encode(
        x=alt.X("segment:N", sort=TABLE_ORDER, title=heading(*keys), axis=axis if keys else None),
        y=alt.Y("column:N", sort=TABLE_ORDER, title=None),
        tooltip=tooltip(marks),
    )
    scale = states({names[True]: RED, names[False]: "#e4e9ee"}, marks["state"], "#d9c9e6")
    cells = base.mark_rect(stroke="white").encode(
        color=alt.Color("state:N", scale=scale, title=None)
    )
    ink = alt.when(alt.datum.state == "drifted").then(alt.value("white")).otherwise(alt.value(INK))
    layers = cells + base.mark_text(fontSize=10).encode(text="text:N", color=ink)
    return panels(layers.properties(width={"step": 44}, height={"step": 20}), "x", row="metric")


def bounds_of(rows: pl.DataFrame) -> list[str]:
    """Those of the value. In a table of tests, the bounds are of the difference."""
    has_bounds = table_of_values(rows.columns) == "evaluate" and "lower" in optional_outputs(rows)
    return ["lower", "upper"] if has_bounds else []


def totals_of(rows: pl.DataFrame) -> pl.Series:
    """Whether each row is one for the whole frame."""
    has_totals = "is_total" in optional_outputs(rows)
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


def dots(base: Any, field: str, marks: pl.DataFrame, title: str | None) -> Any:
    """A dot for each row, between any bounds, or else the reason why it has no value."""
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
    text = "reason:N" if "reason" in marks.columns else alt.value("undefined")
    return layers + words.encode(x=alt.value(4), text=text)


def _short(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.0f}" if value < 1e5 else f"{value:.0e}"
