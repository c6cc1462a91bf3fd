"""May this model ship?"""

import math
from collections.abc import Mapping
from typing import Unpack, cast

import polars as pl

from polars_metrics._core import options as check
from polars_metrics._core.columns import Input
from polars_metrics._core.keywords import spelled_out
from polars_metrics._core.metric import Better
from polars_metrics._engine import reasons
from polars_metrics._engine.arguments import EstimateOptions, Keys, Metrics, Models
from polars_metrics._engine.directions import Directions, amounts, best_value, of_metric
from polars_metrics._engine.models import Model
from polars_metrics._engine.parse import parse
from polars_metrics._engine.request import MODEL, Request
from polars_metrics._engine.summarise import in_order
from polars_metrics._engine.table import MAX_MISSING, REASON, Pairs, Step
from polars_metrics._frames.dask import AnyFrame
from polars_metrics._stats.design import Folds
from polars_metrics._stats.holm import holm
from polars_metrics._stats.settings import DEFAULTS
from polars_metrics._tables import margins
from polars_metrics._tables.limits import LIKE_PERCENT, NO_PERCENT, check_gaps, range_of

_CALLER, _POWER = "gate", 0.8
# A variance that is only rounding error gives a bound about this share of the values away.
_ROOT_OF_ROUNDING = 1e-4
_COLUMNS = (
    *("model", "metric", "value", "baseline", "difference", "bound", "margin"),
    *("status", "reason", "n", "n_needed"),
)


@spelled_out(DEFAULTS)
def gate(
    frame: AnyFrame,
    y_true: Input | None,
    y_pred: Models,
    baseline: Input | Model | None,
    metrics: Metrics,
    *,
    margin: float | Mapping[str, float] | None = None,
    relative: bool = False,
    target: float | Mapping[str, float] | None = None,
    max_missing: float = 0,
    by: Keys | None = None,
    total: bool = False,
    better: Better | Mapping[str, Better] | None = None,
    level: float = 0.95,
    **options: Unpack[EstimateOptions],
) -> AnyFrame:
    """Check that a model is no worse than a baseline by a margin, in every segment.

    The table has `*by`, `model`, `metric`, `value`, `baseline`, `difference`, `bound`, `margin`,
    `status`, `reason`, `n` and `n_needed`. `bound` is the worst difference that the data allows.
    The status is "pass" where that is within the margin, and "fail" where the model is shown to be
    worse than the margin, after Holm's correction. Otherwise it is "unclear" or "untested", and
    `reason` says why. Ship only if every row passes, which `pm.testing.assert_passed` checks.

    For an unclear row, `n_needed` is the number of observations at which it would pass four times
    in five, if the models were equal. It includes those that you have, and is null with fewer
    than ten independent ones. `n` counts the rows that both sides score, or the units of `per`.

    Parameters
    ----------
    frame
        As in `pm.evaluate`.
    y_pred
        A column, a selector, a `pm.Model`, a list of these, or a mapping from model names.
    baseline
        The model to compare with: a column, an expression, a number or a `pm.Model`. With
        `model_column`, its name. Pass None to check the model against `target` instead.
    margin
        How much worse the model may be, in the metric's units: one number, or a mapping from
        metric names. The table shows it in those units even if it is `relative`.
    relative
        Read the margin as a share of the baseline's value, so that 0.05 allows 5% worse.
    target
        With no baseline, the value to reach: one number, or a mapping from metric names. A `margin`
        loosens it, so `target=0.8, margin=0.05` asks only for an AUC of 0.75.
    max_missing
        The share of the baseline's rows that the model may leave unscored. With a target, it is a
        share of the rows that have a truth. A segment that lacks more is untested. So is one where
        the baseline lacks more than this, or than 0.05 if that is larger, of the model's rows.
    level
        The confidence of the one-sided bound, above 0.5.

    Examples
    --------
    >>> df = pl.DataFrame({"y": 0, "new": [1, 2, 4, 2] * 25, "old": [2, 1, 3, 3] * 25})
    >>> pm.gate(df, "y", "new", "old", "mae", margin=0.2).select("bound", "status").row(0)
    (0.167, 'pass')
    """
    check.flag(_CALLER, "relative", relative)
    level = check.real(_CALLER, "level", level, 0.5, 1)
    _check_standard(baseline, margin, target)
    request = parse(
        _CALLER,
        frame,
        y_true,
        y_pred,
        metrics,
        options,
        level=margins.two_sided(level),
        by=by,
        baseline=baseline,
        total=total,
    )
    shares = amounts(_CALLER, "margin", 0 if margin is None else margin, request.choices)
    goals = (
        {}
        if target is None
        else amounts(_CALLER, "target", target, request.choices, low=-math.inf, ends="()")
    )
    # A metric with no direction, such as a coverage, is best at its target.
    directed = Directions.known(_CALLER, request.choices, better)
    best = Directions.of(_CALLER, request.choices, {**goals, **directed})
    if goals and not isinstance(target, Mapping) and len({*best.values()}) > 1:
        raise ValueError(
            "gate: one `target` is given for metrics that are better in different directions. "
            "Pass a mapping from metric names."
        )
    if not relative:
        check_gaps(request, "margin", shares)
    for name in best:
        if problem := _foregone(request, name, best[name], shares[name], relative, goals.get(name)):
            raise ValueError(f"gate: {problem}")
    # With judgments, a query with no answer scores 0, so no model leaves one unscored.
    pairs: Pairs = _Checks(
        request, best, 1 if goals and options["judgments"] is not None else max_missing
    )
    given = of_metric(shares)
    more_variance = margins.noise_of_share(pairs, given) if relative and not goals else pl.lit(0.0)
    if goals:
        pairs = margins.against_target(pairs, of_metric(goals))
    pairs = pairs.with_columns(
        margin=given * best.distance(pl.col("baseline")).abs() if relative else given
    )
    pairs = margins.against_margin(pairs, level, more_variance, _unseen_skew(request))
    return cast(AnyFrame, _with_status(pairs, level).table(_COLUMNS))


class _Checks(Pairs):
    """A model that was never run on a segment must not pass there by having no row."""

    _lists_absent_models = True

    @property
    def _max_missing_of_baseline(self) -> float:
        return max(self.max_missing, MAX_MISSING)

    def _safeguards(self) -> list[Step]:
        keys, entry = self.request.stored_keys, [MODEL, "model", "metric", "place"]

        def with_every_model(rows: pl.LazyFrame) -> pl.LazyFrame:
            rows, segment = rows.cache(), ["is_total", *keys]
            grid = rows.select(segment).unique().join(rows.select(entry).unique(), how="cross")
            full = grid.join(rows, on=[*segment, *entry], how="left", nulls_equal=True)
            return in_order(full.with_columns(pl.col("n").fill_null(0)), keys)

        return [*[with_every_model] * self.request.is_long, *super()._safeguards()]


def _unseen_skew(request: Request) -> pl.Expr:
    """Only a metric with no limit can have a long tail, and a fold's score is a mean already."""
    applies = request.settings.method == "auto" and not isinstance(request.design.dependence, Folds)
    has_tail = {name: applies and None in x.metric.bounds for name, x in request.choices.items()}
    return of_metric({name: margins.UNSEEN_SKEW * x for name, x in has_tail.items()})


def _why_no_bound(pairs: Pairs, alpha: float) -> pl.Expr:
    """Why a bound is missing or not to be trusted, though the summaries are sound."""
    bound, design = pl.col("bound"), pairs.request.design
    # A few observations may all agree by chance, and then show no spread.
    is_few, magnitude = 2**-pairs.units > alpha, pairs.value.abs() + pl.col("baseline").abs()
    reach = pl.min_horizontal((bound - pairs.difference).abs(), pairs.variance.sqrt())
    is_flat = (reach <= _ROOT_OF_ROUNDING * magnitude) | (pairs.difference == 0)
    return reasons.first_of(
        (bound.is_null(), reasons.of_interval(design, pairs.units, bound)),
        (is_few & (is_flat | (pairs.least_p_of_classes > 0)), reasons.too_few(design)),
        (pairs.least_p_of_classes / 2 > alpha, reasons.RARE_CLASS),
    )


def _with_status(pairs: Pairs, level: float) -> Pairs:
    request, margin, bound, status = pairs.request, *map(pl.col, ("margin", "bound", "status"))
    least_p = pl.lit(0.0) if request.baseline is None else pairs.least_p
    p = pl.when(REASON.is_null()).then(pl.col("p_value").clip(least_p / 2))
    slack, too_few = margin, margins.too_few_to_size(pairs)
    if request.baseline is None:  # A model that is equal to its target would never pass.
        slack = pl.when(margin > 0).then(margin).otherwise(-pairs.harm)
    # More folds of the same rows would not help.
    can_size = too_few.is_null() & (not isinstance(request.design.dependence, Folds))
    needed = margins.observations_needed(pairs, slack, pairs.variance, level, _POWER)
    decided = reasons.first_of(
        (pairs.directions.harm(bound) <= margin, "pass"), (holm(p) < 1 - level, "fail")
    )
    return (
        pairs.with_columns(reason=pl.coalesce(REASON, _why_no_bound(pairs, 1 - level)))
        .decide(status=decided.fill_null("unclear"), bound=bound)
        .with_columns(
            n_needed=pl.when((status == "unclear") & can_size).then(needed),
            reason=reasons.first_of(
                (status == "fail", "shown to be worse than is allowed"),
                (status != "unclear", REASON),
                (pairs.harm > margin, "looks worse than is allowed, but that may be chance"),
            ).fill_null(
                pl.when(status == "unclear").then(
                    too_few.fill_null("looks good enough, but that may be chance")
                )
            ),
        )
    )


def _foregone(
    request: Request, name: str, better: Better, margin: float, relative: bool, goal: float | None
) -> str | None:
    """Why no data could change the status, as when a share is given in percent."""
    kind, (low, high) = request.choices[name].metric.kind, range_of(request, name, goal or 0)
    if kind == "extreme" and request.units is None:
        return (
            f"no sample can bound {name!r}, since the next row may be worse. Gate the share of the "
            "errors past a limit, made with pm.define, or pass per= for the mean of each unit's."
        )
    if relative and margin >= 1:
        return (
            f"a relative `margin` of {margin:g} allows {name!r} to be {margin:.0%} worse. "
            f"{NO_PERCENT} If you mean it, give the margin in the metric's units."
        )
    if kind == "fraction" and not relative and margin >= LIKE_PERCENT and abs(goal or 0) < 1:
        return (
            f"a `margin` of {margin:g} allows {name!r} to be {100 * margin:g} points worse. "
            f"{NO_PERCENT} If you mean it, pass a share of the baseline's with relative=True."
        )
    if goal is None:
        return None
    if not low <= goal <= high:
        limits = f"{low:g} to {high:g}"
        return f"the `target` {goal:g} is outside the range of {name!r}, {limits}. {NO_PERCENT}"
    if kind == "fraction" and abs(goal) >= LIKE_PERCENT:
        return (
            f"a `target` of {goal:g} allows {name!r} to be {goal:.0%}. {NO_PERCENT} If you mean "
            f"it, pass target=1 and margin={abs(goal) - 1:g}."
        )
    if goal == best_value(better) and (relative or not margin):
        return (
            f"no sample can show that {name!r} is exactly its `target`, {goal:g}. Pass the "
            "distance from it that is allowed as `margin`, without `relative`."
        )
    return None


def _check_standard(baseline: object, margin: object, target: object) -> None:
    if baseline is None and target is None:
        raise ValueError(
            "gate: pass a `baseline` and a `margin`, or baseline=None and the `target` to meet."
        )
    if baseline is not None and target is not None:
        raise ValueError(
            "gate: `target` takes the place of a baseline, so pass baseline=None with it. To check "
            "both, call gate twice."
        )
    if margin is None and target is None:
        raise ValueError(
            "gate: pass a `margin`, which is how much worse than the baseline the model may be, as "
            "in margin=0.01. Or pass baseline=None and a `target`."
        )
