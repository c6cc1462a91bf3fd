"""Class labels: their dtypes, their options, and what is known of the classes up front."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias

import numpy as np
import polars as pl

from polars_metrics._core import options
from polars_metrics._core.inputs import Inputs, is_number

Label: TypeAlias = bool | int | float | str

MAX_LABELS = 100_000


@dataclass(frozen=True)
class LabelOptions:
    caller: str
    pos_label: Label | None = None
    labels: tuple[Label, ...] | None = None


@dataclass(frozen=True, eq=False)
class LabelPair:
    """Truth and prediction in a form that compares by value."""

    actual: pl.Expr
    predicted: pl.Expr
    # All the classes in their order, where they are known before the data is read.
    classes: Sequence[Label] | None
    is_text: bool = False
    is_boolean: bool = False

    def position(self, label: pl.Expr) -> pl.Expr:
        """Where a label sorts: its place among the known classes, or else its own value."""
        if self.classes is None or self.is_boolean:
            return label.cast(pl.String) if self.is_text else label
        return index_in(label, self.classes)


def label_options(
    caller: str, pos_label: object = None, labels: object = None, threshold: object = None
) -> LabelOptions:
    """Check the options at the call."""
    if isinstance(threshold, float | np.floating) and math.isnan(threshold):
        raise options.invalid(caller, "threshold", threshold, "a number or an expression")
    positive = None if pos_label is None else _label(caller, "pos_label", pos_label)
    if labels is None:
        return LabelOptions(caller, positive)
    if isinstance(labels, str | set | frozenset) or not isinstance(labels, Iterable):
        raise options.invalid(caller, "labels", labels, "a list of all the classes in their order")
    declared: list[Label] = []
    for label in labels:
        declared.append(_label(caller, "labels", label))
        if len(declared) > MAX_LABELS:
            raise ValueError(f"{caller}: `labels` takes at most {MAX_LABELS:,} classes.")
    if len({isinstance(x, str) for x in declared}) != 1 or len(set(declared)) < len(declared):
        raise options.invalid(caller, "labels", labels, "distinct classes, all text or all numbers")
    if positive is not None and positive not in declared:
        raise options.invalid(caller, "pos_label", pos_label, "one of `labels`")
    return LabelOptions(caller, positive, tuple(declared))


def is_text(dtype: pl.DataType) -> bool:
    return dtype == pl.String or isinstance(dtype, pl.Categorical | pl.Enum)


def index_in(label: pl.Expr, classes: Sequence[Label]) -> pl.Expr:
    """A label's place among the classes, or null if it is not one of them."""
    if isinstance(classes[0], str):
        return label.cast(pl.String).cast(pl.Enum(map(str, classes)), strict=False).to_physical()
    if list(classes) == list(range(len(classes))):  # The usual case needs no lookup.
        place = label.cast(pl.UInt32, strict=False)
        return pl.when(place < len(classes)).then(place)
    numbers = pl.Series([int(x) for x in classes], dtype=pl.Int128)
    places = pl.Series(range(len(classes)), dtype=pl.UInt32)
    return label.cast(pl.Int128, strict=False).replace_strict(numbers, places, default=None)


def read_label(inputs: Inputs, name: str, labels: Sequence[Label] | None = None) -> pl.Expr:
    """One input as labels, checked against the declared ones."""
    expr, dtype = inputs.columns[name].expr, inputs.dtype(name)
    if not is_text(dtype) and not is_number(dtype):
        raise inputs.type_error(name, "labels must be Boolean, numbers or text. Cast it first.")
    if dtype.is_float() or dtype.is_decimal():
        is_fraction = expr != expr.floor()
        # A Decimal can have more digits than a float.
        expr = expr.cast(pl.Int128 if dtype.is_decimal() else pl.Float64)
        inputs.reject(
            is_fraction if dtype.is_decimal() else is_fraction | expr.is_infinite(),
            name,
            "holds a value that is not a whole number, so it is no class label. "
            "To read a prediction as a score, pass threshold=.",
        )
    if labels is not None and dtype != pl.Null:
        if isinstance(labels[0], str) != is_text(dtype):
            raise inputs.type_error(name, f"cannot hold `labels` such as {labels[0]!r}. Cast it.")
        outside = index_in(expr, labels).is_null() & _is_not_nan(expr, dtype)
        inputs.reject(outside, name, "holds a label outside `labels`, which must list every class.")
    return expr


def is_positive(inputs: Inputs, name: str, given: LabelOptions) -> pl.Expr:
    """One input as Boolean: the positive class against the rest."""
    dtype = inputs.dtype(name)
    label = read_label(inputs, name, given.labels)
    if dtype == pl.Null:
        return label.cast(pl.Boolean)
    if given.pos_label is None:
        cure = "Name the positive class with pos_label=, or use a metric for many classes"
        cure += " (average= where there is one)."
        if is_text(dtype):
            raise inputs.type_error(name, f"a binary metric needs Boolean or 0/1 labels. {cure}")
        if dtype != pl.Boolean:
            # `read_label` has already refused a fraction such as 0.5.
            other = ~label.is_between(0, 1) & _is_not_nan(label, dtype)
            inputs.reject(other, name, f"holds a label other than 0 and 1. {cure}")
        return label if dtype == pl.Boolean else label == 1
    if _can_occur(given.pos_label, dtype):
        return equals(label, given.pos_label, dtype == pl.Boolean)
    if name != "y_true" and is_text(dtype) == isinstance(given.pos_label, str):
        return label.is_null()  # False: the dtype has no room for this class.
    raise inputs.type_error(
        name, f"`pos_label` {given.pos_label!r} cannot occur in it. Pass one of its classes."
    )


def equals(label: pl.Expr, value: Label, is_boolean: bool) -> pl.Expr:
    if is_boolean:
        return label if value else ~label
    return label == pl.lit(value)


def binary_pair(inputs: Inputs, given: LabelOptions) -> LabelPair:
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
    names = ("y_true", "y_pred")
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


def _is_not_nan(label: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return label.is_not_nan() if dtype.is_float() else pl.lit(True)


def _can_occur(label: Label, dtype: pl.DataType) -> bool:
    if isinstance(label, str) != is_text(dtype):
        return False
    if isinstance(dtype, pl.Enum):
        return label in dtype.categories.to_list()
    if dtype == pl.Boolean:
        return label in (0, 1)
    return not dtype.is_integer() or not pl.Series([label], dtype=dtype, strict=False).has_nulls()


def _label(caller: str, option: str, value: object) -> Label:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str):
        return value
    if isinstance(value, int) or (isinstance(value, float | Decimal) and value % 1 == 0):
        return int(value)
    raise options.invalid(caller, option, value, "text, a Boolean or a whole number")
