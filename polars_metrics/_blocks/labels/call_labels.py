"""The labels of any call, as its declared roles and its options give them."""

import polars as pl

from polars_metrics._blocks.labels.declared import LabelOptions, is_positive, is_text, label_options
from polars_metrics._blocks.labels.label_pairs import as_labels, binary_pair, is_binary
from polars_metrics._blocks.labels.label_sets import is_multilabel, read_label_sets
from polars_metrics._core.columns import Column
from polars_metrics._core.inputs import Inputs, any_of
from polars_metrics._core.metric import Call
from polars_metrics._core.roles import Role
from polars_metrics._core.rows import Rows
from polars_metrics._core.vectors import is_vector

_OF_CLASSES = (Role.LABEL, Role.PROBABILITY, Role.SCORE, Role.MARGIN)


def label_inputs(call: Call[Column]) -> list[str]:
    """The inputs that hold class labels: none, the truth, or the truth and the prediction."""
    metric = call.metric
    role = metric.roles[metric.predictions[0]]
    if metric.truth is None or metric.unit != "row" or role not in _OF_CLASSES:
        return []
    is_label = role == Role.LABEL and "threshold" not in call.inputs
    return [metric.truth, metric.predictions[0]] if is_label else [metric.truth]


def options_of(call: Call[Column]) -> LabelOptions:
    given = call.options
    return label_options(
        call.metric.name, given.get("pos_label"), given.get("labels"), classes=given.get("classes")
    )


def positive_rows(call: Call[Column], rows: Rows) -> tuple[pl.Expr, pl.Expr] | None:
    """Whether a row's truth is positive, and whether its group has a positive class at all."""
    names, given = label_inputs(call), options_of(call)
    inputs = Inputs(call.metric.name, call.inputs)
    has_class_scores = any(is_vector(column.dtype) for column in call.inputs.values())
    is_named = given.pos_label is not None
    if not names or (not is_named and (has_class_scores or is_text(inputs.dtype(names[0])))):
        return None
    positive = is_positive(inputs, names[0], given).alias("positive")
    if is_named:
        return positive, pl.lit(True)
    others = any_of(~inputs.bounded(name).is_in([0.0, 1.0]) for name in names)
    return positive, ~rows.any(others.alias("has_third_label"))


def disagreeing_rows(own: Call[Column], other: Call[Column]) -> pl.Expr | None:
    """Whether two models give a row different labels or scores. None for probabilities."""
    role = own.metric.roles[own.metric.predictions[0]]
    if role == Role.PROBABILITY:
        return None
    return _answer(own, role) != _answer(other, role)


def _answer(call: Call[Column], role: Role) -> pl.Expr:
    inputs, name = Inputs(call.metric.name, call.inputs), call.metric.predictions[0]
    given = options_of(call)
    if role == Role.LABEL and is_multilabel(inputs):
        _, wrong, missed = read_label_sets(inputs, given).lists()
        return pl.concat_list(wrong, missed).list.sort()
    if role == Role.LABEL and is_binary(inputs, given):
        return binary_pair(inputs, given).predicted.cast(pl.Int8)
    inputs = as_labels(inputs, given)[0] if role == Role.LABEL else inputs
    answer, dtype = inputs.columns[name].expr, inputs.dtype(name)
    if is_vector(dtype):
        return inputs.vector(name).to_list()
    return answer.cast(pl.String if is_text(dtype) else pl.Int8 if dtype == pl.Boolean else dtype)
