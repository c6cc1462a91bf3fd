"""The keys of a search as codes, and the slices that are made of them."""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_metrics._core.columns import column
from polars_metrics._core.inputs import is_number
from polars_metrics._engine.arguments import as_list

# Begins the name of a key from `ranges`, which may be in `by` too. No user's name does.
RANGED = "\0"
MAX_RANGES_OF_A_KEY = 100
# The bins of a ranged key count up from `_FIRST_BIN`. Null and NaN are next to none of them.
NULL, _FIRST_BIN, _NAN = 0, 2, 255
# To be a round number, an edge may miss its quantile by this share of a bin.
_LEEWAY = 0.1
# Rounding a larger number could overflow.
_LARGEST_ROUNDED = 10**308
# With more values than this, a cause may well span several neighbours.
_FEW_VALUES = 10
# Stands for all the labels that are too rare to test alone.
_POOLED = 2**32 - 2


class Condition(NamedTuple):
    """A key's codes from `first` to `last`: one label, or a range of bins."""

    key: str
    first: int
    last: int


@dataclass(frozen=True)
class Slice:
    conditions: tuple[Condition, ...]

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(condition.key for condition in self.conditions)

    @property
    def rows(self) -> pl.Expr:
        return pl.all_horizontal(pl.col(key).is_between(a, b) for key, a, b in self.conditions)


def slices_of(table: pl.DataFrame) -> list[Slice]:
    """From the column `slice`, in which a frame holds each one as a List of its conditions."""
    return [Slice(tuple(Condition(**x) for x in row)) for row in table["slice"].to_list()]


def as_column(slices: Sequence[Slice]) -> pl.Series:
    dtype = pl.List(pl.Struct({"key": pl.String, "first": pl.UInt32, "last": pl.UInt32}))
    return pl.Series("slice", [[x._asdict() for x in where.conditions] for where in slices], dtype)


def as_slice(keys: tuple[str, ...], last: str = "") -> pl.Expr:
    """The column `slice`, from a column of codes for each key. `last` ends the last ones' names."""
    return pl.concat_list(
        pl.struct(key=pl.lit(key), first=pl.col(key), last=pl.col(key + last)) for key in keys
    ).alias("slice")


class Labels:
    """A key that is searched value by value. Null and NaN are values like any other."""

    def __init__(self, name: str, values: pl.Series, rare: pl.Series | None = None) -> None:
        """The `rare` values are tested together, as one."""
        self.name, self._values = name, values
        self.codes = self._encode().cast(pl.UInt32)
        if rare is not None:
            self.codes = self.codes.set(values.is_in(rare.implode()).fill_null(False), _POOLED)

    def _encode(self) -> pl.Series:
        if self._values.dtype != pl.String:
            return self._values.rank("dense").fill_null(NULL)
        known = pl.Enum(self._values.drop_nulls().unique().sort())  # Quicker than sorting them all.
        return (self._values.cast(known).to_physical().cast(pl.UInt32) + 1).fill_null(NULL)

    def segments(self) -> dict[int, str]:
        """The name of each code that occurs."""
        first = self.codes.arg_unique()
        names = map(_shown, self._values.gather(first))
        return dict(zip(self.codes.gather(first), names, strict=True))

    def text(self, condition: Condition) -> str:
        if condition.first == _POOLED:
            return f"{self.name} is rare"
        value = self._values[(self.codes == condition.first).arg_true()[0]]
        return f"{self.name}={_shown(value)}"

    def blurred(self, condition: Condition) -> Condition:
        """With the rows that may share the condition's cause."""
        return condition


class Ranges(Labels):
    """A key that is cut into bins near its deciles, and searched by runs of those bins."""

    def __init__(
        self, name: str, values: pl.Series, counts: pl.DataFrame, n_bins: int = 10
    ) -> None:
        distinct = counts["value"]
        self._edges = _edges(distinct, counts["size"], n_bins)
        ends = [0, *distinct.search_sorted(self._edges, "right"), len(distinct)]
        self._bins = {_FIRST_BIN + i: distinct[ends[i] : ends[i + 1]] for i in range(len(ends) - 1)}
        super().__init__(name, values)

    def _encode(self) -> pl.Series:
        x, values, edges = pl.col("x"), self._values.to_physical(), self._edges.to_physical()
        bins = pl.repeat(_FIRST_BIN, len(values), dtype=pl.UInt8, eager=True)
        if _fits_numpy(values.dtype):
            numbers, codes = values.fill_null(0).to_numpy(), bins.to_numpy(writable=True)
            for edge in edges.to_numpy():
                codes += numbers > edge
            bins = pl.Series(codes)
        else:
            bins += edges.search_sorted(values, "left").cast(pl.UInt8)
        code = pl.lit(bins)
        if self._values.dtype.is_float():
            code = pl.when(x.is_nan()).then(_NAN).otherwise(code)
        code = pl.when(x.is_null()).then(NULL).otherwise(code)
        return self._values.to_frame("x").select(code).to_series()

    def segments(self) -> dict[int, str]:
        codes = self.codes.unique()
        names = {code: self.text(Condition(self.name, code, code)) for code in codes}
        return {code: name.removeprefix(f"{self.name}=") for code, name in names.items()}

    def runs(self, *, wide_bands: bool) -> list[tuple[int, int]]:
        """The first and last code of each range. A band is a range that is closed at both ends."""
        lowest, highest = min(self._bins), max(self._bins)
        runs = [
            (first, last)
            for first in self._bins
            for last in range(first, highest + 1)
            if wide_bands or first in (lowest, last) or last == highest
        ]
        return [*runs, (NULL, NULL), (_NAN, _NAN)]

    def text(self, condition: Condition) -> str:
        _, first, last = condition
        if first not in self._bins or (first == last and len(self._bins[first]) == 1):
            return super().text(condition)
        edges = dict(enumerate(_as_text(self._edges), _FIRST_BIN))
        low, high = edges.get(first - 1), edges.get(last)
        if high is not None:
            return f"{self.name} <= {high}" if low is None else f"{low} < {self.name} <= {high}"
        if low is not None:
            return f"{self.name} > {low}"
        return f"{self.name} >= {_as_text(self._bins[first][:1])[0]}"

    def blurred(self, condition: Condition) -> Condition:
        """A cause need not end at a decile, so the bin on each side may hold some of it."""
        key, first, last = condition
        below, above = (len(self._bins.get(code, ())) > 1 for code in (first - 1, last + 1))
        wider = Condition(key, first - below, last + above)
        return wider if wider.last - wider.first + 1 < len(self._bins) else condition


def has_order(dtype: pl.DataType) -> bool:
    return (is_number(dtype) and dtype not in (pl.Boolean, pl.Null)) or dtype.is_temporal()


def check_order(caller: str, name: str, dtype: pl.DataType) -> None:
    if not has_order(dtype):
        raise TypeError(
            f"{caller}: `ranges` takes numbers and dates, but {name!r} is {dtype.base_type()}. "
            "Convert it, or pass it in `by`."
        )


def marked(caller: str, ranges: Any) -> list[pl.Expr]:
    """The keys of `ranges`, with names that begin with RANGED."""
    keys = [column(key) if isinstance(key, str) else key for key in as_list(ranges)]
    exprs = [key for key in keys if isinstance(key, pl.Expr)]
    if isinstance(ranges, Mapping) or len(exprs) < len(keys):
        raise TypeError(
            f"{caller}: `ranges` takes the names of columns, or expressions. To choose the edges "
            "yourself, pass pl.col('age').cut([18, 65]) in `by`."
        )
    return list({x.meta: x.name.prefix(RANGED) for x in exprs}.values())


def counts_of(values: pl.Series, sizes: pl.Series) -> pl.DataFrame:
    """Each distinct `value` in order, with the `size` of its rows. Null and NaN are left out."""
    value, size = pl.col("value"), pl.col("size")
    is_present = value.is_not_nan() if values.dtype.is_float() else value.is_not_null()
    rows = pl.DataFrame({"value": values, "size": sizes}).filter(is_present, size > 0)
    if rows.is_empty() or not _fits_numpy(values.dtype):
        return rows.group_by(value).agg(size.sum()).sort(value)
    # NumPy sorts several times as fast as Polars groups a million distinct numbers.
    numbers, weights = (x.to_numpy() for x in rows)
    if weights.min() == weights.max():
        numbers = np.sort(numbers)
    else:
        order = np.argsort(numbers)
        numbers, weights = numbers[order], weights[order]
    if not (is_first := np.r_[True, numbers[1:] != numbers[:-1]]).all():
        numbers, weights = numbers[is_first], np.add.reduceat(weights, np.flatnonzero(is_first))
    return pl.DataFrame({"value": numbers, "size": weights})


def _fits_numpy(dtype: pl.DataType) -> bool:
    is_plain = dtype.is_float() or dtype.is_integer()
    return is_plain and dtype not in (pl.Float16, pl.Int128, pl.UInt128)


def _shown(value: object) -> str:
    return (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )


def read_keys(
    name: str, values: pl.Series, sizes: pl.Series, min_rows: int, *, as_ranges: bool
) -> list[Labels]:
    """The ways to search one column: value by value, by ranges, or both."""
    counts = counts_of(values, sizes)
    rare = counts.filter(pl.col("size") < min_rows)
    rare_share = float(rare["size"].sum()) / max(float(counts["size"].sum()), 1)
    if has_order(values.dtype) and len(counts) > 1:
        if as_ranges or rare_share > 0.5:
            return [Ranges(name, values, counts)]
        if values.dtype.is_temporal() or len(counts) > _FEW_VALUES:
            return [Labels(name, values), Ranges(name, values, counts)]
    return [Labels(name, values, rare["value"] if rare_share > 0.1 else None)]


def _edges(distinct: pl.Series, sizes: pl.Series, n_bins: int) -> pl.Series:
    """The upper ends of all bins but the last. No bin is empty."""
    running = sizes.to_numpy().cumsum()
    total, edges = running[-1], []
    for step in range(1, n_bins):
        shares = step / n_bins + np.array([-1, 0, 1]) * (_LEEWAY / n_bins)
        low, place, high = np.searchsorted(running, shares * total).tolist()
        if sizes[place] < total / n_bins:
            edges.append(_roundest(distinct[low], distinct[place], distinct[high]))
        else:  # As in drift, a value that fills a bin has one to itself.
            edges.extend(distinct[max(place - 1, 0) : place + 1])
    found = pl.Series(edges, dtype=distinct.dtype).sort()
    ends = distinct.search_sorted(found, "right")
    return found.filter(ends.is_first_distinct() & ends.is_between(1, len(distinct) - 1))


def _roundest(low: Any, value: Any, high: Any) -> Any:
    """A round number or time from `low` to `high`, or else the value between them."""
    forms = []
    if isinstance(value, dt.datetime):
        parts = ["hour", "minute", "second", "microsecond"]
        forms = [high.replace(**dict.fromkeys(parts[i:], 0)) for i in range(len(parts))]
    elif isinstance(low, int | float | Decimal) and 0 < abs(value) < _LARGEST_ROUNDED:
        leading = math.floor(math.log10(abs(value)))
        forms = [value - value, *(round(value, digits - leading) for digits in range(17))]
    return next((x for x in forms if low <= x <= high), value)


def _as_text(edges: pl.Series) -> list[str]:
    if edges.dtype.is_float():  # Polars prints a Float32 0.7 as 0.7, and Python does not.
        return edges.cast(pl.String).str.strip_suffix(".0").to_list()
    return [str(edge) for edge in edges]
