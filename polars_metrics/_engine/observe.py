"""From a request's bound rows to its observations."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_metrics._engine import units
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.judgments.queries import judged_units
from polars_metrics._engine.observations import Observations
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._engine.rows import RowObservations, cannot_pair


def observe(
    request: Request, rows: pl.LazyFrame, models: pl.LazyFrame | None = None
) -> Observations:
    """Where `rows` are one part of long rows, `models` has the MODEL of each in all the parts."""
    if request.unit is None and isinstance(request.baseline, str):
        raise cannot_pair(request.caller)
    names = pl.lit(list(request.models)).list.get(pl.col(MODEL))
    name = pl.col(MODEL).cast(pl.String) if request.is_long else names
    if models is None:
        models = rows.select(MODEL).unique() if request.is_long else pl.LazyFrame()
    keys, settings, dependence = request.stored_keys, request.settings, request.dependence
    frame = _observed(request, rows, keys, models)
    whole = _observed(request, rows, [], models) if request.has_total and keys else None
    if request.unit is None:
        return RowObservations(
            frame,
            keys,
            whole,
            request.entries,
            request.is_long,
            name,
            settings,
            dependence,
            None,
            request.is_summed,
        )
    means = units.mean_entries(request.entries, request.unit.weights)
    means = means if request.baseline is None else units.paired(means)
    settings = replace(settings, weight_kind="sampling")
    return units.UnitObservations(
        frame,
        keys,
        whole,
        means,
        True,
        name,
        settings,
        dependence,
        None,
        False,
        request.unit.keys,
        request,
        rows,
    )


def _observed(
    request: Request, rows: pl.LazyFrame, keys: Sequence[str], models: pl.LazyFrame
) -> pl.LazyFrame:
    # The other keys are in the judgments.
    of_rows = [key for key in keys if key in request.binding.of_frame]
    rows, unit = request.binding.within(rows, [*of_rows, *request.grouping]), request.unit
    if unit is None:
        return rows
    score = units.scored_units if unit.judgments is None else judged_units
    if not isinstance(request.baseline, str):
        return score(request, unit, rows, of_rows, models)
    is_baseline = pl.col(MODEL).cast(pl.String).eq_missing(request.baseline)
    problem = f"no row of `model_column` names the `baseline`, {request.baseline!r}."
    models = refuse(models, ~is_baseline.any(), f"{request.caller}: {problem}")
    found, unit_keys = score(request, unit, rows, of_rows, models), [*keys, *unit.keys]
    return units.beside_baseline(found, is_baseline, unit_keys, len(request.choices)).remove(
        is_baseline
    )
