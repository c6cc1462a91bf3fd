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
from polars_metrics._engine.aggregation import Source, stacked
from polars_metrics._engine.checks import checked_whole, refuse
from polars_metrics._engine.judgments.adjacent import group_rows
from polars_metrics._engine.judgments.own import needs_every_item, own_values
from polars_metrics._engine.judgments.run_scores import RunScores
from polars_metrics._engine.request import ITEM, MODEL, Judgments, Request, Units, by_model
from polars_metrics._engine.roster import checked_constants, constants, for_every_model
from polars_metrics._engine.units import SIDES

_REPEATED = "{}: an item is repeated in a query of {}. Keep one row for each `per` and `item`{}."
_HAS_REPEATS = pl.col("items").list.n_unique() < pl.col("items").list.len()


def judged_units(request: Request, source: Source) -> list[pl.LazyFrame]:
    """The frame of the segments' units, and then that of the total's if there is one."""
    keys = [key for key in request.stored_keys if key in request.binding.of_frame]
    if not (request.has_total and request.keys):
        return [_units(request, source.frame, keys)]
    run = source.frame.cache()
    return [
        _units(request, run, keys),
        _units(request, run if source.whole is None else source.whole, []),
    ]


def _units(request: Request, run: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """`keys` are those that the run holds."""
    unit = request.units
    assert unit is not None and unit.judgments is not None
    calls = [call for entry in request.entries for call in entry.calls]
    for call in calls:
        if (call.unit() != "query" and not call.metric.is_opaque) or "weights" in call.inputs:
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
    opaque = {f"sum{i}": call for i, call in enumerate(calls) if needs_every_item(call)}
    run = bound = run.cache() if opaque else run
    of_systems = (x.scores for x in systems)
    run = run.select(*groups, ITEM, *unit.attributes, *of_systems, items=_hashed(unit)).cache()
    queries = _queries(request.caller, unit, unit.judgments, run, groups, systems)
    judged, ids = _judged_queries(request.caller, unit, unit.judgments), request.grouping
    if request.is_long:
        queries = for_every_model(queries, [*keys, *unit.keys], unit.attributes).cache()
        judged = judged.join(queries.select(MODEL).unique(), how="cross")
    queries = queries.with_columns(is_run=True).join(judged, on=ids, how="full", coalesce=True)
    queries = checked_whole(queries, _Mismatches(request, keys, run, systems).first)
    queries = _completed(unit.judgments, queries, [*keys, *unit.attributes], systems)
    queries = queries.with_row_index("query").cache()

    units = queries
    if opaque:
        units = units.join(own_values(opaque, unit, queries, bound, groups), on="query", how="left")
    for score, system in scores.items():
        own = {
            f"sum{i}": _ranking_of(x)
            for i, x in enumerate(calls)
            if _score_of(x) == score and not needs_every_item(x)
        }
        if own:
            units = units.join(system.sums(queries, own), on="query", how="left")
    results = (_value(call, scores[_score_of(call)], i) for i, call in enumerate(calls))
    rows = []
    for number, entries in enumerate(by_model(request.entries)):
        fields = [f"{side}{i}" for i, x in enumerate(entries) for side in SIDES[: len(x.calls)]]
        model = {} if request.is_long else {MODEL: pl.lit(number, pl.UInt32)}
        shared = {f"cleared{i}": pl.lit(0, pl.Int64) for i in range(len(entries))}
        rows.append(model | shared | {x: pl.when("is_judged").then(next(results)) for x in fields})
    kept = dict.fromkeys([*groups, *unit.attributes, *unit.judgments.attributes, "is_finite"])
    too_large = pl.col("is_finite") & pl.any_horizontal(~pl.col(fields).is_finite())
    found = stacked(units, list(kept), rows).with_columns(is_present=True)
    return refuse(found, too_large, overflow(request.caller))


def _queries(
    caller: str,
    unit: Units,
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
        checked_constants(caller, queries.drop("items"), unit.attributes, unit.is_named)
        .join(hits, on=groups, how="left", nulls_equal=True, build_side="force_right")
        .with_columns(system.places() for system in systems)
    )


def _hits(unit: Units, judgments: Judgments, run: pl.LazyFrame) -> pl.LazyFrame:
    """The run's relevant rows, each with its relevance."""
    ids = {f"judged {name}": name for name in [*unit.keys, ITEM]}
    relevant = judgments.rows.filter(pl.col("relevance") > 0)
    relevant = relevant.select("relevance", items=_hashed(unit), **ids)
    # A join on one number is far cheaper than on the ids, which then weed out any collision.
    # Polars would make a plain `==` a key of the join again.
    differ = pl.any_horizontal(pl.col(judged) != pl.col(own) for judged, own in ids.items())
    likely = run.join(relevant, on="items", build_side="force_right")
    return likely.filter(~differ.fill_null(True))


def _hashed(unit: Units) -> pl.Expr:
    """One number for a query and an item. Both frames hold their ids in the same dtypes."""
    ids = enumerate([ITEM, *unit.keys])
    return functools.reduce(operator.xor, (pl.col(name).hash(seed) for seed, name in ids))


def _judged_queries(caller: str, unit: Units, judgments: Judgments) -> pl.LazyFrame:
    """Each judged query's attributes, and the relevances of its relevant items."""
    relevance = pl.col("relevance")
    attributes = {f"judged {name}": option for name, option in judgments.attributes.items()}
    aggregates = [pl.col("items"), relevance.filter(relevance > 0).alias("relevances")]
    aggregates.append((relevance.count() > 0).alias("is_judged"))
    aggregates += [x.alias(name) for name, x in constants(attributes).items()]
    judged = group_rows(judgments.rows, unit.keys, {"items": pl.col(ITEM).hash()}, aggregates)
    judged = refuse(judged, _HAS_REPEATS, _REPEATED.format(caller, "`judgments`", ""))
    return checked_constants(caller, judged.drop("items"), attributes, unit.is_named, "query")


class _Mismatches:
    """Ways in which a run and its judgments do not fit, from the queries of both."""

    def __init__(
        self, request: Request, keys: Sequence[str], run: pl.LazyFrame, systems: Sequence[RunScores]
    ) -> None:
        assert request.units is not None and request.units.judgments is not None
        self._caller, self._units, self._ids = request.caller, request.units, request.grouping
        self._judgments, self._run = request.units.judgments, run
        self._splits = [key for key in keys if key not in self._judgments.attributes]
        self._has_hit = pl.any_horizontal(pl.col(f"{x.name} hits").is_not_null() for x in systems)

    def first(self, queries: pl.DataFrame) -> str | None:
        run, problem = queries.select("is_run", "relevances", *self._ids).drop_nulls("is_run"), None
        if run.is_empty():
            return None
        if not run["relevances"].count():
            problem = "`judgments` match no query of the frame. Check the ids in `per`."
        elif not queries.select(self._has_hit.any()).item() and not self._shares_an_item():
            problem = (
                "no `item` of the frame is in `judgments` for its query, so every query would "
                "score 0. Spell the ids alike in both. If the frame's items are all irrelevant, "
                "add one of them to `judgments` with a relevance of 0."
            )
        elif len(run) < len(queries) and self._weighs_by_run:
            problem = (
                "the judged queries that the frame lacks have no `per_weights`, so they would be "
                "left out and not score 0. Put the weights in `judgments`."
            )
        elif self._splits and run.group_by(self._ids).len()["len"].n_unique() > 1:
            problem = (
                "`by` splits the queries, so a segment would be scored only on those in which it "
                "has rows. If its values are systems, pass it as model_column=. If each part is a "
                "query of its own, add that key to `per`."
            )
        return problem and f"{self._caller}: {problem}"

    @property
    def _weighs_by_run(self) -> bool:
        return self._units.weights is not None and "per_weights" not in self._judgments.attributes

    def _shares_an_item(self) -> bool:
        """It reads the run again, but only where no relevant item was retrieved at all."""
        shared = self._judgments.rows.join(self._run, on=[*self._units.keys, ITEM], how="semi")
        return not shared.head(1).collect().is_empty()


def _completed(
    judgments: Judgments,
    queries: pl.LazyFrame,
    of_run: Sequence[str],
    systems: Sequence[RunScores],
) -> pl.LazyFrame:
    """The queries of both frames, with each attribute from whichever of them has it."""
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
    if needs_every_item(call):
        return pl.col(f"sum{place}")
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
