"""A truth that is an amount of 0 or more, of which a binary label is the simplest kind."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from polars_metrics._blocks.labels.class_columns import has_class_scores, of_positive_class
from polars_metrics._blocks.labels.class_scores import read_forecast, read_score
from polars_metrics._blocks.labels.declared import LabelOptions, is_positive
from polars_metrics._blocks.lists import collected
from polars_metrics._blocks.orderings.ordering import Cut, Ordering, Side
from polars_metrics._blocks.orderings.sort_keys import SortKey
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, record
from polars_metrics._core.stat import nonzero


def may_be_amount(inputs: Inputs, given: LabelOptions) -> bool:
    """Whether the truth is a number that no option makes a class."""
    is_class = given.pos_label is not None or given.labels is not None or has_class_scores(inputs)
    return inputs.dtype("y_true").is_numeric() and not is_class


def read_amount(inputs: Inputs, given: LabelOptions, name: str = "y_true") -> pl.Expr:
    """As Float64. A class is 1 where it is the positive one."""
    if not may_be_amount(inputs, given):
        return is_positive(inputs, name, given).cast(pl.Float64)
    amount = inputs.bounded(name)
    problem = "holds a negative or infinite value, but must be an amount of 0 or more. Clip it"
    cure = ", or name the positive class with pos_label=." if name == "y_true" else "."
    inputs.reject((amount < 0) | amount.is_infinite(), name, problem + cure)
    return amount


def read_expectation(inputs: Inputs, given: LabelOptions) -> tuple[pl.Expr, pl.Expr, pl.DataType]:
    """As `read_forecast`, but for amounts it gives the predicted mean and the amount."""
    if not may_be_amount(inputs, given):
        return read_forecast(inputs, given)
    return read_amount(inputs, given, "y_pred"), read_amount(inputs, given), inputs.dtype("y_pred")


def telling_weight(rows: Rows, amount: pl.Expr) -> pl.Expr:
    """The weight of the rarer class, or for amounts about that of the rows that are not 0."""
    return pl.min_horizontal(rows.count(x).expr for x in (amount > 0, amount != 1))


@dataclass(frozen=True, eq=False)
class Gains(Ordering):
    """Its second side is all rows. So a Cut's `tp` is the amount, and `fp` the rows' weight."""

    amount: pl.Expr

    @staticmethod
    def of(inputs: Inputs, rows: Rows, given: LabelOptions) -> "Gains":
        amount, key = read_amount(inputs, given), read_score(of_positive_class(inputs, given))
        size = rows.weighted(amount) if may_be_amount(inputs, given) else rows.weight
        found = _side(rows, key, rows.counted & (amount > 0), size)
        return Gains(found, _side(rows, key, rows.counted, rows.weight), amount)

    def at_each_score(self, formula: Callable[[Cut], pl.Expr]) -> pl.Expr:
        """A List of a formula at each distinct score, from the highest down."""
        points = self.at_each_of(self.neg, lambda cut: record(at=cut.place_of_all, x=formula(cut)))
        return points.list.eval(item("x").filter(item("at").ne_missing(item("at").shift())))


def concentration(
    rows: Rows, score: SortKey, amount: pl.Expr, is_wanted: pl.Expr
) -> tuple[pl.Expr, Callable[[], pl.Expr]]:
    """The Gini of amounts, and a List of each row's influence on it. Null in unwanted groups.

    It is the sum over pairs of the gap in amount, signed by the scores, over that of the gaps.
    """
    bind, total = rows.scope.bind, rows.total.expr
    # Only the gaps count, and a large offset would cost them digits.
    amounts = bind(pl.when(is_wanted).then(rows.column(amount)) - rows.min(amount))
    weights = None if rows.weight is None else rows.column(rows.weight)
    sizes = amounts if weights is None else bind(amounts * weights)
    sides = [
        Side(rows.scope, key, bind(pl.when(is_wanted).then(rows.column(key.expr))), weights)
        for key in (score, SortKey.of_float(amount))
    ]
    area, best = (
        bind((x.in_order(sizes) * (total - 2 * x.weight_above(x.keys))).list.sum()) for x in sides
    )
    value = bind(pl.when(rows.min(amount) < rows.max(amount)).then(area / nonzero(best)))

    def gaps(side: Side) -> pl.Expr:
        """Each row's part in the sum over pairs."""
        keys = side.unsorted_keys
        of_amounts = Side(rows.scope, side.key, keys, sizes)
        others = sizes.list.sum() - 2 * of_amounts.weight_above(keys)
        return bind(amounts * (total - 2 * side.weight_above(keys)) - others)

    return value, lambda: bind((gaps(sides[0]) - gaps(sides[1]) * value) / best)


def _side(rows: Rows, key: SortKey, mask: pl.Expr, weight: pl.Expr | None) -> Side:
    terms = [key.expr] if weight is None else [key.expr, weight]
    return Side(rows.scope, key, *(rows.scope.hold(collected(x, mask)) for x in terms))
