"""What kind of model is being scored, as its columns show, and the metrics that suit it."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from polars_metrics._blocks.labels.declared import is_text
from polars_metrics._core.columns import Column
from polars_metrics._core.inputs import is_number
from polars_metrics._core.metric import Better
from polars_metrics._core.vectors import Vector, inner_dtypes, is_vector
from polars_metrics._engine.choices import MetricLike
from polars_metrics._metrics.deviance import tweedie_deviance
from polars_metrics._metrics.rates import f1

# Whole numbers with more values than this are counts or amounts, and no classes.
_MOST_CLASSES = 20


@dataclass(frozen=True)
class Task:
    kind: Literal["binary", "classes", "regression"]
    output: Literal["probabilities", "scores", "labels", "numbers"]
    is_thresholded: bool = False
    # What a truth holds that is mostly 0, and never below it.
    sparse: Literal["counts", "amounts"] | None = None
    # Whether every prediction is above 0, as a deviance needs.
    is_positive: bool = False

    def __str__(self) -> str:
        if self.kind == "regression":
            return "regression" + f" of {self.sparse} that are mostly 0" * bool(self.sparse)
        kind = "binary classification" if self.kind == "binary" else "multiclass classification"
        return f"{kind} from predicted {self.output}"

    @property
    def has_labels(self) -> bool:
        return self.kind == "classes" or self.output == "labels" or self.is_thresholded

    @property
    def yardstick(self) -> tuple[str, Better]:
        """A metric on which a model can be set against a naive guess."""
        if self.kind == "regression":
            return "rmse", "lower"
        return "balanced_accuracy" if self.has_labels else "roc_auc", "higher"

    @property
    def metrics(self) -> dict[str, MetricLike]:
        if self.sparse:  # MAE is left out, since always predicting 0 does best on it.
            deviance: dict[str, MetricLike] = {"poisson_deviance": "poisson_deviance"}
            if self.sparse == "amounts":
                deviance = {"tweedie_deviance": functools.partial(tweedie_deviance, power=1.5)}
            others = {name: name for name in ("rmse", "mean_error")}
            return {**deviance, **others} if self.is_positive else {**others}
        if self.kind == "regression":
            return {name: name for name in ("mae", "rmse", "r2", "mean_error")}
        loss = ["log_loss"] * (self.output == "probabilities")
        if self.kind == "classes":
            macro = functools.partial(f1, average="macro")
            return {"accuracy": "accuracy", "macro_f1": macro, **{x: x for x in ["mcc", *loss]}}
        of_order = [] if self.output == "labels" else ["roc_auc", "average_precision"]
        of_labels = ["f1", "precision", "recall"] * self.has_labels
        return {name: name for name in [*of_order, *loss, *of_labels]}


_REGRESSION = Task("regression", "numbers")


def task_of(
    rows: pl.DataFrame, truth: Column, predictions: Sequence[Column], options: Mapping[str, Any]
) -> Task | None:
    """None where the columns fit no task, or the models fit different ones."""
    actual = _distinct(rows, truth)
    tasks = {_task(rows, actual, prediction, options) for prediction in predictions}
    if tasks == {
        Task("binary", x, options["threshold"] is not None) for x in ("probabilities", "scores")
    }:
        return Task("binary", "scores", options["threshold"] is not None)
    if _REGRESSION in tasks and not any(is_text(x.dtype) for x in predictions):
        tasks.discard(Task("classes", "labels"))  # A forecast of a count may be a whole number.
    if tasks == {_REGRESSION}:
        return _regression(rows, truth, predictions)
    return tasks.pop() if len(tasks) == 1 else None


def _regression(rows: pl.DataFrame, truth: Column, predictions: Sequence[Column]) -> Task:
    y, *forecasts = (x.expr.cast(pl.Float64).fill_nan(None) for x in (truth, *predictions))
    is_sparse, is_whole, is_positive = rows.select(
        is_sparse=((y == 0).mean() > 0.5) & (y.min() >= 0),
        is_whole=(y == y.floor()).all(),
        is_positive=pl.all_horizontal((x > 0).all() for x in forecasts),
    ).row(0)
    if not is_sparse:
        return _REGRESSION
    return replace(_REGRESSION, sparse="counts" if is_whole else "amounts", is_positive=is_positive)


def _task(
    rows: pl.DataFrame, actual: pl.Series | None, prediction: Column, options: Mapping[str, Any]
) -> Task | None:
    if actual is None:
        return None
    is_binary = options["pos_label"] is not None or _is_flags(actual)
    is_thresholded = options["threshold"] is not None
    if is_vector(prediction.dtype):
        if not all(map(is_number, inner_dtypes(prediction.dtype))):
            return None
        is_outside = Vector(prediction).any(lambda x: ~x.fill_nan(0).is_between(0, 1))
        output: Literal["scores", "probabilities"]
        output = "scores" if rows.select(is_outside.any()).item() else "probabilities"
        return Task("binary" if is_binary else "classes", output, is_thresholded)
    if (predicted := _distinct(rows, prediction)) is None:
        return None
    if is_text(predicted.dtype):
        return Task("binary" if is_binary else "classes", "labels")
    # So is a truth of text, or of two codes, beside a score. The metric will ask for `pos_label`.
    if is_binary or is_thresholded or is_text(actual.dtype) or _is_coded(actual, predicted):
        could_be_labels = not is_thresholded and not is_text(actual.dtype)
        if could_be_labels and (_is_flags(predicted) or predicted.is_in(actual.implode()).all()):
            return Task("binary", "labels")
        is_share = predicted.is_between(0, 1).all()
        return Task("binary", "probabilities" if is_share else "scores", is_thresholded)
    seen = pl.concat([actual, predicted]).unique()
    is_of_classes = len(seen) <= _MOST_CLASSES or options["labels"] is not None
    # pandas holds whole numbers as floats once one is missing.
    has_gap = prediction.expr.cast(pl.Float64).fill_nan(None).has_nulls()
    could_be_labels = not prediction.dtype.is_float() or rows.select(has_gap).item()
    if is_of_classes and (seen == seen.floor()).all() and could_be_labels:
        return Task("classes", "labels")
    return _REGRESSION


def _is_coded(actual: pl.Series, predicted: pl.Series) -> bool:
    """Whether two classes have codes other than 0 and 1, and the prediction is a score."""
    codes = set(actual.head(3))
    is_share = predicted.is_between(0, 1).all()
    return (codes == {-1, 1} or (codes == {1, 2} and is_share)) and not set(
        predicted.head(3)
    ) <= codes


def _distinct(rows: pl.DataFrame, given: Column) -> pl.Series | None:
    if is_text(given.dtype):
        return rows.select(x=given.expr.cast(pl.String).unique().drop_nulls())["x"]
    if not is_number(given.dtype):
        return None
    return rows.select(x=given.expr.cast(pl.Float64).unique().drop_nulls().drop_nans())["x"]


def _is_flags(values: pl.Series) -> bool:
    return not is_text(values.dtype) and values.is_in([0.0, 1.0]).all()
