"""Sums to store, which the other tables read in place of the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import polars as pl

from polars_metrics._core.columns import Input
from polars_metrics._core.parameters import documented
from polars_metrics._engine.arguments import Keys, Metrics, Models, ScoringOptions, check_free
from polars_metrics._engine.models import Model
from polars_metrics._engine.parse import parse
from polars_metrics._engine.request import Entry, Request
from polars_metrics._engine.stored import layout
from polars_metrics._engine.stored.parts import described
from polars_metrics._engine.stored.writing import SEED, writers
from polars_metrics._engine.table import finished
from polars_metrics._frames.dask import AnyFrame
from polars_metrics._stats.design import WeightKind
from polars_metrics._stats.settings import DEFAULTS

_CALLER = "summarize"


@documented
def summarize(
    frame: AnyFrame,
    y_true: Input | None,
    y_pred: Models,
    metrics: Metrics,
    *,
    by: Keys | None = None,
    baseline: Input | Model | None = None,
    approximate: bool = False,
    weights: Input | None = None,
    weight_kind: WeightKind | None = None,
    threshold: Input | None = None,
    pos_label: bool | int | float | str | None = None,
    labels: Sequence[bool | int | float | str] | None = None,
    k: int | None = None,
) -> AnyFrame:
    """Score rows once, into a small frame of sums to store: the keys, and columns named `pm_...`.

    Put that frame in place of the rows in `evaluate`, `compare`, `gate`, `sample_size`,
    `compare_groups`, `monitor`, `explain_change` or `summarize` itself, and the table is the same.
    Any such frames with the same keys can be stacked or scanned together.

    Parameters
    ----------
    frame
        The rows, or stored sums to add up by fewer keys. A Polars DataFrame, a LazyFrame or a Dask
        DataFrame gives a frame of the same kind.
    y_pred
        The models. They and all other inputs are columns given by name, or numbers, since a later
        call finds its sums by those names.
    by
        The keys to keep. A later table can split, cluster or order by any expression of these, and
        by nothing else.
    baseline
        The model that `compare`, `gate` and `sample_size` will hold the others against.
    approximate
        Also take metrics of a score's order, such as `roc_auc`, as counts of its rounded values.
    weight_kind
        Store only what intervals need under this kind of weights. By default, both are stored.

    Examples
    --------
    >>> df = pl.DataFrame({"day": [1, 1, 2, 2], "y": [1, 3, 6, 10], "p": [2, 3, 7, 9]})
    >>> sums = pm.summarize(df, "y", "p", "r2", by="day")
    >>> pm.evaluate(sums, "y", "p", "r2")["value"].item()
    0.935
    """
    given: dict[str, Any] = {
        "threshold": threshold,
        "pos_label": pos_label,
        "labels": labels,
        "k": k,
    }
    options = {
        **dict.fromkeys(ScoringOptions.__annotations__),
        **DEFAULTS,
        **given,
        "weights": weights,
        "weight_kind": weight_kind,
    }
    request = parse(
        _CALLER,
        frame,
        y_true,
        y_pred,
        metrics,
        options,
        level=None,
        by=by,
        baseline=baseline,
        approximate=approximate,
    )
    check_free(_CALLER, request.keys, layout.COLUMNS)
    keys, pairs = request.keys, [] if baseline is None else request.entries
    request = _with_baseline_as_model(
        request, baseline if isinstance(baseline, str) else "baseline"
    )

    def finish(rows: pl.LazyFrame) -> pl.LazyFrame:
        # One call under two names would be added up twice.
        rows = rows.sort("model", "metric").unique([*keys.values(), layout.CALL], keep="first")
        return rows.sort(*keys.values(), "model", "metric", layout.CALL, nulls_last=True).select(
            *(pl.col(stored).alias(name) for name, stored in keys.items()),
            pl.lit(layout.LATEST_FORMAT, pl.Int32).alias(layout.FORMAT),
            pl.col("model").alias(layout.MODEL_NAME),
            pl.col("metric").alias(layout.METRIC_NAME),
            layout.CALL,
            layout.ROWS,
            layout.SUMS,
            layout.check_number(pl.col(SEED)).alias(layout.CHECK),
        )

    return cast(AnyFrame, finished(request, lambda each: writers(each, pairs), finish))


def _with_baseline_as_model(request: Request, name: str) -> Request:
    alone = replace(request, baseline=None)
    if not isinstance(request.baseline, Mapping):
        return alone
    known = [described(alone, entry).fields for entry in alone.entries]
    own = (Entry(name, metric, [call]) for metric, call in request.baseline.items())
    if all(described(alone, entry).fields in known for entry in own):
        return alone
    name += " as baseline" * (name in request.models)
    return replace(alone, models={**request.models, name: request.baseline})
