"""A Dask DataFrame's schema, and its partitions as Polars frames."""

from collections.abc import Container, Mapping
from typing import Any, Protocol, TypeVar

import polars as pl

from polars_metrics._pipeline.foreign import is_a


class DaskFrame(Protocol):
    @property
    def npartitions(self) -> int: ...


AnyFrame = TypeVar("AnyFrame", bound=pl.DataFrame | pl.LazyFrame | DaskFrame)


def is_dask(frame: object) -> bool:
    return is_a(frame, "dask.dataframe", "DataFrame")


def dask_schema(frame: Any, wanted: Container[str] | None) -> pl.Schema:
    """The frame's schema in Polars, with Null for a type that Polars cannot know or hold.

    Categories that Dask does not know are fetched for the `wanted` columns, or all if None.
    """
    frame = _with_index(frame)
    fetches = {x: wanted is None or x in wanted for x in frame.columns if isinstance(x, str)}
    return pl.Schema({name: _dtype(frame, name, fetch=fetch) for name, fetch in fetches.items()})


def columns_of(caller: str, frame: Any, schema: pl.Schema) -> Any:
    """Only these columns, so that Dask reads no others."""
    for name, dtype in schema.items():
        if dtype == pl.Null:
            raise TypeError(
                f"{caller}: column {name!r} holds Python objects, or another type that Polars "
                "cannot read. Convert it with astype, or read with dtype_backend='pyarrow'."
            )
    return (frame if set(schema) <= set(frame.columns) else _with_index(frame))[schema.names()]


def _with_index(frame: Any) -> Any:
    """As in Dask's own `groupby`, a named index can be a key."""
    name = frame.index.name
    return frame.reset_index() if isinstance(name, str) and name not in frame.columns else frame


def _dtype(frame: Any, name: str, *, fetch: bool) -> pl.DataType:
    """A categorical is its plain values, unless it is ordered text: that is an Enum."""
    import pyarrow as pa

    empty = frame._meta[name]
    try:
        arrow = _to_arrow(empty)
        if not pa.types.is_dictionary(arrow.type):
            return pl.Series(arrow).dtype
    except (pa.ArrowException, pl.exceptions.PolarsError, TypeError):
        return pl.Null()
    # Dask's stand-in for categories that it has not seen, which may be of any type.
    is_unknown = arrow.dictionary.to_pylist() == ["__UNKNOWN_CATEGORIES__"]
    categories = pl.Series(arrow.dictionary)
    if is_unknown or (arrow.type.ordered and categories.is_empty()):
        if not fetch:
            return pl.String()
        categories = _fetch_categories(frame[name])
    if categories.dtype == pl.String and arrow.type.ordered:
        return pl.Enum(categories)
    return pl.String() if categories.dtype == pl.Null else categories.dtype


def _fetch_categories(values: Any) -> pl.Series:
    import dask

    def of_partition(part: Any) -> pl.Series:
        return pl.Series(_to_arrow(part).dictionary)

    found = dask.compute(*map(dask.delayed(of_partition), values.to_delayed()))
    frames = [categories.to_frame() for categories in found if len(categories)]
    united: pl.Series = pl.concat(
        frames or [found[0].to_frame()], how="vertical_relaxed"
    ).to_series()
    return united.unique(maintain_order=True)


def _to_arrow(values: Any) -> Any:
    import pyarrow as pa

    arrow = pa.array(values, from_pandas=True)
    return arrow.combine_chunks() if isinstance(arrow, pa.ChunkedArray) else arrow


def read(part: Any, dtypes: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """With one schema for all partitions, whose own dtypes and categories may differ."""
    import pyarrow as pa

    columns = []
    for name, dtype in dtypes.items():
        arrow = _to_arrow(part[name])
        plain = arrow.dictionary_decode() if pa.types.is_dictionary(arrow.type) else arrow
        values = pl.Series(name, plain)
        if values.dtype.is_float() and dtype.is_integer() and (values != values.floor()).any():
            raise ValueError(
                f"Dask says that column {name!r} holds integers, but a partition holds fractions. "
                "Declare it with .astype(float) first."
            )
        columns.append(values.cast(dtype))
    return pl.DataFrame(columns)


def write(table: pl.DataFrame) -> Any:
    # Arrow types keep null apart from NaN, and whole numbers whole.
    as_text = table.with_columns(pl.selectors.enum().cast(pl.String))
    return as_text.to_pandas(use_pyarrow_extension_array=True)
