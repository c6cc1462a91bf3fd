"""Where is a model failing?"""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Unpack, cast

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._core.traits import Trait
from polars_metrics._engine.arguments import Keys, TableOptions, as_list
from polars_metrics._engine.bind import refuse_bare
from polars_metrics._engine.choices import MetricLike
from polars_metrics._engine.directions import direction
from polars_metrics._engine.frames import Frame, lazy, plain_errors, warn
from polars_metrics._engine.models import Model
from polars_metrics._engine.parse import parse
from polars_metrics._engine.request import DETAILS, Request
from polars_metrics._stats.settings import DEFAULTS
from polars_metrics._tables.progress import Bar, progress_bar
from polars_metrics._tables.slices.keys import (
    RANGED,
    Labels,
    check_order,
    marked,
    read_keys,
    slices_of,
)
from polars_metrics._tables.slices.search import search
from polars_metrics._tables.slices.slice_tests import SliceTests
from polars_metrics._tables.slices.summaries import SliceSummaries, inputs_by_slice
from polars_metrics._tables.verdicts import check_comparable

_CALLER = "worst_segments"
MIN_ROWS = 30
MAX_GROUPINGS = 5_000
_SCHEMA = pl.Schema(
    {
        "segment": pl.String(),
        "n": pl.Int64(),
        "value": pl.Float64(),
        "lower": pl.Float64(),
        "upper": pl.Float64(),
        "rest": pl.Float64(),
        "p_adjusted": pl.Float64(),
        "cause": pl.String(),
    }
)


@spelled_out(DEFAULTS)
def worst_segments(
    frame: Frame,
    y_true: Input | None,
    y_pred: Input | Model,
    metric: MetricLike,
    *,
    by: Keys | None = None,
    ranges: Keys | None = None,
    depth: int = 2,
    min_rows: int = MIN_ROWS,
    top: int = 10,
    better: Better | None = None,
    level: float = 0.95,
    progress: bool = False,
    **options: Unpack[TableOptions],
) -> Frame:
    """Find the slices that do significantly worse than the rest of the frame.

    The table has `segment`, `n`, `value`, `lower`, `upper`, `rest`, `p_adjusted` and `cause`. The
    cause is "model" where the slice's loss is above that of like predictions elsewhere, and such a
    slice is listed even if its value does not stand out. It is "hard" where the predictions foresee
    the loss, and "untested" where they are no numbers to go by, as labels are not. The model's
    faults come first, and then the worst values.

    Each slice gets a one-sided test, with Holm's correction over all slices. It must also be worse
    than the other slices of the same columns. A slice is left out if a listed one explains it, so
    one cause gives one row. The search holds the columns that it reads in memory.

    Parameters
    ----------
    by
        The columns to search value by value. A date, or a number with over ten values, is searched
        by ranges too. If many rows have a label that is too rare to test, those are tested as one.
    ranges
        Numbers or dates to search by ranges of their deciles, such as "18 < age <= 33", however
        few their values. They need not be in `by` too.
    depth
        The most columns that one slice may combine. At most 5,000 sets of columns are searched.
    min_rows
        The fewest observations that a slice, and its rest, may have.
    top
        The most slices to list.

    Examples
    --------
    >>> df = pl.DataFrame({"os": ["ios", "web"] * 50, "y": 0, "p": [4, 1, 6, 2] * 25})
    >>> pm.worst_segments(df, "y", "p", "mae", by="os").select("segment", "value", "rest").rows()
    [('os=ios', 5.0, 1.5)]
    """
    for option, value in {"depth": depth, "min_rows": min_rows, "top": top}.items():
        check.whole(_CALLER, option, value, 1)
    bar = progress_bar(_CALLER, progress)
    keys: list[Any] = [*as_list(by), *marked(_CALLER, ranges)]
    request = parse(_CALLER, frame, y_true, y_pred, [metric], options, level=level, by=keys)
    lazy(_CALLER, request.frame)
    ranged = [name.removeprefix(RANGED) for name in request.keys if name.startswith(RANGED)]
    request = replace(request, keys={k.removeprefix(RANGED): x for k, x in request.keys.items()})
    check_search(request, depth)
    [choice] = request.choices.values()
    best = direction(choice, better)

    def table() -> pl.DataFrame:
        held = request.in_memory()
        found, untested = searched(held, best, ranged, depth, min_rows, top, bar)
        if untested:
            warn(f"{_CALLER}: {untested}")
        return found

    is_eager = isinstance(request.frame, pl.DataFrame)
    return cast(Frame, table() if is_eager else pl.defer(table, schema=_outputs(request)))


def searched(
    request: Request,
    best: Better,
    ranged: Collection[str] = (),
    depth: int = 2,
    min_rows: int = MIN_ROWS,
    top: int = 10,
    bar: Bar = iter,
) -> tuple[pl.DataFrame, str]:
    """The table of a request of one model and metric, and what could not be tested, in words."""
    with plain_errors():
        summaries = SliceSummaries(request)
        rows, sizes, keys = summaries.rows, summaries.sizes(), dict[str, Labels]()
        whole = summaries.where(rows, fields=("value", "variance", "size", "method")).row(
            0, named=True
        )
        if not rows.is_empty():
            _check_defined(whole, min_rows)
        for name, stored in request.keys.items():
            if name in ranged:
                check_order(_CALLER, name, rows[stored].dtype)
            ways = read_keys(name, rows[stored], sizes, min_rows, as_ranges=name in ranged)
            keys |= dict(zip([stored, f"{stored} by ranges"], ways, strict=False))
        rows = rows.with_columns(key.codes.alias(stored) for stored, key in keys.items())
        tests = SliceTests(summaries, keys, best, min_rows, whole["method"] == "bootstrap")
        found, untested = search(tests, rows, depth, top, 1 - request.settings.level, bar)
        fields = {x: _outputs(request)[x] for x in ("lower", "upper", *request.details)}
        parts = (summaries.where(rows, x.rows, [*fields]) for x in slices_of(found))
        found = found.hstack(pl.concat([pl.DataFrame(schema=fields), *parts]))
    return found.select(_outputs(request).names()), untested


def _outputs(request: Request) -> pl.Schema:
    return pl.Schema({**_SCHEMA, **{name: DETAILS[name] for name in request.details}})


def _check_defined(whole: Mapping[str, Any], min_rows: int) -> None:
    """An empty table would read as an all-clear, where nothing could be tested."""
    value, problem = whole["value"], "worst_segments: no slice can be compared with its rest, as"
    if value is None:
        raise ValueError(
            f"{problem} the metric of the whole frame is undefined. Its help says when that is: "
            "for `mape`, one actual of 0 does it, unless zeros='skip'."
        )
    if not math.isfinite(value):
        raise ValueError(
            f"{problem} the metric of the whole frame is {value}. "
            "Drop the NaN or infinite values, as with fill_nan(None)."
        )
    if whole["variance"] is None and (whole["size"] or 0) >= 2 * min_rows:
        raise ValueError(
            f"{problem} the metric has no variance in the whole frame. That happens with one "
            "cluster, one member of a class, or a truth that lies very far from 0."
        )


def check_search(request: Request, depth: int = 2) -> None:
    n_keys = len(request.keys)
    if len(request.models) > 1:
        raise ValueError(f"{_CALLER}: `y_pred` must be one model, not {list(request.models)}.")
    if n_keys == 0:
        raise ValueError("worst_segments: `by` names no column to slice by, nor does `ranges`.")
    if sum(math.comb(n_keys, size) for size in range(1, min(depth, n_keys) + 1)) > MAX_GROUPINGS:
        raise ValueError(
            f"worst_segments: `by` and `depth` give more than the limit of {MAX_GROUPINGS:,} sets "
            "of columns to search. Pass fewer columns, or a smaller depth."
        )
    check_comparable(request)
    refuse_bare(_CALLER, inputs_by_slice(request), "a row is in many slices", Trait.NONE)
