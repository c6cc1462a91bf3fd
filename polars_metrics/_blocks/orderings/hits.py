"""A ranking metric as a sum over the relevant items that were retrieved.

It is written once, and scored in three layouts: a group's rows, two Lists of ids in one row, and
the flat table of a run and its judgments.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal, TypeAlias

import polars as pl

from polars_metrics._blocks.labels.class_scores import read_score
from polars_metrics._blocks.lists import collected, for_each, where, zipped
from polars_metrics._blocks.orderings.id_lists import holds_ids, read_ids
from polars_metrics._blocks.orderings.ordering import Side, Tie
from polars_metrics._core.inputs import Inputs, all_of
from polars_metrics._core.metric import Selective
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, reads_item
from polars_metrics._core.stat import ONE, ZERO, Stat, nonzero

Nulls: TypeAlias = Literal["skip", "keep"]
OfRank: TypeAlias = Callable[[pl.Expr], pl.Expr]

ALL_RANKS = 10**18
_WORTH_PRUNING = 1000
# No sum of gains up to 2 to this power overflows.
_HUGE_POWER = 512
# The items before a hit's tie and up to its end, and the same of the relevant ones.
_PLACES = ("ahead", "through", "found_ahead", "found")
ENDS: tuple[Tie, Tie] = ("left", "right")


@dataclass(frozen=True, eq=False)
class Hit:
    """Where a relevant item was retrieved. Its tie takes every order with the same chance."""

    # The items strictly ahead of it and the items in its tie, and how many of each are relevant.
    ahead: pl.Expr
    tied: pl.Expr
    found_ahead: pl.Expr
    found_tied: pl.Expr
    # The query's relevant items, retrieved or not.
    relevant: pl.Expr
    # Its items that were judged irrelevant, for a metric that ranks the judged alone.
    irrelevant: pl.Expr | None = None

    def share_within(self, top: pl.Expr | int) -> pl.Expr:
        """The chance that its rank is at most `top`."""
        return ((top - self.ahead) / self.tied).clip(0, 1)

    def expected(self, worth: OfRank, top: int) -> pl.Expr:
        """The mean of worth(rank) over the ranks of its tie, with 0 past `top`."""
        if self.tied is ONE:
            return pl.when(self.ahead < top).then(worth(self.ahead + 1)).otherwise(0.0)
        ends = self.ahead, self.ahead + self.tied
        first, last = (end.cast(pl.Int64).clip(upper_bound=top) for end in ends)
        is_shallow = top <= _WORTH_PRUNING
        rank = pl.int_range((top if is_shallow else last.max().fill_null(0)) + 1)
        running = pl.when(rank > 0).then(worth(rank)).otherwise(0.0).cum_sum()
        if is_shallow:  # One table serves all the groups.
            table = pl.lit(pl.select(running.cast(pl.Float64)).to_series().to_list())
            return (table.list.get(last) - table.list.get(first)) / self.tied
        return (running.gather(last) - running.gather(first)) / self.tied

    def expected_of_first(self, worth: OfRank, top: int) -> pl.Expr:
        """Like `expected`, for whichever relevant item of its tie comes first."""
        if self.tied is ONE:
            return self.expected(worth, top)
        places = pl.min_horizontal(self.tied - self.found_tied + 1, (top - self.ahead).clip(0))
        # Null where there is no tie, since work inside each List is slow.
        passed = pl.int_ranges(pl.when(self.tied > 1).then(places.cast(pl.Int64)))
        is_next = self.found_tied / (self.tied - passed)
        none_yet = is_next.list.eval((1 - pl.element()).cum_prod().shift(1, fill_value=1.0))
        worths = (passed + (self.ahead + 1)).list.eval(worth(pl.element()))
        untied = replace(self, tied=ONE).expected(worth, top)
        return (is_next * none_yet * worths).list.sum().fill_null(untied)


@dataclass(frozen=True, eq=False)
class Query:
    relevant: pl.Expr
    retrieved: pl.Expr
    # The metric's sum for the best possible ranking.
    ideal: Callable[[], pl.Expr]


@dataclass(frozen=True)
class Gains:
    """What an item of some relevance is worth."""

    is_exponential: bool
    # Whether only the ratios of a query's gains matter, so that huge ones can all be scaled down.
    is_relative: bool

    def of(self, relevance: pl.Expr, highest: pl.Expr) -> pl.Expr:
        """`highest` is the query's highest relevance."""
        return self._of(relevance, highest, lambda power: 2**power)

    def of_list(self, relevances: pl.Expr, highest: pl.Expr) -> pl.Expr:
        return self._of(relevances, highest, lambda powers: powers.list.eval(2 ** pl.element()))

    def _of(
        self, relevance: pl.Expr, highest: pl.Expr, two_to: Callable[[pl.Expr], pl.Expr]
    ) -> pl.Expr:
        if not self.is_relative:
            return two_to(relevance) - 1 if self.is_exponential else relevance
        is_huge = highest > (_HUGE_POWER if self.is_exponential else 2.0**_HUGE_POWER)
        if not self.is_exponential:
            return relevance * pl.when(is_huge).then(2.0**-_HUGE_POWER).otherwise(1.0)
        shift = pl.when(is_huge).then(highest).otherwise(0.0)
        return two_to(relevance - shift) - 2**-shift


@dataclass(frozen=True, eq=False)
class Ranking(Selective):
    """The sum of a term over the hits, divided by something of the query. Null if that is 0."""

    term: Callable[[Hit], pl.Expr]
    divisor: Callable[[Query], pl.Expr]
    nulls: Nulls
    # Whether only the first hit counts.
    is_of_first: bool = False
    # For graded relevance: what multiplies a hit's term, and the last rank that has a term.
    gain: Gains | None = None
    depth: int = ALL_RANKS
    # The lowest relevance of a hit. With None, it is any above 0.
    min_relevance: float | None = None
    # An item that nobody judged is irrelevant, or has no rank, or is the only kind that is no hit.
    unjudged: Literal["irrelevant", "unranked", "misses"] = "irrelevant"

    @property
    def reads_grades(self) -> bool:
        """Whether it needs more than the items whose relevance is above 0."""
        return self.min_relevance is not None or self.unjudged != "irrelevant"

    def complete(self, inputs: Inputs) -> pl.Expr:
        # A null relevance is one item that nobody judged, but a null List is a whole query.
        kept = ("y_pred",) if holds_ids(inputs) else ("y_true", "y_pred")
        may_be_null = kept if self.nulls == "keep" else ()
        # `| True` rather than no condition, which would stand for one row and not for each.
        present = {name: given.expr.is_not_null() for name, given in inputs.columns.items()}
        return all_of(x | True if name in may_be_null else x for name, x in present.items())

    def condition(self, inputs: Inputs) -> pl.Expr | None:
        return read_ids(inputs)[0].list.len() > 0 if holds_ids(inputs) else None

    def __call__(self, inputs: Inputs, rows: Rows) -> Stat:
        if holds_ids(inputs):
            if self.reads_grades:
                what = "this metric" if self.min_relevance is None else "`min_relevance`"
                problem = f"{what} needs each item's relevance. Give it a row for each item."
                raise inputs.type_error("y_pred", problem)
            return rows.mean(self._of_lists(*read_ids(inputs)))
        if rows.weight is not None:
            raise inputs.type_error(
                "y_pred",
                "`weights` needs a List of ids in each row. To weigh queries, use per_weights=.",
            )
        is_judged = rows.any(inputs.columns["y_true"].expr.is_not_null())
        return Stat(rows.scope.bind(self._of_rows(inputs, rows))).null_if(~is_judged)

    def of_query(self, total: pl.Expr, query: Query) -> pl.Expr:
        return total / nonzero(self.divisor(query))

    def ideal(self, relevances: pl.Expr) -> pl.Expr:
        """The sum for the best ranking of a List of relevances."""
        assert self.gain is not None
        best, ahead = relevances.list.sort(descending=True).list.head(self.depth), pl.element()
        places = pl.int_ranges(relevances.list.len().cast(pl.Int64).clip(upper_bound=self.depth))
        terms = places.list.eval(self.term(Hit(ahead, ONE, ahead, ONE, ZERO)))
        return (self.gain.of_list(best, relevances.list.max()) * terms).list.sum()

    def _of_lists(self, relevant: pl.Expr, ranked: pl.Expr) -> pl.Expr:
        count, length = (ids.list.len().cast(pl.Int64) for ids in (relevant, ranked))
        # An id is a hit if it repeats one of the relevant ids put before it, and no ranked one.
        is_new = pl.element().is_first_distinct().cast(pl.Int8)
        is_hit = ranked.list.eval(is_new) - pl.concat_list(relevant, ranked).list.eval(
            is_new
        ).list.tail(length)
        ahead = is_hit.list.eval((pl.element() == 1).arg_true().cast(pl.Float64))
        if self.is_of_first:
            ahead = ahead.list.head(1)
        # Each place with its query's count, which `list.eval` could not otherwise see.
        places = pl.concat_list(count.cast(pl.Float64), ahead)
        place, found = pl.element(), pl.element().cum_count().cast(pl.Float64) - 2
        term = self.term(Hit(place, ONE, found, ONE, place.first()))
        total = places.list.eval(pl.when(found >= 0).then(term).otherwise(0.0)).list.sum()
        all_ones = pl.int_ranges(count) * 0 + 1.0
        counts = count.cast(pl.Float64), length.cast(pl.Float64)
        # A counted row has a relevant id, so its divisor is not 0.
        return total / self.divisor(Query(*counts, lambda: self.ideal(all_ones)))

    def _of_rows(self, inputs: Inputs, rows: Rows) -> pl.Expr:
        relevance, key = inputs.number("y_true"), read_score(inputs)
        inputs.reject(relevance < 0, "y_true", "holds a negative relevance. Use 0 for irrelevant.")
        scope, is_retrieved = rows.scope, rows.counted
        if self.unjudged == "unranked":
            is_retrieved &= relevance.is_not_null()
        if self.unjudged == "misses":
            relevance = relevance.is_not_null().cast(pl.Float64)
        elif self.min_relevance is not None:
            relevance = (relevance >= self.min_relevance).cast(pl.Float64)
        is_irrelevant = rows.counted & (relevance == 0)
        if self.nulls == "keep":
            relevance = relevance.fill_null(0.0)
            is_retrieved &= inputs.columns["y_pred"].expr.is_not_null()
        scores, grades = (scope.hold(collected(x, is_retrieved)) for x in (key.score, relevance))
        retrieved, judged = (
            scores.list.len().cast(pl.Float64),
            scope.hold(collected(relevance, rows.counted)),
        )
        if self.depth <= _WORTH_PRUNING:  # Rows behind the top and its ties have no term.
            leads = scores - self._best(scores).list.min()
            # Two equal infinite scores differ by NaN, which Polars takes as above 0.
            places = (
                pl.when(self._is_long(scores)).then(leads).list.eval((pl.element() >= 0).arg_true())
            )
            places = scope.bind(places)
            # Not by `fill_null`, with which Polars 2.0 panics if no List is long.
            scores, grades = (
                scope.bind(pl.when(places.is_null()).then(x).otherwise(x.list.gather(places)))
                for x in (scores, grades)
            )
        is_hit = scope.bind(grades.list.eval(pl.element() > 0))
        keys = scope.bind(scores.list.eval(key.from_score(pl.element())))
        ranked, hits = (Side(scope, key, x) for x in (keys, scope.bind(where(keys, is_hit))))
        relevant = scope.bind(judged.list.eval(pl.element() > 0).list.sum().cast(pl.Float64))
        keys, grades = hits.unsorted_keys, where(grades, is_hit)
        if self.is_of_first:
            keys = hits.keys.list.head(1)
        elif self.depth > _WORTH_PRUNING:  # Many keys are found far sooner in order.
            keys, grades = hits.keys, hits.in_order(grades)
        ahead, through, found_ahead, found = map(item, _PLACES)
        counts = item("relevant"), item("irrelevant")
        term = self.term(Hit(ahead, through - ahead, found_ahead, found - found_ahead, *counts))
        searches = product((ranked, hits), ENDS)
        fields = {
            name: side.weight_to(keys, end)
            for name, (side, end) in zip(_PLACES, searches, strict=True)
        }
        fields["relevant"] = for_each(relevant, keys)
        if self.unjudged == "unranked":
            fields["irrelevant"] = for_each(rows.how_many(is_irrelevant).cast(pl.Float64), keys)
        terms = zipped(**{k: x for k, x in fields.items() if reads_item(term, k)}).list.eval(term)
        if self.gain is not None:
            terms *= self.gain.of_list(grades, scope.bind(judged.list.max()))
        total = terms.list.sum()

        def ideal() -> pl.Expr:
            return self.ideal(
                scope.bind(self._best(judged)) if self.depth <= _WORTH_PRUNING else judged
            )

        return self.of_query(total.fill_null(0.0), Query(relevant, retrieved, ideal))

    def _best(self, values: pl.Expr) -> pl.Expr:
        """The top of a List, or all of a short one, for which choosing costs more than it saves."""
        top = pl.when(self._is_long(values)).then(values).list.eval(pl.element().top_k(self.depth))
        return top.fill_null(values)

    def _is_long(self, values: pl.Expr) -> pl.Expr:
        return values.list.len() > 2 * self.depth + 20
