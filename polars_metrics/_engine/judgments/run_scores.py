"""One system's scores in a run, and the places of its hits among them."""

from collections.abc import Mapping

import polars as pl

from polars_metrics._blocks.labels.class_scores import read_score
from polars_metrics._blocks.orderings.hits import Hit, Ranking
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.scope import listed, record

_HIT = ("ahead", "tied", "found_ahead", "found_tied", "relevant")


class RunScores:
    def __init__(self, name: str, inputs: Inputs) -> None:
        """`name` is the column of its scores, then of a query's sort keys, then of `places`."""
        self.name, self._key = name, read_score(inputs)
        self.scores = self._key.score.alias(name)
        self.retrieved, self.is_nan = pl.col(f"{name} retrieved"), pl.col(f"{name} is_nan")

    def columns(self) -> dict[str, pl.Expr]:
        """Computed before the grouping, in which a repeated expression costs far more."""
        score = pl.col(self.name)
        is_nan = score.is_nan() if self._key.is_of_float else pl.lit(False)
        return {self.name: self._key.from_score(score), f"{self.name} is_nan": is_nan}

    def of_items(self) -> list[pl.Expr]:
        """The aggregates of all a query's rows."""
        key = pl.col(self.name)
        retrieved = key.count().cast(pl.Float64).alias(f"{self.name} retrieved")
        return [key.drop_nulls(), retrieved, self.is_nan.any()]

    def of_hits(self) -> list[pl.Expr]:
        """The aggregates of its relevant rows."""
        key = pl.col(self.name)
        relevances = pl.col("relevance").filter(key.is_not_null()).alias(f"{self.name} relevances")
        return [key.drop_nulls().alias(f"{self.name} hits"), relevances]

    def places(self) -> pl.Expr:
        """For each hit the items ahead of it, and then for each those up to the end of its tie."""
        # A search in each List is slow, so one finds both: a tie ends where the next key would be.
        hits = pl.col(f"{self.name} hits").fill_null([])
        lists = record(ranked=pl.col(self.name).list.sort(), keys=hits.list.concat(hits + 1))
        found = listed("ranked").search_sorted(listed("keys"), "left")
        return pl.list(lists).list.eval(found).alias(self.name)

    def sums(self, queries: pl.LazyFrame, rankings: Mapping[str, Ranking]) -> pl.LazyFrame:
        """For each query with a hit, the sum of each ranking's term over the hits."""
        hit, grades = Hit(*map(pl.col, _HIT)), (pl.col("relevance"), pl.col("highest"))
        of_each = {
            field: x.term(hit) * (1.0 if x.gain is None else x.gain.of(*grades))
            for field, x in rankings.items()
            if not x.is_of_first
        }
        of_first = {field: x.term(hit) for field, x in rankings.items() if x.is_of_first}
        # The first tie's hits are alike, so any of them will do.
        is_first = pl.col("found_ahead") == 0
        return (
            self._flat_hits(queries)
            .select("query", *(pl.when(is_first).then(x).name.keep() for x in _HIT), **of_each)
            .group_by("query")
            .agg(pl.col(_HIT).max(), *(pl.col(field).sum() for field in of_each))
            .select("query", *of_each, **of_first)
        )

    def _flat_hits(self, queries: pl.LazyFrame) -> pl.LazyFrame:
        """A row for each hit, with the fields of a Hit."""
        places, relevances = pl.col(self.name).list, pl.col(f"{self.name} relevances")
        count = relevances.list.len()
        lists = {"ahead": places.head(count), "through": places.tail(count)}
        lists["relevance"], highest = relevances, pl.col("relevances").list.max()
        # No key follows the dtype's largest, whose tie therefore ends with the query.
        ahead, through = pl.col("ahead"), pl.col("through")
        through = pl.when(through > ahead).then(through).otherwise(self.retrieved)
        # With the query in its high bits, one key puts all the hits in order.
        key, place = pl.col("key"), pl.col("place").cast(pl.Float64)
        query_start, tie_start = (
            pl.when(x.ne_missing(x.shift())).then(place).forward_fill()
            for x in (pl.col("query"), key)
        )
        tie_end = pl.when(key.ne_missing(key.shift(-1))).then(place + 1).backward_fill()
        return (
            queries.filter(count > 0)
            .select("query", "relevant", self.retrieved, highest=highest, **lists)
            .explode(list(lists))
            .with_columns(key=pl.col("query").cast(pl.UInt64) * 2**32 + ahead, tied=through - ahead)
            .sort("key")
            .with_row_index("place")
            .with_columns(
                ahead.cast(pl.Float64),
                found_ahead=tie_start - query_start,
                found_tied=tie_end - tie_start,
            )
        )
