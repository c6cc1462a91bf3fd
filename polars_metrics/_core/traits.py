"""What an expression depends on besides its own row.

Polars' `meta.is_row_separable` cannot tell a lag from a mean, is wrong about `y > y.median()`
before 2.2, and fails wherever it would need a schema. So this module asks it about one step of
an expression at a time.
"""

import enum
import io
import json
import operator
import re
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import polars as pl


class Trait(enum.Flag):
    NONE = 0
    AGGREGATE = enum.auto()  # y.mean()
    NEIGHBOURS = enum.auto()  # y.shift() or y.rank(), outside any .over()
    ROW_ORDER = enum.auto()  # y.first()
    WINDOW = enum.auto()  # y.shift().over("store")
    PYTHON = enum.auto()  # y.map_batches(predict)
    RANDOM = enum.auto()  # y.shuffle()


_QUOTED = re.compile(r'"[^"]*"')
_PYTHON = re.compile(r"\.(python_udf|fold|reduce|cum_fold|cum_reduce|rolling_map)\(")
_RANDOM = re.compile(r"\.(shuffle|sample\w*)\(")
_LOOKUP = re.compile(r"\.(is_in|replace|replace_strict)\(\[(Series(\[\w*\])?(, )?)+\]\)$")
_ROW_STEPS = ("Alias", "BinaryExpr", "Cast", "StructEval", "Ternary")


def traits_of(expr: pl.Expr) -> Trait:
    if expr.meta.is_column():
        return Trait.NONE
    return _walk(expr, aggregated=False) | (
        Trait.RANDOM if _mentions(_RANDOM, expr) else Trait.NONE
    )


def is_one_value(expr: pl.Expr) -> bool:
    """Whether an expression without Python in it gives one value for a whole group."""
    if not (operands := expr.meta.pop()):
        return expr.meta.is_scalar()
    kind, body = _step(expr)
    own = _own_trait(kind, body, aggregated=False)
    operands = operands[-1:] if kind == "Eval" else operands
    return Trait.AGGREGATE in own or (not own and all(map(is_one_value, operands)))


def surely(question: Callable[[], bool], answer: bool) -> bool:
    """Whether Polars gives this answer. It has none where it would need a schema."""
    try:
        return question() == answer
    except pl.exceptions.PolarsError:
        return False


def stays_within(expr: pl.Expr, keys: Iterable[str]) -> bool:
    """Whether each window is inside one value of the key columns, whatever the rows' order."""
    if not _walk(expr, aggregated=False) & Trait.WINDOW:
        return True
    operands = expr.meta.pop()
    if not operands:  # A Series, which is tied to the rows by their places.
        return False
    kind, body = ("", {}) if _mentions(_PYTHON, expr) else _step(expr)
    if kind != "Over":
        return all(stays_within(operand, keys) for operand in operands)
    inner = traits_of(operands[-1])
    is_ordered = body["order_by"] or not inner & (Trait.NEIGHBOURS | Trait.ROW_ORDER)
    return bool(is_ordered) and all({"Column": key} in body["partition_by"] for key in keys)


def _walk(expr: pl.Expr, *, aggregated: bool) -> Trait:
    operands = expr.meta.pop()
    if not operands:
        if surely(expr.meta.is_row_separable, False):  # pl.len(), or a Series.
            return Trait.AGGREGATE if expr.meta.is_scalar() else Trait.WINDOW
        return Trait.NONE
    if _mentions(_LOOKUP, expr):  # The Series is a table, and no column.
        return _walk(operands[-1], aggregated=aggregated)
    if _mentions(_PYTHON, expr):  # Serializing it would pickle the function.
        return Trait.PYTHON | _union(_walk(x, aggregated=aggregated) for x in operands)
    if surely(expr.meta.is_row_separable, True):
        return _union(_walk(x, aggregated=aggregated) for x in operands)
    if any(x.meta.is_literal() and not x.meta.is_scalar() for x in operands) and not aggregated:
        return Trait.WINDOW

    kind, body = _step(expr)
    own = _own_trait(kind, body, aggregated)
    if own == Trait.WINDOW:
        return own
    if kind == "Eval":  # What it does inside each list stays in that row.
        operands = operands[-1:]
    aggregated |= Trait.AGGREGATE in own
    return own | _union(_walk(x, aggregated=aggregated) for x in operands)


def _own_trait(kind: str, body: Any, aggregated: bool) -> Trait:
    """The trait of an expression's last step, whatever its operands are."""
    if kind == "Over":
        return Trait.WINDOW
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
        operands = [x if "Literal" in x else {"Column": "x"} for x in body["input"]]
        on_columns = {kind: {**body, "input": operands}}
        step = pl.Expr.deserialize(io.StringIO(json.dumps(on_columns)), format="json").meta
        if surely(step.is_scalar, True):
            return Trait.AGGREGATE
        if not surely(step.is_row_separable, False):
            return Trait.NONE
        if surely(step.is_length_preserving, True):
            return Trait.NEIGHBOURS
    # A filter or a sort only chooses the rows of the aggregate that it is in.
    if aggregated:
        return Trait.ROW_ORDER if kind == "Slice" else Trait.NONE
    return Trait.NEIGHBOURS


def _step(expr: pl.Expr) -> tuple[str, Any]:
    [(kind, body)] = json.loads(expr.meta.serialize(format="json")).items()
    return kind, body


def _mentions(pattern: re.Pattern[str], expr: pl.Expr) -> bool:
    return pattern.search(_QUOTED.sub("", str(expr))) is not None


def _union(traits: Iterable[Trait]) -> Trait:
    return reduce(operator.or_, traits, Trait.NONE)
