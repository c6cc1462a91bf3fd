"""The likelihood-ratio test of each segment's counts against the reference's.

The bins go from the largest to the smallest, and those that expect too few rows are pooled with
their neighbours. Most bins may be absent from a segment, so these are never listed: they are
stretches of the sorted reference, whose running total gives their rows.
"""

from collections.abc import Sequence

import polars as pl

from polars_metrics._tables.drifts.tails import chi_square_tail

# The chi-square distribution needs about this many expected rows in a bin, on each side.
_ENOUGH = 5
# With this many rows for each pair of bins, the reference's noise hardly biases their order.
_WELL_KNOWN = 10
_NOW, _THEN, _N, _M, _PAST = map(pl.col, ("now", "then", "n", "n_reference", "past"))
# A bin's size, for pooling. See `goes_by_reference`.
_OF_SEGMENT = (~pl.col("goes_by_reference")).cast(pl.Int64)
_SIZE = _NOW * _OF_SEGMENT + _THEN
# A pool has the size `_WIDE / _SMALLER`. Whole numbers keep its edges exact.
_WIDE = (_ENOUGH * (_N * _OF_SEGMENT + _M)).cast(pl.Int128)
_SMALLER = pl.min_horizontal(_N, _M).clip(1).cast(pl.Int128)


class _Order:
    """The reference's bins, past after past, each from its largest bin to its smallest."""

    def __init__(self, reference: pl.DataFrame) -> None:
        self._names = reference["bin"].drop_nulls().unique().sort()
        self.bins = reference.with_columns(key=self.key(_THEN)).sort("key")
        self._totals = pl.concat([pl.Series([0]), self.bins["then"].cum_sum()])

    def key(self, size: pl.Expr, name: pl.Expr | None = None) -> pl.Expr:
        """Sorts a bin of any size among them. Ties go by falling name, with null first."""
        name = pl.col("bin") if name is None else name
        names, ranks = pl.lit(self._names), 2 * len(self._names) + 2
        rank = names.search_sorted(name, "left") + names.search_sorted(name, "right")
        rank = pl.when(name.is_null()).then(ranks - 1).otherwise(rank)
        falling = _PAST.cast(pl.Int128) * 2**62 - size.cast(pl.Int128)
        return falling * ranks - rank.cast(pl.Int128)

    def place(self, key: pl.Expr) -> pl.Expr:
        return pl.lit(self.bins["key"]).search_sorted(key, "left").cast(pl.Int64)

    def place_of_size(self, size: pl.Expr) -> pl.Expr:
        """Of the past's first bin that has at most this size."""
        return self.place(self.key(size, pl.when(_PAST < 0).then(pl.lit(""))))

    def rows_before(self, place: pl.Expr) -> pl.Expr:
        return pl.lit(self._totals).gather(place)

    def whole_bins(self, rows: pl.Expr) -> pl.Expr:
        """The last place that has at most so many rows before it."""
        return pl.lit(self._totals).search_sorted(rows, "right").cast(pl.Int64) - 1


def goes_by_reference(is_text: pl.Expr) -> pl.Expr:
    """An aggregate of a past's bins: whether they are pooled by their rows in it alone.

    Which bins pool must not depend on how their rows are split between the two samples. For rare
    categories that takes the rows of both. But where the reference's bins are equal by design, as
    quantiles are, that would put a segment's fullest bins together, and find drift in noise.
    """
    return ~is_text.first() | (_THEN.sum() >= _WELL_KNOWN * pl.len().cast(pl.Int64) ** 2)


def g_test(
    pairs: pl.LazyFrame, segments: pl.LazyFrame, reference: pl.DataFrame, groups: Sequence[str]
) -> pl.LazyFrame:
    """The `p_value` of each of the `segments`, from the bins that occur in it: the `pairs`."""
    order = _Order(reference)
    largest_sparse = ((_WIDE - 1) // _SMALLER).cast(pl.Int64)
    segments = segments.with_columns(first_sparse=order.place_of_size(largest_sparse))
    # A bin that is a pool by itself expects five of the segment's rows, so there are few.
    places = pl.int_ranges(order.place_of_size(_M), "first_sparse")
    absent = (
        segments.select(*groups, place=places)
        .explode("place", empty_as_null=False)
        .join(order.bins.lazy().select("bin", "then", place=pl.int_range(pl.len())), on="place")
        .join(pairs, on=[*groups, "bin"], how="anti", nulls_equal=True)
    )
    pools = [
        absent.select(*groups, "then", now=0),
        pairs.filter(largest_sparse < _SIZE).select(*groups, "then", "now"),
        _sparse_pools(pairs, segments, order, largest_sparse, groups),
    ]
    now, then = _NOW.cast(pl.Float64), _THEN.cast(pl.Float64)
    both, n, m = now + then, now.sum(), then.sum()
    deviance = 2 * pl.sum_horizontal(
        pl.when(x > 0).then(x * (x / (both * x.sum() / (n + m))).log()) for x in (now, then)
    )
    # Williams' correction, for each bin by itself.
    inflation = 1 + pl.sum_horizontal(1 / (6 * (both * x / (n + m)).clip(1)) for x in (n, m))
    p = chi_square_tail((deviance / inflation).sum(), pl.len().cast(pl.Int64) - 1)
    # Rows that fill only one pool can show no difference.
    least = (pl.len() == 1).cast(pl.Float64)
    return pl.concat(pools, how="vertical_relaxed").group_by(groups).agg(p_value=p, least_p=least)


def _sparse_pools(
    pairs: pl.LazyFrame,
    segments: pl.LazyFrame,
    order: _Order,
    largest_sparse: pl.Expr,
    groups: Sequence[str],
) -> pl.LazyFrame:
    """A bin that occurs leaves its place in the reference's order, and enters at a higher one.

    A stretch of absent bins follows each such step, from the place `start` to the place `end`.
    """
    start, end, pool, reached = map(pl.col, ("start", "end", "pool", "reached"))
    carried, no_rows = [*groups, "n", "n_reference", "goes_by_reference"], {"now": 0, "then": 0}
    leaves = pairs.filter(_THEN.is_between(1, largest_sparse))
    enters = pairs.filter(largest_sparse >= _SIZE)
    steps = [
        segments.select(*carried, **no_rows, key=None, at="first_sparse", skips=0),
        *(
            rows.with_columns(key=order.key(size), **counts).select(
                *carried, "now", "then", "key", at=order.place(pl.col("key")), skips=skips
            )
            for rows, size, counts, skips in [(leaves, _THEN, no_rows, 1), (enters, _SIZE, {}, 0)]
        ),
    ]
    last = order.place_of_size(_M * 0)
    stretch = order.rows_before(end) - order.rows_before(start)
    walked = (
        pl.concat(steps, how="vertical_relaxed")
        .sort("key", "skips")
        .with_columns(start=pl.col("at") + pl.col("skips"), end=pl.col("at").shift(-1).over(groups))
        .with_columns(end.fill_null(last))
        .with_columns(stretch=stretch)
        .with_columns(
            reached=(_SIZE + pl.col("stretch")).cum_sum().over(groups) - pl.col("stretch")
        )
        .cache()
    )

    def pool_of(rows: pl.Expr) -> pl.Expr:
        return ((rows.cast(pl.Int128) * _SMALLER - 1) // _WIDE).cast(pl.Int64)

    def rows_before(pool: pl.Expr) -> pl.Expr:
        room = (pool.cast(pl.Int128) * _WIDE // _SMALLER).cast(pl.Int64) - reached
        return order.rows_before(order.whole_bins(order.rows_before(start) + room).clip(start, end))

    crossed = pl.int_ranges(pool_of(reached + 1), pool_of(reached + pl.col("stretch")) + 1)
    pieces = [
        walked.filter(_NOW > 0).select(*groups, "then", "now", pool=pool_of(reached)),
        walked.filter(start < end)
        .with_columns(pool=crossed)
        .explode("pool", empty_as_null=False)
        .select(*groups, then=rows_before(pool + 1) - rows_before(pool), now=0, pool=pool),
    ]
    summed = pl.concat(pieces, how="vertical_relaxed").group_by(*groups, "pool")
    return summed.agg(_THEN.sum(), _NOW.sum()).filter(_NOW + _THEN > 0).drop("pool")
