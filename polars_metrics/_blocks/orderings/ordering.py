"""The one place where scores are ordered.

The scores of the positive and of the negative rows are sorted apart. A binary search in each
then tells how much weight lies above any score, and how much ties with it. No result depends on
the order within a tie.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from polars_metrics._blocks.lists import (
    collected,
    ends_a_run,
    for_each,
    running_sums,
    where,
    zipped,
)
from polars_metrics._blocks.orderings.sort_keys import SortKey
from polars_metrics._core.scope import Scope, item, listed, reads_item, record
from polars_metrics._core.stat import nonzero

# The start of a tie, or its end.
Tie = Literal["left", "right"]

# With no more pairs than this, comparing them all is quicker than a sort and a search.
_FEW_PAIRS = 200
_LONG = 1000


class Cut:
    """The weights on either side of a score. Only those that a formula reads are computed."""

    score = item("score")
    # The positives and the negatives at this score or above, strictly above it, and in all.
    tp, fp = item("tp"), item("fp")
    tp_above, fp_above = item("tp_above"), item("fp_above")
    positives, negatives = item("positives"), item("negatives")
    # `tp / positives` and `fp / negatives`, for `at_each_score`.
    tpr, fpr = item("tpr"), item("fpr")
    # The number of positive rows strictly above it, and at a positive row, that row's weight.
    place, weight = item("place"), item("weight")
    # The number of rows of the second side at this score or above.
    place_of_all = item("place_of_all")
    # The rows of either class strictly above this score, and at exactly this score.
    ahead = tp_above + fp_above
    tied = (tp - tp_above) + (fp - fp_above)


def share_within(cut: Cut, top: pl.Expr | float) -> pl.Expr:
    """The share of the tie at a score that lies within the first `top` of the weight."""
    return pl.when(cut.ahead < top).then(((top - cut.ahead) / cut.tied).clip(0, 1)).otherwise(0.0)


@dataclass(frozen=True, eq=False)
class Side:
    """The scores of one class in a group. Everything here is a reference in the scope."""

    scope: Scope
    key: SortKey
    # Lists that line up with each other.
    unsorted_keys: pl.Expr
    weights: pl.Expr | None = None
    # Where given, large groups are sorted by themselves, for a formula that needs no others.
    is_small: pl.Expr | None = None

    def only(self, condition: pl.Expr) -> "Side":
        """Null in the other groups."""
        return Side(self.scope, self.key, pl.when(condition).then(self.unsorted_keys))

    @property
    def unsorted_scores(self) -> pl.Expr:
        return self.scope.bind(self.unsorted_keys.list.eval(self.key.to_score(pl.element())))

    @functools.cached_property
    def keys(self) -> pl.Expr:
        """From the highest score down."""
        if self.is_small is not None:
            return self.scope.bind(
                pl.coalesce(self.only(x).keys for x in (~self.is_small, self.is_small))
            )
        if self.weights is None:
            return self.scope.bind(self.unsorted_keys.list.sort())
        return self.in_order(self.unsorted_keys)

    @property
    def size(self) -> pl.Expr:
        return self.scope.bind(self.unsorted_keys.list.len())

    @property
    def total(self) -> pl.Expr:
        return self.size.cast(pl.Float64) if self.weights is None else self._running.list.last()

    def in_order(self, values: pl.Expr) -> pl.Expr:
        """A List that lines up with `unsorted_keys`, rearranged to line up with `keys`."""
        order = self.scope.bind(self.unsorted_keys.list.eval(pl.element().arg_sort()))
        return self.scope.bind(values.list.gather(order))

    def search(
        self, keys: pl.Expr, result: Callable[[Callable[[Tie], pl.Expr]], pl.Expr]
    ) -> pl.Expr:
        """For each of some keys, a result from the number of rows up to either end of its tie."""
        # A null costs nothing, where each search is a call of its own.
        both = pl.when(keys.is_not_null()).then(pl.list(record(among=self.keys, keys=keys)))
        return both.list.eval(
            result(lambda tie: listed("among").search_sorted(listed("keys"), tie))
        )

    def rows_to(self, keys: pl.Expr, tie: Tie) -> pl.Expr:
        return self.scope.bind(self.search(keys, lambda before: before(tie)))

    def weight_to(self, keys: pl.Expr, tie: Tie) -> pl.Expr:
        ahead = self.rows_to(keys, tie)
        if self.weights is None:
            return ahead.cast(pl.List(pl.Float64))
        return self._running.list.gather(ahead)

    def weight_above(self, keys: pl.Expr) -> pl.Expr:
        """For each of some keys, with a tie as half."""
        if self.weights is not None:
            both = self.weight_to(keys, "left") + self.weight_to(keys, "right")
            return self.scope.bind(both * 0.5)
        return self.scope.bind(
            self.search(keys, lambda to: (to("left").cast(pl.Float64) + to("right")) * 0.5)
        )

    @functools.cached_property
    def _running(self) -> pl.Expr:
        assert self.weights is not None
        return self.scope.bind(running_sums(pl.concat_list(0.0, self.in_order(self.weights))))


@dataclass(frozen=True, eq=False)
class Ordering:
    """A group's scores in order. Each method gives one value for the group."""

    pos: Side
    neg: Side

    def mean_over_positives(self, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """The weighted mean of a formula at the score of each positive row."""
        values = self.at_each_of(self.pos, formula)
        if self.pos.weights is None:
            return values.list.mean()
        weights = self.pos.in_order(self.pos.weights)
        return (weights * values).list.mean() / weights.list.mean()

    def share_of_pairs(self) -> pl.Expr:
        """The share of the pairs in which the positive is ahead, with a tie as half."""
        pos, neg, bind = self.pos, self.neg, self.pos.scope.bind
        if (is_small := pos.is_small) is None:
            if pos.weights is None:
                return 1 - neg.weight_above(pos.keys).list.mean() / nonzero(neg.total)
            lost = self.mean_over_positives(lambda cut: cut.fp_above + cut.fp)
            return 1 - lost / nonzero(2 * neg.total)
        few = pos.only(is_small).unsorted_scores
        pairs = zipped(score=few, rivals=for_each(neg.only(is_small).unsorted_scores, few))
        # Two equal infinite scores differ by NaN, which Polars takes as above 0.
        lead = pl.element()
        sign = ((lead > 0) & lead.is_not_nan()).cast(pl.Int8) - (lead < 0).cast(pl.Int8)
        signs = (item("score") - item("rivals")).list.eval(sign)
        wins = bind(pairs.list.eval(signs.list.mean()).list.mean() / 2 + 0.5)
        keys = pos.only(~is_small).keys
        ends = neg.only(~is_small).search(
            keys, lambda before: before("left").cast(pl.Float64) + before("right")
        )
        return pl.coalesce(wins, 1 - bind(ends.list.mean()) / nonzero(2 * neg.total))

    def over_positives(self, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """A formula that reduces the positive rows, which it sees from the highest score down."""
        value = formula(Cut())
        return self._table(self.pos.keys, value).list.agg(value)

    def at_each_of(self, side: Side, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """A List of a formula at the score of each row of one side, from the highest down."""
        value = formula(Cut())
        return self._table(side.keys, value).list.eval(value)

    def _table(self, keys: pl.Expr, formula: pl.Expr, **known: pl.Expr) -> pl.Expr:
        """A List of Struct: what the formula reads of the Cut at each of some keys."""
        pos, neg = self.pos, self.neg
        fields: dict[str, Callable[[], pl.Expr]] = {
            "score": lambda: keys.list.eval(pos.key.to_score(pl.element())),
            "tp": lambda: pos.weight_to(keys, "right"),
            "fp": lambda: neg.weight_to(keys, "right"),
            "tp_above": lambda: pos.weight_to(keys, "left"),
            "fp_above": lambda: neg.weight_to(keys, "left"),
            "positives": lambda: for_each(pos.total, keys),
            "negatives": lambda: for_each(neg.total, keys),
            "place": lambda: pos.rows_to(keys, "left"),
            "place_of_all": lambda: neg.rows_to(keys, "right"),
        }
        if pos.weights is not None:
            known["weight"] = pos.in_order(pos.weights)
        read = [name for name in {**fields, **known} if reads_item(formula, name)]
        return zipped(**{name: known[name] if name in known else fields[name]() for name in read})


@dataclass(frozen=True, eq=False)
class RowOrdering(Ordering):
    """The ordering of a group's rows, with the conditions that put a row on each side."""

    positive: pl.Expr
    negative: pl.Expr
    weight: pl.Expr | None

    @staticmethod
    def of(
        scope: Scope,
        key: SortKey,
        positive: pl.Expr,
        negative: pl.Expr,
        weight: pl.Expr | None,
        *,
        is_paired: bool = False,
    ) -> "RowOrdering":
        def side(mask: pl.Expr) -> Side:
            if weight is None and is_paired:  # The test needs the rows' order in any case.
                return Side(scope, key, scope.hold(collected(key.expr, mask)))
            if weight is None:  # With no order to keep, Polars holds nothing but the keys.
                keys = pl.when(mask).then(key.expr).drop_nulls().implode(maintain_order=False)
                return Side(scope, key, scope.hold(keys))
            return Side(scope, key, *(scope.hold(collected(x, mask)) for x in (key.expr, weight)))

        pos, neg = side(positive), side(negative)
        if weight is None and key.is_of_float and not is_paired:
            pairs = pos.size.cast(pl.Float64) * neg.size
            is_small = scope.bind(pairs <= _FEW_PAIRS)
            pos, neg = (replace(x, is_small=is_small) for x in (pos, neg))
        return RowOrdering(pos, neg, positive, negative, weight)

    def at_each_row(self, mask: pl.Expr, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """A List of a formula at the score of each row in `mask`, in the order of the rows."""
        value, scope, key = formula(Cut()), self.pos.scope, self.pos.key
        rows = Side(scope, key, scope.hold(collected(key.expr, mask)))
        return self._table(rows.unsorted_keys, value).list.eval(value)

    def rivals_ahead(self, side: Side, *, in_row_order: bool) -> pl.Expr:
        """For each row of one side, the other's weight above it, with a tie as half."""
        ahead = (self.neg if side is self.pos else self.pos).weight_above(side.keys)
        return self._in_row_order(side, ahead) if in_row_order else ahead

    def midranks(self, side: Side) -> pl.Expr:
        """For each row of one side in turn, all the weight above it, with a tie as half."""
        own = self._ranks(side)
        if self.weight is not None:
            own = self._in_row_order(side, side.weight_above(side.keys))
        return own + self.rivals_ahead(side, in_row_order=True)

    def _in_row_order(self, side: Side, values: pl.Expr) -> pl.Expr:
        """A search for sorted keys is many times as quick, so its results are put back by rank."""
        # A midrank rounds down to a place within its own tie, all of which has one value.
        places = side.scope.bind(self._ranks(side).cast(pl.List(pl.UInt32)))
        return side.scope.bind(values.list.gather(places))

    def _ranks(self, side: Side) -> pl.Expr:
        """For each row of a side in turn, how many of them are above it, with a tie as half."""
        mask = self.positive if side is self.pos else self.negative
        keys = side.scope.hold(collected(side.key.expr, mask))
        return side.scope.bind(keys.list.eval(pl.element().rank("average") - 0.5))

    def at_each_score(self, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """A List of a formula at each distinct score, from the highest down.

        Its Cut has the score, `tp`, `fp`, their rates and the totals.
        """
        pos, neg, bind = self.pos, self.neg, self.pos.scope.bind
        if self.weight is None:  # Two long Lists sort and merge faster than their rows would sort.
            sides = [side.unsorted_keys for side in (pos, neg)]
            sides = [pl.when(x.list.len() > _LONG).then(x).list.sort().fill_null(x) for x in sides]
            keys = bind(pl.concat_list(sides))
        else:  # Both classes share their Lists, as each List costs time in every group.
            keys = self._of_both(pos.key.expr)
        order = bind(keys.list.eval(pl.element().arg_sort()))
        keys = bind(keys.list.gather(order))
        if self.weight is None:
            past_positives = order.cast(pl.List(pl.Float64)) - pos.size
            tp = bind(running_sums(past_positives.list.eval((pl.element() < 0).cast(pl.Float64))))
            fp = bind(pl.int_ranges(1, keys.list.len().cast(pl.Int64) + 1) - tp)
        else:
            signed = self._of_both(pl.when(self.positive).then(self.weight).otherwise(-self.weight))
            signed = bind(signed.list.gather(order))
            tp, fp = (
                bind(running_sums(signed.list.eval(x.clip(0))))
                for x in (pl.element(), -pl.element())
            )
        # Where nothing ties, every row ends a run and nothing need be dropped.
        is_last = bind(ends_a_run(keys))
        is_last = bind(pl.when(~is_last.list.all()).then(is_last))
        places = pl.int_ranges(is_last.list.len(), dtype=pl.UInt32)
        ends = bind(where(places, is_last))
        keys, tp, fp = (
            bind(pl.when(is_last.is_null()).then(x).otherwise(x.list.gather(ends)))
            for x in (keys, tp, fp)
        )
        totals = {"positives": tp * 0 + tp.list.last(), "negatives": fp * 0 + fp.list.last()}
        rates = {"tpr": tp / tp.list.last(), "fpr": fp / fp.list.last()}
        value = formula(Cut())
        return self._table(keys, value, tp=tp, fp=fp, **totals, **rates).list.eval(value)

    def _of_both(self, term: pl.Expr) -> pl.Expr:
        return self.pos.scope.hold(collected(term, self.positive | self.negative))
