"""A request through the stages, to a table of the same kind as its frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import polars as pl

from polars_metrics._core.metric import Better
from polars_metrics._engine import dask as on_dask
from polars_metrics._engine.frames import lazy, plain_errors, warn
from polars_metrics._engine.input_checks import check_inputs, check_times
from polars_metrics._engine.passes import passes
from polars_metrics._engine.reasons import DOUBT, warn_of_doubts
from polars_metrics._engine.request import Request
from polars_metrics._engine.summarise import in_order
from polars_metrics._frames.dask import is_dask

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
    request: Request,
    fields: Iterable[str],
    outputs: Sequence[str],
    decide: Decide = lambda summaries: summaries,
    best: Mapping[str, Better] | None = None,
) -> Any:
    """The table that `decide` makes of the sorted summaries."""
    fields = [*fields, *request.details]
    request = request.counting_rows() if "n_of_baseline" in fields else request

    # A worker has rows of its own, and must not be sent the whole frame with these functions.
    bare = request.without_frame()

    def decided(summaries: pl.LazyFrame) -> pl.LazyFrame:
        return decide(in_order(summaries, bare.stored_keys))

    if is_dask(request.frame):
        check_times(request, None)
        return on_dask.tabulate(request, fields, best, lambda x: _named(bare, decided(x), outputs))
    through = passes(request, fields, best)
    return deliver(
        request, outputs, lambda rows: decided(pl.concat(x.of_rows(rows) for x in through))
    )


def deliver(request: Request, outputs: Sequence[str], table: Decide) -> Any:
    """Any table of the bound rows. An eager one warns of its inputs, and of an unshown DOUBT."""
    lazy(request.caller, request.frame)
    if isinstance(request.frame, pl.LazyFrame):
        check_times(request, None)
        return _named(request, table(request.bound()), outputs)
    request = request.in_memory() if request.binding.is_costly else request
    with plain_errors():
        result = table(request.bound()).collect()
    # Mistyped labels leave nothing to test, and their own warning says more.
    if check_inputs(request) and DOUBT in result and DOUBT not in outputs:
        warn_of_doubts(request, result)
    for name, (most, problem) in _LIMITS.items():
        if name in result and (result[name].fill_nan(None) > most).any():
            warn(f"{request.caller}: {problem}")
    return _named(request, result.lazy(), outputs).collect()


def _named(request: Request, table: pl.LazyFrame, outputs: Sequence[str]) -> pl.LazyFrame:
    keys = (pl.col(stored).alias(name) for name, stored in request.keys.items())
    return table.select(*keys, *outputs, *request.details, *["is_total"] * request.has_total)
