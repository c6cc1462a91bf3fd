"""Tables by class, as a List of Struct for each group."""

from collections.abc import Sequence

import polars as pl

from polars_metrics._blocks.labels.declared import Label, label_options
from polars_metrics._blocks.labels.label_pairs import label_pair
from polars_metrics._blocks.labels.label_sets import (
    WithLabelSets,
    is_multilabel,
    label_table,
    read_label_sets,
)
from polars_metrics._blocks.labels.tallied import TABLE_COUNTS, class_table, confusion_cells
from polars_metrics._core.columns import Input
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    PredictedLabel,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item
from polars_metrics._core.stat import Stat
from polars_metrics._metrics.rates import fbeta_of, precision_of, recall_of


@metric("labels", better=None, bounds=(None, None), streams=False, shape="table")
def confusion_matrix(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Count of each pair of labels that occurs: List of Struct {actual, predicted, count}.

    The pairs are in the order of the classes. Null with no rows or with a NaN.
    For two classes, `true_positives` and the other three counts give the same numbers, and stream.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a"], "yhat": ["b", "b"]})
    >>> df.select(pm.confusion_matrix("y", "yhat")).item().to_list()
    [{'actual': 'a', 'predicted': 'b', 'count': 2}]
    """
    given = label_options("confusion_matrix", pos_label, labels, threshold)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        pair = label_pair(inputs, given)
        actual, predicted = item("actual"), item("predicted")
        cell = pl.struct(actual, predicted, count=rows.as_count(item("weight")))
        in_order = cell.sort_by(pl.struct(row=pair.position(actual), col=pair.position(predicted)))
        return Stat.of_table(
            rows.scope.bind(rows.scope.hold(confusion_cells(rows, pair)).list.eval(in_order))
        )

    return formula


@metric("labels", better=None, bounds=(None, None), streams=False, shape="table")
def class_report(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Scores of each class seen: List of Struct {label, precision, recall, f1, support}.

    A ratio of 0/0 is null. The whole is null with no rows or with a NaN.
    For one number, use `f1` with `average`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a"], "yhat": ["a", "b"]})
    >>> df.select(pm.class_report("y", "yhat")).item()[0]
    {'label': 'a', 'precision': 1.0, 'recall': 0.5, 'f1': 0.667, 'support': 2}
    """
    given = label_options("class_report", pos_label, labels, threshold)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        label, c = item("label"), TABLE_COUNTS
        if is_multilabel(inputs):
            sets = read_label_sets(inputs, given)
            table, order = label_table(rows, sets), label
            label = label if sets.classes is None else pl.lit(list(sets.classes)).list.get(label)
        else:
            pair = label_pair(inputs, given)
            table, order = rows.scope.hold(class_table(rows, pair)), pair.position(label)
        line = pl.struct(
            label=label,
            precision=precision_of(c).expr,
            recall=recall_of(c).expr,
            f1=fbeta_of(c).expr,
            support=rows.as_count((c.tp + c.fn).expr),
        )
        report = Stat.of_table(rows.scope.bind(table.list.eval(line.sort_by(order))))
        return report.null_if(rows.size == 0) if is_multilabel(inputs) else report

    return WithLabelSets(formula)
