"""One column of the reference in `pm.drift`, summarised for its distances."""

import functools

import polars as pl

from polars_metrics._blocks.orderings.quantiles import between
from polars_metrics._blocks.pairs.two_samples import INFINITE, is_categorical
from polars_metrics._core.columns import Column
from polars_metrics._core.inputs import is_number
from polars_metrics._pipeline.frames import warn

MAX_CATEGORIES = 10_000


class Reference:
    def __init__(
        self, caller: str, name: str, rows: pl.LazyFrame, own: Column, of_frame: Column
    ) -> None:
        self._caller, self.name, self._rows = caller, name, rows
        kinds = [_kind(x.dtype) for x in (of_frame, own) if x.dtype != pl.Null]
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
        self.is_categorical = is_categorical(own.dtype) or is_categorical(of_frame.dtype)
        # In the narrowest float, so that a Float32 0.7 stays on an edge of 0.7.
        narrow = next(
            (t for t in (pl.Float16, pl.Float32) if t in (own.dtype, of_frame.dtype)), None
        )
        self._own, self.of_frame = (
            x.expr.cast(pl.String)
            if self.is_categorical
            else x.expr.cast(narrow or pl.Float64).cast(pl.Float64)
            for x in (own, of_frame)
        )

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
        if len(edges) and ends[0] == len(values) and values[0] < values[-1]:
            warn(
                f"{self._caller}: so much of {self.name!r} in `reference` is its highest value "
                "that all of it is in one bin, and a fall would go unseen. Cast it to text or "
                "Boolean, or use 'wasserstein'."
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
        present = values.drop_nulls().drop_nans().sort()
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


def _edges(values: pl.Series, n_bins: int) -> pl.Series:
    """The distinct inner quantiles of sorted values."""
    if values.is_empty():
        return values
    place = pl.int_range(1, n_bins, eager=True) * (len(values) - 1)
    first = place // n_bins
    sides = {"below": values[first], "above": values[(first + 1).clip(0, len(values) - 1)]}
    edge = between(pl.col("below"), pl.col("above"), pl.col("part"), n_bins)
    parts = pl.DataFrame({**sides, "part": (place % n_bins).cast(pl.Float64)})
    return parts.select(edge).to_series().unique().sort()
