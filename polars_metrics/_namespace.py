"""`Expr.metrics`, in which each function binds like a method, with the truth as `self`."""

import sys
from collections.abc import Iterable

import polars as pl

from polars_metrics._core.columns import Receiver


@pl.api.register_expr_namespace("metrics")
class Metrics(Receiver):
    """Every metric, with the expression on the left as the truth."""


class _Method:
    """A public function, looked up only when it is used, since it may not be loaded yet."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, receiver: Metrics | None, owner: type) -> object:
        return getattr(sys.modules["polars_metrics"], self._name).__get__(receiver, owner)


def add_methods(names: Iterable[str]) -> None:
    for name in names:
        setattr(Metrics, name, _Method(name))
