"""Curves over all thresholds, as a List of Struct for each group, and the best threshold."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import polars as pl

from polars_metrics._blocks.bins import Bins, Strategy
from polars_metrics._blocks.class_scores import order_scores, read_forecast
from polars_metrics._blocks.labels import Label, LabelOptions, label_options
from polars_metrics._blocks.ordering import Cut
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    Probability,
    Score,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item
from polars_metrics._core.stat import Stat


def _curve(
    point: Callable[[Cut], pl.Expr],
    given: LabelOptions,
    max_points: int | None,
    *,
    start: pl.Expr | None = None,
    needs_negatives: bool = False,
) -> Formula:
    most = None if max_points is None else options.whole(given.caller, "max_points", max_points, 2)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        ordering = order_scores(inputs, rows, given)
        is_defined = rows.any(ordering.positive)
        if needs_negatives:
            is_defined &= rows.any(ordering.negative)
        points = ordering.at_each_score(point)
        if start is not None:
            points = points.list.eval(start.append(pl.element()))
        if most is not None:
            points = points.list.eval(pl.element().gather(_evenly_spaced(pl.element().len(), most)))
        return Stat(rows.scope.bind(points)).null_if(~is_defined)

    return formula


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
        fpr, tpr = cut.fp / cut.negatives, cut.tp / cut.positives
        return pl.struct(threshold=cut.score, fpr=fpr, tpr=tpr)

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
        precision, recall = cut.tp / (cut.tp + cut.fp), cut.tp / cut.positives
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

    At each distinct score, descending, `share` of the rows holds `gain` of the positives.
    Null with no positives or a NaN. For one cut, use `lift`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.gain_curve("y", "p")).item()[0]
    {'threshold': 0.8, 'share': 0.25, 'gain': 0.5, 'lift': 2.0}
    """

    def point(cut: Cut) -> pl.Expr:
        share, gain = (cut.tp + cut.fp) / (cut.positives + cut.negatives), cut.tp / cut.positives
        return pl.struct(threshold=cut.score, share=share, gain=gain, lift=gain / share)

    given = label_options("gain_curve", pos_label)
    return _curve(point, given, max_points)


@metric("curves", better=None, bounds=(None, None), streams=True, shape="table")
def calibration_curve(
    y_true: Truth,
    y_pred: Probability,
    *,
    n_bins: int = 10,
    strategy: Strategy = "uniform",
    pos_label: Label | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Reliability diagram: List of Struct {lower, upper, predicted, observed, count}.

    It has a point for each bin that holds rows. The bins are those of `ece`, which sums the curve
    up in one number, and it streams where that does. Null with no rows or a NaN.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.calibration_curve("y", "p", n_bins=2)).item()[1]
    {'lower': 0.5, 'upper': 1.0, 'predicted': 0.8, 'observed': 1.0, 'count': 1}
    """
    asked = Bins.checked("calibration_curve", n_bins, strategy)
    given = label_options("calibration_curve", pos_label, labels)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        p, came_true, dtype = read_forecast(inputs, given)
        table = asked.for_dtype(dtype).table(rows, p, came_true)
        means = (item(name) / item("weight") for name in ("predicted", "observed"))
        point = pl.struct(item("lower"), item("upper"), *means, count=rows.as_count(item("weight")))
        return Stat.of_table(rows.scope.bind(table.list.eval(point)))

    return formula


@metric("scores", better=None, bounds=(None, None), streams=False, shape="record")
def best_threshold(
    y_true: Truth,
    y_pred: Score,
    *,
    metric: Literal["f1", "mcc", "youden", "accuracy"] = "f1",
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """The score that, used as `threshold`, gives the highest `metric`: Struct {threshold, value}.

    Among equals it takes the highest. Null with one class.
    The value flatters, being tuned on these rows: score the threshold on others, say with `f1`.

    Parameters
    ----------
    metric
        What to make highest: "f1", "mcc", "youden" (TPR - FPR) or "accuracy".

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.best_threshold("y", "p")).item()
    {'threshold': 0.35, 'value': 0.8}
    """
    options.one_of("best_threshold", "metric", metric, _CRITERIA)
    given = label_options("best_threshold", pos_label)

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
