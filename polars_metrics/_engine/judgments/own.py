"""A ranking metric that a user wrote, which needs a row for each item of either frame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.metric import Call
from polars_metrics._core.scope import Scope
from polars_metrics._engine.request import ITEM, Units


def own_values(
    calls: Mapping[str, Call[Column]],
    units: Units,
    queries: pl.LazyFrame,
    run: pl.LazyFrame,
    groups: Sequence[str],
) -> pl.LazyFrame:
    """Each `query` with the value of each call, which sees a null score for an item passed over."""
    assert units.judgments is not None
    retrieved = queries.select("query", *groups).join(run, on=groups, nulls_equal=True)
    judged = queries.select("query", *units.keys).join(units.judgments.rows, on=units.keys)
    items = retrieved.join(
        judged.select("query", ITEM, "relevance"), on=["query", ITEM], how="full", coalesce=True
    )
    truth, values = Column("y_true", pl.col("relevance").fill_null(0.0), pl.Float64()), {}
    for name, call in calls.items():
        inputs = {key: replace(given, may_be_null=True) for key, given in call.inputs.items()}
        estimate = Estimate([call.with_inputs({**inputs, "y_true": truth})], Scope())
        values[name] = estimate.close(estimate.values[0])
    return items.group_by("query").agg(**values)
