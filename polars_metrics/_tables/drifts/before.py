"""One column of the reference in `pm.drift`, summarised for its distances."""

import copy
import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import polars as pl

from polars_metrics._blocks.orderings.quantiles import between
from polars_metrics._blocks.pairs.two_samples import INFINITE, common_values, is_categorical
from polars_metrics._core.columns import Column
from polars_metrics._core.inputs import is_number
from polars_metrics._engine.partitions import Query

MAX_CATEGORIES = 10_000
# Whether a query of a frame's rows, or of any part of them, gives a row.
Ask: TypeAlias = Callable[[Query], bool]


class Reference:
    def __init__(
        self,
        caller: str,
        name: str,
        rows: pl.LazyFrame,
        own: Column,
        ask_frame: Ask,
        of_frame: Column,
    ) -> None:
        self._caller, self.name, self._rows = caller, name, rows
        dtypes = [own.dtype, of_frame.dtype]
        if _kind(own.dtype) is None or _kind(own.dtype) != _kind(of_frame.dtype):
            # A column with no values has no kind: pandas stores text that is all missing as floats.
            dtypes = [_dtype_of_values(asking(rows), own), _dtype_of_values(ask_frame, of_frame)]
        kinds = [_kind(dtype) for dtype in dtypes if dtype != pl.Null]
        if None in kinds:
            raise TypeError(
                f"{caller}: {name!r} is {of_frame.dtype.base_type()} in the frame and "
                f"{own.dtype.base_type()} in `reference`, but drift is of numbers, text or "
                "Booleans. Leave it out, or take a number from it."
            )
        if len(set(kinds)) > 1:
            raise TypeError(
                f"{caller}: {name!r} is {of_frame.dtype.base_type()} in the frame and "
                f"{own.dtype.base_type()} in `reference`. Cast one of them."
            )
        self.is_categorical = any(map(is_categorical, dtypes))
        # In the narrowest float, so that a Float32 0.7 stays on an edge of 0.7.
        narrow = next((t for t in (pl.Float16, pl.Float32) if t in dtypes), pl.Float64)
        sides = (
            pl.when(x.expr.is_null()).then(None) if dtype == pl.Null else x.expr
            for x, dtype in zip((own, of_frame), dtypes, strict=True)
        )
        self._own, self.of_frame = (
            x.cast(pl.String) if self.is_categorical else x.cast(narrow).cast(pl.Float64)
            for x in sides
        )

    def against_itself(self) -> "Reference":
        """For when the frame that is compared with the reference is the reference."""
        same = copy.copy(self)
        same.of_frame = self._own
        return same

    def bins(self, n_bins: int) -> tuple[pl.Expr, pl.DataFrame]:
        """The bin of each of the frame's rows, and {bin, then} with the reference's counts.

        A bin is a category, or for numbers its place. Null is the bin of missing values.
        """
        if self.is_categorical:
            return self.of_frame, self._categories
        values, missing = self._numbers
        edges = _edges(values, n_bins)
        ends = pl.concat(
            [values.search_sorted(edges, "right").cast(pl.Int64), pl.Series([len(values)])]
        )
        places = pl.Series([*range(len(ends)), None], dtype=pl.UInt32)
        counts = pl.DataFrame({"bin": places, "then": [*ends.diff().fill_null(ends[0]), missing]})
        place = self.of_frame.bin_intervals(edges, labels=False, right_closed=True)
        return pl.when(self.of_frame.is_not_nan()).then(place), counts

    def sorted_values(self, metric: str, *, finite: bool) -> pl.Series:
        if self.is_categorical:
            raise TypeError(
                f"{self._caller}: `{metric}` takes numbers, unlike {self.name!r}. Give that column "
                "'psi' or 'jensen_shannon'."
            )
        values, _ = self._numbers
        if finite and values.is_infinite().any():
            raise ValueError(f"{self._caller}: {self.name!r} in `reference` {INFINITE}")
        return values

    @functools.cached_property
    def _numbers(self) -> tuple[pl.Series, int]:
        """The values in order, and how many are missing."""
        values = self._rows.select(self._own).collect().to_series()
        self._check_size(len(values))
        # NumPy sorts floats several times as fast. It takes null as NaN, which goes last.
        ordered = np.sort(values.to_numpy())
        present = pl.Series(ordered[: np.searchsorted(ordered, np.nan)])
        return present, len(values) - len(present)

    @functools.cached_property
    def _categories(self) -> pl.DataFrame:
        counts = self._rows.group_by(bin=self._own).agg(then=pl.len().cast(pl.Int64)).collect()
        self._check_size(len(counts))
        if counts["bin"].count() > MAX_CATEGORIES:
            raise ValueError(too_many_categories(self._caller, self.name, "`reference`"))
        return counts

    def _check_size(self, rows: int) -> None:
        if rows == 0:
            raise ValueError(f"{self._caller}: `reference` has no rows. Check its filter.")


def too_many_categories(caller: str, name: str, where: str) -> str:
    return (
        f"{caller}: {name!r} has over {MAX_CATEGORIES:,} categories in {where}, so it looks like "
        "an id. Leave it out, or group its values first."
    )


def _kind(dtype: pl.DataType) -> str | None:
    if dtype == pl.Boolean:
        return "Boolean"
    return "text" if is_categorical(dtype) else "number" if is_number(dtype) else None


def asking(rows: pl.LazyFrame) -> Ask:
    return lambda query: not query(rows).collect().is_empty()


def _dtype_of_values(ask: Ask, x: Column) -> pl.DataType:
    """Null if the column holds no value. The rows are read only as far as the first one."""
    if x.dtype == pl.Null:
        return x.dtype
    is_present = x.expr.is_not_nan() if x.dtype.is_float() else x.expr.is_not_null()
    has_one = ask(lambda rows: rows.select(is_present=is_present).filter("is_present").head(1))
    return x.dtype if has_one else pl.Null()


def _edges(values: pl.Series, n_bins: int) -> pl.Series:
    """The distinct inner quantiles of sorted values, and an edge on each side of a common one."""
    if values.is_empty():
        return values
    place = pl.int_range(1, n_bins, eager=True) * (len(values) - 1)
    first = place // n_bins
    sides = {"below": values[first], "above": values[(first + 1).clip(0, len(values) - 1)]}
    edge = between(pl.col("below"), pl.col("above"), pl.col("part"), n_bins)
    parts = pl.DataFrame({**sides, "part": (place % n_bins).cast(pl.Float64)})
    common = _common(values, n_bins)
    just_below = pl.Series(np.nextafter(common.to_numpy(), -np.inf))
    return pl.concat([parts.select(edge).to_series(), common, just_below]).unique().sort()


def _common(values: pl.Series, n_bins: int) -> pl.Series:
    """The sorted values that fill a bin's share, found without reading the others."""
    # Steps of a bin's share land on each. What lies between those landed on is too few to count.
    landed = values.gather_every(max(1, len(values) // n_bins))
    sides = [values.search_sorted(landed, "left"), values.search_sorted(landed, "right")]
    ends = pl.Series(np.unique(np.concatenate([*sides, [len(values)]])))
    runs = pl.DataFrame({"x": values[ends[1:] - 1], "rows": ends.diff()[1:].cast(pl.Float64)})
    return runs.select(common_values(pl.col("x"), pl.col("rows"), n_bins)).to_series()
