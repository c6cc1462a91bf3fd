"""The rows that a metric counts, the checks on them, and weighted reductions over them."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce

import polars as pl

from polars_metrics._core.inputs import Column
from polars_metrics._core.scope import Scope, record
from polars_metrics._core.stat import ONE, ZERO, Slope, Stat, add_up, nonzero
from polars_metrics._core.vectors import Vector, inner_dtypes, is_vector


def is_number(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)


class Rows:
    """One group's rows, as a formula sees them.

    A formula reads its inputs first and reduces afterwards. Terms are written for all rows:
    each reduction leaves out those that are not counted.
    """

    def __init__(self, metric: str, columns: Mapping[str, Column], scope: Scope) -> None:
        self.metric = metric
        self.columns = dict(columns)
        self.scope = scope
        # The weight of the rows that bear on the result, where a rare class makes it small.
        self.support: Callable[[], pl.Expr] | None = None
        self._guards: dict[str, list[pl.Expr]] = {}
        self._group_guards: list[tuple[pl.Expr, str]] = []
        self._nan_flags: list[pl.Expr] = []
        self._undefined: list[pl.Expr] = []
        self._roles: dict[str, str] = {}
        self._kept: dict[object, pl.Expr] = {}
        self._present = {name: _is_present(column) for name, column in columns.items()}
        self._may_be_nan = {name for name, column in columns.items() if _holds_floats(column.dtype)}
        self.weight = self.number("weights") if "weights" in columns else None
        if self.weight is not None:
            self._may_be_nan.discard("weights")
            self.keep(self.weight != 0)
            self.reject(
                ~self.weight.is_between(0, float("inf"), closed="left"),
                "weights",
                "holds a negative or non-finite value. Use 0 or null to leave a row out.",
            )

    def swap(self, name: str, other: str) -> Rows:
        """The same rows and reductions, with input `other` in the place of `name`."""
        swapped = copy.copy(self)
        swapped.columns = {**self.columns, name: self.columns[other]}
        swapped._roles = {name: other}
        return swapped

    # Inputs

    def number(self, name: str) -> pl.Expr:
        """An input as Float64."""
        column = self.columns[name]
        if not is_number(column.dtype):
            raise self.type_error(name, "must be numeric. Cast or parse it first.")
        return column.expr if column.dtype == pl.Float64 else column.expr.cast(pl.Float64)

    def pair(self) -> tuple[pl.Expr, pl.Expr]:
        return self.number("y_true"), self.number("y_pred")

    @property
    def error(self) -> pl.Expr:
        return self.number("y_true") - self.number("y_pred")

    def vector(self, name: str) -> Vector:
        """An input with several numbers in each row."""
        column = self.columns[name]
        if not is_vector(column.dtype) or not all(map(is_number, inner_dtypes(column.dtype))):
            raise self.type_error(
                name, "must be a List, Array or Struct of numbers, such as pl.struct('a', 'b')."
            )
        return Vector(column)

    def vector_of(self, name: str, width: int, entries: str) -> Vector:
        """Like `vector`, with exactly `width` numbers in each row."""
        vector = self.vector(name)
        problem = f"must hold {entries}, {width} in all. Make the two match."
        if vector.width is None:
            self.reject(vector.length() != width, name, problem)
            return vector.where(vector.length() == width)
        if vector.width != width:
            raise self.type_error(name, problem)
        return vector

    def per_group(self, name: str) -> Stat:
        """An input that is an aggregate, computed once rather than for each use."""
        self._present.pop(name, None)
        value = self.scope.reduce(self.number(name))
        self.nan_if(value.is_nan(), of=[name])
        return Stat.constant(value)

    def allow_nulls(self, name: str) -> None:
        """Count rows whatever this input holds."""
        self._present.pop(name)
        self._may_be_nan.discard(name)

    def keep(self, condition: pl.Expr) -> None:
        """Count only the rows that meet a condition."""
        self._kept[condition.meta] = condition

    @property
    def complete(self) -> pl.Expr:
        """True for a row with no null in any input."""
        complete = _all(self._present.values())
        if all(self.columns[name].is_scalar for name in self._present):
            return complete & pl.repeat(True, pl.len())
        return complete

    @property
    def counted(self) -> pl.Expr:
        return _all([self.complete, *self._kept.values()])

    @property
    def streams(self) -> bool:
        """Whether the reductions so far take constant memory for each group."""
        return self.scope.streams and all(column.is_elementwise for column in self.columns.values())

    # Guards

    def type_error(self, name: str, problem: str) -> TypeError:
        column = self.columns[name]
        dtype = column.dtype if len(str(column.dtype)) < 60 else column.dtype.base_type()
        return TypeError(f"{self.metric}: `{column.argument}` is {dtype}, and {problem}")

    def reject(self, bad: pl.Expr, name: str, problem: str) -> None:
        """Fail the query if a counted row is `bad`."""
        self._guards.setdefault(self._message(name, problem), []).append(bad)

    def reject_group(self, bad: pl.Expr, name: str, problem: str) -> None:
        """Fail the query if a condition on a group's reductions holds."""
        self._group_guards.append((bad, self._message(name, problem)))

    def undefined_if(self, condition: pl.Expr) -> None:
        """Give null if a condition on a group's reductions holds."""
        self._undefined.append(condition)

    def nan_if(self, condition: pl.Expr, of: Iterable[str]) -> None:
        """Give NaN if a condition on the reductions holds, which shows any NaN in inputs `of`."""
        self._may_be_nan.difference_update(self._roles.get(name, name) for name in of)
        self._nan_flags.append(condition)

    # Reductions

    def masked(self, term: pl.Expr) -> pl.Expr:
        """Null outside the counted rows. Unlike `filter`, this streams and broadcasts."""
        return pl.when(self.counted).then(term)

    def weighted(self, term: pl.Expr) -> pl.Expr:
        return self.masked(term if self.weight is None else self.weight * term)

    def any(self, condition: pl.Expr) -> pl.Expr:
        # Dropping the other rows first is faster, but makes Polars buffer the stream.
        return self._how_many(self.counted & condition) > 0

    def min(self, term: pl.Expr) -> pl.Expr:
        return self.scope.reduce(self.masked(term).min())

    def max(self, term: pl.Expr) -> pl.Expr:
        return self.scope.reduce(self.masked(term).max())

    @property
    def size(self) -> pl.Expr:
        """The number of counted rows, whatever their weights."""
        return self._how_many(self.counted).cast(pl.Float64)

    @property
    def missing(self) -> pl.Expr:
        """The number of rows with a null in some input."""
        return self._how_many(~self.complete)

    @property
    def total(self) -> Stat:
        """The weight of all counted rows."""
        if self.weight is None:
            return Stat.of_sum(ONE, self.size)
        return Stat.of_sum(ONE, self.scope.reduce(self.masked(self.weight).sum()))

    def sum(self, term: pl.Expr) -> Stat:
        return Stat.of_sum(term, self.scope.reduce(self.weighted(term).sum()))

    def sums(self, term: pl.Expr, parts: Sequence[pl.Expr]) -> list[Stat]:
        """The sum of a term in each of some parts, which between them hold each row once."""
        whole, partition = self.weighted(term), object()
        sums = [self.scope.reduce(pl.when(p).then(whole).otherwise(0.0).sum()) for p in parts[:-1]]
        # Polars computes a shared term just once only if that term is itself summed.
        sums.append(self.sum(term).expr - add_up([ZERO, *sums]))
        return [
            Stat.of_sum(pl.when(part).then(term).otherwise(0.0), value, within={partition: place})
            for place, (part, value) in enumerate(zip(parts, sums, strict=True))
        ]

    def count(self, condition: pl.Expr, within: Mapping[object, object] | None = None) -> Stat:
        """The weight of the counted rows that meet a condition."""
        if self.weight is None:
            count = self._how_many(self.counted & condition).cast(pl.Float64)
        else:
            count = self.scope.reduce(
                pl.when(self.counted & condition).then(self.weight).otherwise(0.0).sum()
            )
        return Stat.of_sum(condition, count, is_condition=True, within=within)

    def proportion(self, condition: pl.Expr) -> Stat:
        return self.count(condition).share_of(self.total)

    def mean(self, term: pl.Expr) -> Stat:
        if self.weight is not None:
            return self.sum(term) / self.total
        mean = self.scope.reduce(self.masked(term).mean())

        def gradient() -> list[Slope]:
            n = nonzero(self.size)
            return [Slope(term, mean * n, 1 / n), Slope(ONE, n, -mean / n)]

        return Stat(mean, gradient)

    def mean_loss(self, loss: pl.Expr, of: Iterable[str] = ("y_true", "y_pred")) -> Stat:
        """The mean of a term that is NaN wherever one of the inputs `of` is.

        The mean then shows a NaN by itself, which saves the pass that would look for one.
        """
        mean = self.mean(loss)
        self.nan_if(mean.expr.is_nan(), of)
        return mean

    def without_nan(self, term: pl.Expr) -> pl.Expr:
        """A term for `max` or a sort, which would pass over the NaN that inf - inf makes."""
        self._nan_flags.append(self.any(term.is_nan()))
        return term

    def gather(self, **terms: pl.Expr) -> pl.Expr:
        """An aggregate that holds the counted rows in memory: List of Struct {weight, *terms}."""
        self.scope.streams = False
        weight = self.masked(ONE if self.weight is None else self.weight)
        return record(**terms, weight=weight).filter(self.counted).implode()

    def table(self, records: pl.Expr) -> Stat:
        """A List of Struct, as a result: null if it is empty."""
        table = self.scope.bind(records)
        self.undefined_if(table.list.len() == 0)
        return Stat(table)

    def as_count(self, weight: pl.Expr) -> pl.Expr:
        return weight.cast(pl.Int64) if self.weight is None else weight

    # The result

    def checked(self, value: pl.Expr, if_nan: pl.Expr) -> pl.Expr:
        """The value under all the rules. Bad data beats NaN, and NaN beats undefined."""
        if self._undefined:
            value = pl.when(_any(self._undefined)).then(None).otherwise(value)
        unseen = [_is_nan(self.columns[name]) for name in sorted(self._may_be_nan)]
        nan_flags = [*self._nan_flags, *([self.any(_any(unseen))] if unseen else [])]
        if nan_flags:
            value = pl.when(_any(nan_flags)).then(if_nan).otherwise(value)
        guards = [(self.any(_any(bad)), message) for message, bad in self._guards.items()]
        if guards := guards + self._group_guards:
            # Polars has no assert. A strict cast of the message fails, and quotes it.
            raised = pl.coalesce(pl.when(bad).then(pl.lit(message)) for bad, message in guards)
            value = pl.when(raised.cast(pl.Float64).is_null()).then(value)
        return value

    def _how_many(self, condition: pl.Expr) -> pl.Expr:
        # Past 2^32 rows `count` raises, where a Boolean `sum` would wrap.
        return self.scope.reduce((condition | pl.lit(None, pl.Boolean)).count())

    def _message(self, name: str, problem: str) -> str:
        return f"{self.metric}: `{self.columns[name].argument}` {problem}"


def _all(conditions: Iterable[pl.Expr]) -> pl.Expr:
    return reduce(operator.and_, conditions)


def _any(conditions: Iterable[pl.Expr]) -> pl.Expr:
    return reduce(operator.or_, conditions)


def _is_present(column: Column) -> pl.Expr:
    return Vector(column).is_complete() if is_vector(column.dtype) else column.expr.is_not_null()


def _holds_floats(dtype: pl.DataType) -> bool:
    return any(inner.is_float() for inner in inner_dtypes(dtype))


def _is_nan(column: Column) -> pl.Expr:
    return Vector(column).any(pl.Expr.is_nan) if is_vector(column.dtype) else column.expr.is_nan()
