"""From a study's bound rows to its observations."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_metrics._pipeline.guards import refuse
from polars_metrics._pipeline.observe import units
from polars_metrics._pipeline.observe.judged import judged_units
from polars_metrics._pipeline.observe.observations import Observations
from polars_metrics._pipeline.observe.rows import RowObservations, cannot_pair
from polars_metrics._pipeline.study import MODEL, Study


def observe(study: Study, rows: pl.LazyFrame, models: pl.LazyFrame | None = None) -> Observations:
    """Where `rows` are one part of long rows, `models` has the MODEL of each in all the parts."""
    if study.unit is None and isinstance(study.baseline, str):
        raise cannot_pair(study.caller)
    names = pl.lit(list(study.models)).list.get(pl.col(MODEL))
    name = pl.col(MODEL).cast(pl.String) if study.is_long else names
    if models is None:
        models = rows.select(MODEL).unique() if study.is_long else pl.LazyFrame()
    keys, settings, dependence = study.stored_keys, study.settings, study.dependence
    frame = _observed(study, rows, keys, models)
    whole = _observed(study, rows, [], models) if study.has_total and keys else None
    if study.unit is None:
        return RowObservations(
            frame,
            keys,
            whole,
            study.entries,
            study.is_long,
            name,
            settings,
            dependence,
            None,
            study.is_summed,
        )
    means = units.mean_entries(study.entries, study.unit.weights)
    means = means if study.baseline is None else units.paired(means)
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
        study.unit.keys,
        study,
        rows,
    )


def _observed(
    study: Study, rows: pl.LazyFrame, keys: Sequence[str], models: pl.LazyFrame
) -> pl.LazyFrame:
    # The other keys are in the judgments.
    of_rows = [key for key in keys if key in study.binding.of_frame]
    rows, unit = study.binding.within(rows, [*of_rows, *study.grouping]), study.unit
    if unit is None:
        return rows
    score = units.scored_units if unit.judgments is None else judged_units
    if not isinstance(study.baseline, str):
        return score(study, unit, rows, of_rows, models)
    is_baseline = pl.col(MODEL).cast(pl.String).eq_missing(study.baseline)
    problem = f"no row of `model_column` names the `baseline`, {study.baseline!r}."
    models = refuse(models, ~is_baseline.any(), f"{study.caller}: {problem}")
    found, unit_keys = score(study, unit, rows, of_rows, models), [*keys, *unit.keys]
    return units.beside_baseline(found, is_baseline, unit_keys, len(study.scorers)).remove(
        is_baseline
    )
