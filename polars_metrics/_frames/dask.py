"""A Dask DataFrame's schema, and its partitions as Polars frames."""

from collections.abc import Container, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, Protocol, TypeVar

import polars as pl

from polars_metrics._frames.arrays import from_pandas, is_a, naming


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
    try:
        with naming("", name):
            dtype = from_pandas(empty := frame._meta[name]).dtype
    except (TypeError, AttributeError):  # Two columns of one name are a frame, with no dtype.
        return pl.Null()
    is_category = empty.dtype.name == "category"
    # Dask's stand-in for categories that it has not seen, which may be of any type.
    is_unknown = is_category and list(empty.dtype.categories[:1]) == ["__UNKNOWN_CATEGORIES__"]
    is_ordered = is_category and empty.dtype.ordered
    if is_unknown or dtype == pl.Enum([]) or (is_ordered and dtype == pl.Null):
        if not fetch:
            return pl.String()
        dtype = _fetch_dtype(frame[name])
    return pl.String() if dtype == pl.Categorical or (is_category and dtype == pl.Null) else dtype


def _fetch_dtype(values: Any) -> pl.DataType:
    """Of a column whose categories only its partitions know."""
    import dask
    import pandas as pd

    def of_partition(part: Any) -> Any:
        # Intervals are put in order once all are known.
        return part.drop_duplicates() if is_intervals else from_pandas(part).dtype

    is_intervals = isinstance(values.dtype, pd.IntervalDtype)
    found = dask.compute(*map(dask.delayed(of_partition), values.to_delayed()))
    if is_intervals:
        return from_pandas(pd.concat(found)).dtype
    if ordered := [x.categories for x in found if isinstance(x, pl.Enum)]:
        return pl.Enum(_in_one_order(values.name, ordered))
    empties = (pl.DataFrame(schema={"values": dtype}) for dtype in found)
    united: pl.DataType = pl.concat(empties, how="vertical_relaxed").dtypes[0]
    return united


def _in_one_order(name: str, orders: list[pl.Series]) -> list[str]:
    """The categories of all the partitions, in an order that agrees with each."""
    sorter = TopologicalSorter[str]()
    for order in map(pl.Series.to_list, orders):
        for i, category in enumerate(order):
            sorter.add(category, *order[max(i - 1, 0) : i])
    try:
        return list(sorter.static_order())
    except CycleError:
        raise ValueError(
            f"Dask's partitions order the categories of column {name!r} in different ways. Give "
            "it one order, with .astype(pd.CategoricalDtype([...], ordered=True))."
        ) from None


def read(part: Any, dtypes: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """With one schema for all partitions, whose own dtypes and categories may differ."""
    columns = []
    for name, dtype in dtypes.items():
        with naming("Dask", f"column {name!r}"):
            values = from_pandas(part[name]).alias(name)
        if isinstance(values.dtype, pl.Enum) and values.dtype != dtype:
            values = values.cast(pl.String)
        zones = [x.time_zone for x in (values.dtype, dtype) if isinstance(x, pl.Datetime)]
        if len(zones) == 2 and zones.count(None) == 1:  # A fixed offset, which keeps its clock.
            values = values.dt.replace_time_zone(zones[1])
        if values.dtype.is_float() and dtype.is_integer() and (values != values.floor()).any():
            raise ValueError(
                f"Dask says that column {name!r} holds integers, but a partition holds fractions. "
                "Declare it with .astype(float) first."
            )
        columns.append(values.cast(dtype))
    return pl.DataFrame(columns)


def write(table: pl.DataFrame) -> Any:
    # Arrow types keep null apart from NaN, and whole numbers whole.
    as_text = table.cast({name: _as_text(dtype) for name, dtype in table.schema.items()})
    return as_text.to_pandas(use_pyarrow_extension_array=True)


def _as_text(dtype: Any) -> Any:
    """With text for categories, whose codes mean something else in each partition."""
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _as_text(field.dtype) for field in dtype.fields})
    return pl.String() if isinstance(dtype, pl.Enum | pl.Categorical) else dtype
