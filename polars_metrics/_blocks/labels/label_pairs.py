"""A true and a predicted label, in a form that compares by value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_metrics._blocks.labels import spelling
from polars_metrics._blocks.labels.class_columns import (
    has_class_scores,
    of_positive_class,
    of_top_class,
)
from polars_metrics._blocks.labels.declared import (
    Label,
    LabelOptions,
    index_in,
    is_positive,
    is_text,
    read_label,
)
from polars_metrics._core.inputs import Inputs, is_number


@dataclass(frozen=True, eq=False)
class LabelPair:
    """Truth and prediction in a form that compares by value."""

    actual: pl.Expr
    predicted: pl.Expr
    # All the classes in their order, where they are known before the data is read.
    classes: Sequence[Label] | None
    is_text: bool = False
    is_boolean: bool = False
    # Whether there are labels past `classes`, which count as rows but not as a class.
    has_others: bool = False
    # Whether the prediction is the top of some class scores, which each sum would find again.
    is_of_scores: bool = False

    def position(self, label: pl.Expr) -> pl.Expr:
        """Where a label sorts: its place among the known classes, or else its own value."""
        if self.classes is None or self.is_boolean:
            return label.cast(pl.String) if self.is_text else label
        return index_in(label, self.classes)


def as_labels(inputs: Inputs, given: LabelOptions) -> tuple[Inputs, Sequence[Label] | None]:
    """With class scores read as one label or one score, and their classes if they had any."""
    if not has_class_scores(inputs):
        return inputs, None
    if "threshold" in inputs.columns:
        return of_positive_class(inputs, given), None
    return of_top_class(inputs, given)


def binary_pair(inputs: Inputs, given: LabelOptions) -> LabelPair:
    inputs, _ = as_labels(inputs, given)
    actual = is_positive(inputs, "y_true", given)
    if "threshold" in inputs.columns:
        predicted = _meets_threshold(inputs)
    else:
        _check_comparable(inputs)
        predicted = is_positive(inputs, "y_pred", given)
    return LabelPair(actual, predicted, (False, True), is_boolean=True)


def is_binary(inputs: Inputs, given: LabelOptions) -> bool:
    """Whether the options or the dtypes say that there are two classes."""
    booleans = all(inputs.dtype(name) == pl.Boolean for name in ("y_true", "y_pred"))
    return "threshold" in inputs.columns or given.pos_label is not None or booleans


def label_pair(inputs: Inputs, given: LabelOptions) -> LabelPair:
    """Truth and prediction for a metric of any number of classes."""
    if is_binary(inputs, given):
        return binary_pair(inputs, given)
    inputs, scored = as_labels(inputs, given)
    if scored is not None:
        # Both sides are among the scored classes, and checking would find the top one again.
        pair = _compared(inputs, replace(given, labels=None))
        return replace(pair, classes=given.labels or scored, is_of_scores=True)
    pair = _compared(inputs, given)
    if pair.is_text and given.labels is None:
        spelling.check_pair(inputs)
    return pair


def _compared(inputs: Inputs, given: LabelOptions) -> LabelPair:
    _check_comparable(inputs)
    actual, predicted = (read_label(inputs, name, given.labels) for name in ("y_true", "y_pred"))
    dtypes = [inputs.dtype(name) for name in ("y_true", "y_pred")]
    if not any(map(is_text, dtypes)) and not (given.labels and isinstance(given.labels[0], str)):
        common = _common_number(dtypes)
        return LabelPair(actual.cast(common), predicted.cast(common), given.labels)
    enums = [dtype.categories for dtype in dtypes if isinstance(dtype, pl.Enum)]
    classes = given.labels
    if classes is None and len(enums) == 2:
        classes = tuple(dict.fromkeys([*enums[0], *enums[1]])) or None
    if dtypes[0] != dtypes[1] or given.labels is not None:
        actual, predicted = actual.cast(pl.String), predicted.cast(pl.String)
    return LabelPair(actual, predicted, classes, is_text=True)


def ordinal_pair(inputs: Inputs, given: LabelOptions, *, real: bool = False) -> LabelPair:
    """Truth and prediction as numbers whose difference is the distance between the classes."""
    names, (inputs, _) = ("y_true", "y_pred"), as_labels(inputs, given)
    dtypes = [inputs.dtype(name) for name in names]
    if not is_binary(inputs, given) and given.labels is None:
        if real and all(map(is_number, dtypes)):
            return LabelPair(*inputs.pair(), None)
        if any(map(is_text, dtypes)):
            _check_comparable(inputs)
            given = LabelOptions(given.caller, labels=_enum_order(inputs, dtypes))
    pair = label_pair(inputs, given)
    places = None if pair.classes is None else range(len(pair.classes))
    actual, predicted = (pair.position(x).cast(pl.Float64) for x in (pair.actual, pair.predicted))
    return LabelPair(actual, predicted, places)


def of_chosen(inputs: Inputs, pair: LabelPair, chosen: Sequence[Label]) -> LabelPair:
    """The labels as their places among some classes, with the next place for all the others."""
    if isinstance(chosen[0], str) != pair.is_text and inputs.dtype("y_true") != pl.Null:
        raise inputs.type_error("y_true", f"cannot hold `classes` such as {chosen[0]!r}. Cast it.")
    actual, predicted = (
        index_in(label, chosen).cast(pl.UInt32).fill_null(len(chosen))
        for label in (pair.actual, pair.predicted)
    )
    return LabelPair(
        actual, predicted, range(len(chosen)), has_others=True, is_of_scores=pair.is_of_scores
    )


def _enum_order(inputs: Inputs, dtypes: list[pl.DataType]) -> tuple[str, ...]:
    orders = [tuple(dtype.categories) for dtype in dtypes if isinstance(dtype, pl.Enum)]
    if not orders:
        raise inputs.type_error("y_true", "text has no order. Pass labels=[...], or use an Enum.")
    return orders[0]


def _meets_threshold(inputs: Inputs) -> pl.Expr:
    score, threshold = inputs.comparable("y_pred", "threshold")
    return score >= threshold


def _check_comparable(inputs: Inputs) -> None:
    truth, prediction = inputs.dtype("y_true"), inputs.dtype("y_pred")
    if pl.Null not in (truth, prediction) and is_text(truth) != is_text(prediction):
        raise inputs.type_error(
            "y_pred",
            f"cannot be compared with `y_true`, which is {truth.base_type()}. Cast one of them, "
            "or pass threshold= and pos_label= to read the prediction as a score.",
        )


def _common_number(dtypes: list[pl.DataType]) -> pl.DataType:
    if any(dtype.is_float() for dtype in dtypes):
        return pl.Float64()
    if dtypes[0] == dtypes[1] and dtypes[0].is_integer():
        return dtypes[0]
    wide = any(dtype in (pl.UInt64, pl.Int128, pl.UInt128, pl.Decimal) for dtype in dtypes)
    return pl.Int128() if wide else pl.Int64()
