"""Predictions that are scores: one for the positive class, or one for each class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from polars_metrics._core.labels import (
    Label,
    LabelOptions,
    LabelPair,
    index_in,
    is_positive,
    is_text,
    read_label,
)
from polars_metrics._core.ordering import Ordering
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, record
from polars_metrics._core.stat import Stat, nonzero
from polars_metrics._core.vectors import Vector, is_vector

# Wide enough for probabilities that were rounded for storage.
_SUM_TOLERANCE = 0.05
_NOT_A_PROBABILITY = "holds a probability outside [0, 1]. Turn logits or percentages into one."


@dataclass(frozen=True, eq=False)
class ClassScores:
    scores: Vector
    n_classes: int
    # The place of the true class among the scores.
    truth: pl.Expr

    @property
    def of_truth(self) -> pl.Expr:
        return self.scores.get(self.truth)

    @property
    def truth_alone(self) -> LabelPair:
        """The truth paired with itself, to count its classes."""
        return LabelPair(self.truth, self.truth, range(self.n_classes))


def has_class_scores(rows: Rows) -> bool:
    return is_vector(rows.columns["y_pred"].dtype)


def read_probability(rows: Rows) -> pl.Expr:
    p = rows.number("y_pred")
    rows.reject(_is_no_probability(p), "y_pred", _NOT_A_PROBABILITY)
    return p


def read_class_scores(rows: Rows, given: LabelOptions) -> ClassScores:
    names = rows.vector("y_pred").names
    if given.pos_label is not None:
        raise rows.type_error("y_pred", "`pos_label` needs the score of that class alone.")
    truth = read_label(rows, "y_true", given.labels)
    named = _as_classes(names, rows.columns["y_true"].dtype, given)
    classes = named if named and set(named) == set(given.labels or named) else given.labels
    if classes is None:
        raise rows.type_error(
            "y_pred", "does not name its classes. Pass labels=, or a Struct named after them."
        )
    scores = rows.vector_of("y_pred", len(classes), "one score for each of `labels`")
    place = index_in(truth, classes)
    is_nan = truth.is_nan() if rows.columns["y_true"].dtype.is_float() else pl.lit(False)
    rows.reject(
        place.is_null() & ~is_nan,
        "y_pred",
        "has no score for a class of `y_true`. Give it a field for every class.",
    )
    return ClassScores(scores, len(classes), place.cast(pl.UInt32))


def read_class_probabilities(rows: Rows, given: LabelOptions) -> ClassScores:
    read = read_class_scores(rows, given)
    rows.reject(read.scores.any(_is_no_probability), "y_pred", _NOT_A_PROBABILITY)
    off = (read.scores.sum(lambda p: p) - 1).abs()
    rows.reject(
        (off > _SUM_TOLERANCE) & off.is_not_nan(),
        "y_pred",
        "holds probabilities that do not add up to 1. Include every class, or normalize them.",
    )
    return read


def order_scores(rows: Rows, given: LabelOptions) -> Ordering:
    """The order of a binary score."""
    score, positive = rows.number("y_pred"), is_positive(rows, "y_true", given)
    rows.support = lambda: pl.min_horizontal(rows.count(positive).expr, rows.count(~positive).expr)
    sides = rows.counted & positive, rows.counted & ~positive
    return Ordering(score, *sides, rows.weight, rows.scope.hold)


def mean_over_classes(
    rows: Rows,
    given: LabelOptions,
    binary: Callable[[Ordering], pl.Expr],
    *,
    weighted: bool,
    one_vs_one: bool = False,
) -> Stat:
    """A binary score metric, taken for each class of the group's truth and averaged.

    One-vs-one is one-vs-rest with the other classes reweighted: to equal totals, or to the
    size of each pair. That holds for AUC, which is a mean over the negative rows.
    """
    read = read_class_scores(rows, given)
    width = read.n_classes
    scores = read.scores.to_list().fill_null([0.0] * width)
    records = rows.gather(scores=scores, truth=read.truth)
    row = pl.element().struct.with_fields(size=item("weight").sum().over(item("truth")))
    index = pl.int_range(item("truth").len().cast(pl.Int64) * width)
    long = records.list.eval(row).list.eval(
        record(
            score=item("scores").explode(empty_as_null=False),
            scored=index % width,
            **{name: item(name).gather(index // width) for name in ("truth", "weight", "size")},
        )
    )

    own, weight = item("truth") == item("scored"), item("weight")
    size = (weight * own).sum()
    share = size if weighted else (size > 0).cast(pl.Float64)
    if one_vs_one:
        weight = weight / item("size") * (size + item("size") if weighted else 1)
        share = (weight * ~own).sum() * (size > 0) if weighted else share
    uneven = one_vs_one or rows.weight is not None
    value = binary(Ordering(item("score"), own, ~own, weight if uneven else None))
    # The first rows are the first record's, one for each class.
    by_class = long.list.eval(pl.struct(value=value, share=share).over(item("scored")).head(width))
    share = item("share").filter(item("value").is_not_null())
    mean = (item("value") * item("share")).sum() / nonzero(share.sum())
    return Stat(rows.scope.hold(by_class.list.agg(mean)))


def _is_no_probability(p: pl.Expr) -> pl.Expr:
    return (p < 0) | ((p > 1) & p.is_not_nan())


def _as_classes(
    names: list[str], truth: pl.DataType, given: LabelOptions
) -> Sequence[Label] | None:
    """The classes that a Struct's field names spell, if they do."""
    if is_text(truth) or (truth == pl.Null and not given.labels):
        return names
    spelled = {"false": "0", "true": "1"}
    try:
        numbers = [int(spelled.get(name.lower(), name.removesuffix(".0"))) for name in names]
    except ValueError:
        return None
    return numbers if len(set(numbers)) == len(numbers) else None
