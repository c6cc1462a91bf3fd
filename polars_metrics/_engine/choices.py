"""A metric given as an argument: by name, as a function, or as a partial of one."""

import difflib
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import polars as pl

from polars_metrics._core.columns import to_expr
from polars_metrics._core.metric import Call, Metric
from polars_metrics._core.registry import METRICS, declaration_of
from polars_metrics._core.roles import Role
from polars_metrics._core.scope import record
from polars_metrics._engine.models import Model
from polars_metrics._metrics.own import from_function

MetricLike: TypeAlias = str | Callable[..., pl.Expr]

_FIELDS = {
    Role.LOWER: "lower",
    Role.UPPER: "upper",
    Role.SAMPLES: "samples",
    Role.QUANTILES: "quantiles",
}
# How alike two names must be, from 0 to 1, for one to be suggested for the other.
_CLOSE = 0.75


@dataclass(frozen=True)
class MetricChoice:
    """A metric that gives one number, with its options."""

    caller: str
    metric: Metric
    # From a partial. They win over a Model's, which win over the `defaults` from a table.
    options: Mapping[str, Any]
    defaults: Mapping[str, Any]

    @staticmethod
    def of(caller: str, given: object) -> "MetricChoice":
        metric, options = declared(caller, given)
        if metric.shape not in ("number", "count"):
            raise ValueError(
                f"{caller}: `{metric.name}` does not give one number for a group. Use it directly."
            )
        if not metric.predictions:
            raise ValueError(f"{caller}: `{metric.name}` scores no prediction. Use it directly.")
        return MetricChoice(caller, metric, {**metric.default_columns, **options}, {})

    def with_defaults(self, defaults: Mapping[str, Any]) -> "MetricChoice":
        return replace(self, defaults={k: v for k, v in defaults.items() if self.metric.takes(k)})

    def call(self, y_true: object, model: object, weights: object, name: str) -> Call[object]:
        """The metric's call for a Model or a plain prediction, which messages call `name`."""
        metric = self.metric
        if isinstance(model, Model):
            own = {"threshold": model.threshold} if model.threshold is not None else {}
            given = {**self.with_defaults({**self.defaults, **own}).defaults, **self.options}
            given |= self._from_model(model, name)
        else:
            given = {metric.predictions[0]: model, **self.defaults, **self.options}
        self._check_options()
        if metric.truth is not None and metric.truth not in given:
            if y_true is None:
                raise ValueError(
                    f"{self.caller}: `{metric.name}` needs `y_true`. For a score that is already "
                    "computed, use 'mean_score'."
                )
            given[metric.truth] = y_true
        if weights is not None:
            if given.get("weights") is not None:
                raise ValueError(
                    f"{self.caller}: `weights` is given to `{metric.name}` too. Keep one."
                )
            given["weights"] = weights
        try:
            metric.signature.bind(**given)
        except TypeError as mismatch:
            cure = f"Give it its options with functools.partial(pm.{metric.name}, ...)."
            if metric.takes("k") and "k" not in given:
                cure = "Pass k= to the table, or to functools.partial of the metric."
            if "weights" in given and not metric.takes("weights"):
                cure = "It takes no weights, so score it in a call without them."
            if not given.keys() >= set(metric.predictions):
                cure = (
                    "Give each model its inputs with pm.Model(lower=..., upper=...), or read "
                    "Nixtla's columns with pm.forecast_models."
                )
            raise ValueError(
                f"{self.caller}: cannot call `{metric.name}` with a truth and a prediction: "
                f"{mismatch}. {cure}"
            ) from None
        return metric.call(**given)

    def _check_options(self) -> None:
        metric, parameters = self.metric, self.metric.signature.parameters
        unknown = [name for name in self.options if not metric.takes(name)]
        if unknown and not any(x.kind == x.VAR_KEYWORD for x in parameters.values()):
            known = [name for name in parameters if name not in (metric.truth, *metric.predictions)]
            raise ValueError(
                f"{self.caller}: `{metric.name}` has no option {unknown[0]!r}, so take it out of "
                f"the partial. Its options are: {', '.join(known) or 'none'}."
            )

    def _from_model(self, model: Model, name: str) -> dict[str, object]:
        found: dict[str, object] = {}
        for parameter in self.metric.predictions:
            field = _FIELDS.get(self.metric.roles[parameter], "y_pred")
            value = getattr(model, field)
            if value is None and parameter in self.options:
                continue
            if value is None:
                of_frame = ", or pick one of several intervals with pm.forecast_models(level=...)"
                raise ValueError(
                    f"{self.caller}: `{self.metric.name}` needs `{field}`, which {name} lacks. "
                    f"Pass it as pm.Model({field}=...){of_frame * (field == 'lower')}."
                )
            found |= (
                self._quantiles(parameter, value, name)
                if field == "quantiles"
                else {parameter: value}
            )
        if model.level is not None and "lower" in found and self.metric.takes("level"):
            if (level := self.options.get("level", model.level)) != model.level:
                raise ValueError(
                    f"{self.caller}: `{self.metric.name}` has the level {level}, but the interval "
                    f"of {name} has {model.level}. Take `level` out of the partial."
                )
            found["level"] = model.level
        return found

    def _quantiles(
        self, parameter: str, forecasts: Mapping[float, object], name: str
    ) -> dict[str, object]:
        levels = sorted(self.options.get("quantiles", forecasts))
        if absent := [level for level in levels if level not in forecasts]:
            raise ValueError(f"{self.caller}: {name} has no forecast of the quantile {absent[0]}.")
        fields = {
            f"level{i}": to_expr(self.caller, "quantiles", forecasts[level])
            for i, level in enumerate(levels)
        }
        return {parameter: record(**fields), "quantiles": levels}


def declared(caller: str, given: object) -> tuple[Metric, Mapping[str, Any]]:
    """The metric behind a name, a function or a partial, and the partial's options."""
    options: Mapping[str, Any] = {}
    if isinstance(given, functools.partial) and not given.args:
        options, given = given.keywords, given.func
    if isinstance(given, str):
        metric = _named(caller, given)
    elif callable(given):
        metric = declaration_of(given) or from_function(given, options)
    else:
        raise TypeError(
            f"{caller}: a metric must be a name such as 'mae', a function such as pm.mae, or "
            f"a functools.partial of one, not {type(given).__name__}."
        )
    return metric, options


def check_pair(caller: str, own: Call[Any], baseline: Call[Any]) -> None:
    if own.options.get("quantiles") != baseline.options.get("quantiles"):
        raise ValueError(
            f"{caller}: the models forecast different quantiles, so their scores do not compare. "
            f"Choose those that they share with partial(pm.{own.metric.name}, quantiles=[...])."
        )
    if own.options.get("level") != baseline.options.get("level"):
        raise ValueError(
            f"{caller}: the models' intervals have different levels, so their scores do not "
            "compare. Give them intervals of one level."
        )


def _named(caller: str, name: str) -> Metric:
    if name in METRICS:
        return METRICS[name]
    spelled = name.lower().replace(" ", "_").removesuffix("_score")
    spelled = "mean_error" if spelled == "bias" else spelled
    longer = sorted((x for x in METRICS if f"_{x}".endswith(f"_{spelled}")), key=spelled.__ne__)
    near = longer[:1] or difflib.get_close_matches(spelled, METRICS, n=1, cutoff=_CLOSE)
    # In a short name, one other letter makes another metric rather than a slip.
    near = [x for x in near if longer or len(spelled) > 4 or sorted(x) == sorted(spelled)]
    hint = f" Did you mean {near[0]!r}?" if near else ""
    for average in ("macro", "micro", "weighted"):
        plain = spelled.removeprefix(f"{average}_").removesuffix(f"_{average}")
        if plain != spelled and plain in METRICS and METRICS[plain].takes("average"):
            hint = f" Pass functools.partial(pm.{plain}, average={average!r})."
    raise ValueError(f"{caller}: no metric is named {name!r}.{hint} pm.catalog() lists all.")
