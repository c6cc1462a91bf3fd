"""Where is a model failing?"""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import Unpack

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input, column
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._core.traits import Trait
from polars_metrics._pipeline.arguments import (
    Keys,
    TableOptions,
    direction,
    scorers_by_name,
)
from polars_metrics._pipeline.decide.holm import holm
from polars_metrics._pipeline.decide.verdicts import check_comparable
from polars_metrics._pipeline.foreign import as_polars
from polars_metrics._pipeline.frames import Frame, lazy, plain_errors, warn
from polars_metrics._pipeline.progress import Bar, progress_bar
from polars_metrics._tables.layout import Request, lay_out
from polars_metrics._tables.slices.causes import Causes
from polars_metrics._tables.slices.slice_tests import Finding, SliceTests
from polars_metrics._tables.source import refuse_bare
from polars_metrics._tables.tidy import DETAILS
from polars_metrics._tables.units import refuse
from polars_metrics._uncertainty.models import Model
from polars_metrics._uncertainty.scorers import MetricLike, Scorer
from polars_metrics._uncertainty.settings import DEFAULTS, Settings

MAX_GROUPINGS = 5_000
_SCHEMA = pl.Schema(
    {
        "segment": pl.String(),
        "n": pl.Int64(),
        "value": pl.Float64(),
        "rest": pl.Float64(),
        "p_adjusted": pl.Float64(),
    }
)


@spelled_out(DEFAULTS)
def worst_segments(
    frame: Frame,
    y_true: Input | None,
    y_pred: Input | Model,
    metric: MetricLike,
    *,
    by: Keys,
    depth: int = 2,
    min_rows: int = 30,
    top: int = 10,
    better: Better | None = None,
    level: float = 0.95,
    progress: bool = False,
    **options: Unpack[TableOptions],
) -> Frame:
    """Find the slices that do significantly worse than the rest of the frame.

    The table has `segment`, `n`, `value`, `rest` and `p_adjusted`, the worst value first. Each
    slice gets a one-sided test, with Holm's correction over all slices. It must be worse than its
    siblings too, each scored by itself. One cause gives one row. The search holds the
    columns that it reads in memory.

    Parameters
    ----------
    by
        The columns to slice by. Bin a continuous one first, as in `pl.col("age") // 10`.
    depth
        A slice fixes up to this many of them. At most 5,000 sets of columns are searched.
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
    caller = "worst_segments"
    for option, value in {"depth": depth, "min_rows": min_rows, "top": top}.items():
        check.whole(caller, option, value, 1)
    bar = progress_bar(caller, progress)
    settings = Settings.of(caller, level, options)
    scorers = scorers_by_name(caller, [metric], options)
    [scorer] = scorers.values()
    frame = as_polars(frame)
    rows = lazy(caller, frame)
    request = Request(settings, y_true, y_pred, scorers, by, options, overlapping=True)
    layout = lay_out(request, rows.collect_schema())
    _check_size(len(layout.keys), depth)
    _check_comparable(scorer, of_units=bool(layout.per))
    [entry], dependence, keys = layout.entries, layout.dependence, list(layout.keys.values())
    refuse_bare(caller, entry.columns, "a row is in many slices", Trait.NONE)
    tests = SliceTests(
        entry.calls[0], dependence, layout.settings, direction(scorer, better), min_rows
    )
    outputs = pl.Schema({**_SCHEMA, **(DETAILS if options["details"] else {})})

    def search() -> pl.DataFrame:
        prepared = layout.source.prepare(rows)
        if layout.source.is_costly:
            prepared = prepared.collect().lazy()
        observations = layout.observations(prepared, keys)
        if layout.per:
            observations = refuse(
                observations,
                pl.struct(layout.per).is_duplicated(),
                "worst_segments: a unit of `per` lies in several slices. Add the `by` columns that "
                "vary within it to `per`, and pass the unit as cluster=.",
            )
        inputs = entry.columns + ([dependence] if dependence else [])
        read = {name for each in inputs for name in each.expr.meta.root_names()}
        names = {stored: name for name, stored in layout.keys.items()}
        with plain_errors():
            held = observations.select(*map(column, read), *keys).collect()
            found = _search(held, names, tests, depth, top, 1 - level, outputs, bar)
        layout.check_inputs(prepared)
        return found

    return search() if isinstance(frame, pl.DataFrame) else pl.defer(search, schema=outputs)


def _search(
    held: pl.DataFrame,
    names: Mapping[str, str],
    tests: SliceTests,
    depth: int,
    top: int,
    alpha: float,
    outputs: pl.Schema,
    bar: Bar,
) -> pl.DataFrame:
    # Codes make a null or a NaN a key like any other.
    frame = held.with_columns(
        pl.col(key).rank("dense").fill_null(0).cast(pl.UInt32) for key in names
    )
    if not frame.is_empty():
        _check_defined(tests.whole(frame), tests.min_rows)
    sizes = range(1, min(depth, len(names)) + 1)
    groupings = [keys for size in sizes for keys in combinations(names, size)]
    findings = tests.run_all(frame, groupings, bar)
    bad = [f for f, p in zip(findings, _adjusted(findings), strict=True) if p < alpha]
    causes = set(Causes(tests, frame, alpha / (len(findings) - len(bad) + 1)).among(bad))
    worst = sorted((f for f in bad if f.slice in causes), key=lambda f: -tests.badness(f.value))

    # What is shown is computed from the rest's own rows.
    shown = {f.slice: f for f in tests.run(frame, [f.slice for f in worst[:top]], exact=True)}
    findings = [shown.get(f.slice, f) for f in findings]
    adjusted = dict(zip((f.slice for f in findings), _adjusted(findings), strict=True))
    table = []
    for found in (shown[f.slice] for f in worst if f.slice in shown):
        example = held.row(frame.select(found.slice.rows.arg_max()).item(), named=True)
        text = " & ".join(f"{names[key]}={_as_text(example[key])}" for key in found.slice.keys)
        row = [text, found.n, found.value, found.rest, adjusted[found.slice]]
        if DETAILS.keys() <= outputs.keys():
            row += frame.filter(found.slice.rows).select(tests.details).item().values()
        table.append(row)
    return pl.DataFrame(table, outputs, orient="row").filter(pl.col("p_adjusted") < alpha)


def _check_defined(whole: Mapping[str, float | None], min_rows: int) -> None:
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


def _adjusted(findings: list[Finding]) -> list[float]:
    p = pl.DataFrame({"p": [finding.p for finding in findings]}, {"p": pl.Float64})
    return p.select(holm(pl.col("p"))).to_series().to_list()


def _as_text(key: object) -> str:
    return "null" if key is None else str(key).lower() if isinstance(key, bool) else str(key)


def _check_size(n_keys: int, depth: int) -> None:
    if n_keys == 0:
        raise ValueError("worst_segments: `by` names no column to slice by.")
    if sum(math.comb(n_keys, size) for size in range(1, min(depth, n_keys) + 1)) > MAX_GROUPINGS:
        raise ValueError(
            f"worst_segments: `by` and `depth` give more than the limit of {MAX_GROUPINGS:,} sets "
            "of columns to search. Pass fewer columns, or a smaller depth."
        )


def _check_comparable(scorer: Scorer, *, of_units: bool) -> None:
    check_comparable(scorer, of_units=of_units)
    if scorer.metric.variance == "bins":
        warn(
            f"worst_segments: `{scorer.metric.name}` is high in any small sample, so small slices "
            "will be listed for their size alone. Prefer brier or log_loss."
        )
