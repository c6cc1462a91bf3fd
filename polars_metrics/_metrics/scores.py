"""How well scores put the positives ahead of the negatives. Exact under ties."""

from collections.abc import Callable, Sequence
from typing import Literal, get_args

import polars as pl

from polars_metrics._blocks.labels.class_columns import has_class_scores
from polars_metrics._blocks.labels.class_scores import mean_over_classes, order_scores, read_score
from polars_metrics._blocks.labels.declared import Label, LabelOptions, label_options
from polars_metrics._blocks.labels.label_sets import is_multilabel
from polars_metrics._blocks.orderings.amounts import (
    Gains,
    concentration,
    may_be_amount,
    read_amount,
    telling_weight,
)
from polars_metrics._blocks.orderings.ordering import Cut, Ordering, RowOrdering
from polars_metrics._core import options
from polars_metrics._core.columns import Input
from polars_metrics._core.evidence import Stratum
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.registry import metric
from polars_metrics._core.roles import (
    Score,
    Truth,
)
from polars_metrics._core.rows import Rows
from polars_metrics._core.stat import ONE, ZERO, Stat, nonzero

ClassAverage = Literal["macro", "weighted", "micro"]


def _partial_auc(ordering: Ordering, max_fpr: float) -> pl.Expr:
    def area(cut: Cut) -> pl.Expr:
        # A positive lifts the ROC curve along a ramp, which spans the negatives it ties with.
        start, end = cut.fp_above / nonzero(cut.negatives), cut.fp / nonzero(cut.negatives)
        on_ramp = (max_fpr - start).clip(0) ** 2 / (2 * (end - start))
        after = pl.when(start < max_fpr).then(on_ramp).when(start >= max_fpr).then(0.0)
        return pl.when(end <= max_fpr).then(max_fpr - (start + end) / 2).otherwise(after)

    by_chance = max_fpr**2 / 2
    return 0.5 + 0.5 * (ordering.mean_over_positives(area) - by_chance) / (max_fpr - by_chance)


def _precision(cut: Cut) -> pl.Expr:
    return cut.tp / (cut.tp + cut.fp)


def _average_precision(ordering: Ordering) -> pl.Expr:
    return ordering.mean_over_positives(_precision)


def _ks(ordering: Ordering) -> pl.Expr:
    def widest(cut: Cut) -> pl.Expr:
        # The positives lead most just after one of them, and trail most just before one.
        lead = cut.tp / cut.positives - cut.fp / nonzero(cut.negatives)
        lag = cut.fp_above / nonzero(cut.negatives) - cut.tp_above / cut.positives
        return pl.max_horizontal(lead, lag).max()

    return ordering.over_positives(widest)


def _is_binary(inputs: Inputs, given: LabelOptions) -> bool:
    is_of_one_class = given.pos_label is not None or not has_class_scores(inputs)
    return is_of_one_class and not is_multilabel(inputs)


def _of_order(value: pl.Expr, ordering: RowOrdering, rows: Rows) -> Stat:
    def rarer_class() -> pl.Expr:
        if rows.weight is None:  # The Lists' lengths save a pass over the rows.
            return pl.min_horizontal(ordering.pos.total, ordering.neg.total)
        return pl.min_horizontal(rows.count(x).expr for x in (ordering.positive, ordering.negative))

    return Stat(rows.scope.bind(value), support=rarer_class)


def _binary(value: Callable[[Ordering], pl.Expr], given: LabelOptions) -> Formula:
    def formula(inputs: Inputs, rows: Rows) -> Stat:
        ordering = order_scores(inputs, rows, given)
        return _of_order(value(ordering), ordering, rows)

    return formula


def _whole_auc(ordering: RowOrdering, rows: Rows, low: float = 0) -> Stat:
    """The AUC, stretched to run from `low` to 1."""
    auc = rows.scope.bind(ordering.share_of_pairs())

    def placements(in_row_order: bool) -> list[Stratum]:
        """A row's placement is the share of the other class that it is on the right side of."""
        positives, negatives = nonzero(ordering.pos.total), nonzero(ordering.neg.total)
        lost = ordering.rivals_ahead(ordering.pos, in_row_order=in_row_order) / negatives
        won = ordering.rivals_ahead(ordering.neg, in_row_order=in_row_order) / positives
        return [
            (ordering.positive, (lost - (1 - auc)) * ((low - 1) / positives)),
            (ordering.negative, (won - auc) * ((1 - low) / negatives)),
        ]

    def step(row_weight: pl.Expr) -> pl.Expr:
        # A row's placement is typically half way from its class's to the wrong end.
        sizes = (
            rows.count(side).expr.clip(row_weight)
            for side in (ordering.positive, ordering.negative)
        )
        return (1 - low) * row_weight * pl.sum_horizontal(0.5 / size for size in sizes)

    def midranks() -> list[Stratum]:
        sides = [(ordering.positive, ordering.pos), (ordering.negative, ordering.neg)]
        return [(mask, ordering.midranks(side)) for mask, side in sides]

    stretched = _of_order(low + (1 - low) * auc, ordering, rows)
    return stretched.with_evidence(influence=placements, step=step, midranks=midranks)


def _gini_of_numbers(inputs: Inputs, rows: Rows, given: LabelOptions) -> Stat:
    """Only the data tells 0 and 1 from amounts. A group of those two keeps its AUC's method."""
    amount, score, bind = read_amount(inputs, given), read_score(inputs), rows.scope.bind
    sides = rows.counted & (amount > 0), rows.counted & ~(amount > 0)
    ordering = RowOrdering.of(rows.scope, score, *sides, rows.weight, is_paired=rows.is_paired)
    binary, is_amount = _whole_auc(ordering, rows, low=-1), rows.any((amount > 0) & (amount != 1))
    value, of_rows = concentration(rows, score, amount, is_amount)

    def influence(in_row_order: bool) -> list[Stratum]:
        assert binary.evidence.influence is not None
        strata = [(mask, x, ~is_amount) for mask, x in binary.evidence.influence(in_row_order)]
        return [
            (mask, pl.when(applies).then(x).otherwise(rows.column(ZERO, mask)))
            for mask, x, applies in [*strata, (rows.counted, of_rows(), is_amount)]
        ]

    def step(row_weight: pl.Expr) -> pl.Expr:
        sizes = (rows.count(x).expr.clip(row_weight) for x in (amount > 0, amount != 1))
        return row_weight * pl.sum_horizontal(1 / size for size in sizes)

    either = bind(pl.when(is_amount).then(value).otherwise(binary.expr))
    return Stat(either, support=lambda: telling_weight(rows, amount)).with_evidence(
        influence=influence, step=step, midranks=binary.evidence.midranks
    )


def _binary_average_precision(ordering: RowOrdering, rows: Rows) -> Stat:
    value, positives = rows.scope.bind(_average_precision(ordering)), rows.count(ordering.positive)

    def influence(_: bool) -> list[Stratum]:
        """A row adds to the precision at each positive that it is ahead of, or takes from it."""

        def from_each_place(term: Callable[[Cut], pl.Expr]) -> pl.Expr:
            def share(cut: Cut) -> pl.Expr:
                return term(cut) * (1 if rows.weight is None else cut.weight) / (cut.tp + cut.fp)

            return ordering.at_each_of(ordering.pos, lambda cut: share(cut).cum_sum(reverse=True))

        place = rows.scope.bind(ordering.at_each_row(rows.counted, lambda cut: cut.place))
        if_positive = (
            ordering.at_each_of(ordering.pos, _precision) - value + from_each_place(lambda cut: ONE)
        )
        gained, lost = (
            pl.concat_list(by_place, 0.0).list.gather(place)
            for by_place in (if_positive, from_each_place(_precision))
        )
        is_positive = rows.column(ordering.positive.cast(pl.Float64))
        return [(rows.counted, (is_positive * gained - lost) / nonzero(positives.expr))]

    def step(row_weight: pl.Expr) -> pl.Expr:
        # More than in a recall, as a positive moves the precision at the others too. The
        # constants were chosen in the simulation.
        return 1 / (0.9 * (positives.expr / row_weight).clip(1) - 0.5)

    return _of_order(value, ordering, rows).with_evidence(
        influence=influence, step=step, falls_when_untied=True
    )


@metric("scores", better="higher", bounds=(0, 1), streams=False, variance="placements")
def roc_auc(
    y_true: Truth,
    y_pred: Score,
    *,
    max_fpr: float | None = None,
    multi_class: Literal["ovr", "ovo"] = "ovr",
    average: ClassAverage = "macro",
    pos_label: Label | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Area under the ROC curve: the chance that a positive outscores a negative, ties as half.

    With a score for each class, it averages one-vs-rest or one-vs-one over the classes in the
    group's truth. Null with one class. For rare positives, prefer `average_precision`.

    Parameters
    ----------
    max_fpr
        Take the area up to this false positive rate, rescaled so that chance is still 0.5.
    multi_class
        With class scores: each class against the rest ("ovr"), or each pair of classes ("ovo").
    average
        With class scores or many labels: "macro" is the plain mean over them, "weighted" weighs
        each by its true rows, and "micro" ranks all their scores as one.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.roc_auc("y", "p")).item()
    0.75
    """
    options.one_of("roc_auc", "multi_class", multi_class, ("ovr", "ovo"))
    options.one_of("roc_auc", "average", average, get_args(ClassAverage))
    limit = 1 if max_fpr is None else options.real("roc_auc", "max_fpr", max_fpr, 0, 1, "(]")
    given = label_options("roc_auc", pos_label, labels)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if _is_binary(inputs, given):
            if limit == 1:
                return _whole_auc(order_scores(inputs, rows, given), rows)
            return _binary(lambda ordering: _partial_auc(ordering, limit), given)(inputs, rows)
        if limit < 1:
            raise inputs.type_error(
                "y_pred", "`max_fpr` needs the score of one class. Pass pos_label=."
            )
        return mean_over_classes(
            inputs, rows, given, Ordering.share_of_pairs, average, one_vs_one=multi_class == "ovo"
        )

    return formula


@metric("scores", better="higher", bounds=(0, 1), streams=False, variance="influence")
def average_precision(
    y_true: Truth,
    y_pred: Score,
    *,
    average: ClassAverage = "macro",
    pos_label: Label | None = None,
    labels: Sequence[Label] | None = None,
    weights: Input | None = None,
) -> Formula:
    """Area under the precision-recall steps: the mean precision at each positive's score.

    With a score for each class, it averages one-vs-rest over the classes in the group's truth.
    Null with no positives. A random score gets about the share of positives, so prefer `roc_auc` to
    compare segments where that share differs.

    Parameters
    ----------
    average
        With class scores or many labels: "macro" is the plain mean over them, "weighted" weighs
        each by its true rows, and "micro" ranks all their scores as one.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.average_precision("y", "p")).item()
    0.833
    """
    options.one_of("average_precision", "average", average, get_args(ClassAverage))
    given = label_options("average_precision", pos_label, labels)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if _is_binary(inputs, given):
            return _binary_average_precision(order_scores(inputs, rows, given), rows)
        return mean_over_classes(inputs, rows, given, _average_precision, average, if_undefined=0.0)

    return formula


@metric("scores", better="higher", bounds=(-1, 1), streams=False, variance="placements")
def gini(
    y_true: Truth,
    y_pred: Score,
    *,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Normalised Gini coefficient: 0 by chance, and 1 for the best order.

    For a binary truth it is 2 * AUC - 1. The truth may also be an amount of 0 or more, such as a
    claim rate. It is then the area between `gain_curve` and the diagonal, over that of the best
    order. Null with a constant truth. For many classes or part of the curve, use `roc_auc`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.gini("y", "p")).item()
    0.5
    """
    given = label_options("gini", pos_label)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if may_be_amount(inputs, given):
            return _gini_of_numbers(inputs, rows, given)
        return _whole_auc(order_scores(inputs, rows, given), rows, low=-1)

    return formula


@metric("scores", better="higher", bounds=(0, 1), streams=False, variance="resampling")
def ks(
    y_true: Truth,
    y_pred: Score,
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
    return _binary(_ks, label_options("ks", pos_label))


@metric("scores", better="higher", bounds=(0, None), streams=False, variance="resampling")
def lift(
    y_true: Truth,
    y_pred: Score,
    *,
    top: float = 0.1,
    pos_label: Label | None = None,
    weights: Input | None = None,
) -> Formula:
    """Rate of positives in the `top` share of the rows by score, over their rate in all rows.

    The truth may also be an amount of 0 or more, whose mean then stands for the rate. Where the cut
    falls inside a row or a run of tied rows, only the part above the cut counts. Null with no
    positives. For every cut at once, use `gain_curve`.

    Parameters
    ----------
    top
        The share of the rows, from the highest score down, such as 0.1.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.1, 0.4, 0.35, 0.8]})
    >>> df.select(pm.lift("y", "p", top=0.25)).item()
    2.0
    """
    top = options.real("lift", "top", top, 0, 1, "(]")
    given = label_options("lift", pos_label)

    def gain(cut: Cut) -> pl.Expr:
        room = top * cut.negatives - cut.fp_above
        return (
            pl.when(room > 0).then((room / (cut.fp - cut.fp_above)).clip(0, 1)).otherwise(0) / top
        )

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        gains = Gains.of(inputs, rows, given)
        value = rows.scope.bind(gains.mean_over_positives(gain))
        return Stat(value, support=lambda: telling_weight(rows, gains.amount))

    return formula
