"""The uncertainty of a metric, as an expression."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from polars_metrics._core.inputs import Column, Input, to_expr, with_dtypes
from polars_metrics._core.scope import Scope, record
from polars_metrics._uncertainty.inference import Inference
from polars_metrics._uncertainty.measurement import RIVAL, Measurement, Question
from polars_metrics._uncertainty.scorers import MetricLike, Scorer
from polars_metrics._uncertainty.settings import Method, Settings, WeightKind


def confidence_interval(
    y_true: Input,
    y_pred: Input,
    metric: MetricLike,
    *,
    level: float = 0.95,
    method: Method = "auto",
    weights: Input | None = None,
    weight_kind: WeightKind | None = None,
    cluster: Input | None = None,
    n_resamples: int = 1000,
    seed: int = 0,
) -> pl.Expr:
    """A metric with its confidence interval: Struct {value, lower, upper}.

    Bounds are approximate, and null where the variance is undefined, as for a single row.

    Parameters
    ----------
    metric
        A name, a function such as `pm.mae`, a `functools.partial` of one, or a function of your
        own that takes expressions `(y_true, y_pred, *, weights)` and reads no other column.
    method
        "auto" takes the first that applies of "wilson" (proportions), "delong" (binary AUC),
        "normal" (the delta method, for functions of sums) and "bootstrap" (percentiles).
    weight_kind
        Needed with weights. "frequency": a row stands for that many observations.
        "sampling": a row is one observation.
    cluster
        Rows that share this key, such as one user's, are taken to depend on each other.
    n_resamples, seed
        For the bootstrap. At most 100,000 resamples.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 1] * 20, "p": [1, 0, 0, 0, 1] * 20})
    >>> df.select(pm.confidence_interval("y", "p", "accuracy")).item()
    {'value': 0.8, 'lower': 0.711, 'upper': 0.867}
    """
    settings = Settings(
        "confidence_interval", level, method, weight_kind, cluster, n_resamples, seed
    )

    def fields(found: Inference) -> pl.Expr:
        return record(value=found.estimate, **found.bounds())

    return _expression(settings, metric, fields, y_true, y_pred, weights)


def difference(
    y_true: Input,
    y_pred: Input,
    baseline: Input,
    metric: MetricLike,
    *,
    level: float = 0.95,
    method: Method = "auto",
    weights: Input | None = None,
    weight_kind: WeightKind | None = None,
    cluster: Input | None = None,
    n_resamples: int = 1000,
    seed: int = 0,
) -> pl.Expr:
    """The metric of `y_pred` minus that of `baseline`: Struct {value, lower, upper, p_value}.

    The test is paired and two-sided, on the rows that both score. The options are those of
    `confidence_interval`. For many segments, prefer `compare`, which corrects for their number.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 8, 9], "new": [3, 6, 7, 9], "old": [1, 7, 4, 6]})
    >>> df.select(pm.difference("y", "new", "old", "mae")).item()
    {'value': -2.25, 'lower': -3.773, 'upper': -0.727, 'p_value': 0.018}
    """
    settings = Settings("difference", level, method, weight_kind, cluster, n_resamples, seed)

    def fields(found: Inference) -> pl.Expr:
        return record(value=found.estimate, **found.bounds(), p_value=found.p_value())

    return _expression(settings, metric, fields, y_true, y_pred, weights, baseline=baseline)


def _expression(
    settings: Settings,
    metric: MetricLike,
    fields: Callable[[Inference], pl.Expr],
    y_true: Input,
    y_pred: Input,
    weights: Input | None,
    **paired: Input,
) -> pl.Expr:
    scorer = Scorer.of(settings.caller, metric)
    formula = scorer.formula(y_true, y_pred, weights)
    settings.check_fits(scorer.metric, formula)
    inputs = dict(formula.inputs)
    if paired:
        to_expr(settings.caller, "baseline", paired["baseline"])
        inputs[RIVAL] = paired["baseline"]
    if settings.cluster is not None:
        inputs["cluster"] = settings.cluster

    def build(columns: dict[str, Column]) -> pl.Expr:
        if paired:
            columns[RIVAL] = replace(columns[RIVAL], argument="baseline")
        scope = Scope()
        measurement = Measurement(Question(scorer, formula), columns, scope)
        return scope.close(fields(Inference(measurement, settings)))

    return with_dtypes(settings.caller, inputs, build, name=scorer.metric.name)
