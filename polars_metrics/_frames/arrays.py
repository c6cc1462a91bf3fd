"""One column of pandas, PyArrow, NumPy or Python values, as a Polars Series of the same values."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from itertools import chain
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

# Polars has no zone for an offset of part of an hour. These places have had such an offset.
_ZONES = {
    "-03:30": "America/St_Johns",
    "+03:30": "Asia/Tehran",
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+09:30": "Australia/Darwin",
}
_NUMBERS = (int, float, Decimal)
_ROWS = (list, tuple, set, frozenset, range, np.ndarray)
# Python values may share a column if they are of one of these kinds.
_KINDS = (_NUMBERS, str, bytes, date, time, timedelta)


def is_a(value: object, module: str, *classes: str) -> bool:
    # Whoever holds such a value has imported its module.
    found = sys.modules.get(module)
    return found is not None and isinstance(value, tuple(getattr(found, x) for x in classes))


@contextlib.contextmanager
def naming(caller: str, column: str) -> Iterator[None]:
    """Say which column a library could not convert."""
    try:
        yield
    except ImportError as error:
        raise ImportError(f"{caller}: {column} has a dtype that needs pyarrow.") from error
    except (
        TypeError,
        ValueError,
        OverflowError,
        RuntimeError,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise TypeError(f"{caller}: Polars cannot read {column}: {cause}.") from error


def from_array(values: Any) -> pl.Series:
    """Of any kind of array or sequence. One of two dimensions gives an Array for each row."""
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, np.ndarray):
        return _from_numpy(values)
    if is_a(values, "pandas", "Series", "Index") or is_a(
        values, "pandas.api.extensions", "ExtensionArray"
    ):
        series = from_pandas(values)
        return series.fill_nan(None) if series.dtype.is_float() else series
    if is_a(values, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(values)
    if hasattr(values, "__array__"):
        return _from_numpy(np.asarray(values))
    return _from_objects(list(values))


def from_pandas(values: Any) -> pl.Series:
    """What pandas calls missing is null. A period is its start, and intervals are an Enum."""
    pd, dtype = sys.modules["pandas"], values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = pl.Series(getattr(values, "array", values).codes).replace(-1, None)
        return _decoded(from_pandas(dtype.categories), codes, is_ordered=dtype.ordered)
    if isinstance(dtype, pd.IntervalDtype):
        places, intervals = pd.Series(values).factorize(sort=True)
        names = pl.Series(list(map(str, intervals)), dtype=pl.String)
        return _decoded(names, pl.Series(places).replace(-1, None), is_ordered=True)
    if isinstance(dtype, pd.PeriodDtype):
        starts = from_pandas(pd.PeriodIndex(values).to_timestamp())
        return starts if isinstance(dtype.freq, _parts_of_a_day(pd)) else starts.dt.date()
    if isinstance(dtype, pd.StringDtype) and dtype.storage == "python":
        return pl.Series(values.to_numpy(object, na_value=None).tolist(), dtype=pl.String)
    if isinstance(dtype, np.dtype | pd.SparseDtype) or is_a(
        values, "pandas.arrays", "NumpyExtensionArray"
    ):
        return _from_numpy(np.asarray(values), nan_is_missing=True)
    import pyarrow as pa

    return _from_arrow(pa.array(values, from_pandas=True))


def _parts_of_a_day(pd: Any) -> tuple[type, ...]:
    units = ("Hour", "Minute", "Second", "Milli", "Micro", "Nano")
    return tuple(getattr(pd.offsets, unit) for unit in units)


def _decoded(categories: pl.Series, codes: pl.Series, *, is_ordered: bool) -> pl.Series:
    """A categorical is its plain values, unless it is ordered text: that is an Enum."""
    if is_ordered and categories.dtype == pl.String:
        categories = categories.cast(pl.Enum(categories.drop_nulls().unique(maintain_order=True)))
    return categories.gather(codes)


def _from_arrow(values: Any) -> pl.Series:
    pa, kind = sys.modules["pyarrow"], values.type
    is_extension = isinstance(kind, pa.BaseExtensionType)
    if isinstance(values, pa.ChunkedArray) and (is_extension or pa.types.is_dictionary(kind)):
        values = values.combine_chunks()
    if pa.types.is_dictionary(kind):
        categories, codes = _from_arrow(values.dictionary), pl.Series(values.indices)
        if categories.dtype == pl.String and not kind.ordered:
            categories = categories.cast(pl.Categorical)
        return _decoded(categories, codes, is_ordered=kind.ordered)
    if is_extension and kind.extension_name.startswith("pandas."):
        return from_pandas(kind.to_pandas_dtype().__from_arrow__(values))
    if is_extension and kind.extension_name in ("arrow.uuid", "arrow.bool8"):
        return _from_objects(values.to_pylist())
    if is_extension:
        return _from_arrow(values.storage)
    if pa.types.is_decimal256(kind):
        values = values.cast(pa.decimal128(38, kind.scale))
    elif pa.types.is_fixed_size_list(kind):  # Polars 2.0 fails on a slice of one with nulls.
        values = pa.concat_arrays([pa.array([], kind), *getattr(values, "chunks", [values])])
    elif pa.types.is_timestamp(kind) and ":" in (kind.tz or "") and not kind.tz.endswith(":00"):
        return _at_offset(pl.Series(values.cast(pa.timestamp(kind.unit, "UTC"))), kind.tz)
    return pl.Series(values)


def _at_offset(moments: pl.Series, offset: str) -> pl.Series:
    """With the clock of an offset such as "+05:30": in a zone that shows it, or else in none."""
    shift = datetime.strptime(offset, "%z").utcoffset() or timedelta()
    hours, rest = divmod(shift, timedelta(hours=1))
    zone = _ZONES.get(offset) if rest or not -12 <= hours <= 14 else f"Etc/GMT{-hours:+}"
    # With no times to go by, as in Dask's schema, a zone must fit both a winter and a summer.
    seasons = pl.Series([datetime(2021, month, 1, tzinfo=UTC) for month in (1, 7)])
    if zone is not None:
        tried = (moments if moments.count() else seasons).dt.convert_time_zone(zone)
        if (tried.dt.base_utc_offset() + tried.dt.dst_offset() == shift).all():
            return moments.dt.convert_time_zone(zone)
    return moments.dt.replace_time_zone(None).dt.offset_by(f"{shift // timedelta(seconds=1)}s")


def _from_numpy(values: Any, *, nan_is_missing: bool = False) -> pl.Series:
    dtype = values.dtype
    if values.ndim == 0:
        raise TypeError("it is one value, and no array")
    if dtype.names:
        return pl.DataFrame({name: _from_numpy(values[name]) for name in dtype.names}).to_struct()
    if dtype.kind in "OT":
        return _from_objects(values.tolist(), nan_is_missing=nan_is_missing)
    if isinstance(values, np.ma.MaskedArray):
        flat = _from_numpy(np.asarray(values).ravel())
        return flat.scatter(np.flatnonzero(values.mask), None).reshape(values.shape)
    if dtype.kind in "cV" or dtype.char == "g":
        raise TypeError(f"it has no dtype for {dtype}")
    if dtype.kind in "mM":
        # Polars has days for dates, and else no unit longer than a millisecond.
        is_date = dtype.kind == "M" and np.can_cast(dtype, "M8[D]")
        values = values.astype(
            np.promote_types(dtype, "M8[D]" if is_date else f"{dtype.kind}8[ms]")
        )
    elif not dtype.isnative:
        values = values.astype(dtype.newbyteorder("="))
    return pl.Series(np.asarray(values), nan_to_null=nan_is_missing)


def _from_objects(values: Sequence[Any], *, nan_is_missing: bool = False) -> pl.Series:
    """Left to itself, Polars would fit the values to the first one's type, or make text of them."""
    types = set(map(type, values)) - {type(None)}
    if types == {str} or (types == {float} and not nan_is_missing):
        return pl.Series(values, dtype=pl.String if str in types else pl.Float64)
    if not types <= {int, bool, list}:
        # A NaN is a number only among numbers.
        nan_is_null = nan_is_missing or not all(
            issubclass(x, (*_NUMBERS, np.number)) for x in types
        )
        values = _plain(values, types, nan_is_null=nan_is_null)
        types = set(map(type, values)) - {type(None)}

    def are(kind: Any) -> bool:
        return all(issubclass(x, kind) for x in types)

    if not types:
        return pl.Series(values)
    if are((*_ROWS, str)) and not are(str):
        return _from_rows(values, nan_is_missing=nan_is_missing)
    if are(dict):
        fields = {
            str(key): _from_objects([x.get(key) if x else None for x in values])
            for key in dict.fromkeys(chain.from_iterable(filter(None, values)))
        }
        return _unless_none(values, pl.DataFrame(fields).to_struct())
    if are(np.datetime64) or are(np.timedelta64):
        return _from_numpy(np.array(values, dtype=types.pop()))
    if len(types) == 1 and all(x.__module__.startswith("pandas") for x in types):
        typed = sys.modules["pandas"].Index(values)
        if typed.dtype != object:
            return from_pandas(typed)
    if not any(map(are, _KINDS)):
        held = " and ".join(sorted(x.__name__ for x in types))
        raise TypeError(f"it holds {held} objects. Give it one plain type, such as float or str")
    if are(date) and len({isinstance(x, datetime) and bool(x.tzinfo) for x in values if x}) > 1:
        raise TypeError("some of its times have a zone, and some have none")
    series = pl.Series(values, dtype=pl.Float64 if float in types else None, strict=False)
    if series.has_nulls() and series.null_count() > sum(x is None for x in values):
        raise ValueError(f"some of its values do not fit in {series.dtype}")
    zones = [x.tzinfo for x in values if x] if are(datetime) else []
    if (
        zones
        and isinstance(zones[0], timezone)
        and zones[0] != UTC
        and zones.count(zones[0]) == len(zones)
    ):
        offset = f"{next(filter(None, values)):%z}"
        return _at_offset(series.dt.convert_time_zone("UTC"), f"{offset[:3]}:{offset[3:5]}")
    return series


def _plain(values: Sequence[Any], types: set[type], *, nan_is_null: bool) -> Sequence[Any]:
    """With Python's own scalars, and None for whatever stands for a missing one."""

    def change(kind: type) -> Any:
        if kind.__name__ in ("NAType", "NaTType", "MaskedConstant"):
            return lambda _: None
        if issubclass(kind, float | np.floating):
            return lambda x: None if nan_is_null and x != x else float(x)
        if issubclass(kind, np.generic) and kind not in (np.datetime64, np.timedelta64):
            return kind.item
        if issubclass(kind, Enum):
            return lambda x: x.value
        if hasattr(kind, "to_list"):  # A row that is a Series.
            return kind.to_list
        return str if issubclass(kind, UUID) else None

    changes = {kind: found for kind in types if (found := change(kind))}
    return [changes[type(x)](x) if type(x) in changes else x for x in values] if changes else values


def _from_rows(values: Sequence[Any], *, nan_is_missing: bool) -> pl.Series:
    """A List for each row, of one dtype for all their entries. A lone text is a row of one."""
    rows = [
        x.tolist() if isinstance(x, np.ndarray) else [x] if isinstance(x, str) else x or ()
        for x in values
    ]
    entries = _from_objects(list(chain.from_iterable(rows)), nan_is_missing=nan_is_missing)
    lengths = np.fromiter(map(len, rows), int, len(rows))
    frame = pl.DataFrame({"row": np.repeat(np.arange(len(rows)), lengths), "entries": entries})
    filled = frame.group_by("row", maintain_order=True).agg("entries")["entries"]
    lists = pl.concat([entries.clear().implode(), filled])
    return _unless_none(values, lists.gather(np.cumsum(lengths > 0) * (lengths > 0)))


def _unless_none(values: Sequence[Any], series: pl.Series) -> pl.Series:
    return pl.select(pl.when(pl.Series([x is not None for x in values])).then(series)).to_series()
