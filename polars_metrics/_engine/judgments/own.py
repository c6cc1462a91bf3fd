"""Ranking metrics that need a row for each item of either frame, as a user's own does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from polars_metrics._blocks.orderings.hits import Ranking
from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.metric import Call
from polars_metrics._core.scope import Scope
from polars_metrics._engine.request import ITEM, Units


def needs_every_item(call: Call[Column]) -> bool:
    return not isinstance(call.formula, Ranking) or call.formula.reads_grades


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
    values = {}
    for name, call in calls.items():
        truth = Column("y_true", _relevance(call), pl.Float64())
        if isinstance(call.formula, Ranking):
            call = replace(call, formula=replace(call.formula, nulls="keep"))
        inputs = {key: replace(given, may_be_null=True) for key, given in call.inputs.items()}
        estimate = Estimate([call.with_inputs({**inputs, "y_true": truth})], Scope())
        values[name] = estimate.close(estimate.values[0])
    return items.group_by("query").agg(**values)


def _relevance(call: Call[Column]) -> pl.Expr:
    relevance = pl.col("relevance")
    if not isinstance(call.formula, Ranking):
        return relevance.fill_null(0.0)
    # To trec_eval's bpref, a negative judgment is none.
    return (
        pl.when(relevance < 0)
        .then(None if call.formula.unjudged == "unranked" else 0.0)
        .otherwise(relevance)
    )
