"""The distances between ratings, summed within each unit and over the whole group."""

from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._blocks.by_row import sum_of_rows, with_influence
from polars_metrics._blocks.lists import zipped
from polars_metrics._blocks.moments import variance
from polars_metrics._blocks.orderings.ranks import floats
from polars_metrics._blocks.pairs.ratings import Ratings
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
    # The weight of all the ratings.
    size: pl.Expr


def nominal(rows: Rows, ratings: Ratings) -> Disagreement:
    """The distance is 1 between ratings that differ."""
    size, flat = rows.sum(ratings.size), _flat(rows, ratings)
    if rows.weight is None:
        counts = _pooled(rows, ratings).list.eval(pl.element().drop_nulls().unique_counts())
    else:
        counts = _totals(rows, ratings).list.eval(item("weight"))
    counts = rows.scope.bind(floats(counts))
    size = replace(size, expr=rows.scope.bind(counts.list.sum()))  # It saves a pass over the rows.
    shares = rows.scope.bind(counts / size.expr)
    alike = rows.scope.bind((shares * shares).list.sum())

    def influence() -> pl.Expr:
        share = item("weight").sum().over(item("value")) / item("weight").sum()
        of_each = flat.list.eval(record(unit=item("unit"), share=share))
        by_unit = tally(of_each, ["unit"], ["share"]).list.eval(item("share"))
        return (rows.column(ratings.size) * alike - by_unit) * (2 / size.expr)

    by_chance = with_influence(rows, 1 - alike, influence).null_if(shares.list.len() < 2)
    observed = rows.sum(ratings.unlike_pairs / (ratings.size - 1)) / size
    return Disagreement(observed, by_chance, size.expr)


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
    if rows.weight is None and ratings.by_rater is not None:  # And from far simpler ones.
        squares = replace(squares, expr=2 * _squares_about_mean(rows, ratings.by_rater))
    by_chance = (squares / size).null_if(rows.min(lowest) == rows.max(highest))
    return Disagreement(rows.sum(within / (each - 1)) / size, by_chance, size.expr)


def _squares_about_mean(rows: Rows, by_rater: list[pl.Expr]) -> pl.Expr:
    """The sum of squares of all the ratings, from each rater's own count, mean and variance."""
    moments = [
        [rows.scope.reduce(each).cast(pl.Float64) for each in (x.count(), x.mean(), x.var(ddof=0))]
        for x in map(rows.masked, by_rater)
    ]
    size = pl.sum_horizontal(n for n, _, _ in moments)
    centre = rows.scope.bind(pl.sum_horizontal(n / size * mean for n, mean, _ in moments))
    return pl.sum_horizontal(n * (spread + (mean - centre) ** 2) for n, mean, spread in moments)


def ordinal(rows: Rows, ratings: Ratings) -> Disagreement:
    """The distance is the squared difference of the mid-ranks among all the group's ratings.

    A rank moves with the other rows, so these have no gradient and an interval resamples.
    """
    if rows.weight is None and ratings.by_rater is not None:
        return _ordinal_by_rater(rows, ratings, len(ratings.by_rater))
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
    return Disagreement(twice_the_mean(within), by_chance, rows.sum(ratings.size).expr)


def _ordinal_by_rater(rows: Rows, ratings: Ratings, raters: int) -> Disagreement:
    """Each rater's ranks are one slice of the pooled ranks, so a unit's are side by side."""
    ranks = rows.scope.bind(_pooled(rows, ratings).list.eval(pl.element().rank("average")))
    units = ranks.list.len() // raters
    slices = {str(i): ranks.list.slice(i * units, units) for i in range(raters)}
    ranked = Ratings.of(list(map(item, slices)))
    within = zipped(**slices).list.eval(ranked.squared_differences / (ranked.size - 1))
    size = rows.scope.bind(ranks.list.drop_nulls().list.len().cast(pl.Float64))
    # Only where all the ratings tie is the highest rank the middle one.
    by_chance = Stat(2 * ranks.list.var(ddof=0)).null_if(ranks.list.max() == (size + 1) / 2)
    return Disagreement(Stat(within.list.sum() / size), by_chance, size)


def _pooled(rows: Rows, ratings: Ratings) -> pl.Expr:
    """A List of all the group's ratings. With few raters it has nulls, and goes rater by rater."""
    if ratings.by_rater is not None:
        return pl.concat_list(rows.column(x) for x in ratings.by_rater)
    values = rows.masked(ratings.values).filter(rows.counted).explode(empty_as_null=False)
    return rows.scope.hold(values.implode())


def _totals(rows: Rows, ratings: Ratings) -> pl.Expr:
    """A List of Struct {value, weight}, with one for each distinct rating."""
    if rows.weight is not None:
        return rows.scope.bind(tally(_flat(rows, ratings), ["value"], ["weight"]))
    counts = _pooled(rows, ratings).list.eval(pl.element().alias("value").value_counts())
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
