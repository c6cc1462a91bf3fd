"""The four cells of a binary confusion matrix."""

from collections.abc import Sequence

from polars_metrics._blocks.labels.counts import count_positives
from polars_metrics._blocks.labels.declared import Label, LabelOptions, label_options
from polars_metrics._blocks.labels.label_pairs import binary_pair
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


def _cell(given: LabelOptions, *, actual: bool, predicted: bool) -> Formula:
    def formula(inputs: Inputs, rows: Rows) -> Stat:
        count = count_positives(rows, binary_pair(inputs, given)).cell(actual, predicted)
        return count.with_evidence(step=lambda row_weight: row_weight)

    return formula


@metric("labels", better="higher", bounds=(0, None), streams=True, shape="count")
def true_positives(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Number of positives that are predicted positive.

    Int64, or Float64 with weights; 0 with no rows, and null if a row holds NaN.
    To compare groups of different sizes, prefer a rate such as `recall`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 0, 0]})
    >>> df.select(pm.true_positives("y", "yhat")).item()
    2
    """
    given = label_options("true_positives", pos_label, labels, threshold)
    return _cell(given, actual=True, predicted=True)


@metric("labels", better="lower", bounds=(0, None), streams=True, shape="count")
def false_positives(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Number of negatives that are predicted positive.

    Int64, or Float64 with weights; 0 with no rows, and null if a row holds NaN.
    To compare groups of different sizes, prefer a rate such as `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 0, 0]})
    >>> df.select(pm.false_positives("y", "yhat")).item()
    0
    """
    given = label_options("false_positives", pos_label, labels, threshold)
    return _cell(given, actual=False, predicted=True)


@metric("labels", better="higher", bounds=(0, None), streams=True, shape="count")
def true_negatives(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Number of negatives that are predicted negative.

    Int64, or Float64 with weights; 0 with no rows, and null if a row holds NaN.
    To compare groups of different sizes, prefer a rate such as `specificity`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 0, 0]})
    >>> df.select(pm.true_negatives("y", "yhat")).item()
    2
    """
    given = label_options("true_negatives", pos_label, labels, threshold)
    return _cell(given, actual=False, predicted=False)


@metric("labels", better="lower", bounds=(0, None), streams=True, shape="count")
def false_negatives(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Number of positives that are predicted negative.

    Int64, or Float64 with weights; 0 with no rows, and null if a row holds NaN.
    To compare groups of different sizes, prefer a rate such as `recall`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 0, 0]})
    >>> df.select(pm.false_negatives("y", "yhat")).item()
    1
    """
    given = label_options("false_negatives", pos_label, labels, threshold)
    return _cell(given, actual=True, predicted=False)
