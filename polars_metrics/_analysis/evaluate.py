"""Models by metrics by segments, as one tidy table."""

import polars as pl

from polars_metrics._analysis import on_dask
from polars_metrics._analysis.arguments import (
    Arguments,
    Keys,
    Metrics,
    Models,
    columns_read,
    lazy,
    like,
    scorers_by_name,
)
from polars_metrics._analysis.tidy import TidyTable, row_count
from polars_metrics._core import options
from polars_metrics._core.inputs import Input, column
from polars_metrics._uncertainty.inference import Inference
from polars_metrics._uncertainty.measurement import Measurement
from polars_metrics._uncertainty.settings import Method, Settings, WeightKind


def evaluate(
    frame: on_dask.AnyFrame,
    y_true: Input,
    y_pred: Models,
    metrics: Metrics,
    *,
    by: Keys | None = None,
    weights: Input | None = None,
    total: bool = False,
    ci: float | None = None,
    method: Method = "auto",
    weight_kind: WeightKind | None = None,
    cluster: Input | None = None,
    n_resamples: int = 1000,
    seed: int = 0,
) -> on_dask.AnyFrame:
    """Score models by segment: a table of `*by`, `model`, `metric`, `value`, `n`, `n_missing`.

    `n` counts the rows that were scored, and `n_missing` those with a null in some input. Rows
    are sorted by key, nulls last, and then in the order of the models and metrics.

    Parameters
    ----------
    frame
        A DataFrame, a LazyFrame, or (with `by`) a Dask DataFrame. The result is of the same kind.
    y_pred
        A column, a selector, a list of either, or a mapping from model names.
    metrics
        A metric as in `confidence_interval`, a list of them, or a mapping from output names.
    total
        Add rows for the whole frame at the end, marked by the column `is_total`.
    ci
        A level such as 0.95 adds `lower` and `upper`. The options after it are those of
        `confidence_interval`.

    Examples
    --------
    >>> df = pl.DataFrame({"os": ["ios", "ios", "web"], "y": [1, 2, 3], "p": [2, None, 6]})
    >>> pm.evaluate(df, "y", "p", ["mae"], by="os").rows()
    [('ios', 'p', 'mae', 1.0, 1, 1), ('web', 'p', 'mae', 3.0, 1, 0)]
    """
    options.flag("evaluate", "total", total)
    level = 0.95 if ci is None else options.real("evaluate", "ci", ci, 0, 1)
    settings = Settings("evaluate", level, method, weight_kind, cluster, n_resamples, seed)
    scorers = scorers_by_name("evaluate", metrics)
    outputs = ["model", "metric", "value", "n", "n_missing"]
    outputs += ["lower", "upper"] * (ci is not None)

    is_dask = on_dask.is_dask(frame)
    schema = on_dask.schema(frame) if is_dask else lazy("evaluate", frame).collect_schema()
    arguments = Arguments("evaluate", schema)
    keys = arguments.keys(by, outputs + ["is_total"] * total)
    models = arguments.models(y_pred, unless=keys)
    tasks = arguments.tasks(y_true, models, scorers, weights, None if ci is None else settings)
    if total and keys and any(s.metric.family == "ranking" for s in scorers.values()):
        raise ValueError(
            "evaluate: `total` would rank the rows of all queries as one. "
            "Take the mean of `value` over the queries instead."
        )

    def fields(measurement: Measurement) -> dict[str, pl.Expr]:
        return {
            "value": measurement.values()[0],
            "n": row_count(measurement),
            "n_missing": measurement.rows.missing.cast(pl.Int64),
            **({} if ci is None else Inference(measurement, settings).bounds()),
        }

    table = TidyTable(tasks, fields)

    def score(rows: pl.LazyFrame) -> pl.LazyFrame:
        scores = table.over(rows, keys).select(*map(column, keys), *outputs)
        if not total:
            return scores
        whole = table.over(rows, {}).select(*outputs, is_total=True)
        if not keys:
            return whole
        return pl.concat([scores.with_columns(is_total=False), whole], how="diagonal")

    if is_dask:
        return on_dask.by_partition(frame, score, keys, columns_read(keys, tasks), total=total)
    return like(frame, score(lazy("evaluate", frame)))
