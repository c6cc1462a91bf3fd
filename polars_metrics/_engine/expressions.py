"""The uncertainty of a metric, as an expression."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

import polars as pl

from polars_metrics._core.columns import Column, Input, computed_once, with_dtypes
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Call
from polars_metrics._core.scope import Scope, record
from polars_metrics._core.staged import with_statistics_held
from polars_metrics._engine.choices import MetricChoice, MetricLike, check_pair
from polars_metrics._engine.models import Model
from polars_metrics._stats.design import Design, dependence_option
from polars_metrics._stats.intervals.interval import Interval, p_value
from polars_metrics._stats.intervals.methods import interval_of
from polars_metrics._stats.sample import Sample
from polars_metrics._stats.settings import DEFAULTS, IntervalOptions, Settings


@spelled_out(DEFAULTS)
def confidence_interval(
    y_true: Input | None,
    y_pred: Input | Model,
    metric: MetricLike,
    *,
    level: float = 0.95,
    **options: Unpack[IntervalOptions],
) -> pl.Expr:
    """A metric with its confidence interval: Struct {value, lower, upper}.

    Bounds are approximate, and null where the variance is undefined, as for a single row.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 1] * 20, "p": [1, 0, 0, 0, 1] * 20})
    >>> df.select(pm.confidence_interval("y", "p", "accuracy")).item()
    {'value': 0.8, 'lower': 0.711, 'upper': 0.867}
    """

    def fields(interval: Interval) -> pl.Expr:
        return record(value=interval.sample.value, **interval.bounds())

    settings = Settings.of("confidence_interval", level, options)
    return _expression(settings, metric, fields, y_true, {"y_pred": y_pred}, options)


@spelled_out(DEFAULTS)
def difference(
    y_true: Input | None,
    y_pred: Input | Model,
    baseline: Input | Model,
    metric: MetricLike,
    *,
    level: float = 0.95,
    **options: Unpack[IntervalOptions],
) -> pl.Expr:
    """The metric of `y_pred` minus that of `baseline`: Struct {value, lower, upper, p_value}.

    The test is paired and two-sided, on the rows that both score. For many segments, prefer
    `compare`, which corrects for their number.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 8, 9], "new": [3, 6, 7, 9], "old": [1, 7, 4, 6]})
    >>> pl.concat([df, df]).select(pm.difference("y", "new", "old", "mae")).item()
    {'value': -2.25, 'lower': -2.991, 'upper': -1.509, 'p_value': 0.008}
    """

    def fields(interval: Interval) -> pl.Expr:
        return record(
            value=interval.sample.value, **interval.bounds(), p_value=p_value(**interval.test())
        )

    settings = Settings.of("difference", level, options)
    models = {"y_pred": y_pred, "baseline": baseline}
    return _expression(settings, metric, fields, y_true, models, options)


def _expression(
    settings: Settings,
    metric: MetricLike,
    fields: Callable[[Interval], pl.Expr],
    y_true: Input | None,
    models: Mapping[str, object],
    options: Mapping[str, Any],
) -> pl.Expr:
    choice = MetricChoice.of(settings.caller, metric)
    if any(isinstance(model, Model) and model.proxy is not None for model in models.values()):
        raise ValueError(
            f"{settings.caller}: a model with a `proxy` needs pm.evaluate or pm.compare."
        )
    dependence = dependence_option(settings.caller, options)
    calls = [
        choice.call(y_true, model, options["weights"], f"`{name}`")
        for name, model in models.items()
    ]
    Design(options["weight_kind"]).check_weights(settings.caller, calls[0])
    check_pair(settings.caller, calls[0], calls[-1])

    # An input that both calls read, as they do the truth, is resolved and computed once.
    predictions = choice.metric.predictions
    inputs: dict[str, tuple[str, object]] = {k: (k, v) for k, v in calls[0].inputs.items()}
    keys = [{name: name for name in call.inputs} for call in calls]
    for name, value in calls[-1].inputs.items():
        is_shared = name in inputs and inputs[name][1] is value and name not in predictions
        if len(calls) == 2 and not is_shared:
            keys[1][name] = f"baseline {name}"
            inputs[keys[1][name]] = "baseline" if name == predictions[0] else name, value
    inputs |= {option: (option, value) for option, value in dependence.items()}

    def aggregate(columns: Mapping[str, Column]) -> pl.Expr:
        resolved = [
            call.with_inputs({name: columns[key] for name, key in own.items()})
            for call, own in zip(calls, keys, strict=True)
        ]
        others = {name: x for name, x in columns.items() if name in dependence}
        return with_statistics_held(resolved, others, of_calls)

    def of_calls(resolved: Sequence[Call[Column]], others: Mapping[str, Column]) -> pl.Expr:
        design = Design.of(options["weight_kind"], others)
        estimate = Estimate(resolved, Scope(), for_interval=True, has_copies=design.has_copies)
        sample = Sample(estimate, design)
        result = fields(interval_of(sample, settings))
        return estimate.close(result, *sample.refusals(settings.caller))

    return with_dtypes(
        settings.caller,
        inputs,
        lambda columns: computed_once(columns, aggregate),
        name=choice.metric.name,
        model=predictions[0],
    )
