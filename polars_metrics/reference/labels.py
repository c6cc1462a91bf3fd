"""Twins of the label metrics, all from the full confusion matrix."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from polars_metrics.reference._common import (
    Array,
    Table,
    Weights,
    classes_of,
    counted,
    mean,
    nan_if_undefined,
    none_if_undefined,
    of_positive,
    positives,
    require,
    total,
)
from polars_metrics.reference._multilabel import indicators, is_multilabel

Cells = tuple[float, float, float, float]


def _read(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    pos_label: object,
    threshold: ArrayLike | None,
    labels: Sequence[Any] | None,
    weights: Weights,
) -> list[Array]:
    y, p, cut, w = counted(weights, y_true, y_pred, 0 if threshold is None else threshold)
    if p.ndim == 2:
        p = (
            classes_of(y, p, labels)[p.argmax(axis=1)]
            if threshold is None
            else of_positive(y, p, pos_label, labels)
        )
    if threshold is not None:
        return [
            positives(y, pos_label),
            p >= (cut.astype(p.dtype) if p.dtype.kind == "f" else cut),
            w,
        ]
    return [y, p, w] if pos_label is None else [y == pos_label, p == pos_label, w]


def _matrix(y: Array, p: Array, w: Array) -> tuple[list[Any], Array]:
    """The classes seen, and the weight of each (actual, predicted) pair of them."""
    require(len(y) > 0)
    classes = sorted({*y.tolist(), *p.tolist()})
    place = {label: i for i, label in enumerate(classes)}
    matrix = np.zeros((len(classes), len(classes)))
    for actual, predicted, weight in zip(y.tolist(), p.tolist(), w, strict=True):
        matrix[place[actual], place[predicted]] += weight
    return classes, matrix


def _cells(y: Array, p: Array, w: Array, label: object = 1) -> Cells:
    """TP, FP, FN and TN of one class against the rest."""
    a, b = y == label, p == label
    return total(w[a & b]), total(w[~a & b]), total(w[a & ~b]), total(w[~a & ~b])


def _averaged(
    rate: Callable[..., float],
    average: str,
    classes: Sequence[Any] | None,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    pos_label: object,
    threshold: ArrayLike | None,
    labels: Sequence[Any] | None,
    weights: Weights,
) -> float:
    def or_zero(cells: list[Cells]) -> Array:
        return np.nan_to_num([nan_if_undefined(rate)(*one) for one in cells])

    if is_multilabel(y_true):
        names, y, p, w = indicators(y_true, y_pred, threshold, labels, weights)
        y, p = (
            np.array([x[:, names.index(c)] if c in names else 0 * w for c in classes or names]).T
            for x in (y, p)
        )
        if average == "samples":
            held = [i for i in range(len(y)) if y[i].any() or p[i].any()]
            require(held)
            return mean(or_zero([_cells(y[i], p[i], np.ones(y.shape[1])) for i in held]), w[held])
        pairs = zip(y.T, p.T, strict=True)
        cells = [_cells(a, b, w) for a, b in pairs if classes or a.any() or b.any()]
    else:
        y, p, w = _read(y_true, y_pred, pos_label, threshold, labels, weights)
        if average == "binary":
            return rate(*_cells(y, p, w))
        seen = _matrix(y, p, w)[0]
        cells = [_cells(y, p, w, label) for label in classes or seen]
    require(cells)
    if average == "micro":
        return rate(*map(float, np.sum(cells, axis=0)))
    sizes = [1 if average == "macro" else tp + fn for tp, _, fn, _ in cells]
    return mean(or_zero(cells), np.array(sizes))


def _places(classes: list[Any], labels: Sequence[Any] | None) -> list[Any]:
    """Where the classes stand: at their place in `labels`, or else at their own value."""
    if labels is None or isinstance(classes[0], bool):
        return classes
    return [list(labels).index(label) for label in classes]


@nan_if_undefined
def true_positives(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Weight of the positives predicted positive."""
    return _cells(*_read(y_true, y_pred, pos_label, threshold, labels, weights))[0]


@nan_if_undefined
def false_positives(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Weight of the negatives predicted positive."""
    return _cells(*_read(y_true, y_pred, pos_label, threshold, labels, weights))[1]


@nan_if_undefined
def false_negatives(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Weight of the positives predicted negative."""
    return _cells(*_read(y_true, y_pred, pos_label, threshold, labels, weights))[2]


@nan_if_undefined
def true_negatives(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Weight of the negatives predicted negative."""
    return _cells(*_read(y_true, y_pred, pos_label, threshold, labels, weights))[3]


@nan_if_undefined
def precision(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: str = "binary",
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """TP / (TP + FP)."""
    given = y_true, y_pred, pos_label, threshold, labels, weights
    return _averaged(lambda tp, fp, fn, tn: tp / (tp + fp), average, classes, *given)


@nan_if_undefined
def recall(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: str = "binary",
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """TP / (TP + FN)."""
    given = y_true, y_pred, pos_label, threshold, labels, weights
    return _averaged(lambda tp, fp, fn, tn: tp / (tp + fn), average, classes, *given)


@nan_if_undefined
def specificity(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: str = "binary",
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """TN / (TN + FP)."""
    given = y_true, y_pred, pos_label, threshold, labels, weights
    return _averaged(lambda tp, fp, fn, tn: tn / (tn + fp), average, classes, *given)


@nan_if_undefined
def npv(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: str = "binary",
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """TN / (TN + FN)."""
    given = y_true, y_pred, pos_label, threshold, labels, weights
    return _averaged(lambda tp, fp, fn, tn: tn / (tn + fn), average, classes, *given)


@nan_if_undefined
def f1(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: str = "binary",
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """2 TP / (2 TP + FP + FN)."""
    given = y_true, y_pred, pos_label, threshold, labels, weights
    return _averaged(lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn), average, classes, *given)


@nan_if_undefined
def fbeta(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    average: str = "binary",
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """F score that values recall `beta` times as much as precision."""
    given = y_true, y_pred, pos_label, threshold, labels, weights
    return _averaged(
        lambda tp, fp, fn, tn: tp / (tp + (beta**2 * fn + fp) / (1 + beta**2)),
        average,
        classes,
        *given,
    )


@nan_if_undefined
def jaccard(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: str = "binary",
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """TP / (TP + FP + FN)."""
    given = y_true, y_pred, pos_label, threshold, labels, weights
    return _averaged(lambda tp, fp, fn, tn: tp / (tp + fp + fn), average, classes, *given)


@nan_if_undefined
def positive_likelihood_ratio(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """TPR / FPR."""
    tp, fp, fn, tn = _cells(*_read(y_true, y_pred, pos_label, threshold, labels, weights))
    return (tp / (tp + fn)) / (fp / (fp + tn))


@nan_if_undefined
def negative_likelihood_ratio(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """FNR / TNR."""
    tp, fp, fn, tn = _cells(*_read(y_true, y_pred, pos_label, threshold, labels, weights))
    return (fn / (tp + fn)) / (tn / (fp + tn))


@nan_if_undefined
def accuracy(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Share of rows whose label is right."""
    if is_multilabel(y_true):
        _, y, p, w = indicators(y_true, y_pred, threshold, labels, weights)
        return mean((y == p).all(axis=1), w)
    y, p, w = _read(y_true, y_pred, pos_label, threshold, labels, weights)
    return mean(y == p, w)


@nan_if_undefined
def balanced_accuracy(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Mean recall over the classes in the truth."""
    y, p, w = _read(y_true, y_pred, pos_label, threshold, labels, weights)
    recalls = [mean(p[y == label] == label, w[y == label]) for label in np.unique(y)]
    return sum(recalls) / len(recalls)


@nan_if_undefined
def mcc(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Correlation between the one-hot truth and the one-hot prediction."""
    y, p, w = _read(y_true, y_pred, pos_label, threshold, labels, weights)
    require(len(set(y)) > 1 and len(set(p)) > 1)
    classes = np.array(_matrix(y, p, w)[0])
    a, b = ((x[:, None] == classes) * 1.0 for x in (y, p))
    a, b = (x - np.average(x, axis=0, weights=w) for x in (a, b))
    return total(w @ (a * b)) / math.sqrt(total(w @ (a * a)) * total(w @ (b * b)))


@nan_if_undefined
def cohen_kappa(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    weighting: str | None = None,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """1 - observed disagreement / that expected by chance."""
    classes, observed = _matrix(*_read(y_true, y_pred, pos_label, threshold, labels, weights))
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    cost: Array = 1 - np.eye(len(classes))
    if weighting is not None:
        places = np.array(_places(classes, labels), dtype=float)
        cost = np.abs(places[:, None] - places) ** {"linear": 1, "quadratic": 2}[weighting]
    return 1 - total(cost * observed) / total(cost * expected)


@nan_if_undefined
def qwk(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Cohen's kappa with quadratic costs."""
    return cohen_kappa(
        y_true,
        y_pred,
        weighting="quadratic",
        pos_label=pos_label,
        threshold=threshold,
        labels=labels,
        weights=weights,
    )


@none_if_undefined
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> Table:
    """The pairs of labels that occur, with their weights."""
    classes, matrix = _matrix(*_read(y_true, y_pred, pos_label, threshold, labels, weights))
    order = np.argsort(_places(classes, labels))
    return [
        {"actual": classes[i], "predicted": classes[j], "count": float(matrix[i, j])}
        for i in order
        for j in order
        if matrix[i, j]
    ]


@none_if_undefined
def class_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> Table:
    """Precision, recall, F1 and support of each class seen."""
    if is_multilabel(y_true):
        names, y, p, w = indicators(y_true, y_pred, threshold, labels, weights)
        require(names)
        pairs = list(zip(names, y.T, p.T, strict=True))
    else:
        y, p, w = _read(y_true, y_pred, pos_label, threshold, labels, weights)
        classes = _matrix(y, p, w)[0]
        pairs = [
            (classes[i], y == classes[i], p == classes[i])
            for i in np.argsort(_places(classes, labels))
        ]
    return [
        {
            "label": label,
            "precision": precision(actual, predicted, weights=w),
            "recall": recall(actual, predicted, weights=w),
            "f1": f1(actual, predicted, weights=w),
            "support": total(w[actual]),
        }
        for label, actual, predicted in pairs
    ]


@nan_if_undefined
def false_positive_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: str = "binary",
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """FP / (FP + TN)."""
    given = y_true, y_pred, pos_label, threshold, labels, weights
    return _averaged(lambda tp, fp, fn, tn: fp / (fp + tn), average, classes, *given)


@nan_if_undefined
def false_negative_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: str = "binary",
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """FN / (FN + TP)."""
    given = y_true, y_pred, pos_label, threshold, labels, weights
    return _averaged(lambda tp, fp, fn, tn: fn / (fn + tp), average, classes, *given)


@nan_if_undefined
def selection_rate(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Share of rows predicted positive, among them those whose truth is None."""
    _, p, w = _read(y_true, y_pred, pos_label, threshold, labels, weights)
    return mean(p == 1, w)


@nan_if_undefined
def hamming_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    pos_label: object = None,
    threshold: ArrayLike | None = None,
    labels: Sequence[Any] | None = None,
    weights: Weights = None,
) -> float:
    """Share of labels that are wrong."""
    if is_multilabel(y_true):
        if labels is None and not (isinstance(y_true, np.ndarray) and y_true.ndim == 2):
            raise TypeError("hamming_loss: lists of labels need `labels`, which lists them all.")
        names, y, p, w = indicators(y_true, y_pred, threshold, labels, weights)
        return mean((y != p).sum(axis=1), w) / len(names)
    y, p, w = _read(y_true, y_pred, pos_label, threshold, labels, weights)
    return mean(y != p, w)
