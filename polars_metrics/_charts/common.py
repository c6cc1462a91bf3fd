"""What the charts share. Users' names and labels reach a chart only as values and titles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from polars_metrics._core.columns import column

if TYPE_CHECKING:
    import altair as alt

    Chart: TypeAlias = alt.Chart | alt.LayerChart | alt.FacetChart

Table: TypeAlias = pl.DataFrame | pl.LazyFrame

MAX_MARKS = 50_000
# Sorts an axis, a legend or panels as the table is sorted.
TABLE_ORDER = {"field": "order", "op": "min"}


def altair() -> Any:
    try:
        import altair
    except ImportError as missing:
        raise ImportError(
            "polars_metrics.plot needs Altair. Run `pip install altair`, or install "
            "polars_metrics with its `plot` extra."
        ) from missing
    return altair


def collected(caller: str, table: Table, source: str, needs: Sequence[str]) -> pl.DataFrame:
    if absent := [name for name in needs if name not in table.collect_schema()]:
        raise ValueError(f"plot.{caller}: the table has no column {absent[0]!r}. Pass {source}.")
    return table.lazy().collect()


def label(keys: Sequence[str]) -> pl.Expr:
    """Some columns as one text."""
    texts = [column(key).cast(pl.String).fill_null("null") for key in keys]
    return pl.concat_str(texts, separator=", ") if texts else pl.lit("all")


def chart_of(caller: str, marks: pl.DataFrame) -> Any:
    """A chart that carries its own data, which JSON could not hold with NaN or inf in it."""
    if len(marks) > MAX_MARKS:
        raise ValueError(
            f"plot.{caller}: {len(marks):,} marks are past the limit of {MAX_MARKS:,}. "
            "Filter the table to fewer segments first."
        )
    floats = pl.col(pl.Float64)
    finite = marks.with_columns(pl.when(floats.is_finite()).then(floats))
    return altair().Chart({"values": finite.with_row_index("order").to_dicts()})
