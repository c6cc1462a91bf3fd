"""The chart of a gate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from polars_metrics._charts.common import (
    BLUE,
    GREY,
    INK,
    PURPLE,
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
from polars_metrics._charts.tables import dots, segment_axis, segments_of
from polars_metrics._tables.outputs import keys_of

if TYPE_CHECKING:
    from polars_metrics._charts.common import Chart

_STATUSES = {"pass": BLUE, "unclear": GREY, "fail": RED, "untested": PURPLE}
_SHOWN = ("metric", "value", "difference", "bound", "margin", "status", "reason", "n", "n_needed")
# An interval that is cut short still reaches this many margins from 0, to show that it crosses.
_PAST_MARGIN = 1.5


def gate(table: Table, *, baseline: str | None = None) -> Chart:
    """Draw each difference with a line to its bound, against the margin, coloured by status.

    A row passes if its whole line lies on the better side of the black margin. An untested row
    shows its reason.

    Parameters
    ----------
    table
        The result of `pm.gate`.
    baseline
        The name of the baseline, or a word such as "target", for the axis.
    """
    rows, alt = collected("gate", table, "the result of pm.gate", ("model", *_SHOWN)), altair()
    models = labels(rows, ["model"]).unique()
    keys = keys_of(rows, "gate") + ["model"] * (len(models) > 1)
    title = f"{models[0] if len(models) == 1 else 'model'} minus {baseline or 'baseline'}"
    marks = _placed(rows.select(_SHOWN).with_columns(segment=segments_of(rows, keys)))
    chart = chart_of("gate", marks)
    scale = {"domain": list(_STATUSES), "range": list(_STATUSES.values())}
    lines = chart.encode(y=segment_axis(keys))
    base = lines.encode(color=alt.Color("status:N", scale=scale))
    zero = chart.transform_aggregate(marks="count()").mark_rule(color="#cccccc")
    # A relative margin differs from row to row, so each row has its own piece of the line.
    margins = lines.mark_tick(color=INK, opacity=1, thickness=2, size=17).encode(x="limit:Q")
    found = dots(base, "difference", marks, heading(title))
    layers = zero.encode(x=alt.datum(0)) + margins + found
    return panels(layers.properties(width=260, height={"step": 17}), "x", column="metric")


def _placed(marks: pl.DataFrame) -> pl.DataFrame:
    """With the ends of each line, and `limit`: the margin, on the side where the bounds lie."""
    difference, bound, limit = map(pl.col, ("difference", "bound", "limit"))
    worse_side = (bound - difference).sign().fill_nan(None).sum().sign().over("metric")
    is_tested = pl.col("status") != "untested"
    marks = marks.with_columns(
        difference=pl.when(is_tested).then(difference),
        limit=pl.when(is_tested & ((worse_side != 0) | (pl.col("margin") == 0))).then(
            worse_side * pl.col("margin")
        ),
        lower=pl.when(is_tested).then(pl.min_horizontal(difference, bound)),
        upper=pl.when(is_tested).then(pl.max_horizontal(difference, bound)),
    )
    past = (_PAST_MARGIN * limit).clip("lower", "upper")
    return with_reach(marks, "difference", "metric").with_columns(
        pl.min_horizontal("from", past), pl.max_horizontal("to", past)
    )
