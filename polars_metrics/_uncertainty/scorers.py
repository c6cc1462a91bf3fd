"""A metric given as an argument: by name, as a function, or as a partial of one."""

import difflib
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from polars_metrics._core.registry import METRICS, Formula, Metric
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

MetricLike: TypeAlias = str | Callable[..., pl.Expr]


@dataclass(frozen=True)
class Scorer:
    """A metric that gives one number, with its options."""

    caller: str
    metric: Metric
    options: Mapping[str, Any]

    @staticmethod
    def of(caller: str, given: object) -> "Scorer":
        options: Mapping[str, Any] = {}
        if isinstance(given, functools.partial) and not given.args:
            options, given = given.keywords, given.func
        if isinstance(given, str):
            metric = _named(caller, given)
        elif callable(given):
            metric = METRICS.get(given) or _users_own(given)
        else:
            raise TypeError(
                f"{caller}: a metric must be a name such as 'mae', a function such as pm.mae, or "
                f"a functools.partial of one, not {type(given).__name__}."
            )
        if metric.shape not in ("number", "count"):
            raise ValueError(
                f"{caller}: `{metric.name}` does not give one number for a group. Use it directly."
            )
        return Scorer(caller, metric, options)

    def formula(self, y_true: object, y_pred: object, weights: object) -> Formula:
        name, options = self.metric.name, dict(self.options)
        if weights is not None:
            if options.get("weights") is not None:
                raise ValueError(f"{self.caller}: `weights` is given to `{name}` too. Keep one.")
            options["weights"] = weights
        try:
            inspect.signature(self.metric.define).bind(y_true, y_pred, **options)
        except TypeError as mismatch:
            raise ValueError(
                f"{self.caller}: cannot call `{name}` with a truth and a prediction: {mismatch}. "
                f"Give it its options with functools.partial(pm.{name}, ...)."
            ) from None
        return self.metric.define(y_true, y_pred, **options)


def _named(caller: str, name: str) -> Metric:
    by_name = {metric.name: metric for metric in METRICS.values()}
    if name in by_name:
        return by_name[name]
    spelled = name.lower().removesuffix("_score")
    longer = [known for known in by_name if known.endswith(f"_{spelled}")]
    [nearest] = longer[:1] or difflib.get_close_matches(spelled, by_name, n=1, cutoff=0)
    raise ValueError(
        f"{caller}: no metric is named {name!r}. Did you mean {nearest!r}? pm.catalog() lists all."
    )


def _users_own(function: Callable[..., pl.Expr]) -> Metric:
    """A function of expressions as a metric. It sees only the counted rows."""

    def define(y_true: object, y_pred: object, weights: object = None, **options: Any) -> Formula:
        def compute(rows: Rows) -> Stat:
            def counted(term: pl.Expr) -> pl.Expr:
                return rows.masked(term).filter(rows.counted)

            truth, prediction = (counted(rows.columns[x].expr) for x in ("y_true", "y_pred"))
            weight = None if rows.weight is None else counted(rows.weight)
            value = function(truth, prediction, weights=weight, **options)
            return Stat(rows.scope.hold(value.cast(pl.Float64)))

        return Formula(compute, y_true=y_true, y_pred=y_pred, weights=weights)

    name = getattr(function, "__name__", type(function).__name__)
    return Metric(name, "own", better=None, streams=False, shape="number", define=define)
