"""Which way a metric is better: lower, higher, or nearer to some value."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.metric import Better
from polars_metrics._engine.choices import MetricChoice

Number = TypeVar("Number", float, pl.Expr)


def direction(choice: MetricChoice, better: object) -> Better:
    """As given, or else as the metric declares."""
    choices = options.better(choice.caller, better), choice.metric.better, choice.metric.best_at
    found: Better | None = next((choice for choice in choices if choice is not None), None)
    if found is None:
        raise ValueError(
            f"{choice.caller}: `{choice.metric.name}` has no direction in the catalogue. "
            "Pass better='lower', 'higher', 'zero', or the best value."
        )
    return found


def directions(
    caller: str, choices: Mapping[str, MetricChoice], better: object
) -> dict[str, Better]:
    """One `better` goes to the metrics that have no direction, or to all if there are none such."""
    open_ended = [name for name, choice in choices.items() if choice.metric.better is None]
    names = choices if isinstance(better, Mapping) else open_ended or choices
    given = by_name(caller, "better", better, names)
    return {name: direction(choice, given.get(name)) for name, choice in choices.items()}


def known_directions(
    caller: str, choices: Mapping[str, MetricChoice], better: object
) -> dict[str, Better]:
    """The same, without the metrics that have no direction and are given none."""
    known = {
        name: choice
        for name, choice in choices.items()
        if choice.metric.better
        or choice.metric.best_at is not None
        or (name in better if isinstance(better, Mapping) else better is not None)
    }
    return directions(caller, known, better)


def by_name(caller: str, option: str, value: object, names: Collection[str]) -> Mapping[str, Any]:
    """An option that is one value for all the metrics, or a mapping from some of their names."""
    if not isinstance(value, Mapping):
        return dict.fromkeys(names, value)
    if unknown := value.keys() - set(names):
        raise ValueError(f"{caller}: `{option}` names {min(unknown)!r}, which is not in `metrics`.")
    return value


def amounts(
    caller: str,
    option: str,
    value: object,
    names: Collection[str],
    *,
    default: float | None = None,
    low: float = 0,
    ends: str = "[)",
) -> dict[str, float]:
    """A number for each metric. With no default, a mapping must name them all."""
    given = by_name(caller, option, value, names)
    if default is None and (lacking := [name for name in names if name not in given]):
        raise ValueError(f"{caller}: `{option}` has no number for {lacking[0]!r}. Add one.")
    return {x: options.real(caller, option, given.get(x, default), low, ends=ends) for x in names}


def of_metric(values: Mapping[str, float | None]) -> pl.Expr:
    """Each row's number, by its `metric`."""
    return pl.col("metric").replace_strict(values, return_dtype=pl.Float64)


def best_value(better: Better | None) -> float | None:
    """For a metric that is best at some value, and is compared by its distance from there."""
    return 0.0 if better == "zero" else None if isinstance(better, str | None) else better


def badness(value: Number, better: Better) -> Number:
    """Of one metric's value: higher is worse."""
    centre = best_value(better)
    return abs(value - centre) if centre is not None else -value if better == "higher" else value


def best_values(best: Mapping[str, Better]) -> pl.Expr:
    return of_metric({name: best_value(better) for name, better in best.items()})


def size(value: pl.Expr, best: Mapping[str, Better]) -> pl.Expr:
    """What a difference is taken of: the value, or its distance from the best one."""
    centre = best_values(best)
    return pl.when(centre.is_null()).then(value).otherwise((value - centre).abs())


def harm(difference: pl.Expr, best: Mapping[str, Better]) -> pl.Expr:
    """A size, or a difference of sizes, with the sign that makes higher worse."""
    return difference * of_metric({x: -1.0 if way == "higher" else 1.0 for x, way in best.items()})
