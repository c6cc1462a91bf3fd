"""Bins of predicted probability, closed on the right, with 0 in the first."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import Literal

import polars as pl

from polars_metrics._blocks.orderings.quantiles import linear_quantiles, sorted_rows
from polars_metrics._blocks.tally import tally
from polars_metrics._core import options
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, listed, record
from polars_metrics._core.stat import divide

Strategy = Literal["uniform", "quantile"]

MAX_BINS = 10_000
MAX_STREAMING_BINS = 100


def checked_edges(caller: str, edges: object) -> tuple[float, ...] | None:
    """The user's own cuts between bins."""
    if edges is None:
        return None
    most = MAX_STREAMING_BINS - 1
    expected = f"a list of 1 to {most} finite numbers in rising order"
    if isinstance(edges, str | set | dict) or not isinstance(edges, Iterable):
        raise options.invalid(caller, "edges", edges, expected)
    cuts = tuple(options.real(caller, "edges", x) for x in islice(edges, most + 1))
    if not 1 <= len(cuts) <= most or any(a >= b for a, b in pairwise(cuts)):
        raise options.invalid(caller, "edges", list(cuts[:12]), expected)
    return cuts


def rounded_edges(edges: Iterable[float], dtype: pl.DataType) -> pl.Series:
    """As Float64, but in the values' own precision, so that Float32 0.3 is on the edge 0.3."""
    return pl.Series(edges).cast(dtype if dtype.is_float() else pl.Float64).cast(pl.Float64)


@dataclass(frozen=True)
class Bins:
    count: int
    strategy: Strategy
    # The user's own cuts, which take the place of uniform ones.
    cuts: tuple[float, ...] | None = None
    # Edges are rounded to the probability's own dtype, so that Float32 0.3 is on the edge 0.3.
    precision: pl.DataType = field(default_factory=pl.Float64)

    @staticmethod
    def checked(caller: str, n_bins: int, strategy: Strategy, edges: object = None) -> "Bins":
        options.one_of(caller, "strategy", strategy, ("uniform", "quantile"))
        if (cuts := checked_edges(caller, edges)) is not None:
            if strategy != "uniform":
                raise ValueError(f"{caller}: `edges` and `strategy` both set the bins. Keep one.")
            return Bins(len(cuts) + 1, strategy, cuts)
        return Bins(options.whole(caller, "n_bins", n_bins, 1, MAX_BINS), strategy)

    def for_dtype(self, dtype: pl.DataType) -> "Bins":
        return replace(self, precision=dtype) if dtype.is_float() else self

    @property
    def streams(self) -> bool:
        return self.strategy == "uniform" and self.count <= MAX_STREAMING_BINS

    @property
    def ends(self) -> list[float]:
        if self.cuts is not None:
            return [-math.inf, *self.cuts, math.inf]
        return [i / self.count for i in range(self.count + 1)]

    def of(self, p: pl.Expr) -> list[pl.Expr]:
        """For each uniform bin, whether a row is in it."""
        edges = pl.Series(self.ends[1:-1]).cast(self.precision)
        above = [pl.lit(True), *(p > edge for edge in edges), pl.lit(False)]
        return [(a ^ b).alias(f"bin={i}") for i, (a, b) in enumerate(pairwise(above))]

    def table(
        self, rows: Rows, p: pl.Expr, positive: pl.Expr, *, is_amount: bool = False
    ) -> pl.Expr:
        """A List of Struct {lower, upper, weight, predicted, observed}: the sums of filled bins."""
        if not self.streams:
            return rows.scope.hold(self._tallied(rows, p, positive))
        bins = [
            record(
                lower=pl.lit(self.ends[i]),
                upper=pl.lit(self.ends[i + 1]),
                weight=rows.count(within).expr,
                predicted=rows.sum(pl.when(within).then(p).otherwise(0.0)).expr,
                observed=(
                    rows.sum(pl.when(within).then(positive).otherwise(0.0))
                    if is_amount
                    else rows.count(within & positive)
                ).expr,
            )
            for i, within in enumerate(self.of(p))
        ]
        return pl.list(bins).list.filter(item("weight") > 0)

    def _tallied(self, rows: Rows, p: pl.Expr, positive: pl.Expr) -> pl.Expr:
        outcome = positive.cast(pl.Float64)
        steps = pl.int_range(self.count + 1).cast(pl.Float64)
        if self.strategy == "uniform":
            records, edges = rows.gather(value=p, outcome=outcome), divide(steps, self.count)
        else:
            records = sorted_rows(rows, p, outcome=outcome)
            copies = item("weight") / rows.one_copy(item("weight").min())
            edges = linear_quantiles(item("value"), copies, steps, self.count).fill_null(0.0)
        with_edges = records.list.agg(
            record(
                edges=edges.implode(),
                **{name: item(name).implode() for name in ("value", "outcome", "weight")},
            )
        )
        edges, value, outcome, weight = map(listed, ("edges", "value", "outcome", "weight"))
        rounded = edges.cast(self.precision).cast(pl.Float64)
        searched = rounded if self.strategy == "uniform" else edges
        upper = searched.search_sorted(value, "left").clip(1, self.count)
        binned = pl.struct(
            bin=upper,
            lower=edges.gather(upper - 1),
            upper=edges.gather(upper),
            weight=weight,
            predicted=weight * value,
            observed=weight * outcome,
        )
        amounts = ["weight", "predicted", "observed"]
        summed = tally(pl.list(with_edges).list.eval(binned), ["bin"], amounts, ["lower", "upper"])
        return summed.list.eval(pl.element().sort_by(item("bin")))
