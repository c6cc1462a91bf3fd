"""`Expr.metrics`, in which each function binds like a method, with the truth as `self`."""

from collections.abc import Callable, Iterable

import polars as pl

from polars_metrics._core.columns import Receiver


@pl.api.register_expr_namespace("metrics")
class Metrics(Receiver):
    """Every metric, with the expression on the left as the truth."""


def add_methods(functions: Iterable[Callable[..., pl.Expr]]) -> None:
    for function in functions:
        setattr(Metrics, function.__name__, function)
