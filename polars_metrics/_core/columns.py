"""From what the user passed to expressions with known dtypes, and the names of the outputs."""

import sys
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import combinations
from typing import Any, TypeAlias, TypeVar, cast

import polars as pl
import polars.selectors as cs

from polars_metrics._core.names import out_of_step
from polars_metrics._core.scope import item, record
from polars_metrics._core.traits import Trait, surely, traits_of

Key = TypeVar("Key", bound=Hashable)


class Receiver:
    """The expression to the left of `.metrics`, which arrives as a metric's first argument."""

    def __init__(self, expr: pl.Expr) -> None:
        self._expr = expr


Input: TypeAlias = pl.Expr | str | float | Receiver


@dataclass(frozen=True, eq=False)
class Column:
    """One input of a metric, once the plan knows its dtype."""

    # What messages call it.
    argument: str
    expr: pl.Expr
    dtype: pl.DataType
    traits: Trait = Trait.NONE
    # Whether it is made of all of a selector's columns, as `pl.mean_horizontal` is.
    merges_selection: bool = False
    # Whether it is an aggregate that the formula reads once, and no part of the rows.
    is_of_group: bool = False
    # Whether a row is counted even where this is null, as a row with no true label is by a judge.
    may_be_null: bool = False

    @property
    def is_literal(self) -> bool:
        return not self.traits and surely(self.expr.meta.is_scalar, True)

    def read_from(self, stored: pl.Expr) -> "Column":
        """The same input, once it has been computed and stored."""
        return replace(self, expr=stored, traits=Trait.NONE, is_of_group=False)


def column(name: str) -> pl.Expr:
    """The column with exactly this name; `pl.col` reads `*` and `^...$` as patterns."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return cs.by_name(name).as_expr() if is_pattern else pl.col(name)


def from_numpy(value: object) -> object:
    """A NumPy number or text as Python's own. Whoever holds one has imported NumPy already."""
    kinds = (getattr(sys.modules.get("numpy"), name, ()) for name in ("number", "bool_", "str_"))
    return cast(Any, value).item() if isinstance(value, tuple(kinds)) else value


def to_expr(caller: str, argument: str, value: object) -> pl.Expr:
    if isinstance(value, Receiver):
        return value._expr
    if isinstance(value, pl.Expr):
        return value
    if isinstance(value, str):
        return column(value)
    if isinstance(number := from_numpy(value), int | float | Decimal):
        return pl.lit(number)
    raise TypeError(
        f"{caller}: `{argument}` must be a column name, an expression or a number, not "
        f"{'a Python list' if isinstance(value, list) else type(value).__name__}. "
        + _cure(argument, value)
    )


def _cure(argument: str, value: object) -> str:
    if argument == "threshold":
        return (
            "For several thresholds, write an expression for each, or give a table a metric for "
            "each, as in {str(t): functools.partial(pm.recall, threshold=t) for t in thresholds}."
        )
    if not isinstance(value, list | tuple) or not all(isinstance(x, str | pl.Expr) for x in value):
        return "To score arrays, use pm.compute('mae', y_true, y_pred), or put them in a frame."
    if argument == "weights":
        return "For several sets of weights, make a call for each."
    return (
        "Write pl.col('a', 'b') for a result for each column, or pl.struct('a', 'b') for one input "
        "made of several columns. If the list holds the data itself, use pm.compute."
    )


def with_dtypes(
    caller: str,
    inputs: Mapping[Key, tuple[str, object]],
    build: Callable[[dict[Key, Column]], pl.Expr],
    *,
    name: str,
    model: Key | None,
) -> pl.Expr:
    """Call `build` at plan time, once for each column of a selector, and name its result.

    Each input is its argument's name and its value. A selector as the input `model` gives
    `{column}_{name}`.
    """
    exprs = {key: to_expr(caller, *given) for key, given in inputs.items()}
    selectors = {key: found for key, x in exprs.items() if (found := _selector_in(x)) is not None}
    fanning = model if model in selectors and not isinstance(inputs[model][1], str) else None
    # A Struct of a selector's columns has their names in its dtype.
    listings = [pl.struct(selector) for selector in selectors.values() if len(selectors) > 1]

    def on_dtypes(resolved: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        pairs = dict(zip(inputs, resolved, strict=False))
        listed = zip(selectors, resolved[len(inputs) :], strict=False)
        _check_in_step(
            caller,
            {
                inputs[key][0]: [field.name for field in dtype.fields]
                for key, (_, dtype) in listed
                if isinstance(dtype, pl.Struct) and _selected_name(exprs[key], pairs[key][0])
            },
        )
        columns = {key: _column(inputs[key][0], *pair) for key, pair in pairs.items()}
        selected = None if fanning is None else _selected_name(exprs[fanning], pairs[fanning][0])
        return build(columns).alias(name if selected is None else f"{selected}_{name}")

    result = pl.pipe_with_dtype([*exprs.values(), *listings], on_dtypes)
    return result.alias(name) if fanning is None else result


def computed_once(
    columns: Mapping[Key, Column], aggregate: Callable[[Mapping[Key, Column]], pl.Expr]
) -> pl.Expr:
    """An aggregate of the columns, in which each is computed once however often it is read.

    Polars repeats an expression wherever it is written, which for a shuffle gives other values
    and for a model costs another call. So such inputs are gathered first, and read from there.
    """
    if not any(each.traits and not each.is_of_group for each in columns.values()):
        return aggregate(columns)
    return gathered(columns, aggregate)


def gathered(
    columns: Mapping[Key, Column], aggregate: Callable[[Mapping[Key, Column]], pl.Expr]
) -> pl.Expr:
    """An aggregate of the columns, once the group's rows of them are held in a List."""
    fields = {key: f"input{i}" for i, (key, x) in enumerate(columns.items()) if not x.is_literal}
    stored = {key: columns[key].read_from(item(field)) for key, field in fields.items()}
    values = {field: columns[key].expr for key, field in fields.items()}
    # The last field gives the record a row for each of the group's, even if all are aggregates.
    records = record(**values, row=pl.repeat(True, pl.len())).implode()
    return records.list.agg(aggregate({**columns, **stored}))


def resolve(caller: str, argument: str, value: object, schema: pl.Schema) -> dict[str, Column]:
    """The columns that an input stands for in a frame, by name."""
    expr = to_expr(caller, argument, value)
    if isinstance(value, str) and value in schema and expr.meta.is_column():
        return {value: Column(argument, expr, schema[value])}
    found: dict[str, Column] = {}

    def note(one: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        name = _selected_name(expr, one) if expr.meta.has_multiple_outputs() else None
        merges = name is None and expr.meta.has_multiple_outputs()
        found[name or _name_of(one)] = replace(
            _column(argument, one, dtype), merges_selection=merges
        )
        return one.alias(name or _name_of(one))

    each_output(expr, schema, note)
    return found


def each_output(
    expr: pl.Expr, schema: pl.Schema, visit: Callable[[pl.Expr, pl.DataType], pl.Expr]
) -> None:
    """Call `visit` with each column that an expression stands for in a frame, and its dtype."""
    # It never runs. An empty frame would do too, but costs 2 ms to make for 200 columns.
    unread = pl.defer(schema.to_frame, schema=schema)
    unread.select(pl.pipe_with_dtype([expr], lambda found: visit(*found[0]))).collect_schema()


def _column(argument: str, expr: pl.Expr, dtype: pl.DataType) -> Column:
    # A number written in Python is reported as Float64 or Int32, but has no dtype until cast.
    typed = expr.cast(dtype) if dtype.is_numeric() and not expr.meta.is_column() else expr
    return Column(argument, typed, dtype, traits_of(expr))


def _check_in_step(caller: str, selected: Mapping[str, list[str]]) -> None:
    for (first, names), (second, others) in combinations(selected.items(), 2):
        if out_of_step(names, others):
            raise ValueError(
                f"{caller}: `{first}` selects {names} and `{second}` selects {others}. Selectors "
                "pair by position, and these are out of step. List both in one order with pl.col."
            )


def _selector_in(expr: pl.Expr) -> pl.Expr | None:
    """The selector that an expression is written over, if there is one."""
    if not expr.meta.has_multiple_outputs():
        return None
    inner = (_selector_in(operand) for operand in expr.meta.pop())
    return next((found for found in inner if found is not None), expr)


def _name_of(expr: pl.Expr) -> str:
    return expr.meta.output_name(raise_if_undetermined=False) or ""


def _selected_name(written: pl.Expr, resolved: pl.Expr) -> str | None:
    """The column a selector put into `resolved`; None if it put in all, as `pl.struct` does."""
    spelled_out = Counter(written.meta.root_names())
    selected = (Counter(resolved.meta.root_names()) - spelled_out).most_common(2)
    if len(selected) == 2 and selected[0][1] == selected[1][1]:
        return None
    name = _name_of(resolved)
    # Polars names `1 - selector` and `base + selector` after the left operand.
    return selected[0][0] if selected and name in {"literal", *spelled_out} else name
