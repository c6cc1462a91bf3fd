"""`judgments=`: ranking metrics of a run, whose relevances are in a frame of their own.

Each query's scores are sorted once. Only its relevant items are looked up in them, and every
metric is a sum over those few.
"""

import math
from collections.abc import Mapping, Sequence

import polars as pl

from polars_metrics._blocks.orderings.hits import Query, Ranking
from polars_metrics._blocks.orderings.id_lists import common_id
from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import overflow
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Call
from polars_metrics._core.scope import record
from polars_metrics._pipeline.arguments import Entry
from polars_metrics._pipeline.observe.adjacent import group_rows
from polars_metrics._pipeline.observe.run_scores import RunScores
from polars_metrics._tables.units import SIDES, by_model, checked, constants, refuse

_REPEATED = "{}: an item is repeated in a query of {}. Keep one row for each `per` and `item`{}."


class Judged:
    def __init__(
        self,
        caller: str,
        judgments: pl.LazyFrame,
        relevance: Column,
        ids: Mapping[str, tuple[Column, Column]],
        attributes: Mapping[str, Column],
    ) -> None:
        """`ids` has each of `per` and then `item`, by its stored name: in the run, and here."""
        self._caller, self._attributes = caller, list(attributes)
        *self._per, self._item = ids
        self._items = pl.col(self._item).hash()
        self._dtypes = {name: _id_dtype(caller, *pair) for name, pair in ids.items()}
        grade = Inputs(caller, {"y_true": relevance}).bounded("y_true")
        self._judgments = judgments.select(
            *(own.expr.cast(self._dtypes[name]).alias(name) for name, (_, own) in ids.items()),
            *(given.expr.alias(f"judged {name}") for name, given in attributes.items()),
            relevance=grade,
        )

    def units(
        self,
        run: pl.LazyFrame,
        keys: Sequence[str],
        model_key: str | None,
        entries: Sequence[Entry],
        attributes: Mapping[str, str],
    ) -> pl.LazyFrame:
        """The frame of units. `keys` and `attributes` are those that the run holds."""
        calls = [call for entry in entries for call in entry.calls]
        distinct = {_score_of(call).meta: call for call in calls}
        scores = {
            score: RunScores(f"run{i}", Inputs(call.metric.name, call.inputs))
            for i, (score, call) in enumerate(distinct.items())
        }
        systems, models = list(scores.values()), [model_key] if model_key else []
        groups = [*keys, *models, *self._per]
        read = [*groups, self._item, *attributes.values(), *(x.scores for x in systems)]
        run = run.select(read).cast(pl.Schema(self._dtypes)).cache()
        queries = self._queries(run, groups, systems, attributes)
        queries = self._with_judged(queries, systems, models, [*keys, *attributes])
        queries = queries.with_row_index("query").cache()

        units, records = queries, []
        for score, system in scores.items():
            own = {
                f"sum{i}": ranking_of(call)
                for i, call in enumerate(calls)
                if _score_of(call).meta == score
            }
            units = units.join(system.sums(queries, own), on="query", how="left")
        results = (_value(call, scores[_score_of(call).meta], i) for i, call in enumerate(calls))
        for number, of_model in enumerate(by_model(entries)):
            fields = [
                f"{side}{i}" for i, x in enumerate(of_model) for side in SIDES[: len(x.calls)]
            ]
            values = {field: next(results) for field in fields}
            records.append(record(model=pl.lit(number, pl.UInt32), **values))
        kept = dict.fromkeys([*keys, *models, *self._per, *attributes, *self._attributes])
        units = (
            units.select(*kept, "is_finite", models=pl.list(records))
            .explode("models")
            .unnest("models")
        )
        too_large = pl.col("is_finite") & pl.any_horizontal(~pl.col(fields).is_finite())
        return refuse(units, too_large, overflow(self._caller))

    def _queries(
        self,
        run: pl.LazyFrame,
        groups: Sequence[str],
        systems: Sequence[RunScores],
        attributes: Mapping[str, str],
    ) -> pl.LazyFrame:
        """For each query of the run and each system, the places and relevances of its hits."""
        columns = {name: x for system in systems for name, x in system.columns().items()}
        aggregates = [x for system in systems for x in system.of_items()]
        aggregates += [*constants(self._caller, attributes), pl.col("items")]
        queries = group_rows(run, groups, {**columns, "items": self._items}, aggregates)
        hint = ", or name the systems with model_column="
        queries = refuse(queries, _has_repeats(), _REPEATED.format(self._caller, "the frame", hint))

        ids = [*self._per, self._item]
        relevant = self._judgments.filter(pl.col("relevance") > 0).select(*ids, "relevance")
        hits = run.join(relevant, on=ids).with_columns(**columns)
        hits = hits.group_by(groups).agg(x for system in systems for x in system.of_hits())
        # With the hits as the table to look in, the long Lists pass through batch by batch.
        return (
            queries.drop("items")
            .join(hits, on=groups, how="left", nulls_equal=True, build_side="force_right")
            .with_columns(system.places() for system in systems)
        )

    def _with_judged(
        self,
        queries: pl.LazyFrame,
        systems: Sequence[RunScores],
        models: Sequence[str],
        of_run: Sequence[str],
    ) -> pl.LazyFrame:
        """With each query's judgments, and a row for each judged query that the run lacks."""
        relevance, attributes = pl.col("relevance"), {x: f"judged {x}" for x in self._attributes}
        aggregates = [
            *(x.name.prefix("judged ") for x in constants(self._caller, attributes, "query")),
            relevance.filter(relevance > 0).alias("relevances"),
            pl.col("items"),
        ]
        judged = group_rows(self._judgments, self._per, {"items": self._items}, aggregates)
        message = _REPEATED.format(self._caller, "`judgments`", "")
        judged = refuse(judged, _has_repeats(), message).drop("items")
        judged = checked(judged, [f"judged {x} varies" for x in attributes])
        varies = [x for x in queries.collect_schema() if x.endswith(" varies")]
        queries = checked(queries, varies).with_columns(is_run=True)
        if models:
            queries = queries.cache()
            judged = judged.join(queries.select(models).unique(), how="cross")
        both = queries.join(judged, on=[*models, *self._per], how="full", coalesce=True)
        both = refuse(
            both,
            ~(pl.col("is_run") & pl.col("relevances").is_not_null()).any() & pl.col("is_run").any(),
            f"{self._caller}: `judgments` match no query of the frame. Check the ids in `per`.",
        )
        schema, relevances = both.collect_schema(), pl.col("relevances").fill_null([])
        return both.with_columns(
            *(
                pl.coalesce(x, pl.col(f"judged {x}").cast(schema[x]))
                if x in of_run
                else pl.col(f"judged {x}").alias(x)
                for x in attributes
            ),
            relevances,
            relevant=relevances.list.len().cast(pl.Float64),
            is_finite=relevances.list.sum().is_finite()
            & ~pl.any_horizontal(x.is_nan for x in systems).fill_null(False),
        )


def _has_repeats() -> pl.Expr:
    return pl.col("items").list.n_unique() < pl.col("items").list.len()


def _value(call: Call[Column], system: RunScores, place: int) -> pl.Expr:
    ranking, relevances = ranking_of(call), pl.col("relevances")
    retrieved = system.retrieved.fill_null(0.0)
    query = Query(pl.col("relevant"), retrieved, lambda: ranking.ideal(relevances))
    is_nan = system.is_nan | relevances.list.sum().is_nan()
    value = ranking.of_query(pl.col(f"sum{place}").fill_null(0.0), query)
    return pl.when(is_nan).then(math.nan).otherwise(value)


def ranking_of(call: Call[Column]) -> Ranking:
    assert isinstance(call.formula, Ranking)
    return call.formula


def _score_of(call: Call[Column]) -> pl.Expr:
    return call.inputs["y_pred"].expr


def _id_dtype(caller: str, of_run: Column, judged: Column) -> pl.DataType:
    if (common := common_id(of_run.dtype, judged.dtype)) is None:
        raise TypeError(
            f"{caller}: `{of_run.argument}` is {of_run.dtype} in the frame and {judged.dtype} in "
            "`judgments`, so no id could match. Cast one of them."
        )
    return common
