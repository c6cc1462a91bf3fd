"""From what the user passed to expressions with known dtypes, and the names of the outputs."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias

import numpy as np
import polars as pl
import polars.selectors as cs

# Set on a metric's expression, so that one used as an input (a scale) is computed only once.
_IS_AGGREGATE = "_polars_metrics_aggregate"


class Subject:
    """The expression to the left of `.metrics`, which arrives as a metric's first argument."""

    def __init__(self, expr: pl.Expr) -> None:
        self._expr = expr


Input: TypeAlias = pl.Expr | str | float | Subject


@dataclass(frozen=True, eq=False)
class Column:
    """One input of a metric, once the plan knows its dtype."""

    argument: str
    expr: pl.Expr
    dtype: pl.DataType
    # Whether it is a literal or an aggregate, and so one value for a whole group.
    is_scalar: bool = False

    @property
    def is_elementwise(self) -> bool:
        return _known(self.expr.meta.is_row_separable)


def column(name: str) -> pl.Expr:
    """The column with exactly this name; `pl.col` reads `*` and `^...$` as patterns."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return cs.by_name(name).as_expr() if is_pattern else pl.col(name)


def to_expr(caller: str, argument: str, value: object) -> pl.Expr:
    if isinstance(value, Subject):
        return value._expr
    if isinstance(value, pl.Expr):
        return value
    if isinstance(value, str):
        return column(value)
    if isinstance(value, np.number | np.bool_):
        return pl.lit(value.item())
    if isinstance(value, int | float | Decimal):
        return pl.lit(value)
    if isinstance(value, list | tuple):
        raise TypeError(
            f"{caller}: `{argument}` cannot be a Python list. Write pl.col('a', 'b') for a result "
            "for each column, or pl.struct('a', 'b') for one input made of several columns."
        )
    raise TypeError(
        f"{caller}: `{argument}` must be a column name, an expression or a number, not "
        f"{type(value).__name__}. Put the data in a frame, or see polars_metrics.reference."
    )


def with_dtypes(
    caller: str,
    inputs: Mapping[str, object],
    build: Callable[[dict[str, Column]], pl.Expr],
    *,
    name: str,
    aggregates: bool = True,
) -> pl.Expr:
    """Call `build` at plan time, once for each column of a selector, and name its result.

    The second input is the prediction: a selector there gives `{column}_{name}`.
    """
    exprs = [to_expr(caller, argument, value) for argument, value in inputs.items()]
    fans_out = len(exprs) > 1 and _has_selector(list(inputs.values())[1])

    def on_dtypes(resolved: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        columns = {
            argument: _column(argument, value, *pair)
            for (argument, value), pair in zip(inputs.items(), resolved, strict=True)
        }
        model = _selected_name(exprs[1], resolved[1][0]) if fans_out else None
        return build(columns).alias(name if model is None else f"{model}_{name}")

    result = pl.pipe_with_dtype(exprs, on_dtypes)
    result = result if fans_out else result.alias(name)
    vars(result)[_IS_AGGREGATE] = aggregates
    return result


def resolve(caller: str, argument: str, value: object, schema: pl.Schema) -> dict[str, Column]:
    """The columns that an input stands for in a frame, by name."""
    expr = to_expr(caller, argument, value)
    found: dict[str, Column] = {}

    def record(resolved: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        [(one, dtype)] = resolved
        name = (_selected_name(expr, one) if _has_selector(value) else None) or _name_of(one)
        found[name] = _column(argument, value, one, dtype)
        return one.alias(name)

    pl.LazyFrame(schema=schema).select(pl.pipe_with_dtype([expr], record)).collect_schema()
    return found


def _column(argument: str, value: object, expr: pl.Expr, dtype: pl.DataType) -> Column:
    is_scalar = getattr(value, _IS_AGGREGATE, False) or _known(expr.meta.is_scalar)
    return Column(argument, expr, dtype, is_scalar)


def _known(question: Callable[[], bool]) -> bool:
    """Polars cannot answer without a schema for an expression that holds a `list.eval`."""
    try:
        return question()
    except pl.exceptions.PolarsError:
        return False


def _has_selector(value: object) -> bool:
    return isinstance(value, pl.Expr) and value.meta.has_multiple_outputs()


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
