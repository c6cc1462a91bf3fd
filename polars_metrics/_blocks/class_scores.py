"""Predictions that are scores: one for the positive class, or one for each class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from polars_metrics._blocks.labels import (
    Label,
    LabelOptions,
    LabelPair,
    index_in,
    is_positive,
    is_text,
    read_label,
)
from polars_metrics._blocks.ordering import Ordering, SortKey
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.names import out_of_step, stems
from polars_metrics._core.rows import Rows
from polars_metrics._core.scope import item, record
from polars_metrics._core.stat import ONE, Stat, nonzero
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


def has_class_scores(inputs: Inputs) -> bool:
    return is_vector(inputs.dtype("y_pred"))


def read_probability(inputs: Inputs) -> pl.Expr:
    p = inputs.bounded("y_pred")
    inputs.reject(_is_no_probability(p), "y_pred", _NOT_A_PROBABILITY)
    return p


def read_class_scores(inputs: Inputs, given: LabelOptions) -> ClassScores:
    vector = inputs.vector("y_pred")
    if given.pos_label is not None:
        raise inputs.type_error("y_pred", "`pos_label` needs the score of that class alone.")
    truth = read_label(inputs, "y_true", given.labels)
    named = _as_classes(vector.names, inputs.dtype("y_true"), given)
    classes = named if named and set(named) == set(given.labels or named) else given.labels
    if classes is None:
        raise inputs.type_error(
            "y_pred", "does not name its classes. Pass labels=, or a Struct named after them."
        )
    if classes is not named and _names_other_classes(vector.names, named, classes):
        problem = (
            f"has the fields {vector.names[:10]}, which would be read in the order of `labels`, "
            f"{list(classes[:10])}. Name each field exactly after its class, or reorder them."
        )
        raise ValueError(inputs.message("y_pred", problem))
    scores = inputs.of_width("y_pred", vector, len(classes), "one score for each of `labels`")
    place = index_in(truth, classes)
    is_nan = truth.is_nan() if inputs.dtype("y_true").is_float() else pl.lit(False)
    inputs.reject(
        place.is_null() & ~is_nan,
        "y_pred",
        "has no score for a class of `y_true`. Give it a field for every class.",
    )
    return ClassScores(scores, len(classes), place.cast(pl.UInt32))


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

    def step(one: pl.Expr) -> pl.Expr:
        return rows.mean(loss_if_other).expr * one / (rows.total.expr + one) / per

    return stat.told(step=step, step_is_shared=True)


def order_scores(inputs: Inputs, rows: Rows, given: LabelOptions) -> Ordering:
    """The order of a binary score."""
    score, positive = read_score(inputs), is_positive(inputs, "y_true", given)
    sides = rows.counted & positive, rows.counted & ~positive
    return Ordering(score, *sides, rows.weight, rows.scope.hold)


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
    *,
    weighted: bool,
    one_vs_one: bool = False,
) -> Stat:
    """A binary score metric, taken for each class of the group's truth and averaged.

    One-vs-one is one-vs-rest with the other classes reweighted: to equal totals, or to the
    size of each pair. That holds for AUC, which is a mean over the negative rows.
    """
    read = read_class_scores(inputs, given)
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
    score = SortKey.of_float(item("score"))
    # Inside `over`, each class's aggregates stand where they are written.
    value = binary(Ordering(score, own, ~own, weight if uneven else None, hold=lambda x: x))
    # `over` repeats a class's value in all its rows, and the first `width` rows have each class.
    by_class = long.list.eval(pl.struct(value=value, share=share).over(item("scored")).head(width))
    share = item("share").filter(item("value").is_not_null())
    mean = (item("value") * item("share")).sum() / nonzero(share.sum())
    return Stat(rows.scope.hold(by_class.list.agg(mean))).told(averages_classes=True)


def _is_no_probability(p: pl.Expr) -> pl.Expr:
    return (p < 0) | ((p > 1) & p.is_not_nan())


def _names_other_classes(
    names: list[str], named: Sequence[Label] | None, classes: Sequence[Label]
) -> bool:
    """Whether a Struct's fields, read by position, would be taken for classes they do not name."""
    known = set(classes)
    if any(a != b and a in known for a, b in zip(named or (), classes, strict=False)):
        return True
    # Polars numbers unnamed fields from field_0 or column_0, whatever their classes.
    is_unnamed = stems(names) == [(str(place),) for place in range(len(names))]
    return not is_unnamed and out_of_step(names, list(map(str, classes)))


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
