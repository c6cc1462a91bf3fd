"""An input with several numbers in each row: class scores, samples or quantiles."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.scope import item
from polars_metrics._core.stat import add_up

_FLOATS = pl.List(pl.Float64)
# Up to this many entries are compared column by column, which is several times as fast.
_MOST_COMPARED = 32


def is_vector(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array | pl.Struct)


def with_inner(dtype: pl.DataType, change: Callable[[pl.DataType], pl.DataType]) -> pl.DataType:
    """A dtype of the same shape, with a change to each that is not nested, however deep."""
    if isinstance(dtype, pl.Struct):
        return pl.Struct({x.name: with_inner(_instance(x.dtype), change) for x in dtype.fields})
    if isinstance(dtype, pl.List):
        return pl.List(with_inner(_instance(dtype.inner), change))
    if isinstance(dtype, pl.Array):
        return pl.Array(with_inner(_instance(dtype.inner), change), dtype.size)
    return change(dtype)


def inner_dtypes(dtype: pl.DataType) -> list[pl.DataType]:
    """The dtypes of a vector's entries, or the dtype itself for anything else."""
    if isinstance(dtype, pl.Struct):
        return [_instance(field.dtype) for field in dtype.fields]
    return [_instance(dtype.inner)] if isinstance(dtype, pl.List | pl.Array) else [dtype]


class Vector:
    """Row-wise work on a List, Array or Struct. A Struct is read in place where it can be."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._expr, dtype = column.expr, column.dtype
        self.names = [field.name for field in dtype.fields] if isinstance(dtype, pl.Struct) else []
        self.width = dtype.size if isinstance(dtype, pl.Array) else len(self.names) or None
        # Fields are read by position, since Polars would take a name like "^a$" for a pattern.
        self._positions = [str(i) for i in range(len(self.names))]

    def where(self, condition: pl.Expr) -> "Vector":
        """Null in the other rows."""
        return Vector(replace(self._column, expr=pl.when(condition).then(self._expr)))

    def in_order(self, names: Sequence[str]) -> "Vector":
        """A Struct's fields, in the order of these names."""
        if list(names) == self.names:
            return self
        entries = self.to_list().list.gather([self.names.index(x) for x in names], null_on_oob=True)
        floats = pl.Array(pl.Float64, len(names))
        return Vector(replace(self._column, expr=entries.cast(floats), dtype=floats))

    def to_list(self) -> pl.Expr:
        if self.names:
            # Not by `_across`. In an in-memory `group_by`, Polars would pair a `list.eval` of
            # the Lists from `struct.with_fields` with the wrong rows in a `when`.
            fields = [item(position).cast(pl.Float64) for position in self._positions]
            records = pl.list(self._expr.struct.rename_fields(self._positions))
            return records.list.eval(pl.list(fields)).list.first()
        # Numbers always cast. But under a `when`, Polars 2.0 counts masked rows as failures.
        return self._expr.cast(_FLOATS, strict=False)

    def length(self) -> pl.Expr:
        return self._expr.list.len() if self.width is None else pl.lit(self.width)

    def is_complete(self) -> pl.Expr:
        """False for a null, for an empty list, and where any entry is null."""
        if self.names:
            entries = self._across(pl.all_horizontal, pl.Expr.is_not_null)
        elif self.width is None:  # Not by `list.eval`, which Polars would repeat for each sum.
            entries = ~self._expr.list.contains(None) & (self.length() > 0)
        else:
            # Many times as fast as `arr.contains(None)`.
            nulls = self._expr.arr.eval(pl.element().is_null()).arr.count_matches(True)
            entries = (nulls == 0) & (self.width > 0)
        return entries.fill_null(False)

    def any(self, condition: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        if self.names:  # The Struct of a user's own metric may hold text and Lists as well.
            are_numbers = [
                x.is_numeric() or x == pl.Boolean for x in inner_dtypes(self._column.dtype)
            ]
            return self._across(
                lambda met: pl.any_horizontal(False, *compress(met, are_numbers)),
                lambda x: condition(x.cast(pl.Float64)),
            )
        return self.to_list().list.eval(condition(pl.element())).list.any()

    def sum(self, term: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        if self.names:
            return self._across(add_up, lambda x: term(x.cast(pl.Float64)).cast(pl.Float64))
        return self.to_list().list.eval(term(pl.element()).cast(pl.Float64)).list.sum()

    def dot(self, factors: Sequence[float]) -> pl.Expr:
        """The sum of each entry times its factor."""
        if not self.names:
            return (self.to_list() * pl.lit(list(factors))).list.sum()
        return self._across(lambda xs: add_up([x * k for x, k in zip(xs, factors, strict=True)]))

    def max(self, term: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
        if self.names:
            return self._across(pl.max_horizontal, lambda x: term(x.cast(pl.Float64)))
        return self.to_list().list.eval(term(pl.element())).list.max()

    def minus(self, value: pl.Expr) -> "Vector":
        """Each entry less a number of its row."""
        if not self.names:
            return Vector(replace(self._column, expr=self.to_list() - value, dtype=_FLOATS))
        floats = pl.Struct(dict.fromkeys(self.names, pl.Float64))
        return Vector(replace(self._column, expr=self._expr.cast(floats) - value, dtype=floats))

    def entry(self, place: int) -> pl.Expr:
        """The number at one place, in its own dtype."""
        if self.names:
            return self._expr.struct.rename_fields(self._positions).struct.field(str(place))
        if self.width is None:
            return self._expr.list.get(place, null_on_oob=True)
        return self._expr.arr.get(place, null_on_oob=True)

    def arg_max(self) -> pl.Expr:
        """The place of the highest number, and of the first among equals."""
        if self.width is None:
            return self._expr.list.arg_max()
        if self.width > _MOST_COMPARED:
            return (self._across(pl.concat_arr) if self.names else self._expr).arr.arg_max()

        def first_highest(entries: list[pl.Expr]) -> pl.Expr:
            place = pl.lit(len(entries) - 1, pl.UInt32)
            for i, entry in reversed(list(enumerate(entries[:-1]))):
                place = (
                    pl.when(entry == pl.field("top")).then(pl.lit(i, pl.UInt32)).otherwise(place)
                )
            return place

        fields = [pl.field(str(place)) for place in range(self.width)]
        names = list(map(str, range(self.width)))
        record = (
            self._expr.struct.rename_fields(names)
            if self.names
            else self._expr.arr.to_struct(names)
        )
        with_top = record.struct.with_fields(top=pl.max_horizontal(fields))
        return with_top.struct.with_fields(place=first_highest(fields)).struct.field("place")

    def get(self, position: pl.Expr) -> pl.Expr:
        if self.names:  # An Array is quicker to build than a List.
            return self._across(pl.concat_arr).arr.get(position, null_on_oob=True)
        return self.to_list().list.get(position, null_on_oob=True)

    def _across(
        self,
        combine: Callable[[list[pl.Expr]], pl.Expr],
        each: Callable[[pl.Expr], pl.Expr] = lambda x: x.cast(pl.Float64),
    ) -> pl.Expr:
        # The Struct is written once, so the query grows with its fields and not with their square.
        combined = combine([each(pl.field(position)) for position in self._positions])
        record = self._expr.struct.rename_fields(self._positions)
        return record.struct.with_fields(combined=combined).struct.field("combined")


def _instance(dtype: object) -> pl.DataType:
    instance = dtype() if isinstance(dtype, type) else dtype
    assert isinstance(instance, pl.DataType)
    return instance
