"""Does a model do worse in some segment than in the others, or than it did at first?"""

from collections.abc import Mapping, Sequence
from typing import Literal, Unpack, cast

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._core.stat import nonzero
from polars_metrics._engine import reasons
from polars_metrics._engine.arguments import (
    Arguments,
    Keys,
    ManyModelOptions,
    Metrics,
    Models,
    as_list,
)
from polars_metrics._engine.checks import refuse
from polars_metrics._engine.directions import Directions, of_metric
from polars_metrics._engine.parse import parse
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._engine.table import REASON, Step, Summaries
from polars_metrics._frames.dask import AnyFrame
from polars_metrics._stats.settings import DEFAULTS
from polars_metrics._tables import unpaired
from polars_metrics._tables.limits import gaps
from polars_metrics._tables.verdicts import adjusted_p, check_comparable, verdict

_CALLER = "compare_groups"
COLUMNS = (
    *("model", "metric", "value", "reference", "difference", "ratio", "lower", "upper"),
    *("p_value", "p_adjusted", "verdict", "n"),
)
_IS_REFERENCE = pl.col("is_reference")


@spelled_out(DEFAULTS)
def compare_groups(
    frame: AnyFrame,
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
    approximate: bool = False,
    **options: Unpack[ManyModelOptions],
) -> AnyFrame:
    """Test each segment against a reference: a fairness audit, or each month against the first.

    The table has `*by`, `model`, `metric`, `value`, `reference`, `difference`, `ratio`, `lower`,
    `upper`, `p_value`, `p_adjusted`, `verdict`, `n` and `reason`. The test is unpaired, and the
    bounds are those of the difference. The reference's value is the mean of its segments' own
    values, weighted by the rows that bear on the metric. The segments in the reference get no row
    in the table.

    Parameters
    ----------
    frame
        As in `pm.evaluate`, so it may be a Dask DataFrame.
    y_pred
        A column, a selector, a `pm.Model`, a list of these, or a mapping from model names.
    reference
        A Boolean expression on the keys, such as `pl.col("month") <= 3`. None compares each segment
        with all the others.
    within
        The keys of `by` that a segment shares with its reference. By default they are those that
        `reference` does not read, so each store's months are held to that store's own first months.
        Pass [] to pool all the stores.
    tolerance
        The least difference that earns a verdict: one number, or a mapping from metric names.

    Examples
    --------
    >>> df = pl.DataFrame({"month": [1, 2, 3] * 20, "y": 0, "p": [1, 2, 5, 3, 1, 7] * 10})
    >>> table = pm.compare_groups(df, "y", "p", "mae", by="month", reference=pl.col("month") == 1)
    >>> table.select("month", "value", "reference", "verdict").row(1)
    (3, 6.0, 2.0, 'worse')
    """
    request = parse(
        _CALLER,
        frame,
        y_true,
        y_pred,
        metrics,
        options,
        level=level,
        by=by,
        approximate=approximate,
    )
    best = Directions.of(_CALLER, request.choices, better)
    least = gaps(request, "tolerance", tolerance, default=0)
    if not request.keys:
        raise ValueError("compare_groups: `by` names no column, so there are no groups to compare.")
    check_comparable(request)
    groups = Summaries(request, best)
    if reference is not None:
        groups = groups.pipe(_marking(request, reference))
        if within is None and (read := reference.meta.root_names()):
            within = [name for name in request.keys if name not in read]
    groups = with_verdicts(groups, reference is not None, _stored(request, within), adjust, least)
    return cast(AnyFrame, groups.table(COLUMNS))


def with_verdicts(
    groups: Summaries,
    has_reference: bool,
    within: Sequence[str] = (),
    adjust: str | None = "holm",
    tolerances: Mapping[str, float] | None = None,
) -> Summaries:
    """Each segment against those marked `is_reference`, or else against the rest."""
    request, peers = groups.request, [MODEL, "place", *within]
    level, design = request.settings.level, request.design

    def over_reference(term: pl.Expr) -> pl.Expr:
        if has_reference:
            return pl.when(_IS_REFERENCE).then(term).sum().over(peers)
        # Not the whole less its own, which a far larger segment would leave no digits of.
        before, after = (term.fill_null(0.0).shift(by, fill_value=0.0) for by in (1, -1))
        return (before.cum_sum() + after.cum_sum(reverse=True)).over(peers)

    reach = {name: _reach(*choice.metric.bounds) for name, choice in request.choices.items()}
    farthest = of_metric(reach)
    p, units = pl.col("p_value"), pl.min_horizontal(groups.units, "their_units")
    reason = pl.coalesce(
        REASON,
        reasons.of_difference(pl.col("difference")),
        reasons.of_interval(design, units, p, pl.col("lower"), pl.col("upper")),
        reasons.first_of(((units <= 2) & (p >= 1 - level), reasons.too_few(design))),
    )

    def tested(rows: pl.LazyFrame) -> pl.LazyFrame:
        rows = unpaired.against_reference(rows, groups, over_reference)
        rows = rows.with_columns(pl.col("lower", "upper").clip(-farthest, farthest))
        return rows.remove(_IS_REFERENCE) if has_reference else rows

    return (
        groups.pipe(tested, adds=["difference"])
        .with_columns(
            ratio=groups.value / nonzero(pl.col("reference")),
            p_adjusted=adjusted_p(request.caller, adjust),
            reason=reason,
        )
        .decide(verdict=verdict(groups.directions, level, tolerances))
    )


def _reach(low: float | None, high: float | None) -> float:
    """The largest difference that a metric's range allows."""
    return float("inf") if low is None or high is None else float(high - low)


def _stored(request: Request, within: object) -> list[str]:
    names = as_list(within)
    if not all(isinstance(name, str) and name in request.keys for name in names):
        raise check.invalid(_CALLER, "within", within, f"some of the keys, {list(request.keys)}")
    if request.keys.keys() <= set(names):
        raise ValueError("compare_groups: `within` names every key, which leaves none to compare.")
    return [request.keys[str(name)] for name in names]


def _marking(request: Request, reference: object) -> Step:
    """The step that adds `is_reference`."""
    keys, example = list(request.keys), "such as pl.col('month') <= 3"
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
    named = [pl.col(stored).alias(name) for name, stored in request.keys.items()]
    dtypes = pl.Schema({name: request.key_dtype(stored) for name, stored in request.keys.items()})
    if Arguments(_CALLER, dtypes).one("reference", reference).dtype != pl.Boolean:
        raise TypeError(f"compare_groups: `reference` must be Boolean, {example}.")

    def marked(rows: pl.LazyFrame) -> pl.LazyFrame:
        rows, problem = rows.cache(), "compare_groups: `reference` matches"
        flags = rows.select(named).with_columns(is_reference=reference.fill_null(False))
        rows = pl.concat([rows, flags.select(_IS_REFERENCE)], how="horizontal")
        rows = refuse(rows, ~_IS_REFERENCE.any(), f"{problem} no segment. Check its values.")
        return refuse(
            rows, _IS_REFERENCE.all(), f"{problem} every segment, so none is left to test."
        )

    return marked
