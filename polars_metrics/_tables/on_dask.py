"""Scoring a Dask DataFrame: Dask brings each segment's rows together, and Polars scores them."""

import uuid
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, Protocol, TypeVar, cast

import polars as pl

from polars_metrics._core.columns import Column, column
from polars_metrics._core.traits import Trait, stays_within
from polars_metrics._pipeline.foreign import is_a
from polars_metrics._pipeline.frames import lazy, plain_errors
from polars_metrics._tables.layout import Layout, Request, lay_out
from polars_metrics._tables.source import Source, refuse_bare


class DaskFrame(Protocol):
    @property
    def npartitions(self) -> int: ...


AnyFrame = TypeVar("AnyFrame", bound=pl.DataFrame | pl.LazyFrame | DaskFrame)


class _Step:
    """A function of a partition. Dask would name it by its pickle, which varies for expressions."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function, self._token = function, uuid.uuid4().hex
        self.__name__ = function.__name__

    def __call__(self, part: Any) -> Any:
        return self._function(part)

    def __dask_tokenize__(self) -> str:
        return self._token


def is_dask(frame: object) -> bool:
    return is_a(frame, "dask.dataframe", "DataFrame")


def lay_out_any(request: Request, frame: object) -> Layout:
    caller = request.settings.caller
    if not is_dask(frame):
        return lay_out(request, lazy(caller, frame).collect_schema())
    if request.options["judgments"] is not None:
        raise ValueError(
            f"{caller}: a Dask DataFrame takes no `judgments`. Make a full join with them, and "
            "give the metrics nulls='keep'."
        )
    request = replace(request, is_partial=True)
    read = lay_out(request, _schema(frame)).source.columns_read
    return lay_out(request, _schema(frame, read))


def _schema(frame: Any, read: Collection[str] = ()) -> pl.Schema:
    """The frame's schema in Polars, with Null for a type that Polars cannot know or hold.

    Categories that Dask does not know are fetched for the columns that are `read`.
    """
    names = [name for name in frame.columns if isinstance(name, str)]
    return pl.Schema({name: _dtype(frame, name, fetch=name in read) for name in names})


def by_partition(
    frame: AnyFrame,
    layout: Layout,
    table: Callable[[pl.LazyFrame], pl.LazyFrame],
    finish: Callable[[pl.LazyFrame], pl.LazyFrame] = lambda table: table,
    *,
    total: bool,
) -> AnyFrame:
    """A lazy Dask DataFrame of each segment's `table`, and then `finish` of them all."""
    source, keys = layout.source, layout.source.given_keys
    dtypes = {name: source.schema[name] for name in source.columns_read}
    _refuse_what_cannot_be_split(layout.settings.caller, source, dtypes, total)
    rows = cast(Any, frame)[list(dtypes)]
    # Pandas hashes a key by its dtype, which a null changes in one partition and not the next.
    # Text hashes alike everywhere. Keys that share a text merely share a partition.
    address = "_" * (1 + max(map(len, dtypes)))
    text = pl.concat_str([_as_text(key) for key in keys.values()], ignore_nulls=True)
    enums = {name: key.dtype for name, key in keys.items() if isinstance(key.dtype, pl.Enum)}

    def addressed(part: Any) -> Any:
        return _write(_read(part, dtypes).with_columns(text.alias(address)))

    def scored(part: Any) -> Any:
        with plain_errors():
            return _write(table(source.prepare(_read(part, dtypes).lazy())).collect())

    def in_order(part: Any) -> Any:
        by = (column(name).cast(enums[name]) if name in enums else column(name) for name in keys)
        rows = pl.from_pandas(part).lazy().sort(by, nulls_last=True, maintain_order=True)
        with plain_errors():
            return _write(finish(rows).collect())

    empty = _write(pl.DataFrame(schema=dtypes))
    shuffled = rows.map_partitions(_Step(addressed), meta=addressed(empty)).shuffle(on=address)
    result = scored(empty)
    scores = shuffled.map_partitions(_Step(scored), meta=result).repartition(npartitions=1)
    return cast(AnyFrame, scores.map_partitions(_Step(in_order), meta=in_order(result)))


def _refuse_what_cannot_be_split(
    caller: str, source: Source, dtypes: Mapping[str, pl.DataType], total: bool
) -> None:
    keys = source.given_keys
    if total or not keys:
        raise ValueError(
            f"{caller}: on a Dask DataFrame, `by` is needed and `total` is not possible, since one "
            "worker would have to hold every row. Score the whole with pl.scan_parquet instead."
        )
    for name, key in keys.items():
        if key.traits or key.dtype.is_nested():
            raise ValueError(
                f"{caller}: on a Dask DataFrame, `by` key {name!r} must be a plain value that "
                "depends on its own row alone. Make it a column first."
            )
    refuse_bare(caller, source.given, "Dask shuffles the rows", Trait.ROW_ORDER)
    key_columns = [name for key in keys.values() for name in key.expr.meta.root_names()]
    for given in source.given:
        if not stays_within(given.expr, key_columns):
            raise ValueError(
                f"{caller}: on a Dask DataFrame, a window in `{given.argument}` must be over all "
                "the columns of `by`, with `order_by` if the order matters, since Dask splits and "
                "shuffles the rows. Or make it a column first."
            )
    for name, dtype in dtypes.items():
        if dtype == pl.Null:
            raise TypeError(
                f"{caller}: column {name!r} holds Python objects, or another type that Polars "
                "cannot read. Convert it with astype, or read with dtype_backend='pyarrow'."
            )


def _as_text(key: Column) -> pl.Expr:
    # 0.0 and -0.0 are one key.
    plain = key.expr.abs() if key.dtype.is_float() else key.expr
    return (plain.to_physical() if key.dtype.is_temporal() else plain).cast(pl.String)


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


def _read(part: Any, dtypes: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """With one schema for all partitions, whose own dtypes and categories may differ."""
    import pyarrow as pa

    columns = []
    for name, dtype in dtypes.items():
        arrow = _to_arrow(part[name])
        plain = arrow.dictionary_decode() if pa.types.is_dictionary(arrow.type) else arrow
        columns.append(pl.Series(name, plain).cast(dtype))
    return pl.DataFrame(columns)


def _write(table: pl.DataFrame) -> Any:
    # Arrow types keep null apart from NaN, and whole numbers whole.
    as_text = table.with_columns(pl.selectors.enum().cast(pl.String))
    return as_text.to_pandas(use_pyarrow_extension_array=True)
