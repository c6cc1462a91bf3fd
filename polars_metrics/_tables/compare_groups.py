"""Does a model do worse in some segment than in the others, or than it did at first?"""

from collections.abc import Mapping, Sequence
from typing import Literal, Unpack

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.estimate import Estimate
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._core.stat import nonzero
from polars_metrics._pipeline.arguments import (
    Arguments,
    Entry,
    Keys,
    ManyModelOptions,
    Metrics,
    Models,
    as_list,
    scorers_by_name,
)
from polars_metrics._pipeline.decide import unpaired
from polars_metrics._pipeline.decide.verdicts import (
    adjusted_p,
    by_name,
    check_comparable,
    directions,
    with_verdicts,
)
from polars_metrics._pipeline.foreign import as_polars
from polars_metrics._pipeline.frames import Frame, lazy, warn
from polars_metrics._tables.layout import Layout, Request, lay_out
from polars_metrics._tables.tidy import DETAILS, TidyTable, details, row_count
from polars_metrics._tables.units import refuse
from polars_metrics._uncertainty.intervals.methods import interval_of
from polars_metrics._uncertainty.settings import DEFAULTS, Settings
from polars_metrics._uncertainty.variances.sample import Sample

_CALLER = "compare_groups"
_OUTPUTS = (
    *("model", "metric", "value", "reference", "difference", "ratio", "lower", "upper"),
    *("p_value", "p_adjusted", "verdict", "n"),
)
_IS_REFERENCE = pl.col("is_reference")


@spelled_out(DEFAULTS)
def compare_groups(
    frame: Frame,
    y_true: Input | None,
    y_pred: Models,
    metrics: Metrics,
    *,
    by: Keys,
    reference: pl.Expr | None = None,
    within: str | Sequence[str] | None = None,
    tolerance: float | Mapping[str, float] = 0,
    adjust: Literal["holm"] | None = "holm",
    better: Better | Mapping[str, Better] | None = None,
    level: float = 0.95,
    **options: Unpack[ManyModelOptions],
) -> Frame:
    """Test each segment against a reference: a fairness audit, or each month against the first.

    The table has `*by`, `model`, `metric`, `value`, `reference`, `difference`, `ratio`, `lower`,
    `upper`, `p_value`, `p_adjusted`, `verdict` and `n`. The test is unpaired, and the bounds are
    those of the difference. The reference's value is the mean of its segments' own values, weighted
    by the rows that bear on the metric. Its segments have no row.

    Parameters
    ----------
    y_pred
        A column, a selector, a `pm.Model`, a list of these, or a mapping from model names.
    reference
        A Boolean expression on the keys, such as `pl.col("month") <= 3`. None compares each segment
        with all the others.
    within
        Names of keys. A segment is then compared only with those that share them, as each store's
        months are with that store's first months.
    tolerance
        The least difference that earns a verdict, or a mapping of them from metric names.

    Examples
    --------
    >>> df = pl.DataFrame({"month": [1, 2, 3] * 20, "y": 0, "p": [1, 2, 5, 3, 1, 7] * 10})
    >>> table = pm.compare_groups(df, "y", "p", "mae", by="month", reference=pl.col("month") == 1)
    >>> table.select("month", "value", "reference", "verdict").row(1)
    (3, 6.0, 2.0, 'worse')
    """
    adjusted = adjusted_p(_CALLER, adjust)
    settings = Settings.of(_CALLER, level, options)
    scorers = scorers_by_name(_CALLER, metrics, options)
    best = directions(_CALLER, scorers, better)
    least = by_name(_CALLER, "tolerance", tolerance, scorers)
    least = {k: check.real(_CALLER, "tolerance", least.get(k, 0), 0, ends="[)") for k in scorers}
    outputs = [*_OUTPUTS, *[*DETAILS] * options["details"]]
    request = Request(settings, y_true, y_pred, scorers, by, options, outputs)
    frame = as_polars(frame)
    layout: Layout = lay_out(request, lazy(_CALLER, frame).collect_schema())
    if not layout.keys:
        raise ValueError("compare_groups: `by` names no column, so there are no groups to compare.")
    for scorer in scorers.values():
        check_comparable(scorer, of_units=bool(layout.per))
    peers: list[str] = ["place", *layout.model_keys, *_stored(layout, within)]

    def fields(entry: Entry, estimate: Estimate) -> dict[str, pl.Expr]:
        sample = Sample(estimate, layout.settings, layout.dependence)
        interval = interval_of(sample, layout.settings)
        more = details(sample, interval) if options["details"] else {}
        return {**unpaired.summary(interval), "n": row_count(estimate), **more}

    def over_reference(term: pl.Expr) -> pl.Expr:
        if reference is not None:
            return pl.when(_IS_REFERENCE).then(term).sum().over(peers)
        # Not the whole less its own, which a far larger segment would leave no digits of.
        before, after = (term.fill_null(0.0).shift(by, fill_value=0.0) for by in (1, -1))
        return (before.cum_sum() + after.cum_sum(reverse=True)).over(peers)

    tidy = TidyTable(layout.entries, fields, for_interval=True)
    is_absolute = pl.col("metric").replace_strict(best) == "zero"
    reach = {x.metric: _reach(*x.calls[0].metric.bounds) for x in layout.entries}
    farthest = pl.col("metric").replace_strict(reach, return_dtype=pl.Float64)

    def table(prepared: pl.LazyFrame) -> pl.LazyFrame:
        summaries = layout.tabulate(tidy, prepared, total=False)
        summaries = _with_reference(
            layout, summaries, reference, is_pooling_meant=within is not None
        )
        tested = (
            unpaired.against_reference(summaries, over_reference, is_absolute, level)
            .remove(_IS_REFERENCE)
            .with_columns(
                pl.col("lower", "upper").clip(-farthest, farthest),
                ratio=pl.col("value") / nonzero(pl.col("reference")),
            )
        )
        return layout.named(with_verdicts(tested, best, adjusted, level, least), outputs)

    return layout.run(frame, table)


def _reach(low: float | None, high: float | None) -> float:
    """The largest difference that a metric's range allows."""
    return float("inf") if low is None or high is None else float(high - low)


def _stored(layout: Layout, within: object) -> list[str]:
    names = as_list(within)
    if not all(isinstance(name, str) and name in layout.keys for name in names):
        raise check.invalid(_CALLER, "within", within, f"some of the keys, {list(layout.keys)}")
    if layout.keys.keys() <= set(names):
        raise ValueError("compare_groups: `within` names every key, which leaves none to compare.")
    return [layout.keys[str(name)] for name in names]


def _with_reference(
    layout: Layout, summaries: pl.LazyFrame, reference: object, *, is_pooling_meant: bool
) -> pl.LazyFrame:
    """With `is_reference`, which is False throughout where each segment has the others."""
    if reference is None:
        return summaries.with_columns(is_reference=False)
    keys, example = list(layout.keys), "such as pl.col('month') <= 3"
    if not isinstance(reference, pl.Expr):
        raise TypeError(
            f"compare_groups: `reference` must be a Boolean expression on the keys, {example}, "
            f"not {type(reference).__name__}."
        )
    read = reference.meta.root_names()
    if others := [name for name in read if name not in keys]:
        raise ValueError(
            f"compare_groups: `reference` reads {others[0]!r}, which is not among the keys, "
            f"{keys}. Add it to `by`."
        )
    summaries = summaries.cache()
    named = summaries.select(pl.col(stored).alias(name) for name, stored in layout.keys.items())
    if Arguments(_CALLER, named.collect_schema()).one("reference", reference).dtype != pl.Boolean:
        raise TypeError(f"compare_groups: `reference` must be Boolean, {example}.")
    if read and not is_pooling_meant and (pooled := [name for name in keys if name not in read]):
        warn(
            f"compare_groups: the reference pools every {pooled[0]!r}, so one that always did "
            f"badly is worse throughout. Pass within={pooled!r} to compare each with its own "
            "reference segments, or within=[] to pool them."
        )
    flags = named.with_columns(is_reference=reference.fill_null(False)).select(_IS_REFERENCE)
    flagged = pl.concat([summaries, flags], how="horizontal")
    problem = "compare_groups: `reference` matches"
    flagged = refuse(flagged, ~_IS_REFERENCE.any(), f"{problem} no segment. Check its values.")
    return refuse(
        flagged, _IS_REFERENCE.all(), f"{problem} every segment, so none is left to test."
    )
