"""The distances between ratings, summed within each unit and over the whole group."""

from dataclasses import dataclass

import polars as pl

from polars_metrics._blocks.by_row import sum_of_rows, with_influence
from polars_metrics._blocks.ratings import Ratings
from polars_metrics._blocks.tally import tally
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, listed, record
from polars_metrics._core.stat import Stat


@dataclass(frozen=True, eq=False)
class Disagreement:
    """Mean distances between two ratings."""

    # Of one unit, by different raters.
    observed: Stat
    # Drawn from all the group's ratings, with replacement. It is null where all are the same.
    by_chance: Stat


def nominal(rows: Rows, ratings: Ratings) -> Disagreement:
    """The distance is 1 between ratings that differ."""
    size, flat = rows.sum(ratings.size), _flat(rows, ratings)
    if rows.weight is None:
        counts = rows.column(ratings.values).list.eval(_entries().unique_counts().cast(pl.Float64))
    else:
        counts = tally(flat, ["value"], ["weight"]).list.eval(item("weight"))
    counts = rows.scope.bind(counts)
    alike = rows.scope.bind(counts.list.agg(((pl.element() / pl.element().sum()) ** 2).sum()))

    def influence() -> pl.Expr:
        share = item("weight").sum().over(item("value")) / item("weight").sum()
        shares = flat.list.eval(record(unit=item("unit"), share=share))
        by_unit = tally(shares, ["unit"], ["share"]).list.eval(item("share"))
        return (rows.column(ratings.size) * alike - by_unit) * (2 / size.expr)

    by_chance = with_influence(rows, 1 - alike, influence).null_if(counts.list.len() < 2)
    return Disagreement(rows.sum(ratings.unlike_pairs / (ratings.size - 1)) / size, by_chance)


def interval(rows: Rows, ratings: Ratings) -> Disagreement:
    """The distance is the squared difference, whose mean over pairs is twice a variance."""
    values, each = ratings.values, ratings.size
    size, variance, mean = rows.sum(each), values.list.var(), values.list.mean()
    # About the group's mean, which an offset cannot cost any digits.
    apart = rows.scope.bind(rows.column(mean) - (rows.sum(each * mean) / size).expr)
    squares = sum_of_rows(rows, apart * apart * rows.column(each)) + rows.sum((each - 1) * variance)
    is_constant = rows.min(values.list.min()) == rows.max(values.list.max())
    by_chance = (2 * squares / size).null_if(is_constant)
    return Disagreement(2 * rows.sum(each * variance) / size, by_chance)


def ordinal(rows: Rows, ratings: Ratings) -> Disagreement:
    """The distance is the squared difference of the mid-ranks among all the group's ratings.

    A rank moves with the other rows, so these have no gradient and an interval resamples.
    """
    value, weight, rank, size = item("value"), item("weight"), item("rank"), item("size")
    if rows.weight is None:
        middle = (value.rank("average") - 0.5) / value.len()
    else:
        up_to = weight.sort_by(value).cum_sum()
        below = up_to.shift(1, fill_value=0.0).gather(value.rank("min") - 1)
        middle = (below + up_to.gather(value.rank("max") - 1)) / (2 * weight.sum())
    ranked = _flat(rows, ratings).list.eval(pl.element().struct.with_fields(rank=middle))
    ranked = rows.scope.bind(ranked)

    def twice_the_mean(term: pl.Expr) -> Stat:
        return Stat(rows.scope.bind(ranked.list.agg(2 * (weight * term).sum() / weight.sum())))

    within = (rank - rank.mean().over(item("unit"))) ** 2 * size / (size - 1)
    is_constant = ranked.list.agg(rank.min() == rank.max()).fill_null(True)
    by_chance = twice_the_mean((rank - 0.5) ** 2).null_if(is_constant)
    return Disagreement(twice_the_mean(within), by_chance)


def _entries() -> pl.Expr:
    return pl.element().explode(empty_as_null=False)


def _flat(rows: Rows, ratings: Ratings) -> pl.Expr:
    """A List of Struct {value, unit, weight, size}, with one for each rating."""
    units = rows.scope.hold(rows.gather(values=rows.masked(ratings.values)))
    size = item("values").list.len()

    def repeated(of_unit: pl.Expr) -> pl.Expr:
        return of_unit.repeat_by(size).explode(empty_as_null=False)

    each = record(
        value=listed("values"),
        unit=repeated(size.cum_count()),
        weight=repeated(item("weight")),
        size=repeated(size.cast(pl.Float64)),
    )
    return rows.scope.bind(units.list.eval(each))
