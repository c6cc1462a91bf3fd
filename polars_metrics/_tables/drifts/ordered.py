"""The numbers of a reference column: past after past, and in order within each."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from polars_metrics._blocks.orderings.quantiles import between
from polars_metrics._tables.drifts.pasts import PAST

_EDGE = pl.col("edge")


class Ordered:
    """A past and a place among all the numbers make one integer, so one search serves all pasts."""

    def __init__(self, column: pl.Series, of_rows: Sequence[pl.Series], count: int) -> None:
        # NumPy sorts several times as fast. It takes null as NaN, which goes last.
        given = column.to_numpy()
        order = np.argsort(given) if of_rows else np.arange(0)
        whole = given[order] if of_rows else np.sort(given)
        whole = whole[: np.searchsorted(whole, np.nan)]
        places, self._stride = np.arange(len(whole)), len(whole) + 1
        pasts = [x.to_numpy() for x in of_rows]
        codes, values = places, whole
        if pasts:
            coded = (x[order[: len(whole)]] * self._stride + places for x in pasts)
            codes = np.sort(np.concatenate([places, *coded]))
            values = whole[codes % self._stride]
        self._whole, self._codes, self.values = map(pl.Series, (whole, codes, values))
        ends = np.searchsorted(codes, np.arange(count + 1) * self._stride)
        # Of each past: where its numbers start, how many there are, and how many are missing.
        self.starts, self.sizes = ends[:-1], np.diff(ends)
        self.missing = sum(np.bincount(x, minlength=count) for x in pasts) - self.sizes
        self.missing[0] = len(given) - len(whole)

    @property
    def pasts(self) -> pl.Series:
        """Of each of the `values`."""
        return (self._codes // self._stride).alias("past")

    @property
    def spreads(self) -> pl.Series:
        """The standard deviation of each past, or 0 if it has none."""
        numbers = pl.DataFrame({"past": self.pasts, "x": self.values})
        found = numbers.group_by("past").agg(pl.col("x").std().fill_null(0))
        return pl.zeros(len(self.sizes), eager=True).scatter(found["past"], found["x"])

    def rank(self, x: pl.Expr, side: Literal["left", "right"]) -> pl.Expr:
        """How many numbers of the row's past are below `x`, or for "right" at most `x`."""
        place = pl.lit(self._whole).search_sorted(x, side).cast(pl.Int64)
        if len(self.sizes) == 1:
            return place
        found = pl.lit(self._codes).search_sorted(PAST * self._stride + place, "left")
        return found.cast(pl.Int64) - of_past(self.starts)

    def bins(self, x: pl.Expr, edges: pl.DataFrame) -> tuple[pl.Expr, pl.DataFrame]:
        """The bin of `x` in the row's past, and {past, bin, then} with the reference's counts."""
        pasts = np.arange(len(self.sizes))
        ends = [
            edges.select("past", end=self.rank(_EDGE, "right")),
            pl.DataFrame({"past": pasts, "end": self.sizes}),
        ]
        end, is_first = pl.col("end"), PAST.ne_missing(PAST.shift())
        row = pl.int_range(pl.len())
        counts = (
            pl.concat(ends)
            .sort("past", maintain_order=True)
            .select(
                "past",
                bin=row - pl.when(is_first).then(row).forward_fill(),
                then=pl.when(is_first).then(end).otherwise(end.diff()),
            )
        )
        missing = pl.DataFrame({"past": pasts, "then": self.missing})
        # `bin_intervals` is the search that streams.
        distinct = edges["edge"].unique().sort()
        place = x.bin_intervals(distinct, labels=False, right_closed=True).cast(pl.Int64)
        if len(pasts) > 1:
            stride = len(distinct) + 1
            codes = edges["past"] * stride + distinct.search_sorted(edges["edge"], "left")
            found, first = (
                (PAST * stride + at).bin_intervals(codes, labels=False, right_closed=True)
                for at in (place, 0)
            )
            place = (found - first).cast(pl.Int64)
        return pl.when(x.is_not_nan()).then(place), pl.concat([counts, missing], how="diagonal")

    def edges(self, n_bins: int) -> pl.DataFrame:
        """{past, edge}: the inner quantiles, and an edge on each side of a common value."""
        filled, values = np.flatnonzero(self.sizes), self.values.to_numpy()
        past = np.repeat(filled, n_bins - 1)
        start, size = self.starts[past], self.sizes[past]
        first, part = np.divmod(np.tile(np.arange(1, n_bins), len(filled)) * (size - 1), n_bins)
        below, above = values[start + first], values[start + np.minimum(first + 1, size - 1)]
        sides = pl.DataFrame({"past": past, "below": below, "above": above, "part": part * 1.0})
        edge = between(pl.col("below"), pl.col("above"), pl.col("part"), n_bins)
        # A value is common if it repeats and fills a bin's share. Its run then covers a quantile's
        # neighbour, so no other value need be counted.
        near = sides.select("past", edge="below").vstack(sides.select("past", edge="above"))
        repeats = self.rank(_EDGE, "right") - self.rank(_EDGE, "left")
        common = near.filter(repeats >= 2, repeats * n_bins >= of_past(self.sizes))
        just_below = common.with_columns(edge=np.nextafter(common["edge"].to_numpy(), -np.inf))
        edges = pl.concat([sides.select("past", edge=edge), common, just_below])
        return edges.unique().sort("past", "edge")


def of_past(values: object) -> pl.Expr:
    """For each row, the entry of its past."""
    return pl.lit(pl.Series(np.asarray(values))).gather(PAST)
