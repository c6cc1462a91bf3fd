"""Classes that are tallied from a group's rows, as they are too many or not known up front."""

import functools
from collections.abc import Callable

import polars as pl

from polars_metrics._blocks.labels.counts import Counts
from polars_metrics._blocks.labels.label_pairs import LabelPair
from polars_metrics._blocks.tally import tally
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, listed, reads_item, record
from polars_metrics._core.stat import ONE, ZERO, Slope, Stat, choose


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
    if pair.has_others and pair.classes is not None:  # A chosen class counts even if unseen.
        unseen = pl.struct(label=pl.element(), tp=ZERO, fp=ZERO, fn=ZERO)
        places = pl.lit(list(pair.classes), pl.List(pl.UInt32))
        by_class = pl.concat_list(by_class, places.list.eval(unseen))
    return tally(by_class, ["label"], ["tp", "fp", "fn"])


_CELLS = {(True, True): "tp", (False, True): "fp", (True, False): "fn", (False, False): "tn"}
# The counts of a class in a list of Structs such as `class_table`.
TABLE_COUNTS = Counts(lambda a, p: Stat.of_sum(item(_CELLS[a, p]), item(_CELLS[a, p])))


class TalliedClasses:
    def __init__(self, rows: Rows, pair: LabelPair) -> None:
        self._rows, self._pair, self._scope = rows, pair, rows.scope
        self._table = rows.scope.hold(class_table(rows, pair))

    def sum(self, term: Callable[[Counts], Stat]) -> Stat:
        of_class = self._of_class(term)
        table = self._table_for(of_class.expr)
        value = self._scope.bind(table.list.agg(of_class.expr.sum()))

        def gradient() -> list[Slope]:
            assert of_class.gradient is not None
            found = {slope.term.meta: slope.value for slope in of_class.gradient()}
            # Times 0, so that a constant becomes a value for each class.
            tp, fp, fn, tn = (
                found.get(item(x).meta, ZERO) + 0 * item("tp") for x in _CELLS.values()
            )
            # A row is a true negative of every class but its own one or two.
            return [self._slope(table, value, tp - tn + tn.sum(), fn - tn + tn.sum(), fp - tn)]

        return Stat(value, gradient)

    def each(self, term: Callable[[Counts], Stat]) -> pl.Expr:
        of_class = self._of_class(term).expr
        return self._table_for(of_class).list.eval(of_class)

    def disagreement(self) -> Stat:
        actual, predicted = item("tp") + item("fn"), item("tp") + item("fp")
        apart = _before(actual) * _from(predicted) + _before(predicted) * _from(actual)
        in_order = self._scope.bind(self._table.list.eval(pl.element().sort_by(item("label"))))
        value = self._scope.bind(in_order.list.agg((item("label").diff() * apart).sum()))
        as_actual, as_predicted = _distance_to(predicted), _distance_to(actual)
        return Stat(
            value,
            lambda: [
                self._slope(in_order, value, as_actual + as_predicted, as_actual, as_predicted)
            ],
        )

    def _slope(
        self, table: pl.Expr, value: pl.Expr, hit: pl.Expr, actual: pl.Expr, predicted: pl.Expr
    ) -> Slope:
        """From a row's influence by class: if it is right, and else as its two classes' sum."""
        fields = record(
            key=item("label").to_physical(), hit=hit, actual=actual, predicted=predicted
        )
        by_class = self._scope.bind(
            table.list.eval(fields).list.eval(pl.element().sort_by(item("key")))
        )
        parts = (by_class.list.eval(item(name)) for name in ("hit", "actual", "predicted"))
        return Slope(
            self._scope.bind(pl.concat_list(*parts, ZERO)), value, ONE, to_rows=self._to_rows
        )

    def _to_rows(self, influences: pl.Expr) -> pl.Expr:
        first, second = self._places
        return influences.list.gather(first, null_on_oob=True) + influences.list.gather(
            second, null_on_oob=True
        )

    @functools.cached_property
    def _places(self) -> list[pl.Expr]:
        """For each counted row, the two places in a slope's List that make up its influence."""
        keys = self._table.list.eval(item("label").to_physical()).list.sort()
        actual, predicted = (
            self._rows.column(label.to_physical())
            for label in (self._pair.actual, self._pair.predicted)
        )
        lists = pl.list(record(keys=keys, actual=actual, predicted=predicted))
        a, p = (
            self._scope.bind(
                lists.list.eval(listed("keys").search_sorted(listed(side)).cast(pl.Int64))
            )
            for side in ("actual", "predicted")
        )
        n = self._table.list.len().cast(pl.Int64)
        miss = self._rows.column((self._pair.actual != self._pair.predicted).cast(pl.Int64))
        return self._scope.bind_all([a + miss * n, miss * (p - n) + 3 * n])

    def _of_class(self, term: Callable[[Counts], Stat]) -> Stat:
        if not self._pair.has_others:
            return term(TABLE_COUNTS)
        is_chosen = item("label") < len(self._pair.classes or ())
        return term(TABLE_COUNTS) * Stat.constant(is_chosen.cast(pl.Float64))

    def _table_for(self, term: pl.Expr) -> pl.Expr:
        return self._with_true_negatives() if reads_item(term, "tn") else self._table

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


def _distance_to(amount: pl.Expr) -> pl.Expr:
    """For each class in order, its distance from each class times that one's amount, summed."""
    gap = item("label").diff().fill_null(0.0)
    return (gap * _before(amount)).cum_sum() + _from(
        (gap * _from(amount)).shift(-1, fill_value=0.0)
    )
