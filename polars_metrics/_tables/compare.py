"""Is a model better than a baseline, and in which segments?"""

from collections.abc import Mapping
from typing import Literal, Unpack

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input, column
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._pipeline.arguments import (
    Entry,
    Keys,
    ManyModelOptions,
    Metrics,
    Models,
    scorers_by_name,
)
from polars_metrics._pipeline.decide.verdicts import adjusted_p, directions, with_verdicts
from polars_metrics._pipeline.foreign import as_polars
from polars_metrics._tables import on_dask
from polars_metrics._tables.layout import Request, no_baseline
from polars_metrics._tables.tidy import DETAILS, TidyTable, details, row_count
from polars_metrics._tables.units import refuse
from polars_metrics._uncertainty.intervals.interval import p_value
from polars_metrics._uncertainty.intervals.methods import interval_of
from polars_metrics._uncertainty.models import Model
from polars_metrics._uncertainty.settings import DEFAULTS, Settings
from polars_metrics._uncertainty.variances.sample import Sample

_OUTPUTS = (
    *("model", "metric", "value", "baseline", "difference", "lower", "upper"),
    *("p_value", "p_adjusted", "verdict", "n"),
)


@spelled_out(DEFAULTS)
def compare(
    frame: on_dask.AnyFrame,
    y_true: Input | None,
    y_pred: Models,
    baseline: Input | Model,
    metrics: Metrics,
    *,
    by: Keys | None = None,
    total: bool = False,
    adjust: Literal["holm"] | None = "holm",
    better: Better | Mapping[str, Better] | None = None,
    level: float = 0.95,
    **options: Unpack[ManyModelOptions],
) -> on_dask.AnyFrame:
    """Test models against a baseline in each segment, paired, on the rows that both score.

    The table has `*by`, `model`, `metric`, `value`, `baseline`, `difference`, `lower`, `upper`,
    `p_value`, `p_adjusted`, `verdict` and `n`. The verdict is "better" or "worse" where
    `p_adjusted < 1 - level`, and otherwise "unclear". The bounds are not adjusted.

    Parameters
    ----------
    frame
        As in `pm.evaluate`, so with `by` it may be a Dask DataFrame.
    y_pred
        A column, a selector, a `pm.Model`, a list of these, or a mapping from model names. A
        selector passes over the baseline's column.
    baseline
        The model to compare with: a column, an expression, a number or a `pm.Model`. With
        `model_column`, its name.
    better
        "lower", "higher" or "zero", for the metrics that the catalogue gives no direction (for
        all, if there are none such), or a mapping from metric names. With "zero", `difference`
        is between absolute values.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [3, 5, 8, 9], "new": [3, 6, 7, 9], "old": [1, 7, 4, 6]})
    >>> pm.compare(df, "y", "new", "old", ["mae"]).select("difference", "verdict").row(0)
    (-2.25, 'better')
    """
    adjusted = adjusted_p("compare", adjust)
    check.flag("compare", "total", total)
    settings = Settings.of("compare", level, options)
    scorers = scorers_by_name("compare", metrics, options)
    best = directions("compare", scorers, better)
    outputs = [*_OUTPUTS, *[*DETAILS] * options["details"], *["is_total"] * total]

    if baseline is None:
        raise TypeError("compare: `baseline` must be a model to compare with, not None.")
    request = Request(settings, y_true, y_pred, scorers, by, options, outputs, baseline)
    frame, is_dask = as_polars(frame), on_dask.is_dask(frame)
    layout = on_dask.lay_out_any(request, frame)

    def fields(entry: Entry, estimate: Estimate) -> dict[str, pl.Expr]:
        absolute = best[entry.metric] == "zero"
        sample = Sample(estimate, layout.settings, layout.dependence, absolute)
        interval = interval_of(sample, layout.settings)
        return {
            "value": sample.values[0],
            "baseline": sample.values[1],
            "difference": sample.value,
            **interval.bounds(),
            "p_value": p_value(**interval.test()),
            "n": row_count(estimate),
            **(details(sample, interval) if options["details"] else {}),
        }

    tidy = TidyTable(layout.entries, fields, for_interval=True)

    def tested(prepared: pl.LazyFrame) -> pl.LazyFrame:
        of_segment = [name for name in outputs if name not in ("p_adjusted", "verdict")]
        return layout.named(layout.tabulate(tidy, prepared, total=total), of_segment)

    def judged(table: pl.LazyFrame) -> pl.LazyFrame:
        """The correction needs all the segments."""
        if is_dask and options["model_column"] is not None:
            table = refuse(table, pl.col("n").max() == 0, no_baseline(request))
        return with_verdicts(table, best, adjusted, level).select(
            *map(column, layout.keys), *outputs
        )

    if is_dask:
        return on_dask.by_partition(frame, layout, tested, judged, total=total)
    return layout.run(frame, lambda prepared: judged(tested(prepared)))
