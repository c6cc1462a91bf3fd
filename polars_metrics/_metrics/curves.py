"""Curves over all thresholds, as a List of Struct for each group, and the best threshold."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import polars as pl

from polars_metrics._blocks.labels.class_scores import order_scores
from polars_metrics._blocks.labels.costs import Costs, WithCosts, check_costs
from polars_metrics._blocks.labels.declared import Label, LabelOptions, is_positive, label_options
from polars_metrics._blocks.orderings.amounts import Gains, may_be_amount, read_expectation
from polars_metrics._blocks.orderings.bins import (
    MAX_BINS,
    Bins,
    Strategy,
    checked_edges,
    rounded_edges,
)
from polars_metrics._blocks.orderings.ordering import Cut, RowOrdering
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.estimate import overflow
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    Probability,
    Score,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, record
from polars_metrics._core.stat import ONE, Stat

_NO_PROBABILITY = (
    "holds a probability above 1. Turn logits or percentages into one. For amounts, pass "
    "strategy='quantile' or edges=."
)


def _curve(
    point: Callable[[Cut], pl.Expr],
    given: LabelOptions,
    max_points: int | None,
    *,
    start: pl.Expr | None = None,
    needs_negatives: bool = False,
) -> Formula:
    thinned = _thinning(given.caller, max_points)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        ordering = order_scores(inputs, rows, given)
        if rows.weight is None:  # The curve then holds a List for each class anyway.
            has_positive, has_negative = ordering.pos.size > 0, ordering.neg.size > 0
        else:
            has_positive, has_negative = rows.any(ordering.positive), rows.any(ordering.negative)
        is_defined = has_positive & has_negative if needs_negatives else has_positive
        points = ordering.at_each_score(point)
        if start is not None:
            points = pl.concat_list(start, points)
        return Stat(rows.scope.bind(thinned(points))).null_if(~is_defined)

    return formula


def _thinning(caller: str, max_points: int | None) -> Callable[[pl.Expr], pl.Expr]:
    if max_points is None:
        return lambda points: points
    kept = _evenly_spaced(pl.element().len(), options.whole(caller, "max_points", max_points, 2))
    return lambda points: points.list.eval(pl.element().gather(kept))


def _evenly_spaced(length: pl.Expr, most: int) -> pl.Expr:
    """At most `most` indices below `length`, with the first and the last."""
    length = length.cast(pl.Int64)
    kept = length.clip(upper_bound=most)
    return (pl.int_range(kept) * (length - 1) / (kept - 1).clip(1)).round().cast(pl.Int64)


def _mcc(cut: Cut) -> pl.Expr:
    predicted, rest = cut.tp + cut.fp, (cut.positives - cut.tp) + (cut.negatives - cut.fp)
    youden = _CRITERIA["youden"](cut)
    return pl.when(rest > 0).then(
        youden * (cut.positives / predicted * cut.negatives / rest).sqrt()
    )


_CRITERIA: dict[str, Callable[[Cut], pl.Expr]] = {
    "f1": lambda cut: 2 * cut.tp / (cut.tp + cut.fp + cut.positives),
    "mcc": _mcc,
    "youden": lambda cut: cut.tp / cut.positives - cut.fp / cut.negatives,
    "accuracy": lambda cut: (cut.tp + cut.negatives - cut.fp) / (cut.positives + cut.negatives),
}


@metric("curves", better=None, bounds=(None, None), streams=False, shape="table")
def roc_curve(
    y_true: Truth,
    y_pred: Score,
    *,
    max_points: int | None = None,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """ROC curve: List of Struct {threshold, fpr, tpr}.

    It starts at threshold inf, and has a point for each distinct score, descending.
    Null with one class or a NaN. For rare positives, prefer `pr_curve`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.roc_curve("y", "p")).item()[1]
    {'threshold': 0.8, 'fpr': 0.0, 'tpr': 0.5}
    """

    def point(cut: Cut) -> pl.Expr:
        return pl.struct(threshold=cut.score, fpr=cut.fpr, tpr=cut.tpr)

    start = pl.struct(threshold=math.inf, fpr=0.0, tpr=0.0)
    given = label_options("roc_curve", pos_label)
    return _curve(point, given, max_points, start=start, needs_negatives=True)


@metric("curves", better=None, bounds=(None, None), streams=False, shape="table")
def pr_curve(
    y_true: Truth,
    y_pred: Score,
    *,
    max_points: int | None = None,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Precision-recall curve: List of Struct {threshold, precision, recall}.

    It has a point for each distinct score, descending.
    Null with no positives or a NaN. For one number, use `average_precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.pr_curve("y", "p")).item()[0]
    {'threshold': 0.8, 'precision': 1.0, 'recall': 0.5}
    """

    def point(cut: Cut) -> pl.Expr:
        precision, recall = cut.tp / (cut.tp + cut.fp), cut.tpr
        return pl.struct(threshold=cut.score, precision=precision, recall=recall)

    given = label_options("pr_curve", pos_label)
    return _curve(point, given, max_points)


@metric("curves", better=None, bounds=(None, None), streams=False, shape="table")
def det_curve(
    y_true: Truth,
    y_pred: Score,
    *,
    max_points: int | None = None,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Detection error trade-off: List of Struct {threshold, fpr, fnr}.

    It starts at threshold inf, and has a point for each distinct score, descending.
    Null with one class or a NaN. Prefer `roc_curve` unless you plot on log or probit axes.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.det_curve("y", "p")).item()[1]
    {'threshold': 0.8, 'fpr': 0.0, 'fnr': 0.5}
    """

    def point(cut: Cut) -> pl.Expr:
        fpr, fnr = cut.fp / cut.negatives, (cut.positives - cut.tp) / cut.positives
        return pl.struct(threshold=cut.score, fpr=fpr, fnr=fnr)

    start = pl.struct(threshold=math.inf, fpr=0.0, fnr=1.0)
    given = label_options("det_curve", pos_label)
    return _curve(point, given, max_points, start=start, needs_negatives=True)


@metric("curves", better=None, bounds=(None, None), streams=False, shape="table")
def gain_curve(
    y_true: Truth,
    y_pred: Score,
    *,
    max_points: int | None = None,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Cumulative gains: List of Struct {threshold, share, gain, lift}.

    At each distinct score, descending, `share` of the rows holds `gain` of the positives. The
    truth may also be an amount of 0 or more, which makes this the concentration curve.
    Null with no positives or a NaN. For one cut, use `lift`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.gain_curve("y", "p")).item()[0]
    {'threshold': 0.8, 'share': 0.25, 'gain': 0.5, 'lift': 2.0}
    """

    def point(cut: Cut) -> pl.Expr:
        share, gain = cut.fp / cut.negatives, cut.tp / cut.positives
        return pl.struct(threshold=cut.score, share=share, gain=gain, lift=gain / share)

    given, thinned = label_options("gain_curve", pos_label), _thinning("gain_curve", max_points)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        gains = Gains.of(inputs, rows, given)
        points = rows.scope.bind(thinned(gains.at_each_score(point)))
        return Stat(points).null_if(~rows.any(gains.amount > 0))

    return formula


@metric("curves", better=None, bounds=(None, None), streams=False, shape="table")
def threshold_table(
    y_true: Truth,
    y_pred: Score,
    *,
    max_points: int | None = None,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """The four counts at each threshold: List of Struct {threshold, tp, fp, tn, fn}.

    It has a point for each distinct score, descending, and a row at or above it is flagged.
    Null with no rows or a NaN. To choose one of them, prefer `best_threshold`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.threshold_table("y", "p")).item()[0]
    {'threshold': 0.8, 'tp': 1, 'fp': 0, 'tn': 2, 'fn': 1}
    """
    given = label_options("threshold_table", pos_label)
    thinned = _thinning("threshold_table", max_points)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        def point(cut: Cut) -> pl.Expr:
            tn, fn = cut.negatives - cut.fp, cut.positives - cut.tp
            counts = {"tp": cut.tp, "fp": cut.fp, "tn": tn, "fn": fn}
            return record(threshold=cut.score, **{k: rows.as_count(n) for k, n in counts.items()})

        points = order_scores(inputs, rows, given).at_each_score(point)
        return Stat(rows.scope.bind(thinned(points))).null_if(rows.size == 0)

    return formula


@metric("curves", better=None, bounds=(None, None), streams=False, shape="table")
def gains_table(
    y_true: Truth,
    y_pred: Score,
    *,
    n_bins: int = 10,
    edges: Sequence[float] | None = None,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Decile table: List of Struct {bin, lower, upper, count, positives, rate, lift, gain}.

    Bin 1 holds the highest scores, from `lower` to `upper`. A tie stays together in the bin where
    it starts, and a bin that is left empty has no entry. `rate` is the share of the bin's rows that
    are positive, and `lift` is that rate divided by the whole group's. `gain` is the share of all
    positives up to this bin. For a truth that is an amount, `positives` is its sum and `rate` its
    mean. Null with no positives or a NaN. For every cut, prefer `gain_curve`.

    Parameters
    ----------
    n_bins
        The number of bins of equal weight, at most 10,000.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> top = df.select(pm.gains_table("y", "p", n_bins=4)).item()[0]
    >>> top["lower"], top["count"], top["lift"], top["gain"]
    (0.8, 1, 2.0, 0.5)
    """
    n_bins = options.whole("gains_table", "n_bins", n_bins, 1, MAX_BINS)
    given, cuts = label_options("gains_table", pos_label), checked_edges("gains_table", edges)

    def bins(cut: Cut, dtype: pl.DataType) -> pl.Expr:
        ahead = cut.fp_above / cut.negatives
        # A share that is exactly on an edge can fall short of it by rounding.
        number = (ahead * (n_bins * (1 + 1e-12)) + 1).floor().clip(upper_bound=n_bins)
        if cuts is not None:
            number = 1 + pl.sum_horizontal(cut.score <= x for x in rounded_edges(cuts, dtype))
        return record(bin=number, score=cut.score, flagged=cut.fp, tp=cut.tp)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        gains, dtype = Gains.of(inputs, rows, given), inputs.dtype("y_pred")
        is_whole = inputs.dtype("y_true").is_integer() or not may_be_amount(inputs, given)
        first, last = (item("bin").ne_missing(item("bin").shift(by)) for by in (1, -1))
        ends = record(
            upper=item("score").filter(first),
            **{name: item(name).filter(last) for name in ("bin", "score", "flagged", "tp")},
        )
        count, found = (item(x) - item(x).shift(fill_value=0.0) for x in ("flagged", "tp"))
        entry = record(
            bin=item("bin").cast(pl.Int64, strict=False),  # A bad weight has its own error.
            lower=item("score"),
            upper=item("upper"),
            count=rows.as_count(count),
            positives=rows.as_count(found) if is_whole else found,
            rate=found / count,
            lift=found / count / (item("tp").last() / item("flagged").last()),
            gain=item("tp") / item("tp").last(),
        )
        table = gains.at_each_score(lambda cut: bins(cut, dtype)).list.eval(ends).list.eval(entry)
        return Stat(rows.scope.bind(table)).null_if(~rows.any(gains.amount > 0))

    return formula


@metric("curves", better=None, bounds=(None, None), streams=True, shape="table")
def calibration_curve(
    y_true: Truth,
    y_pred: Probability,
    *,
    n_bins: int = 10,
    strategy: Strategy = "uniform",
    edges: Sequence[float] | None = None,
    pos_label: Label | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Reliability diagram: List of Struct {lower, upper, predicted, observed, count}.

    It has a point for each bin that holds rows. The bins are those of `ece`, which sums the curve
    up in one number, and it streams where that does. With strategy="quantile" or `edges`, the truth
    may also be an amount of 0 or more, with its predicted mean. Null with no rows or a NaN.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.calibration_curve("y", "p", n_bins=2)).item()[1]
    {'lower': 0.5, 'upper': 1.0, 'predicted': 0.8, 'observed': 1.0, 'count': 1}
    """
    asked = Bins.checked("calibration_curve", n_bins, strategy, edges)
    given = label_options("calibration_curve", pos_label, labels)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        is_amount = may_be_amount(inputs, given)
        p, y, dtype = read_expectation(inputs, given)
        if is_amount and strategy == "uniform" and edges is None:
            inputs.reject((p > 1) & p.is_not_nan(), "y_pred", _NO_PROBABILITY)
        table = asked.for_dtype(dtype).table(rows, p, y, is_amount=is_amount)
        means = (item(name) / item("weight") for name in ("predicted", "observed"))
        point = pl.struct(item("lower"), item("upper"), *means, count=rows.as_count(item("weight")))
        return Stat.of_table(rows.scope.bind(table.list.eval(point)))

    return formula


def _cheapest(inputs: Inputs, rows: Rows, given: LabelOptions) -> Stat:
    """Only a positive's score, or inf, can be the highest of the cheapest thresholds."""
    ordering, costs = order_scores(inputs, rows, given), Costs.read(inputs)
    actual = is_positive(inputs, "y_true", given)
    per_fp, per_fn = costs.fp, costs.fn
    if not all(inputs.columns[name].is_literal for name in ("cost_fp", "cost_fn")):
        sides = ordering.positive, ordering.negative
        ordering = RowOrdering.of(
            rows.scope, ordering.pos.key, *sides, rows.weighted(costs.if_wrong(actual))
        )
        per_fp = per_fn = ONE

    def point(cut: Cut) -> pl.Expr:
        cost = per_fp * cut.fp + per_fn * (cut.positives - cut.tp)
        return record(threshold=cut.score, value=cost)

    # Even a threshold of inf flags a score of inf.
    at_inf = rows.sum(costs.incurred(actual, inputs.bounded("y_pred") == math.inf)).expr
    start = record(threshold=pl.lit(math.inf), value=at_inf)
    points = pl.concat_list(start, ordering.at_each_of(ordering.pos, point))
    # Equal sums can differ in their last bits.
    is_best = item("value") <= item("value").min() + 1e-14 * item("value").first()
    best = rows.scope.bind(points.list.agg(pl.element().filter(is_best).first()))
    per_row = best.struct.field("value") / rows.total.expr
    found = record(threshold=best.struct.field("threshold"), value=per_row)
    too_large = rows.sum(costs.if_wrong(actual)).expr.is_infinite()
    return Stat(found).null_if(rows.size == 0).refused_if(too_large, overflow(inputs.metric))


@metric(
    "scores",
    better=None,
    bounds=(None, None),
    streams=False,
    shape="record",
    nan_record=pl.struct(threshold=math.nan, value=math.nan),
)
def best_threshold(
    y_true: Truth,
    y_pred: Score,
    *,
    metric: Literal["f1", "mcc", "youden", "accuracy", "cost"] = "f1",
    cost_fp: Input | None = None,
    cost_fn: Input | None = None,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """The score that, used as `threshold`, gives the best `metric`: Struct {threshold, value}.

    If several thresholds are equally good, it takes the highest. Null with one class, except for
    "cost", whose threshold is inf where it is cheapest to flag nothing. The value is optimistic,
    since the threshold was tuned on these rows: score it on other rows, say with `f1`.

    Parameters
    ----------
    metric
        What to make highest: "f1", "mcc", "youden" (TPR - FPR) or "accuracy". Or "cost", to make
        `expected_cost` lowest.
    cost_fp
        For "cost", what it costs to flag a negative: a number or a column, at least 0. A null
        leaves the row out, so write 0 where a cost does not apply.
    cost_fn
        For "cost", what it costs to miss a positive, in the same way.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.best_threshold("y", "p")).item()
    {'threshold': 0.35, 'value': 0.8}
    """
    options.one_of("best_threshold", "metric", metric, [*_CRITERIA, "cost"])
    given = label_options("best_threshold", pos_label)
    if metric == "cost":
        check_costs("best_threshold", cost_fp=cost_fp, cost_fn=cost_fn)
        return WithCosts(lambda inputs, rows: _cheapest(inputs, rows, given), given)
    if cost_fp is not None or cost_fn is not None:
        raise ValueError(f'best_threshold: {metric!r} takes no costs. Pass metric="cost".')

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        ordering = order_scores(inputs, rows, given)
        points = ordering.at_each_score(
            lambda cut: pl.struct(threshold=cut.score, value=_CRITERIA[metric](cut))
        )
        # Equal fractions can differ in their last bit.
        is_best = item("value") >= item("value").max() - 1e-14
        best = Stat(rows.scope.bind(points.list.agg(pl.element().filter(is_best).first())))
        return best.null_if(~rows.any(ordering.positive) | ~rows.any(ordering.negative))

    return formula
