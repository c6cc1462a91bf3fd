"""The one place where scores are ordered.

The scores of the positive and of the negative rows are sorted apart. A binary search in each
then tells how much weight lies above any score, and how much ties with it. No result depends on
the order within a tie, and plain lists of integers sort faster than rows do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from polars_metrics._core.scope import item, listed, record

Side = Literal["pos", "neg"]
_SIDES: tuple[Side, Side] = ("pos", "neg")


class Cut:
    """The weights on either side of a score. Only those that a formula uses are computed."""

    def __init__(self, ordering: "Ordering", at: str) -> None:
        """`at` names the list of the scores to cut at."""
        self._ordering, self._at, self._keys = ordering, at, listed(at)
        self.fields: dict[str, pl.Expr] = {}

    @property
    def tp(self) -> pl.Expr:
        """The positives at this score or above."""
        return self.use("tp", self._ordering.weight_to("pos", self._keys, "right"))

    @property
    def fp(self) -> pl.Expr:
        return self.use("fp", self._ordering.weight_to("neg", self._keys, "right"))

    @property
    def tp_above(self) -> pl.Expr:
        """The positives strictly above this score."""
        return self.use("tp_above", self._ordering.weight_to("pos", self._keys, "left"))

    @property
    def fp_above(self) -> pl.Expr:
        return self.use("fp_above", self._ordering.weight_to("neg", self._keys, "left"))

    @property
    def ahead(self) -> pl.Expr:
        """The rows of either class strictly above this score."""
        return self.tp_above + self.fp_above

    @property
    def tied(self) -> pl.Expr:
        """The rows of either class at exactly this score."""
        return (self.tp - self.tp_above) + (self.fp - self.fp_above)

    @property
    def positives(self) -> pl.Expr:
        return self._total("pos")

    @property
    def negatives(self) -> pl.Expr:
        return self._total("neg")

    @property
    def score(self) -> pl.Expr:
        return self.use("score", _scores(self._keys))

    def _total(self, side: Side) -> pl.Expr:
        # Repeated here, as Polars would broadcast it one group at a time.
        total = self._ordering.weight_of(side).repeat_by(item(self._at).list.len())
        return self.use(f"{side}_total", total.explode(empty_as_null=False))

    def use(self, name: str, value: pl.Expr) -> pl.Expr:
        self.fields[name] = value
        return item(name)


def share_within(cut: Cut, top: pl.Expr | float) -> pl.Expr:
    """The share of the tie at a score that lies within the first `top` of the weight."""
    return pl.when(cut.ahead < top).then(((top - cut.ahead) / cut.tied).clip(0, 1)).otherwise(0.0)


@dataclass(frozen=True, eq=False)
class Ordering:
    """A group's scores in order. Each method gives one value for the group."""

    score: pl.Expr
    positive: pl.Expr
    negative: pl.Expr
    weight: pl.Expr | None
    # Turns an aggregate into a reference, so that all formulas in a Scope share its sort.
    hold: Callable[[pl.Expr], pl.Expr] = lambda aggregate: aggregate

    def mean_over_positives(self, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """The weighted mean of a formula at the score of each positive row."""
        cut = Cut(self, "pos_keys")
        value = formula(cut)
        if self.weight is None:
            return self._table(cut).list.eval(value).list.mean()
        weight = cut.use("weight", listed("pos_weights"))
        return self._table(cut).list.agg((weight * value).mean() / weight.mean())

    def over_positives(self, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """A formula that reduces the positive rows, which it sees from the highest score down."""
        cut = Cut(self, "pos_keys")
        value = formula(cut)
        return self._table(cut).list.agg(value)

    def at_each_score(self, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """A List of a formula at each distinct score, from the highest down."""
        cut = Cut(self, "keys")
        value = formula(cut)
        keys = _keys(self.score).filter(self.positive | self.negative).implode(maintain_order=False)
        distinct = keys.list.sort().list.eval(pl.element().rle().struct.field("value"))
        return self._table(cut, keys=distinct).list.eval(value)

    def at_each_of(self, side: Side, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """A List of a formula at the score of each row of one side, from the highest down."""
        cut = Cut(self, f"{side}_keys")
        value = formula(cut)
        return self._table(cut).list.eval(value)

    def of_positives(self, term: pl.Expr) -> pl.Expr:
        """A List of a term in the positive rows, which lines up with `at_each_of`."""
        rows = pl.struct(key=_keys(self.score), term=term).filter(self.positive).implode()
        return self.hold(rows).list.eval(item("term").sort_by(item("key")))

    def at_each_row(self, mask: pl.Expr, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """A List of a formula at the score of each row in `mask`, in the order of the rows."""
        cut = Cut(self, "keys")
        value = formula(cut)
        keys = pl.when(mask).then(_keys(self.score)).drop_nulls().implode()
        return self._table(cut, keys=keys).list.eval(value)

    def weight_to(self, side: Side, keys: pl.Expr, tie: Literal["left", "right"]) -> pl.Expr:
        ahead = listed(f"{side}_keys").search_sorted(keys, tie)
        if self.weight is None:
            return ahead.cast(pl.Float64)
        return listed(f"{side}_running").gather(ahead)

    def weight_of(self, side: Side) -> pl.Expr:
        if self.weight is None:
            return item(f"{side}_keys").list.len().cast(pl.Float64)
        return item(f"{side}_running").list.last()

    def _table(self, cut: Cut, keys: pl.Expr | None = None) -> pl.Expr:
        """A List of Struct, with a record of the cut's fields for each of its keys."""
        sides = self.hold(self._sorted_sides())
        if keys is not None:
            sides = pl.list(record(sides=sides.list.first(), keys=self.hold(keys)))
            sides = sides.list.eval(pl.struct(item("sides").struct.unnest(), item("keys")))
        return sides.list.eval(record(**cut.fields))

    def _sorted_sides(self) -> pl.Expr:
        """An aggregate: a List of one Struct, which holds the sorted lists of both sides."""
        lists = {}
        for side, mask in zip(_SIDES, (self.positive, self.negative), strict=True):
            keys = pl.when(mask).then(_keys(self.score))
            if self.weight is None:
                lists[f"{side}_keys"] = keys.drop_nulls().implode(maintain_order=False).list.sort()
            else:
                rows = pl.struct(key=keys, weight=self.weight).filter(mask).implode()
                lists[side] = rows.list.eval(pl.element().sort_by(item("key")))
        sides = pl.list(record(**lists))
        if self.weight is None:
            return sides
        return sides.list.eval(pl.element().struct.with_fields(**_weighted_lists()))


def _weighted_lists() -> dict[str, pl.Expr]:
    lists = {}
    for side in _SIDES:
        weights = pl.field(side).list.eval(item("weight"))
        lists[f"{side}_keys"] = pl.field(side).list.eval(item("key"))
        lists[f"{side}_weights"] = weights
        lists[f"{side}_running"] = pl.concat_list(0.0, weights).list.eval(pl.element().cum_sum())
    return lists


def _keys(score: pl.Expr) -> pl.Expr:
    """Integers that rise as the score falls, and are equal where the scores are, as 0 and -0."""
    bits = score.reinterpret(dtype=pl.Int64)
    return pl.when(score > 0).then(-bits).otherwise(bits & (2**63 - 1))


def _scores(keys: pl.Expr) -> pl.Expr:
    size = keys.abs().reinterpret(dtype=pl.Float64)
    return pl.when(keys > 0).then(-size).otherwise(size)
