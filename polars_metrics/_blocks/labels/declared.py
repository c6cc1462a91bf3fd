"""Class labels: their dtypes, their options, and what is known of the classes up front."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias

import polars as pl

from polars_metrics._blocks.labels import spelling
from polars_metrics._core import options
from polars_metrics._core.columns import from_numpy
from polars_metrics._core.inputs import Inputs, is_number

Label: TypeAlias = bool | int | float | str

MAX_LABELS = 100_000


@dataclass(frozen=True)
class LabelOptions:
    caller: str
    pos_label: Label | None = None
    labels: tuple[Label, ...] | None = None
    # The classes to average over, where that is not all of them.
    classes: tuple[Label, ...] | None = None


def label_options(
    caller: str,
    pos_label: object = None,
    labels: object = None,
    threshold: object = None,
    classes: object = None,
) -> LabelOptions:
    """Check the options at the call."""
    if isinstance(cut := from_numpy(threshold), float) and math.isnan(cut):
        raise options.invalid(caller, "threshold", threshold, "a number or an expression")
    positive = None if pos_label is None else _label(caller, "pos_label", pos_label)
    declared = None if labels is None else _labels(caller, "labels", labels)
    chosen = None if classes is None else _labels(caller, "classes", classes)
    if declared is not None and positive is not None and positive not in declared:
        raise options.invalid(caller, "pos_label", pos_label, "one of `labels`")
    if declared is not None and not set(chosen or ()) <= set(declared):
        raise options.invalid(caller, "classes", classes, "some of `labels`")
    if chosen is not None and positive is not None:
        raise ValueError(f"{caller}: `classes` and `pos_label` both choose a class. Keep one.")
    return LabelOptions(caller, positive, declared, chosen)


def _labels(caller: str, option: str, labels: object) -> tuple[Label, ...]:
    if isinstance(labels, str | set | frozenset) or not isinstance(labels, Iterable):
        raise options.invalid(caller, option, labels, "a list of classes in their order")
    listed: list[Label] = []
    for label in labels:
        listed.append(_label(caller, option, label))
        if len(listed) > MAX_LABELS:
            raise ValueError(f"{caller}: `{option}` takes at most {MAX_LABELS:,} classes.")
    if len({isinstance(x, str) for x in listed}) != 1 or len(set(listed)) < len(listed):
        raise options.invalid(caller, option, labels, "distinct classes, all text or all numbers")
    return tuple(listed)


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
        raise inputs.type_error(
            name, "this metric takes one label in each row: a Boolean, a number or text."
        )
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
        outside = index_in(expr, labels).is_null() & _is_a_value(expr, dtype)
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
        cure += ", such as mcc, or f1 with average='macro'."
        if is_text(dtype):
            raise inputs.type_error(name, f"a binary metric needs Boolean or 0/1 labels. {cure}")
        if dtype != pl.Boolean:
            # `read_label` has already refused a fraction such as 0.5.
            other = ~label.is_between(0, 1) & _is_a_value(label, dtype)
            inputs.reject(other, name, f"holds a label other than 0 and 1. {cure}")
        return label if dtype == pl.Boolean else label == 1
    if isinstance(given.pos_label, str) and is_text(dtype) and given.labels is None:
        spelling.check_against(inputs, name, given.pos_label)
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


def _is_a_value(label: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return label.is_not_nan() if dtype.is_float() else label.is_not_null()


def _can_occur(label: Label, dtype: pl.DataType) -> bool:
    if isinstance(label, str) != is_text(dtype):
        return False
    if isinstance(dtype, pl.Enum):
        return label in dtype.categories.to_list()
    if dtype == pl.Boolean:
        return label in (0, 1)
    return not dtype.is_integer() or not pl.Series([label], dtype=dtype, strict=False).has_nulls()


def _label(caller: str, option: str, value: object) -> Label:
    value = from_numpy(value)
    if isinstance(value, str):
        return value
    if isinstance(value, int) or (isinstance(value, float | Decimal) and value % 1 == 0):
        return int(value)
    raise options.invalid(caller, option, value, "text, a Boolean or a whole number")
