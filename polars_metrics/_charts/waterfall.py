"""The waterfall from a metric's earlier value to its later one."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_metrics._charts.common import (
    INK,
    TABLE_ORDER,
    Table,
    altair,
    chart_of,
    collected,
    heading,
    panels,
    reasons,
)
from polars_metrics._charts.labels import labels
from polars_metrics._core import options
from polars_metrics._tables.outputs import keys_of, optional_outputs

if TYPE_CHECKING:
    from polars_metrics._charts.common import Chart

_PARTS = ("mix", "within")
# Light enough for an interval to show on them.
_COLOURS = ["#e69f00", "#56b4e9"]
_NEEDS = ("share_before", "value_before", "value", *_PARTS, "lower", "upper")
_SCHEMA = dict.fromkeys(("model", "step", "label", "part", "text"), pl.String)
_SCHEMA_OF_NUMBERS = dict.fromkeys(("amount", "start", "end", "lower", "upper"), pl.Float64)


def explain_change(table: Table, *, top: int = 8) -> Chart:
    """Draw a waterfall: each segment's `mix`, and then each one's `within` with its interval.

    With the row of totals, it runs from the metric's earlier value to its later one. Without that
    row, it starts at 0 and ends at the change.

    Parameters
    ----------
    table
        The result of `pm.explain_change`.
    top
        How many segments have bars of their own, for each part. The smaller ones share a bar.
    """
    top = options.whole("plot.explain_change", "top", top, 1, 1000)
    rows = collected("explain_change", table, "the result of pm.explain_change", _NEEDS)
    keys = keys_of(rows, "explain_change")
    has_models, has_total = "model" in rows.columns, "is_total" in optional_outputs(rows)
    doubts = [heading(x) for found in reasons(rows) for x in found.drop_nulls().unique().sort()]
    rows = rows.select(*_NEEDS, is_total="is_total" if has_total else False).with_columns(
        segment=labels(rows, keys), model=labels(rows, ["model"] * has_models)
    )
    models = rows.partition_by("model", maintain_order=True)
    steps = [step for own in models for step in _steps(own, top)]
    marks = pl.DataFrame(steps, schema={**_SCHEMA, **_SCHEMA_OF_NUMBERS})
    layers = _layers(_with_room(marks), heading(*keys), "value" if has_total else "change")
    if has_models:
        layers = panels(layers, "y", row="model").resolve_scale(x="independent", y="independent")
    note = {"text": doubts, "fontSize": 10, "fontStyle": "italic", "fontWeight": "normal"}
    chart: Chart = layers.properties(title=note) if doubts else layers
    return chart


def _steps(rows: pl.DataFrame, top: int) -> list[dict[str, Any]]:
    """One model's bars, between a mark for each end."""
    whole, segments = rows.filter("is_total"), rows.remove("is_total")
    level, steps = whole["value_before"][0] if len(whole) else 0.0, list[dict[str, Any]]()

    def add(label: str, part: str, text: str, **numbers: float | None) -> None:
        step = {"model": rows["model"][0], "step": f"{len(steps)} {label}", "label": label}
        steps.append({**step, "part": part, "text": text, **numbers})

    if not all(x is not None and math.isfinite(x) for x in (level, *segments["mix"])):
        add("(change)", "whole", "undefined", start=0, end=0)
        return steps
    if len(whole):
        add("(before)", "whole", f"{level:.4g}", amount=level, start=level, end=level)
    # The labels have three digits of the largest part, so that a trifle reads as one.
    largest = max(abs(x) for part in _PARTS for x in (*segments[part], 0.0))
    places = 2 - math.floor(math.log10(largest)) if largest else 0
    for part in _PARTS:
        by_size = segments.sort(pl.col(part).abs(), descending=True, maintain_order=True)
        shown = top if len(by_size) > top + 1 else len(by_size)
        bars = by_size.head(shown).select("segment", part, "lower", "upper").rows()
        if len(others := by_size[part][shown:]):
            bars.append((f"({len(others):,} others)", others.sum(), None, None))
        for label, amount, lower, upper in bars:
            bounds = {"lower": lower, "upper": upper} if part == "within" else {}
            end, rounded = level + amount, round(amount, places)
            text = f"{rounded:+.3g}" if rounded else "≈ 0" if amount else "0"
            add(label, part, text, amount=amount, start=level, end=end, **bounds)
            level = end
    name = "(after)" if len(whole) else "(change)"
    add(name, "whole", f"{level:.4g}", amount=level, start=level, end=level)
    return steps


def _with_room(marks: pl.DataFrame) -> pl.DataFrame:
    """With `from` and `to`, where an interval is drawn, and `right`, where the text begins."""
    start, ends = pl.col("start"), pl.col("start", "end")
    marks = marks.with_columns((start + pl.col("lower")).alias("from"), to=start + pl.col("upper"))
    return marks.with_columns(right=pl.max_horizontal(ends, "to"))


def _layers(marks: pl.DataFrame, keys: str, title: str) -> Any:
    alt = altair()
    # A segment has two bars, so a step's name begins with its place, which the axis leaves out.
    axis = {"labelExpr": "slice(datum.value, indexof(datum.value, ' ') + 1)", "labelLimit": 260}
    base = chart_of("explain_change", marks).encode(
        y=alt.Y("step:N", sort=TABLE_ORDER, title=keys, axis=axis),
        tooltip=["label:N", "part:N", "amount:Q", "lower:Q", "upper:Q"],
    )
    x = alt.X("start:Q", title=title, scale={"zero": False, "padding": 12}, axis={"tickCount": 6})
    scale = {"domain": list(_PARTS), "range": _COLOURS}
    bars = base.transform_filter("datum.part !== 'whole'").mark_bar(height=12)
    bars = bars.encode(x=x, x2="end:Q", color=alt.Color("part:N", scale=scale, title=None))
    is_end = "datum.part === 'whole' && isValid(datum.amount)"
    ends = base.transform_filter(is_end).mark_point(filled=True, color=INK, opacity=1, size=70)
    rules = base.transform_filter("isValid(datum.from) && isValid(datum.to)").mark_rule(color=INK)
    texts = base.mark_text(align="left", dx=7, fontSize=10, color=INK)
    layers = bars + ends.encode(x=x) + rules.encode(x="from:Q", x2="to:Q")
    layers += texts.encode(x="right:Q", text="text:N")
    return layers.properties(width=380, height={"step": 17})
