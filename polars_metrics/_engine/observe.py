"""From a request's bound rows to its observations."""

from dataclasses import replace

import polars as pl

from polars_metrics._engine.aggregation import Source
from polars_metrics._engine.batches import is_large_scan
from polars_metrics._engine.checks import checked_whole
from polars_metrics._engine.folds import with_overlap
from polars_metrics._engine.items import ItemObservations, beside_rival, items_of, paired_items
from polars_metrics._engine.judgments.queries import judged_units
from polars_metrics._engine.observations import Observations
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._engine.units import (
    UnitObservations,
    beside_baseline,
    mean_entries,
    paired,
    scored_units,
)
from polars_metrics._stats.design import Folds


def rows_of(request: Request, bound: pl.LazyFrame) -> Source:
    """Bound rows, with the inputs that are computed within each segment or unit."""
    binding = request.binding
    if not binding.of_segment or request.stored is not None:
        return Source(bound, is_large_scan=is_large_scan(bound))
    has_total = request.has_total and bool(request.keys)
    bound = bound.cache() if has_total else bound
    # Any other key is in the judgments.
    keys = [key for key in request.stored_keys if key in binding.of_frame]
    whole = binding.within(bound, request.grouping) if has_total else None
    return Source(binding.within(bound, [*keys, *request.grouping]), whole=whole)


def observe(
    request: Request,
    source: Source | None = None,
    *,
    counts_rows: bool = False,
    models: pl.LazyFrame | None = None,
) -> Observations:
    """Where the source is one part of long rows, `models` has the MODEL of each in all the parts.

    With `counts_rows`, each unit also says how many of its rows each model scores.
    """
    source, units = source or rows_of(request, request.bound()), request.units
    if units is None and isinstance(request.baseline, str):
        return _of_items(request, request.baseline, source)
    if units is None:
        return Observations(request, source, request.entries, request.design)
    if units.judgments is None:
        frames = scored_units(request, source, counts_rows, models)
    else:
        frames = judged_units(request, source)
    if isinstance(request.design.dependence, Folds):
        frames = with_overlap(request, frames)
    if isinstance(request.baseline, str):
        segments = [request.stored_keys, []]
        frames = [
            _beside(request, request.baseline, frame, [*keys, *units.keys])
            for frame, keys in zip(frames, segments, strict=False)
        ]
    means = mean_entries(request.entries, units.weights)
    return UnitObservations(
        request,
        Source(frames[0], whole=frames[1] if len(frames) > 1 else None),
        means if request.baseline is None else paired(means),
        replace(request.design, weight_kind="sampling"),
    )


def _beside(request: Request, baseline: str, units: pl.LazyFrame, keys: list[str]) -> pl.LazyFrame:
    """The units of long rows' other models, with the values of the one that is the baseline."""
    found, is_baseline = with_baseline_named(request.caller, units, baseline), _is_named(baseline)
    return beside_baseline(found, is_baseline, keys, len(request.choices)).remove(is_baseline)


def _of_items(request: Request, baseline: str, source: Source) -> Observations:
    """The same for the rows themselves, which `item` pairs."""

    def pairs(rows: pl.LazyFrame) -> pl.LazyFrame:
        items = items_of(request, with_baseline_named(request.caller, rows, baseline))
        return beside_rival(request, items, _is_named(baseline)).remove(_is_named(baseline))

    whole = None if source.whole is None else pairs(source.whole)
    found = ItemObservations(request, source, request.entries, request.design)
    return paired_items(found, Source(pairs(source.frame), whole=whole))


def _is_named(name: str) -> pl.Expr:
    return pl.col(MODEL).cast(pl.String).eq_missing(name)


def with_baseline_named(caller: str, long_rows: pl.LazyFrame, baseline: str) -> pl.LazyFrame:
    """The same rows, which raise if none is the baseline's."""
    is_baseline = _is_named(baseline)
    problem = f"{caller}: no row of `model_column` names the `baseline`, {baseline!r}."

    def judge(rows: pl.DataFrame) -> str | None:
        return None if rows.is_empty() or rows.select(is_baseline.any()).item() else problem

    return checked_whole(long_rows, judge)
