"""From the stored numbers of one entry to the parts that the engine merges."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import polars as pl

from polars_metrics._core.inputs import Effect
from polars_metrics._engine import approximate
from polars_metrics._engine.aggregation import Aggregation
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.request import Entry, Request
from polars_metrics._engine.stored.calls import Described, in_words
from polars_metrics._engine.stored.frame import LACKS, VARIANT, rows_of_call
from polars_metrics._engine.stored.layout import ROWS, SUMS
from polars_metrics._engine.stored.names import COUNT, FLAW, Names

# For each way in which a call is stored, the names of its sums.
Variants: TypeAlias = Mapping[int, Sequence[str]]
# The numbers of each cell of an approximate score. `positive` is -1 for rows with a null.
CELL = ("positive", "low", "high", "rows", "weight")
MISSING = -1.0
_FLAWS = {f"sum(flaw={code.value})": code.value for code in Effect if code < Effect.REFUSED}
# Rows that a metric refuses are never stored.
_REFUSALS = {
    "min(refused_text)": pl.lit(None, pl.String),
    f"sum(flaw={Effect.REFUSED:d})": pl.lit(0),
}


def is_counted(request: Request, entry: Entry) -> bool:
    """Whether it is stored as cells, and not as sums."""
    return request.is_approximate and approximate.can_count(entry.calls[0])


def described(request: Request, entry: Entry) -> Described:
    return Described.of(request.caller, request.binding, entry.calls, is_counted(request, entry))


def variants_of(request: Request, entry: Entry) -> Variants:
    assert request.stored is not None
    return request.stored.variants(described(request, entry))


def stored_as(name: str) -> list[str]:
    """The stored sums that a reduction of this name is read from."""
    if name in _REFUSALS:
        return []
    if name.startswith("mean("):
        return ["sum" + name.removeprefix("mean"), COUNT]
    return [FLAW if name in _FLAWS else name]


def parts_of(
    request: Request, entry: Entry, bound: pl.LazyFrame, query: Aggregation, variants: Variants
) -> pl.LazyFrame:
    """The entry's stored rows, with a column for each reduction that the query merges."""
    assert query.sums is not None
    naming = Names(entry)
    names = {
        column: ROWS if x.meta.eq(pl.len()) else naming.of(x)
        for column, x in query.sums.from_rows.items()
    }
    needed = {x for name in names.values() if name != ROWS for x in stored_as(name)}
    usable = {i: sums for i, sums in variants.items() if needed <= set(sums)}
    if variants and not usable:
        cure = "Summarize the rows again"
        if "weights" in entry.calls[0].inputs:
            cure = "Pass the `weight_kind` that they were stored with, or summarize the rows again"
        raise ValueError(
            f"{request.caller}: the sums of {in_words(described(request, entry).fields)} lack "
            f"{min(needed - set(next(iter(variants.values()))))}, which this call needs. {cure}."
        )
    columns = {column: _reduction(name, usable) for column, name in names.items()}
    return rows_of_call(bound, usable).with_columns(**columns)


def cells_of(bound: pl.LazyFrame, variants: Variants) -> pl.LazyFrame:
    """One call's stored rows, as the cells of an approximate score."""
    rows = rows_of_call(bound, variants)
    numbers = {name: pl.col(SUMS).list.gather_every(len(CELL), i) for i, name in enumerate(CELL)}
    places = pl.int_ranges(pl.col(SUMS).list.len() // len(CELL))
    rows = rows.with_columns(**numbers, place=places).drop(SUMS).explode(*CELL, "place")
    positive, low, high = (pl.col(x).fill_null(math.nan) for x in CELL[:3])
    is_scored = pl.col("rows").is_not_null() & (positive != MISSING)
    return rows.with_columns(
        pl.col("rows").fill_null(0).cast(pl.Int64),
        truth=pl.when(is_scored).then(positive),
        score=approximate.rounded(low),
        low=low,
        high=high,
        length=pl.when(pl.col("place") == 0).then(ROWS).otherwise(0),
    )


def whole(request: Request, entry: Entry, parts: pl.LazyFrame) -> pl.LazyFrame:
    """For a result that has no row in which to say that some of the parts lack a call."""
    problem = (
        f"some of the stored sums lack {in_words(described(request, entry).fields)}, so its result "
        "would leave their rows out. Filter the sums to the keys that have it."
    )
    return refuse(parts, pl.col(LACKS), f"{request.caller}: {problem}")


def _reduction(name: str, variants: Variants) -> pl.Expr:
    def number(stored: str) -> pl.Expr:
        places = {i: sums.index(stored) for i, sums in variants.items()}
        place: int | pl.Expr = next(iter(places.values()), 0)
        if len({*places.values()}) > 1:
            place = pl.col(VARIANT).replace_strict(places, default=None)
        # pandas turns a NaN into a null.
        found = pl.col(SUMS).list.get(place, null_on_oob=True).fill_null(math.nan)
        return pl.when(pl.col(SUMS).is_not_null()).then(found)

    if name in (ROWS, *_REFUSALS):
        return _REFUSALS.get(name, pl.col(ROWS))
    first, *count = map(number, stored_as(name))
    if name in _FLAWS:
        return first == _FLAWS[name]
    if name.startswith(("min(", "max(")):
        return first.fill_nan(None)
    return first / count[0] if count else first
