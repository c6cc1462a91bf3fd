"""What a metric is made of, and the list of all metrics."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, ParamSpec, TypeAlias

import polars as pl

from polars_metrics._core.inputs import Column, with_dtypes
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope
from polars_metrics._core.stat import Stat

P = ParamSpec("P")
Better: TypeAlias = Literal["lower", "higher", "zero"]
Shape: TypeAlias = Literal["number", "count", "table", "record", "rows"]


class Formula:
    """One call of a metric: how to compute it, and from which inputs, the truth first."""

    def __init__(self, compute: Callable[[Rows], Stat], **inputs: object) -> None:
        self.compute = compute
        optional = ("weights", "threshold", "where")
        self.inputs = {k: v for k, v in inputs.items() if v is not None or k not in optional}


@dataclass(frozen=True)
class Metric:
    name: str
    family: str
    better: Better | None
    streams: bool
    shape: Shape
    define: Callable[..., Formula]

    def build(self, formula: Formula, columns: Mapping[str, Column]) -> pl.Expr:
        rows = Rows(self.name, columns, Scope())
        value = formula.compute(rows).expr
        if self.shape == "rows":
            return value
        value = rows.as_count(value) if self.shape == "count" else value
        return rows.scope.close(rows.checked(value, self.if_nan))

    @property
    def if_nan(self) -> pl.Expr:
        if self.shape == "record":
            return pl.struct(threshold=math.nan, value=math.nan)
        return pl.lit(math.nan if self.shape == "number" else None)


METRICS: dict[Callable[..., pl.Expr], Metric] = {}


def metric(
    family: str, *, better: Better | None, streams: bool, shape: Shape = "number"
) -> Callable[[Callable[P, Formula]], Callable[P, pl.Expr]]:
    """Register a function that gives a Formula, and make it give the expression instead."""

    def register(define: Callable[P, Formula]) -> Callable[P, pl.Expr]:
        entry = Metric(define.__name__, family, better, streams, shape, define)

        @functools.wraps(define)
        def expression(*args: P.args, **kwargs: P.kwargs) -> pl.Expr:
            formula = define(*args, **kwargs)
            build = functools.partial(entry.build, formula)
            return with_dtypes(
                entry.name, formula.inputs, build, name=entry.name, aggregates=shape != "rows"
            )

        signature = inspect.signature(define).replace(return_annotation=pl.Expr)
        vars(expression)["__signature__"] = signature
        METRICS[expression] = entry
        return expression

    return register


def catalog() -> pl.DataFrame:
    """List the metrics, one in each row.

    The columns are `name`, `family`, `better` ("lower", "higher", "zero" or null) and `streams`.
    A label metric streams only where its classes are known up front and few.

    Examples
    --------
    >>> pm.catalog().filter(name="mape").row(0)
    ('mape', 'regression', 'lower', True)
    """
    schema = {"name": pl.String, "family": pl.String, "better": pl.String, "streams": pl.Boolean}
    rows = [(m.name, m.family, m.better, m.streams) for m in METRICS.values()]
    return pl.DataFrame(rows, schema=schema, orient="row")
