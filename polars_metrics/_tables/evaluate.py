"""Models by metrics by segments, as one tidy table."""

from typing import Unpack, cast

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.keywords import spelled_out
from polars_metrics._engine.arguments import (
    EstimateOptions,
    Keys,
    Metrics,
    Models,
)
from polars_metrics._engine.parse import parse
from polars_metrics._engine.table import REASON, Summaries
from polars_metrics._frames.dask import AnyFrame
from polars_metrics._stats.settings import DEFAULTS

COLUMNS = ("model", "metric", "value", "n", "n_missing", "lower", "upper")


@spelled_out(DEFAULTS)
def evaluate(
    frame: AnyFrame,
    y_true: Input | None,
    y_pred: Models,
    metrics: Metrics,
    *,
    by: Keys | None = None,
    total: bool = False,
    ci: float | None = None,
    approximate: bool = False,
    **options: Unpack[EstimateOptions],
) -> AnyFrame:
    """Score models by segment: a table of `*by`, `model`, `metric`, `value`, `n`, `n_missing`.

    `n` counts the rows that were scored, and `n_missing` those with a null in some input. With
    `per`, they count the units with and without a value. Rows are sorted by the keys in `by`, with
    nulls last, and then in the order of the models and metrics. The last column, `reason`, says why
    a value or a bound is null, and is itself null where all is well.

    Parameters
    ----------
    frame
        The rows to score. A Polars DataFrame, a LazyFrame or a Dask DataFrame gives a table of the
        same kind. A pandas DataFrame or a PyArrow Table gives a Polars DataFrame.
    y_pred
        A column, a selector, a `pm.Model`, a list of these, or a mapping from model names.
    ci
        A level such as 0.95 adds the bounds of a confidence interval, `lower` and `upper`.

    Examples
    --------
    >>> df = pl.DataFrame({"os": ["ios", "ios", "web"], "y": [1, 2, 3], "p": [2, None, 6]})
    >>> pm.evaluate(df, "y", "p", ["mae"], by="os").rows()
    [('ios', 'p', 'mae', 1.0, 1, 1, None), ('web', 'p', 'mae', 3.0, 1, 0, None)]
    """
    level = None if ci is None else check.real("evaluate", "ci", ci, 0, 1)
    request = parse(
        "evaluate",
        frame,
        y_true,
        y_pred,
        metrics,
        options,
        level=level,
        by=by,
        total=total,
        approximate=approximate,
    )
    scores = Summaries(request)
    # With no verdict to lose, even one forfeited unit is worth telling.
    scores = scores.with_columns(reason=pl.coalesce(REASON, *scores.forfeits("model", 0)))
    return cast(AnyFrame, scores.table(COLUMNS[:-2] if ci is None else COLUMNS))
