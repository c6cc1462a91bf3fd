"""Which way each metric is better: lower, higher, or nearer to some value."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.metric import Better
from polars_metrics._engine.choices import MetricChoice

Number = TypeVar("Number", float, pl.Expr)


class Directions(dict[str, Better]):
    """By the names of the metrics. Its expressions read each row's `metric`."""

    @staticmethod
    def of(caller: str, choices: Mapping[str, MetricChoice], better: object) -> "Directions":
        """One `better` goes to the metrics that have no direction, or to all if none is such."""
        open_ended = [name for name, choice in choices.items() if choice.metric.better is None]
        is_one = better is not None and not isinstance(better, Mapping)
        if is_one and not open_ended and len({x.metric.better for x in choices.values()}) > 1:
            raise ValueError(
                f"{caller}: one `better` is given for {list(choices)}, which are better in "
                "different directions. Leave it out, or name the metric that it is for, as in "
                f"better={{{next(iter(choices))!r}: {better!r}}}."
            )
        given = by_name(caller, "better", better, (open_ended if is_one else ()) or choices)
        return Directions({name: direction(x, given.get(name)) for name, x in choices.items()})

    @staticmethod
    def known(caller: str, choices: Mapping[str, MetricChoice], better: object) -> "Directions":
        """The same, without the metrics that have no direction and are given none."""
        known = {
            name: choice
            for name, choice in choices.items()
            if choice.metric.better
            or choice.metric.best_at is not None
            or (name in better if isinstance(better, Mapping) else better is not None)
        }
        return Directions.of(caller, known, better)

    @property
    def best_value(self) -> pl.Expr:
        return of_metric({name: best_value(better) for name, better in self.items()})

    def distance(self, value: pl.Expr) -> pl.Expr:
        """What a difference is taken of: the value itself, or how far it is from the best one."""
        centre = self.best_value
        return pl.when(centre.is_null()).then(value).otherwise((value - centre).abs())

    def harm(self, difference: pl.Expr) -> pl.Expr:
        """A distance, or a difference of two, with the sign that makes higher worse."""
        return difference * of_metric({x: -1 if way == "higher" else 1 for x, way in self.items()})


def direction(choice: MetricChoice, better: object) -> Better:
    """As given, or else as the metric declares."""
    ways = options.better(choice.caller, better), choice.metric.better, choice.metric.best_at
    found: Better | None = next((way for way in ways if way is not None), None)
    if found is None:
        raise ValueError(
            f"{choice.caller}: `{choice.metric.name}` has no direction in the catalogue. "
            "Pass better='lower', 'higher', 'zero', or the best value."
        )
    return found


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
    numbers = pl.Series(list(values.values()), dtype=pl.Float64)
    return pl.col("metric").replace_strict(list(values), numbers)


def best_value(better: Better | None) -> float | None:
    """For a metric that is best at some value, and is compared by its distance from there."""
    return 0.0 if better == "zero" else None if isinstance(better, str | None) else better


def badness(value: Number, better: Better) -> Number:
    """Of one metric's value: higher is worse."""
    centre = best_value(better)
    return abs(value - centre) if centre is not None else -value if better == "higher" else value
