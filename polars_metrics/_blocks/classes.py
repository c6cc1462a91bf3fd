"""The one place where classes are counted.

A formula is written once, over the `Counts` of one class against the rest. A few known classes
become plain sums, which stream. Any others are tallied from the data, in one table for each
group, so the query is the same size for three classes as for a thousand.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import polars as pl

from polars_metrics._blocks.labels import Label, LabelPair, equals
from polars_metrics._blocks.tally import tally
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, reads_item, record
from polars_metrics._core.stat import ZERO, Stat, choose, total

MAX_STREAMING_CLASSES = 32


@dataclass(frozen=True)
class Counts:
    """The two-by-two table of one class against the rest. Only the cells used are computed."""

    # The weight of the rows where (the truth is the class, the prediction is the class).
    cell: Callable[[bool, bool], Stat]

    @property
    def tp(self) -> Stat:
        return self.cell(True, True)

    @property
    def fp(self) -> Stat:
        return self.cell(False, True)

    @property
    def fn(self) -> Stat:
        return self.cell(True, False)

    @property
    def tn(self) -> Stat:
        return self.cell(False, False)

    @property
    def in_truth(self) -> Stat:
        """1 if the class occurs in the group's truth, else 0."""
        return _is_nonzero(self.tp + self.fn)

    @property
    def seen(self) -> Stat:
        """1 if the class occurs in the group's truth or prediction, else 0."""
        return _is_nonzero(self.tp + self.fn + self.fp)


class Classes(Protocol):
    def sum(self, term: Callable[[Counts], Stat]) -> Stat:
        """A term added up over the classes."""

    def disagreement(self) -> Stat:
        """The distance between a true and a predicted class, added up over all pairs of rows."""


def count_classes(rows: Rows, pair: LabelPair) -> Classes:
    if pair.classes is not None and len(pair.classes) <= MAX_STREAMING_CLASSES:
        return _KnownClasses(rows, pair, pair.classes)
    return _TalliedClasses(rows, pair)


def count_class(rows: Rows, pair: LabelPair, label: Label) -> Counts:
    actual, predicted = (equals(x, label, pair.is_boolean) for x in (pair.actual, pair.predicted))
    in_truth: dict[object, object] = {pair.actual.meta: label}
    in_prediction: dict[object, object] = {pair.predicted.meta: label}

    @functools.cache
    def cell(a: bool, p: bool) -> Stat:
        within = (in_truth if a else {}) | (in_prediction if p else {})
        if rows.weight is not None or (a and p):
            inside = (actual if a else ~actual) & (predicted if p else ~predicted)
            return rows.count(inside, within)
        # Whole numbers subtract exactly, and a margin is cheaper to count than a cell.
        if a or p:
            return rows.count(actual if a else predicted, within) - cell(True, True)
        return rows.total - rows.count(actual, in_truth) - cell(False, True)

    return Counts(cell)


def count_positives(rows: Rows, pair: LabelPair) -> Counts:
    """The counts of a binary pair's positive class."""
    counts = count_class(rows, pair, True)

    def support() -> pl.Expr:
        return (counts.tp + counts.fp + counts.fn).expr

    return Counts(
        lambda actual, predicted: replace(counts.cell(actual, predicted), support=support)
    )


def confusion_cells(rows: Rows, pair: LabelPair) -> pl.Expr:
    """For `scope.hold`: List of Struct {actual, predicted, weight} of the pairs seen."""
    if rows.weight is not None:
        records = rows.gather(actual=pair.actual, predicted=pair.predicted)
        return tally(records, ["actual", "predicted"], ["weight"])
    pairs = record(actual=rows.masked(pair.actual), predicted=rows.masked(pair.predicted))
    counts = pairs.filter(rows.counted).alias("pair").value_counts().implode()
    cell = pl.struct(item("pair").struct.unnest(), weight=item("count").cast(pl.Float64))
    return counts.list.eval(cell)


def class_table(rows: Rows, pair: LabelPair) -> pl.Expr:
    """For `scope.hold`: List of Struct {label, tp, fp, fn} of the classes seen."""
    right = item("actual") == item("predicted")
    hit, miss = item("weight") * right, item("weight") * ~right
    as_actual = pl.struct(label=item("actual"), tp=hit, fp=ZERO, fn=miss)
    as_predicted = pl.struct(label=item("predicted"), tp=ZERO, fp=miss, fn=ZERO).filter(~right)
    by_class = confusion_cells(rows, pair).list.eval(as_actual.append(as_predicted))
    return tally(by_class, ["label"], ["tp", "fp", "fn"])


TABLE_CELLS = {(True, True): "tp", (False, True): "fp", (True, False): "fn", (False, False): "tn"}
# The counts of a class in a list of Structs such as `class_table`.
TABLE_COUNTS = Counts(lambda actual, predicted: Stat(item(TABLE_CELLS[actual, predicted])))


class _KnownClasses:
    def __init__(self, rows: Rows, pair: LabelPair, classes: Sequence[Label]) -> None:
        self._scope = rows.scope
        if pair.is_boolean:
            positive = count_positives(rows, pair)
            self._counts = [Counts(lambda a, p: positive.cell(not a, not p)), positive]
        else:
            self._counts = [count_class(rows, pair, label) for label in classes]

    def sum(self, term: Callable[[Counts], Stat]) -> Stat:
        summed = total(map(term, self._counts))
        return summed.bound_in(self._scope)

    def disagreement(self) -> Stat:
        actual = [c.tp + c.fn for c in self._counts]
        predicted = [c.tp + c.fp for c in self._counts]
        # The distance of a pair is the number of cuts between neighbouring classes that part it.
        steps = [
            total(actual[:cut]) * total(predicted[cut:])
            + total(predicted[:cut]) * total(actual[cut:])
            for cut in range(1, len(actual))
        ]
        summed = total([Stat.constant(0), *steps])
        return summed.bound_in(self._scope)


class _TalliedClasses:
    def __init__(self, rows: Rows, pair: LabelPair) -> None:
        self._scope = rows.scope
        self._table = rows.scope.hold(class_table(rows, pair))

    def sum(self, term: Callable[[Counts], Stat]) -> Stat:
        summed = term(TABLE_COUNTS).expr.sum()
        table = self._with_true_negatives() if reads_item(summed, "tn") else self._table
        return Stat(self._scope.bind(table.list.agg(summed)))

    def disagreement(self) -> Stat:
        actual, predicted = item("tp") + item("fn"), item("tp") + item("fp")
        apart = _before(actual) * _from(predicted) + _before(predicted) * _from(actual)
        in_order = self._table.list.eval(pl.element().sort_by(item("label")))
        return Stat(self._scope.bind(in_order.list.agg((item("label").diff() * apart).sum())))

    def _with_true_negatives(self) -> pl.Expr:
        # Summed from the other classes. The total less this class would leave a rounding error
        # of 1e-17 where the count is 0, and so a number where the result is undefined.
        others = pl.element().struct.with_fields(
            other_actual=_others(item("tp") + item("fn")),
            other_predicted=_others(item("tp") + item("fp")),
        )
        actual, predicted = Stat(item("other_actual")), Stat(item("other_predicted"))
        tn = choose(
            actual.expr < predicted.expr, actual - TABLE_COUNTS.fp, predicted - TABLE_COUNTS.fn
        )
        with_tn = pl.element().struct.with_fields(tn=tn.expr.clip(0))
        return self._scope.bind(self._table.list.eval(others).list.eval(with_tn))


def _before(amount: pl.Expr) -> pl.Expr:
    return amount.shift(1, fill_value=0.0).cum_sum()


def _from(amount: pl.Expr) -> pl.Expr:
    return amount.cum_sum(reverse=True)


def _others(amount: pl.Expr) -> pl.Expr:
    return _before(amount) + _from(amount.shift(-1, fill_value=0.0))


def _is_nonzero(count: Stat) -> Stat:
    return Stat.constant((count.expr != 0).cast(pl.Float64))
