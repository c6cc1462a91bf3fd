"""Is a model better than a baseline, and in which segments?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import polars as pl

from polars_metrics._analysis.arguments import (
    Arguments,
    Frame,
    Keys,
    Metrics,
    Models,
    direction,
    lazy,
    like,
    scorers_by_name,
)
from polars_metrics._analysis.holm import holm
from polars_metrics._analysis.tidy import TidyTable, row_count
from polars_metrics._core import options
from polars_metrics._core.inputs import Input, column
from polars_metrics._core.registry import Better
from polars_metrics._uncertainty.inference import Inference
from polars_metrics._uncertainty.measurement import Measurement
from polars_metrics._uncertainty.scorers import Scorer
from polars_metrics._uncertainty.settings import Method, Settings, WeightKind

_OUTPUTS = (
    *("model", "metric", "value", "baseline", "difference", "lower", "upper"),
    *("p_value", "p_adjusted", "verdict", "n"),
)


def compare(
    frame: Frame,
    y_true: Input,
    y_pred: Models,
    baseline: Input,
    metrics: Metrics,
    *,
    by: Keys | None = None,
    adjust: Literal["holm"] | None = "holm",
    better: Better | Mapping[str, Better] | None = None,
    level: float = 0.95,
    method: Method = "auto",
    weights: Input | None = None,
    weight_kind: WeightKind | None = None,
    cluster: Input | None = None,
    n_resamples: int = 1000,
    seed: int = 0,
) -> Frame:
    """Test models against a baseline in each segment, paired, on the rows that both score.

    The table has `*by`, `model`, `metric`, `value`, `baseline`, `difference`, `lower`, `upper`,
    `p_value`, `p_adjusted`, `verdict` and `n`. The verdict is "better" or "worse" where
    `p_adjusted < 1 - level`, and otherwise "unclear". The bounds are not adjusted.

    Parameters
    ----------
    adjust
        "holm" corrects for the number of rows that have a p-value.
    better
        "lower", "higher" or "zero", for the metrics that the catalogue gives no direction (for
        all, if there are none such), or a mapping from metric names. With "zero", `difference`
        is between absolute values.

    The other arguments are those of `evaluate` and `confidence_interval`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 8, 9], "new": [3, 6, 7, 9], "old": [1, 7, 4, 6]})
    >>> pm.compare(df, "y", "new", "old", ["mae"]).select("difference", "verdict").row(0)
    (-2.25, 'better')
    """
    options.one_of("compare", "adjust", adjust, ("holm", None))
    settings = Settings("compare", level, method, weight_kind, cluster, n_resamples, seed)
    scorers = scorers_by_name("compare", metrics)
    directions = _directions(scorers, better)

    rows = lazy("compare", frame)
    arguments = Arguments("compare", rows.collect_schema())
    keys = arguments.keys(by, _OUTPUTS)
    rival = arguments.one("baseline", baseline)
    taken = set(keys).union(rival.expr.meta.root_names() if rival.expr.meta.is_column() else [])
    models = arguments.models(y_pred, unless=taken)
    tasks = [
        replace(task, question=replace(task.question, absolute=directions[task.metric] == "zero"))
        for task in arguments.tasks(y_true, models, scorers, weights, settings, rival)
    ]

    def fields(measurement: Measurement) -> dict[str, pl.Expr]:
        found = Inference(measurement, settings)
        return {
            "value": found.values[0],
            "baseline": found.values[1],
            "difference": found.estimate,
            **found.bounds(),
            "p_value": found.p_value(),
            "n": row_count(measurement),
        }

    p = pl.col("p_value")
    should_rise = pl.col("metric").replace_strict(directions) == "higher"
    improves = (pl.col("difference") > 0) == should_rise
    verdict = pl.when(improves).then(pl.lit("better")).otherwise(pl.lit("worse"))
    is_clear = pl.col("p_adjusted") < 1 - level
    table = (
        TidyTable(tasks, fields)
        .over(rows, keys)
        .with_columns(p_adjusted=p if adjust is None else holm(p))
        .with_columns(verdict=pl.when(is_clear).then(verdict).otherwise(pl.lit("unclear")))
    )
    return like(frame, table.select(*map(column, keys), *_OUTPUTS))


def _directions(scorers: Mapping[str, Scorer], better: object) -> dict[str, Better]:
    if isinstance(better, Mapping):
        if unknown := better.keys() - scorers.keys():
            raise ValueError(
                f"compare: `better` names {min(unknown)!r}, which is not in `metrics`."
            )
        given = better
    else:
        open_ended = [name for name, scorer in scorers.items() if scorer.metric.better is None]
        given = dict.fromkeys(open_ended or scorers, better)
    return {name: direction(scorer, given.get(name)) for name, scorer in scorers.items()}
