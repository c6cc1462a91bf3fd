"""As much of each table as a reader can take in, under the names of `Report.tables`."""

import polars as pl

from polars_metrics._charts.curves import thinned
from polars_metrics._report.review import Review
from polars_metrics._report.subject import MOST_PERIODS, Name

MOST_SEGMENTS, MOST_FEATURES = 20, 30
AXES = {
    "roc_curve": ("fpr", "tpr"),
    "pr_curve": ("recall", "precision"),
    "gain_curve": ("share", "gain"),
    "calibration_curve": ("predicted", "observed"),
}


def title_of(name: Name) -> str:
    kind, key = name
    return "overall" if name == ("scores", None) else kind if key is None else f"{kind} by {key}"


def shown_tables(review: Review) -> dict[Name, pl.DataFrame]:
    shown = {name: _shown(review, name, table) for name, table in review.tables.items()}
    return {k: x for k, x in shown.items() if len(x) or k[0].startswith("worst")}


def published(name: Name, table: pl.DataFrame) -> pl.DataFrame:
    """Without the columns that only the report reads, and with the key under its own name."""
    table = table.drop("size", strict=False)
    if name[1] is None:
        return table
    key = table["key"].alias(name[1] if name[1] not in table.columns[1:] else "key")
    return table.drop("key").insert_column(0, key)


def _shown(review: Review, name: Name, table: pl.DataFrame) -> pl.DataFrame:
    kind, key = name
    if kind in AXES:
        return thinned(table.drop_nulls(), kind, *AXES[kind]).select("model", *AXES[kind])
    if kind == "explain_change":
        return table.filter((pl.int_range(pl.len()) < MOST_SEGMENTS) | pl.col("is_total"))
    if kind == "actual_vs_expected":
        order = pl.struct(pl.col("verdict").str.starts_with("too"), "n").rank(
            "ordinal", descending=True
        )
        return table.filter(order.over("model", "feature") <= MOST_SEGMENTS)
    if kind == "classes":
        return table.filter(pl.int_range(pl.len()).over("model") < MOST_SEGMENTS)
    if kind == "drift":
        ranked = table.sort("drifted", "value", descending=True, nulls_last=True)["column"]
        kept = ranked.unique(maintain_order=True).head(MOST_FEATURES).implode()
        table = table.filter(pl.col("column").is_in(kept))
    if key is None:
        return table
    return table.filter(
        pl.col("key").is_in(_segments(review, key, table).implode(), nulls_equal=True)
    )


def _segments(review: Review, key: str, table: pl.DataFrame) -> pl.Series:
    """The latest periods, or else the segments that did worse and then the largest."""
    if key == review.subject.time:
        return table["key"].unique(maintain_order=True).tail(MOST_PERIODS)
    tests = [x for (_, k), x in review.tables.items() if k == key and "verdict" in x]
    worse = [x.filter(verdict="worse").sort("p_value")["key"] for x in tests]
    # Each table's clearest case first, so that no table loses all of its own.
    ranked = [*(x.head(1) for x in worse), *worse]
    ranked.append(
        review.tables["scores", key].sort("size", descending=True, maintain_order=True)["key"]
    )
    dtype = table["key"].dtype
    return pl.concat(x.cast(dtype) for x in ranked).unique(maintain_order=True).head(MOST_SEGMENTS)
