"""The positive class of any call, as its declared roles and its options give it."""

import polars as pl

from polars_metrics._blocks.labels import LabelOptions, is_positive, is_text, label_options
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
    return label_options(call.metric.name, given.get("pos_label"), given.get("labels"))


def count_positive(call: Call[Column], rows: Rows) -> pl.Expr:
    """The weight of the rows whose truth is positive, or null with no positive class."""
    names, given = label_inputs(call), options_of(call)
    inputs = Inputs(call.metric.name, call.inputs)
    has_class_scores = any(is_vector(column.dtype) for column in call.inputs.values())
    is_named = given.pos_label is not None
    if not names or (not is_named and (has_class_scores or is_text(inputs.dtype(names[0])))):
        return pl.lit(None, pl.Float64)
    count = rows.count(is_positive(inputs, names[0], given)).expr
    if is_named:
        return count
    others = any_of(~inputs.bounded(name).is_in([0.0, 1.0]) for name in names)
    return pl.when(~rows.any(others)).then(count)
