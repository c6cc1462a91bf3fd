"""Weighted reductions over the rows that a metric counts.

A term's `alias` is its name in stored sums, for good. Products and powers are named by their parts.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._core.scope import ByCell, Scope, record
from polars_metrics._core.stat import ONE, ZERO, Slope, Stat, add_up, nonzero

# No sum of such weights overflows.
_HEAVIEST = 1e290


@dataclass(frozen=True, eq=False)
class Rows:
    """One group's rows. Terms are written for all rows: reductions leave out the uncounted."""

    scope: Scope
    counted: pl.Expr
    weight: pl.Expr | None = None
    # Up to this many known classes are counted as sums, which stream. The query grows with them.
    most_streamed_classes: int = 32
    # Whether a test will line up two models' values row by row.
    is_paired: bool = False
    # Whether a weight of 3 stands for three copies of the row. A sampling weight does not.
    has_copies: bool = True

    @property
    def unweighted(self) -> "Rows":
        return replace(self, weight=None)

    def one_copy(self, lightest: pl.Expr) -> pl.Expr:
        """The weight that counts as one row: 1, or the lightest where weights cannot be copies."""
        return lightest.clip(upper_bound=1.0) if self.has_copies else lightest

    def masked(self, term: pl.Expr) -> pl.Expr:
        """Null outside the counted rows. Unlike `filter`, this streams and broadcasts."""
        return pl.when(self.counted).then(term)

    def weighted(self, term: pl.Expr) -> pl.Expr:
        return self.masked(term if self.weight is None else self.weight * term)

    def how_many(self, condition: pl.Expr) -> pl.Expr:
        """The number of rows, counted or not, that meet a condition."""
        return self.scope.reduce(_count(condition))

    def any(self, condition: pl.Expr) -> pl.Expr:
        return self.how_many(self.counted & condition) > 0

    def min(self, term: pl.Expr) -> pl.Expr:
        return self.scope.reduce(self.masked(term).min())

    def max(self, term: pl.Expr) -> pl.Expr:
        return self.scope.reduce(self.masked(term).max())

    @property
    def size(self) -> pl.Expr:
        """The number of counted rows, whatever their weights."""
        return self.how_many(self.counted).cast(pl.Float64)

    @property
    def total(self) -> Stat:
        """The weight of all counted rows. It is NaN if a weight is bad, which saves a pass."""
        if self.weight is None:
            return Stat.of_sum(ONE, self.size)
        is_valid = self.weight.is_between(0, _HEAVIEST)
        weight = pl.when(is_valid).then(self.weight).otherwise(math.nan).alias("weights")
        return Stat.of_sum(ONE, self.scope.reduce(self.masked(weight).sum()))

    def sum(self, term: pl.Expr) -> Stat:
        return Stat.of_sum(term, self.scope.reduce(self.weighted(term).sum()))

    def sums(self, term: pl.Expr, parts: Sequence[pl.Expr]) -> list[Stat]:
        """The sum of a term in each of some parts, which between them hold each row once."""
        whole, partition = self.weighted(term), object()
        sums = [self.scope.reduce(pl.when(p).then(whole).otherwise(0.0).sum()) for p in parts[:-1]]
        # The last part is the whole less the others. Summing the term itself makes Polars
        # compute it once for all the parts.
        sums.append(self.sum(term).expr - add_up([ZERO, *sums]))
        return [
            Stat.of_sum(pl.when(part).then(term).otherwise(0.0), value, within={partition: place})
            for place, (part, value) in enumerate(zip(parts, sums, strict=True))
        ]

    def count(self, condition: pl.Expr, within: Mapping[object, object] | None = None) -> Stat:
        """The weight of the counted rows that meet a condition."""
        if self.weight is None:
            count = self.how_many(self.counted & condition).cast(pl.Float64)
        else:
            count = self.scope.reduce(
                pl.when(self.counted & condition).then(self.weight).otherwise(0.0).sum()
            )
        return Stat.of_sum(condition, count, is_condition=True, within=within)

    def proportion(self, condition: pl.Expr) -> Stat:
        return self.count(condition).share_of(self.total)

    def mean(self, term: pl.Expr) -> Stat:
        if self.weight is not None:
            return self.sum(term) / self.total
        mean = self.scope.reduce(self.masked(term).mean())

        def gradient() -> list[Slope]:
            n = nonzero(self.size)
            return [Slope(term, mean * n, 1 / n), Slope(ONE, n, -mean / n)]

        return Stat.of_term(term, mean, gradient)

    def mean_loss(self, loss: pl.Expr) -> Stat:
        """The mean of a term that is at least 0, NaN where any input is, and else never NaN.

        The mean then shows a NaN by itself, which saves the pass that would look for one.
        """
        mean = self.mean(loss)
        return replace(mean, saw_nan=mean.expr.is_nan())

    def gather(self, **terms: pl.Expr) -> pl.Expr:
        """For `scope.hold`: the counted rows, as a List of Struct {*terms, weight}."""
        weight = self.masked(ONE if self.weight is None else self.weight)
        return record(**terms, weight=weight).filter(self.counted).implode()

    def column(self, term: pl.Expr, mask: pl.Expr | None = None) -> pl.Expr:
        """A List of a term in the counted rows, or in some of them, in their order."""
        mask = self.counted if mask is None else mask
        return self.scope.hold(pl.when(mask).then(term).filter(mask).implode())

    def cell_keys(self, key: pl.Expr) -> pl.Expr:
        """A List of the cluster or time of each counted row, or of each cell that has one."""
        return self._by_cell(key, None)

    def cell_sums(self, term: pl.Expr) -> pl.Expr:
        """A List of the weighted sum of a term, in step with `cell_keys`."""
        weighted = term if self.weight is None else self.weight * term
        return self._by_cell(weighted, self.masked(weighted).sum())

    def _by_cell(self, term: pl.Expr, entry: pl.Expr | None) -> pl.Expr:
        by_row = self.masked(term).filter(self.counted).implode()
        return self.scope.hold(by_row, ByCell(_count(self.counted), entry))

    def as_count(self, weight: pl.Expr) -> pl.Expr:
        return weight.cast(pl.Int64) if self.weight is None else weight


def _count(condition: pl.Expr) -> pl.Expr:
    # `False | null` is null, so this counts the true rows. Past 2^32 of them `count` raises,
    # where a Boolean `sum` would wrap.
    return (condition | pl.lit(None, pl.Boolean)).count()
