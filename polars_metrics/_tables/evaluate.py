"""Models by metrics by segments, as one tidy table."""

from typing import Unpack

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.keywords import spelled_out
from polars_metrics._pipeline.arguments import (
    Entry,
    Keys,
    ManyModelOptions,
    Metrics,
    Models,
    scorers_by_name,
)
from polars_metrics._pipeline.foreign import as_polars
from polars_metrics._tables import on_dask
from polars_metrics._tables.layout import Request
from polars_metrics._tables.tidy import DETAILS, TidyTable, details, row_count
from polars_metrics._uncertainty.intervals.methods import interval_of
from polars_metrics._uncertainty.settings import DEFAULTS, Settings
from polars_metrics._uncertainty.variances.sample import Sample


@spelled_out(DEFAULTS)
def evaluate(
    frame: on_dask.AnyFrame,
    y_true: Input | None,
    y_pred: Models,
    metrics: Metrics,
    *,
    by: Keys | None = None,
    total: bool = False,
    ci: float | None = None,
    **options: Unpack[ManyModelOptions],
) -> on_dask.AnyFrame:
    """Score models by segment: a table of `*by`, `model`, `metric`, `value`, `n`, `n_missing`.

    `n` counts the rows that were scored, and `n_missing` those with a null in some input. With
    `per`, they count the units with and without a value. Rows are sorted by key, nulls last, and
    then in the order of the models and metrics.

    Parameters
    ----------
    frame
        A Polars DataFrame or LazyFrame, or (with `by`) a Dask DataFrame, which gives the same kind.
        A pandas DataFrame or a PyArrow Table gives a Polars DataFrame.
    y_pred
        A column, a selector, a `pm.Model`, a list of these, or a mapping from model names.
    ci
        A level such as 0.95 adds the bounds of a confidence interval, `lower` and `upper`.

    Examples
    --------
    >>> df = pl.DataFrame({"os": ["ios", "ios", "web"], "y": [1, 2, 3], "p": [2, None, 6]})
    >>> pm.evaluate(df, "y", "p", ["mae"], by="os").rows()
    [('ios', 'p', 'mae', 1.0, 1, 1), ('web', 'p', 'mae', 3.0, 1, 0)]
    """
    check.flag("evaluate", "total", total)
    level = 0.95 if ci is None else check.real("evaluate", "ci", ci, 0, 1)
    settings = Settings.of("evaluate", level, options)
    scorers = scorers_by_name("evaluate", metrics, options)
    outputs = ["model", "metric", "value", "n", "n_missing"]
    outputs += ["lower", "upper"] * (ci is not None) + [*DETAILS] * options["details"]
    outputs += ["is_total"] * total

    request = Request(
        settings, y_true, y_pred, scorers, by, options, outputs, has_interval=ci is not None
    )
    frame = as_polars(frame)
    layout = on_dask.lay_out_any(request, frame)

    def fields(entry: Entry, estimate: Estimate) -> dict[str, pl.Expr]:
        sample = Sample(estimate, layout.settings, layout.dependence)
        interval = None if ci is None else interval_of(sample, layout.settings)
        return {
            "value": sample.value,
            "n": row_count(estimate),
            "n_missing": estimate.missing.cast(pl.Int64),
            **({} if interval is None else interval.bounds()),
            **(details(sample, interval) if options["details"] else {}),
        }

    tidy = TidyTable(layout.entries, fields, for_interval=ci is not None)

    def table(prepared: pl.LazyFrame) -> pl.LazyFrame:
        return layout.named(layout.tabulate(tidy, prepared, total=total), outputs)

    if on_dask.is_dask(frame):
        return on_dask.by_partition(frame, layout, table, total=total)
    return layout.run(frame, table)
