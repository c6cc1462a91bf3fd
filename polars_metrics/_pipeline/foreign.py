"""Data from pandas and PyArrow, neither of which this library imports."""

import contextlib
import math
import sys
from collections.abc import Container, Iterable
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

T = TypeVar("T")


def is_a(value: object, module: str, *classes: str) -> bool:
    # Whoever holds such a value has imported its module.
    found = sys.modules.get(module)
    return found is not None and isinstance(value, tuple(getattr(found, x) for x in classes))


def as_polars(frame: T, wanted: Container[str] | None = None) -> T:
    """A pandas DataFrame or a PyArrow Table as a Polars DataFrame, and anything else as it is.

    Only the `wanted` columns are converted, or all if that is None.
    """
    table = cast(Any, frame)

    def places(names: Iterable[object]) -> list[int]:
        found = [i for i, name in enumerate(names) if wanted is None or str(name) in wanted]
        return found or [0][: table.shape[1]]  # With no column at all, the rows would be lost.

    if is_a(frame, "pyarrow", "Table", "RecordBatch"):
        return cast(T, pl.DataFrame(table.select(places(table.schema.names))))
    if not is_a(frame, "pandas", "DataFrame"):
        return frame
    # As in pandas' own `groupby`, a named index can be a key.
    levels = [name for name in table.index.names if name is not None and name not in table]
    levels = [name for name in levels if wanted is None or str(name) in wanted]
    columns = [(name, table.index.get_level_values(name)) for name in levels]
    columns += table.iloc[:, places(table.columns)].items()
    return cast(T, pl.DataFrame([from_pandas(values).alias(str(name)) for name, values in columns]))


def from_pandas(values: Any) -> pl.Series:
    """NaN is missing. A categorical is its plain values, unless it is ordered text: an Enum."""
    if values.dtype.name == "category":
        categories, codes = from_pandas(values.dtype.categories), pl.Series(values.array.codes)
        if values.dtype.ordered and categories.dtype == pl.String:
            categories = categories.cast(pl.Enum(categories))
        return categories.gather(codes.replace(-1, None))
    # A column of mixed objects must not fail a call that never reads it.
    with contextlib.suppress(TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError):
        series = pl.Series(values)
        return series.fill_nan(None) if series.dtype.is_float() else series
    texts = as_texts(list(values))
    return pl.Series(list(values), dtype=pl.Object) if texts is None else texts


def as_texts(values: Iterable[object]) -> pl.Series | None:
    """Texts, or Lists of them if any row has several, with NaN as missing. Else None."""

    def plain(value: object) -> object:
        if isinstance(value, list | tuple | np.ndarray):
            return list(map(plain, value))
        return None if isinstance(value, float) and math.isnan(value) else value

    rows = list(map(plain, values))
    lists = [x if isinstance(x, list) else [x] for x in rows]
    if not all(isinstance(x, str | None) for row in lists for x in row):
        return None
    if any(isinstance(x, list) for x in rows):
        return pl.Series(lists, dtype=pl.List(pl.String))
    return pl.Series(rows, dtype=pl.String)
