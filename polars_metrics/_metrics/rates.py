"""Rates of one class against the rest, and their averages over classes."""

from collections.abc import Callable, Sequence
from typing import Literal

import polars as pl

from polars_metrics._blocks.classes import Classes, count_classes
from polars_metrics._blocks.counts import Counts, count_positives
from polars_metrics._blocks.labels import (
    Label,
    LabelOptions,
    binary_pair,
    label_options,
    label_pair,
)
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    PredictedLabel,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat

Average = Literal["binary", "macro", "micro", "weighted"]


def precision_of(c: Counts) -> Stat:
    return c.tp.share_of(c.tp + c.fp)


def recall_of(c: Counts) -> Stat:
    return c.tp.share_of(c.tp + c.fn)


def fbeta_of(c: Counts, beta: float = 1.0) -> Stat:
    hits = (1 + beta**2) * c.tp
    return (hits / (hits + beta**2 * c.fn + c.fp)).out_of(c.tp + c.fn + c.fp)


def mean_rate(
    classes: Classes,
    rate: Callable[[Counts], Stat],
    weight: Callable[[Counts], Stat],
    *,
    is_plain: bool,
) -> Stat:
    """The weighted mean of a rate over the classes, with 0/0 as 0."""
    whole = classes.sum(weight)

    def denominator(c: Counts) -> Stat:
        found = rate(c).denominator
        assert found is not None
        return found

    def step(one: pl.Expr) -> pl.Expr:
        # The most that a row can do is in the class with the fewest rows for its weight.
        sizes = (classes.each(denominator) / one).list.eval(pl.element().clip(1))
        largest = (classes.each(weight) / sizes).list.max() / whole.expr
        # With one class in the truth, the first row of another would decide half of a plain mean.
        is_alone = classes.sum(lambda c: c.in_truth).expr < 2
        return pl.when(is_alone).then(largest.clip(0.5)).otherwise(largest) if is_plain else largest

    mean = classes.sum(lambda c: weight(c) * rate(c).or_zero()) / whole
    return mean.told(step=step, averages_classes=is_plain)


def _likelihood_ratio(given: LabelOptions, *, predicted: bool) -> Formula:
    """How much likelier a prediction is for a positive than for a negative."""

    def ratio(c: Counts) -> Stat:
        of_negatives = c.cell(False, predicted) / (c.fp + c.tn)
        per_positive = 1 / ((c.tp + c.fn) * of_negatives)
        value = c.cell(True, predicted) / (c.tp + c.fn) / of_negatives
        return value.told(step=lambda one: one * per_positive.expr)

    return _averaged(ratio, "binary", given)


def _averaged(rate: Callable[[Counts], Stat], average: Average, given: LabelOptions) -> Formula:
    options.one_of(given.caller, "average", average, ("binary", "macro", "micro", "weighted"))

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if average == "binary":
            return rate(count_positives(rows, binary_pair(inputs, given)))
        classes = count_classes(rows, label_pair(inputs, given))
        if average == "micro":
            pooled = rate(Counts(lambda a, p: classes.sum(lambda c: c.seen * c.cell(a, p))))
            return pooled.as_proportion(None)  # No proportion: a row counts for every class.

        def weight(c: Counts) -> Stat:
            return c.seen if average == "macro" else c.tp + c.fn

        return mean_rate(classes, rate, weight, is_plain=average == "macro")

    return formula


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def precision(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Share of predicted positives that are right: TP / (TP + FP).

    Null if nothing is predicted positive. It ignores misses: prefer `f1` to count them too.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 0, 0]})
    >>> df.select(pm.precision("y", "yhat")).item()
    1.0
    """
    given = label_options("precision", pos_label, labels, threshold)
    return _averaged(precision_of, average, given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def recall(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Share of positives that are found (sensitivity): TP / (TP + FN).

    Null with no positives. It ignores false alarms: prefer `f1` to count them too.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 0, 0]})
    >>> df.select(pm.recall("y", "yhat")).item()
    0.667
    """
    given = label_options("recall", pos_label, labels, threshold)
    return _averaged(recall_of, average, given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def specificity(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Share of negatives that are cleared: TN / (TN + FP).

    Null with no negatives. It is near 1 whenever positives are rare: prefer `precision` there.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 0, 0]})
    >>> df.select(pm.specificity("y", "yhat")).item()
    1.0
    """
    given = label_options("specificity", pos_label, labels, threshold)
    return _averaged(lambda c: c.tn.share_of(c.tn + c.fp), average, given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def npv(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Negative predictive value: TN / (TN + FN).

    Null if nothing is predicted negative. It moves with the share of positives: prefer
    `negative_likelihood_ratio` to compare segments.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 0, 0]})
    >>> df.select(pm.npv("y", "yhat")).item()
    0.667
    """
    given = label_options("npv", pos_label, labels, threshold)
    return _averaged(lambda c: c.tn.share_of(c.tn + c.fn), average, given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def f1(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Harmonic mean of precision and recall: 2 TP / (2 TP + FP + FN).

    Null with no positive in truth or prediction. It ignores true negatives: prefer `mcc` if both
    classes matter.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "b", "c"], "yhat": ["a", "b", "b", "c"]})
    >>> df.select(pm.f1("y", "yhat", average="macro")).item()
    0.778
    """
    given = label_options("f1", pos_label, labels, threshold)
    return _averaged(fbeta_of, average, given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def fbeta(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    beta: float,
    average: Average = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """F score that values recall `beta` times as much as precision.

    With b = beta^2, it is (1 + b) TP / ((1 + b) TP + b FN + FP). Null with no positive in truth
    or prediction. For beta = 1, use `f1`.

    Parameters
    ----------
    beta
        How many times as much recall matters as precision.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 0, 0]})
    >>> df.select(pm.fbeta("y", "yhat", beta=2)).item()
    0.714
    """
    beta = options.real("fbeta", "beta", beta, 0, 1e100, "[]")
    given = label_options("fbeta", pos_label, labels, threshold)
    return _averaged(lambda c: fbeta_of(c, beta), average, given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def jaccard(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Intersection over union of the positives: TP / (TP + FP + FN).

    Null with no positive in truth or prediction. It ranks models as `f1` does, which is the more
    common choice outside image segmentation.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 0, 0]})
    >>> df.select(pm.jaccard("y", "yhat")).item()
    0.667
    """
    given = label_options("jaccard", pos_label, labels, threshold)
    return _averaged(lambda c: c.tp.share_of(c.tp + c.fp + c.fn), average, given)


@metric("labels", better="higher", bounds=(0, None), streams=True)
def positive_likelihood_ratio(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Factor by which a positive prediction raises the odds: recall / (1 - specificity).

    Null with one class or no false positives. It does not depend on the share of positives; use
    `precision` for the chance that an alarm is right.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 1, 0]})
    >>> df.select(pm.positive_likelihood_ratio("y", "yhat")).item()
    1.333
    """
    given = label_options("positive_likelihood_ratio", pos_label, labels, threshold)
    return _likelihood_ratio(given, predicted=True)


@metric("labels", better="lower", bounds=(0, None), streams=True)
def negative_likelihood_ratio(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Factor by which a negative prediction lowers the odds: (1 - recall) / specificity.

    Null with one class or no true negatives. It does not depend on the share of positives; use
    `npv` for the chance that an all-clear is right.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 1, 0]})
    >>> df.select(pm.negative_likelihood_ratio("y", "yhat")).item()
    0.667
    """
    given = label_options("negative_likelihood_ratio", pos_label, labels, threshold)
    return _likelihood_ratio(given, predicted=False)
