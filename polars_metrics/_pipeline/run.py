"""A study through the stages, to a table of the same kind as its frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import polars as pl

from polars_metrics._core.metric import Better
from polars_metrics._pipeline.decide.doubts import DOUBT, warn_of_doubts
from polars_metrics._pipeline.frames import lazy, plain_errors, warn
from polars_metrics._pipeline.input_checks import check_inputs, check_times
from polars_metrics._pipeline.on_dask import tables as on_dask
from polars_metrics._pipeline.on_dask.frames import is_dask
from polars_metrics._pipeline.study import Study
from polars_metrics._pipeline.summarise.passes import passes
from polars_metrics._pipeline.summarise.summariser import in_order

Decide: TypeAlias = Callable[[pl.LazyFrame], pl.LazyFrame]

# Fields of the summaries that an eager table warns of, past these values.
_LIMITS = {
    "error_bound": (
        0.01,
        "rounding the scores may have moved a value by over 0.01, as `error_bound` shows. If the "
        "scores lie close together, standardise them first. For small segments, leave out "
        "`approximate`.",
    ),
    "imbalance": (
        5.0,
        "the judge scores the labelled rows far from the others, so they do not look like a random "
        "sample, which `proxy` needs. If some rows were likelier to be labelled, pass "
        "label_probability=.",
    ),
}


def tabulate(
    study: Study,
    fields: Iterable[str],
    outputs: Sequence[str],
    decide: Decide = lambda summaries: summaries,
    best: Mapping[str, Better] | None = None,
) -> Any:
    """The table that `decide` makes of the sorted summaries."""
    fields = [*fields, *study.details]
    study = study.counting_rows() if "n_of_baseline" in fields else study

    # A worker has rows of its own, and must not be sent the whole frame with these functions.
    bare = study.without_frame()

    def decided(summaries: pl.LazyFrame) -> pl.LazyFrame:
        return decide(in_order(summaries, bare.stored_keys))

    if is_dask(study.frame):
        check_times(study, None)
        return on_dask.tabulate(study, fields, best, lambda x: _named(bare, decided(x), outputs))
    through = passes(study, fields, best)
    return deliver(
        study, outputs, lambda rows: decided(pl.concat(x.of_rows(rows) for x in through))
    )


def deliver(study: Study, outputs: Sequence[str], table: Decide) -> Any:
    """Any table of the bound rows. An eager one warns of its inputs, and of an unshown DOUBT."""
    lazy(study.caller, study.frame)
    if isinstance(study.frame, pl.LazyFrame):
        check_times(study, None)
        return _named(study, table(study.bound()), outputs)
    study = study.held() if study.binding.is_costly else study
    with plain_errors():
        result = table(study.bound()).collect()
    # Mistyped labels leave nothing to test, and their own warning says more.
    if check_inputs(study) and DOUBT in result and DOUBT not in outputs:
        warn_of_doubts(study, result)
    for name, (most, problem) in _LIMITS.items():
        if name in result and (result[name].fill_nan(None) > most).any():
            warn(f"{study.caller}: {problem}")
    return _named(study, result.lazy(), outputs).collect()


def _named(study: Study, table: pl.LazyFrame, outputs: Sequence[str]) -> pl.LazyFrame:
    keys = (pl.col(stored).alias(name) for name, stored in study.keys.items())
    return table.select(*keys, *outputs, *study.details, *["is_total"] * study.has_total)
