"""Grouping that is cheap where each group's rows lie together, as a run's queries mostly do."""

from collections.abc import Mapping, Sequence

import polars as pl

_STRETCH, _ARE_ADJACENT = "stretch of rows", "are adjacent"


def group_rows(
    frame: pl.LazyFrame,
    keys: Sequence[str],
    columns: Mapping[str, pl.Expr],
    aggregates: Sequence[pl.Expr],
) -> pl.LazyFrame:
    """Like `frame.with_columns(columns).group_by(keys).agg(aggregates)`.

    Adjacent groups are cut out of each batch as it passes, with no hash table and no copy of the
    whole frame. The data decides which of the two plans gets the rows, and the other gets none.
    """
    # It rises wherever a key changes.
    stretch = pl.sum_horizontal(pl.col(key).rle_id() for key in keys).alias(_STRETCH)
    starts = pl.col(_STRETCH).ne_missing(pl.col(_STRETCH).shift())
    # Scattered groups are seen from their many stretches, far sooner than by comparing those.
    are_few = pl.col(_STRETCH).max() // len(keys) < pl.len() // 2
    # Equal keys have equal hashes, so a collision can only choose the slower plan.
    firsts = pl.struct(keys).filter(starts & are_few).hash()
    are_adjacent = are_few & (firsts.n_unique() == firsts.len())
    frame = frame.with_columns(stretch).with_columns(are_adjacent.alias(_ARE_ADJACENT)).cache()
    adjacent = (
        frame.filter(_ARE_ADJACENT)
        .with_columns(pl.col(_STRETCH).set_sorted(), **columns)
        .group_by(_STRETCH)
        .agg(*(pl.col(key).first() for key in keys), *aggregates)
        .drop(_STRETCH)
    )
    scattered = frame.remove(_ARE_ADJACENT).with_columns(**columns).group_by(keys).agg(aggregates)
    return pl.concat([adjacent, scattered])
