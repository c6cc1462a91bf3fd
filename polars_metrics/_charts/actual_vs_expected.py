"""The chart of actual against expected."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from polars_metrics._charts.common import (
    INK,
    RED,
    TABLE_ORDER,
    Table,
    altair,
    chart_of,
    collected,
    colours,
)

if TYPE_CHECKING:
    from polars_metrics._charts.common import Chart

_SHOWN = ("feature", "segment", "model", "n", "weight", "actual", "expected", "lower", "upper")
_SHOWN_TOO = ("verdict", "reason")
# The heaviest bin's bar takes this share of a panel's height.
_BARS = 0.25
_WIDTH, _HEIGHT = 260, 200


def actual_vs_expected(table: Table) -> Chart:
    """Draw a panel for each feature: the actual mean with its interval, and each model's mean.

    Grey bars show each bin's weight, and a ring marks a prediction that is clearly off. Where the
    models score different rows, each has its own line of actuals.

    Parameters
    ----------
    table
        The result of `pm.actual_vs_expected`.
    """
    caller, shown, alt = "actual_vs_expected", [*_SHOWN, *_SHOWN_TOO], altair()
    rows = collected(caller, table, "the result of pm.actual_vs_expected", shown).select(shown)
    weight, models = pl.col("weight"), rows["model"].n_unique()
    marks = rows.with_columns(
        bar=_HEIGHT * (1 - _BARS * weight / weight.max().over("feature")),
        line=pl.format("expected by {}", "model"),
    )
    lines = ["actual", *marks["line"].unique(maintain_order=True)]
    palette = [INK, *colours(models)[:models]]
    axis = {"title": None, "labelAngle": -40, "labelLimit": 140}
    base = chart_of(caller, marks).encode(
        x=alt.X("segment:N", sort=TABLE_ORDER, axis=axis),
        detail="model:N",
        tooltip=[f"{name}:{'Q' if rows[name].dtype.is_numeric() else 'N'}" for name in shown],
    )
    # The bars are placed in pixels, so that they leave the scale of the means alone.
    bars = base.mark_bar(color="#e3e3e3").encode(
        y=alt.Y("bar:Q", scale=None, axis=None, stack=None), y2=alt.value(_HEIGHT)
    )
    scale = {"zero": False, "range": [_HEIGHT * (1 - _BARS), 0]}

    def mean(field: str) -> object:
        return alt.Y(f"{field}:Q", scale=scale, title="mean")

    colour = alt.Color("line:N", sort=None, scale={"range": palette[: len(lines)]}, title=None)
    actual = base.transform_calculate(line="'actual'").encode(color=colour)
    expected = base.encode(y=mean("expected"), color=colour)
    is_off = alt.FieldOneOfPredicate(field="verdict", oneOf=["too high", "too low"])
    layers = alt.layer(
        bars,
        actual.mark_rule().encode(y=mean("lower"), y2="upper:Q"),
        actual.mark_line(point=True, strokeWidth=1).encode(y=mean("actual")),
        expected.mark_line(point=True, strokeWidth=1.5),
        base.transform_filter(is_off).mark_point(color=RED, size=160).encode(y=mean("expected")),
    )
    header = {"labelFontSize": 12, "labelFontWeight": "bold", "labelLimit": 240}
    panel = alt.Facet("feature:N", sort=TABLE_ORDER, title=None, header=header)
    faceted = layers.properties(width=_WIDTH, height=_HEIGHT).facet(panel, columns=3)
    chart: Chart = faceted.resolve_scale(x="independent", y="independent")
    return chart
