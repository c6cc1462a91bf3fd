"""`judgments=`: ranking metrics of a run, whose relevances are in a frame of their own.

Each query's scores are sorted once. Only its relevant items are looked up in them, and every
metric is a sum over those few.
"""

import functools
import math
import operator
from collections.abc import Sequence

import polars as pl

from polars_metrics._blocks.orderings.hits import Query, Ranking
from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import overflow
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Call
from polars_metrics._engine.arguments import by_model
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.judgments.adjacent import group_rows
from polars_metrics._engine.judgments.run_scores import RunScores
from polars_metrics._engine.request import ITEM, MODEL, Judgments, Request, Unit
from polars_metrics._engine.roster import checked_constants, constants, for_every_model
from polars_metrics._engine.sums import stacked
from polars_metrics._engine.units import SIDES

_REPEATED = "{}: an item is repeated in a query of {}. Keep one row for each `per` and `item`{}."
_HAS_REPEATS = pl.col("items").list.n_unique() < pl.col("items").list.len()


def judged_units(
    request: Request, unit: Unit, run: pl.LazyFrame, keys: Sequence[str], models: pl.LazyFrame
) -> pl.LazyFrame:
    """The frame of units. `keys` are those that the run holds."""
    assert unit.judgments is not None
    calls = [call for entry in request.entries for call in entry.calls]
    for call in calls:
        if call.unit() != "query" or "weights" in call.inputs:
            raise ValueError(
                f"{request.caller}: `judgments` are for ranking metrics of a row for each item, "
                f"without `weights`, unlike `{call.metric.name}` here. To weigh queries, use "
                "per_weights=."
            )
    distinct = {_score_of(call): call for call in calls}
    scores = {
        score: RunScores(f"run{i}", Inputs(call.metric.name, call.inputs))
        for i, (score, call) in enumerate(distinct.items())
    }
    systems, groups = list(scores.values()), [*keys, *request.grouping]
    of_systems = (x.scores for x in systems)
    run = run.select(*groups, ITEM, *unit.attributes, *of_systems, items=_hashed(unit)).cache()
    queries = _queries(request.caller, unit, unit.judgments, run, groups, systems)
    judged, ids = _judged_queries(request.caller, unit, unit.judgments), request.grouping
    if request.is_long:
        queries = for_every_model(queries, [*keys, *unit.keys], unit.attributes, models)
        judged = judged.join(models, how="cross")
    queries = queries.with_columns(is_run=True).join(judged, on=ids, how="full", coalesce=True)
    queries = _completed(
        request.caller, unit.judgments, queries, [*keys, *unit.attributes], systems
    )
    queries = queries.with_row_index("query").cache()

    units = queries
    for score, system in scores.items():
        own = {f"sum{i}": _ranking_of(x) for i, x in enumerate(calls) if _score_of(x) == score}
        units = units.join(system.sums(queries, own), on="query", how="left")
    results = (_value(call, scores[_score_of(call)], i) for i, call in enumerate(calls))
    rows = []
    for number, entries in enumerate(by_model(request.entries)):
        fields = [f"{side}{i}" for i, x in enumerate(entries) for side in SIDES[: len(x.calls)]]
        model = {} if request.is_long else {MODEL: pl.lit(number, pl.UInt32)}
        rows.append(model | {field: next(results) for field in fields})
    kept = dict.fromkeys([*groups, *unit.attributes, *unit.judgments.attributes, "is_finite"])
    too_large = pl.col("is_finite") & pl.any_horizontal(~pl.col(fields).is_finite())
    return refuse(stacked(units, list(kept), rows), too_large, overflow(request.caller))


def _queries(
    caller: str,
    unit: Unit,
    judgments: Judgments,
    run: pl.LazyFrame,
    groups: Sequence[str],
    systems: Sequence[RunScores],
) -> pl.LazyFrame:
    """For each query of the run and each system, the places and relevances of its hits."""
    columns = {name: x for system in systems for name, x in system.columns().items()}
    aggregates = [pl.col("items"), *(x for system in systems for x in system.of_items())]
    aggregates += [x.alias(name) for name, x in constants(unit.attributes).items()]
    queries = group_rows(run, groups, columns, aggregates)
    hint = ", or name the systems with model_column="
    queries = refuse(queries, _HAS_REPEATS, _REPEATED.format(caller, "the frame", hint))

    hits = _hits(unit, judgments, run).with_columns(**columns)
    hits = hits.group_by(groups).agg(x for system in systems for x in system.of_hits())
    # With the hits as the table to look in, the long Lists pass through batch by batch.
    return (
        checked_constants(caller, queries.drop("items"), unit.attributes)
        .join(hits, on=groups, how="left", nulls_equal=True, build_side="force_right")
        .with_columns(system.places() for system in systems)
    )


def _hits(unit: Unit, judgments: Judgments, run: pl.LazyFrame) -> pl.LazyFrame:
    """The run's relevant rows, each with its relevance."""
    ids = {f"judged {name}": name for name in [*unit.keys, ITEM]}
    relevant = judgments.rows.filter(pl.col("relevance") > 0)
    relevant = relevant.select("relevance", items=_hashed(unit), **ids)
    # A join on one number is far cheaper than on the ids, which then weed out any collision.
    # Polars would make a plain `==` a key of the join again.
    differ = pl.any_horizontal(pl.col(judged) != pl.col(own) for judged, own in ids.items())
    likely = run.join(relevant, on="items", build_side="force_right")
    return likely.filter(~differ.fill_null(True))


def _hashed(unit: Unit) -> pl.Expr:
    """One number for a query and an item. Both frames hold their ids in the same dtypes."""
    ids = enumerate([ITEM, *unit.keys])
    return functools.reduce(operator.xor, (pl.col(name).hash(seed) for seed, name in ids))


def _judged_queries(caller: str, unit: Unit, judgments: Judgments) -> pl.LazyFrame:
    """Each judged query's attributes, and the relevances of its relevant items."""
    relevance = pl.col("relevance")
    attributes = {f"judged {name}": option for name, option in judgments.attributes.items()}
    aggregates = [pl.col("items"), relevance.filter(relevance > 0).alias("relevances")]
    aggregates += [x.alias(name) for name, x in constants(attributes).items()]
    judged = group_rows(judgments.rows, unit.keys, {"items": pl.col(ITEM).hash()}, aggregates)
    judged = refuse(judged, _HAS_REPEATS, _REPEATED.format(caller, "`judgments`", ""))
    return checked_constants(caller, judged.drop("items"), attributes, "query")


def _completed(
    caller: str,
    judgments: Judgments,
    queries: pl.LazyFrame,
    of_run: Sequence[str],
    systems: Sequence[RunScores],
) -> pl.LazyFrame:
    """The queries of both frames, with each attribute from whichever of them has it."""
    queries = refuse(
        queries,
        ~(pl.col("is_run") & pl.col("relevances").is_not_null()).any() & pl.col("is_run").any(),
        f"{caller}: `judgments` match no query of the frame. Check the ids in `per`.",
    )
    schema, relevances = queries.collect_schema(), pl.col("relevances").fill_null([])
    return queries.with_columns(
        *(
            pl.coalesce(x, pl.col(f"judged {x}").cast(schema[x]))
            if x in of_run
            else pl.col(f"judged {x}").alias(x)
            for x in judgments.attributes
        ),
        relevances,
        relevant=relevances.list.len().cast(pl.Float64),
        is_finite=relevances.list.sum().is_finite()
        & ~pl.any_horizontal(x.is_nan for x in systems).fill_null(False),
    )


def _value(call: Call[Column], system: RunScores, place: int) -> pl.Expr:
    ranking, relevances = _ranking_of(call), pl.col("relevances")
    retrieved = system.retrieved.fill_null(0.0)
    query = Query(pl.col("relevant"), retrieved, lambda: ranking.ideal(relevances))
    is_nan = system.is_nan | relevances.list.sum().is_nan()
    value = ranking.of_query(pl.col(f"sum{place}").fill_null(0.0), query)
    return pl.when(is_nan).then(math.nan).otherwise(value)


def _ranking_of(call: Call[Column]) -> Ranking:
    assert isinstance(call.formula, Ranking)
    return call.formula


def _score_of(call: Call[Column]) -> int:
    """What tells one system's scores from another's."""
    return id(call.inputs["y_pred"].expr)
