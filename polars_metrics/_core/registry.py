"""The list of all metrics, and the function that users call for each."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import ParamSpec

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.columns import Column, computed_once, with_dtypes
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.metric import (
    Bounds,
    Call,
    Formula,
    Kind,
    Metric,
    Shape,
    Unit,
    Variance,
    Way,
)
from polars_metrics._core.parameters import documented, with_parameters
from polars_metrics._core.reuse import Build, reusing
from polars_metrics._core.roles import Role
from polars_metrics._core.scope import Scope
from polars_metrics._core.staged import Staged, with_statistics_held
from polars_metrics._core.traits import Trait, is_one_value

P = ParamSpec("P")

METRICS: dict[str, Metric] = {}


def metric(
    family: str,
    *,
    better: Way | None,
    bounds: Bounds,
    streams: bool,
    shape: Shape = "number",
    unit: Unit = "row",
    variance: Variance = "sums",
    nan_record: pl.Expr | None = None,
    best_at: float | None = None,
    kind: Kind = "plain",
    needs_truth: bool = True,
) -> Callable[[Callable[P, Formula]], Callable[P, pl.Expr]]:
    """Register a function that gives a Formula, and make it give the expression instead."""

    def register(define: Callable[P, Formula]) -> Callable[P, pl.Expr]:
        name = define.__name__
        METRICS[name] = Metric(
            name,
            define,
            family,
            better,
            bounds,
            streams,
            shape,
            unit,
            variance,
            nan_record,
            best_at,
            kind,
            needs_truth,
        )
        return as_function(METRICS[name])

    return register


@functools.lru_cache(maxsize=256)
def as_function(declared: Metric) -> Callable[..., pl.Expr]:
    @functools.wraps(declared.define)
    def function(*args: object, **kwargs: object) -> pl.Expr:
        call = declared.call(*args, **kwargs)
        build: Build = functools.partial(_expression, call)
        # A user's formula may read anything, such as a variable that has changed since.
        is_own = METRICS.get(declared.name) is declared
        return with_dtypes(
            declared.name,
            {name: (name, value) for name, value in call.inputs.items()},
            reusing(call, build) if is_own else build,
            name=declared.name,
            model=next(iter(declared.predictions), None),
        )

    function.__doc__ = with_parameters(declared.define, declared.roles)
    vars(function).update(__signature__=_shown(declared.signature), _declared=declared)
    return function


def declaration_of(function: object) -> Metric | None:
    """The metric behind a function, unless that merely wraps one and has copied its attributes."""
    declared = getattr(function, "_declared", None)
    is_own = isinstance(declared, Metric) and vars(function).get("__wrapped__") is declared.define
    return declared if is_own else None


def _expression(call: Call[object], columns: Mapping[str, Column]) -> pl.Expr:
    if call.metric.shape == "rows":
        return Estimate([call.with_inputs(columns)], Scope()).stats[0].expr

    def value(calls: Sequence[Call[Column]], _: object = None) -> pl.Expr:
        estimate = Estimate(calls, Scope())
        return estimate.close(estimate.values[0])

    def aggregate(stored: Mapping[str, Column]) -> pl.Expr:
        if isinstance(call.formula, Staged) and call.formula.has_many_sums:
            return with_statistics_held([call.with_inputs(stored)], {}, value)
        return value([call.with_inputs(stored)])

    roles = call.metric.roles
    scales = {
        name: replace(given, is_of_group=True)
        for name, given in columns.items()
        if roles[name] == Role.SCALE
        and given.traits == Trait.AGGREGATE
        and is_one_value(given.expr)
    }
    return computed_once({**columns, **scales}, aggregate)


def _shown(signature: inspect.Signature) -> inspect.Signature:
    """The signature for `help`, without the roles."""
    parameters = [
        p.replace(annotation=typing.get_args(p.annotation)[0])
        if typing.get_origin(p.annotation) is typing.Annotated
        else p
        for p in signature.parameters.values()
    ]
    return signature.replace(parameters=parameters, return_annotation=pl.Expr)


@documented
def catalog(*, details: bool = False) -> pl.DataFrame:
    """List the metrics, one in each row.

    The columns are `name`, `family`, `better` ("lower", "higher", "zero" or null) and `streams`.
    A label metric streams only where its classes are known up front and few.

    Parameters
    ----------
    details
        Add each metric's range: `lowest` and `highest`, which are null where there is no limit.

    Examples
    --------
    >>> pm.catalog().filter(name="mape").row(0)
    ('mape', 'regression', 'lower', True)
    """
    options.flag("catalog", "details", details)
    schema = {"name": pl.String, "family": pl.String, "better": pl.String, "streams": pl.Boolean}
    limits = dict.fromkeys(("lowest", "highest"), pl.Float64)
    rows = [(m.name, m.family, m.better, m.streams, *m.bounds) for m in METRICS.values()]
    table = pl.DataFrame(rows, schema={**schema, **limits}, orient="row")
    return table if details else table.drop(list(limits))
