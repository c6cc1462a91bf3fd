"""The distances between ratings, summed within each unit and over the whole group."""

from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._blocks.by_row import sum_of_rows, with_influence
from polars_metrics._blocks.moments import variance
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
    counts = rows.scope.bind(_totals(rows, ratings).list.eval(item("weight")))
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
    each, within, (lowest, mean, highest) = (
        ratings.size,
        ratings.squared_differences,
        ratings.summary,
    )
    size = rows.sum(each)
    # About the group's mean, so that an offset costs no digits.
    apart = rows.scope.bind(rows.column(mean) - (rows.sum(each * mean) / size).expr)
    between = sum_of_rows(rows, apart * apart * rows.column(each))
    if rows.weight is None:  # The same from sums, which stream.
        between = replace(between, expr=variance(replace(rows, weight=each), mean).expr * size.expr)
    squares = 2 * between + rows.sum(within / each)
    by_chance = (squares / size).null_if(rows.min(lowest) == rows.max(highest))
    return Disagreement(rows.sum(within / (each - 1)) / size, by_chance)


def ordinal(rows: Rows, ratings: Ratings) -> Disagreement:
    """The distance is the squared difference of the mid-ranks among all the group's ratings.

    A rank moves with the other rows, so these have no gradient and an interval resamples.
    """
    scope, weight, rank, size = rows.scope, item("weight"), item("rank"), item("size")
    totals = scope.bind(_totals(rows, ratings).list.eval(pl.element().sort_by(item("value"))))
    # As shares of all the ratings, about their mean of a half.
    middles = scope.bind(totals.list.eval((weight.cum_sum() - weight / 2) / weight.sum() - 0.5))
    lists = record(seen=totals.list.eval(item("value")), flat=_flat(rows, ratings), middles=middles)
    place = listed("seen").search_sorted(listed("flat").struct.field("value"))
    rest = listed("flat").struct.field("unit", "weight", "size")
    with_rank = pl.struct(rest, rank=listed("middles").gather(place))
    ranked = scope.bind(pl.list(lists).list.eval(with_rank))

    def twice_the_mean(term: pl.Expr) -> Stat:
        return Stat(scope.bind(ranked.list.agg(2 * (weight * term).sum() / weight.sum())))

    # A running sum is far quicker than `over`, and its rounding error enters only squared.
    up_to, end = rank.cum_sum(), item("unit")
    of_unit = up_to.gather(end - 1) - (up_to - rank).gather(end - size.cast(pl.Int64))
    within = (rank - of_unit / size) ** 2 * size / (size - 1)
    by_chance = twice_the_mean(rank**2).null_if(totals.list.len() < 2)
    return Disagreement(twice_the_mean(within), by_chance)


def _totals(rows: Rows, ratings: Ratings) -> pl.Expr:
    """A List of Struct {value, weight}, with one for each distinct rating."""
    if rows.weight is not None:
        return rows.scope.bind(tally(_flat(rows, ratings), ["value"], ["weight"]))
    values = rows.masked(ratings.values).filter(rows.counted).explode(empty_as_null=False)
    counts = rows.scope.hold(values.alias("value").value_counts().implode())
    return counts.list.eval(record(value=item("value"), weight=item("count").cast(pl.Float64)))


def _flat(rows: Rows, ratings: Ratings) -> pl.Expr:
    """A List of Struct {value, unit, weight, size}, with one for each rating.

    A unit is named by the place where its ratings end.
    """
    units = rows.scope.hold(rows.gather(values=rows.masked(ratings.values)))
    size = item("values").list.len()

    def repeated(of_unit: pl.Expr) -> pl.Expr:
        return of_unit.repeat_by(size).explode(empty_as_null=False)

    each = record(
        value=listed("values"),
        unit=repeated(size.cast(pl.Int64).cum_sum()),
        weight=repeated(item("weight")),
        size=repeated(size.cast(pl.Float64)),
    )
    return rows.scope.bind(units.list.eval(each))
