"""Which class each entry of a Struct, List or Array of class scores belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_metrics._blocks.labels.declared import (
    Label,
    LabelOptions,
    index_in,
    is_text,
    read_label,
)
from polars_metrics._core.inputs import Inputs
from polars_metrics._core.names import out_of_step, stems
from polars_metrics._core.vectors import Vector, inner_dtypes, is_vector


@dataclass(frozen=True, eq=False)
class ClassScores:
    scores: Vector
    classes: Sequence[Label]
    # The place of the true class among the scores.
    truth: pl.Expr

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def of_truth(self) -> pl.Expr:
        return self.scores.get(self.truth)

    @property
    def top(self) -> pl.Expr:
        return self.scores.arg_max()


def has_class_scores(inputs: Inputs) -> bool:
    return is_vector(inputs.dtype("y_pred"))


def read_class_scores(inputs: Inputs, given: LabelOptions) -> ClassScores:
    vector = inputs.vector("y_pred")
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
        place.is_null() & truth.is_not_null() & ~is_nan,
        "y_pred",
        "has no score for a class of `y_true`. Give it a field for every class.",
    )
    return ClassScores(scores, classes, place.cast(pl.UInt32))


def of_positive_class(inputs: Inputs, given: LabelOptions) -> Inputs:
    """With class scores replaced by the positive class's. Of the classes 0 and 1, that is 1."""
    if not has_class_scores(inputs):
        return inputs
    read = read_class_scores(inputs, given)
    positive = 1 if given.pos_label is None and set(read.classes) == {0, 1} else given.pos_label
    if positive is None or positive not in read.classes:
        problem = f"`pos_label` must name the class to score, one of {list(read.classes[:10])}."
        raise inputs.type_error("y_pred", problem)
    place = read.classes.index(positive)
    kinds = inner_dtypes(inputs.dtype("y_pred"))
    kind = kinds[place if read.scores.names else 0]
    dtype = kind if kind.is_float() else pl.Float64()
    if is_text(inputs.dtype("y_true")) and given.labels is None:
        # The scores have declared how the classes are spelled.
        classes = pl.Enum(map(str, read.classes))
        truth = inputs.columns["y_true"].expr.cast(pl.String).cast(classes, strict=False)
        inputs = inputs.replacing("y_true", truth, classes)
    return inputs.replacing("y_pred", read.scores.entry(place).cast(dtype), dtype)


def of_top_class(inputs: Inputs, given: LabelOptions) -> tuple[Inputs, Sequence[Label]]:
    """With class scores replaced by the class with the highest, and all the classes."""
    read = read_class_scores(inputs, given)
    dtype = pl.String() if isinstance(read.classes[0], str) else pl.Int64()
    label = read.top.cast(dtype)
    if list(read.classes) != list(range(read.n_classes)):  # The usual case needs no lookup.
        label = pl.lit(list(read.classes), pl.List(dtype)).list.get(read.top, null_on_oob=True)
    return inputs.replacing("y_pred", label, dtype), read.classes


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
