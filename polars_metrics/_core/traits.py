"""What an expression depends on besides its own row.

Polars' `meta.is_row_separable` cannot tell a lag from a mean, is wrong about `y > y.median()`
before 2.2, and fails wherever it would need a schema. So this module asks it about one step of
an expression at a time.
"""

import enum
import io
import json
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import polars as pl

from polars_metrics._core.steps import Step


class Trait(enum.Flag):
    NONE = 0
    AGGREGATE = enum.auto()  # y.mean()
    NEIGHBOURS = enum.auto()  # y.shift() or y.rank(), outside any .over()
    ROW_ORDER = enum.auto()  # y.first()
    WINDOW = enum.auto()  # y.shift().over("store")
    PYTHON = enum.auto()  # y.map_batches(predict)
    RANDOM = enum.auto()  # y.shuffle()


OF_OTHER_ROWS = Trait.AGGREGATE | Trait.NEIGHBOURS | Trait.ROW_ORDER | Trait.WINDOW
_RANDOM = ("shuffle", "sample", "sample_n", "sample_fraction")
_LOOKUPS = ("is_in", "replace", "replace_strict")
_ROW_STEPS = ("Alias", "BinaryExpr", "Cast", "StructEval", "Ternary")


def traits_of(expr: pl.Expr) -> Trait:
    return Trait.NONE if expr.meta.is_column() else _traits(Step.of(expr))


def is_one_value(expr: pl.Expr) -> bool:
    """Whether an expression gives one value for a whole group."""
    return _is_one_value(Step.of(expr))


def surely(question: Callable[[], bool], answer: bool) -> bool:
    """Whether Polars gives this answer. It has none where it would need a schema."""
    try:
        return question() == answer
    except pl.exceptions.PolarsError:
        return False


def reads_other_rows(expr: pl.Expr) -> bool:
    """Polars' own quick answer, where it has one."""
    try:
        return not expr.meta.is_row_separable()
    except pl.exceptions.PolarsError:
        return bool(traits_of(expr) & OF_OTHER_ROWS)


def stays_within(expr: pl.Expr, keys: Iterable[str]) -> bool:
    """Whether each window is inside one value of the key columns, whatever the rows' order."""
    return _stays_within(Step.of(expr), [pl.col(key) for key in keys])


def _traits(step: Step) -> Trait:
    python = Trait.PYTHON if step.holds_python else Trait.NONE
    random = Trait.RANDOM if _is_random(step) else Trait.NONE
    return _walk(step, aggregated=False) | python | random


def _is_random(step: Step) -> bool:
    return step.method.rpartition(".")[2] in _RANDOM or any(map(_is_random, step.operands))


def _is_one_value(step: Step) -> bool:
    if not step.operands:
        return step.expr.meta.is_scalar()
    if step.is_python or step.method == "over":
        return False
    kind, body = step.structure()
    own = _own_trait(kind, body, aggregated=False)
    operands = step.operands[-1:] if kind == "Eval" else step.operands
    return Trait.AGGREGATE in own or (not own and all(map(_is_one_value, operands)))


def _stays_within(step: Step, keys: list[pl.Expr]) -> bool:
    if not _walk(step, aggregated=False) & Trait.WINDOW:
        return True
    if not step.operands:  # A Series, which is tied to the rows by their places.
        return False
    if step.method != "over":
        return all(_stays_within(operand, keys) for operand in step.operands)
    has_order = step.call.startswith(".over(partition_by:")  # Printed only beside `order_by`.
    *partition, inner = step.operands[1:] if has_order else step.operands
    is_ordered = has_order or not _traits(inner) & (Trait.NEIGHBOURS | Trait.ROW_ORDER)
    return is_ordered and all(any(x.expr.meta.eq(key) for x in partition) for key in keys)


def _walk(step: Step, *, aggregated: bool) -> Trait:
    """Which other rows a step and those below it read."""
    meta, operands = step.expr.meta, step.operands
    if not operands:
        if surely(meta.is_row_separable, False):  # pl.len(), or a Series.
            return Trait.AGGREGATE if meta.is_scalar() else Trait.WINDOW
        return Trait.NONE
    if step.method == "over":
        return Trait.WINDOW

    if step.method in _LOOKUPS and all(x.expr.meta.is_literal() for x in operands[-3:-1]):
        own, operands = Trait.NONE, [*operands[:-3], operands[-1]]  # A Series there is a table.
    elif step.is_python:
        own = Trait.NEIGHBOURS if step.method == "rolling_map" else Trait.NONE
    elif surely(meta.is_row_separable, True):
        own = Trait.NONE
    elif any(x.is_series for x in operands) and not aggregated:
        return Trait.WINDOW
    else:
        kind, body = step.structure()
        own = _own_trait(kind, body, aggregated)
        if kind == "Eval":  # What it does inside each list stays in that row.
            operands = operands[-1:]
    aggregated |= Trait.AGGREGATE in own
    return own | _union(_walk(x, aggregated=aggregated) for x in operands)


def _own_trait(kind: str, body: Any, aggregated: bool) -> Trait:
    """The trait of an expression's last step, whatever its operands are."""
    if kind in _ROW_STEPS:
        return Trait.NONE
    if kind == "Eval":
        return Trait.NEIGHBOURS if "Cumulative" in body["variant"] else Trait.NONE
    if kind == "Agg":
        [(name, operand)] = body.items()
        by_place = name.startswith(("First", "Last")) and not {"Sort", "SortBy"} & set(operand)
        return Trait.AGGREGATE | (Trait.ROW_ORDER if by_place else Trait.NONE)
    if kind == "Gather" and body["returns_scalar"]:
        return Trait.AGGREGATE | Trait.ROW_ORDER
    if kind == "Function":
        if (known := _where_polars_cannot_say(body["function"], aggregated)) is not None:
            return known
        operands = [x if "Literal" in x else {"Column": "x"} for x in body["input"]]
        on_columns = {kind: {**body, "input": operands}}
        step = pl.Expr.deserialize(io.StringIO(json.dumps(on_columns)), format="json").meta
        if surely(step.is_scalar, True):
            return Trait.AGGREGATE
        if surely(step.is_row_separable, True):
            return Trait.NONE
        # Where Polars has no answer, it is safe to take it that other rows are read.
        if not surely(step.is_row_separable, False) or surely(step.is_length_preserving, True):
            return Trait.NEIGHBOURS
    # A filter or a sort only chooses the rows of the aggregate that it is in.
    if aggregated:
        return Trait.ROW_ORDER if kind == "Slice" else Trait.NONE
    return Trait.NEIGHBOURS


def _where_polars_cannot_say(function: Any, aggregated: bool) -> Trait | None:
    """The trait of a function, as serialized, that Polars needs a schema to answer for."""
    match function:
        case {"ApproxQuantile": _} | {"Quantile": _}:
            return Trait.AGGREGATE
        case {"Append": _} if aggregated:
            return Trait.NONE
        case {"StructExpr": _} | {"Bin": {"method": {"Intervals": {"spec": {"Breaks": _}}}}}:
            return Trait.NONE
    return None


def _union(traits: Iterable[Trait]) -> Trait:
    return reduce(operator.or_, traits, Trait.NONE)
