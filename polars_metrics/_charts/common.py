"""What the charts share. Users' names and labels reach a chart only as values and titles."""

from __future__ import annotations

import colorsys
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl
import polars.selectors as cs

from polars_metrics._charts.labels import printable
from polars_metrics._core.extras import optional

if TYPE_CHECKING:
    import altair as alt

    Chart: TypeAlias = alt.Chart | alt.LayerChart | alt.FacetChart

Table: TypeAlias = pl.DataFrame | pl.LazyFrame

MAX_MARKS = 50_000
# Sorts an axis, a legend or panels as the table is sorted.
TABLE_ORDER = {"field": "order", "op": "min"}
BLUE, GREY, RED, INK = "#0072b2", "#999999", "#d55e00", "#444444"
PURPLE, UNTESTED = "#7a5195", "untested"
_PALETTE = [
    *(BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9"),
    *(PURPLE, "#8c564b", "#9a9a00", INK, "#e45756"),
]
# What would end, or hide the end of, the <script> in which a saved page holds its chart.
_MARKUP = ["</", "<!"]


def altair() -> Any:
    return optional("altair", "polars_metrics.plot", "plot")


def collected(caller: str, table: Table, source: str, needs: Sequence[str]) -> pl.DataFrame:
    if absent := [name for name in needs if name not in table.collect_schema()]:
        raise ValueError(f"plot.{caller}: the table has no column {absent[0]!r}. Pass {source}.")
    return table.lazy().collect()


def chart_of(caller: str, marks: pl.DataFrame) -> Any:
    """A chart that carries its own data, which JSON could not hold with NaN or inf in it."""
    if len(marks) > MAX_MARKS:
        raise ValueError(
            f"plot.{caller}: {len(marks):,} marks are past the limit of {MAX_MARKS:,}. "
            "Filter the table to fewer segments first."
        )
    floats = cs.float().as_expr()
    finite = marks.with_columns(pl.when(floats.is_finite()).then(floats))
    values = finite.with_row_index("order").to_dicts()
    values = [
        {k: printable(x) if isinstance(x, str) else x for k, x in row.items()} for row in values
    ]
    if not any(text.str.contains_any(_MARKUP).any() for text in marks.select(cs.string())):
        return altair().Chart({"values": values})
    # Altair would write it into the page as it is. As JSON inside JSON, it holds no "<".
    escaped = json.dumps(values).replace("<", "\\u003c")
    return altair().Chart({"values": escaped, "format": {"type": "json"}})


def heading(*names: str) -> str:
    """Users' names as a title. An invisible joiner keeps them from being read as markup."""
    # Vega-Lite pastes a title into an expression, where a backslash would begin an escape.
    text = printable(", ".join(names)).replace("\\", "\\\N{WORD JOINER}")
    for markup in _MARKUP:
        text = text.replace(markup, "\N{WORD JOINER}".join(markup))
    return text


def colours(count: int) -> list[str]:
    """No two alike. Past the palette, each turns the hue by the golden angle."""
    more = (
        colorsys.hls_to_rgb(i * 0.382 % 1, (0.3, 0.62, 0.45)[i % 3], 0.6)
        for i in range(count - len(_PALETTE))
    )
    return [*_PALETTE, *("#" + bytes(round(255 * x) for x in rgb).hex() for rgb in more)]


def coloured(field: str, marks: pl.DataFrame, title: str | None, **legend: object) -> Any:
    """A colour for each value of a field, with a legend if it has a title."""
    shown = {"title": title, "symbolOpacity": 1, "labelLimit": 260, "symbolLimit": 60, **legend}
    return altair().Color(
        f"{field}:N",
        sort=TABLE_ORDER,
        scale={"range": colours(marks[field].n_unique())},
        legend=None if title is None else shown,
    )


def states(colours: Mapping[str, str], shown: pl.Series, untested: str = PURPLE) -> dict[str, Any]:
    """A scale of colours, whose legend has "untested" only if some row is."""
    every = {**colours, UNTESTED: untested} if UNTESTED in shown else colours
    return {"domain": list(every), "range": list(every.values())}


def reasons(rows: pl.DataFrame) -> list[pl.Series]:
    """The table's `reason`, if some row has one."""
    return [rows["reason"]] if "reason" in rows.columns and rows["reason"].count() else []


def with_reach(marks: pl.DataFrame, field: str, panel: str) -> pl.DataFrame:
    """With `from` and `to`: the bounds as far as they are drawn.

    A tiny segment's interval would otherwise squeeze all the others into a dot.
    """
    if "lower" not in marks.columns:
        return marks
    value, width = (
        pl.when(x.is_finite()).then(x) for x in (pl.col(field), pl.col("upper") - pl.col("lower"))
    )
    room = pl.max_horizontal(value.max() - value.min(), 1.5 * width.median())
    ends = (value.min() - room).over(panel), (value.max() + room).over(panel)
    return marks.with_columns(
        pl.col("lower").clip(ends[0]).alias("from"), to=pl.col("upper").clip(upper_bound=ends[1])
    )


def tooltip(marks: pl.DataFrame) -> list[str]:
    return [
        f"{name}:{'Q' if t.is_numeric() else 'N'}"
        for name, t in marks.schema.items()
        if name not in ("from", "to")
    ]


def panels(layers: Any, own_scale: str, **fields: str) -> Chart:
    """A row or a column of panels for each value of a field."""
    header = {"labelFontSize": 12, "labelFontWeight": "bold", "labelLimit": 240}
    panel = {"type": "nominal", "sort": TABLE_ORDER, "title": None, "header": header}
    faceted = layers.facet(**{along: {**panel, "field": x} for along, x in fields.items()})
    chart: Chart = faceted.resolve_scale(**{own_scale: "independent"})
    return chart
