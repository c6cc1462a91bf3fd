"""The one place where scores are ordered.

The scores of the positive and of the negative rows are sorted apart. A binary search in each
then tells how much weight lies above any score, and how much ties with it. No result depends on
the order within a tie, and plain lists of integers sort faster than rows do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from polars_metrics._core.scope import item, listed, reads_item, record
from polars_metrics._core.stat import divide

Side = Literal["pos", "neg"]
_SIDES: tuple[Side, Side] = ("pos", "neg")


@dataclass(frozen=True, eq=False)
class SortKey:
    """Integers that rise as the score falls, and are equal where the scores are."""

    expr: pl.Expr
    to_score: Callable[[pl.Expr], pl.Expr]

    @staticmethod
    def of_float(score: pl.Expr) -> "SortKey":
        """A float's bits, read as an integer, rise with its size. 0 and -0 get one key."""

        def to_score(keys: pl.Expr) -> pl.Expr:
            size = keys.abs().reinterpret(dtype=pl.Float64)
            return pl.when(keys > 0).then(-size).otherwise(size)

        bits = score.reinterpret(dtype=pl.Int64)
        return SortKey(pl.when(score > 0).then(-bits).otherwise(bits & (2**63 - 1)), to_score)

    @staticmethod
    def of_exact(score: pl.Expr, dtype: pl.DataType) -> "SortKey":
        """For integers and Decimals, which can have more digits than a float."""
        unit = 10.0**dtype.scale if isinstance(dtype, pl.Decimal) else 1.0
        whole = score.to_physical().cast(pl.Int64 if dtype == pl.Int64 else pl.Int128)

        def to_score(keys: pl.Expr) -> pl.Expr:
            return divide((-1 - keys).cast(pl.Float64), unit)

        return SortKey(-1 - whole, to_score)


class Cut:
    """The weights on either side of a score. Only those that a formula reads are computed."""

    score = item("score")
    # The positives and the negatives at this score or above, strictly above it, and in all.
    tp, fp = item("tp"), item("fp")
    tp_above, fp_above = item("tp_above"), item("fp_above")
    positives, negatives = item("positives"), item("negatives")
    # The number of positive rows strictly above it, and at a positive row, that row's weight.
    place, weight = item("place"), item("weight")
    # A value of the whole group, which the caller gives.
    given = item("given")
    # The rows of either class strictly above this score, and at exactly this score.
    ahead = tp_above + fp_above
    tied = (tp - tp_above) + (fp - fp_above)


def share_within(cut: Cut, top: pl.Expr | float) -> pl.Expr:
    """The share of the tie at a score that lies within the first `top` of the weight."""
    return pl.when(cut.ahead < top).then(((top - cut.ahead) / cut.tied).clip(0, 1)).otherwise(0.0)


@dataclass(frozen=True, eq=False)
class Ordering:
    """A group's scores in order. Each method gives one value for the group."""

    key: SortKey
    positive: pl.Expr
    negative: pl.Expr
    weight: pl.Expr | None
    # Turns an aggregate into a reference, so that all formulas in a Scope share its sort.
    hold: Callable[[pl.Expr], pl.Expr]

    def mean_over_positives(self, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """The weighted mean of a formula at the score of each positive row."""
        value = formula(Cut())
        if self.weight is None:
            return self._table("pos_keys", value).list.eval(value).list.mean()
        mean = (item("weight") * value).mean() / item("weight").mean()
        return self._table("pos_keys", mean).list.agg(mean)

    def over_positives(self, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """A formula that reduces the positive rows, which it sees from the highest score down."""
        value = formula(Cut())
        return self._table("pos_keys", value).list.agg(value)

    def at_each_score(self, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """A List of a formula at each distinct score, from the highest down."""
        value = formula(Cut())
        keys = self.key.expr.filter(self.positive | self.negative).implode(maintain_order=False)
        distinct = keys.list.sort().list.eval(pl.element().rle().struct.field("value"))
        return self._table("keys", value, distinct).list.eval(value)

    def at_each_of(
        self, side: Side, formula: Callable[[Cut], pl.Expr], given: pl.Expr | None = None
    ) -> pl.Expr:
        """A List of a formula at the score of each row of one side, from the highest down."""
        value = formula(Cut())
        return self._table(f"{side}_keys", value, given=given).list.eval(value)

    def of_positives(self, term: pl.Expr) -> pl.Expr:
        """A List of a term in the positive rows, which lines up with `at_each_of`."""
        rows = pl.struct(key=self.key.expr, term=term).filter(self.positive).implode()
        return self.hold(rows).list.eval(item("term").sort_by(item("key")))

    def at_each_row(self, mask: pl.Expr, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """A List of a formula at the score of each row in `mask`, in the order of the rows."""
        value = formula(Cut())
        keys = pl.when(mask).then(self.key.expr).drop_nulls().implode()
        return self._table("keys", value, keys).list.eval(value)

    def _weight_to(self, side: Side, at: str, tie: Literal["left", "right"]) -> pl.Expr:
        ahead = listed(f"{side}_keys").search_sorted(listed(at), tie)
        if self.weight is None:
            return ahead.cast(pl.Float64)
        return listed(f"{side}_running").gather(ahead)

    def _weight_of(self, side: Side, at: str) -> pl.Expr:
        if self.weight is None:
            total = item(f"{side}_keys").list.len().cast(pl.Float64)
        else:
            total = item(f"{side}_running").list.last()
        return _for_each_key(total, at)

    def _table(
        self, at: str, formula: pl.Expr, keys: pl.Expr | None = None, given: pl.Expr | None = None
    ) -> pl.Expr:
        """A List of Struct: what the formula reads of the Cut at each key of the list `at`."""
        fields: dict[str, Callable[[], pl.Expr]] = {
            "score": lambda: self.key.to_score(listed(at)),
            "tp": lambda: self._weight_to("pos", at, "right"),
            "fp": lambda: self._weight_to("neg", at, "right"),
            "tp_above": lambda: self._weight_to("pos", at, "left"),
            "fp_above": lambda: self._weight_to("neg", at, "left"),
            "positives": lambda: self._weight_of("pos", at),
            "negatives": lambda: self._weight_of("neg", at),
            "place": lambda: listed("pos_keys").search_sorted(listed(at), "left"),
            "given": lambda: _for_each_key(item("given"), at),
            "weight": lambda: listed("pos_weights"),
        }
        read = {name: field() for name, field in fields.items() if reads_item(formula, name)}
        sides = self.hold(self._sorted_sides())
        more = {} if keys is None else {"keys": self.hold(keys)}
        more |= {"given": given} if given is not None and "given" in read else {}
        if more:
            sides = pl.list(record(sides=sides.list.first(), **more))
            sides = sides.list.eval(pl.struct(item("sides").struct.unnest(), *map(item, more)))
        return sides.list.eval(record(**read))

    def _sorted_sides(self) -> pl.Expr:
        """An aggregate: a List of one Struct, which holds the sorted lists of both sides."""
        lists = {}
        for side, mask in zip(_SIDES, (self.positive, self.negative), strict=True):
            keys = pl.when(mask).then(self.key.expr)
            if self.weight is None:
                lists[f"{side}_keys"] = keys.drop_nulls().implode(maintain_order=False).list.sort()
            else:
                rows = pl.struct(key=keys, weight=self.weight).filter(mask).implode()
                lists[side] = rows.list.eval(pl.element().sort_by(item("key")))
        sides = pl.list(record(**lists))
        if self.weight is None:
            return sides
        return sides.list.eval(pl.element().struct.with_fields(**_weighted_lists()))


def _for_each_key(value: pl.Expr, at: str) -> pl.Expr:
    """Repeated here, as Polars would broadcast it one group at a time."""
    return value.repeat_by(item(at).list.len()).explode(empty_as_null=False)


def _weighted_lists() -> dict[str, pl.Expr]:
    lists = {}
    for side in _SIDES:
        weights = pl.field(side).list.eval(item("weight"))
        lists[f"{side}_keys"] = pl.field(side).list.eval(item("key"))
        lists[f"{side}_weights"] = weights
        lists[f"{side}_running"] = pl.concat_list(0.0, weights).list.eval(pl.element().cum_sum())
    return lists
