"""A study through the stages, to a table of the same kind as its frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import polars as pl

from polars_metrics._core.metric import Better
from polars_metrics._pipeline import on_dask
from polars_metrics._pipeline.dask_frames import is_dask
from polars_metrics._pipeline.decide.doubts import DOUBT, warn_of_doubts
from polars_metrics._pipeline.frames import lazy, plain_errors
from polars_metrics._pipeline.input_checks import check_inputs, check_times
from polars_metrics._pipeline.observe.observations import Observations
from polars_metrics._pipeline.observe.observe import observe
from polars_metrics._pipeline.study import Study
from polars_metrics._pipeline.summarise.summariser import in_order, summarise

Decide: TypeAlias = Callable[[pl.LazyFrame], pl.LazyFrame]


def tabulate(
    study: Study,
    fields: Iterable[str],
    outputs: Sequence[str],
    decide: Decide = lambda summaries: summaries,
    best: Mapping[str, Better] | None = None,
) -> Any:
    """The table that `decide` makes of the sorted summaries."""
    fields = [*fields, *study.details]
    if "n_of_baseline" in fields and study.unit is not None and study.unit.judgments is None:
        study = replace(study, counts_rows=True)

    def decided(summaries: pl.LazyFrame) -> pl.LazyFrame:
        return decide(in_order(summaries, study.stored_keys))

    if is_dask(study.frame):
        check_times(study, None)
        return on_dask.tabulate(study, fields, best, lambda x: _named(study, decided(x), outputs))
    return deliver(study, outputs, lambda found: decided(summarise(found, fields, best)))


def deliver(
    study: Study, outputs: Sequence[str], table: Callable[[Observations], pl.LazyFrame]
) -> Any:
    """Any table of the observations. An eager one warns of its inputs, and of an unshown DOUBT."""
    lazy(study.caller, study.frame)
    if isinstance(study.frame, pl.LazyFrame):
        check_times(study, None)
        return _named(study, table(observe(study, study.bound())), outputs)
    study = study.held() if study.binding.is_costly else study
    with plain_errors():
        result = table(observe(study, study.bound())).collect()
    # Mistyped labels leave nothing to test, and their own warning says more.
    if check_inputs(study) and DOUBT in result and DOUBT not in outputs:
        warn_of_doubts(study, result)
    return _named(study, result.lazy(), outputs).collect()


def _named(study: Study, table: pl.LazyFrame, outputs: Sequence[str]) -> pl.LazyFrame:
    keys = (pl.col(stored).alias(name) for name, stored in study.keys.items())
    return table.select(*keys, *outputs, *study.details, *["is_total"] * study.has_total)
