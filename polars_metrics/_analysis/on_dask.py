"""Scoring a Dask DataFrame: Dask brings each segment's rows together, and Polars scores them."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar, cast

import polars as pl

from polars_metrics._core.inputs import Column, column


class DaskFrame(Protocol):
    @property
    def npartitions(self) -> int: ...


AnyFrame = TypeVar("AnyFrame", bound=pl.DataFrame | pl.LazyFrame | DaskFrame)


def is_dask(frame: object) -> bool:
    # Whoever has a Dask DataFrame has imported Dask.
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(frame, module.DataFrame)


def schema(frame: Any) -> pl.Schema:
    """The frame's schema in Polars. A column of Python objects is Null: its type is not known."""
    return _read(frame._meta, _arrow_schema(frame._meta)).schema


def by_partition(
    frame: AnyFrame,
    score: Callable[[pl.LazyFrame], pl.LazyFrame],
    keys: Mapping[str, Column],
    columns: list[str],
    *,
    total: bool,
) -> AnyFrame:
    """A lazy Dask DataFrame of what `score` gives for the whole frame."""
    rows = cast(Any, frame)[columns]
    _refuse_what_cannot_be_split(rows, keys, total)
    types = _arrow_schema(rows._meta)
    # Pandas hashes a key by its dtype, which a null changes in one partition and not the next.
    # Text hashes alike everywhere. Keys that share a text merely share a partition.
    address = "_" * (1 + max(map(len, columns)))
    text = pl.concat_str([_as_text(key) for key in keys.values()], ignore_nulls=True)

    def addressed(part: Any) -> Any:
        return _write(_read(part, types).with_columns(text.alias(address)))

    def scored(part: Any) -> Any:
        return _write(score(_read(part, types).lazy()).collect())

    def in_order(part: Any) -> Any:
        table = pl.from_pandas(part)
        return _write(table.sort(*map(column, keys), nulls_last=True, maintain_order=True))

    shuffled = rows.map_partitions(addressed, meta=addressed(rows._meta)).shuffle(on=address)
    result = scored(rows._meta)
    table = shuffled.map_partitions(scored, meta=result).repartition(npartitions=1)
    return cast(AnyFrame, table.map_partitions(in_order, meta=result))


def _refuse_what_cannot_be_split(rows: Any, keys: Mapping[str, Column], total: bool) -> None:
    if total or not keys:
        raise ValueError(
            "evaluate: on a Dask DataFrame, `by` is needed and `total` is not possible, since one "
            "worker would have to hold every row. Score the whole with pl.scan_parquet instead."
        )
    for name, key in keys.items():
        if not key.is_elementwise or key.dtype.is_nested():
            raise ValueError(
                f"evaluate: on a Dask DataFrame, `by` key {name!r} must be a plain value that "
                "depends on its own row alone. Make it a column first."
            )
    for name, dtype in rows.dtypes.items():
        if dtype == "object":
            raise TypeError(
                f"evaluate: column {name!r} holds Python objects, whose type Dask does not know. "
                "Convert it with astype, or read with dtype_backend='pyarrow'."
            )


def _as_text(key: Column) -> pl.Expr:
    # 0.0 and -0.0 are one key.
    plain = key.expr.abs() if key.dtype.is_float() else key.expr
    return (plain.to_physical() if key.dtype.is_temporal() else plain).cast(pl.String)


def _arrow_schema(empty: Any) -> Any:
    """One schema for all partitions, whose own dtypes and categories may differ."""
    import pyarrow as pa

    fields = pa.Schema.from_pandas(empty, preserve_index=False)
    return pa.schema(
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in fields
    )


def _read(part: Any, types: Any) -> pl.DataFrame:
    import pyarrow as pa

    table = pa.Table.from_pandas(part[types.names], preserve_index=False)
    return pl.DataFrame(table.cast(types))


def _write(table: pl.DataFrame) -> Any:
    # Arrow types keep null apart from NaN, and whole numbers whole.
    return table.to_pandas(use_pyarrow_extension_array=True)
