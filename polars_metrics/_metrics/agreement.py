"""Agreement between true and predicted labels, for any number of classes."""

from collections.abc import Callable, Sequence
from typing import Literal

import polars as pl

from polars_metrics._blocks.labels.averages import mean_rate
from polars_metrics._blocks.labels.classes import Classes, count_classes
from polars_metrics._blocks.labels.declared import Label, LabelOptions, label_options
from polars_metrics._blocks.labels.label_pairs import label_pair, ordinal_pair
from polars_metrics._blocks.labels.label_sets import (
    WithLabelSets,
    how_many_labels,
    is_multilabel,
    read_label_sets,
)
from polars_metrics._blocks.moments import spread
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
from polars_metrics._core.stat import ONE, Stat
from polars_metrics._metrics.rates import recall_of


def _of_classes(formula: Callable[[Classes], Stat], given: LabelOptions) -> Formula:
    return lambda inputs, rows: formula(count_classes(rows, label_pair(inputs, given)))


def _balanced_accuracy(classes: Classes) -> Stat:
    return mean_rate(classes, recall_of, lambda c: c.in_truth, is_of_seen=True)


def mcc_of(classes: Classes) -> Stat:
    covariance = classes.sum(lambda c: c.tp * c.tn - c.fp * c.fn)
    of_truth = classes.sum(lambda c: (c.tp + c.fn) * (c.tn + c.fp))
    of_prediction = classes.sum(lambda c: (c.tp + c.fp) * (c.tn + c.fn))
    # Two ratios, since the product of two tiny weighted sums would underflow.
    mcc = covariance / of_truth * (of_truth / of_prediction).sqrt()
    spreads = of_truth.expr.sqrt() * of_prediction.expr.sqrt()

    def step(row_weight: pl.Expr) -> pl.Expr:
        size = classes.sum(lambda c: c.tp + c.fn).expr
        return row_weight * size / spreads * _rarity(spreads / size / size)

    return mcc.with_evidence(step=step)


def _rarity(by_chance: pl.Expr) -> pl.Expr:
    """From 1 to 2. Where chance seldom disagrees, one row moves that baseline a lot too."""
    return (2 - 2 * by_chance).clip(1)


def _kappa(observed: Stat, by_chance: Stat, size: Stat, worst_miss: Callable[[], pl.Expr]) -> Stat:
    """From the mean disagreement, and what that would be for independent raters."""

    def step(row_weight: pl.Expr) -> pl.Expr:
        share = by_chance.expr / worst_miss()
        return row_weight / size.expr / share * _rarity(share)

    return (1 - observed / by_chance).with_evidence(step=step)


def _largest(rows: Rows, distance: pl.Expr) -> pl.Expr:
    """The largest distance seen, or one class if the agreement is perfect."""
    return rows.max(distance).replace(0.0, 1.0)


def _plain_kappa(classes: Classes) -> Stat:
    by_chance = classes.sum(lambda c: (c.tp + c.fn) * (c.tn + c.fn))
    size = classes.sum(lambda c: c.tp + c.fn)
    return _kappa(classes.sum(lambda c: c.fn) / size, by_chance / size / size, size, lambda: ONE)


def _linear_kappa(inputs: Inputs, rows: Rows, given: LabelOptions) -> Stat:
    pair = ordinal_pair(inputs, given)
    distance = (pair.actual - pair.predicted).alias("distance").abs()
    by_chance = count_classes(rows, pair).disagreement() / rows.total / rows.total
    return _kappa(rows.mean(distance), by_chance, rows.total, lambda: _largest(rows, distance))


def _quadratic_kappa(inputs: Inputs, rows: Rows, given: LabelOptions, *, real: bool) -> Stat:
    pair = ordinal_pair(inputs, given, real=real)
    actual, predicted = pair.actual.alias("actual"), pair.predicted.alias("predicted")
    distance = (actual - predicted).alias("distance")
    by_chance = spread(inputs, rows, actual, predicted, plus=rows.mean(distance) ** 2)
    return _kappa(
        rows.mean(distance**2), by_chance, rows.total, lambda: _largest(rows, distance**2)
    )


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def accuracy(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Share of rows whose label is right. With many labels in a row, all must be right.

    Null with no rows. Always predicting the common class scores well: prefer `balanced_accuracy`
    or `mcc` where classes are uneven.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "b", "c"], "yhat": ["a", "b", "b", "c"]})
    >>> df.select(pm.accuracy("y", "yhat")).item()
    0.75
    """
    given = label_options("accuracy", pos_label, labels, threshold)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if is_multilabel(inputs):
            _, wrong, missed = read_label_sets(inputs, given).sizes()
            return rows.proportion((wrong + missed == 0).alias("right"))
        pair = label_pair(inputs, given)
        return rows.proportion((pair.actual == pair.predicted).alias("right"))

    return WithLabelSets(formula)


@metric("labels", better="lower", bounds=(0, 1), streams=True)
def hamming_loss(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Share of the labels of a row that are wrong, on average: (FP + FN) / (rows * labels).

    Lists need all their labels declared, by `labels` or as Enums. For single labels it is
    1 - `accuracy`. Null with no rows. Predicting no label at all scores well where each is rare:
    prefer `f1` there.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [["a", "b"], []], "yhat": [["a"], []]})
    >>> df.select(pm.hamming_loss("y", "yhat", labels=["a", "b"])).item()
    0.25
    """
    given = label_options("hamming_loss", pos_label, labels, threshold)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if not is_multilabel(inputs):
            pair = label_pair(inputs, given)
            return rows.proportion((pair.actual != pair.predicted).alias("wrong"))
        sets = read_label_sets(inputs, given)
        _, wrong, missed = sets.sizes()
        return rows.mean((wrong + missed).alias("wrong")) / Stat.constant(
            how_many_labels(inputs, sets)
        )

    return WithLabelSets(formula)


@metric("labels", better="higher", bounds=(0, 1), streams=True)
def balanced_accuracy(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Mean recall over the classes in the group's truth.

    Null with no rows. A class with few rows makes it noisy: prefer `mcc` there.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "b", "c"], "yhat": ["a", "b", "b", "c"]})
    >>> df.select(pm.balanced_accuracy("y", "yhat")).item()
    0.833
    """
    given = label_options("balanced_accuracy", pos_label, labels, threshold)
    return _of_classes(_balanced_accuracy, given)


@metric("labels", better="higher", bounds=(-1, 1), streams=True)
def mcc(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Matthews correlation between truth and prediction, for two classes or many.

    For two: (TP * TN - FP * FN) / sqrt((TP + FP) (TP + FN) (TN + FP) (TN + FN)).
    Read it as a correlation: 1 is perfect, 0 is chance, and -1 is always wrong. It is high only
    if all four cells are good, however uneven the classes. Null if the truth or the prediction
    has one class. For ordered classes, prefer `qwk`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 0, 0], "yhat": [1, 1, 0, 0, 0]})
    >>> df.select(pm.mcc("y", "yhat")).item()
    0.667
    """
    given = label_options("mcc", pos_label, labels, threshold)
    return _of_classes(mcc_of, given)


@metric("labels", better="higher", bounds=(-1, 1), streams=True)
def cohen_kappa(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    weighting: Literal["linear", "quadratic"] | None = None,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Agreement beyond chance: 1 - disagreement / the disagreement of independent raters.

    Null if the truth and the prediction hold only one class, the same in both. For uneven classes
    without an order, prefer `mcc`.

    Parameters
    ----------
    weighting
        A disagreement counts as 1 (None), as the distance between the classes ("linear") or as its
        square ("quadratic"). `qwk` says what the distance is.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "b", "c"], "yhat": ["a", "b", "b", "c"]})
    >>> df.select(pm.cohen_kappa("y", "yhat")).item()
    0.636
    """
    options.one_of("cohen_kappa", "weighting", weighting, (None, "linear", "quadratic"))
    given = label_options("cohen_kappa", pos_label, labels, threshold)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if weighting == "quadratic":
            return _quadratic_kappa(inputs, rows, given, real=False)
        if weighting == "linear":
            return _linear_kappa(inputs, rows, given)
        return _plain_kappa(count_classes(rows, label_pair(inputs, given)))

    return formula


@metric("labels", better="higher", bounds=(-1, 1), streams=True)
def qwk(
    y_true: Truth,
    y_pred: PredictedLabel,
    *,
    pos_label: Label | None = None,
    threshold: Input | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Quadratic weighted kappa: 1 - MSE / (var(y) + var(yhat) + (mean(y) - mean(yhat))^2).

    1 is perfect and 0 is chance; 0.85 and up is very good. The distance between two numbers, which
    may be fractional, is their difference. For an Enum, or with `labels`, it is the difference of
    their positions. Null if both are the same constant. For classes without an order, use `mcc`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 3] * 3, "yhat": [2, 1, 2, 1, 2, 3, 3, 1, 2]})
    >>> df.select(pm.qwk("y", "yhat")).item()
    0.182
    """
    given = label_options("qwk", pos_label, labels, threshold)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        return _quadratic_kappa(inputs, rows, given, real=True)

    return formula
