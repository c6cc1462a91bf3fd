"""Where is a model failing?"""

import math
import warnings
from collections.abc import Mapping
from itertools import combinations

import polars as pl

from polars_metrics._analysis.arguments import (
    Arguments,
    Frame,
    Keys,
    columns_read,
    direction,
    lazy,
)
from polars_metrics._analysis.causes import Causes
from polars_metrics._analysis.holm import holm
from polars_metrics._analysis.slice_tests import Finding, SliceTests
from polars_metrics._core import options
from polars_metrics._core.inputs import Input, column
from polars_metrics._core.registry import Better
from polars_metrics._uncertainty.scorers import MetricLike, Scorer
from polars_metrics._uncertainty.settings import Method, Settings, WeightKind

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


def worst_segments(
    frame: Frame,
    y_true: Input,
    y_pred: Input,
    metric: MetricLike,
    *,
    by: Keys,
    depth: int = 2,
    min_rows: int = 30,
    top: int = 10,
    better: Better | None = None,
    level: float = 0.95,
    method: Method = "auto",
    weights: Input | None = None,
    weight_kind: WeightKind | None = None,
    cluster: Input | None = None,
    n_resamples: int = 1000,
    seed: int = 0,
) -> Frame:
    """Find the slices that do significantly worse than the rest of the frame.

    The table has `segment`, `n`, `value`, `rest` and `p_adjusted`, the worst value first. Each
    slice gets a one-sided test, with Holm's correction over all slices. One cause gives one row.
    The search holds the columns that it reads in memory.

    Parameters
    ----------
    by, depth
        A slice fixes up to `depth` of the `by` columns. At most 5,000 sets of columns are
        searched. Bin a continuous column first, as in `pl.col("age") // 10`.
    min_rows
        The fewest observations that a slice, and its rest, may have.
    better
        "lower", "higher" or "zero", where the catalogue gives no direction.

    The other arguments are those of `confidence_interval`.

    Examples
    --------
    >>> df = pl.DataFrame({"os": ["ios", "web"] * 50, "y": 0, "p": [4, 1, 6, 2] * 25})
    >>> pm.worst_segments(df, "y", "p", "mae", by="os").select("segment", "value", "rest").rows()
    [('os=ios', 5.0, 1.5)]
    """
    caller = "worst_segments"
    for option, value in {"depth": depth, "min_rows": min_rows, "top": top}.items():
        options.whole(caller, option, value, 1)
    settings = Settings(caller, level, method, weight_kind, cluster, n_resamples, seed)
    scorer = Scorer.of(caller, metric)
    _check_comparable(scorer)

    rows = lazy(caller, frame)
    arguments = Arguments(caller, rows.collect_schema())
    keys = arguments.keys(by)
    _check_size(len(keys), depth)
    model = {"": arguments.one("y_pred", y_pred)}
    [task] = arguments.tasks(y_true, model, {"": scorer}, weights, settings)
    tests = SliceTests(task, settings, direction(scorer, better), min_rows)

    def search() -> pl.DataFrame:
        inputs = columns_read({}, [task])
        # Longer than any input's name, so that the two cannot clash.
        prefix = "_" * (1 + max(map(len, inputs), default=0))
        coded = {f"{prefix}{i}": name for i, name in enumerate(keys)}
        held = rows.select(
            *map(column, inputs), **{code: keys[name].expr for code, name in coded.items()}
        ).collect()
        return _search(held, coded, tests, depth, top, alpha=1 - level)

    return search() if isinstance(frame, pl.DataFrame) else pl.defer(search, schema=_SCHEMA)


def _search(
    held: pl.DataFrame,
    names: Mapping[str, str],
    tests: SliceTests,
    depth: int,
    top: int,
    alpha: float,
) -> pl.DataFrame:
    # Codes make a null or a NaN a key like any other.
    frame = held.with_columns(
        pl.col(key).rank("dense").fill_null(0).cast(pl.UInt32) for key in names
    )
    whole = tests.whole(frame)["value"]
    if whole is not None and not math.isfinite(whole):
        raise ValueError(
            f"worst_segments: the metric of the whole frame is {whole}, so no slice can be "
            "compared with its rest. Drop the NaN or infinite values, as with fill_nan(None)."
        )
    sizes = range(1, min(depth, len(names)) + 1)
    findings = tests.run_all(frame, [keys for size in sizes for keys in combinations(names, size)])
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
        table.append((text, found.n, found.value, found.rest, adjusted[found.slice]))
    return pl.DataFrame(table, _SCHEMA, orient="row").filter(pl.col("p_adjusted") < alpha)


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


def _check_comparable(scorer: Scorer) -> None:
    if scorer.metric.shape == "count":
        raise ValueError(
            f"worst_segments: `{scorer.metric.name}` grows with the size of a slice. "
            "Use a rate, such as recall or specificity."
        )
    if scorer.metric.name == "ece":
        warnings.warn(
            "worst_segments: `ece` is high in any small sample, so small slices will be listed "
            "for their size alone. Prefer brier or log_loss.",
            stacklevel=3,
        )
