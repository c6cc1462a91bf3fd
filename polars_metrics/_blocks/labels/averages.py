"""A rate of one class against the rest, averaged over classes, over labels or over rows."""

from collections.abc import Callable
from typing import Literal, TypeAlias, get_args

import polars as pl

from polars_metrics._blocks.labels.classes import ByClass, count_classes
from polars_metrics._blocks.labels.counts import Counts, count_positives
from polars_metrics._blocks.labels.declared import LabelOptions
from polars_metrics._blocks.labels.label_pairs import binary_pair, label_pair, of_chosen
from polars_metrics._blocks.labels.label_sets import (
    LabelCounts,
    WithLabelSets,
    is_multilabel,
    pooled_counts,
    read_label_sets,
)
from polars_metrics._blocks.labels.tallied import TABLE_COUNTS
from polars_metrics._core import options
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.metric import Formula
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import record
from polars_metrics._core.stat import Stat

Average: TypeAlias = Literal["binary", "macro", "micro", "weighted"]
MultilabelAverage: TypeAlias = Literal["binary", "macro", "micro", "weighted", "samples"]
Rate: TypeAlias = Callable[[Counts], Stat]


def averaged(rate: Rate, average: Average, given: LabelOptions) -> Formula:
    options.one_of(given.caller, "average", average, get_args(Average))
    if average == "binary" and given.classes is not None:
        raise options.invalid(
            given.caller, "average", average, "'macro', 'micro' or 'weighted', with `classes`"
        )

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if average == "binary":
            return rate(count_positives(rows, binary_pair(inputs, given)))
        pair = label_pair(inputs, given)
        classes = count_classes(
            rows, pair if given.classes is None else of_chosen(inputs, pair, given.classes)
        )
        counts = _counts_in_mean(given)
        if average == "micro":
            pooled = rate(Counts(lambda a, p: classes.sum(lambda c: counts(c) * c.cell(a, p))))
            return pooled.as_proportion(None)  # No proportion: a row counts for every class.
        if average == "weighted":
            return mean_rate(classes, rate, _support, is_of_seen=False)
        mean = mean_rate(classes, rate, counts, is_of_seen=given.classes is None)
        return mean if given.classes is None else mean.null_if(rows.size == 0)

    return formula


def averaged_or_multilabel(rate: Rate, average: MultilabelAverage, given: LabelOptions) -> Formula:
    """For a rate that reads no true negatives."""
    options.one_of(given.caller, "average", average, get_args(MultilabelAverage))
    of_single = None if average == "samples" else averaged(rate, average, given)

    def formula(inputs: Inputs, rows: Rows) -> Stat:
        if not is_multilabel(inputs):
            if of_single is None:
                raise ValueError(
                    f"{given.caller}: `average` 'samples' needs many labels in each row."
                )
            return of_single(inputs, rows)
        sets = read_label_sets(inputs, given)
        if average == "binary":
            cure = "pass average='micro', 'macro', 'weighted' or 'samples'."
            raise inputs.type_error("y_true", f"for many labels in each row, {cure}")
        if average == "samples":
            tp, fp, fn = sets.sizes()
            each = pl.list(record(tp=tp, fp=fp, fn=fn)).list.eval(rate(TABLE_COUNTS).or_zero().expr)
            held = rows.count((tp + fp + fn > 0).alias("has_label"))
            return (rows.sum(each.list.first().alias("score")) / held).out_of(held)
        if average == "micro":
            return rate(pooled_counts(rows, sets)).as_proportion(None)
        weight = _support if average == "weighted" else _counts_in_mean(given)
        return mean_rate(LabelCounts(rows, sets), rate, weight, is_of_seen=False).null_if(
            rows.size == 0
        )

    return WithLabelSets(formula)


def _counts_in_mean(given: LabelOptions) -> Rate:
    """1 for a class that either side holds or that `classes` names, and else 0."""
    return lambda c: c.seen if given.classes is None else Stat.constant(1)


def _support(c: Counts) -> Stat:
    return c.tp + c.fn


def mean_rate(
    classes: ByClass,
    rate: Rate,
    weight: Rate,
    *,
    is_of_seen: bool,
) -> Stat:
    """The weighted mean of a rate over the classes, with 0/0 as 0.

    It `is_of_seen` if it is the plain mean over whichever classes a group holds.
    """
    whole = classes.sum(weight)

    def denominator(c: Counts) -> Stat:
        found = rate(c).denominator
        assert found is not None
        return found

    def step(row_weight: pl.Expr) -> pl.Expr:
        # The most that a row can do is in the class with the fewest rows for its weight.
        sizes = (classes.each(denominator) / row_weight).list.eval(pl.element().clip(1))
        largest = (classes.each(weight) / sizes).list.max() / whole.expr
        # With one class in the truth, the first row of another would decide half of a plain mean.
        is_alone = classes.sum(lambda c: c.in_truth).expr < 2
        return (
            pl.when(is_alone).then(largest.clip(0.5)).otherwise(largest) if is_of_seen else largest
        )

    mean = classes.sum(lambda c: weight(c) * rate(c).or_zero()) / whole
    return mean.with_evidence(step=step, averages_classes=is_of_seen)
