"""`judgments=`: ranking metrics of a run, whose relevances are in a frame of their own.

Each query's scores are sorted once. Only its relevant items are looked up in them, and every
metric is a sum over those few.
"""

import math
from collections.abc import Mapping, Sequence

import polars as pl

from polars_metrics._blocks.class_scores import read_score
from polars_metrics._blocks.hits import ENDS, Hit, Query, Ranking
from polars_metrics._blocks.id_lists import common_id
from polars_metrics._core.columns import Column
from polars_metrics._core.estimate import overflow
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Call
from polars_metrics._core.scope import listed, record
from polars_metrics._tables.arguments import Entry
from polars_metrics._tables.units import SIDES, by_model, checked, constants, refuse

_REPEATED = "{}: an item is repeated in a query of {}. Keep one row for each `per` and `item`{}."
_HIT = ("ahead", "tied", "found_ahead", "found_tied")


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
        scores = {_score_of(call).meta: call for call in calls}
        names = {score: f"run{i}" for i, score in enumerate(scores)}
        models = [model_key] if model_key else []
        queries = self._queries(
            run.cast(pl.Schema(self._dtypes)),
            [*keys, *models],
            {names[score]: call for score, call in scores.items()},
            attributes,
        )
        queries = (
            self._with_judged(queries, models, [*keys, *attributes]).with_row_index("query").cache()
        )

        units, records = queries, []
        for score, name in names.items():
            own = {f"{name} {i}": c for i, c in enumerate(calls) if _score_of(c).meta == score}
            units = units.join(_sums(queries, name, own), on="query", how="left")
        results = (_value(call, names[_score_of(call).meta], i) for i, call in enumerate(calls))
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
        keys: Sequence[str],
        scores: Mapping[str, Call[Column]],
        attributes: Mapping[str, str],
    ) -> pl.LazyFrame:
        """For each query and score, the places and the relevances of its hits."""
        ids, relevance = [*self._per, self._item], pl.col("judged relevance")
        relevant = self._judgments.filter(pl.col("relevance") > 0)
        relevant = relevant.select(*ids, pl.col("relevance").alias("judged relevance"))
        # Computed before the grouping, in which a repeated expression costs far more.
        columns, lists = {"items": pl.col(self._item).hash()}, []
        for name, call in scores.items():
            inputs = Inputs(call.metric.name, call.inputs)
            columns[f"{name} keys"] = read_score(inputs).expr
            columns[f"{name} is_nan"] = inputs.bounded("y_pred").is_nan()
            key = pl.col(f"{name} keys")
            is_hit = relevance.is_not_null() & key.is_not_null()
            lists += [
                key.drop_nulls().implode(),
                key.count().cast(pl.Float64).alias(f"{name} retrieved"),
                key.filter(is_hit).alias(f"{name} hits"),
                relevance.filter(is_hit).alias(f"{name} relevances"),
                pl.col(f"{name} is_nan").any(),
            ]
        grouped = (
            run.with_columns(**columns)
            .join(relevant, on=ids, how="left")
            .group_by(*keys, *self._per)
            .agg(*lists, *constants(self._caller, attributes), pl.col("items").implode())
            # In one step, so that these run side by side.
            .with_columns(*(_placed(name) for name in scores), _has_repeats())
            .drop(f"{name} keys" for name in scores)
        )
        hint = ", or name the systems with model_column="
        message = _REPEATED.format(self._caller, "the frame", hint)
        return refuse(grouped, pl.col("items"), message).drop("items")

    def _with_judged(
        self, queries: pl.LazyFrame, models: Sequence[str], of_run: Sequence[str]
    ) -> pl.LazyFrame:
        """With each query's judgments, and a row for each judged query that the run lacks."""
        relevance, attributes = pl.col("relevance"), {x: f"judged {x}" for x in self._attributes}
        judged = self._judgments.group_by(self._per).agg(
            *(x.name.prefix("judged ") for x in constants(self._caller, attributes, "query")),
            relevances=relevance.filter(relevance > 0),
            items=pl.col(self._item).hash().implode(maintain_order=False),
        )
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
            & ~pl.any_horizontal(pl.col("^run.* is_nan$")).fill_null(False),
        )


def _has_repeats() -> pl.Expr:
    return pl.col("items").list.n_unique() < pl.col("items").list.len()


def _placed(name: str) -> pl.Expr:
    """For each hit of one score: the items ahead of it, and then those up to the end of its tie."""
    lists = record(ranked=pl.col(f"{name} keys").list.sort(), hits=pl.col(f"{name} hits"))
    left, right = (listed("ranked").search_sorted(listed("hits"), end) for end in ENDS)
    return pl.list(lists).list.eval(left.append(right)).alias(f"{name} places")


def _hits(queries: pl.LazyFrame, name: str) -> pl.LazyFrame:
    """A row for each hit of one score, with the fields of a Hit."""
    places, count = pl.col(f"{name} places").list, pl.col(f"{name} hits").list.len()
    lists = {"ahead": places.head(count), "through": places.tail(count)}
    lists["relevance"] = pl.col(f"{name} relevances")
    # With the query in its high bits, one key puts all the hits in order.
    key, place = pl.col("key"), pl.col("place").cast(pl.Float64)
    query_start, tie_start = (
        pl.when(x.ne_missing(x.shift())).then(place).forward_fill() for x in (pl.col("query"), key)
    )
    tie_end = pl.when(key.ne_missing(key.shift(-1))).then(place + 1).backward_fill()
    return (
        queries.select("query", "relevant", **lists)
        .explode(list(lists), empty_as_null=False, keep_nulls=False)
        .with_columns(key=pl.col("query").cast(pl.UInt64) * 2**32 + pl.col("ahead"))
        .sort("key")
        .with_row_index("place")
        .with_columns(
            pl.col("ahead").cast(pl.Float64),
            tied=(pl.col("through") - pl.col("ahead")).cast(pl.Float64),
            found_ahead=tie_start - query_start,
            found_tied=tie_end - tie_start,
        )
    )


def _sums(queries: pl.LazyFrame, name: str, calls: Mapping[str, Call[Column]]) -> pl.LazyFrame:
    """For each query with a hit, the sum of each call's term over the hits of one score."""
    flat = _hits(queries, name)
    hit = Hit(*map(pl.col, (*_HIT, "relevant")))
    rankings = {field: ranking_of(call) for field, call in calls.items()}
    of_each = {
        field: x.term(hit) * (1.0 if x.gain is None else x.gain(pl.col("relevance")))
        for field, x in rankings.items()
        if not x.is_of_first
    }
    # The first tie's hits are alike, so any of them will do.
    is_first = pl.col("found_ahead") == 0
    return (
        flat.select(
            "query",
            *(pl.when(is_first).then(x).name.keep() for x in (*_HIT, "relevant")),
            **of_each,
        )
        .group_by("query")
        .agg(pl.col(*_HIT, "relevant").max(), *(pl.col(field).sum() for field in of_each))
        .select("query", *of_each, **{k: x.term(hit) for k, x in rankings.items() if x.is_of_first})
    )


def _value(call: Call[Column], name: str, place: int) -> pl.Expr:
    ranking, relevances = ranking_of(call), pl.col("relevances")
    retrieved = pl.col(f"{name} retrieved").fill_null(0.0)
    query = Query(pl.col("relevant"), retrieved, lambda: ranking.ideal(relevances))
    is_nan = pl.col(f"{name} is_nan") | relevances.list.sum().is_nan()
    value = ranking.of_query(pl.col(f"{name} {place}").fill_null(0.0), query)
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
