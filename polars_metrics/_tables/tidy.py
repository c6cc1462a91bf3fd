"""A table with a row for each segment, model and metric."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeAlias

import polars as pl

from polars_metrics._blocks.labels.call_labels import positive_rows
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.scope import Scope, record
from polars_metrics._pipeline.arguments import Entry
from polars_metrics._tables.units import checked
from polars_metrics._uncertainty.intervals.interval import Interval
from polars_metrics._uncertainty.variances.sample import Sample

Fields: TypeAlias = Callable[[Entry, Estimate], Mapping[str, pl.Expr]]

DETAILS = {"method": pl.String(), "n_units": pl.Int64(), "n_positive": pl.Int64()}


@dataclass(frozen=True, eq=False)
class _Stack:
    # From a model's reductions to the List of its rows.
    rows: pl.Expr
    # For each model, a Struct of its reductions and of the place of its first entry.
    models: list[pl.Expr] = field(default_factory=list)


class TidyTable:
    """Entries as aggregates: one query for those that stream, and one for those that hold rows.

    They are apart, since one aggregate that cannot stream takes all the others into memory.
    A model's metrics share a scope, and so their sums, class counts and sorts. Models do not,
    since the time to plan a scope grows with the square of its size. Instead, the reductions of
    like models are stacked, and the arithmetic on them is planned once.
    """

    def __init__(self, entries: Sequence[Entry], fields: Fields, *, for_interval: bool) -> None:
        stacks: dict[bool, dict[object, _Stack]] = {}
        for _, numbered in groupby(enumerate(entries), key=lambda pair: pair[1].model):
            (first, *_), own = zip(*numbered, strict=True)
            dtypes = tuple(column.dtype for entry in own for column in entry.columns)
            for streams, (reductions, rows) in _of_model(own, fields, for_interval).items():
                stack = stacks.setdefault(streams, {}).setdefault((rows.meta, dtypes), _Stack(rows))
                stack.models.append(record(first=pl.lit(first, pl.UInt32), **reductions))
        self._queries = [list(of_kind.values()) for of_kind in stacks.values()]

    def grouped(self, frame: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
        """The keys, each entry's `place` and its fields, in no order."""
        parts = []
        for stacks in self._queries:
            named = {f"stack{i}": pl.list(stack.models) for i, stack in enumerate(stacks)}
            wide = frame.group_by(keys).agg(**named) if keys else frame.select(**named)
            rows = (pl.col(name).list.eval(x.rows) for name, x in zip(named, stacks, strict=True))
            parts.append(wide.select(*keys, rows=pl.concat_list(rows)).explode("rows"))
        # Bad data fails here, since Polars would append a whole aggregate to the error.
        return checked(pl.concat(parts).explode("rows").unnest("rows"), ["failure"])


def _of_model(
    entries: Sequence[Entry], fields: Fields, for_interval: bool
) -> dict[bool, tuple[dict[str, pl.Expr], pl.Expr]]:
    """One model's reductions and rows, by whether they stream."""
    names = Scope()
    branches: dict[bool, tuple[Scope, list[pl.Expr]]] = {}
    for place, entry in enumerate(entries):
        estimate = Estimate(entry.calls, Scope(names), for_interval=for_interval)
        failure = pl.lit(None, pl.String) if estimate.failure is None else estimate.failure
        row = record(place=pl.field("first") + place, failure=failure, **fields(entry, estimate))
        scope, rows = branches.setdefault(estimate.rows.scope.streams, (Scope(names), []))
        scope.absorb(estimate.rows.scope)
        rows.append(row)
    return {streams: scope.split(pl.list(rows)) for streams, (scope, rows) in branches.items()}


def row_count(estimate: Estimate) -> pl.Expr:
    return estimate.rows.size.cast(pl.Int64)


def details(sample: Sample, interval: Interval | None) -> dict[str, pl.Expr]:
    rows = sample.rows if sample.has_repeats else sample.rows.unweighted
    n_positive = pl.lit(None, pl.Float64)
    if (found := positive_rows(sample.estimate.calls[0], rows)) is not None:
        positive, is_binary = found
        n_positive = pl.when(is_binary).then(rows.count(positive).expr)
    return {
        "method": pl.lit(None if interval is None else interval.name, pl.String),
        "n_units": sample.units.round().cast(pl.Int64),
        "n_positive": n_positive.round().cast(pl.Int64),
    }
