"""How well scores put the positives ahead of the negatives. Exact under ties."""

from collections.abc import Callable, Sequence
from typing import Literal

import polars as pl

from polars_metrics._core import options
from polars_metrics._core.class_scores import has_class_scores, mean_over_classes, order_scores
from polars_metrics._core.inputs import Input
from polars_metrics._core.labels import Label, LabelOptions, label_options
from polars_metrics._core.ordering import Cut, Ordering, share_within
from polars_metrics._core.registry import Formula, metric
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import Stat, nonzero

ClassAverage = Literal["macro", "weighted"]


def negatives_beaten(cut: Cut) -> pl.Expr:
    """The share of the negatives below a score, with ties as half."""
    return 1 - (cut.fp_above + cut.fp) / nonzero(2 * cut.negatives)


def _auc(ordering: Ordering) -> pl.Expr:
    return ordering.mean_over_positives(negatives_beaten)


def _partial_auc(ordering: Ordering, max_fpr: float) -> pl.Expr:
    def area(cut: Cut) -> pl.Expr:
        # A positive lifts the ROC curve along a ramp, which spans the negatives it ties with.
        start, end = cut.fp_above / nonzero(cut.negatives), cut.fp / nonzero(cut.negatives)
        on_ramp = (max_fpr - start).clip(0) ** 2 / (2 * (end - start))
        after = pl.when(start < max_fpr).then(on_ramp).when(start >= max_fpr).then(0.0)
        return pl.when(end <= max_fpr).then(max_fpr - (start + end) / 2).otherwise(after)

    by_chance = max_fpr**2 / 2
    return 0.5 + 0.5 * (ordering.mean_over_positives(area) - by_chance) / (max_fpr - by_chance)


def _average_precision(ordering: Ordering) -> pl.Expr:
    return ordering.mean_over_positives(lambda cut: cut.tp / (cut.tp + cut.fp))


def _ks(ordering: Ordering) -> pl.Expr:
    def widest(cut: Cut) -> pl.Expr:
        # The positives lead most just after one of them, and trail most just before one.
        lead = cut.tp / cut.positives - cut.fp / nonzero(cut.negatives)
        lag = cut.fp_above / nonzero(cut.negatives) - cut.tp_above / cut.positives
        return pl.max_horizontal(lead, lag).max()

    return ordering.over_positives(widest)


def _binary(formula: Callable[[Ordering], pl.Expr], given: LabelOptions) -> Callable[[Rows], Stat]:
    return lambda rows: Stat(rows.scope.bind(formula(order_scores(rows, given))))


@metric("scores", better="higher", streams=False)
def roc_auc(
    y_true: Input,
    y_pred: Input,
    *,
    max_fpr: float | None = None,
    multi_class: Literal["ovr", "ovo"] = "ovr",
    average: ClassAverage = "macro",
    pos_label: Label | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Area under the ROC curve: the chance that a positive outscores a negative, ties as half.

    `max_fpr` takes the area up to that false positive rate, rescaled so that chance is still 0.5.
    With a score for each class, it averages one-vs-rest or one-vs-one over the classes in the
    group's truth. Null with one class. For rare positives, prefer `average_precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.roc_auc("y", "p")).item()
    0.75
    """
    options.one_of("roc_auc", "multi_class", multi_class, ("ovr", "ovo"))
    options.one_of("roc_auc", "average", average, ("macro", "weighted"))
    limit = 1 if max_fpr is None else options.real("roc_auc", "max_fpr", max_fpr, 0, 1, "(]")
    given = label_options("roc_auc", pos_label, labels)

    def compute(rows: Rows) -> Stat:
        if not has_class_scores(rows):
            return _binary(_auc if limit == 1 else lambda o: _partial_auc(o, limit), given)(rows)
        if limit < 1:
            raise rows.type_error("y_pred", "`max_fpr` needs the score of one class alone.")
        weighted, one_vs_one = average == "weighted", multi_class == "ovo"
        return mean_over_classes(rows, given, _auc, weighted=weighted, one_vs_one=one_vs_one)

    return Formula(compute, y_true=y_true, y_pred=y_pred, weights=weights)


@metric("scores", better="higher", streams=False)
def average_precision(
    y_true: Input,
    y_pred: Input,
    *,
    average: ClassAverage = "macro",
    pos_label: Label | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Area under the precision-recall steps: the mean precision at each positive's score.

    With a score for each class, it averages one-vs-rest over the classes in the group's truth.
    Null with no positives. Chance scores the share of positives, so prefer `roc_auc` to compare
    segments where that share differs.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.average_precision("y", "p")).item()
    0.833
    """
    options.one_of("average_precision", "average", average, ("macro", "weighted"))
    given = label_options("average_precision", pos_label, labels)

    def compute(rows: Rows) -> Stat:
        if not has_class_scores(rows):
            return _binary(_average_precision, given)(rows)
        return mean_over_classes(rows, given, _average_precision, weighted=average == "weighted")

    return Formula(compute, y_true=y_true, y_pred=y_pred, weights=weights)


@metric("scores", better="higher", streams=False)
def gini(
    y_true: Input,
    y_pred: Input,
    *,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Gini coefficient of a binary score: 2 * AUC - 1, so that chance is 0.

    Null with one class. For many classes or part of the curve, use `roc_auc`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.gini("y", "p")).item()
    0.5
    """
    compute = _binary(lambda ordering: 2 * _auc(ordering) - 1, label_options("gini", pos_label))
    return Formula(compute, y_true=y_true, y_pred=y_pred, weights=weights)


@metric("scores", better="higher", streams=False)
def ks(
    y_true: Input,
    y_pred: Input,
    *,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Kolmogorov-Smirnov statistic: max(|TPR - FPR|) over all thresholds.

    Null with one class. It looks at one threshold, and a reversed score does as well: prefer
    `roc_auc` for the whole order.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.ks("y", "p")).item()
    0.5
    """
    compute = _binary(_ks, label_options("ks", pos_label))
    return Formula(compute, y_true=y_true, y_pred=y_pred, weights=weights)


@metric("scores", better="higher", streams=False)
def lift(
    y_true: Input,
    y_pred: Input,
    *,
    top: float = 0.1,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Rate of positives in the `top` share of the rows by score, over their rate in all rows.

    A tie or a row across the cut counts in proportion. Null with no positives.
    For every cut at once, use `gain_curve`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.lift("y", "p", top=0.25)).item()
    2.0
    """
    top = options.real("lift", "top", top, 0, 1, "(]")

    def gain(cut: Cut) -> pl.Expr:
        return share_within(cut, top * (cut.positives + cut.negatives)) / top

    compute = _binary(lambda o: o.mean_over_positives(gain), label_options("lift", pos_label))
    return Formula(compute, y_true=y_true, y_pred=y_pred, weights=weights)
