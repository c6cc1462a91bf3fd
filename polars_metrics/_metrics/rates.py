"""Rates of one class against the rest, and their averages over classes."""

from collections.abc import Sequence

from polars_metrics._blocks.labels.averages import (
    Average,
    MultilabelAverage,
    averaged,
    averaged_or_multilabel,
)
from polars_metrics._blocks.labels.counts import Counts
from polars_metrics._blocks.labels.declared import Label, LabelOptions, label_options
from polars_metrics._blocks.labels.label_pairs import binary_pair
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    PredictedLabel,
    Truth,
)
from polars_metrics._core.stat import Stat


def precision_of(c: Counts) -> Stat:
    return c.tp.share_of(c.tp + c.fp)


def recall_of(c: Counts) -> Stat:
    return c.tp.share_of(c.tp + c.fn)


def fbeta_of(c: Counts, beta: float = 1.0) -> Stat:
    hits = (1 + beta**2) * c.tp
    return (hits / (hits + beta**2 * c.fn + c.fp)).out_of(c.tp + c.fn + c.fp)


def _likelihood_ratio(given: LabelOptions, *, predicted: bool) -> Formula:
    """How much likelier a prediction is for a positive than for a negative."""

    def ratio(c: Counts) -> Stat:
        of_negatives = c.cell(False, predicted) / (c.fp + c.tn)
        per_positive = 1 / ((c.tp + c.fn) * of_negatives)
        value = c.cell(True, predicted) / (c.tp + c.fn) / of_negatives
        return value.with_evidence(step=lambda row_weight: row_weight * per_positive.expr)

    return averaged(ratio, "binary", given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def precision(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: MultilabelAverage = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    classes: Sequence[Label] | None = None,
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
    given = label_options("precision", pos_label, labels, threshold, classes)
    return averaged_or_multilabel(precision_of, average, given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def recall(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: MultilabelAverage = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    classes: Sequence[Label] | None = None,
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
    given = label_options("recall", pos_label, labels, threshold, classes)
    return averaged_or_multilabel(recall_of, average, given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def specificity(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    classes: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Share of negatives that are cleared: TN / (TN + FP).

    Null with no negatives. Where positives are rare, it can be near 1 while most alarms are false:
    prefer `precision` there.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 0, 0]})
    >>> df.select(pm.specificity("y", "yhat")).item()
    1.0
    """
    given = label_options("specificity", pos_label, labels, threshold, classes)
    return averaged(lambda c: c.tn.share_of(c.tn + c.fp), average, given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def npv(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    classes: Sequence[Label] | None = None,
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
    given = label_options("npv", pos_label, labels, threshold, classes)
    return averaged(lambda c: c.tn.share_of(c.tn + c.fn), average, given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def f1(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: MultilabelAverage = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    classes: Sequence[Label] | None = None,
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
    given = label_options("f1", pos_label, labels, threshold, classes)
    return averaged_or_multilabel(fbeta_of, average, given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def fbeta(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    beta: float,
    average: MultilabelAverage = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    classes: Sequence[Label] | None = None,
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
    given = label_options("fbeta", pos_label, labels, threshold, classes)
    return averaged_or_multilabel(lambda c: fbeta_of(c, beta), average, given)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def jaccard(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: MultilabelAverage = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    classes: Sequence[Label] | None = None,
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
    given = label_options("jaccard", pos_label, labels, threshold, classes)
    return averaged_or_multilabel(lambda c: c.tp.share_of(c.tp + c.fp + c.fn), average, given)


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


@metric("labels", better="lower", bounds=(0, 1), streams=True)
def false_positive_rate(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    classes: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Share of negatives that are flagged: FP / (FP + TN), which is 1 - `specificity`.

    Null with no negatives. For the share of the flags that are wrong, use `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 1, 0]})
    >>> df.select(pm.false_positive_rate("y", "yhat")).item()
    0.5
    """
    given = label_options("false_positive_rate", pos_label, labels, threshold, classes)
    return averaged(lambda c: c.fp.share_of(c.fp + c.tn), average, given)


@metric("labels", better="lower", bounds=(0, 1), streams=True)
def false_negative_rate(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    average: Average = "binary",
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    classes: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Share of positives that are missed: FN / (FN + TP), which is 1 - `recall`.

    Null with no positives. Flagging everything scores 0: read it beside `false_positive_rate`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 1, 0]})
    >>> df.select(pm.false_negative_rate("y", "yhat")).item()
    0.333
    """
    given = label_options("false_negative_rate", pos_label, labels, threshold, classes)
    return averaged(lambda c: c.fn.share_of(c.fn + c.tp), average, given)


@metric("labels", better=None, bounds=(0, 1), streams=True, needs_truth=False)
def selection_rate(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Share of rows that are predicted positive: (TP + FP) / all.

    Null with no rows.

    Parameters
    ----------
    y_true
        The truth, which only tells what the classes are. A row counts even where it is null.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 1, 0]})
    >>> df.select(pm.selection_rate("y", "yhat")).item()
    0.6
    """
    given = label_options("selection_rate", pos_label, labels, threshold)
    return lambda inputs, rows: rows.proportion(
        binary_pair(inputs, given).predicted.alias("predicted=1")
    )
