"""Predictions that are scores: one for the positive class, or one for each class."""

from collections.abc import Callable

import polars as pl

from polars_metrics._blocks.labels.class_columns import (
    ClassScores,
    has_class_scores,
    of_positive_class,
    read_class_scores,
)
from polars_metrics._blocks.labels.declared import LabelOptions, is_positive
from polars_metrics._blocks.labels.label_sets import is_multilabel, read_indicators
from polars_metrics._blocks.orderings.ordering import Ordering, RowOrdering
from polars_metrics._blocks.orderings.sort_keys import SortKey
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import Scope, item, record
from polars_metrics._core.stat import ONE, Stat, nonzero
from polars_metrics._core.vectors import inner_dtypes

# Wide enough for probabilities that were rounded for storage.
_SUM_TOLERANCE = 0.05
_NOT_A_PROBABILITY = "holds a probability outside [0, 1]. Turn logits or percentages into one."


def read_probability(inputs: Inputs) -> pl.Expr:
    p = inputs.bounded("y_pred")
    inputs.reject(_is_no_probability(p), "y_pred", _NOT_A_PROBABILITY)
    return p


def read_forecast(inputs: Inputs, given: LabelOptions) -> tuple[pl.Expr, pl.Expr, pl.DataType]:
    """A probability, whether it came true, and its dtype. Of class scores, for the top class."""
    if not has_class_scores(inputs) or given.pos_label is not None:
        inputs = of_positive_class(inputs, given)
        return (
            read_probability(inputs),
            is_positive(inputs, "y_true", given),
            inputs.dtype("y_pred"),
        )
    read = read_class_probabilities(inputs, given)
    return (
        read.scores.max(lambda p: p),
        read.top == read.truth,
        inner_dtypes(inputs.dtype("y_pred"))[0],
    )


def read_class_probabilities(inputs: Inputs, given: LabelOptions) -> ClassScores:
    read = read_class_scores(inputs, given)
    inputs.reject(read.scores.any(_is_no_probability), "y_pred", _NOT_A_PROBABILITY)
    off = (read.scores.sum(lambda p: p) - 1).abs()
    inputs.reject(
        (off > _SUM_TOLERANCE) & off.is_not_nan(),
        "y_pred",
        "holds probabilities that do not add up to 1. Include every class, or normalize them.",
    )
    return read


def with_surprise(stat: Stat, rows: Rows, loss_if_other: pl.Expr, per: pl.Expr = ONE) -> Stat:
    """A mean loss, told what one more row would add to it if its label were another.

    A sample with none of a rare class would otherwise show no sign of what that class costs.
    """

    def step(row_weight: pl.Expr) -> pl.Expr:
        loss = rows.mean(loss_if_other.alias("loss_if_other"))
        return loss.expr * row_weight / (rows.total.expr + row_weight) / per

    return stat.with_evidence(step=step, step_is_shared=True)


def order_scores(inputs: Inputs, rows: Rows, given: LabelOptions) -> RowOrdering:
    """The order of a binary score."""
    inputs = of_positive_class(inputs, given)
    score, positive = read_score(inputs), is_positive(inputs, "y_true", given)
    sides = rows.counted & positive, rows.counted & ~positive
    return RowOrdering.of(rows.scope, score, *sides, rows.weight, is_paired=rows.is_paired)


def read_score(inputs: Inputs) -> SortKey:
    as_float, column = inputs.bounded("y_pred"), inputs.columns["y_pred"]
    if column.dtype in (pl.Int64, pl.UInt64, pl.Int128, pl.Decimal):
        return SortKey.of_exact(column.expr, column.dtype)
    return SortKey.of_float(as_float)


def mean_over_classes(
    inputs: Inputs,
    rows: Rows,
    given: LabelOptions,
    binary: Callable[[Ordering], pl.Expr],
    average: str,
    *,
    one_vs_one: bool = False,
    if_undefined: float | None = None,
) -> Stat:
    """A binary score metric, taken for each class of the group's truth and averaged.

    One-vs-one is one-vs-rest with the other classes reweighted: to equal totals, or to the
    size of each pair. That holds for AUC, which is a mean over the negative rows.

    Of many labels, one whose metric is undefined counts as `if_undefined`, or else not at all.
    """
    if one_vs_one and (average == "micro" or is_multilabel(inputs)):
        raise inputs.type_error("y_pred", "one-vs-one needs single labels, and no micro average.")
    long, width = _by_row_and_class(inputs, rows, given, with_sizes=one_vs_one)
    own, weight, weighted = item("own"), item("weight"), average == "weighted"
    size = (weight * own).sum()
    share = size if weighted else size * 0 + 1 if is_multilabel(inputs) else size.sign()
    if one_vs_one:
        weight = weight / item("size") * (size + item("size") if weighted else 1)
        share = (weight * ~own).sum() * (size > 0) if weighted else share
    uneven = one_vs_one or rows.weight is not None
    score = SortKey.of_float(item("score"))
    of_class = Scope()
    value = of_class.close(
        binary(RowOrdering.of(of_class, score, own, ~own, weight if uneven else None))
    )
    if average == "micro":
        return Stat(rows.scope.hold(long.list.agg(value)))
    if is_multilabel(inputs) and if_undefined is not None:
        value = value.fill_null(if_undefined)
    # `over` repeats a class's value in all its rows, and the first `width` rows have each class.
    by_class = long.list.eval(pl.struct(value=value, share=share).over(item("scored")).head(width))
    share = item("share").filter(item("value").is_not_null())
    mean = (item("value") * item("share")).sum() / nonzero(share.sum())
    result = Stat(rows.scope.hold(by_class.list.agg(mean)))
    return result.with_evidence(averages_classes=not is_multilabel(inputs))


def _by_row_and_class(
    inputs: Inputs, rows: Rows, given: LabelOptions, *, with_sizes: bool
) -> tuple[pl.Expr, int]:
    """A List of Struct {score, scored, own, weight}, with the size of the row's class if asked."""
    if is_multilabel(inputs):
        indicators, scores, width = read_indicators(inputs)
        truth = indicators.to_list().fill_null([0.0] * width)
    else:
        read = read_class_scores(inputs, given)
        truth, scores, width = read.truth, read.scores, read.n_classes
    records = rows.gather(scores=scores.to_list().fill_null([0.0] * width), truth=truth)
    if with_sizes:
        size = item("weight").sum().over(item("truth"))
        records = records.list.eval(pl.element().struct.with_fields(size=size))
    index = pl.int_range(item("weight").len().cast(pl.Int64) * width)
    if is_multilabel(inputs):
        own = item("truth").explode(empty_as_null=False) == 1
    else:
        own = item("truth").gather(index // width) == index % width
    of_row = {
        name: item(name).gather(index // width) for name in ["weight"] + ["size"] * with_sizes
    }
    score = item("scores").explode(empty_as_null=False)
    return records.list.eval(record(score=score, scored=index % width, own=own, **of_row)), width


def _is_no_probability(p: pl.Expr) -> pl.Expr:
    return (p < 0) | ((p > 1) & p.is_not_nan())
