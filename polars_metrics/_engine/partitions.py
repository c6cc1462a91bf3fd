"""A Dask DataFrame as lazy Polars frames, one for each partition."""

import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import polars as pl

from polars_metrics._core.columns import Column
from polars_metrics._engine.frames import plain_errors
from polars_metrics._frames.dask import read, write

Query: TypeAlias = Callable[..., pl.LazyFrame]

# So many partitions are merged by one task.
_BRANCHES = 16


class _Step:
    """A query of partitions. Dask would name it by its pickle, which varies for expressions."""

    __name__ = "polars_metrics"

    def __init__(self, query: Query, schemas: Sequence[pl.Schema]) -> None:
        self._query, self._schemas, self._token = query, schemas, uuid.uuid4().hex

    def __call__(self, *parts: Any) -> Any:
        frames = [read(*pair).lazy() for pair in zip(parts, self._schemas, strict=True)]
        with plain_errors():
            return write(self._query(*frames).collect())

    def __dask_tokenize__(self) -> str:
        return self._token


@dataclass(frozen=True, eq=False)
class Parts:
    frame: Any
    schema: pl.Schema

    def each(self, query: Query, *small: "Parts") -> "Parts":
        """A query of each partition, and of some other frames that are in one partition each."""
        schemas = [x.schema for x in (self, *small)]
        schema = query(*(pl.LazyFrame(schema=x) for x in schemas)).collect_schema()
        others, meta = (x.frame for x in small), write(pl.DataFrame(schema=schema))
        # A query numbers its rows afresh, so the divisions of the old index no longer hold.
        step = _Step(query, schemas)
        return Parts(
            self.frame.map_partitions(step, *others, meta=meta, clear_divisions=True), schema
        )

    def gathered(self, *others: "Parts") -> "Parts":
        """In one partition, with the rows of some others that have the same schema."""
        import dask.dataframe as dd

        frame = dd.concat([x.frame for x in (self, *others)]) if others else self.frame
        return Parts(frame.repartition(npartitions=1), self.schema)

    def merged(self, merge: Query) -> "Parts":
        """In one partition, after a tree of merges, so that no task gets all of them at once."""
        parts = self.each(merge) if self.frame.npartitions == 1 else self
        while (count := parts.frame.npartitions) > 1:
            fewer = parts.frame.repartition(npartitions=math.ceil(count / _BRANCHES))
            parts = Parts(fewer, parts.schema).each(merge)
        return parts

    def shuffled(self, keys: Sequence[Column]) -> "Parts":
        """With all the rows of a key in one partition."""
        # Pandas hashes a key by its dtype, which a null changes in one partition and not the next.
        # Text hashes alike everywhere. Keys that share a text merely share a partition.
        address = "_" * (1 + max(map(len, self.schema)))
        text = pl.concat_str(map(_as_text, keys), ignore_nulls=True).alias(address)
        # Dask's faster shuffle, from peer to peer, fails on Lists.
        method = "tasks" if any(x.is_nested() for x in self.schema.dtypes()) else None
        addressed = self.each(lambda rows: rows.with_columns(text)).frame
        return Parts(addressed.shuffle(on=address, shuffle_method=method), self.schema)


def _as_text(key: Column) -> pl.Expr:
    # 0.0 and -0.0 are one key.
    plain = key.expr.abs() if key.dtype.is_float() else key.expr
    return (plain.to_physical() if key.dtype.is_temporal() else plain).cast(pl.String)
