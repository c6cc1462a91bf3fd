"""One column of the reference in `pm.drift`, summarised for its distances."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import polars as pl

from polars_metrics._blocks.orderings.bins import rounded_edges
from polars_metrics._blocks.pairs.two_samples import INFINITE, is_categorical
from polars_metrics._core.columns import Column
from polars_metrics._core.inputs import is_number
from polars_metrics._engine.partitions import Query
from polars_metrics._tables.drifts.ordered import Ordered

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
        pasts_of_rows: Sequence[pl.Series],
        n_pasts: int,
        edges: Sequence[float] | None = None,
    ) -> None:
        self._pasts_of_rows, self._n_pasts = pasts_of_rows, n_pasts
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
        self._narrow, self._own_edges = pl.Series(dtype=narrow).dtype, edges
        sides = (
            pl.when(x.expr.is_null()).then(None) if dtype == pl.Null else x.expr
            for x, dtype in zip((own, of_frame), dtypes, strict=True)
        )
        self._own, self.of_frame = (
            x.cast(pl.String) if self.is_categorical else x.cast(narrow).cast(pl.Float64)
            for x in sides
        )

    def bins(
        self, x: pl.Expr, n_bins: int, edges: Sequence[float] | None = None
    ) -> tuple[pl.Expr, pl.DataFrame]:
        """The bin of `x` in its row's past, and {past, bin, then} with the reference's counts.

        A bin is a category, or for numbers its place. Null is the bin of missing values.
        """
        if self.is_categorical:
            return x, self._categories
        return self._numbers.bins(x, self.edges(n_bins, edges))

    def edges(self, n_bins: int, given: Sequence[float] | None = None) -> pl.DataFrame:
        """{past, edge} of a column of numbers. A metric's own edges win over the table's."""
        if (cuts := given or self._own_edges) is None:
            return self._numbers.edges(n_bins)
        edges = rounded_edges(cuts, self._narrow).unique().sort().to_frame("edge")
        pasts = pl.select(past=pl.int_range(self._n_pasts))
        return pasts.join(edges, how="cross", maintain_order="left_right")

    def sorted_values(self, metric: str, *, finite: bool) -> Ordered:
        if self.is_categorical:
            raise TypeError(
                f"{self._caller}: `{metric}` takes numbers, unlike {self.name!r}. Give that column "
                "'psi' or 'jensen_shannon'."
            )
        if finite and self._numbers.values.is_infinite().any():
            raise ValueError(f"{self._caller}: {self.name!r} in `reference` {INFINITE}")
        return self._numbers

    @functools.cached_property
    def _numbers(self) -> Ordered:
        values = self._rows.select(self._own).collect().to_series()
        self._check_size(len(values))
        return Ordered(values, self._pasts_of_rows, self._n_pasts)

    @functools.cached_property
    def _categories(self) -> pl.DataFrame:
        def counted(past: pl.Expr | pl.Series) -> pl.DataFrame:
            rows = self._rows.select(bin=self._own).with_columns(past=past)
            return rows.group_by("past", "bin").agg(then=pl.len().cast(pl.Int64)).collect()

        counts = counted(pl.lit(0, pl.Int64))
        self._check_size(len(counts))
        if counts["bin"].count() > MAX_CATEGORIES:
            raise ValueError(too_many_categories(self._caller, self.name, "`reference`"))
        return pl.concat([counts, *map(counted, self._pasts_of_rows)])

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
