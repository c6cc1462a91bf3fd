"""A metric's inputs as a formula reads them, and the rules that it sets for their rows."""

import copy
import enum
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.vectors import Vector, inner_dtypes, is_vector


class Effect(enum.IntEnum):
    """What one counted row does to its group's result. The highest wins."""

    # An infinite input, which excuses a result that is not finite.
    INFINITE = 1
    UNDEFINED = 2
    NAN = 3
    REFUSED = 4


@dataclass(frozen=True, eq=False)
class Rule:
    condition: pl.Expr
    effect: Effect
    message: str = ""
    # The text to quote, which is null in just the rows that do not meet the condition.
    quote: pl.Expr | None = None
    # A regex that the quote must match. It lets several messages share one pass over the rows.
    pattern: str | None = None


def is_number(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)


def all_of(conditions: Iterable[pl.Expr]) -> pl.Expr:
    return reduce(operator.and_, conditions)


def any_of(conditions: Iterable[pl.Expr]) -> pl.Expr:
    return reduce(operator.or_, conditions)


class Inputs:
    """Reads give row-wise expressions. A rule holds for the whole result, whenever it is set."""

    def __init__(self, metric: str, columns: Mapping[str, Column]) -> None:
        self.metric = metric
        self.columns = columns
        self._nan_rules = {
            name: Rule(self._holds(name, "is_nan"), Effect.NAN)
            for name in columns
            if name != "weights" and self._has_floats(name)
        }
        self.rules = list(self._nan_rules.values())

    def dtype(self, name: str) -> pl.DataType:
        return self.columns[name].dtype

    @property
    def complete(self) -> pl.Expr:
        """True for a row with no null in any input."""
        return all_of(
            Vector(column).is_complete() if is_vector(column.dtype) else column.expr.is_not_null()
            for column in self.columns.values()
            if not (column.is_of_group or column.may_be_null)
        )

    def replacing(self, name: str, expr: pl.Expr, dtype: pl.DataType) -> "Inputs":
        """These inputs and their rules, with one input read as something made from it."""
        derived = copy.copy(self)
        derived.columns = {
            **self.columns,
            name: replace(self.columns[name], expr=expr, dtype=dtype),
        }
        return derived

    # Reading

    def number(self, name: str) -> pl.Expr:
        """An input to do arithmetic on, as Float64."""
        number = self.bounded(name)
        self._may_be_infinite(name)
        return number

    def bounded(self, name: str) -> pl.Expr:
        """Like `number`, for an input that is only compared, or that a rule keeps finite."""
        column = self.columns[name]
        if not is_number(column.dtype):
            raise self.type_error(name, "must be numeric. Cast or parse it first.")
        return column.expr if column.dtype == pl.Float64 else column.expr.cast(pl.Float64)

    def nan_as_null(self, name: str) -> pl.Expr:
        """Like `bounded`, for an input in which a NaN is a missing value and spoils nothing."""
        self.rules[:] = [rule for rule in self.rules if rule is not self._nan_rules.get(name)]
        return self.bounded(name).fill_nan(None)

    def pair(self) -> tuple[pl.Expr, pl.Expr]:
        return self.number("y_true"), self.number("y_pred")

    def error(self, name: str = "y_pred") -> pl.Expr:
        """The truth minus a prediction."""
        error = self.number("y_true") - self.number(name)
        if self.dtype("y_true").is_decimal() and self.dtype(name).is_decimal():
            error = (self.columns["y_true"].expr - self.columns[name].expr).cast(pl.Float64)
        return error.alias("error" if name == "y_pred" else f"error_of_{name}")

    def comparable(self, *names: str) -> list[pl.Expr]:
        """Numbers to compare: exactly if none is a float, and else in the narrowest float.

        So Float32 0.7 equals 0.7, and two Decimals of 20 digits stay apart.
        """
        numbers, dtypes = [self.bounded(name) for name in names], list(map(self.dtype, names))
        if all(dtype.is_decimal() or dtype.is_signed_integer() for dtype in dtypes):
            return [self.columns[name].expr for name in names]
        narrow = next((t for t in (pl.Float16, pl.Float32) if t in dtypes), None)
        return numbers if narrow is None else [number.cast(narrow) for number in numbers]

    def vector(self, name: str) -> Vector:
        """An input with several numbers in each row."""
        column = self.columns[name]
        if not is_vector(column.dtype) or not all(map(is_number, inner_dtypes(column.dtype))):
            raise self.type_error(
                name, "must be a List, Array or Struct of numbers, such as pl.struct('a', 'b')."
            )
        return Vector(column)

    def numbers(self, name: str) -> Vector:
        """Like `vector`, to do arithmetic on."""
        vector = self.vector(name)
        self._may_be_infinite(name)
        return vector

    def of_width(self, name: str, vector: Vector, width: int, entries: str) -> Vector:
        """A vector that must have exactly `width` numbers in each row."""
        problem = f"must hold {entries}, {width} in all. Make the two match."
        if vector.width is None:
            self.reject(vector.length() != width, name, problem)
            return vector.where(vector.length() == width)
        if vector.width != width:
            raise self.type_error(name, problem)
        return vector

    # Rules

    def reject(self, bad: pl.Expr, name: str, problem: str) -> None:
        """Fail the query if a counted row is `bad`."""
        self.rules.append(Rule(bad, Effect.REFUSED, self.message(name, problem)))

    def reject_text(
        self, found: pl.Expr, name: str, problem: str, pattern: str | None = None
    ) -> None:
        """Fail the query, and quote the text, if it is not null in a counted row."""
        message = self.message(name, problem)
        self.rules.append(Rule(found.is_not_null(), Effect.REFUSED, message, found, pattern))

    def undefined_where(self, condition: pl.Expr) -> None:
        """Give null for a group if a counted row meets the condition."""
        self.rules.append(Rule(condition, Effect.UNDEFINED))

    def without_nan(self, term: pl.Expr) -> pl.Expr:
        """A term for `max` or a sort, which would pass over the NaN that inf - inf makes."""
        self.rules.append(Rule(term.is_nan(), Effect.NAN))
        return term

    def type_error(self, name: str, problem: str) -> TypeError:
        dtype = self.dtype(name)
        shown = dtype if len(str(dtype)) < 60 else dtype.base_type()
        return TypeError(self.message(name, f"is {shown}, and {problem}"))

    def message(self, name: str, problem: str) -> str:
        return f"{self.metric}: `{self.columns[name].argument}` {problem}"

    def _may_be_infinite(self, name: str) -> None:
        if self._has_floats(name):
            self.rules.append(Rule(self._holds(name, "is_infinite"), Effect.INFINITE))

    def _has_floats(self, name: str) -> bool:
        is_of_rows = not self.columns[name].is_of_group
        return is_of_rows and any(inner.is_float() for inner in inner_dtypes(self.dtype(name)))

    def _holds(self, name: str, test: str) -> pl.Expr:
        column, check = self.columns[name], operator.methodcaller(test)
        held: pl.Expr = Vector(column).any(check) if is_vector(column.dtype) else check(column.expr)
        return held
